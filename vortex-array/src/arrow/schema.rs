//! Between Arrow's types and ours.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, FieldRef, IntervalUnit, TimeUnit};

use crate::{DType, Editions, Field, Kind, Member, PType, Result, Temporal, bail, ensure};

/// The name of Arrow's extension type for Variant.
pub const VARIANT_EXTENSION: &str = "arrow.parquet.variant";
/// The name of Arrow's extension type for UUIDs.
pub const UUID_EXTENSION: &str = "arrow.uuid";

/// How deep structs and lists may nest in a column. A map counts twice. The format's metadata allows little more.
pub const MAX_NESTING: usize = 26;

const NUMBERS: [DataType; 11] = {
    use DataType::*;
    [UInt8, UInt16, UInt32, UInt64, Int8, Int16, Int32, Int64, Float16, Float32, Float64]
};

/// Which of the types that editions added may be used.
#[derive(Clone, Copy)]
struct Allowed {
    /// Time zones, and decimals of more than 38 digits.
    zones_and_wide_decimals: bool,
    fixed_size_list: bool,
    map: bool,
    uuid: bool,
}

/// The type that holds an Arrow field's values under `editions`.
///
/// | Arrow | Stored as |
/// |---|---|
/// | dictionary, run-end | the values' type |
/// | duration, year-month interval | the integer |
/// | other intervals | a struct of their parts |
/// | fixed-size binary | binary; a UUID as `vortex.uuid` |
/// | union | a struct of the type ID and every member |
/// | a time zone given as an offset | UTC |
/// | any time zone, in `core2025.05.0`, whose oldest reader fails on them | UTC, without a zone |
/// | a repeated field name | the name with a number |
/// | map, fixed-size list, in editions without them | a list |
pub fn dtype_of(field: &ArrowField, editions: &Editions) -> Result<DType> {
    let allowed = Allowed {
        zones_and_wide_decimals: editions.oldest_reader() > 36,
        fixed_size_list: editions.allows_array("vortex.fixed_size_list"),
        map: editions.allows_array("vortex.map"),
        uuid: editions.allows(Member::Type, "vortex.uuid"),
    };
    convert(field, allowed, 0)
}

/// Whether [`dtype_of`] gives `dtype` for `field` under some edition.
pub fn holds(dtype: &DType, field: &ArrowField) -> bool {
    let by_age = (0..5).rev().map(|added| Allowed {
        zones_and_wide_decimals: added > 0,
        fixed_size_list: added > 1,
        map: added > 2,
        uuid: added > 3,
    });
    by_age.into_iter().any(|allowed| convert(field, allowed, 0).is_ok_and(|stored| stored == *dtype))
}

fn structure(fields: impl IntoIterator<Item = Result<Field>>) -> Result<DType> {
    let mut fields = fields.into_iter().collect::<Result<Vec<_>>>()?;
    let mut taken: HashSet<_> = fields.iter().map(|field| field.name.clone()).collect();
    if taken.len() < fields.len() {
        let mut seen = HashSet::new();
        for (index, field) in
            fields.iter_mut().enumerate().filter(|(_, field)| !seen.insert(field.name.clone()))
        {
            while !taken.insert(field.name.clone()) {
                field.name += &format!("_{index}");
            }
        }
    }
    Ok(DType::structure(fields))
}

fn convert(field: &ArrowField, allowed: Allowed, depth: usize) -> Result<DType> {
    ensure!(
        depth <= MAX_NESTING + 1,
        TooLarge,
        "field '{}' is nested more than {MAX_NESTING} deep",
        field.name()
    );
    let child = |field: &ArrowField| convert(field, allowed, depth + 1);
    let named = |field: &FieldRef| Ok(Field::new(field.name(), child(field)?));
    let parts = |parts: &[(&str, PType)]| {
        DType::structure(parts.iter().map(|&(name, ptype)| Field::new(name, ptype.into())))
    };
    let dtype = match field.data_type() {
        DataType::Struct(_) if field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            DType::new(Kind::Variant, false)
        }
        DataType::Null => DType::NULL,
        DataType::Boolean => DType::BOOL,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => DType::UTF8,
        DataType::FixedSizeBinary(16)
            if allowed.uuid && field.extension_type_name() == Some(UUID_EXTENSION) =>
        {
            DType::extension(
                "vortex.uuid",
                DType::new(Kind::FixedSizeList(Arc::new(PType::U8.into()), 16), false),
                vec![],
            )
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            DType::BINARY
        }
        DataType::Decimal256(39.., _) if !allowed.zones_and_wide_decimals => {
            bail!(
                Unsupported,
                "field '{}' needs edition core2025.06.0: older readers stop at 38 digits",
                field.name()
            )
        }
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => DType::decimal(*precision, *scale)?,
        DataType::Date32 => Temporal::Days.into(),
        DataType::Date64 => Temporal::DateMillis.into(),
        DataType::Time32(unit @ (TimeUnit::Second | TimeUnit::Millisecond))
        | DataType::Time64(unit @ (TimeUnit::Microsecond | TimeUnit::Nanosecond)) => {
            Temporal::Time(*unit).into()
        }
        DataType::Timestamp(unit, zone) => {
            // The reference implementation knows zones only by name.
            let is_name =
                |zone: &Arc<str>| zone.len() < 256 && zone.starts_with(|c: char| c.is_ascii_alphabetic());
            let zone = zone.clone().filter(|zone| !zone.is_empty() && allowed.zones_and_wide_decimals);
            Temporal::Timestamp(*unit, zone.map(|zone| if is_name(&zone) { zone } else { "UTC".into() }))
                .into()
        }
        DataType::Duration(_) => PType::I64.into(),
        DataType::Interval(IntervalUnit::YearMonth) => PType::I32.into(),
        DataType::Interval(IntervalUnit::DayTime) => {
            parts(&[("days", PType::I32), ("milliseconds", PType::I32)])
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            parts(&[("months", PType::I32), ("days", PType::I32), ("nanoseconds", PType::I64)])
        }
        DataType::FixedSizeList(element, size @ 0..) if allowed.fixed_size_list => {
            DType::new(Kind::FixedSizeList(child(element)?.into(), *size as u32), false)
        }
        DataType::Map(entry, sorted) => match child(entry)?.fields() {
            Some([key, value]) => {
                let map = DType::map(key.dtype.with_nullable(false), value.dtype.clone(), *sorted);
                if let (false, Some(entry)) = (allowed.map, map.element()) {
                    DType::list(entry.clone())
                } else {
                    map
                }
            }
            _ => bail!(Invalid, "the entries of map '{}' are not a key and a value", field.name()),
        },
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, 0..) => DType::list(child(element)?),
        DataType::Struct(fields) => structure(fields.iter().map(named))?,
        DataType::Union(members, _) => {
            let members = members
                .iter()
                .map(|(_, member)| Ok(Field::new(member.name(), child(member)?.with_nullable(true))));
            return structure([Ok(Field::new("type_id", PType::I8.into()))].into_iter().chain(members));
        }
        DataType::Dictionary(_, values) => child(&ArrowField::new("", (**values).clone(), true))?,
        DataType::RunEndEncoded(_, values) => return Ok(child(values)?.with_nullable(true)),
        other => match NUMBERS.iter().position(|number| number == other) {
            Some(index) => PType::ALL[index].into(),
            None => bail!(Invalid, "field '{}' has the malformed type {other}", field.name()),
        },
    };
    Ok(dtype.with_nullable(field.is_nullable()))
}

