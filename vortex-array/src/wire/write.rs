//! From nodes to a serialized array.

use super::flat::{self, Builder, Built, MAX_DEPTH, slot, table};
use super::proto::{Varints, put_bytes};
use crate::{Array, Buffer, DType, Editions, Member, Result, Stats, ensure, err};

/// One node's wire form, as [`crate::Encoding::write`] describes it.
#[derive(Debug)]
pub struct Wire {
    /// The wire ID.
    pub id: &'static str,
    /// The metadata.
    pub metadata: Vec<u8>,
    /// Each buffer with the alignment that it needs.
    pub buffers: Vec<(Buffer, usize)>,
    /// The children, in wire order.
    pub children: Vec<Array>,
    nulls: Nulls,
    patch_slot: Option<(u32, usize)>,
    /// Where the message of the patches in the slot lies in the metadata, once there are some.
    patch_message: Option<std::ops::Range<usize>>,
}

/// Where a mask above the node goes.
#[derive(Debug)]
enum Nulls {
    /// In a `vortex.masked` node of its own.
    Above,
    /// In a validity child at this position, or last.
    Slot(Option<usize>),
    /// Onto this child.
    Child(usize),
    /// Wherever this puts it.
    Custom(PlaceMask),
}

struct PlaceMask(Box<dyn FnOnce(Wire, Array) -> Result<Option<Wire>> + Send + Sync>);

impl std::fmt::Debug for PlaceMask {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PlaceMask")
    }
}

impl Wire {
    /// A form with nothing but its ID.
    pub fn new(id: &'static str) -> Self {
        Self {
            id,
            metadata: Vec::new(),
            buffers: Vec::new(),
            children: Vec::new(),
            nulls: Nulls::Above,
            patch_slot: None,
            patch_message: None,
        }
    }

    /// Appends bytes to the metadata.
    pub fn metadata(mut self, bytes: &[u8]) -> Self {
        self.metadata.extend_from_slice(bytes);
        self
    }

    /// Appends protobuf numbers to the metadata, each under its tag.
    pub fn varints(self, fields: &[(u32, u64)]) -> Self {
        self.metadata(&Varints::encode(fields))
    }

    /// Appends a protobuf message or byte string to the metadata.
    pub fn message(mut self, tag: u32, bytes: &[u8]) -> Self {
        put_bytes(&mut self.metadata, tag, bytes);
        self
    }

    /// Appends a buffer.
    pub fn buffer(mut self, buffer: Buffer, alignment: usize) -> Self {
        self.buffers.push((buffer, alignment));
        self
    }

    /// Appends children.
    pub fn children(mut self, children: &[Array]) -> Self {
        self.children.extend_from_slice(children);
        self
    }

    /// Says that the form takes a validity child after all others.
    pub fn validity_last(self) -> Self {
        Self { nulls: Nulls::Slot(None), ..self }
    }

    /// Says that the form takes a validity child at this position.
    pub fn validity_slot(self, position: usize) -> Self {
        Self { nulls: Nulls::Slot(Some(position)), ..self }
    }

    /// Says that the form's nulls are those of this child, which has as many rows.
    pub fn nulls_from(self, child: usize) -> Self {
        Self { nulls: Nulls::Child(child), ..self }
    }

    /// Says that the form stands for a nullable type too, and that `place` adds a mask to it if it can.
    pub fn on_mask(
        self,
        place: impl FnOnce(Self, Array) -> Result<Option<Self>> + Send + Sync + 'static,
    ) -> Self {
        Self { nulls: Nulls::Custom(PlaceMask(Box::new(place))), ..self }
    }

    /// Says that the form takes interior patches: their message under `tag`, their children from `position` on.
    pub fn patch_slot(self, tag: u32, position: usize) -> Self {
        Self { patch_slot: Some((tag, position)), ..self }
    }

