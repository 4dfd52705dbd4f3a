//! The short names of types, as users read and write them.

use std::str::FromStr;

use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::{DataType, Field, TimeUnit};

use crate::variant;

/// The type that a user asks for a column of text to have.
///
/// ```
/// # use vtx_formats::ColumnType;
/// assert_eq!("decimal(9, 2)".parse(), Ok(ColumnType::Arrow(arrow_schema::DataType::Decimal128(9, 2))));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnType {
    /// A type that Arrow can parse text into.
    Arrow(DataType),
    /// Variant, from JSON text.
    Variant,
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_ascii_lowercase().replace(' ', "");
        Ok(Self::Arrow(match name.as_str() {
            "variant" => return Ok(Self::Variant),
            "string" | "str" | "text" | "utf8" | "varchar" => DataType::Utf8,
            "bool" | "boolean" => DataType::Boolean,
            "int8" => DataType::Int8,
            "int16" => DataType::Int16,
            "int32" => DataType::Int32,
            "int64" | "int" => DataType::Int64,
            "uint8" => DataType::UInt8,
            "uint16" => DataType::UInt16,
            "uint32" => DataType::UInt32,
            "uint64" => DataType::UInt64,
            "float32" => DataType::Float32,
            "float64" | "float" | "double" => DataType::Float64,
            "date" => DataType::Date32,
            "time" => DataType::Time64(TimeUnit::Microsecond),
            "timestamp" => DataType::Timestamp(TimeUnit::Microsecond, None),
            "timestamptz" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            other => decimal(other).ok_or(
                "the types are string, bool, int8 to int64, uint8 to uint64, float32, float64, decimal(P,S), \
                 date, time, timestamp, timestamptz and variant",
            )?,
        }))
    }
}

fn decimal(name: &str) -> Option<DataType> {
    let (precision, scale) = name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
    let (precision, scale): (u8, u8) = (precision.parse().ok()?, scale.parse().ok()?);
    ((1..=38).contains(&precision) && scale <= precision)
        .then_some(DataType::Decimal128(precision, scale as i8))
}

/// Parses text as the type of `field`. The error is the first row that does not parse, and a message.
pub(crate) fn parse_as(text: &StringArray, field: &Field) -> Result<ArrayRef, (usize, String)> {
    let parsed = arrow_cast::cast(text, field.data_type()).map_err(|error| (0, error.to_string()))?;
    let is_time = matches!(field.data_type(), DataType::Time64(_));
    let floats = parsed.as_primitive_opt::<Float32Type>();
    if parsed.null_count() == text.null_count() && !is_time && floats.is_none() {
        return Ok(parsed);
    }
    // Arrow takes a bare number such as `1030` for that many microseconds, and `1e50` for an infinite `float32`.
    let is_refused = |row| {
        parsed.is_null(row)
            || is_time && !text.value(row).contains(':')
            || floats.is_some_and(|floats| floats.value(row).is_infinite())
                && text.value(row).contains(|character: char| character.is_ascii_digit())
    };
    let Some(row) = (0..text.len()).find(|&row| text.is_valid(row) && is_refused(row)) else {
        return Ok(parsed);
    };
    Err((
        row,
        format!(
            "{:?} in column {:?} is not a valid {}",
            excerpt(text.value(row)),
            field.name(),
            type_name(field)
        ),
    ))
}

/// The start of a value, for a message.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

/// A short name for a column's type, such as `list<timestamp[us, UTC]>`.
pub fn type_name(field: &Field) -> String {
    match field.extension_type_name() {
        _ if variant::is_variant(field) => "variant".into(),
        Some(extension) => extension.strip_prefix("arrow.").unwrap_or(extension).into(),
        None => data_type_name(field.data_type()),
    }
}

fn data_type_name(data_type: &DataType) -> String {
    use DataType::*;
    let unit = |unit: &TimeUnit| ["s", "ms", "us", "ns"][*unit as usize];
    let member = |field: &Field| format!("{}: {}", field.name(), type_name(field));
    let join = |names: &mut dyn Iterator<Item = String>| names.collect::<Vec<_>>().join(", ");
    match data_type {
        Boolean => "bool".into(),
        Utf8 | LargeUtf8 | Utf8View => "string".into(),
        Binary | LargeBinary | BinaryView => "binary".into(),
        FixedSizeBinary(size) => format!("binary[{size}]"),
        Date32 | Date64 => "date".into(),
        Time32(ticks) | Time64(ticks) => format!("time[{}]", unit(ticks)),
        Duration(ticks) => format!("duration[{}]", unit(ticks)),
        Timestamp(ticks, None) => format!("timestamp[{}]", unit(ticks)),
        Timestamp(ticks, Some(zone)) => format!("timestamp[{}, {zone}]", unit(ticks)),
        Interval(_) => "interval".into(),
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            format!("decimal({digits},{scale})")
        }
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            format!("list<{}>", type_name(item))
        }
        FixedSizeList(item, size) => format!("list<{}>[{size}]", type_name(item)),
        Struct(fields) => format!("struct<{}>", join(&mut fields.iter().map(|field| member(field)))),
        Union(fields, _) => format!("union<{}>", join(&mut fields.iter().map(|(_, field)| member(field)))),
        Map(entries, _) => match entries.data_type() {
            Struct(pair) => format!("map<{}>", join(&mut pair.iter().map(|field| type_name(field)))),
            _ => "map".into(),
        },
        Dictionary(_, values) => format!("dictionary<{}>", data_type_name(values)),
        RunEndEncoded(_, values) => format!("runs<{}>", type_name(values)),
        other => other.to_string().to_lowercase(),
    }
}
