//! Writes CSV that tells null from empty text.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};

use super::values::{Printer, Style};
use super::write_pieces;
use crate::{BatchIter, Result, WriteOptions};

pub(crate) fn write_csv(
    schema: &Schema,
    batches: BatchIter,
    out: &mut dyn Write,
    delimiter: u8,
    options: &WriteOptions,
) -> Result<()> {
    let style = CsvStyle { delimiter, options };
    let mut head = Vec::from(if options.spreadsheet { "\u{feff}" } else { "" });
    if !options.no_header {
        for (column, field) in schema.fields().iter().enumerate() {
            head.extend((column > 0).then_some(delimiter));
            let start = head.len();
            head.extend_from_slice(field.name().as_bytes());
            style.protect(&mut head, start, true);
        }
        head.push(b'\n');
    }
    out.write_all(&head)?;
    write_pieces(batches, out, &|batch, out| style.print(batch, out))
}

struct CsvStyle<'a> {
    delimiter: u8,
    options: &'a WriteOptions,
}

/// Whether a value of this type may print as any text at all.
fn is_free_text(data_type: &DataType) -> bool {
    !data_type.is_primitive() && *data_type != DataType::Boolean
}

impl CsvStyle<'_> {
    fn print(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
            Ok((Printer::new(field, column, Style::Plain)?, is_free_text(field.data_type())))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let never_in_numbers = b",;\t|".contains(&self.delimiter) && self.options.null.is_empty();
        for row in 0..batch.num_rows() {
            let row_start = out.len();
            for (column, (printer, is_text)) in columns.iter().enumerate() {
                if column > 0 {
                    out.push(self.delimiter);
                }
                if printer.is_null(row) {
                    out.extend_from_slice(self.options.null.as_bytes());
                    continue;
                }
                let start = out.len();
                printer.print(row, out)?;
                if *is_text || !never_in_numbers {
                    self.protect(out, start, *is_text);
                }
            }
            // Readers drop empty rows. Empty quotes mark this one, where they cannot be taken for empty text.
            if out.len() - row_start + 1 == columns.len()
                && let Some(column) = columns.iter().position(|(_, is_text)| !is_text)
            {
                out.splice(row_start + column..row_start + column, *b"\"\"");
            }
            out.push(b'\n');
        }
        Ok(())
    }

    /// Quotes the value at the end of `out`, if it would not read back as it is.
    #[inline]
    fn protect(&self, out: &mut Vec<u8>, start: usize, is_text: bool) {
        if is_text
            && self.options.spreadsheet
            && matches!(out.get(start), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
        {
            out.insert(start, b'\'');
        }
        let value = &out[start..];
        let is_special =
            |byte: u8| (byte == self.delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        let looks_null = value.trim_ascii_start().is_empty() || value == self.options.null.as_bytes();
        if looks_null || value.iter().fold(false, |any, &byte| any | is_special(byte)) {
            let value = out.split_off(start);
            out.push(b'"');
            for part in value.split_inclusive(|&byte| byte == b'"') {
                out.extend_from_slice(part);
                out.extend(part.last().filter(|&&last| last == b'"'));
            }
            out.push(b'"');
        }
    }
}