    /// The form with interior patches in its patch slot; `None` if it has no free one.
    pub fn patched(mut self, message: &[u8], children: &[Array]) -> Option<Self> {
        let (tag, position) = self.patch_slot.filter(|_| self.patch_message.is_none())?;
        self.children.splice(position..position, children.iter().cloned());
        let start = self.metadata.len();
        put_bytes(&mut self.metadata, tag, message);
        Some(Self { patch_message: Some(start..self.metadata.len()), ..self })
    }

    /// The form without the interior patches at rows where `valid` is false. The reference implementation takes
    /// a patched row to be valid, whatever the validity says.
    pub fn without_patches_at_nulls(mut self, valid: &Array) -> Result<Self> {
        let (Some((_, position)), Some(message)) = (self.patch_slot, self.patch_message.clone()) else {
            return Ok(self);
        };
        let rows = &self.children[position];
        let ptype = rows.dtype().int_ptype()?;
        let rows: Vec<_> = rows.ints::<u64>(rows.all())?.iter().map(|&row| row as usize).collect();
        let kept = valid.bits(crate::Rows::Indices(&rows))?;
        if !kept.has_false() {
            return Ok(self);
        }
        self.metadata.drain(message);
        self.patch_message = None;
        let children = self.children.drain(position..position + 2).map(|child| child.filter(&kept));
        let children = children.collect::<Result<Vec<_>>>()?;
        if !kept.has_true() {
            return Ok(self);
        }
        let message = Varints::encode(&[(1, kept.count_set_bits() as u64), (3, ptype as u64)]);
        self.patched(&message, &children).ok_or_else(|| err!(Unsupported, "patches lost their slot"))
    }

    /// The form with a mask where it keeps its nulls; `None` if it has no such place.
    pub fn masked(mut self, mask: Array) -> Result<Option<Self>> {
        self = self.without_patches_at_nulls(&mask)?;
        match self.nulls {
            Nulls::Above => return Ok(None),
            Nulls::Custom(PlaceMask(place)) => return place(Self { nulls: Nulls::Above, ..self }, mask),
            Nulls::Child(child) => self.children[child] = self.children[child].mask(mask)?,
            Nulls::Slot(position) => {
                self.children.insert(position.unwrap_or(self.children.len()), mask);
                self.nulls = Nulls::Above;
            }
        }
        Ok(Some(self))
    }

    /// The form, if it also stands for the same rows under a nullable type.
    pub(crate) fn made_nullable(mut self) -> Option<Self> {
        match self.nulls {
            Nulls::Child(child) => self.children[child] = self.children[child].nullable(),
            Nulls::Above if !matches!(self.id, "vortex.constant" | "vortex.sequence") => return None,
            _ => {}
        }
        Some(self)
    }
}

/// The wire IDs that serialized arrays have used so far, which their nodes index into.
#[derive(Debug, Default)]
pub struct IdTable(Vec<&'static str>);

impl IdTable {
    /// The IDs, in order of first use.
    pub fn ids(&self) -> &[&'static str] {
        &self.0
    }

    /// The index of `id`, which is added if it is new.
    pub fn index(&mut self, id: &'static str) -> u16 {
        let index = self.0.iter().position(|&known| known == id).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push(id);
        }
        index as u16
    }
}

/// An array whose every node has a wire form that the editions allow.
#[derive(Debug)]
pub struct Lowered {
    wire: Wire,
    children: Vec<Lowered>,
    stats: Option<(Stats, DType)>,
}

/// Buffers from this size on start on a cache line, where vector loads are fastest.
const CACHE_ALIGNED_FROM: usize = 4096;

impl Lowered {
    /// Finds each node's wire form, decoding the nodes that have none.
    pub fn new(array: &Array, editions: &Editions) -> Result<Self> {
        Self::lower(array, editions, 3)
    }

