//! Writes one Variant at a time, in one pass: a container's members first, then its header in front of them.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::{Field, Malformed, Metadata, Value, basic, deeper, primitive};

type Result<T> = std::result::Result<T, Malformed>;

const TOO_LARGE: Malformed = Malformed("a value is larger than 4 GiB");

/// Turns JSON, or values read elsewhere, into Variant bytes. It reuses its memory from row to row.
#[derive(Default)]
pub struct Encoder {
    value: Vec<u8>,
    metadata: Vec<u8>,
    keys: Keys,
    /// The members of every open container, innermost last.
    members: Vec<Member>,
    pub(super) unescaped: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Member {
    /// The key's first eight bytes, big-endian, which decide most comparisons.
    prefix: u64,
    id: usize,
    start: usize,
}

/// A container whose members are being written.
#[derive(Clone, Copy)]
pub(crate) struct Open {
    first_member: usize,
    start: usize,
}

/// The distinct keys of a row, in order of appearance.
#[derive(Default)]
struct Keys {
    names: Vec<u8>,
    spans: Vec<(usize, usize)>,
    ids: HashTable<usize>,
    hasher: foldhash::fast::RandomState,
}

impl Keys {
    #[inline]
    fn intern(&mut self, key: &[u8]) -> usize {
        let name = |id: &usize| &self.names[self.spans[*id].0..self.spans[*id].1];
        let hash = |key: &[u8]| self.hasher.hash_one(key);
        match self.ids.entry(hash(key), |id| name(id) == key, |id| hash(name(id))) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => {
                slot.insert(self.spans.len());
                self.spans.push((self.names.len(), self.names.len() + key.len()));
                self.names.extend_from_slice(key);
                self.spans.len() - 1
            }
        }
    }

    fn name(&self, id: usize) -> &[u8] {
        &self.names[self.spans[id].0..self.spans[id].1]
    }

    fn clear(&mut self) {
        // Clearing takes time by capacity, so one huge row must not tax all those after it.
        if self.ids.capacity() > 1024 + 8 * self.ids.len() {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.names.clear();
        self.spans.clear();
    }
}

/// The bytes needed for the unsigned integers up to `max`.
fn width_of(max: usize) -> Result<usize> {
    let max = u32::try_from(max).map_err(|_| TOO_LARGE)?;
    Ok((max | 1).ilog2() as usize / 8 + 1)
}

/// Fills `out` with integers of `width` bytes.
#[inline]
fn fill(out: &mut [u8], width: usize, integers: impl Iterator<Item = usize>) {
    #[inline]
    fn fill_with<const WIDTH: usize>(out: &mut [u8], integers: impl Iterator<Item = usize>) {
        for (slot, integer) in out.as_chunks_mut::<WIDTH>().0.iter_mut().zip(integers) {
            slot.copy_from_slice(&integer.to_le_bytes()[..WIDTH]);
        }
    }
    match width {
        1 => fill_with::<1>(out, integers),
        2 => fill_with::<2>(out, integers),
        3 => fill_with::<3>(out, integers),
        _ => fill_with::<4>(out, integers),
    }
}

impl Encoder {
    /// Encodes a value afresh, with only the keys that it uses. Returns the new metadata and value.
    pub fn encode(&mut self, metadata: &Metadata, value: Value) -> Result<(&[u8], &[u8])> {
        self.clear();
        self.copy(metadata, value, 0)?;
        self.finish()
    }

    /// An object of some of another's `fields`, in their order, under the metadata that they already have.
    pub(crate) fn object_of(&mut self, fields: &[Field]) -> Result<&[u8]> {
        self.value.clear();
        let open = self.open();
        for field in fields {
            self.members.push(Member { prefix: 0, id: field.id, start: self.value.len() });
            self.value.extend_from_slice(field.value);
        }
        self.close(open, width_of(fields.iter().map(|field| field.id).max().unwrap_or(0))?)?;
        Ok(&self.value)
    }

    /// Starts a new row.
    pub(crate) fn clear(&mut self) {
        self.value.clear();
        self.members.clear();
        self.keys.clear();
    }

    /// The row's metadata and value.
    pub(crate) fn finish(&mut self) -> Result<(&[u8], &[u8])> {
        let Keys { names, spans, .. } = &self.keys;
        if spans.is_empty() {
            return Ok((Metadata::EMPTY, &self.value));
        }
        let width = width_of(names.len().max(spans.len()))?;
        self.metadata.resize(1 + (spans.len() + 2) * width, 0);
        self.metadata[0] = 1 | (width as u8 - 1) << 6;
        let (count_and_zero, ends) = self.metadata[1..].split_at_mut(2 * width);
        fill(count_and_zero, width, [spans.len(), 0].into_iter());
        fill(ends, width, spans.iter().map(|span| span.1));
        self.metadata.extend_from_slice(names);
        Ok((&self.metadata, &self.value))
    }

