//! The jobs that every entrant runs, and their timing.

#[path = "../../../encodings/elias-fano/benches/shapes.rs"]
pub mod shapes;

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ThreadTime;

pub const JOBS: [&str; 5] = ["build", "decode", "take", "get", "successor"];

/// Nanoseconds a value, or a query, for each of [`JOBS`].
pub type Times = [f64; JOBS.len()];

/// Too many for a branch predictor to learn.
const QUERIES: usize = 200_000;

pub trait Entrant: Sized {
    /// A function that encodes the values and builds every index that the queries need.
    fn builder(values: &[u64]) -> impl Fn() -> Self;
    fn decode(&self, out: &mut [u64]);
    fn getter(&self) -> impl Fn(usize) -> u64;
    fn searcher(&self) -> impl Fn(u64) -> u64;

    fn take(&self, rows: &[usize], out: &mut [u64]) {
        answer_each(rows, self.getter(), out);
    }
}

/// Times each job, and checks each answer against the plain values.
pub fn measure<E: Entrant>(values: &[u64]) -> Times {
    let rows = shapes::random_rows(values.len(), QUERIES);
    let probes = shapes::probes(values, QUERIES);
    let taken: Vec<u64> = rows.iter().map(|&row| values[row]).collect();
    let successors: Vec<u64> =
        probes.iter().map(|x| values[values.partition_point(|value| value < x)]).collect();
    let build = E::builder(values);
    let entrant = build();
    [
        best(|| drop(black_box(build()))) / values.len() as f64,
        time_answers(values, |out| entrant.decode(out)),
        time_answers(&taken, |out| entrant.take(&rows, out)),
        time_answers(&taken, |out| answer_each(&rows, entrant.getter(), out)),
        time_answers(&successors, |out| answer_each(&probes, entrant.searcher(), out)),
    ]
}

fn answer_each<Q: Copy>(queries: &[Q], answer: impl Fn(Q) -> u64, out: &mut [u64]) {
    for (&query, out) in queries.iter().zip(out) {
        *out = answer(query);
    }
}

/// The output is reused, so page faults are not timed, and starts on a cache line, as Arrow's buffers do.
fn time_answers(expected: &[u64], mut job: impl FnMut(&mut [u64])) -> f64 {
    let mut memory = vec![u64::MAX; expected.len() + 8];
    let start = memory.as_ptr().align_offset(64);
    let out = &mut memory[start..start + expected.len()];
    let time = best(|| job(black_box(out)));
    assert!(out == expected, "wrong answers");
    time / expected.len() as f64
}

/// The least processor time, in nanoseconds, of at least four runs and 60 ms.
fn best(mut job: impl FnMut()) -> f64 {
    let (began, mut times) = (ThreadTime::now(), Vec::new());
    while times.len() < 4 || began.elapsed() < Duration::from_millis(60) {
        let start = ThreadTime::now();
        job();
        times.push(start.elapsed());
    }
    times.iter().min().expect("the job ran").as_nanos() as f64
}
