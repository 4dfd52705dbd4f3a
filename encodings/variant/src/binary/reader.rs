//! Reads untrusted Variant bytes without allocating. Each step checks only the bytes that it uses.
//!
//! Debug builds do not force inlining, which would make the frames of the deepest values overflow the stack.

use std::cmp::Ordering;

use super::number::MAX_DIGITS;
use super::{Malformed, basic, deeper, primitive};

type Result<T> = std::result::Result<T, Malformed>;

const TRUNCATED: Malformed = Malformed("a size or an offset points past the end");

/// Little-endian unsigned integers of one to four bytes each.
#[derive(Clone, Copy, Debug)]
struct Table<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Table<'a> {
    /// Takes `count` integers off the front of `rest`.
    #[inline]
    fn take(rest: &mut &'a [u8], count: usize, width: usize) -> Result<Self> {
        let bytes = rest.split_off(..count.saturating_mul(width)).ok_or(TRUNCATED)?;
        Ok(Self { bytes, width })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn get(&self, index: usize) -> usize {
        let at = index * self.width;
        match self.width {
            1 => self.bytes[at].into(),
            2 => u16::from_le_bytes([self.bytes[at], self.bytes[at + 1]]).into(),
            _ => self.get_wide(at),
        }
    }

    fn get_wide(&self, at: usize) -> usize {
        self.bytes[at..at + self.width].iter().rfold(0, |integer, &byte| integer << 8 | usize::from(byte))
    }
}

/// A Variant's dictionary of object keys.
#[derive(Clone, Copy, Debug)]
pub struct Metadata<'a> {
    len: usize,
    offsets: Table<'a>,
    names: &'a [u8],
}

impl<'a> Metadata<'a> {
    /// The bytes of a dictionary without keys.
    pub const EMPTY: &'static [u8] = &[0x11, 0, 0];

    pub(crate) const NO_KEYS: Self = Self { len: 0, offsets: Table { bytes: &[0], width: 1 }, names: &[] };

    /// Reads the dictionary at the start of `bytes`.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let (header, mut rest) = bytes.split_first().ok_or(Malformed("the metadata is empty"))?;
        if header & 15 != 1 {
            return Err(Malformed("the metadata's version is not 1"));
        }
        let width = usize::from(header >> 6) + 1;
        let len = Table::take(&mut rest, 1, width)?.get(0);
        let offsets = Table::take(&mut rest, len.saturating_add(1), width)?;
        Ok(Self { len, offsets, names: rest })
    }

    /// The number of bytes that the dictionary occupies.
    pub fn size(&self) -> usize {
        1 + self.offsets.width + self.offsets.bytes.len() + self.offsets.get(self.len)
    }

    /// The key with this ID. Its UTF-8 is not checked.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn key(&self, id: usize) -> Result<&'a [u8]> {
        if id >= self.len {
            return Err(Malformed("a field's ID is not in the metadata"));
        }
        self.names.get(self.offsets.get(id)..self.offsets.get(id + 1)).ok_or(TRUNCATED)
    }
}

/// One Variant value. The members of an object or a list are read on demand.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// The Variant null, which is not the same as no value.
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of any stored width.
    Int(i64),
    /// A 32-bit float.
    Float(f32),
    /// A 64-bit float.
    Double(f64),
    /// The number `unscaled / 10^scale`.
    Decimal {
        /// The digits, 38 at most.
        unscaled: i128,
        /// How many of them follow the point.
        scale: u8,
    },
    /// Days since 1970.
    Date(i32),
    /// Microseconds since midnight.
    Time(i64),
    /// A moment, or a reading of a wall clock.
    Timestamp {
        /// The time since 1970.
        ticks: i64,
        /// Whether a tick is a nanosecond rather than a microsecond.
        nanos: bool,
        /// Whether this is a moment in UTC rather than a local time.
        utc: bool,
    },
    /// Bytes.
    Binary(&'a [u8]),
    /// Text.
    String(&'a str),
    /// A UUID, big-endian.
    Uuid([u8; 16]),
    /// Named members.
    Object(Object<'a>),
    /// Numbered members.
    List(List<'a>),
}

#[inline]
fn fixed<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.first_chunk().copied().ok_or(TRUNCATED)
}

fn length_prefixed(bytes: &[u8]) -> Result<&[u8]> {
    let len = u32::from_le_bytes(fixed(bytes)?);
    bytes[4..].get(..len as usize).ok_or(TRUNCATED)
}

#[inline]
pub(crate) fn text(bytes: &[u8]) -> Result<&str> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| Malformed("a string is not UTF-8"))
}

