//! Times the main jobs through the Rust API, as the best of several runs.
//!
//! `cargo run --release --example time -- TABLE.arrow OUT.vortex [RUNS] [JOBS] [FILTER] [COLUMNS]`
//!
//! TABLE is an Arrow IPC file. JOBS picks among `write,scan,filter,take`; without `write`, OUT must exist.

use std::time::{Duration, Instant};

use vtx::arrow_array::RecordBatchIterator;
use vtx::{Result, WriteOptions};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let argument = |index: usize, default| arguments.get(index).map_or(default, String::as_str);
    let (path, jobs) = (argument(2, "table.vortex"), argument(4, "write,scan,take"));
    let runs = argument(3, "5").parse().unwrap_or(1);
    let time = |name: &str, job: &dyn Fn() -> Result<u64>| {
        let mut times = Vec::new();
        for _ in 0..if jobs.contains(name) { runs } else { 0 } {
            let start = Instant::now();
            let count = job()?;
            times.push((start.elapsed(), count));
        }
        if let (Some((first, _)), Some((best, count))) = (times.first(), times.iter().min()) {
            let ([best, first], unit) =
                ([best, first].map(Duration::as_secs_f64), if name == "write" { "bytes" } else { "rows" });
            println!("{name} {best:.6} s at best, {first:.6} s at first, {count} {unit}");
        }
        Result::<()>::Ok(())
    };
    let count = |scan: vtx::Scan| Ok(scan.collect()?.iter().map(|batch| batch.num_rows() as u64).sum());

    if jobs.contains("write") {
        let reader =
            arrow_ipc::reader::FileReader::try_new(std::fs::File::open(argument(1, "table.arrow"))?, None)?;
        let (schema, batches) = (reader.schema(), reader.collect::<Result<Vec<_>, _>>()?);
        let source = || RecordBatchIterator::new(batches.iter().cloned().map(Ok), schema.clone());
        time("write", &|| Ok(vtx::write(path, source(), &WriteOptions::default())?.bytes))?;
    }
    time("scan", &|| count(vtx::open(path)?.scan()))?;
    time("filter", &|| {
        count(
            vtx::open(path)?
                .scan()
                .filter(argument(5, "TRUE").parse()?)
                .columns(argument(6, "").split_terminator(',')),
        )
    })?;
    time("take", &|| {
        let (file, mut random) = (vtx::open(path)?, fastrand::Rng::with_seed(0));
        count(file.scan().take((0..100).map(|_| random.u64(..file.len()))))
    })
}
