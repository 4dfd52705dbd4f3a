//! The compute figure against what the leaves of generated trees are really asked for.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use vortex_fastlanes::{BitPacked, Delta, Rle};
use vortex_patched::Patched;
use vortex_runend::RunEnd;
use vtx::array::arrays::{Dict, Dictionary, VarBin};
use vtx::array::conformance::assert_same;
use vtx::array::{Buffer, ByteSource, DType, Encoding, Out, Physical, Rows};
use vtx::{Array, Result};

use crate::catalog::{numbers, words};
use crate::{chain, is_honest};

#[derive(Debug, Default)]
struct Meter {
    bytes: AtomicUsize,
    is_on: AtomicBool,
}

impl Meter {
    fn add(&self, bytes: usize) {
        self.bytes.fetch_add(if self.is_on.load(Relaxed) { bytes } else { 0 }, Relaxed);
    }
}

/// Meters the requests that reach its one child, a leaf.
#[derive(Debug)]
struct Probe {
    meter: Arc<Meter>,
    /// The decoded size of a leaf that is one frame, until it is first read.
    frame: AtomicUsize,
}

impl Encoding for Probe {
    fn name(&self) -> &'static str {
        "probe"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let width = this.dtype().width();
        self.meter.add(match (this.child(0).encoding().name(), rows) {
            ("zstd", _) if self.meter.is_on.load(Relaxed) => self.frame.swap(0, Relaxed),
            ("bitpacked", Rows::Range(start, end)) => {
                let within = |block: usize| end.min(block * 1024 + 1024) - start.max(block * 1024);
                let parts = (start / 1024..end.div_ceil(1024)).map(within);
                parts.map(|part| if part > 32 { 1024 } else { part }).sum::<usize>() * width
            }
            _ => rows.len() * width,
        });
        this.child(0).decode(rows, out)
    }
}

struct Heap(Buffer, Arc<Meter>);

impl ByteSource for Heap {
    fn size(&self) -> usize {
        self.0.len()
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.1.add(range.len());
        self.0.read(range)
    }
}

struct Generator {
    random: Rng,
    meter: Arc<Meter>,
}

impl Generator {
    fn probe(&self, leaf: Array, frame: usize) -> Array {
        let probe = Probe { meter: self.meter.clone(), frame: frame.into() };
        Array::new(probe, leaf.dtype().clone(), leaf.len(), vec![leaf], vec![])
    }

    /// The same rows in random encodings.
    fn encode(&mut self, array: &Array, depth: u8) -> Result<Array> {
        let plain = array.take(&(0..array.len()).collect::<Vec<_>>())?.canonical()?;
        let (len, is_text) = (plain.len(), plain.dtype().physical() == Physical::Bytes);
        let deeper = depth.saturating_sub(1);
        Ok(match self.random.u8(if depth == 0 || len < 2000 { 0..3 } else { 2..9 }) {
            2 => self.probe(vortex_zstd::encode(&plain)?, plain.nbytes()),
            3 => {
                let runs = RunEnd::encode(&plain)?;
                RunEnd::try_new(self.encode(runs.child(0), 0)?, self.encode(runs.child(1), deeper)?, 0, len)?
            }
            4 => {
                let changes = plain.changes()?;
                let starts: Vec<_> =
                    [0].into_iter().chain(changes.set_indices().filter(|&row| row > 0)).collect();
                let codes = numbers(len, |row, _| starts.partition_point(|&start| start <= row) as u16 - 1);
                let values = self.encode(&plain.take(&starts)?, deeper)?;
                Dict::try_new(self.encode(&codes, deeper)?, Dictionary::new(values))?
            }
            5 => {
                let halves = [0..len / 3, len / 3..len].map(|rows| self.encode(&plain.slice(rows)?, deeper));
                Array::chunked(plain.dtype(), halves.into_iter().collect::<Result<_>>()?)?
            }
            6 => {
                let rows: Vec<_> = (0..len).step_by(100).collect();
                let (inner, values) = (self.encode(&plain, deeper)?, self.encode(&plain.take(&rows)?, 0)?);
                Patched::from_rows(inner, numbers(rows.len(), |at, _| rows[at] as u32), values)?
            }
            _ if is_text => {
                let strings = plain.strings()?;
                let heap = Buffer::lazy(Arc::new(Heap(strings.heap().clone().into(), self.meter.clone())));
                let offsets = self.probe(strings.offsets().clone().into(), 0);
                VarBin::try_new(&DType::UTF8, heap, offsets)?
            }
            0 => self.probe(plain, 0),
            1 => self.probe(BitPacked::encode(&plain)?, 0),
            7 => Delta::encode(&plain, |_, child| self.encode(child, 0))?,
            _ => Rle::encode(&plain, |_, child| self.encode(child, 0))?,
        })
    }

    /// Values in runs, so that every encoding can hold them.
    fn column(&mut self, len: usize) -> Result<Array> {
        let values =
            if self.random.bool() { words(len) } else { numbers(len, |_, random| random.u64(..9999)) };
        let run = [1, 4, 50][self.random.usize(..3)];
        self.encode(&values.take(&(0..len).map(|row| row / run).collect::<Vec<_>>())?, 2)
    }

    fn tree(&mut self) -> Result<Array> {
        const ROWS: usize = 24_000;
        match self.random.u8(..5) {
            0 => {
                Array::from_fields(ROWS, [("a".into(), self.column(ROWS)?), ("b".into(), self.column(ROWS)?)])
            }
            1 => {
                let (elements, offsets) =
                    (self.column(ROWS)?, numbers(ROWS / 8 + 1, |row, _| row as u32 * 8));
                let dtype = DType::list(elements.dtype().clone());
                Array::from_children(&dtype, ROWS / 8, vec![elements], Some(self.probe(offsets, 0)))
            }
            _ => self.column(ROWS),
        }
    }
}

#[test]
fn the_compute_figure_is_honest_and_bounds_hold() -> Result<()> {
    let mut lies = Vec::new();
    for seed in 0..150 {
        let mut generator = Generator { random: Rng::with_seed(seed), meter: Arc::default() };
        let array = chain(&generator.tree()?, &mut generator.random);
        let (estimate, tree) = (array.footprint()?.decoded, array.tree());
        generator.meter.is_on.store(true, Relaxed);
        let plain = array.canonical()?;
        let counted = generator.meter.bytes.load(Relaxed);
        if !is_honest(estimate, counted) {
            lies.push(format!("seed {seed}: {estimate} bytes claimed, {counted} decoded:\n{tree}"));
        }
        let bound = [1.0, 2.0][seed as usize % 2];
        let (compacted, executed) = (array.compact(bound)?, array.execute_until(bound)?);
        assert!(compacted.storage_efficiency()? <= bound, "seed {seed}:\n{}", compacted.tree());
        assert!(executed.compute_efficiency()? <= bound, "seed {seed}:\n{}", executed.tree());
        assert_same(&compacted, &plain);
        assert_same(&executed, &plain);
    }
    assert!(lies.is_empty(), "{}", lies.join("\n"));
    Ok(())
}