impl<'a> Value<'a> {
    /// Reads the value at the start of `bytes`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        use primitive::*;
        let (header, body) = bytes.split_first().ok_or(TRUNCATED)?;
        let long = || fixed(body).map(i64::from_le_bytes);
        Ok(match (header & 3, header >> 2) {
            (basic::OBJECT, _) => Self::Object(Object::read(bytes)?),
            (basic::LIST, _) => Self::List(List::read(bytes)?),
            (basic::SHORT_STRING, len) => Self::String(text(body.get(..len.into()).ok_or(TRUNCATED)?)?),
            (_, NULL) => Self::Null,
            (_, TRUE) => Self::Bool(true),
            (_, FALSE) => Self::Bool(false),
            (_, INT8) => Self::Int(i8::from_le_bytes(fixed(body)?).into()),
            (_, INT16) => Self::Int(i16::from_le_bytes(fixed(body)?).into()),
            (_, INT32) => Self::Int(i32::from_le_bytes(fixed(body)?).into()),
            (_, INT64) => Self::Int(long()?),
            (_, DOUBLE) => Self::Double(f64::from_le_bytes(fixed(body)?)),
            (_, FLOAT) => Self::Float(f32::from_le_bytes(fixed(body)?)),
            (_, kind @ DECIMAL4..=DECIMAL16) => Self::read_decimal(kind, body)?,
            (_, DATE) => Self::Date(i32::from_le_bytes(fixed(body)?)),
            (_, TIME) => Self::Time(long()?),
            (_, kind @ (MICROS_UTC | MICROS_LOCAL | NANOS_UTC | NANOS_LOCAL)) => Self::Timestamp {
                ticks: long()?,
                nanos: matches!(kind, NANOS_UTC | NANOS_LOCAL),
                utc: matches!(kind, MICROS_UTC | NANOS_UTC),
            },
            (_, BINARY) => Self::Binary(length_prefixed(body)?),
            (_, STRING) => Self::String(text(length_prefixed(body)?)?),
            (_, UUID) => Self::Uuid(fixed(body)?),
            _ => return Err(Malformed("a primitive's type is unknown")),
        })
    }

    fn read_decimal(kind: u8, body: &[u8]) -> Result<Self> {
        let (&scale, digits) = body.split_first().ok_or(TRUNCATED)?;
        let unscaled = match kind {
            primitive::DECIMAL4 => i32::from_le_bytes(fixed(digits)?).into(),
            primitive::DECIMAL8 => i64::from_le_bytes(fixed(digits)?).into(),
            _ => i128::from_le_bytes(fixed(digits)?),
        };
        Self::decimal(unscaled, scale)
    }

    pub(crate) fn decimal(unscaled: i128, scale: u8) -> Result<Self> {
        if u32::from(scale) > MAX_DIGITS || unscaled.unsigned_abs() >= 10u128.pow(MAX_DIGITS) {
            return Err(Malformed("a decimal has more than 38 digits"));
        }
        Ok(Self::Decimal { unscaled, scale })
    }

    /// The name of the value's type, as `variant_typeof` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Float(_) => "float",
            Self::Double(_) => "double",
            Self::Decimal { .. } => "decimal",
            Self::Date(_) => "date",
            Self::Time(_) => "time",
            Self::Timestamp { utc: true, .. } => "timestamp",
            Self::Timestamp { utc: false, .. } => "timestamp_ntz",
            Self::Binary(_) => "binary",
            Self::String(_) => "string",
            Self::Uuid(_) => "uuid",
            Self::Object(_) => "object",
            Self::List(_) => "array",
        }
    }

    /// Checks the whole value: every member, the order and the text of the keys, and the depth.
    pub fn validate(&self, metadata: &Metadata) -> Result<()> {
        self.validate_at(metadata, 0)
    }

    pub(crate) fn validate_at(&self, metadata: &Metadata, depth: usize) -> Result<()> {
        match self {
            Self::Object(object) => {
                let depth = deeper(depth)?;
                let mut previous = None;
                object.fields(metadata).try_for_each(|field| {
                    let field = field?;
                    check_next_key(previous.replace(field.key), field.key)?;
                    Value::read(field.value)?.validate_at(metadata, depth)
                })
            }
            Self::List(list) => {
                let depth = deeper(depth)?;
                list.iter().try_for_each(|element| Value::read(element?)?.validate_at(metadata, depth))
            }
            _ => Ok(()),
        }
    }
}

/// An error unless `key` is text that may follow `previous` in an object.
#[inline]
pub(crate) fn check_next_key(previous: Option<&[u8]>, key: &[u8]) -> Result<()> {
    if previous.is_some_and(|previous| previous.iter().ge(key)) {
        return Err(Malformed("an object's keys are repeated or out of order"));
    }
    if key.is_ascii() { Ok(()) } else { text(key).map(drop) }
}

/// The bytes of the string at the start of `bytes`, if that is what is there. Their UTF-8 is not checked.
#[inline]
pub(crate) fn string_bytes(bytes: &[u8]) -> Result<Option<&[u8]>> {
    let (header, body) = bytes.split_first().ok_or(TRUNCATED)?;
    match (header & 3, header >> 2) {
        (basic::SHORT_STRING, len) => body.get(..len.into()).ok_or(TRUNCATED).map(Some),
        (basic::PRIMITIVE, primitive::STRING) => length_prefixed(body).map(Some),
        _ => Ok(None),
    }
}

