//! Reading and writing text, from and to memory-backed files.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use vtx_formats::{Format, Input, ReadOptions, Reader, WriteOptions};

const FLIGHTS: &str = include_str!("../../testdata/flights.csv");

fn text(criterion: &mut Criterion) {
    let (header, rows) = FLIGHTS.split_once('\n').unwrap();
    let csv = Input::spool("flights", format!("{header}\n{}", rows.repeat(10)).as_bytes()).unwrap();
    let flights = Reader::open(&[csv], Format::Csv, &ReadOptions::default()).unwrap();
    let batches = flights.batches().collect::<Result<Vec<_>, _>>().unwrap();
    for (name, format) in [("csv", Format::Csv), ("ndjson", Format::Ndjson)] {
        let write = || {
            let (mut out, batches) = (Vec::new(), batches.iter().cloned().map(Ok));
            vtx_formats::write(format, flights.schema(), batches, &mut out, &WriteOptions::default())
                .unwrap();
            out
        };
        let input = Input::spool(name, &write()[..]).unwrap();
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Bytes(input.size()));
        let mut reader = Reader::open(&[input], format, &ReadOptions::default()).unwrap();
        group.bench_function("infer", |bencher| bencher.iter(|| reader.settle().unwrap()));
        group.bench_function("parse", |bencher| {
            bencher.iter(|| reader.batches().map(|batch| batch.unwrap().num_rows()).sum::<usize>());
        });
        group.bench_function("write", |bencher| bencher.iter(write));
        group.finish();
    }
}

criterion_group!(benches, text);
criterion_main!(benches);
