//! Parquet, Arrow IPC, CSV and NDJSON to and from Arrow record batches, streaming and in parallel.
//!
//! ```
//! use vtx_formats::{Format, Input, ReadOptions, Reader, WriteOptions};
//!
//! let input = Input::spool("prices.csv", "zip;price\n00501;12,5\n".as_bytes())?;
//! let reader = Reader::open(&[input], Format::Csv, &ReadOptions::default())?;
//! let mut json = Vec::new();
//! vtx_formats::write(Format::Ndjson, reader.schema(), reader.batches(), &mut json, &WriteOptions::default())?;
//! assert_eq!(json, b"{\"zip\":\"00501\",\"price\":12.5}\n");
//! # Ok::<(), vtx_formats::Error>(())
//! ```

mod blocks;
mod builders;
mod csv;
mod error;
mod format;
mod input;
mod ipc;
mod ndjson;
mod number;
mod options;
mod parallel;
mod parquet;
mod reader;
mod render;
mod types;
mod variant;

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

pub use error::{Error, Result};
pub use format::{Compression, Format};
pub use input::Input;
pub use options::{DateOrder, DecimalMark, ReadOptions, WriteOptions};
pub use reader::{Reader, common_schema, relabel};
pub use render::{fit, printable, value_text, write_table};
pub use types::{ColumnType, type_name};

/// A stream of record batches.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Writes `batches`, which all have `schema`, to `out`.
pub fn write(
    format: Format,
    schema: SchemaRef,
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
    out: &mut (dyn Write + Send),
    options: &WriteOptions,
) -> Result<()> {
    let batches = &mut batches;
    match format {
        Format::Parquet => parquet::write(&schema, batches, out),
        Format::Arrow => ipc::write_file(&schema, batches, out),
        Format::ArrowStream => ipc::write_stream(&schema, batches, out),
        Format::Csv => render::write_csv(&schema, batches, out, options.delimiter.unwrap_or(b','), options),
        Format::Tsv => render::write_csv(&schema, batches, out, options.delimiter.unwrap_or(b'\t'), options),
        Format::Ndjson => render::write_ndjson(batches, out),
    }?;
    Ok(out.flush()?)
}

/// What the writers take, so that each is compiled once.
type BatchIter<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;
