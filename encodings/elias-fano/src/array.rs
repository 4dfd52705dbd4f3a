//! The Elias-Fano encoding in memory.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fearless_simd::{Level, dispatch};
use vortex_array::arrays::{Masked, Relabel};
use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::cached;
use vortex_array::simd::{append_bits, largest};
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Int, Op, Out, Predicate, Result,
    Rows, Scalar, Wire, bail, bit_builder, ensure, err, with_unsigned,
};
use vortex_fastlanes::{BitPacked, FrameOfReference};
use vortex_fastlanes_kernels::{Word, block_bytes, packed_len};

use crate::Unary;
use crate::bits::ONE;
use crate::codes::Codes;
use crate::sorted::{Geometry, Integer, Reader, Upper};

/// Integers that never decrease. Each is `base + (bucket << lower_bits | lower)`; the children are `upper`, the
/// number of rows in each bucket, and `lower`, the low bits of each row.
#[derive(Clone, Debug)]
pub struct EliasFano {
    pub(crate) geometry: Geometry,
    pub(crate) base: i128,
    /// The stored row that is row zero. Slices keep whole children, and so share the index.
    pub(crate) start: usize,
    converted: Arc<Converted>,
}

/// The children in the form that the kernels read, made on first use.
#[derive(Debug)]
struct Converted {
    /// Only if `upper` is not Unary.
    upper: OnceLock<Codes>,
    /// For a [`Reader`]: whole blocks of exactly `lower_bits` bits. The encoder shares its own.
    lower: OnceLock<Buffer>,
}

impl EliasFano {
    /// Typed access for fast point reads, searches and cursors. `array` is an Elias-Fano array of `T`s, perhaps
    /// sliced, under a frame of reference, of an extension type or nullable, but with no nulls; else an error.
    pub fn reader<T: Integer>(array: &Array) -> Result<Reader<'_, T>> {
        ensure!(array.dtype().ptype() == Some(T::PTYPE), Invalid, "{array:?} does not hold {}", T::PTYPE);
        ensure!(array.validity(array.all())?.is_none(), Invalid, "{array:?} has nulls");
        let (mut node, mut framed) = (array, false);
        let encoding = loop {
            if let Some(encoding) = node.downcast::<Self>() {
                break encoding;
            } else if node.downcast::<FrameOfReference>().is_some() {
                framed = true;
            } else if node.downcast::<Masked>().is_none() && node.downcast::<Relabel>().is_none() {
                bail!(Invalid, "{node:?} is not Elias-Fano encoded");
            }
            node = node.child(0);
        };
        let mut base = T::wrap(encoding.base);
        if framed && !array.is_empty() {
            let first = |array: &Array| array.ints::<T>(Rows::Range(0, 1)).map(|values| values[0]);
            base = base.plus(first(array)?.above(first(node)?));
        }
        Reader::new(encoding.upper(node)?, encoding.packed_lower(node.child(1))?, base, encoding.rows(node))
            .ok_or_else(|| err!(Corrupt, "Elias-Fano values overflow {}", T::PTYPE))
    }

    /// The number of low bits that each row keeps in `lower`.
    pub fn lower_bits(&self) -> usize {
        self.geometry.lower_bits
    }

    pub(crate) fn new(geometry: Geometry, base: i128, packed_lower: Option<Buffer>) -> Self {
        let lower = packed_lower.map_or_else(OnceLock::new, OnceLock::from);
        Self { geometry, base, start: 0, converted: Arc::new(Converted { upper: OnceLock::new(), lower }) }
    }

    pub(crate) fn over(self, dtype: &DType, upper: Array, lower: Array) -> Array {
        let len = self.geometry.len;
        Array::new(self, dtype.clone(), len, vec![upper, lower], vec![])
    }

    fn rows(&self, this: &Array) -> Range<usize> {
        self.start..self.start + this.len()
    }

    fn upper<'a>(&'a self, this: &'a Array) -> Result<Upper<'a>> {
        let codes = match this.child(0).downcast::<Unary>() {
            Some(unary) if unary.codes.zeros == self.geometry.buckets => &*unary.codes,
            _ => cached(&self.converted.upper, || self.convert_upper(this))?,
        };
        let (counted, len) = (codes.ones, self.geometry.len);
        ensure!(counted == len, Corrupt, "Elias-Fano buckets hold {counted} rows where {len} belong");
        Ok(Upper { level: Level::new(), selector: codes.selector(ONE)?, geometry: self.geometry })
    }

    fn convert_upper(&self, this: &Array) -> Result<Codes> {
        /// Bits that even the smallest node may unfold to.
        const ALLOWANCE: usize = 1 << 26;
        let bits = self.geometry.upper_bits();
        let justified = bits <= ALLOWANCE + 64 * this.nbytes();
        ensure!(justified, TooLarge, "{bits} Elias-Fano rows and buckets in {} bytes", this.nbytes());
        match Codes::sum_within(this.child(0), bits)? {
            Some(sum) => Codes::encode(this.child(0), sum),
            None => bail!(Corrupt, "Elias-Fano buckets hold more than {} rows", self.geometry.len),
        }
    }

    /// The low bits of stored `rows`, each checked to be no wider than it may.
    fn decode_lower<T: Int>(&self, lower: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
        let bits = self.lower_bits();
        lower.decode_into(rows, out)?;
        let fits = lower.downcast::<BitPacked>().is_some_and(|packed| packed.width() <= bits)
            || largest(out).cast::<u64>() >> bits == 0;
        ensure!(fits, Corrupt, "an Elias-Fano lower value has more than {bits} bits");
        Ok(())
    }

    fn packed_lower<'a>(&'a self, lower: &'a Array) -> Result<&'a [u8]> {
        let bits = self.lower_bits();
        let repack = || {
            let mut packed = BufferMut::try_scratch(packed_len(lower.len(), bits))?;
            with_unsigned!(lower.dtype(), W => for rows in lower.all().blocks() {
                let mut values = BufferMut::<W>::scratch(rows.len());
                self.decode_lower(lower, rows.clone().into(), &mut values)?;
                W::pack(&values, bits, 0, &mut packed[block_bytes(rows, bits)]);
            });
            Ok(packed.into())
        };
        cached(&self.converted.lower, repack)?.read_all()
    }

    /// The number of rows below `value`. Unlike a [`Reader`], it fetches only the low bits that it probes.
    fn rank(&self, this: &Array, value: i128) -> Result<usize> {
        let (upper, distance) = (self.upper(this)?, value.saturating_sub(self.base).max(0));
        let bucket = (distance >> self.lower_bits()).min(self.geometry.buckets as i128) as usize;
        let ends = [bucket, self.geometry.buckets.min(bucket + 1)];
        let [mut first, mut end] = ends.map(|bucket| {
            let row = dispatch!(upper.level, simd => upper.rows_before(simd, bucket));
            row.clamp(self.start, self.start + this.len())
        });
        let low = distance & ((1 << self.lower_bits()) - 1);
        while first < end && low > 0 {
            let middle = first.midpoint(end);
            let found: i128 = with_unsigned!(this.dtype(), T => {
                let mut found = [T::default()];
                self.decode_lower(this.child(1), Rows::Indices(&[middle]), &mut found)?;
                found[0].into()
            });
            if found < low { first = middle + 1 } else { end = middle }
        }
        Ok(first - self.start)
    }
}

