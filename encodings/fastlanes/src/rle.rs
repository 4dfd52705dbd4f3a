//! Run-length encoding in which each block numbers its own runs.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::{Cascade, Estimate, Input, NODE_BYTES, Scheme};
use vortex_array::simd::largest;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Out, PType, Result, Rows, Wire, WireNode,
    bit_builder, ensure, err, with_unsigned,
};
use vortex_fastlanes_kernels::{BLOCK, Word, packed_len};

use crate::grid;

pub(crate) const ID: &str = "fastlanes.rle";

/// Children: the value of each run; for whole blocks of rows, the number of each row's run within its block,
/// with the nulls; and where each block's runs start among the values.
#[derive(Debug)]
pub struct Rle {
    offset: usize,
}

/// The three children, uncompressed. Floats are in one run when their bits are equal.
fn split(plain: &Array) -> Result<[Array; 3]> {
    let ptype =
        plain.dtype().ptype().ok_or_else(|| err!(Invalid, "{} is not a number type", plain.dtype()))?;
    let (mut indices, mut starts) =
        (BufferMut::<u16>::try_scratch(plain.len().next_multiple_of(BLOCK))?, BufferMut::default());
    let runs = with_unsigned!(ptype, T => {
        let (values, mut runs) = (plain.values::<T>()?, BufferMut::<T>::default());
        for (block, indices) in values.chunks(BLOCK).zip(indices.chunks_mut(BLOCK)) {
            let (start, mut run, mut previous) = (runs.len(), 0, block[0]);
            let slots = runs.grow(BLOCK);
            for (&value, index) in block.iter().zip(&mut *indices) {
                run += usize::from(value != previous);
                (slots[run], *index, previous) = (value, run as u16, value);
            }
            indices[block.len()..].fill(run as u16);
            runs.truncate(start + run + 1);
            starts.push(start as u64);
        }
        Array::from_values(&ptype.into(), runs.freeze())?
    });
    Ok([runs, Array::from(indices).narrowed()?, Array::from(starts).narrowed()?])
}

impl Rle {
    /// Run-length encodes numbers, passing each child through `compress_child` with its slot.
    pub fn encode(
        array: &Array,
        mut compress_child: impl FnMut(usize, &Array) -> Result<Array>,
    ) -> Result<Array> {
        let input = Input::new(array)?;
        let children = split(input.values())?
            .iter()
            .enumerate()
            .map(|(slot, child)| compress_child(slot, child))
            .collect::<Result<_>>()?;
        Array::new(Self { offset: 0 }, array.dtype().clone(), array.len(), children, vec![])
            .with_validity(input.validity().cloned())
    }

    /// Where the runs of `block` lie among the values; only as many as an index can reach.
    fn runs(this: &Array, block: usize) -> Result<Range<usize>> {
        let (count, starts) = (this.child(0).len(), this.child(2));
        let base = starts.index_at(0)?;
        let start = starts.index_at(block)?.wrapping_sub(base);
        let end =
            if block + 1 < starts.len() { starts.index_at(block + 1)?.wrapping_sub(base) } else { count };
        ensure!(start < end && end <= count, Corrupt, "block {block} owns runs {start}..{end} of {count}");
        Ok(start..end.min(start + (1 << u16::BITS)))
    }

    /// Makes every index less than `count`; only those under a null, or in a block of one run, may not be.
    fn check_indices(&self, this: &Array, rows: Rows, count: usize, indices: &mut [u16]) -> Result<()> {
        if usize::from(largest(indices)) >= count {
            let validity = self.validity(this, rows)?;
            for (row, index) in
                indices.iter_mut().enumerate().filter(|(_, index)| usize::from(**index) >= count)
            {
                let is_unused = count == 1 || validity.as_ref().is_some_and(|valid| !valid.value(row));
                ensure!(is_unused, Corrupt, "run {index} is outside a block of {count} runs");
                *index = 0;
            }
        }
        Ok(())
    }

    fn decode_as<T: Word>(&self, this: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
        let mut indices = rows.shifted(self.offset as isize, |rows| this.child(1).ints::<u16>(rows))?;
        for (block, positions) in grid::pieces(self.offset, rows) {
            let (runs, indices, out) =
                (Self::runs(this, block)?, &mut indices[positions.clone()], &mut out[positions.clone()]);
            self.check_indices(this, rows.part(positions), runs.len(), indices)?;
            if runs.len() > 16 * indices.len() {
                let wanted: BufferMut<usize> =
                    indices.iter().map(|&index| runs.start + usize::from(index)).collect();
                this.child(0).decode_into(Rows::Indices(&wanted), out)?;
            } else {
                let values = &mut *BufferMut::<T>::scratch(runs.len());
                this.child(0).decode_into(runs.into(), values)?;
                out.iter_mut().zip(&*indices).for_each(|(slot, &index)| *slot = values[usize::from(index)]);
            }
        }
        Ok(())
    }
}

