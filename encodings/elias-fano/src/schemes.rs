//! What the compressor knows of the two encodings. Both sizes are exact formulas.

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{Array, Result};

use crate::sorted::Geometry;
use crate::{EliasFano, Unary, encode, unary, wire};

pub(crate) struct UnaryScheme;

impl Scheme for UnaryScheme {
    fn name(&self) -> &'static str {
        "unary"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[unary::ID]
    }

    fn estimate(&self, input: &Input, _: &mut dyn Cascade) -> Result<Estimate> {
        // It reads more slowly than bit-packing, so a bit counts as a seventh of a byte.
        let bytes = |sum: usize| Estimate::Bytes((input.len() + sum).div_ceil(7));
        Ok(Unary::sum_if_suited(input.values())?.map_or(Estimate::Skip, bytes))
    }

    fn compress(&self, input: &Input, _: &mut dyn Cascade) -> Result<Option<Array>> {
        Unary::encode(input.values())
    }
}

pub(crate) struct EliasFanoScheme;

impl EliasFanoScheme {
    fn suits(input: &Input, cascade: &dyn Cascade) -> bool {
        input.ptype().is_some_and(|ptype| ptype.is_int())
            && (!input.dtype().is_nullable() || cascade.editions().allows_array("vortex.masked"))
    }
}

impl Scheme for EliasFanoScheme {
    fn name(&self) -> &'static str {
        "elias_fano"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[wire::ID, wire::SIGNED_ID, unary::ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        /// About what its two children add to a file besides their buffers.
        const CHILD_BYTES: usize = 96;
        if !Self::suits(input, cascade) || !input.order()?.ascends {
            return Ok(Estimate::Skip);
        }
        let width = input.dtype().width();
        let geometry =
            |(min, max): (i128, i128)| Geometry::smallest(input.len(), (max - min) as u64, 8 * width);
        let bytes = |geometry| Estimate::Bytes(encode::nbytes(geometry, width) + CHILD_BYTES);
        Ok(input.int_bounds()?.and_then(geometry).map_or(Estimate::Skip, bytes))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if Self::suits(input, cascade) { EliasFano::encode(input.values()) } else { Ok(None) }
    }
}