impl Encoding for EliasFano {
    fn name(&self) -> &'static str {
        "elias_fano"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let upper = self.upper(this)?;
        with_unsigned!(this.dtype(), T => rows.shifted(self.start as isize, |rows| {
            let (base, out) = (T::wrap(self.base), out.fixed::<T>()?);
            match rows {
                Rows::Range(start, _) => {
                    upper.join_range(start, base, |rows, lows| self.decode_lower(this.child(1), rows.into(), lows), out)
                }
                Rows::Indices(indices) => {
                    let mut lows = BufferMut::scratch(indices.len());
                    self.decode_lower(this.child(1), rows, &mut lows)?;
                    upper.join_rows(indices, base, &lows, out);
                    Ok(())
                }
            }
        }))
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let &Predicate::Int(low, high) = predicate else { return Ok(None) };
        let passing = self.rank(this, low)?..self.rank(this, high + 1)?;
        let mut bits = bit_builder(rows.len())?;
        match rows {
            Rows::Range(start, end) => {
                let first = passing.start.clamp(start, end);
                let after = passing.end.clamp(first, end);
                bits.append_n(first - start, false);
                bits.append_n(after - first, true);
                bits.append_n(end - after, false);
            }
            Rows::Indices(rows) => append_bits(rows, &mut bits, |row| passing.contains(&row)),
        }
        Ok(Some(bits.build()))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        crate::wire::write(self, this, editions)
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let slice = Self { start: self.start + rows.start, ..self.clone() };
        Ok(Some(Array::new(slice, this.dtype().clone(), rows.len(), this.children().to_vec(), vec![])))
    }

    fn search_sorted(&self, this: &Array, value: &Scalar) -> Result<Option<usize>> {
        value.as_int().map(|value| self.rank(this, value)).transpose()
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        // The upper bits are scanned where they lie, and joined to the lower ones in place.
        tally.visit(this.child(1), &rows.shifted(self.start))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, _: &Parts) -> Result<Option<Array>> {
        Self::encode(&this.slice(rows)?)
    }
}
