//! Files: their sizes, and one shredded path beside the same values as an ordinary column.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::Schema;
use vortex_array::Array;
use vortex_array::arrow::field_of;
use vtx::file::{LocalFile, ReadAt};
use vtx::{File, WriteOptions};

use crate::{Result, best};

const PATHS: [(&str, &str); 6] = [
    ("$.actor.id", "int64"),
    ("$.actor.place.lat", "float64"),
    ("$.payload.duration", "int64"),
    ("$.payload.price", "float64"),
    ("$.payload.text", "string"),
    ("$.type", "string"),
];

/// A file that counts the bytes read from it.
struct Counted(LocalFile, AtomicU64);

impl ReadAt for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, position: u64, bytes: &mut [u8]) -> vtx::Result<()> {
        self.1.fetch_add(bytes.len() as u64, Relaxed);
        self.0.read_at(position, bytes)
    }
}

/// Writes `column` under the name `v`. Returns the seconds taken and the file's size.
fn write(column: &Array, path: &Path, compact: bool) -> Result<(f64, u64)> {
    let schema = Arc::new(Schema::new(vec![field_of("v", column.dtype())]));
    let batch = RecordBatch::try_new(schema.clone(), vec![column.to_arrow()?])?;
    let options = WriteOptions { compact, ..WriteOptions::default() };
    best(1, || {
        Ok(vtx::write(path, RecordBatchIterator::new([Ok(batch.clone())], schema.clone()), &options)?.bytes)
    })
}

/// Opens the file and reads `expr`. Returns the seconds taken and the bytes read.
fn read(path: &Path, expr: &str, runs: usize) -> Result<(f64, u64)> {
    best(runs, || {
        let source = Arc::new(Counted(LocalFile::open(path)?, 0.into()));
        File::from_source(source.clone(), vtx::registry())?
            .scan()
            .project([("x".into(), expr.parse()?)])
            .collect()?;
        Ok(source.1.load(Relaxed))
    })
}

pub fn compare(variants: &Array, parquet_bytes: u64, folder: &Path) -> Result<()> {
    let (shredded, ordinary) = (folder.join("variant.vortex"), folder.join("column.vortex"));
    println!("\n| File | MB | Write, s | Read whole values, s |\n|---|---|---|---|");
    for (name, compact) in [("vtx, compact", true), ("vtx", false)] {
        let ((seconds, bytes), (whole, _)) = (write(variants, &shredded, compact)?, read(&shredded, "v", 2)?);
        println!("| {name} | {:.1} | {seconds:.2} | {whole:.2} |", bytes as f64 / 1e6);
    }
    println!("| DuckDB's Parquet, zstd | {:.1} | | |", parquet_bytes as f64 / 1e6);

    println!("\n| Path | Shredded, ms | Column, ms | Ratio | Shredded, kB read | Column, kB read | Ratio |");
    println!("|---|---|---|---|---|---|---|");
    for (path, dtype) in PATHS {
        write(
            &vortex_variant::get(variants, &path.parse()?, Some(&vortex_variant::parse_type(dtype)?))?,
            &ordinary,
            false,
        )?;
        let ours = read(&shredded, &format!("variant_get(v, '{path}', '{dtype}')"), 100)?;
        let plain = read(&ordinary, "v", 100)?;
        let times = format!("{:.2} | {:.2} | {:.2}", ours.0 * 1e3, plain.0 * 1e3, ours.0 / plain.0);
        let bytes = format!("{} | {} | {:.2}", ours.1 / 1000, plain.1 / 1000, ours.1 as f64 / plain.1 as f64);
        println!("| `{path}` | {times} | {bytes} |");
    }
    Ok(())
}
