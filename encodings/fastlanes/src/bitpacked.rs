//! Integers cut to one bit width.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Int, Op, Out, Predicate, Result,
    Rows, Wire, WireNode, ensure, uniform_bits, with_unsigned,
};
use vortex_fastlanes_kernels::{BLOCK, Location, Word, block_bytes, packed_len};
use vortex_patched::Interior;

use crate::grid;

pub(crate) const ID: &str = "fastlanes.bitpacked";
pub(crate) const PATCHES_TAG: u32 = 3;

/// Fetching one value from a file costs about as much as fetching this many bytes in bulk.
const BYTES_PER_LOOKUP: usize = 2048;

/// The low bits of each integer, in one buffer. Exceptions are a `Patched` above it.
#[derive(Clone, Copy, Debug)]
pub struct BitPacked {
    width: usize,
    offset: usize,
}

impl BitPacked {
    /// Packs integers that are not negative at the width of the largest.
    pub fn encode(array: &Array) -> Result<Array> {
        let (min, max) = crate::scheme::bounds(array)?;
        ensure!(min >= 0, Invalid, "{min} is negative, so it cannot be bit-packed");
        Self::pack(array, grid::bit_width(max), 0)?.with_validity(array.validity(array.all())?)
    }

    /// Keeps the low `width` bits of each value's distance above `reference`, and no nulls.
    pub fn pack(array: &Array, width: usize, reference: i128) -> Result<Array> {
        let ptype = array.dtype().int_ptype()?;
        ensure!(width <= 8 * ptype.width(), Invalid, "{ptype} cannot be packed at {width} bits");
        let mut packed = BufferMut::try_scratch(packed_len(array.len(), width))?;
        with_unsigned!(ptype, T => T::pack(&array.values()?, width, T::wrap(reference), &mut packed));
        Ok(Self { width, offset: 0 }.wrap(array.dtype(), array.len(), packed.into()))
    }

    fn wrap(self, dtype: &DType, len: usize, packed: Buffer) -> Array {
        Array::new(self, dtype.clone(), len, vec![], vec![packed])
    }

    /// The bits kept of each value.
    pub fn width(&self) -> usize {
        self.width
    }

    fn bytes(&self, rows: Range<usize>) -> Range<usize> {
        block_bytes(self.offset + rows.start..self.offset + rows.end, self.width)
    }

    /// Decodes, adding `reference` to each value on the way.
    #[inline]
    pub(crate) fn decode_onto<T: Word>(
        &self,
        this: &Array,
        rows: Rows,
        reference: T,
        out: &mut [T],
    ) -> Result<()> {
        let (packed, Self { width, offset }) = (this.buffer(0), *self);
        let indices = match rows {
            Rows::Indices(indices) => indices,
            Rows::Range(start, end) => {
                T::unpack(
                    packed.read(self.bytes(start..end))?,
                    width,
                    reference,
                    (offset + start) % BLOCK,
                    out,
                );
                return Ok(());
            }
        };
        if indices.len() > 1 {
            let span = if packed.resident().is_some() { 0..this.len() } else { rows.span() };
            let (shift, bytes) =
                (offset.wrapping_sub((offset + span.start) / BLOCK * BLOCK), self.bytes(span));
            if packed.resident().is_some() || bytes.len() <= BYTES_PER_LOOKUP * indices.len() {
                T::gather(packed.read(bytes)?, width, reference, indices, shift, out);
                return Ok(());
            }
        }
        for (slot, row) in out.iter_mut().zip(indices) {
            let location = Location::<T>::of(width, offset + row);
            *slot = location.read(packed.read(location.bytes())?).wrapping_add(&reference);
        }
        Ok(())
    }
}

/// The answer for every value of `width` bits, if `low..=high` holds all of them or none.
pub(crate) fn same_for_all(dtype: &DType, width: usize, low: i128, high: i128) -> Option<bool> {
    // At the full width of a signed type, values may be negative.
    let largest = (width < 8 * dtype.width()).then(|| (1 << width) - 1)?;
    if high < 0 || low > largest { Some(false) } else { (low <= 0 && high >= largest).then_some(true) }
}

impl Encoding for BitPacked {
    fn name(&self) -> &'static str {
        "bitpacked"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype(), T => self.decode_onto::<T>(this, rows, 0, out.fixed()?))
    }

    fn takes_long_ranges(&self) -> bool {
        true
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let &Predicate::Int(low, high) = predicate else { return Ok(None) };
        if let Some(answer) = same_for_all(this.dtype(), self.width, low, high) {
            return Ok(Some(uniform_bits(answer, rows.len())));
        }
        let Rows::Range(start, end) = rows else { return Ok(None) };
        let packed = this.buffer(0).read(self.bytes(start..end))?;
        let bits = grid::block_bits(self.offset, start..end, |_, bits| {
            with_unsigned!(this.dtype(), T => T::test_range(packed, self.width, T::wrap(low)..=T::wrap(high), bits));
            Ok(())
        });
        bits.map(Some)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        // The full width saves nothing, and may hold negative values, which the reference's filters misread.
        if self.width == 8 * this.dtype().width() {
            return Ok(None);
        }
        let wire = Wire::new(ID).varints(&[(1, self.width as u64), (2, self.offset as u64)]);
        Ok(Some(
            wire.buffer(this.buffer(0).clone(), this.dtype().width())
                .validity_last()
                .patch_slot(PATCHES_TAG, 0),
        ))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let sliced = Self { offset: (self.offset + rows.start) % BLOCK, ..*self };
        Ok(Some(sliced.wrap(this.dtype(), rows.len(), this.buffer(0).slice(self.bytes(rows.clone()))?)))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.produce((grid::unpacked(self.offset, this.len(), rows) * this.dtype().width()) as f64);
        Ok(Content::default())
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let sliced = Self { offset: (self.offset + rows.start) % BLOCK, ..*self };
        let packed = parts.buffer(&this.buffer(0).slice(self.bytes(rows.clone()))?)?;
        Ok(Some(sliced.wrap(this.dtype(), rows.len(), packed)))
    }
}

/// `packed` under the node's patches and its validity, which are its children from `position` on.
pub(crate) fn patch_and_mask(node: &WireNode, packed: Array, position: usize) -> Result<Array> {
    match Interior::parse(node.metadata(), PATCHES_TAG)? {
        Some(patches) => {
            node.masked(patches.apply(packed, node, position)?, position + patches.child_count())
        }
        None => node.masked(packed, position),
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (meta, ptype) = (Varints::parse(node.metadata())?, node.int_ptype()?);
    let (width, offset, packed) = (meta.size(1)?, grid::read_offset(&meta, 2)?, node.buffer(0, 1)?);
    ensure!(width <= 8 * ptype.width(), Corrupt, "{ptype} is not packed at {width} bits");
    let needed = packed_len(offset + node.len(), width);
    ensure!(packed.len() == needed, Corrupt, "{} packed bytes where {needed} belong", packed.len());
    patch_and_mask(node, BitPacked { width, offset }.wrap(node.dtype(), node.len(), packed), 0)
}
