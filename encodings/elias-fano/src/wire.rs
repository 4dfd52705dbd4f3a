//! The two wire forms of Elias-Fano. `vortex.elias_fano` is unsigned and has no base, so a frame of reference goes
//! above it. A frame cannot change signedness, so signed types take `vtx.elias_fano`, which holds its own base.

use vortex_array::wire::Varints;
use vortex_array::{Array, Editions, PType, Result, Scalar, Wire, WireNode, ensure, err};

use crate::EliasFano;
use crate::sorted::Geometry;

pub(crate) const ID: &str = "vortex.elias_fano";
pub(crate) const SIGNED_ID: &str = "vtx.elias_fano";

pub(crate) fn write(encoding: &EliasFano, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
    let (geometry, base, ptype) = (encoding.geometry, encoding.base, this.dtype().int_ptype()?);
    if this.len() < geometry.len {
        // A slice has its own base and its own best split.
        let whole =
            EliasFano::encode(this)?.ok_or_else(|| err!(Corrupt, "an Elias-Fano array is not sorted"))?;
        return whole.encoding().write(&whole, editions);
    }
    if ptype.is_unsigned() && base != 0 {
        let (upper, lower) = (this.child(0).clone(), this.child(1).clone());
        let distances = EliasFano::new(geometry, 0, None).over(this.dtype(), upper, lower);
        let frame = Wire::new("fastlanes.for").metadata(&Scalar::Int(base).to_wire(this.dtype(), editions));
        return Ok(Some(frame.children(&[distances]).nulls_from(0)));
    }
    let wire = Wire::new(if ptype.is_unsigned() { ID } else { SIGNED_ID })
        .varints(&[(1, geometry.lower_bits as u64), (2, geometry.buckets as u64)])
        .children(this.children());
    let zigzag = (base << 1) ^ (base >> 127);
    Ok(Some(if base == 0 { wire } else { wire.varints(&[(3, zigzag as u64)]) }))
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    read_parts(node, true)
}

pub(crate) fn read_signed(node: &WireNode) -> Result<Array> {
    read_parts(node, false)
}

fn read_parts(node: &WireNode, is_unsigned: bool) -> Result<Array> {
    let (ptype, dtype, meta) = (node.int_ptype()?, node.dtype(), Varints::parse(node.metadata())?);
    ensure!(ptype.is_unsigned() == is_unsigned && !dtype.is_nullable(), Corrupt, "it cannot hold {dtype}");
    let (lower_bits, buckets, zigzag) = (meta.size(1)?, meta.size(2)?, i128::from(meta.get(3)));
    ensure!(lower_bits < 8 * ptype.width(), Corrupt, "{lower_bits} lower bits of {ptype}");
    let base = if is_unsigned { 0 } else { (zigzag >> 1) ^ -(zigzag & 1) };
    let last_bucket = base + ((buckets.saturating_sub(1) as i128) << lower_bits);
    let (min, max) = ptype.bounds();
    let fits = min <= base && last_bucket <= max;
    ensure!(fits, Corrupt, "{buckets} buckets of {lower_bits} bits from {base} on overflow {ptype}");
    node.expect_children(2)?;
    let upper = node.child(0, &PType::U64.into(), buckets)?;
    let lower = node.child(1, &ptype.unsigned().into(), node.len())?;
    Ok(EliasFano::new(Geometry { len: node.len(), lower_bits, buckets }, base, None)
        .over(dtype, upper, lower))
}
