//! `vortex.patched_v2`, and the forms that stand in for it in editions that lack it.

use vortex_array::arrays::Constant;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, Editions, Kind, PType, Predicate, Result, Rows, Wire, WireNode, bail, ensure,
    with_width,
};

use crate::array::rows_array;
use crate::{CHUNK, Interior, Nulls, PATCHED_ID, Patched, SPARSE_ID};

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    let (count, offset) = (meta.size(1)?, meta.size(2)?);
    node.expect_children(4)?;
    let children = [
        node.child(0, node.dtype(), node.len())?,
        node.child(1, &PType::U16.into(), count)?,
        node.child(2, node.dtype(), count)?,
        node.child(3, &PType::U32.into(), (offset + node.len()).div_ceil(CHUNK) + 1)?,
    ];
    Patched::lazy(children, offset, Nulls::FromPatches)
}

pub(crate) fn read_sparse(node: &WireNode) -> Result<Array> {
    let Some(patches) = Interior::parse(node.metadata(), 1)? else {
        bail!(Corrupt, "its patches are missing")
    };
    node.expect_children(2)?;
    ensure!(
        node.buffer_count() == 1,
        Corrupt,
        "{} buffers where the fill value belongs",
        node.buffer_count()
    );
    patches.apply_with(Constant::from_wire(node)?, node, 0, Nulls::FromPatches)
}

pub(crate) fn write(patched: &Patched, this: &Array) -> Result<Wire> {
    if let Some(explicit) = with_nulls_in_patches(patched, this)?
        && let Some(patched) = explicit.downcast()
    {
        return write(patched, &explicit);
    }
    let numbers = [(1, this.child(Patched::INDICES).len() as u64), (2, patched.offset() as u64)];
    let this = this.clone();
    Ok(Wire::new(PATCHED_ID).varints(&numbers).children(this.children()).on_mask(move |mut wire, mask| {
        let Some(patched) = this.downcast::<Patched>() else { return Ok(None) };
        let (rows, values) = patched.live(&this)?;
        let (inner, covered) =
            (this.child(Patched::INNER).mask(mask.clone())?, mask.bits(Rows::Indices(&rows))?);
        if covered.has_false() {
            let masked = Patched::from_rows(inner, rows_array(&rows), values.mask(covered.into())?)?;
            return masked.downcast().map(|patched| write(patched, &masked)).transpose();
        }
        wire.children[Patched::INNER] = inner;
        Ok(Some(wire))
    }))
}

/// The same rows with the inner array's nulls copied to the patch values; `None` if that changes nothing.
fn with_nulls_in_patches(patched: &Patched, this: &Array) -> Result<Option<Array>> {
    if patched.nulls == Nulls::FromPatches || !this.dtype().is_nullable() {
        return Ok(None);
    }
    let (inner, (rows, values)) = (this.child(Patched::INNER), patched.live(this)?);
    let validity = inner.validity(Rows::Indices(&rows))?;
    if validity == values.validity(values.all())? {
        return Ok(None);
    }
    let values = without_nulls(&values)?.with_validity(validity)?;
    Patched::from_rows(inner.clone(), rows_array(&rows), values).map(Some)
}

/// The numbers of an array, those under its nulls included.
fn without_nulls(numbers: &Array) -> Result<Array> {
    with_width!(numbers.dtype().width(), T => Array::from_values(numbers.dtype(), numbers.values::<T>()?))
}

/// Writes a sparse array, or offers the patches to the inner encoding; `None` if neither can hold them.
pub(crate) fn lower(patched: &Patched, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
    let inner = this.child(Patched::INNER);
    let Some(wire) = inner.encoding().write(inner, editions)? else { return Ok(None) };
    if wire.id == "vortex.constant" {
        return lower_to_sparse(patched, this, wire, editions);
    }
    let Some(mut parts) = patched.interior(this)? else { return Ok(Some(wire)) };
    let values = &mut parts.children[1];
    // The reference's filters take bit-packed integers, patches included, to be never negative.
    let is_signed = this.dtype().ptype().is_some_and(|ptype| ptype.is_int() && !ptype.is_unsigned());
    if this.dtype().ptype().is_none()
        || is_signed && values.test(&Predicate::Int(i128::MIN, -1), values.all())?.has_true()
    {
        return Ok(None);
    }
    if values.validity(values.all())?.is_some() {
        *values = without_nulls(values)?;
    }
    let wire = match patched.nulls {
        Nulls::FromInner => Some(wire),
        Nulls::FromPatches => with_validity(inner, this.validity(this.all())?, editions)?,
    };
    match (wire.and_then(|wire| wire.patched(&parts.message, &parts.children)), this.validity(this.all())?) {
        (Some(wire), Some(valid)) => wire.without_patches_at_nulls(&valid.into()).map(Some),
        (wire, _) => Ok(wire),
    }
}

/// The wire form of `array` with other nulls, since interior patches cannot change any.
fn with_validity(
    array: &Array,
    validity: Option<BooleanBuffer>,
    editions: &Editions,
) -> Result<Option<Wire>> {
    for candidate in [array.clone(), array.unmasked().with_validity(validity.clone())?] {
        if candidate.validity(candidate.all())? == validity {
            return candidate.encoding().write(&candidate, editions);
        }
    }
    Ok(None)
}

fn lower_to_sparse(
    patched: &Patched,
    this: &Array,
    constant: Wire,
    editions: &Editions,
) -> Result<Option<Wire>> {
    if let Some(explicit) = with_nulls_in_patches(patched, this)? {
        return explicit.encoding().write(&explicit, editions);
    }
    let Some(parts) = patched.interior(this)? else { return Ok(Some(constant)) };
    if !is_sparse_type(this.dtype().kind(), editions) {
        return Ok(None);
    }
    let mut wire = Wire::new(SPARSE_ID).message(1, &parts.message).children(&parts.children);
    wire.buffers = constant.buffers;
    Ok(Some(wire.on_mask(|_, _| Ok(None))))
}

/// Whether the editions' oldest reader can decode a sparse array of this kind.
pub(crate) fn is_sparse_type(kind: &Kind, editions: &Editions) -> bool {
    match kind {
        Kind::Bool | Kind::Primitive(_) => true,
        Kind::Utf8 | Kind::Binary | Kind::Decimal(..) => editions.oldest_reader() >= 54,
        Kind::Struct(_) | Kind::List(_) | Kind::FixedSizeList(..) => editions.oldest_reader() >= 84,
        _ => false,
    }
}