/// Cuts `bytes` down to the one value at its start.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn first_value(bytes: &[u8]) -> Result<&[u8]> {
    use primitive::*;
    let (header, body) = bytes.split_first().ok_or(TRUNCATED)?;
    let size = match (header & 3, header >> 2) {
        (basic::OBJECT, _) => Object::read(bytes)?.values.size,
        (basic::LIST, _) => List::read(bytes)?.size,
        (basic::SHORT_STRING, len) => 1 + usize::from(len),
        (_, NULL | TRUE | FALSE) => 1,
        (_, INT8) => 2,
        (_, INT16) => 3,
        (_, INT32 | DATE | FLOAT) => 5,
        (_, DECIMAL4) => 6,
        (_, DECIMAL8) => 10,
        (_, UUID) => 17,
        (_, DECIMAL16) => 18,
        (_, BINARY | STRING) => 5 + length_prefixed(body)?.len(),
        _ => 9,
    };
    bytes.get(..size).ok_or(TRUNCATED)
}

/// The elements of a Variant array.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    len: usize,
    offsets: Table<'a>,
    data: &'a [u8],
    /// The bytes of the whole container, from its header on.
    size: usize,
}

impl<'a> List<'a> {
    /// The list at the start of `bytes`, if that is what is there.
    #[inline]
    pub fn try_read(bytes: &'a [u8]) -> Result<Option<Self>> {
        (bytes.first().ok_or(TRUNCATED)? & 3 == basic::LIST).then(|| Self::read(bytes)).transpose()
    }

    #[inline]
    fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = &bytes[1..];
        let len = Table::take(&mut rest, 1, if bytes[0] & 0x10 == 0 { 1 } else { 4 })?.get(0);
        Self::read_members(bytes, rest, len)
    }

    /// Reads the offsets and the data with which both kinds of container end.
    #[inline]
    fn read_members(whole: &[u8], mut rest: &'a [u8], len: usize) -> Result<Self> {
        let offsets = Table::take(&mut rest, len.saturating_add(1), usize::from(whole[0] >> 2 & 3) + 1)?;
        let data = rest.get(..offsets.get(len)).ok_or(TRUNCATED)?;
        Ok(Self { len, offsets, data, size: whole.len() - rest.len() + data.len() })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that start with element `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Result<Option<&'a [u8]>> {
        (index < self.len).then(|| self.member(index)).transpose()
    }

    #[inline]
    fn member(&self, index: usize) -> Result<&'a [u8]> {
        self.data.get(self.offsets.get(index)..).ok_or(TRUNCATED)
    }

    /// The exact bytes of each element.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Result<&'a [u8]>> {
        // Members that shared bytes would let a short value unfold into an exponentially large one.
        let mut unclaimed = self.data.len();
        (0..self.len).map(move |index| {
            let member = first_value(self.member(index)?)?;
            unclaimed = unclaimed.checked_sub(member.len()).ok_or(Malformed("members overlap"))?;
            Ok(member)
        })
    }
}

/// The fields of a Variant object, in the order of their keys.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a> {
    ids: Table<'a>,
    values: List<'a>,
}

/// One field of an [`Object`].
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// The key's place in the metadata.
    pub id: usize,
    /// The key. Its UTF-8 is not checked.
    pub key: &'a [u8],
    /// The exact bytes of the value.
    pub value: &'a [u8],
}

impl<'a> Object<'a> {
    /// The object at the start of `bytes`, if that is what is there.
    #[inline]
    pub fn try_read(bytes: &'a [u8]) -> Result<Option<Self>> {
        (bytes.first().ok_or(TRUNCATED)? & 3 == basic::OBJECT).then(|| Self::read(bytes)).transpose()
    }

    #[inline]
    fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut rest = &bytes[1..];
        let len = Table::take(&mut rest, 1, if bytes[0] & 0x40 == 0 { 1 } else { 4 })?.get(0);
        let ids = Table::take(&mut rest, len, usize::from(bytes[0] >> 4 & 3) + 1)?;
        Ok(Self { ids, values: List::read_members(bytes, rest, len)? })
    }

    /// The number of fields.
    pub fn len(&self) -> usize {
        self.values.len
    }

    /// Whether there are no fields.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The bytes that start with the value of `key`.
    ///
    /// The search starts at the field numbered `hint` and leaves the field that it found there, so that rows
    /// of one shape cost one comparison each.
    #[inline]
    pub fn get(&self, metadata: &Metadata, key: &[u8], hint: &mut usize) -> Result<Option<&'a [u8]>> {
        let (mut low, mut high) = (0, self.len());
        let mut probe = if *hint < high { *hint } else { high / 2 };
        while low < high {
            match metadata.key(self.ids.get(probe))?.iter().cmp(key) {
                Ordering::Less => low = probe + 1,
                Ordering::Greater => high = probe,
                Ordering::Equal => {
                    *hint = probe;
                    return self.values.member(probe).map(Some);
                }
            }
            probe = low.midpoint(high);
        }
        Ok(None)
    }

    /// Every field.
    #[inline]
    pub fn fields(self, metadata: &Metadata<'a>) -> impl Iterator<Item = Result<Field<'a>>> {
        self.values.iter().enumerate().map(move |(index, value)| {
            let id = self.ids.get(index);
            Ok(Field { id, key: metadata.key(id)?, value: value? })
        })
    }
}
