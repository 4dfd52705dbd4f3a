//! Reading one path of every row.

use vortex_array::simd::ascends;
use vortex_array::{Array, BooleanBuffer, DType, Kind, Result, Rows, Scalar, bail};

use crate::binary::{Encoder, Value};
use crate::bounded::Bounded;
use crate::leaf::{LeafBuilder, Type};
use crate::place::Place;
use crate::tree::{Need, Query, for_each_chunk, peel, stored_parts, with_fields};
use crate::{Path, Variant, VariantBuilder};

/// What [`get`] offers to [`vortex_array::Encoding::compute`], for an encoding of Variants to answer directly.
#[derive(Clone, Debug)]
pub struct VariantGet {
    /// The path to read.
    pub path: Path,
    /// The nullable type of the result, which may be Variant.
    pub dtype: DType,
}

/// The value at `path` in each row, cast to `dtype`, or as a Variant if there is none. The result is nullable.
///
/// With a type, a null row, a missing path, a Variant null and a value that does not cast are all null. Without
/// one, a Variant null stays a Variant null. A path that is wholly shredded under `dtype` is not copied or read.
///
/// ```
/// use vortex_array::{Array, DType, PType, Scalar};
///
/// let json = Array::from_strings(&DType::UTF8, [r#"{"a": [2.0]}"#, r#"{"a": ["2"]}"#].iter().collect())?;
/// let variants = vortex_variant::from_json(&json)?;
/// let numbers = vortex_variant::get(&variants, &"$.a[0]".parse()?, Some(&PType::I64.into()))?;
/// assert_eq!([numbers.scalar_at(0)?, numbers.scalar_at(1)?], [Scalar::Int(2), Scalar::Null]);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub fn get(variants: &Array, path: &Path, dtype: Option<&DType>) -> Result<Array> {
    let result_type = dtype.unwrap_or(variants.dtype()).with_nullable(true);
    let function = VariantGet { path: path.clone(), dtype: result_type };
    if !variants.is_empty()
        && let Some(direct) =
            peel(variants, variants.all(), |node, rows| node.encoding().compute(node, &function, rows))?
    {
        direct.expect(&function.dtype, variants.len())?;
        return direct.with_validity(variants.validity(variants.all())?);
    }
    let Some(dtype) = dtype.filter(|dtype| *dtype.kind() != Kind::Variant) else {
        let query = Query::new(variants, &path.0, Need::Whole)?;
        return if path.0.is_empty() {
            Ok(variants.nullable())
        } else {
            whole_values(&query, variants, variants.all())
        };
    };
    let dtype = &dtype.with_nullable(true);
    let query = Query::new(variants, &path.0, Need::Scalar(Type::of_dtype(dtype)?))?;
    let valid = variants.validity(variants.all())?;
    let values = peel(variants, variants.all(), |node, rows| match rows {
        // Shuffled rows would cut the chunks into pieces of one row each.
        Rows::Indices(shuffled) if valid.is_none() && !ascends(shuffled) => {
            let mut sorted = shuffled.to_vec();
            sorted.sort_unstable();
            let positions: Vec<_> =
                shuffled.iter().map(|row| sorted.partition_point(|other| other < row)).collect();
            scalars(query, node, Rows::Indices(&sorted), None, dtype)?.take(&positions)
        }
        _ => scalars(query, node, rows, valid.as_ref(), dtype),
    })?;
    values.with_validity(valid)
}

/// As [`get`], but a value that is present, is not a Variant null and does not cast is an error.
pub fn get_strict(variants: &Array, path: &Path, dtype: &DType) -> Result<Array> {
    let values = get(variants, path, Some(dtype))?;
    let Some(valid) = values.validity(values.all())? else { return Ok(values) };
    let suspects = variants.filter(&!&valid)?;
    let types = type_of(&suspects, path)?.strings()?;
    if let Some(row) = types.iter().position(|name| !matches!(name, b"" | b"null")) {
        let json = crate::to_json(&get(&suspects.slice(row..row + 1)?, path, None)?)?.scalar_at(0)?;
        let json = if let Scalar::Bytes(json) = &json { String::from_utf8_lossy(json) } else { "".into() };
        let (name, dtype) = (String::from_utf8_lossy(types.get(row)), dtype.with_nullable(false));
        bail!(Invalid, "the {name} {json:.60} at {path} cannot be cast to {dtype}");
    }
    Ok(values)
}

/// Whether each row has a value at `path`, a Variant null included. A null row gives null.
pub fn exists(variants: &Array, path: &Path) -> Result<Array> {
    let mut found = vortex_array::bit_builder(variants.len())?;
    Query::new(variants, &path.0, Need::Type)?.for_each_row(variants, variants.all(), |place| {
        found.append(place.is_some());
        Ok(())
    })?;
    Array::from(found.build()).nullable().with_validity(variants.validity(variants.all())?)
}

