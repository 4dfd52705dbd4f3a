//! Protobuf messages whose shape is too simple, or too dependent on context, to derive.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

use super::MAX_ROWS;
use crate::{PType, Result, bail, ensure, err};

/// The fields of a message, in order: the tag, and the number or the bytes that it holds.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<(u32, u64, &[u8])>> {
    std::iter::from_fn(move || {
        let field = (!message.is_empty()).then(|| next_field(&mut message))?;
        Some(field.inspect_err(|_| message = &[]))
    })
}

fn next_field<'a>(message: &mut &'a [u8]) -> Result<(u32, u64, &'a [u8])> {
    let (tag, wire_type) = decode_key(message)?;
    let len = match wire_type {
        WireType::Varint => return Ok((tag, decode_varint(message)?, &[])),
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(message)? as usize,
        _ => bail!(Corrupt, "a group in a protobuf message"),
    };
    let bytes = message.split_off(..len).ok_or_else(|| err!(Corrupt, "a protobuf message ends early"))?;
    Ok((tag, 0, bytes))
}

pub(super) fn put_varint(message: &mut Vec<u8>, tag: u32, value: u64) {
    encode_key(tag, WireType::Varint, message);
    encode_varint(value, message);
}

pub(super) fn put_bytes(message: &mut Vec<u8>, tag: u32, bytes: &[u8]) {
    encode_key(tag, WireType::LengthDelimited, message);
    encode_varint(bytes.len() as u64, message);
    message.extend_from_slice(bytes);
}

/// The numbers under tags 1 to 8 of a message: all that most encodings keep in their metadata.
#[derive(Clone, Copy, Debug, Default)]
pub struct Varints([Option<u64>; 8]);

impl Varints {
    /// Parses a message, skipping other tags.
    pub fn parse(message: &[u8]) -> Result<Self> {
        let mut parsed = Self::default();
        for field in fields(message) {
            let (tag, number, _) = field?;
            if let Some(slot) = parsed.0.get_mut(tag as usize - 1) {
                *slot = Some(number);
            }
        }
        Ok(parsed)
    }

    /// A message of these tags and numbers; zeros are written too.
    pub fn encode(fields: &[(u32, u64)]) -> Vec<u8> {
        let mut message = Vec::new();
        fields.iter().for_each(|&(tag, value)| put_varint(&mut message, tag, value));
        message
    }

    /// A number, if it is present.
    pub fn find(&self, tag: usize) -> Option<u64> {
        self.0[tag - 1]
    }

    /// A number; zero if it is absent.
    pub fn get(&self, tag: usize) -> u64 {
        self.find(tag).unwrap_or(0)
    }

    /// A length or an offset, at most [`MAX_ROWS`].
    pub fn size(&self, tag: usize) -> Result<usize> {
        ensure!(self.get(tag) <= MAX_ROWS as u64, Corrupt, "a length of {}", self.get(tag));
        Ok(self.get(tag) as usize)
    }

    /// A number type.
    pub fn ptype(&self, tag: usize) -> Result<PType> {
        PType::from_wire(self.get(tag).try_into().unwrap_or(u32::MAX))
    }
}
