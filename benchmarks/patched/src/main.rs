//! Races `Patched` against the faster of the reference implementation's two patch forms, on one thread.

mod ours;
mod reference;

use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const LEN: usize = 1 << 20;
/// The bits of the values that are not patched.
const WIDTH: usize = 10;
/// The rows that one take asks for, and the point reads or slices that one measurement makes.
const LOOKUPS: usize = 1000;

/// The values to encode, and the constant that they are compared with.
enum Column {
    Integers { values: Vec<u32>, threshold: u32 },
    Floats { values: Vec<f64>, threshold: f64 },
}

/// One encoded column. Every job ends in decoded values or bits, except `slice`.
trait Contender {
    fn decode(&mut self) -> Result<()>;
    fn count_below_threshold(&mut self) -> Result<usize>;
    fn take(&mut self, rows: &[usize]) -> Result<()>;
    fn point_read(&mut self, row: usize) -> Result<()>;
    fn slice(&mut self, start: usize) -> Result<()>;
}

impl Column {
    fn integers(patched_share: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let value = |_| {
            if random.f64() < patched_share { random.u32(1 << WIDTH..) } else { random.u32(..1 << WIDTH) }
        };
        Self::Integers { values: (0..LEN).map(value).collect(), threshold: 500 }
    }

    /// Prices of two decimals, and among them numbers that use every bit.
    fn floats(patched_share: f64) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let value = |_| match random.f64() < patched_share {
            true => random.f64() * 10.0,
            false => f64::from(random.u32(..1 << WIDTH)) / 100.0,
        };
        Self::Floats { values: (0..LEN).map(value).collect(), threshold: 5.0 }
    }

    fn count_below_threshold(&self) -> usize {
        match self {
            Self::Integers { values, threshold } => values.iter().filter(|value| *value < threshold).count(),
            Self::Floats { values, threshold } => values.iter().filter(|value| *value < threshold).count(),
        }
    }
}

/// Gets fresh random rows on every run, so that no branch predictor learns them.
type Job = fn(&mut dyn Contender, &[usize]) -> Result<()>;

/// Each job, the unit that it is reported in, and how many of those one run makes.
const JOBS: [(&str, &str, usize, Job); 5] = [
    ("decode", "ns/value", LEN, |column, _| column.decode()),
    ("compare", "ns/value", LEN, |column, _| column.count_below_threshold().map(drop)),
    ("take 1,000", "µs", 1000, |column, rows| column.take(rows)),
    ("point read", "ns", LOOKUPS, |column, rows| rows.iter().try_for_each(|&row| column.point_read(row))),
    ("slice", "ns", LOOKUPS, |column, rows| rows.iter().try_for_each(|&row| column.slice(row))),
];

/// The best nanoseconds of each contender. They take turns, so that a busy moment slows them all.
fn race(contenders: &mut [&mut dyn Contender; 3], job: Job) -> Result<[f64; 3]> {
    let (mut best, mut random) = ([Duration::MAX; 3], fastrand::Rng::with_seed(2));
    for _round in 0..5 {
        for (contender, best) in contenders.iter_mut().zip(&mut best) {
            let turn = Instant::now();
            while turn.elapsed() < Duration::from_millis(20) {
                let rows: Vec<_> = (0..LOOKUPS).map(|_| random.usize(..LEN)).collect();
                let start = Instant::now();
                job(*contender, &rows)?;
                *best = start.elapsed().min(*best);
            }
        }
    }
    Ok(best.map(|time| time.as_nanos() as f64))
}

fn main() -> Result<()> {
    let columns = [
        ("`u32`, 1%", Column::integers(0.01)),
        ("`u32`, 0.1%", Column::integers(0.001)),
        ("`u32`, 10%", Column::integers(0.1)),
        ("ALP `f64`, 1%", Column::floats(0.01)),
    ];
    println!("| Column, patches | Job | vtx | Interior | Lanes | Speed-up |\n|---|---|---|---|---|---|");
    for (name, column) in columns {
        let [mut interior, mut lanes] = reference::Reference::both_forms(&column)?;
        let mut contenders: [&mut dyn Contender; 3] =
            [&mut ours::Ours::new(&column)?, &mut interior, &mut lanes];
        for contender in &mut contenders {
            assert_eq!(contender.count_below_threshold()?, column.count_below_threshold());
        }
        for (job_name, unit, units, job) in JOBS {
            let [ours, interior, lanes] = race(&mut contenders, job)?.map(|nanos| nanos / units as f64);
            let (digits, speed_up) = (if units == LEN { 3 } else { 1 }, interior.min(lanes) / ours);
            println!(
                "| {name} | {job_name}, {unit} | {ours:.digits$} | {interior:.digits$} | {lanes:.digits$} | {speed_up:.2}x |"
            );
        }
    }
    Ok(())
}
