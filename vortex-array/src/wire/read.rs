//! From a serialized array to nodes, without reading their data.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::MAX_ROWS;
use super::flat::{Flat, Items, Table};
use crate::arrays::Deferred;
use crate::{Array, Buffer, DType, Kind, PType, Reader, Registry, Result, Stats, bail, ensure, err};

/// Reads the serialized arrays that share one table of wire IDs. An unknown ID fails only when a node uses it.
#[derive(Clone)]
pub struct ArrayReader {
    readers: Arc<[(String, Option<Reader>)]>,
    /// A wrapped node names its encoding, which the table need not list.
    registered: Arc<HashMap<&'static str, Reader>>,
}

impl ArrayReader {
    /// Resolves the table of IDs that nodes index into.
    pub fn new(registry: &Registry, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            registered: registry.readers.clone(),
            readers: ids
                .into_iter()
                .map(|id| (id.as_ref().to_owned(), registry.readers.get(id.as_ref()).copied()))
                .collect(),
        }
    }

    /// The table of IDs.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.readers.iter().map(|(id, _)| id.as_str())
    }

    /// The array of `len` rows of `dtype` in `bytes`. Reads only the tree at their end.
    pub fn read(&self, bytes: &Buffer, dtype: &DType, len: usize) -> Result<Array> {
        self.read_deferring(bytes, dtype, len, false)
    }

    /// As [`Self::read`]. If it `defers`, each [`WireNode::deferred_child`] waits until it is used.
    pub fn read_deferring(&self, bytes: &Buffer, dtype: &DType, len: usize, defers: bool) -> Result<Array> {
        let flat = Flat::new(tree_of(bytes)?);
        let (root, mut end) = (flat.root()?, 0);
        let buffers = root.vector::<8>(1)?.iter().map(|&[pad_low, pad_high, _, compression, len @ ..]| {
            ensure!(compression == 0, Unsupported, "a buffer is compressed by scheme {compression}");
            let start = end + usize::from(u16::from_le_bytes([pad_low, pad_high]));
            end = start + u32::from_le_bytes(len) as usize;
            Ok(start..end)
        });
        let tree = Arc::new(Tree {
            reader: self.clone(),
            bytes: bytes.clone(),
            buffers: buffers.collect::<Result<_>>()?,
            unclaimed: bytes.len().saturating_mul(4).into(),
            defers,
            budget: flat.budget().into(),
        });
        tree.read(root.table(0)?, dtype, len, false)
    }

    /// The ID of each node of the serialized array in `bytes`.
    pub fn ids_in(&self, bytes: &Buffer) -> Result<Vec<&str>> {
        let flat = Flat::new(tree_of(bytes)?);
        let (mut ids, mut nodes) = (Vec::new(), vec![flat.root()?.table(0)?]);
        while let Some(node) = nodes.pop() {
            ids.push(self.find(node.number(0)?)?.0);
            node.items(2)?.tables().try_for_each(|child| child.map(|child| nodes.push(child)))?;
        }
        Ok(ids)
    }

    fn find(&self, index: u16) -> Result<(&str, Reader)> {
        match self.readers.get(usize::from(index)) {
            Some((id, Some(reader))) => Ok((id, *reader)),
            Some((id, None)) => {
                bail!(Unsupported, "unknown encoding '{}': no plugin is registered for it", id.escape_debug())
            }
            None => bail!(Corrupt, "encoding number {index} is not in the table of {}", self.readers.len()),
        }
    }
}

/// The tree at the end of a serialized array.
fn tree_of(bytes: &Buffer) -> Result<&[u8]> {
    let too_short = || err!(Corrupt, "a serialized array of {} bytes is cut short", bytes.len());
    let tree_end = bytes.len().checked_sub(4).ok_or_else(too_short)?;
    let tree_len = bytemuck::pod_read_unaligned::<u32>(bytes.read(tree_end..bytes.len())?) as usize;
    bytes.read(tree_end.checked_sub(tree_len).ok_or_else(too_short)?..tree_end)
}

