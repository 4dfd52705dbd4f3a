//! Structs, and building any nested array from its children.

use super::{FixedSizeList, List, Relabel};
use crate::{
    Array, BooleanBuffer, DType, Editions, Encoding, Field, Kind, Op, Out, Result, Rows, Wire, WireNode,
    bail, ensure,
};

/// One child for each field.
#[derive(Debug)]
pub struct Struct;

impl Array {
    /// A nested array without nulls: a struct or Variant from its fields, a list or map from its elements
    /// and `len + 1` offsets, or a fixed-size list from its elements.
    pub fn from_children(
        dtype: &DType,
        len: usize,
        children: Vec<Self>,
        offsets: Option<Self>,
    ) -> Result<Self> {
        Relabel::around(dtype, |dtype| match (dtype.kind(), &children[..], offsets) {
            (Kind::Struct(fields), _, None) if fields.len() == children.len() => {
                fields
                    .iter()
                    .zip(&children)
                    .try_for_each(|(field, child)| child.expect(&field.dtype, len))?;
                Ok(Self::new(Struct, dtype.clone(), len, children, vec![]))
            }
            (Kind::List(_), [elements], Some(offsets)) => List::try_new(dtype, elements.clone(), offsets),
            (Kind::FixedSizeList(..), [elements], None) => {
                FixedSizeList::try_new(dtype, len, elements.clone())
            }
            _ => bail!(Corrupt, "{} children do not make an array of {dtype}", children.len()),
        })
    }

    /// A non-nullable struct of named columns, each of `len` rows.
    pub fn from_fields(len: usize, fields: impl IntoIterator<Item = (String, Self)>) -> Result<Self> {
        let (names, children): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let fields =
            names.into_iter().zip(&children).map(|(name, child)| Field::new(name, child.dtype().clone()));
        Self::from_children(&DType::structure(fields), len, children, None)
    }

    /// One field of a struct array, null wherever the struct is.
    pub fn field(&self, index: usize) -> Result<Self> {
        ensure!(
            index < self.dtype().fields().map_or(0, <[_]>::len),
            Invalid,
            "{} has no field {index}",
            self.dtype()
        );
        let field = match self.bare().downcast::<Struct>() {
            Some(_) => self.bare().child(index).clone(),
            None => self.nested()?.children.swap_remove(index),
        };
        match self.validity(self.all())? {
            Some(valid) => field.mask(valid.into()),
            None if self.dtype().is_nullable() => Ok(field.nullable()),
            None => Ok(field),
        }
    }
}

impl Encoding for Struct {
    fn name(&self) -> &'static str {
        "struct"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let op = match rows {
            Rows::Range(start, end) => Op::Slice(start..end),
            Rows::Indices(indices) => Op::Take(&indices.into()),
        };
        out.nested()?.push_children(this.children().iter().map(|field| field.apply(&op)))
    }

    fn validity(&self, _: &Array, _: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new("vortex.struct").children(this.children());
        if editions.oldest_reader() > 36 {
            return Ok(Some(wire.validity_slot(0)));
        }
        Ok(Some(wire.on_mask(|wire, mask| match mask.bits(mask.all())?.has_false() {
            true => bail!(Unsupported, "a null struct needs edition core2025.06.0: older readers fail on it"),
            false => Ok(Some(wire)),
        })))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let len = match op {
            Op::Slice(rows) => rows.len(),
            Op::Take(indices) => indices.len(),
            Op::Map(_) => return Ok(None),
        };
        let fields = this.children().iter().map(|field| field.apply(op)).collect::<Result<_>>()?;
        Ok(Some(Array::new(Self, this.dtype().clone(), len, fields, vec![])))
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    let Kind::Struct(fields) = node.dtype().kind() else {
        bail!(Corrupt, "{} is not a struct type", node.dtype())
    };
    let has_validity = node.child_count() > fields.len() && node.dtype().is_nullable();
    let first = usize::from(has_validity);
    node.expect_children(first + fields.len())?;
    let children = fields.iter().enumerate().map(|(index, field)| node.field(first + index, &field.dtype));
    let array =
        Array::new(Struct, node.dtype().clone(), node.len(), children.collect::<Result<_>>()?, vec![]);
    if has_validity { array.mask(node.child(0, &DType::BOOL, node.len())?) } else { Ok(array) }
}
