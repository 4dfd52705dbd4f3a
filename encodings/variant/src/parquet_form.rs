//! Parquet's layout of a shredded Variant, which wraps each field and element in a `{value, typed_value}` group.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef};
use arrow_schema::{DataType, Field as ArrowField};
use vortex_array::arrow::dtype_of;
use vortex_array::{
    Array, BooleanBuffer, DType, Editions, Field, Kind, Registry, Result, Values, bail, both_valid, ensure,
    err, uniform_bits,
};

use crate::leaf::{Type, uuid_dtype};
use crate::{ParquetVariant, Step, Variant, check_rows};

/// The most structs and lists inside an imported `typed_value`; each level of the Variant takes two.
const MAX_IMPORTED_DEPTH: usize = 128;

/// An error unless `dtype` is that of a `typed_value`.
pub(crate) fn check_shape(dtype: &DType) -> Result<()> {
    if !matches!(dtype.kind(), Kind::Struct(_) | Kind::List(_)) {
        return Type::of_shredded(dtype).map(drop);
    }
    dtype.children().try_for_each(|group| match group.kind() {
        Kind::Struct(parts) => {
            parts.iter().try_for_each(|part| match (part.name.as_str(), part.dtype.kind()) {
                ("value", Kind::Binary) => Ok(()),
                ("typed_value", _) => check_shape(&part.dtype),
                (name, _) => {
                    bail!(Invalid, "a shredded Variant has the unknown part {name:?} of type {}", part.dtype)
                }
            })
        }
        _ => bail!(Invalid, "a shredded field or element is {group}, not a group of value and typed_value"),
    })
}

/// The canonical tree of a `typed_value`. While `steps` last, fields off that path are left out.
pub(crate) fn unwrap_groups(typed: &Array, metadata: &Array, steps: &[Step]) -> Result<Array> {
    let rest = steps.get(1..).unwrap_or_default();
    let unwrapped = match typed.dtype().kind() {
        Kind::Struct(fields) => {
            let is_wanted = |name: &str| steps.first().is_none_or(|step| step.is_key(name));
            let groups =
                fields.iter().zip(typed.nested()?.children).filter(|(field, _)| is_wanted(&field.name));
            let fields =
                groups.map(|(field, group)| Ok((field.name.clone(), unwrap_group(&group, metadata, rest)?)));
            Array::from_fields(typed.len(), fields.collect::<Result<Vec<_>>>()?)?
        }
        Kind::List(_) => {
            let lists = typed.nested()?;
            let offsets = lists.offsets.ok_or_else(|| err!(Corrupt, "a list without offsets"))?;
            crate::tree::check_element_count(lists.children[0].len())?;
            let sizes = offsets.windows(2).map(|ends| (ends[1] - ends[0]) as usize);
            let owners: Values<_> =
                sizes.enumerate().flat_map(|(row, size)| std::iter::repeat_n(row, size)).collect();
            let elements = unwrap_group(&lists.children[0], &metadata.take_shared(&owners)?, rest)?;
            Array::from_children(
                &DType::list(elements.dtype().clone()),
                typed.len(),
                vec![elements],
                Some(offsets.into()),
            )?
        }
        _ => return Ok(typed.clone()),
    };
    unwrapped.with_validity(typed.validity(typed.all())?)
}

/// A group's typed subtree, inside a Variant if the group has leftovers. It is null where both parts are.
fn unwrap_group(group: &Array, metadata: &Array, steps: &[Step]) -> Result<Array> {
    let part = |name| {
        let index = group.dtype().fields().unwrap_or_default().iter().position(|part| part.name == name);
        index.map(|index| group.field(index)).transpose()
    };
    let present = |part: &Option<Array>| -> Result<BooleanBuffer> {
        let valid = part.as_ref().map(|part| part.validity(part.all())).transpose()?.flatten();
        Ok(valid.unwrap_or_else(|| uniform_bits(part.is_some(), group.len())))
    };
    let (value, typed) = (part("value")?, part("typed_value")?);
    let (has_value, has_typed) = (present(&value)?, present(&typed)?);
    let dtype = DType::new(Kind::Variant, true);
    match typed.map(|typed| unwrap_groups(&typed, metadata, steps)).transpose()? {
        typed if has_value.has_true() => {
            let core_storage = ParquetVariant::try_new(&dtype, metadata.clone(), value, None)?;
            Variant::try_new(core_storage.mask((&has_value | &has_typed).into())?, typed)
        }
        typed => Ok(typed.unwrap_or_else(|| Array::null(&dtype, group.len()))),
    }
}