struct Tree {
    reader: ArrayReader,
    bytes: Buffer,
    buffers: Vec<Range<usize>>,
    /// Many nodes can name one buffer, and each may copy it to align it; reading stops when this runs out.
    unclaimed: AtomicUsize,
    defers: bool,
    /// How much of the tree the deferred children may read between them.
    budget: AtomicUsize,
}

impl Tree {
    fn read(self: &Arc<Self>, table: Table, dtype: &DType, len: usize, keeps_stats: bool) -> Result<Array> {
        ensure!(len <= MAX_ROWS, Corrupt, "an array of {len} rows");
        let (id, reader) = self.reader.find(table.number(0)?)?;
        let (metadata, children, buffers) =
            (table.bytes(1)?, table.items(2)?, Buffers::Stored(table.vector(3)?));
        let node = WireNode {
            tree: self,
            dtype,
            len,
            metadata,
            children,
            child_count: children.count(),
            buffers,
            keeps_stats,
        };
        let array = node.build(reader).map_err(|error| error.at(id))?;
        match keeps_stats.then(|| table.find_table(4)).transpose()?.flatten() {
            Some(stats) => Ok(array.with_stats(Stats::from_table(stats, dtype)?)),
            None => Ok(array),
        }
    }
}

#[derive(Clone, Copy)]
enum Buffers<'a> {
    Stored(&'a [[u8; 2]]),
    Given(&'a [Buffer]),
}

/// One node of a serialized array, as a [`Reader`] sees it. All of it is untrusted.
#[derive(Clone, Copy)]
pub struct WireNode<'a> {
    tree: &'a Arc<Tree>,
    dtype: &'a DType,
    len: usize,
    metadata: &'a [u8],
    children: Items<'a>,
    child_count: usize,
    buffers: Buffers<'a>,
    keeps_stats: bool,
}

impl<'a> WireNode<'a> {
    fn build(&self, reader: Reader) -> Result<Array> {
        let array = reader(self)?;
        array.expect(self.dtype, self.len)?;
        Ok(array)
    }

