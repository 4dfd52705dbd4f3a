//! What a compression scheme is to the compressor. Plugins register schemes; `vortex-btrblocks` searches them.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use arrow_buffer::BooleanBuffer;

use crate::stats::fill_nulls;
use crate::{Array, BufferMut, DType, Editions, Physical, Result, Stats, vectorized, with_int, with_width};

/// About what one more node costs in a file.
pub const NODE_BYTES: usize = 56;

/// One way to compress. The compressor asks every scheme for an estimate, lets the best compress, and for
/// the next chunk of the column goes straight to the same scheme until its ratio drifts.
pub trait Scheme: Send + Sync {
    /// A unique name, by which a parent can rule the scheme out for a child.
    fn name(&self) -> &'static str;

    /// The wire IDs that it needs; it is dropped unless the editions allow them all.
    fn wire_ids(&self) -> &'static [&'static str];

    /// Whether it trades so much speed for size that only `compact` uses it.
    fn is_compact_only(&self) -> bool {
        false
    }

    /// Whether the result carries the input's nulls. Otherwise the scheme ignores them, and the compressor
    /// masks its result.
    fn keeps_nulls(&self) -> bool {
        false
    }

    /// The expected size. It is asked about every type, so start by skipping the others.
    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate>;

    /// The same rows, of the same type, compressed; `None` if they do not suit after all. It may be called
    /// without `estimate` on later chunks of a column, so it must check what it relies on.
    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>>;
}

/// A scheme's expectation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// The scheme does not apply.
    Skip,
    /// The bytes of all buffers, by formula, scaled up a little if decoding is slow.
    Bytes(usize),
    /// Have the compressor run the scheme on [`Input::sample`] and scale the result.
    Sample,
}

/// State that a scheme keeps from one chunk of a column to the next, such as a symbol table.
pub type Memory = Option<Arc<dyn Any + Send + Sync>>;

/// The compressor, as a scheme sees it.
pub trait Cascade {
    /// The enabled editions.
    fn editions(&self) -> &Editions;

    /// Whether the smallest file is wanted, even at a cost in speed.
    fn is_compact(&self) -> bool;

    /// The smallest estimate so far, which lets a scheme that cannot beat it skip a costly estimate.
    /// Under `compact` it is `usize::MAX`.
    fn best_bytes(&self) -> usize {
        usize::MAX
    }

    /// Compresses a child, keeping its type and nulls. `slot` tells it from its siblings. A scheme is never
    /// applied to its own child; `exclude` names others to leave out there.
    fn compress(&mut self, slot: usize, child: &Array, exclude: &[&str]) -> Result<Array>;

    /// As [`Self::compress`], with the scheme of this name if it accepts; plain otherwise.
    fn compress_with(&mut self, slot: usize, child: &Input, scheme: &str) -> Result<Array>;

    /// The bytes that [`Self::compress`] is expected to give.
    fn estimate(&mut self, child: &Array, exclude: &[&str]) -> Result<usize>;

    /// What this scheme left here for this place in the column. What `estimate` stores reaches `compress`.
    fn memory(&mut self) -> &mut Memory;
}

/// Plain rows to compress, and facts about them that are computed once for all schemes.
pub struct Input {
    values: Array,
    validity: Option<BooleanBuffer>,
    null_count: usize,
    stats: OnceLock<Stats>,
    order: OnceLock<Order>,
    changes: OnceLock<BooleanBuffer>,
    sample: OnceLock<Option<Box<Input>>>,
}

/// How each value relates to the one before.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// The number of runs of equal values; floats are equal when their bits are.
    pub runs: usize,
    /// Whether the values are integers that never decrease.
    pub ascends: bool,
}

impl Input {
    /// The rows in each run of a sample.
    pub const SAMPLE_RUN: usize = 64;
    /// The rows of a sample: whole blocks of 1024, so that bit-packing pads none.
    pub const SAMPLE_ROWS: usize = 2048;

    /// Decodes `array` one level.
    pub fn new(array: &Array) -> Result<Self> {
        let (dtype, validity) = (array.dtype(), array.validity(array.all())?);
        let values = match (dtype.physical(), &validity) {
            (Physical::Fixed(width), Some(valid)) => with_width!(width, T => {
                let mut values = BufferMut::<T>::try_scratch(array.len())?;
                array.decode_into(array.all(), &mut values)?;
                fill_nulls(&mut values, valid);
                Array::from_values(dtype, values.freeze())
            })?,
            (Physical::Bytes, Some(valid)) => {
                Array::from_strings(dtype, array.strings()?.without_nulls(valid)?.trimmed())?
            }
            (Physical::Bytes, None) => Array::from_strings(dtype, array.strings()?.trimmed())?,
            _ => array.decode_level()?.unmasked(),
        };
        Ok(Self::from_plain(values, validity))
    }

