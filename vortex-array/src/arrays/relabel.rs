//! Extensions, maps and plain Variants: another type's values under a name of their own.

use std::ops::Range;

use super::ListView;
use crate::efficiency::{Content, Parts, Reach, Tally};
use crate::{
    Array, BooleanBuffer, DType, Editions, Encoding, Kind, Op, Out, Predicate, Result, Rows, Scalar, Wire,
    WireNode, bail,
};

/// The rows of its one child, under another type that decodes in the same way.
#[derive(Debug)]
pub struct Relabel;

/// The type that an extension, map or Variant is held as.
fn beneath(dtype: &DType) -> Option<DType> {
    let held = match dtype.kind() {
        Kind::Extension(ext) => return Some(ext.storage.clone()),
        Kind::Map(entry, _) => Kind::List(entry.clone()),
        Kind::Variant => Kind::Struct(dtype.fields()?.into()),
        _ => return None,
    };
    Some(DType::new(held, dtype.is_nullable()))
}

impl Relabel {
    fn wrap(dtype: &DType, child: Array) -> Array {
        Array::new(Self, dtype.clone(), child.len(), vec![child], vec![])
    }

    /// An array of `dtype`, around the one that `build` makes of the plain type beneath it.
    pub fn around(dtype: &DType, build: impl FnOnce(&DType) -> Result<Array>) -> Result<Array> {
        let chain: Vec<_> = std::iter::successors(beneath(dtype), beneath).collect();
        let Some((plain, between)) = chain.split_last() else { return build(dtype) };
        Ok(between.iter().rev().chain([dtype]).fold(build(plain)?, |child, dtype| Self::wrap(dtype, child)))
    }

    /// An extension array from its storage, a map from a list of entries, or a Variant from its struct.
    pub fn try_new(dtype: &DType, child: Array) -> Result<Array> {
        let Some(held) = beneath(dtype) else { bail!(Corrupt, "{dtype} has no storage type") };
        child.expect(&held, child.len())?;
        Ok(Self::wrap(dtype, child))
    }
}

impl Array {
    /// The same rows as the type one level beneath an extension, map or Variant; else the array itself.
    pub fn storage(&self) -> Result<Self> {
        let Some(held) = beneath(self.dtype()) else { return Ok(self.clone()) };
        if self.downcast::<Relabel>().is_some() && *self.child(0).dtype() == held {
            return Ok(self.child(0).clone());
        }
        Ok(self.map_beneath(&Self::storage)?.unwrap_or_else(|| Relabel::wrap(&held, self.clone())))
    }
}

impl Encoding for Relabel {
    fn name(&self) -> &'static str {
        "relabel"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.child(0).decode(rows, out)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.child(0).test(predicate, rows).map(Some)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let child = this.child(0);
        if beneath(this.dtype()).as_ref() != Some(child.dtype()) {
            return Ok(None);
        }
        Ok(Some(match this.dtype().kind() {
            Kind::Variant => {
                let wire = Wire::new("vortex.parquet.variant")
                    .varints(&[(1, 1)])
                    .children(&child.nested()?.children);
                match child.validity(child.all())? {
                    Some(valid) => return wire.validity_slot(0).masked(valid.into()),
                    None => wire.validity_slot(0),
                }
            }
            // The entries of a map must be a list view.
            Kind::Map(..) if child.bare().downcast::<ListView>().is_none() => {
                let crate::Nested { mut children, offsets } = child.nested()?;
                let Some(offsets) = offsets else { bail!(Corrupt, "a map without offsets") };
                let (offsets, sizes) = ListView::offsets_and_sizes(&offsets);
                let entries = ListView::try_new(child.dtype(), children.remove(0), offsets, sizes)?;
                Wire::new("vortex.map")
                    .children(&[entries.with_validity(child.validity(child.all())?)?])
                    .nulls_from(0)
            }
            Kind::Map(..) => Wire::new("vortex.map").children(this.children()).nulls_from(0),
            _ => Wire::new("vortex.ext").children(this.children()).nulls_from(0),
        }))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        if let Op::Map(_) = op {
            Ok(None)
        } else {
            Ok(Some(Self::wrap(this.dtype(), this.child(0).apply(op)?)))
        }
    }

    fn search_sorted(&self, this: &Array, value: &Scalar) -> Result<Option<usize>> {
        this.child(0).search_sorted(value).map(Some)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.visit(this.child(0), rows)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

fn read(node: &WireNode, suits: bool) -> Result<Array> {
    let Some(held) = beneath(node.dtype()).filter(|_| suits) else {
        bail!(Corrupt, "it cannot hold {}", node.dtype())
    };
    node.expect_children(1)?;
    Ok(Relabel::wrap(node.dtype(), node.child(0, &held, node.len())?))
}

pub(super) fn read_extension(node: &WireNode) -> Result<Array> {
    read(node, matches!(node.dtype().kind(), Kind::Extension(_)))
}

pub(super) fn read_map(node: &WireNode) -> Result<Array> {
    read(node, matches!(node.dtype().kind(), Kind::Map(..)))
}