    fn lower(array: &Array, editions: &Editions, depth: u8) -> Result<Self> {
        ensure!(depth <= MAX_DEPTH, TooLarge, "an array nested more than {MAX_DEPTH} deep");
        let mut wire = match array.encoding().write(array, editions)? {
            Some(wire) => wire,
            None => {
                let plain = array.decode_level()?;
                plain
                    .encoding()
                    .write(&plain, editions)?
                    .ok_or_else(|| err!(Unsupported, "{plain:?} has no wire form"))?
            }
        };
        editions.require(Member::Array, wire.id)?;
        let children = std::mem::take(&mut wire.children);
        let children =
            children.iter().map(|child| Self::lower(child, editions, depth + 1)).collect::<Result<_>>()?;
        Ok(Self { wire, children, stats: array.stats().map(|stats| (stats.clone(), array.dtype().clone())) })
    }

    fn build<'a>(
        &'a self,
        builder: &mut Builder,
        ids: &mut IdTable,
        editions: &Editions,
        buffers: &mut Vec<&'a (Buffer, usize)>,
    ) -> Built {
        let own: Vec<_> =
            (buffers.len()..buffers.len() + self.wire.buffers.len()).map(|index| index as u16).collect();
        buffers.extend(&self.wire.buffers);
        let encoding = ids.index(self.wire.id);
        let children: Vec<_> =
            self.children.iter().map(|child| child.build(builder, ids, editions, buffers)).collect();
        let stats = self
            .stats
            .as_ref()
            .map(|(stats, dtype)| stats.to_table(builder, dtype, editions).as_union_value());
        let metadata = Some(builder.create_vector(&self.wire.metadata).as_union_value());
        let children = (!children.is_empty()).then(|| builder.create_vector(&children).as_union_value());
        let own = (!own.is_empty()).then(|| builder.create_vector(&own).as_union_value());
        table(builder, |builder| {
            for (index, offset) in (1..).zip([metadata, children, own, stats]) {
                offset.inspect(|&offset| builder.push_slot_always(slot(index), offset));
            }
            builder.push_slot(slot(0), encoding, 0);
        })
    }

    /// The serialized array as pieces to write in order, and the alignment that its first byte needs.
    /// Data is not copied. Unless `padded`, buffers follow each other with no gap, as in an IPC message.
    pub fn serialize(
        &self,
        ids: &mut IdTable,
        editions: &Editions,
        padded: bool,
    ) -> Result<(Vec<Buffer>, usize)> {
        let (mut buffers, mut pieces, mut position, mut widest) = (Vec::new(), Vec::new(), 0usize, 8);
        let mut pad_to = |alignment: usize, len: usize, pieces: &mut Vec<Buffer>| {
            let padding = if padded { position.next_multiple_of(alignment) - position } else { 0 };
            pieces.extend((padding > 0).then(|| vec![0; padding].into()));
            position += padding + len;
            padding as u64
        };
        let mut tree = flat::finish(|builder| {
            let root = self.build(builder, ids, editions, &mut buffers);
            let specs: Vec<u64> = (buffers.iter())
                .map(|(buffer, declared)| {
                    let alignment =
                        if buffer.len() >= CACHE_ALIGNED_FROM && *declared > 1 { 64 } else { *declared };
                    widest = widest.max(alignment);
                    let padding = pad_to(alignment, buffer.len(), &mut pieces);
                    pieces.push(buffer.clone());
                    padding | u64::from(declared.ilog2()) << 16 | (buffer.len() as u64) << 32
                })
                .collect();
            let specs = builder.create_vector(&specs);
            table(builder, |builder| {
                builder.push_slot_always(slot(0), root);
                builder.push_slot_always(slot(1), specs);
            })
        });
        tree.extend((tree.len() as u32).to_le_bytes());
        pad_to(8, tree.len(), &mut pieces);
        pieces.push(tree.into());
        ensure!(buffers.len() <= usize::from(u16::MAX), TooLarge, "an array of more than 65,535 buffers");
        ensure!(u32::try_from(position).is_ok(), TooLarge, "a serialized array of more than 4 GiB");
        Ok((pieces, widest))
    }
}