    /// The type that the parent asks for. The core checks that the array has it.
    pub fn dtype(&self) -> &'a DType {
        self.dtype
    }

    /// The length that the parent asks for, at most [`MAX_ROWS`]. The core checks that the array has it.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number type; an error if the node's type is anything else.
    pub fn ptype(&self) -> Result<PType> {
        if let Kind::Primitive(ptype) = self.dtype.kind() {
            Ok(*ptype)
        } else {
            bail!(Corrupt, "it cannot hold {}", self.dtype)
        }
    }

    /// The integer type; an error if the node's type is anything else.
    pub fn int_ptype(&self) -> Result<PType> {
        self.ptype().and(self.dtype.int_ptype())
    }

    /// An error unless the node's type is text or bytes.
    pub fn expect_strings(&self) -> Result<()> {
        ensure!(
            matches!(self.dtype.kind(), Kind::Utf8 | Kind::Binary),
            Corrupt,
            "it cannot hold {}",
            self.dtype
        );
        Ok(())
    }

    /// `ptype` with this node's nullability.
    pub fn like(&self, ptype: PType) -> DType {
        DType::new(Kind::Primitive(ptype), self.dtype.is_nullable())
    }

    /// The metadata; see [`super::Varints`], or derive a `prost::Message`.
    pub fn metadata(&self) -> &'a [u8] {
        self.metadata
    }

    /// The number of children.
    pub fn child_count(&self) -> usize {
        self.child_count
    }

    /// An error unless there are exactly `count` children.
    pub fn expect_children(&self, count: usize) -> Result<()> {
        ensure!(self.child_count == count, Corrupt, "{} children where {count} belong", self.child_count);
        Ok(())
    }

    /// Reads a child as `len` rows of `dtype`. Read each child once.
    pub fn child(&self, index: usize, dtype: &DType, len: usize) -> Result<Array> {
        self.tree.read(self.children.table(index)?, dtype, len, self.keeps_stats)
    }

    /// As [`Self::child`], for a child that a scan may well not use. Call [`Array::loaded`] to look into it.
    pub fn deferred_child(&self, index: usize, dtype: &DType, len: usize) -> Result<Array> {
        if !self.tree.defers {
            return self.child(index, dtype, len);
        }
        let (tree, place, keeps_stats) =
            (self.tree.clone(), self.children.table(index)?.place(), self.keeps_stats);
        Ok(Deferred::wrap(dtype, len, move |dtype, len| {
            let read = |table: Table| tree.read(table, dtype, len, keeps_stats);
            Flat::resume(tree_of(&tree.bytes)?, place, &tree.budget, read)
        }))
    }

    /// A field of a struct. Fields that carry their own statistics are read one by one, and so are deferred.
    pub(crate) fn field(&self, index: usize, dtype: &DType) -> Result<Array> {
        if self.keeps_stats {
            self.deferred_child(index, dtype, self.len)
        } else {
            self.child(index, dtype, self.len)
        }
    }

    /// The same node, reading the statistics of all that lies beneath it into [`Array::stats`].
    pub fn keeping_stats(&self) -> Self {
        Self { keeps_stats: true, ..*self }
    }

    /// The optional validity child, which would be the last, at `index`.
    pub fn validity(&self, index: usize) -> Result<Option<Array>> {
        let present = self.child_count > index && self.dtype.is_nullable();
        self.expect_children(index + usize::from(present))?;
        present.then(|| self.child(index, &DType::BOOL, self.len)).transpose()
    }

    /// `array` under the optional validity child, which would be the last, at `index`.
    pub fn masked(&self, array: Array, index: usize) -> Result<Array> {
        match self.validity(index)? {
            Some(mask) => array.mask(mask),
            None => Ok(array),
        }
    }

    /// The number of buffers.
    pub fn buffer_count(&self) -> usize {
        match self.buffers {
            Buffers::Stored(indices) => indices.len(),
            Buffers::Given(buffers) => buffers.len(),
        }
    }

    /// A buffer at the given alignment. It stays unread unless it must be copied to get there.
    pub fn buffer(&self, index: usize, alignment: usize) -> Result<Buffer> {
        let missing = || err!(Corrupt, "buffer {index} is missing");
        match self.buffers {
            Buffers::Given(buffers) => buffers.get(index).ok_or_else(missing)?.clone(),
            Buffers::Stored(indices) => {
                let range = indices
                    .get(index)
                    .and_then(|&at| self.tree.buffers.get(usize::from(u16::from_le_bytes(at))));
                let buffer = self.tree.bytes.slice(range.ok_or_else(missing)?.clone())?;
                let claim = |left: usize| left.checked_sub(buffer.len());
                ensure!(
                    self.tree.unclaimed.try_update(Relaxed, Relaxed, claim).is_ok(),
                    Corrupt,
                    "nodes repeat their buffers"
                );
                buffer
            }
        }
        .aligned(alignment)
    }

    /// Reads this node as one of encoding `id` with other metadata and buffers and its first `child_count`
    /// children, for an encoding that wraps another's.
    pub fn unwrap_as(
        &self,
        id: &str,
        metadata: &[u8],
        buffers: &[Buffer],
        child_count: usize,
    ) -> Result<Array> {
        let reader = self.tree.reader.registered.get(id).copied();
        let reader = reader.ok_or_else(|| err!(Unsupported, "unknown encoding '{}'", id.escape_debug()))?;
        ensure!(matches!(self.buffers, Buffers::Stored(_)), Corrupt, "a wrapped node wraps another");
        WireNode {
            metadata,
            buffers: Buffers::Given(buffers),
            child_count: child_count.min(self.child_count),
            ..*self
        }
        .build(reader)
    }
}