    /// Wraps rows that already are as [`Self::values`] describes.
    pub fn from_plain(values: Array, validity: Option<BooleanBuffer>) -> Self {
        let null_count = validity.as_ref().map_or(0, |valid| valid.len() - valid.count_set_bits());
        Self {
            values,
            validity,
            null_count,
            stats: OnceLock::new(),
            order: OnceLock::new(),
            changes: OnceLock::new(),
            sample: OnceLock::new(),
        }
    }

    /// Supplies [`Self::stats`], when they are already known.
    pub fn with_stats(self, stats: Stats) -> Self {
        Self { stats: stats.into(), ..self }
    }

    /// The rows as a plain array of the input's type, without their nulls: a null number repeats a valid
    /// neighbour, and a null string is empty. `values()`, `strings()` and `bits()` on it copy nothing.
    pub fn values(&self) -> &Array {
        &self.values
    }

    /// The rows with their nulls.
    pub fn array(&self) -> Result<Array> {
        self.values.with_validity(self.validity.clone())
    }

    /// Which rows are not null; `None` if all.
    pub fn validity(&self) -> Option<&BooleanBuffer> {
        self.validity.as_ref()
    }

    /// The number of nulls.
    pub fn null_count(&self) -> usize {
        self.null_count
    }

    /// The type. Extension types are offered as they are, and then again as their storage.
    pub fn dtype(&self) -> &DType {
        self.values.dtype()
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no rows; the compressor offers no such input.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The number type, unless the type is anything else, even an extension over a number.
    pub fn ptype(&self) -> Option<crate::PType> {
        if let crate::Kind::Primitive(ptype) = self.dtype().kind() { Some(*ptype) } else { None }
    }

    /// The bounds of [`Self::values`].
    pub fn stats(&self) -> Result<&Stats> {
        cached(&self.stats, || self.values.stats_ignoring_nulls())
    }

    /// The least and the greatest value, if the type is an integer one.
    pub fn int_bounds(&self) -> Result<Option<(i128, i128)>> {
        if !self.ptype().is_some_and(|ptype| ptype.is_int()) {
            return Ok(None);
        }
        let Stats { min, max, .. } = self.stats()?;
        Ok(min.as_ref().and_then(|min| min.as_int()).zip(max.as_ref().and_then(|max| max.as_int())))
    }

    /// [`Array::changes`] of [`Self::values`].
    pub fn changes(&self) -> Result<&BooleanBuffer> {
        cached(&self.changes, || self.values.changes())
    }

    /// The runs and the order of [`Self::values`].
    pub fn order(&self) -> Result<Order> {
        let order = cached(&self.order, || {
            let Some(ptype) = self.dtype().ptype() else {
                return Ok(Order { runs: self.changes()?.count_set_bits() + 1, ascends: false });
            };
            let (changes, falls) = with_int!(ptype, T => count_steps(&self.values.values::<T>()?));
            Ok(Order { runs: changes + 1, ascends: ptype.is_int() && !falls })
        });
        order.copied()
    }

    /// Runs of rows drawn evenly from the whole, always the same ones; the input itself if it is that small.
    pub fn sample(&self) -> Result<&Self> {
        let sample = cached(&self.sample, || {
            if self.len() <= Self::SAMPLE_ROWS {
                return Ok(None);
            }
            let (runs, mut random) = (Self::SAMPLE_ROWS / Self::SAMPLE_RUN, fastrand::Rng::with_seed(0));
            let stride = self.len() / runs;
            let starts = (0..runs).map(|run| run * stride + random.usize(..=stride - Self::SAMPLE_RUN));
            let rows: crate::Values<usize> =
                starts.flat_map(|start| start..start + Self::SAMPLE_RUN).collect();
            let validity =
                self.validity().map(|valid| crate::select_bits(valid, crate::Rows::Indices(&rows)));
            let values = self.values.take_shared(&rows)?.decode_level()?;
            Ok(Some(Box::new(Self::from_plain(values, validity.filter(BooleanBuffer::has_false)))))
        });
        Ok(sample?.as_deref().unwrap_or(self))
    }
}

/// How many values differ from the one before, and whether any is below it.
fn count_steps<T: Copy + Ord>(values: &[T]) -> (usize, bool) {
    let later = values.get(1..).unwrap_or_default();
    let pieces = values.chunks(1 << 15).zip(later.chunks(1 << 15));
    pieces.fold((0, false), |(changes, falls), (values, later)| {
        let steps = values.iter().zip(later);
        let (more, fell) = vectorized!(
            steps.fold((0u16, false), |(n, fell), (a, b)| (n + u16::from(a != b), fell | (a > b)))
        );
        (changes + usize::from(more), falls | fell)
    })
}

/// The cell's value, computed now if it is still missing. For side tables whose making can fail.
#[inline]
pub fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
