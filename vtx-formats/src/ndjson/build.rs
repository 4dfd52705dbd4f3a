//! Parses JSON values of a known shape into Arrow arrays.

use std::sync::Arc;

use arrow_array::builder::BooleanBuilder;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{ArrayRef, ListArray, StructArray, new_null_array};
use arrow_buffer::{NullBufferBuilder, OffsetBufferBuilder};
use arrow_schema::{DataType, Field, Fields};

use super::cursor::{Cursor, Fault, Result, Token};
use super::shape::{Keys, Shape};
use crate::builders::{Strings, Values};
use crate::types::parse_as;
use crate::variant::VariantBuilder;

/// The row of a value that is not of the type that the user asked for, and a message.
type Refused = (usize, String);

enum Builder<'a> {
    Nulls,
    Bool(BooleanBuilder),
    Int(Values<i64>),
    Float(Values<f64>),
    String(Strings),
    Cast(Strings),
    Variant(Box<VariantBuilder>),
    List(Box<Column<'a>>, OffsetBufferBuilder<i32>, NullBufferBuilder),
    Struct(Record<'a>, NullBufferBuilder),
}

/// One array. Nulls are added when the next value comes, so a missing key costs nothing.
struct Column<'a> {
    builder: Builder<'a>,
    /// The rows in the builder.
    len: usize,
    /// The rows so far, with the nulls that are yet to be added.
    rows: usize,
}

impl<'a> Column<'a> {
    fn new(shape: &'a Shape, rows: usize) -> Self {
        let builder = match shape {
            Shape::Unknown => Builder::Nulls,
            Shape::Bool => Builder::Bool(BooleanBuilder::with_capacity(rows)),
            Shape::Number { int: true, .. } => Builder::Int(Values::new(rows)),
            Shape::Number { .. } => Builder::Float(Values::new(rows)),
            Shape::String => Builder::String(Strings::new(rows)),
            Shape::Cast(_) => Builder::Cast(Strings::new(rows)),
            Shape::Mixed => Builder::Variant(VariantBuilder::new().into()),
            Shape::List(item) => Builder::List(
                Self::new(item, rows).into(),
                OffsetBufferBuilder::new(rows),
                NullBufferBuilder::new(rows),
            ),
            Shape::Object(keys) => Builder::Struct(Record::new(keys, rows), NullBufferBuilder::new(rows)),
        };
        Self { builder, len: 0, rows: 0 }
    }

    /// Adds nulls until the builder has `len` rows.
    fn pad(&mut self, len: usize) {
        let count = len - std::mem::replace(&mut self.len, len);
        match &mut self.builder {
            _ if count == 0 => {}
            Builder::Nulls => {}
            Builder::Bool(out) => out.append_nulls(count),
            Builder::Int(out) => out.push_nulls(count),
            Builder::Float(out) => out.push_nulls(count),
            Builder::String(out) | Builder::Cast(out) => out.push_nulls(count),
            Builder::Variant(out) => out.append_nulls(count),
            Builder::Struct(_, nulls) => nulls.append_n_nulls(count),
            Builder::List(_, offsets, nulls) => {
                (0..count).for_each(|_| offsets.push_length(0));
                nulls.append_n_nulls(count);
            }
        }
    }

    #[inline(always)]
    fn append(&mut self, cursor: &mut Cursor, row: usize) -> Result<()> {
        self.rows = row + 1;
        let first = cursor.peek();
        if first == b'n' {
            return cursor.token().map(drop);
        }
        if self.len < row {
            self.pad(row);
        }
        self.len += 1;
        match &mut self.builder {
            Builder::String(out) if first == b'"' => cursor.copy_string(out)?,
            Builder::Int(out) => {
                out.push(cursor.number().and_then(|number| number.int()).ok_or(Fault::Misfit)?)
            }
            Builder::Float(out) if let Some(number) = cursor.number() => {
                out.push(number.float().ok_or(Fault::Misfit)?)
            }
            Builder::Struct(record, nulls) if first == b'{' => {
                record.append(cursor, row)?;
                nulls.append_non_null();
            }
            Builder::List(items, offsets, nulls) if first == b'[' => {
                offsets.push_length(items.append_items(cursor)?);
                nulls.append_non_null();
            }
            _ => self.append_other(cursor)?,
        }
        Ok(())
    }