/// The name of the type of each row's value at `path`; see [`Value::type_name`]. Null where there is no value.
pub fn type_of(variants: &Array, path: &Path) -> Result<Array> {
    let mut names = LeafBuilder::new(&DType::UTF8, variants.len())?;
    Query::new(variants, &path.0, Need::Type)?.for_each_row(variants, variants.all(), |place| {
        names.push(place.map(Place::type_name).transpose()?.map_or(Value::Null, Value::String)).map(drop)
    })?;
    names.finish()
}

/// The unshredded values that `query` finds in `rows`.
pub(crate) fn whole_values(query: &Query, variants: &Array, rows: Rows) -> Result<Array> {
    let (mut values, mut encoder) = (VariantBuilder::with_capacity(rows.len()), Encoder::default());
    query.for_each_row(variants, rows, |place| match place {
        Some(place) => place.bytes(&mut encoder).map(|(metadata, value)| values.push(metadata, value))?,
        None => values.push_null(),
    })?;
    values.finish()
}

/// The scalars that `query` finds in `rows`. Those that are not `valid` are arbitrary, and their bytes unread.
fn scalars(
    query: Query,
    variants: &Array,
    rows: Rows,
    valid: Option<&BooleanBuffer>,
    dtype: &DType,
) -> Result<Array> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for_each_chunk(variants, rows, &mut |chunk, rows| {
        let valid = valid.map(|valid| valid.slice(done, rows.len()));
        done += rows.len();
        pieces.push(match shredded_column(query, chunk, rows, dtype, true)? {
            Some(Shredded { column, is_complete })
                if is_complete || column.validity(column.all())?.is_none() =>
            {
                column
            }
            _ => {
                let mut column = LeafBuilder::new(dtype, rows.len())?;
                let chunk = chunk.select(rows)?.with_validity(valid)?;
                query.for_each_row(&chunk, chunk.all(), |place| match place {
                    Some(Place::Raw(raw)) => column.push_raw(raw.value, true).map(drop),
                    _ => column.push(place.map_or(Ok(Value::Null), Place::scalar)?).map(drop),
                })?;
                column.finish()?
            }
        });
        Ok(())
    })?;
    Array::chunked(dtype, pieces)
}

struct Shredded {
    column: Array,
    /// No raw bytes can supply a value where the column is null.
    is_complete: bool,
}

/// The leaf at the query's path, if it has type `dtype`, null wherever a node above it is. `nulls_handled` says that
/// those of `array` need no applying: the caller does that, or the writer has promised that the leaf has them.
fn shredded_column(
    query: Query,
    array: &Array,
    rows: Rows,
    dtype: &DType,
    nulls_handled: bool,
) -> Result<Option<Shredded>> {
    let found = match array.dtype().kind() {
        Kind::Variant => peel(array, rows, |node, rows| {
            let (Some(Variant { leftovers }), [core_storage, shredded]) = (node.downcast(), node.children())
            else {
                return Ok(None);
            };
            let found = shredded_column(query, shredded, rows, dtype, leftovers.is_some())?;
            let Some(Shredded { column, is_complete }) = found else { return Ok(None) };
            let has_leftovers = match leftovers {
                Some(kinds) => query.needs_leftovers(*kinds, shredded.dtype()),
                None => may_have_values(core_storage, rows)?,
            };
            Ok(Some(Shredded { column, is_complete: is_complete && !has_leftovers }))
        })?,
        Kind::Struct(fields) => {
            let index =
                query.steps.first().and_then(|step| fields.iter().position(|field| step.is_key(&field.name)));
            let Some(index) = index else { return Ok(None) };
            with_fields(array, rows, |children, rows| {
                shredded_column(query.rest(), &children[index], rows, dtype, nulls_handled)
            })?
        }
        _ if query.steps.is_empty() && array.dtype().with_nullable(true) == *dtype => {
            return Ok(Some(Shredded {
                column: Bounded::around(array.loaded()?).select(rows)?.nullable(),
                is_complete: true,
            }));
        }
        _ => None,
    };
    match found {
        Some(found) if !nulls_handled => {
            Ok(Some(Shredded { column: found.column.with_validity(array.validity(rows)?)?, ..found }))
        }
        found => Ok(found),
    }
}

fn may_have_values(core_storage: &Array, rows: Rows) -> Result<bool> {
    let Some([_, values]) = stored_parts(core_storage, rows)? else { return Ok(true) };
    Ok(values.validity(values.all())?.is_none_or(|valid| valid.has_true()))
}
