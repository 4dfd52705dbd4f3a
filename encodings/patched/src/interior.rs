//! The `Patches` message and its children, which other encodings and sparse arrays hold on the wire.

use vortex_array::wire::{Varints, fields};
use vortex_array::{Array, DType, PType, Result, WireNode, ensure};

use crate::array::rows_array;
use crate::global::LocalIndices;
use crate::{Nulls, Patched};

/// A parsed `Patches` message: the patches that a node holds among its own children.
#[derive(Clone, Copy, Debug)]
pub struct Interior {
    count: usize,
    first_row: usize,
    ptype: PType,
    has_chunk_offsets: bool,
}

/// The live patches of a [`Patched`] array, as [`vortex_array::Wire::patched`] takes them.
#[derive(Debug)]
pub struct InteriorParts {
    /// The `Patches` message.
    pub message: Vec<u8>,
    /// The rows, then the values.
    pub children: [Array; 2],
}

impl Interior {
    /// The message under `tag` of a node's metadata, if there is one.
    pub fn parse(metadata: &[u8], tag: u32) -> Result<Option<Self>> {
        let mut found = None;
        for field in fields(metadata) {
            if let (this_tag, _, message) = field?
                && this_tag == tag
            {
                let numbers = Varints::parse(message)?;
                let (count, first_row, ptype) = (numbers.size(1)?, numbers.size(2)?, numbers.ptype(3)?);
                found = Some(Self { count, first_row, ptype, has_chunk_offsets: numbers.find(5).is_some() });
            }
        }
        Ok(found)
    }

    /// How many of the node's children belong to the patches.
    pub fn child_count(&self) -> usize {
        2 + usize::from(self.has_chunk_offsets)
    }

    /// `inner` under the patches, whose children start at `position` of `node`. Its nulls stay as they are.
    /// Reads no data.
    pub fn apply(&self, inner: Array, node: &WireNode, position: usize) -> Result<Array> {
        self.apply_with(inner, node, position, Nulls::FromInner)
    }

    /// The wire's chunk offsets are only an aid, which few arrays have, so they are left unread.
    pub(crate) fn apply_with(
        &self,
        inner: Array,
        node: &WireNode,
        position: usize,
        nulls: Nulls,
    ) -> Result<Array> {
        ensure!(position + 2 <= node.child_count(), Corrupt, "the children of the patches are missing");
        let rows = node.child(position, &DType::from(self.ptype), self.count)?;
        let values = node.child(position + 1, inner.dtype(), self.count)?;
        Patched::lazy_from_rows(inner, rows, self.first_row, values, nulls)
    }
}

impl Patched {
    /// The live patches of `this` in interior form; `None` if there are none. For an encoding that keeps a
    /// patched child's patches as its own, as ALP-RD does.
    pub fn interior(&self, this: &Array) -> Result<Option<InteriorParts>> {
        let indices = this.child(Self::INDICES);
        let is_as_built =
            |local: &LocalIndices| local.first_row == 0 && self.origin == 0 && local.len == this.len();
        let (rows, values) = if indices.downcast().is_some_and(is_as_built) {
            (indices.child(0).clone(), this.child(Self::VALUES).clone())
        } else {
            let (rows, values) = self.live(this)?;
            (rows_array(&rows).narrowed()?, values)
        };
        let message = Varints::encode(&[(1, rows.len() as u64), (3, rows.dtype().int_ptype()? as u64)]);
        Ok((!rows.is_empty()).then_some(InteriorParts { message, children: [rows, values] }))
    }
}
