//! Times Variant beside `parquet-variant-compute` and DuckDB, on one thread.
//!
//! `PYTHON` names an interpreter that has `duckdb`; the only argument is the number of rows.

mod events;
mod files;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field};
use parquet_variant::VariantPath;
use parquet_variant_compute::{GetOptions, json_to_variant, variant_get};
use vortex_array::{Array, DType, PType, Registry};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The least seconds of `runs` runs, and the last result.
fn best<T>(runs: usize, mut job: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut least = f64::MAX;
    for run in 1.. {
        let start = Instant::now();
        let result = job()?;
        least = least.min(start.elapsed().as_secs_f64());
        if run == runs {
            return Ok((least, result));
        }
    }
    unreachable!()
}

/// One implementation's seconds for the two jobs, and the sum of what it extracted.
struct Timing {
    encode: f64,
    extract: f64,
    sum: i64,
}

fn sum(column: &ArrayRef) -> i64 {
    column.as_primitive::<Int64Type>().iter().flatten().sum()
}

fn time_vtx(json: &ArrayRef) -> Result<(Timing, Array)> {
    let strings = Array::from_arrow(&Registry::default(), json, &DType::UTF8)?;
    let (encode, variants) = best(3, || Ok(vortex_variant::from_json(&strings)?))?;
    let (path, int64) = ("$.actor.id".parse()?, PType::I64.into());
    let (extract, ids) = best(5, || Ok(vortex_variant::get(&variants, &path, Some(&int64))?.to_arrow()?))?;
    Ok((Timing { encode, extract, sum: sum(&ids) }, variants))
}

fn time_arrow(json: &ArrayRef) -> Result<Timing> {
    let (encode, variants) = best(2, || Ok(ArrayRef::from(json_to_variant(json)?)))?;
    let options = GetOptions::new_with_path(VariantPath::from_iter(["actor".into(), "id".into()]))
        .with_as_type(Some(Field::new("id", DataType::Int64, true).into()));
    let (extract, ids) = best(5, || Ok(variant_get(&variants, options.clone())?))?;
    Ok(Timing { encode, extract, sum: sum(&ids) })
}

/// Also gives the bytes of DuckDB's Parquet file.
fn time_duckdb(ndjson: &Path) -> Result<(Timing, u64)> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("duckdb_peer.py");
    let output = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .arg(script)
        .arg(ndjson)
        .output()?;
    let [encode, extract, sum, bytes] =
        str::from_utf8(&output.stdout)?.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    };
    Ok((Timing { encode: encode.parse()?, extract: extract.parse()?, sum: sum.parse()? }, bytes.parse()?))
}

fn main() -> Result<()> {
    if vortex_array::parallel::pool()?.current_num_threads() != 1 {
        return Err("set RAYON_NUM_THREADS=1".into());
    }
    let rows = std::env::args().nth(1).map_or(Ok(1_000_000), |rows| rows.parse())?;
    let (events, folder) = (events::events(rows), tempfile::tempdir()?);
    let ndjson = folder.path().join("events.ndjson");
    std::fs::write(&ndjson, events.join("\n"))?;
    let json_bytes: usize = events.iter().map(String::len).sum();
    let json: ArrayRef = Arc::new(StringArray::from(events));
    println!("{rows} rows of {} bytes\n", json_bytes / rows);

    let (duckdb, parquet_bytes) = time_duckdb(&ndjson)?;
    let (arrow, (ours, variants)) = (time_arrow(&json)?, time_vtx(&json)?);
    println!("| | JSON to Variant, MB/s | `$.actor.id` unshredded, ns/row |\n|---|---|---|");
    for (name, timing) in [("vtx", &ours), ("parquet-variant-compute", &arrow), ("DuckDB", &duckdb)] {
        assert_eq!(timing.sum, ours.sum, "{name} extracted other values");
        let (speed, nanos) = (json_bytes as f64 / timing.encode / 1e6, timing.extract * 1e9 / rows as f64);
        println!("| {name} | {speed:.0} | {nanos:.0} |");
    }
    files::compare(&variants, parquet_bytes, folder.path())
}
