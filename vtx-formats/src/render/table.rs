//! Rows in aligned columns, for people.

use std::borrow::Cow;
use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::values::{Printer, Style};
use super::{printable, write_pieces};
use crate::{Result, type_name};

/// The rows that the widths come from, so that output starts at once.
const MEASURED_ROWS: usize = 1000;
/// A longer value pushes the rest of its own row aside, instead of widening every row.
const MAX_PADDING: usize = 60;
const MAX_TYPE_WIDTH: usize = 24;

struct Column {
    width: usize,
    is_number: bool,
}

/// Writes a table with the names and types above it. A value wider than `max_width` is cut short.
pub fn write_table(
    schema: &Schema,
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut dyn Write,
    max_width: Option<usize>,
) -> Result<()> {
    let max_width = max_width.unwrap_or(usize::MAX);
    let (mut first, mut rows) = (Vec::new(), 0);
    while rows < MEASURED_ROWS
        && let Some(batch) = batches.next().transpose()?
    {
        rows += batch.num_rows();
        first.push(batch);
    }
    let fields = schema.fields();
    let names: Vec<_> = fields.iter().map(|field| fit(field.name(), max_width).into_owned()).collect();
    let types: Vec<_> =
        fields.iter().map(|field| fit(&type_name(field), MAX_TYPE_WIDTH).into_owned()).collect();
    let columns = fields.iter().zip(names.iter().zip(&types)).map(|(field, (name, data_type))| Column {
        width: name.width().max(data_type.width()).min(MAX_PADDING),
        is_number: field.data_type().is_numeric(),
    });
    let mut columns: Vec<_> = columns.collect();
    for batch in &first {
        for_each_cell(&batch.slice(0, batch.num_rows().min(MEASURED_ROWS)), max_width, |column, text| {
            columns[column].width = columns[column].width.max(text.width().min(MAX_PADDING));
        })?;
    }

    let mut head = Vec::new();
    for line in [names, types, columns.iter().map(|column| "─".repeat(column.width)).collect()] {
        line.iter().enumerate().for_each(|(column, text)| place(&columns, column, text, &mut head));
    }
    out.write_all(&head)?;
    write_pieces(&mut first.into_iter().map(Ok).chain(batches), out, &|batch, out| {
        for_each_cell(batch, max_width, |column, text| place(&columns, column, text, out))
    })?;
    Ok(out.flush()?)
}

/// The text, [`printable`] and cut short to `max_width` columns of a terminal.
pub fn fit(text: &str, max_width: usize) -> Cow<'_, str> {
    let text = printable(text);
    if text.len() <= max_width || text.width() <= max_width {
        return text;
    }
    let mut width = 0;
    let kept = text.chars().take_while(|c| {
        width += c.width().unwrap_or(0);
        width < max_width
    });
    kept.chain(['…']).collect()
}

fn for_each_cell(batch: &RecordBatch, max_width: usize, mut visit: impl FnMut(usize, &str)) -> Result<()> {
    let printers = batch.schema_ref().fields().iter().zip(batch.columns());
    let printers = printers
        .map(|(field, column)| Printer::new(field, column, Style::Plain))
        .collect::<Result<Vec<_>>>()?;
    let mut text = Vec::new();
    for row in 0..batch.num_rows() {
        for (column, printer) in printers.iter().enumerate() {
            text.clear();
            printer.print_json(row, &mut text)?;
            visit(column, &fit(&String::from_utf8_lossy(&text), max_width));
        }
    }
    Ok(())
}

fn place(columns: &[Column], column: usize, text: &str, out: &mut Vec<u8>) {
    let Column { width, is_number } = columns[column];
    let padding = width.saturating_sub(text.width());
    out.resize(out.len() + if is_number { padding } else { 0 }, b' ');
    out.extend_from_slice(text.as_bytes());
    if column + 1 == columns.len() {
        out.push(b'\n');
    } else {
        out.resize(out.len() + 2 + if is_number { 0 } else { padding }, b' ');
    }
}