/// Imports Arrow's `arrow.parquet.variant`, shredded or not, and checks the rows that are `live`.
pub(crate) fn import(
    registry: &Registry,
    array: &ArrayRef,
    dtype: &DType,
    live: Option<&BooleanBuffer>,
) -> Result<Array> {
    let parts =
        array.as_struct_opt().ok_or_else(|| err!(Invalid, "a Variant cannot be {}", array.data_type()))?;
    let valid = both_valid(live.cloned(), parts.nulls().map(|nulls| nulls.inner().clone()));
    let valid = valid.filter(BooleanBuffer::has_false);
    let editions = registry.all_editions()?;
    let part = |name| {
        let import = |column: &ArrayRef| {
            let dtype = nullable_dtype(column.data_type(), &editions, 0)?;
            let is_bytes = *dtype.kind() == Kind::Binary;
            ensure!(
                is_bytes || name == "typed_value",
                Invalid,
                "a Variant's {name} must be binary, not {dtype}"
            );
            Array::from_arrow(registry, column, &dtype)?.with_validity(valid.clone())
        };
        parts.column_by_name(name).map(import).transpose()
    };
    let metadata = part("metadata")?.ok_or_else(|| err!(Invalid, "a Variant has no metadata"))?;
    ensure!(metadata.validity(metadata.all())? == valid, Invalid, "a Variant's metadata is null");
    let metadata = without_nulls(&metadata)?;
    let imported = match (part("value")?, part("typed_value")?) {
        (Some(value), None)
            if value.validity(value.all())? == valid && (dtype.is_nullable() || valid.is_none()) =>
        {
            ParquetVariant::try_new(dtype, metadata, Some(without_nulls(&value)?), None)?
        }
        (value, Some(typed)) => {
            check_shape(typed.dtype())?;
            let shredded = unwrap_groups(&typed, &metadata, &[])?;
            let value = value.unwrap_or_else(|| Array::null(&DType::BINARY.with_nullable(true), array.len()));
            Variant::try_new(ParquetVariant::try_new(dtype, metadata, Some(value), None)?, Some(shredded))?
        }
        (value, None) => ParquetVariant::try_new(dtype, metadata, value, None)?,
    };
    let masked = imported.with_validity(valid)?;
    check_rows(&masked).map_err(crate::invalid)?;
    Ok(if dtype.is_nullable() { masked } else { imported })
}

/// The same bytes under the non-nullable type.
fn without_nulls(bytes: &Array) -> Result<Array> {
    match bytes.map_beneath(&without_nulls)? {
        Some(chunked) if !chunked.dtype().is_nullable() => Ok(chunked),
        _ => Array::from_strings(&DType::BINARY, bytes.strings()?),
    }
}

/// The type of one part of a Variant. Writers differ in which groups they declare required, so none is.
fn nullable_dtype(data_type: &DataType, editions: &Editions, depth: usize) -> Result<DType> {
    ensure!(
        depth <= MAX_IMPORTED_DEPTH,
        TooLarge,
        "a Variant is shredded over {} deep",
        MAX_IMPORTED_DEPTH / 2
    );
    let child = |field: &ArrowField| nullable_dtype(field.data_type(), editions, depth + 1);
    let dtype = match data_type {
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| Ok(Field::new(field.name(), child(field)?)));
            DType::structure(fields.collect::<Result<Vec<_>>>()?)
        }
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element) => DType::list(child(element)?),
        DataType::FixedSizeBinary(16) => uuid_dtype(),
        DataType::FixedSizeBinary(_) | DataType::Duration(_) | DataType::Interval(_) => {
            bail!(Invalid, "a Variant cannot be shredded as {data_type}")
        }
        other => dtype_of(&ArrowField::new("", other.clone(), true), editions)?,
    };
    Ok(dtype.with_nullable(true))
}
