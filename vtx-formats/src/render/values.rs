//! Prints the values of any Arrow array.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{Array, downcast_run_array};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field};
use vortex_variant::binary::{Metadata, Value, write_json};

use crate::variant::{self, NO_KEYS};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Json,
    /// Bare text. Nested values are still JSON.
    Plain,
}

type Print<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

pub(super) struct Printer<'a> {
    nulls: Option<NullBuffer>,
    print: Print<'a>,
}

/// Lets Arrow's formatter append to bytes.
struct Text<'a>(&'a mut Vec<u8>);

impl std::fmt::Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn write_scalar(value: Value, out: &mut Vec<u8>) -> Result<()> {
    Metadata::read(NO_KEYS).and_then(|metadata| write_json(&metadata, value, out)).map_err(Error::invalid)
}

impl<'a> Printer<'a> {
    pub(super) fn new(field: &Field, array: &'a dyn Array, style: Style) -> Result<Self> {
        Ok(Self { nulls: array.logical_nulls(), print: print(field, array, style)? })
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Prints a row that is not null.
    #[inline]
    pub(super) fn print(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        (self.print)(row, out)
    }

    /// Prints any row, a null as `null`.
    pub(super) fn print_json(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        if self.is_null(row) { Ok(out.write_all(b"null")?) } else { self.print(row, out) }
    }
}

fn print<'a>(field: &Field, array: &'a dyn Array, style: Style) -> Result<Print<'a>> {
    let quote: &[u8] = if style == Style::Json { b"\"" } else { b"" };
    Ok(match array.data_type() {
        _ if variant::is_variant(field) => {
            let json = variant::to_json(array).map_err(Error::invalid)?;
            Box::new(move |row, out| Ok(out.write_all(json.get(row))?))
        }
        DataType::FixedSizeBinary(16) if field.extension_type_name() == Some("arrow.uuid") => {
            let array = array.as_fixed_size_binary();
            Box::new(move |row, out| {
                let start = out.len();
                write_scalar(Value::Uuid(array.value(row).try_into().map_err(Error::invalid)?), out)?;
                if style == Style::Plain {
                    out.remove(start);
                    out.pop();
                }
                Ok(())
            })
        }
        DataType::Utf8 => string(move |row| array.as_string::<i32>().value(row), style),
        DataType::LargeUtf8 => string(move |row| array.as_string::<i64>().value(row), style),
        DataType::Utf8View => string(move |row| array.as_string_view().value(row), style),
        DataType::Float16 if style == Style::Json => {
            let array = array.as_primitive::<Float16Type>();
            Box::new(move |row, out| write_scalar(Value::Float(array.value(row).into()), out))
        }
        DataType::Float32 if style == Style::Json => {
            let array = array.as_primitive::<Float32Type>();
            Box::new(move |row, out| write_scalar(Value::Float(array.value(row)), out))
        }
        DataType::Float64 if style == Style::Json => {
            let array = array.as_primitive::<Float64Type>();
            Box::new(move |row, out| write_scalar(Value::Double(array.value(row)), out))
        }
        DataType::List(item) => {
            let array = array.as_list::<i32>();
            list(item, array.values(), move |row| between(array.value_offsets(), row))?
        }
        DataType::LargeList(item) => {
            let array = array.as_list::<i64>();
            list(item, array.values(), move |row| between(array.value_offsets(), row))?
        }
        DataType::ListView(item) => {
            let array = array.as_list_view::<i32>();
            list(item, array.values(), move |row| sized(array.value_offset(row), array.value_size(row)))?
        }
        DataType::LargeListView(item) => {
            let array = array.as_list_view::<i64>();
            list(item, array.values(), move |row| sized(array.value_offset(row), array.value_size(row)))?
        }
        &DataType::FixedSizeList(ref item, size) => {
            list(item, array.as_fixed_size_list().values(), move |row| {
                sized(row as i64 * i64::from(size), size.into())
            })?
        }
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns()).map(|(field, column)| {
                let mut key = Vec::new();
                write_scalar(Value::String(field.name()), &mut key)?;
                key.push(b':');
                Ok((key, Printer::new(field, column, Style::Json)?))
            });
            let members = members.collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                enclose(*b"{}", &members, out, |(key, printer), out| {
                    out.extend_from_slice(key);
                    printer.print_json(row, out)
                })
            })
        }
        DataType::Map(..) => {
            let array = array.as_map();
            let (key, value) = array.entries_fields();
            let keys = Printer::new(key, array.keys(), Style::Plain)?;
            let values = Printer::new(value, array.values(), Style::Json)?;
            Box::new(move |row, out| {
                enclose(*b"{}", between(array.value_offsets(), row), out, |entry, out| {
                    let mut key = Vec::new();
                    keys.print_json(entry, &mut key)?;
                    write_scalar(Value::String(&String::from_utf8_lossy(&key)), out)?;
                    out.push(b':');
                    values.print_json(entry, out)
                })
            })
        }
        DataType::Union(fields, _) => {
            let array = array.as_union();
            let members =
                fields.iter().map(|(id, field)| Ok((id, Printer::new(field, array.child(id), style)?)));
            let members = members.collect::<Result<std::collections::HashMap<_, _>>>()?;
            Box::new(move |row, out| members[&array.type_id(row)].print_json(array.value_offset(row), out))
        }
        DataType::Dictionary(..) => {
            let array = array.as_any_dictionary();
            let values = print(field, array.values(), style)?;
            let codes = if array.values().is_empty() { Vec::new() } else { array.normalized_keys() };
            Box::new(move |row, out| values(codes[row], out))
        }
        DataType::RunEndEncoded(_, values) => downcast_run_array!(
            array => {
                let values = print(values, array.values(), style)?;
                Box::new(move |row, out| values(array.get_physical_index(row), out))
            },
            other => return Err(Error::Invalid(format!("cannot print {other}")))
        ),
        data_type => {
            let quote = if data_type.is_numeric() || *data_type == DataType::Boolean { b"" } else { quote };
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(false))?;
            let name = field.name().clone();
            Box::new(move |row, out| {
                out.extend_from_slice(quote);
                let printed = formatter.value(row).write(&mut Text(out));
                printed
                    .map_err(|error| Error::Invalid(format!("cannot print a value of {name:?}: {error}")))?;
                Ok(out.write_all(quote)?)
            })
        }
    })
}

fn string<'a>(value: impl Fn(usize) -> &'a str + 'a, style: Style) -> Print<'a> {
    match style {
        Style::Json => Box::new(move |row, out| write_scalar(Value::String(value(row)), out)),
        Style::Plain => Box::new(move |row, out| Ok(out.write_all(value(row).as_bytes())?)),
    }
}

fn between<O: ArrowNativeType>(offsets: &[O], row: usize) -> Range<usize> {
    offsets[row].as_usize()..offsets[row + 1].as_usize()
}

fn sized<O: ArrowNativeType>(offset: O, size: O) -> Range<usize> {
    offset.as_usize()..offset.as_usize() + size.as_usize()
}

fn list<'a>(
    item: &Field,
    items: &'a dyn Array,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<Print<'a>> {
    let items = Printer::new(item, items, Style::Json)?;
    Ok(Box::new(move |row, out| enclose(*b"[]", range(row), out, |item, out| items.print_json(item, out))))
}

/// Prints `members` between brackets, with commas.
fn enclose<T>(
    [open, close]: [u8; 2],
    members: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    print: impl Fn(T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, member) in members.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        print(member, out)?;
    }
    out.push(close);
    Ok(())
}
