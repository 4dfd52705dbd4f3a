//! Record batches as text: CSV, NDJSON and a table for people.

mod csv;
mod table;
mod values;

use std::borrow::Cow;
use std::io::Write;

use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Field};
use rayon::prelude::*;

pub(crate) use self::csv::write_csv;
pub use self::table::{fit, write_table};
use crate::{BatchIter, Result};

/// About how many values one task prints.
const PIECE_VALUES: usize = 32 << 10;

/// Text with the characters that a terminal would act on, or that reorder a line, spelled as escapes.
///
/// ```
/// assert_eq!(vtx_formats::printable("a\x1b[2Jb\n"), "a\\u{1b}[2Jb\\n");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let mut out = String::new();
    text.chars().for_each(|c| if is_active(c) { out.extend(c.escape_default()) } else { out.push(c) });
    out.into()
}

/// One value, as a table shows it.
pub fn value_text(field: &Field, array: &dyn Array, row: usize) -> Result<String> {
    let mut text = Vec::new();
    values::Printer::new(field, array, values::Style::Plain)?.print_json(row, &mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// Has `print` turn slices of the batches into bytes, in parallel, and writes those in order.
fn write_pieces(
    batches: BatchIter,
    out: &mut dyn Write,
    print: &(dyn Fn(&RecordBatch, &mut Vec<u8>) -> Result<()> + Sync),
) -> Result<()> {
    let mut buffers = vec![Vec::new(); 4 * rayon::current_num_threads()];
    for batch in batches {
        let batch = batch?;
        let rows = (PIECE_VALUES / batch.num_columns().max(1)).max(64);
        let starts: Vec<_> = (0..batch.num_rows()).step_by(rows).collect();
        for starts in starts.chunks(buffers.len()) {
            buffers.par_iter_mut().zip(starts).try_for_each(|(buffer, &start)| {
                buffer.clear();
                print(&batch.slice(start, rows.min(batch.num_rows() - start)), buffer)
            })?;
            buffers[..starts.len()].iter().try_for_each(|buffer| out.write_all(buffer))?;
        }
    }
    Ok(())
}

pub(crate) fn write_ndjson(batches: BatchIter, out: &mut dyn Write) -> Result<()> {
    write_pieces(batches, out, &|batch, out| {
        let field = Field::new("", DataType::Struct(batch.schema().fields().clone()), false);
        let rows = StructArray::from(batch.clone());
        let printer = values::Printer::new(&field, &rows, values::Style::Json)?;
        (0..batch.num_rows()).try_for_each(|row| printer.print_json(row, out).map(|()| out.push(b'\n')))
    })
}
