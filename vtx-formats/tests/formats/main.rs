//! Reads and writes each format through the public API.

mod binary;
mod csv;
mod ndjson;
mod render;

use arrow_array::RecordBatch;
use vtx_formats::{Format, Input, ReadOptions, Reader, Result, WriteOptions, type_name};

/// A whole table, and the reader's notes.
struct Table {
    batch: RecordBatch,
    notes: String,
}

impl Table {
    fn types(&self) -> String {
        let schema = self.batch.schema();
        schema.fields().iter().map(|field| type_name(field)).collect::<Vec<_>>().join(" ")
    }

    fn json(&self) -> String {
        text(Format::Ndjson, &self.batch)
    }
}

fn read_all(format: Format, files: &[&[u8]], options: &ReadOptions) -> Result<Table> {
    let inputs = files.iter().map(|bytes| Input::spool("in", *bytes)).collect::<Result<Vec<_>>>()?;
    let mut reader = Reader::open(&inputs, format, options)?;
    loop {
        match reader.batches().collect::<Result<Vec<_>>>() {
            Err(_) if reader.widen()? => {}
            batches => {
                let batch = arrow_select::concat::concat_batches(&reader.schema(), &batches?)?;
                return Ok(Table { batch, notes: reader.notes().join("\n") });
            }
        }
    }
}

fn read(format: Format, bytes: impl AsRef<[u8]>) -> Table {
    read_all(format, &[bytes.as_ref()], &ReadOptions::default()).unwrap()
}

fn refusal(format: Format, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> String {
    read_all(format, &[bytes.as_ref()], options).err().expect("the input is refused").to_string()
}

fn write(format: Format, batches: &[RecordBatch], options: &WriteOptions) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    vtx_formats::write(format, batches[0].schema(), batches.iter().cloned().map(Ok), &mut out, options)?;
    Ok(out)
}

fn text(format: Format, batch: &RecordBatch) -> String {
    String::from_utf8(write(format, std::slice::from_ref(batch), &WriteOptions::default()).unwrap()).unwrap()
}

fn typed(column: &str, name: &str) -> ReadOptions {
    ReadOptions { types: vec![(column.into(), name.parse().unwrap())], ..ReadOptions::default() }
}
