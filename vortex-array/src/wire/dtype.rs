//! Types as FlatBuffers and as protobuf messages. Both have the same members, with tag = slot + 1.

use super::flat::{self, Builder, Built, Flat, MAX_DEPTH, Table, slot, table, text};
use super::proto::{fields, put_bytes, put_varint};
use crate::{DType, Field, Kind, PType, Result, bail, ensure, err};

/// One member of a type, in slot order.
enum Part<'a> {
    Byte(u8),
    Scale(i8),
    Size(u32),
    Text(&'a str),
    Bytes(&'a [u8]),
    Type(&'a DType),
    Names(&'a [Field]),
    Types(&'a [Field]),
}

/// The union tag and the members.
fn parts(dtype: &DType) -> (u8, Vec<Part<'_>>) {
    let nullable = Part::Byte(dtype.is_nullable().into());
    match dtype.kind() {
        Kind::Null => (1, vec![]),
        Kind::Bool => (2, vec![nullable]),
        Kind::Primitive(ptype) => (3, vec![Part::Byte(*ptype as u8), nullable]),
        Kind::Decimal(precision, scale) => (4, vec![Part::Byte(*precision), Part::Scale(*scale), nullable]),
        Kind::Utf8 => (5, vec![nullable]),
        Kind::Binary => (6, vec![nullable]),
        Kind::Struct(fields) => (7, vec![Part::Names(fields), Part::Types(fields), nullable]),
        Kind::List(element) => (8, vec![Part::Type(element), nullable]),
        Kind::Extension(ext) => {
            (9, vec![Part::Text(&ext.id), Part::Type(&ext.storage), Part::Bytes(&ext.metadata)])
        }
        Kind::FixedSizeList(element, size) => (10, vec![Part::Type(element), Part::Size(*size), nullable]),
        Kind::Variant => (11, vec![nullable]),
        Kind::Map(entry, sorted) => {
            (13, entry.children().map(Part::Type).chain([Part::Byte((*sorted).into()), nullable]).collect())
        }
    }
}

/// The members of a type, in either form.
trait Members {
    fn byte(&self, slot: u16) -> Result<u8>;
    fn size(&self, slot: u16) -> Result<u32>;
    fn bytes(&self, slot: u16) -> Result<&[u8]>;
    fn dtype(&self, slot: u16) -> Result<DType>;
    fn fields(&self) -> Result<(Vec<&str>, Vec<DType>)>;
}

fn assemble(tag: u32, members: &dyn Members) -> Result<DType> {
    let (dtype, nullable_slot) = match tag {
        1 => return Ok(DType::NULL),
        2 => (DType::BOOL, 0),
        3 => (PType::from_wire(members.byte(0)?.into())?.into(), 1),
        4 => (DType::decimal(members.byte(0)?, members.byte(1)? as i8)?, 2),
        5 => (DType::UTF8, 0),
        6 => (DType::BINARY, 0),
        7 => {
            let (names, dtypes) = members.fields()?;
            ensure!(
                names.len() == dtypes.len(),
                Corrupt,
                "a struct has {} names for {} types",
                names.len(),
                dtypes.len()
            );
            (DType::structure(names.into_iter().zip(dtypes).map(|(name, dtype)| Field::new(name, dtype))), 2)
        }
        8 => (DType::list(members.dtype(0)?), 1),
        9 => {
            return Ok(DType::extension(
                text(members.bytes(0)?)?,
                members.dtype(1)?,
                members.bytes(2)?.to_vec(),
            ));
        }
        10 => (DType::new(Kind::FixedSizeList(members.dtype(0)?.into(), members.size(1)?), false), 2),
        11 => (DType::new(Kind::Variant, false), 0),
        12 => bail!(Unsupported, "the union type is in no edition"),
        13 => (DType::map(members.dtype(0)?, members.dtype(1)?, members.byte(2)? != 0), 3),
        _ => bail!(Unsupported, "unknown type number {tag}"),
    };
    Ok(dtype.with_nullable(members.byte(nullable_slot)? != 0))
}

fn from_table(table: Table) -> Result<DType> {
    assemble(table.number::<u8>(0)?.into(), &table.table(1)?)
}

impl Members for Table<'_> {
    fn byte(&self, slot: u16) -> Result<u8> {
        self.number(slot)
    }

    fn size(&self, slot: u16) -> Result<u32> {
        self.number(slot)
    }

    fn bytes(&self, slot: u16) -> Result<&[u8]> {
        Table::bytes(self, slot)
    }

    fn dtype(&self, slot: u16) -> Result<DType> {
        from_table(self.table(slot)?)
    }

    fn fields(&self) -> Result<(Vec<&str>, Vec<DType>)> {
        let dtypes = self.items(1)?.tables().map(|table| from_table(table?));
        Ok((self.items(0)?.strings().collect::<Result<_>>()?, dtypes.collect::<Result<_>>()?))
    }
}

struct Message<'a> {
    fields: Vec<(u32, u64, &'a [u8])>,
    depth: u8,
}

fn from_message(message: &[u8], depth: u8) -> Result<DType> {
    ensure!(depth <= MAX_DEPTH, TooLarge, "a type nested more than {MAX_DEPTH} deep");
    let (tag, _, members) = fields(message).last().ok_or_else(|| err!(Corrupt, "an empty type"))??;
    assemble(tag, &Message { fields: fields(members).collect::<Result<_>>()?, depth: depth + 1 })
}

impl<'a> Message<'a> {
    fn all(&self, slot: u16) -> impl Iterator<Item = (u64, &'a [u8])> {
        self.fields.iter().filter(move |field| field.0 == u32::from(slot) + 1).map(|field| (field.1, field.2))
    }
}

impl Members for Message<'_> {
    fn byte(&self, slot: u16) -> Result<u8> {
        self.size(slot).map(|number| number as u8)
    }

    fn size(&self, slot: u16) -> Result<u32> {
        Ok(self.all(slot).last().unwrap_or_default().0 as u32)
    }

    fn bytes(&self, slot: u16) -> Result<&[u8]> {
        Ok(self.all(slot).last().unwrap_or_default().1)
    }

    fn dtype(&self, slot: u16) -> Result<DType> {
        from_message(self.bytes(slot)?, self.depth)
    }

    fn fields(&self) -> Result<(Vec<&str>, Vec<DType>)> {
        let dtypes = self.all(1).map(|field| from_message(field.1, self.depth));
        Ok((self.all(0).map(|field| text(field.1)).collect::<Result<_>>()?, dtypes.collect::<Result<_>>()?))
    }
}

fn to_table(builder: &mut Builder, dtype: &DType) -> Built {
    let (tag, parts) = parts(dtype);
    let offsets: Vec<_> = (parts.iter())
        .map(|part| match part {
            Part::Byte(_) | Part::Scale(_) | Part::Size(_) => None,
            Part::Text(text) => Some(builder.create_string(text).as_union_value()),
            Part::Bytes(bytes) => Some(builder.create_vector(bytes).as_union_value()),
            Part::Type(dtype) => Some(to_table(builder, dtype).as_union_value()),
            Part::Names(fields) => {
                let names: Vec<_> = fields.iter().map(|field| builder.create_string(&field.name)).collect();
                Some(builder.create_vector(&names).as_union_value())
            }
            Part::Types(fields) => {
                let dtypes: Vec<_> = fields.iter().map(|field| to_table(builder, &field.dtype)).collect();
                Some(builder.create_vector(&dtypes).as_union_value())
            }
        })
        .collect();
    let members = table(builder, |builder| {
        for ((index, part), offset) in (0..).zip(&parts).zip(offsets) {
            match (part, offset) {
                (Part::Byte(byte), _) => builder.push_slot(slot(index), *byte, 0),
                (Part::Scale(scale), _) => builder.push_slot(slot(index), *scale, 0),
                (Part::Size(size), _) => builder.push_slot(slot(index), *size, 0),
                (_, offset) => {
                    offset.into_iter().for_each(|offset| builder.push_slot_always(slot(index), offset))
                }
            }
        }
    });
    table(builder, |builder| {
        builder.push_slot_always(slot(1), members);
        builder.push_slot_always(slot(0), tag);
    })
}

impl DType {
    /// Parses a `DType` FlatBuffer.
    pub fn from_flatbuffer(bytes: &[u8]) -> Result<Self> {
        from_table(Flat::new(bytes).root()?)
    }

    /// The `DType` FlatBuffer.
    pub fn to_flatbuffer(&self) -> Vec<u8> {
        flat::finish(|builder| to_table(builder, self))
    }

    /// Parses a `DType` protobuf message.
    pub fn from_proto(message: &[u8]) -> Result<Self> {
        from_message(message, 1)
    }

    /// The `DType` protobuf message.
    pub fn to_proto(&self) -> Vec<u8> {
        let ((union_tag, parts), mut members, mut message) = (parts(self), Vec::new(), Vec::new());
        for (tag, part) in (1..).zip(parts) {
            match part {
                Part::Byte(byte) => put_varint(&mut members, tag, byte.into()),
                Part::Scale(scale) => put_varint(&mut members, tag, i64::from(scale) as u64),
                Part::Size(size) => put_varint(&mut members, tag, size.into()),
                Part::Text(text) => put_bytes(&mut members, tag, text.as_bytes()),
                Part::Bytes(bytes) => put_bytes(&mut members, tag, bytes),
                Part::Type(dtype) => put_bytes(&mut members, tag, &dtype.to_proto()),
                Part::Names(fields) => {
                    fields.iter().for_each(|field| put_bytes(&mut members, tag, field.name.as_bytes()))
                }
                Part::Types(fields) => {
                    fields.iter().for_each(|field| put_bytes(&mut members, tag, &field.dtype.to_proto()))
                }
            }
        }
        put_bytes(&mut message, union_tag.into(), &members);
        message
    }
}
