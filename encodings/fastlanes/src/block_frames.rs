//! Frame of reference with one reference value for each block, and the scheme that gives each block its own
//! reference and width.

use std::ops::Range;

use vortex_array::efficiency::Parts;
use vortex_array::scheme::{Cascade, Estimate, Input, NODE_BYTES, Scheme};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BufferMut, Editions, Encoding, Int, Out, PType, Result, Rows, Wire, WireNode, err, vectorized,
    with_unsigned,
};
use vortex_fastlanes_kernels::{BLOCK, Word, packed_len};

use crate::grid;
use crate::{BlockWidths, block_widths};

pub(crate) const ID: &str = "fastlanes.for.v2";

/// Children: the distances, and the reference value of each block.
#[derive(Debug)]
pub struct BlockFrames {
    offset: usize,
}

/// The least value of each block, and the bits that the distances above it need.
fn frames<T: Word + Int>(values: &[T], ptype: PType) -> (BufferMut<T>, Vec<usize>) {
    let sign = T::wrap(ptype.bounds().0);
    let bounds = values.chunks(BLOCK).map(|block| T::bounds(block, sign));
    bounds.map(|(min, max)| (min, grid::bit_width(max.wrapping_sub(&min).into()))).unzip()
}

/// The reference's filters misread distances that overflow a signed type.
fn overflows(widths: &[usize], ptype: PType) -> bool {
    !ptype.is_unsigned() && widths.contains(&(8 * ptype.width()))
}

impl BlockFrames {
    /// Gives each block of integers its own reference value and bit width.
    pub fn encode(array: &Array) -> Result<Array> {
        let input = Input::new(array)?;
        let too_wide = || err!(Invalid, "the values of a block are too far apart for {}", array.dtype());
        Self::build(input.values())?.ok_or_else(too_wide)?.with_validity(input.validity().cloned())
    }

    fn build(plain: &Array) -> Result<Option<Array>> {
        let (dtype, ptype) = (plain.dtype(), plain.dtype().int_ptype()?);
        let children = with_unsigned!(ptype, T => {
            let values = plain.values::<T>()?;
            let (references, widths) = frames(&values, ptype);
            if overflows(&widths, ptype) {
                return Ok(None);
            }
            vec![BlockWidths::pack(dtype, &values, &references, &widths)?, Array::from_values(&ptype.into(), references.freeze())?]
        });
        Ok(Some(Array::new(Self { offset: 0 }, dtype.clone(), plain.len(), children, vec![])))
    }

    fn add_references<T: Word + Int>(&self, references: &Array, rows: Rows, out: &mut [T]) -> Result<()> {
        let blocks: BufferMut<usize> = grid::pieces(self.offset, rows).map(|(block, _)| block).collect();
        let references = references.ints::<T>(Rows::Indices(&blocks))?;
        vectorized!(for ((_, positions), reference) in grid::pieces(self.offset, rows).zip(&*references) {
            out[positions].iter_mut().for_each(|value| *value = value.wrapping_add(reference));
        });
        Ok(())
    }
}

impl Encoding for BlockFrames {
    fn name(&self) -> &'static str {
        "block_frames"
    }

    fn decode(&self, this: &Array, rows: Rows, mut out: Out) -> Result<()> {
        this.child(0).decode(rows, out.reborrow())?;
        with_unsigned!(this.dtype(), T => self.add_references::<T>(this.child(1), rows, out.fixed()?))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(ID).varints(&[(1, self.offset as u64)]).children(this.children()).nulls_from(0);
        Ok(editions.allows_array(ID).then_some(wire))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let blocks = grid::blocks(self.offset, rows.clone());
        let children = vec![parts.rows(this.child(0), rows.clone())?, parts.rows(this.child(1), blocks)?];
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
    let (offset, ptype) = (grid::read_offset(&Varints::parse(node.metadata())?, 1)?, node.int_ptype()?);
    node.expect_children(2)?;
    let distances = node.child(0, node.dtype(), node.len())?;
    let references = node.child(1, &ptype.into(), grid::blocks(offset, 0..node.len()).end)?;
    Ok(Array::new(
        BlockFrames { offset },
        node.dtype().clone(),
        node.len(),
        vec![distances, references],
        vec![],
    ))
}

pub(crate) struct BlockScheme;

impl Scheme for BlockScheme {
    fn name(&self) -> &'static str {
        "block_frames"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID, block_widths::ID]
    }

    fn estimate(&self, input: &Input, _: &mut dyn Cascade) -> Result<Estimate> {
        let Some(ptype) = input.ptype().filter(|ptype| ptype.is_int() && input.len() > BLOCK) else {
            return Ok(Estimate::Skip);
        };
        let widths = with_unsigned!(ptype, T => frames::<T>(&input.values().values()?, ptype).1);
        let bytes =
            packed_len(BLOCK, widths.iter().sum()) + widths.len() * (ptype.width() + 4) + 3 * NODE_BYTES;
        // Its filters decode, where those of one frame do not.
        Ok(if overflows(&widths, ptype) { Estimate::Skip } else { Estimate::Bytes(bytes + bytes / 64) })
    }

    fn compress(&self, input: &Input, _: &mut dyn Cascade) -> Result<Option<Array>> {
        if input.ptype().is_some_and(PType::is_int) { BlockFrames::build(input.values()) } else { Ok(None) }
    }
}
