//! Integers as differences from the one before.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::{Cascade, Estimate, Input, NODE_BYTES, Scheme};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BufferMut, Editions, Encoding, Out, Result, Rows, Wire, WireNode, ensure, with_unsigned,
};
use vortex_fastlanes_kernels::{BLOCK, Word};

use crate::grid;

pub(crate) const ID: &str = "fastlanes.delta";

/// Children: the base of each lane of each block, and whole blocks of transposed differences.
#[derive(Debug)]
pub struct Delta {
    offset: usize,
}

/// The bases and the differences of plain integers.
fn split(plain: &Array) -> Result<[Array; 2]> {
    let ptype = plain.dtype().int_ptype()?;
    with_unsigned!(ptype, T => {
        let (values, blocks) = (plain.values::<T>()?, plain.len().div_ceil(BLOCK));
        let (mut bases, mut deltas) = (BufferMut::try_scratch(blocks * T::LANES)?, BufferMut::try_scratch(blocks * BLOCK)?);
        for ((block, bases), deltas) in values.chunks(BLOCK).zip(bases.chunks_mut(T::LANES)).zip(deltas.as_chunks_mut().0) {
            match block.first_chunk() {
                Some(whole) => T::delta_encode(whole, bases, deltas),
                None => T::delta_encode(&continued(block), bases, deltas),
            }
        }
        Ok([Array::from_values(&ptype.into(), bases.freeze())?, Array::from_values(&ptype.into(), deltas.freeze())?])
    })
}

/// A short block, padded by repeating its last step so that the padding adds no new difference.
fn continued<T: Word>(values: &[T]) -> [T; BLOCK] {
    let mut last = values[values.len() - 1];
    let step = last.wrapping_sub(&values[values.len().saturating_sub(2)]);
    std::array::from_fn(|row| {
        values.get(row).copied().unwrap_or_else(|| {
            last = last.wrapping_add(&step);
            last
        })
    })
}

impl Delta {
    /// Delta-codes integers, passing the bases and the differences through `compress_child` with their slot.
    pub fn encode(
        array: &Array,
        mut compress_child: impl FnMut(usize, &Array) -> Result<Array>,
    ) -> Result<Array> {
        let input = Input::new(array)?;
        let [bases, deltas] = split(input.values())?;
        let children = vec![compress_child(0, &bases)?, compress_child(1, &deltas)?];
        Array::new(Self { offset: 0 }, array.dtype().clone(), array.len(), children, vec![])
            .with_validity(input.validity().cloned())
    }

    /// Fills `out` with whole blocks from number `first` on.
    fn decode_blocks<T: Word>(this: &Array, first: usize, out: &mut [T]) -> Result<()> {
        let mut bases = BufferMut::<T>::scratch(out.len() / BLOCK * T::LANES);
        this.child(0)
            .decode_into(Rows::Range(first * T::LANES, first * T::LANES + bases.len()), &mut bases)?;
        this.child(1).decode_into(Rows::Range(first * BLOCK, first * BLOCK + out.len()), out)?;
        bases
            .chunks(T::LANES)
            .zip(out.as_chunks_mut().0)
            .for_each(|(bases, block)| T::delta_decode(bases, block));
        Ok(())
    }

    fn decode_as<T: Word>(&self, this: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
        if let Rows::Range(start, _) = rows
            && (self.offset + start).is_multiple_of(BLOCK)
            && out.len().is_multiple_of(BLOCK)
        {
            return Self::decode_blocks(this, (self.offset + start) / BLOCK, out);
        }
        let scratch = &mut *BufferMut::<T>::scratch(BLOCK);
        for (block, positions) in grid::pieces(self.offset, rows) {
            Self::decode_blocks(this, block, scratch)?;
            let out = &mut out[positions.clone()];
            match rows.part(positions) {
                Rows::Range(start, _) => {
                    out.copy_from_slice(&scratch[(self.offset + start) % BLOCK..][..out.len()])
                }
                Rows::Indices(rows) => out
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(slot, row)| *slot = scratch[(self.offset + row) % BLOCK]),
            }
        }
        Ok(())
    }
}

impl Encoding for Delta {
    fn name(&self) -> &'static str {
        "delta"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype(), T => self.decode_as::<T>(this, rows, out.fixed()?))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(ID)
            .varints(&[(1, this.child(1).len() as u64), (2, self.offset as u64)])
            .children(this.children());
        // Some releases go by the flag and some by the number of children.
        Ok(editions
            .allows_array(ID)
            .then(|| wire.on_mask(|wire, mask| Ok(Some(wire.varints(&[(3, 1)]).children(&[mask]))))))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let ((first, blocks), lanes) = (grid::visits(self.offset, rows), BLOCK / (8 * this.dtype().width()));
        let at_once = if rows.range().is_some() { vortex_array::BLOCK_ROWS / BLOCK } else { 1 };
        tally.visit_run(this.child(0), first * lanes, blocks * lanes, at_once * lanes)?;
        tally.visit_run(this.child(1), first * BLOCK, blocks * BLOCK, at_once * BLOCK)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let (blocks, lanes) = (grid::blocks(self.offset, rows.clone()), BLOCK / (8 * this.dtype().width()));
        let part = |child, each| parts.rows(this.child(child), blocks.start * each..blocks.end * each);
        let children = vec![part(0, lanes)?, part(1, BLOCK)?];
        Ok(Some(Array::new(
            Self { offset: (self.offset + rows.start) % BLOCK },
            this.dtype().clone(),
            rows.len(),
            children,
            vec![],
        )))
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (meta, ptype) = (Varints::parse(node.metadata())?, node.int_ptype()?);
    let (count, offset) = (meta.size(1)?, grid::read_offset(&meta, 2)?);
    let needed = grid::blocks(offset, 0..node.len()).end * BLOCK;
    ensure!(count == needed, Corrupt, "{count} differences where {needed} belong");
    let children = vec![
        node.child(0, &ptype.into(), count / (8 * ptype.width()))?,
        node.child(1, &ptype.into(), count)?,
    ];
    node.masked(Array::new(Delta { offset }, node.dtype().clone(), node.len(), children, vec![]), 2)
}

pub(crate) struct DeltaScheme;

/// Schemes that cannot help differences or bases, or that would make their decoding slow.
const NOT_BENEATH: &[&str] = &["rle"];

impl Scheme for DeltaScheme {
    fn name(&self) -> &'static str {
        "delta"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let Some((min, max)) = input.int_bounds()?.filter(|(min, max)| max - min > 3 && input.len() >= BLOCK)
        else {
            return Ok(Estimate::Skip);
        };
        // A lane is at most as long as a run of the sample, so its differences are all true ones.
        let [_, deltas] = split(input.sample()?.values())?;
        let delta_bytes =
            cascade.estimate(&deltas, NOT_BENEATH)? * input.len().next_multiple_of(BLOCK) / deltas.len();
        let base_bytes = input.len() / (8 * input.dtype().width()) * grid::bit_width(max - min) / 8;
        let bytes = delta_bytes + base_bytes + 2 * NODE_BYTES;
        // Every read decodes whole blocks.
        Ok(Estimate::Bytes(bytes + bytes / 16))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let is_int = input.ptype().is_some_and(|ptype| ptype.is_int());
        is_int
            .then(|| Delta::encode(input.values(), |slot, child| cascade.compress(slot, child, NOT_BENEATH)))
            .transpose()
    }
}