/// The Arrow field that values of `dtype` become when no other is asked for.
pub fn field_of(name: &str, dtype: &DType) -> ArrowField {
    let element = |element: &DType| Arc::new(field_of("item", element));
    let fields = || {
        dtype.fields().unwrap_or_default().iter().map(|field| field_of(&field.name, &field.dtype)).collect()
    };
    let tagged = |field: ArrowField, extension: &str| {
        field.with_metadata([("ARROW:extension:name", extension), ("ARROW:extension:metadata", "")])
    };
    let field = |data_type| ArrowField::new(name, data_type, dtype.is_nullable());
    field(match dtype.kind() {
        Kind::Null => DataType::Null,
        Kind::Bool => DataType::Boolean,
        Kind::Primitive(ptype) => NUMBERS[*ptype as usize].clone(),
        Kind::Decimal(precision @ ..=38, scale) => DataType::Decimal128(*precision, *scale),
        Kind::Decimal(precision, scale) => DataType::Decimal256(*precision, *scale),
        Kind::Utf8 => DataType::Utf8,
        Kind::Binary => DataType::Binary,
        Kind::Struct(_) => DataType::Struct(fields()),
        Kind::List(item) => DataType::List(element(item)),
        Kind::FixedSizeList(item, size) => DataType::FixedSizeList(element(item), *size as i32),
        Kind::Map(entry, sorted) => DataType::Map(field_of("entries", entry).into(), *sorted),
        Kind::Variant => return tagged(field(DataType::Struct(fields())), VARIANT_EXTENSION),
        Kind::Extension(ext) => match (dtype.temporal(), ext.id.as_str(), &ext.metadata[..]) {
            (Some(Temporal::Days), ..) => DataType::Date32,
            (Some(Temporal::DateMillis), ..) => DataType::Date64,
            (Some(Temporal::Time(unit)), ..) if dtype.width() == 4 => DataType::Time32(unit),
            (Some(Temporal::Time(unit)), ..) => DataType::Time64(unit),
            (Some(Temporal::Timestamp(unit, zone)), ..) => DataType::Timestamp(unit, zone),
            (_, "vortex.duration", &[unit @ 0..4]) => {
                DataType::Duration(crate::dtype::UNITS[usize::from(unit)])
            }
            (_, "vortex.uuid", _) => return tagged(field(DataType::FixedSizeBinary(16)), UUID_EXTENSION),
            (_, "vortex.json", _) => return tagged(field_of(name, &ext.storage), "arrow.json"),
            _ => return field_of(name, &ext.storage),
        },
    })
}

/// `field` as its values come back: unchanged, except that a shredded Variant returns unshredded.
pub fn exported_field(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(parts) if field.extension_type_name() == Some(VARIANT_EXTENSION) => {
            match parts.iter().map(|part| part.name()).eq(["metadata", "value"]) {
                true => return field.clone(),
                false => field_of("", &DType::new(Kind::Variant, true)).data_type().clone(),
            }
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(exported_field).collect()),
        DataType::List(element) => DataType::List(exported_field(element)),
        DataType::LargeList(element) => DataType::LargeList(exported_field(element)),
        DataType::ListView(element) => DataType::ListView(exported_field(element)),
        DataType::LargeListView(element) => DataType::LargeListView(exported_field(element)),
        DataType::FixedSizeList(element, size) => DataType::FixedSizeList(exported_field(element), *size),
        DataType::Map(entry, sorted) => DataType::Map(exported_field(entry), *sorted),
        _ => return field.clone(),
    };
    Arc::new((**field).clone().with_data_type(data_type))
}