    /// Writes `value`, whose keys are in `metadata`, inside `depth` containers.
    pub(crate) fn copy(&mut self, metadata: &Metadata, value: Value, depth: usize) -> Result<()> {
        use primitive::*;
        match value {
            Value::Null => self.primitive(NULL, []),
            Value::Bool(value) => self.primitive(if value { TRUE } else { FALSE }, []),
            Value::Int(value) => self.int(value),
            Value::Float(value) => self.primitive(FLOAT, value.to_le_bytes()),
            Value::Double(value) => self.primitive(DOUBLE, value.to_le_bytes()),
            Value::Decimal { unscaled, scale } => self.decimal(unscaled, scale),
            Value::Date(days) => self.primitive(DATE, days.to_le_bytes()),
            Value::Time(micros) => self.primitive(TIME, micros.to_le_bytes()),
            Value::Timestamp { ticks, nanos, utc } => {
                let kind = if nanos { NANOS_UTC } else { MICROS_UTC } + u8::from(!utc);
                self.primitive(kind, ticks.to_le_bytes());
            }
            Value::Uuid(bytes) => self.primitive(UUID, bytes),
            Value::Binary(bytes) => self.length_prefixed(BINARY, bytes)?,
            Value::String(text) => self.string(text.as_bytes())?,
            Value::Object(object) => {
                let (open, depth) = (self.open(), deeper(depth)?);
                for field in object.fields(metadata) {
                    let field = field?;
                    self.key(field.key);
                    self.copy(metadata, Value::read(field.value)?, depth)?;
                }
                self.close_object(open)?;
            }
            Value::List(list) => {
                let (open, depth) = (self.open(), deeper(depth)?);
                for element in list.iter() {
                    self.element();
                    self.copy(metadata, Value::read(element?)?, depth)?;
                }
                self.close_list(open)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn primitive<const N: usize>(&mut self, kind: u8, body: [u8; N]) {
        self.value.push(kind << 2 | basic::PRIMITIVE);
        self.value.extend_from_slice(&body);
    }

    /// Writes an integer in the narrowest width that holds it.
    #[inline]
    pub(super) fn int(&mut self, value: i64) {
        let magnitude = value ^ value >> 63;
        let step =
            u8::from(magnitude >> 7 > 0) + u8::from(magnitude >> 15 > 0) + u8::from(magnitude >> 31 > 0);
        self.primitive(primitive::INT8 + step, value.to_le_bytes());
        self.value.truncate(self.value.len() - 8 + (1 << step));
    }

    pub(super) fn decimal(&mut self, unscaled: i128, scale: u8) {
        let digits = unscaled.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1).max(scale);
        let step = u8::from(digits > 9) + u8::from(digits > 18);
        self.primitive(primitive::DECIMAL4 + step, [scale]);
        self.value.extend_from_slice(&unscaled.to_le_bytes()[..4 << step]);
    }

    #[inline]
    pub(crate) fn string(&mut self, utf8: &[u8]) -> Result<()> {
        if utf8.len() >= 64 {
            return self.length_prefixed(primitive::STRING, utf8);
        }
        self.value.push((utf8.len() as u8) << 2 | basic::SHORT_STRING);
        self.value.extend_from_slice(utf8);
        Ok(())
    }

    fn length_prefixed(&mut self, kind: u8, bytes: &[u8]) -> Result<()> {
        self.primitive(kind, u32::try_from(bytes.len()).map_err(|_| TOO_LARGE)?.to_le_bytes());
        self.value.extend_from_slice(bytes);
        Ok(())
    }

    /// Starts an object or a list.
    #[inline]
    pub(crate) fn open(&self) -> Open {
        Open { first_member: self.members.len(), start: self.value.len() }
    }

    /// Announces that the next value is the field `key` of the innermost object.
    #[inline]
    pub(crate) fn key(&mut self, key: &[u8]) {
        let prefix = match key.first_chunk() {
            Some(first) => u64::from_be_bytes(*first),
            None => key.iter().rfold(0, |prefix, &byte| prefix >> 8 | u64::from(byte) << 56),
        };
        self.members.push(Member { prefix, id: self.keys.intern(key), start: self.value.len() });
    }

    /// Announces that the next value is an element of the innermost list.
    #[inline]
    pub(crate) fn element(&mut self) {
        self.members.push(Member { prefix: 0, id: 0, start: self.value.len() });
    }

    pub(crate) fn close_object(&mut self, open: Open) -> Result<()> {
        let (fields, keys) = (&mut self.members[open.first_member..], &self.keys);
        fields.sort_unstable_by(|a, b| {
            a.prefix.cmp(&b.prefix).then_with(|| keys.name(a.id).cmp(keys.name(b.id)))
        });
        if fields.windows(2).any(|pair| pair[0].id == pair[1].id) {
            return Err(Malformed("an object repeats a key"));
        }
        self.close(open, width_of(self.keys.spans.len().saturating_sub(1))?)
    }

    pub(crate) fn close_list(&mut self, open: Open) -> Result<()> {
        self.close(open, 0)
    }

    /// Inserts a container's header. A list is a container whose IDs take no bytes.
    fn close(&mut self, open: Open, id_width: usize) -> Result<()> {
        let members = &self.members[open.first_member..];
        let (end, large) = (self.value.len(), members.len() > 255);
        let offset_width = width_of(end - open.start)?;
        let count_width = if large { 4 } else { 1 };
        let header_size = 1 + count_width + members.len() * (id_width + offset_width) + offset_width;
        self.value.resize(end + header_size, 0);
        self.value.copy_within(open.start..end, open.start + header_size);

        let (first, rest) = self.value[open.start..][..header_size].split_at_mut(1);
        let (count, rest) = rest.split_at_mut(count_width);
        let (ids, rest) = rest.split_at_mut(members.len() * id_width);
        let (offsets, data_size) = rest.split_at_mut(members.len() * offset_width);
        first[0] = (offset_width as u8 - 1) << 2
            | match id_width as u8 {
                0 => u8::from(large) << 4 | basic::LIST,
                id_width => u8::from(large) << 6 | (id_width - 1) << 4 | basic::OBJECT,
            };
        fill(count, count_width, std::iter::once(members.len()));
        fill(ids, id_width, members.iter().map(|member| member.id));
        fill(offsets, offset_width, members.iter().map(|member| member.start - open.start));
        fill(data_size, offset_width, std::iter::once(end - open.start));
        self.members.truncate(open.first_member);
        Ok(())
    }
}
