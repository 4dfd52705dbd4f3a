//! Bit-packing with one width for each block.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Int, Out, Predicate, Result, Rows, Wire,
    WireNode, ensure, with_unsigned,
};
use vortex_fastlanes_kernels::{BLOCK, Word, packed_len};

use crate::bitpacked::{PATCHES_TAG, patch_and_mask, same_for_all};
use crate::grid;

pub(crate) const ID: &str = "fastlanes.bitpacked.v2";

/// Packed blocks in one buffer. Its one child holds where each starts, from which its width follows.
#[derive(Debug)]
pub struct BlockWidths {
    offset: usize,
}

impl BlockWidths {
    /// Packs each block's distances above its reference, at its width.
    pub(crate) fn pack<T: Word>(
        dtype: &DType,
        values: &[T],
        references: &[T],
        widths: &[usize],
    ) -> Result<Array> {
        let mut packed = BufferMut::with_capacity(packed_len(BLOCK, widths.iter().sum()));
        let mut starts = BufferMut::filled(0u64, 1);
        for ((block, &reference), &width) in values.chunks(BLOCK).zip(references).zip(widths) {
            T::pack(block, width, reference, packed.grow(packed_len(BLOCK, width)));
            starts.push(packed.len() as u64);
        }
        let starts = Array::from(starts).narrowed()?;
        Ok(Array::new(Self { offset: 0 }, dtype.clone(), values.len(), vec![starts], vec![packed.into()]))
    }

    /// Calls `work` with the bytes and the width of each of `blocks`.
    fn for_each_block(this: &Array, blocks: Range<usize>, mut work: impl FnMut(&[u8], usize)) -> Result<()> {
        let (starts, packed) = (this.child(0), this.buffer(0));
        let (base, starts) =
            (starts.index_at(0)?, starts.ints::<u64>(Rows::Range(blocks.start, blocks.end + 1))?);
        for ends in starts.windows(2) {
            let bytes =
                packed.read((ends[0] as usize).wrapping_sub(base)..(ends[1] as usize).wrapping_sub(base))?;
            let width = bytes.len() / packed_len(BLOCK, 1);
            let is_block = bytes.len() == packed_len(BLOCK, width) && width <= 8 * this.dtype().width();
            ensure!(is_block, Corrupt, "{} bytes are not a packed block of {}", bytes.len(), this.dtype());
            work(bytes, width);
        }
        Ok(())
    }

    fn decode_as<T: Word>(&self, this: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
        let mut pieces = grid::pieces(self.offset, rows);
        let mut decode = |bytes: &[u8], width, (block, positions): (usize, Range<usize>)| {
            let (shift, out) = (self.offset.wrapping_sub(block * BLOCK), &mut out[positions.clone()]);
            match rows.part(positions) {
                Rows::Range(start, _) => T::unpack(bytes, width, T::zero(), start.wrapping_add(shift), out),
                Rows::Indices(indices) => T::gather(bytes, width, T::zero(), indices, shift, out),
            }
        };
        if let Rows::Range(start, end) = rows {
            return Self::for_each_block(this, grid::blocks(self.offset, start..end), |bytes, width| {
                pieces.next().into_iter().for_each(|piece| decode(bytes, width, piece));
            });
        }
        pieces.try_for_each(|(block, positions)| {
            Self::for_each_block(this, block..block + 1, |bytes, width| {
                decode(bytes, width, (block, positions.clone()))
            })
        })
    }
}

impl Encoding for BlockWidths {
    fn name(&self) -> &'static str {
        "block_widths"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype(), T => self.decode_as::<T>(this, rows, out.fixed()?))
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let (&Predicate::Int(low, high), Rows::Range(start, end)) = (predicate, rows) else {
            return Ok(None);
        };
        let bits = grid::block_bits(self.offset, start..end, |blocks, mut words| {
            Self::for_each_block(this, blocks, |bytes, width| {
                let bits = words.split_off_mut(..BLOCK / 64).unwrap_or_default();
                match same_for_all(this.dtype(), width, low, high) {
                    Some(answer) => bits.fill(if answer { u64::MAX } else { 0 }),
                    None => {
                        with_unsigned!(this.dtype(), T => T::test_range(bytes, width, T::wrap(low)..=T::wrap(high), bits))
                    }
                }
            })
        });
        bits.map(Some)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let numbers = [(1, self.offset as u64), (2, this.child(0).dtype().int_ptype()? as u64)];
        let wire = Wire::new(ID).varints(&numbers).buffer(this.buffer(0).clone(), this.dtype().width());
        let wire = wire.children(this.children()).patch_slot(PATCHES_TAG, 1);
        Ok(editions
            .allows_array(ID)
            .then(|| wire.on_mask(|wire, mask| Ok(Some(wire.varints(&[(4, 1)]).children(&[mask]))))))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.produce((grid::unpacked(self.offset, this.len(), rows) * this.dtype().width()) as f64);
        Ok(Content::default())
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let (starts, blocks) = (this.child(0), grid::blocks(self.offset, rows.clone()));
        let position =
            |block| Ok::<_, vortex_array::Error>(starts.index_at(block)?.wrapping_sub(starts.index_at(0)?));
        let packed = parts.buffer(&this.buffer(0).slice(position(blocks.start)?..position(blocks.end)?)?)?;
        let children = vec![parts.rows(starts, blocks.start..blocks.end + 1)?];
        Ok(Some(Array::new(
            Self { offset: (self.offset + rows.start) % BLOCK },
            this.dtype().clone(),
            rows.len(),
            children,
            vec![packed],
        )))
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (meta, _) = (Varints::parse(node.metadata())?, node.int_ptype()?);
    let offset = grid::read_offset(&meta, 1)?;
    let starts = node.child(0, &meta.ptype(2)?.into(), grid::blocks(offset, 0..node.len()).end + 1)?;
    starts.dtype().int_ptype()?;
    let packed = Array::new(
        BlockWidths { offset },
        node.dtype().clone(),
        node.len(),
        vec![starts],
        vec![node.buffer(0, 1)?],
    );
    patch_and_mask(node, packed, 1)
}