    /// Appends the items of the list that is next, and returns how many there are.
    #[inline(never)]
    fn append_items(&mut self, cursor: &mut Cursor) -> Result<usize> {
        let (before, mut more) = (self.rows, cursor.enter(b']'));
        while more {
            self.append(cursor, self.rows)?;
            more = cursor.more(b']')?;
        }
        Ok(self.rows - before)
    }

    /// The rarer cases, kept out of the inner loop.
    #[inline(never)]
    fn append_other(&mut self, cursor: &mut Cursor) -> Result<()> {
        match &mut self.builder {
            Builder::Cast(out) if cursor.peek() == b'"' => cursor.copy_string(out)?,
            Builder::Cast(out) => out.push(cursor.raw()?),
            Builder::Variant(out) => out.append_json(cursor.raw()?).map_err(|_| Fault::Syntax)?,
            builder => match (builder, cursor.token()?) {
                (Builder::Bool(out), Token::Bool(value)) => out.append_value(value),
                (Builder::Float(out), Token::NonFinite(value)) => out.push(value),
                _ => return Err(Fault::Misfit),
            },
        }
        Ok(())
    }

    fn finish(mut self, field: &Field, rows: usize) -> std::result::Result<ArrayRef, Refused> {
        self.pad(rows);
        Ok(match (self.builder, field.data_type()) {
            (Builder::Bool(mut out), _) => Arc::new(out.finish()),
            (Builder::Int(out), _) => Arc::new(out.finish::<Int64Type>()),
            (Builder::Float(out), _) => Arc::new(out.finish::<Float64Type>()),
            (Builder::String(out), _) => Arc::new(out.finish()),
            (Builder::Cast(out), _) => parse_as(&out.finish(), field)?,
            (Builder::Variant(mut out), _) => out.finish(),
            (Builder::List(items, offsets, mut nulls), DataType::List(item)) => {
                let count = items.rows;
                Arc::new(ListArray::new(
                    item.clone(),
                    offsets.finish(),
                    items.finish(item, count)?,
                    nulls.finish(),
                ))
            }
            (Builder::Struct(record, mut nulls), DataType::Struct(fields)) => {
                Arc::new(StructArray::new(fields.clone(), record.finish(fields, rows)?, nulls.finish()))
            }
            (_, data_type) => new_null_array(data_type, rows),
        })
    }
}

/// One array for each key of some objects.
pub(super) struct Record<'a> {
    keys: &'a Keys,
    columns: Vec<Column<'a>>,
}

impl<'a> Record<'a> {
    pub(super) fn new(keys: &'a Keys, rows: usize) -> Self {
        Self { keys, columns: keys.shapes.iter().map(|shape| Column::new(shape, rows)).collect() }
    }

    /// Makes the object that is next the row `row`.
    #[inline(never)]
    pub(super) fn append(&mut self, cursor: &mut Cursor, row: usize) -> Result<()> {
        let (mut more, mut next) = (cursor.enter(b'}'), 0);
        while more {
            let position = if self.keys.eat(cursor, next) {
                next
            } else {
                cursor.key(|key| self.keys.find(key))?.ok_or(Fault::Misfit)?
            };
            let column = &mut self.columns[position];
            if column.rows > row {
                return Err(Fault::Other(format!("the key {:?} is repeated", self.keys.names[position])));
            }
            column.append(cursor, row)?;
            (more, next) = (cursor.more(b'}')?, position + 1);
        }
        Ok(())
    }

    pub(super) fn finish(self, fields: &Fields, rows: usize) -> std::result::Result<Vec<ArrayRef>, Refused> {
        self.columns.into_iter().zip(fields).map(|(column, field)| column.finish(field, rows)).collect()
    }
}