impl Encoding for Rle {
    fn name(&self) -> &'static str {
        "rle"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        with_unsigned!(this.dtype(), T => self.decode_as::<T>(this, rows, out.fixed()?))
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        rows.shifted(self.offset as isize, |rows| this.child(1).validity(rows))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let (offset, [values, indices, starts]) = (self.offset, [0, 1, 2].map(|slot| this.child(slot)));
        let wire = Wire::new(ID).children(this.children()).varints(&[
            (1, values.len() as u64),
            (2, indices.len() as u64),
            (3, indices.dtype().int_ptype()? as u64),
            (4, starts.len() as u64),
            (5, starts.dtype().int_ptype()? as u64),
            (6, offset as u64),
        ]);
        let wire = wire.on_mask(move |mut wire, mask| {
            let mut padded = bit_builder(wire.children[1].len())?;
            padded.append_n(offset, true);
            padded.append_buffer(&mask.bits(mask.all())?);
            padded.append_n(wire.children[1].len() - padded.len(), true);
            let mask = if padded.len() == mask.len() { mask } else { padded.build().into() };
            wire.children[1] = wire.children[1].mask(mask)?;
            Ok(Some(wire))
        });
        Ok(editions.allows_array(ID).then_some(wire))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (first, blocks) = grid::visits(self.offset, rows);
        let each = this.child(0).len() as f64 / (self.offset + this.len()).max(BLOCK) as f64 * BLOCK as f64;
        let runs_in = |blocks: usize| (blocks as f64 * each) as usize;
        match runs_in(blocks) > 16 * rows.len() {
            true => tally.visit(this.child(0), &rows.spread(this.len(), this.child(0).len(), rows.len()))?,
            false => {
                tally.visit_run(this.child(0), runs_in(first), runs_in(blocks), each.round() as usize)?
            }
        };
        tally.visit(this.child(1), &rows.shifted(self.offset))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let blocks = grid::blocks(self.offset, rows.clone());
        let children = vec![
            parts.rows(
                this.child(0),
                Self::runs(this, blocks.start)?.start..Self::runs(this, blocks.end - 1)?.end,
            )?,
            parts.rows(this.child(1), blocks.start * BLOCK..blocks.end * BLOCK)?,
            parts.rows(this.child(2), blocks)?,
        ];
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
    let (meta, ptype) = (Varints::parse(node.metadata())?, node.ptype()?);
    let (indices, index_type, blocks, offset) =
        (meta.size(2)?, meta.ptype(3)?, meta.size(4)?, grid::read_offset(&meta, 6)?);
    node.expect_children(3)?;
    ensure!(
        matches!(index_type, PType::U8 | PType::U16),
        Corrupt,
        "run indices are {index_type}, not u8 or u16"
    );
    let covers = offset + node.len() <= indices && indices == blocks * BLOCK;
    ensure!(covers, Corrupt, "{indices} run indices in {blocks} blocks do not cover {} rows", node.len());
    let children = vec![
        node.child(0, &ptype.into(), meta.size(1)?)?,
        node.child(1, &node.like(index_type), indices)?,
        node.child(2, &DType::from(meta.ptype(5)?), blocks)?,
    ];
    Ok(Array::new(Rle { offset }, node.dtype().clone(), node.len(), children, vec![]))
}

/// Suits short runs. Run ends beat it on long ones, and on nearly all unless its indices can be delta-coded.
pub(crate) struct RleScheme;

/// Schemes that find nothing in values whose runs are already gone, or would undo the point of the indices.
const NOT_BENEATH: &[&str] = &["runend"];

impl Scheme for RleScheme {
    fn name(&self) -> &'static str {
        "rle"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let len = input.len();
        if input.ptype().is_none() || len < BLOCK || input.order()?.runs > len * 3 / 4 {
            return Ok(Estimate::Skip);
        }
        let (runs, blocks) = (input.order()?.runs, len.div_ceil(BLOCK));
        // A delta-coded index is one bit, and the lanes' bases add almost another.
        let delta_bits = if cascade.editions().allows_array(crate::delta::ID) { 2 } else { usize::MAX };
        let index_bytes = packed_len(len, grid::bit_width((runs / blocks * 9 / 8) as i128).min(delta_bits));
        if index_bytes > runs * grid::bit_width(len as i128) / 8 {
            return Ok(Estimate::Skip);
        }
        let [values, ..] = split(&input.values().slice(0..len.min(16 * BLOCK))?)?;
        let value_bytes = cascade.estimate(&values, NOT_BENEATH)? * runs / values.len();
        let bytes = index_bytes + value_bytes + 4 * blocks + 4 * NODE_BYTES;
        Ok(Estimate::Bytes(bytes + bytes / 16))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let encode =
            |_| Rle::encode(input.values(), |slot, child| cascade.compress(slot, child, NOT_BENEATH));
        input.ptype().map(encode).transpose()
    }
}
