//! The check of every row that importing makes, and that a file gets on request.

use vortex_array::{Array, DType, Error, Kind, Result};

use crate::binary::{Encoder, Kinds, List, Malformed, Metadata, Value, check_next_key, deeper};
use crate::place::{Place, Raw};
use crate::tree::{Content, Need, Node, Query};

/// Checks every Variant in `array`, which may be of any type: that its bytes are well-formed, and that where a
/// value is both shredded and raw, the two agree. An error names the row.
pub fn check_rows(array: &Array) -> Result<()> {
    if *array.dtype().kind() == Kind::Variant {
        let mut done = 0;
        return Query::new(array, &[], Need::Whole)?.for_each_block(array, array.all(), &mut |root, len| {
            for row in 0..len {
                let checked = Place::at(Some(root), row, None).map_or(Ok(()), |place| match &root.content {
                    Content::Variant { raw: Some(raw), .. } if raw.is_filler(row) => {
                        Err(Malformed("a value is empty"))
                    }
                    _ => check_value(place, 0),
                });
                checked.map_err(|fault| Error::from(fault).at(format_args!("row {}", done + row)))?;
            }
            done += len;
            Ok(check_promises(root, len, false)?)
        });
    }
    if !holds_variant(array.dtype()) {
        return Ok(());
    }
    let live =
        array.validity(array.all())?.map_or_else(|| Ok(array.clone()), |valid| array.filter(&valid))?;
    live.nested()?.children.iter().try_for_each(check_rows)
}

fn holds_variant(dtype: &DType) -> bool {
    *dtype.kind() == Kind::Variant || dtype.children().any(holds_variant)
}

const CONFLICT: Malformed = Malformed("the shredded value conflicts with the raw one");

fn check_value(place: Place, depth: usize) -> Result<(), Malformed> {
    let (content, row, raw) = match place {
        Place::Raw(raw) => return Value::read(raw.value)?.validate_at(&Metadata::read(raw.metadata)?, depth),
        Place::Typed(content, row, raw) => (content, row, raw),
    };
    match content {
        Content::Object(fields) => {
            if raw.is_some_and(|raw| !Kinds::of(raw.value).meets(Kinds::OBJECT)) {
                return Err(CONFLICT);
            }
            let (depth, mut previous) = (deeper(depth)?, None);
            Place::for_each_field(fields, row, raw, |key, field| {
                check_next_key(previous.replace(key), key)?;
                check_value(field, depth)
            })
        }
        Content::List(offsets, elements) => {
            let (depth, rows) = (deeper(depth)?, offsets[row]..offsets[row + 1]);
            if let Some(raw) = raw
                && List::try_read(raw.value)?.is_none_or(|list| list.len() != rows.len())
            {
                return Err(CONFLICT);
            }
            Place::for_each_element(elements, rows, raw, |element| check_value(element, depth))
        }
        _ => {
            let value = place.scalar()?;
            raw.map_or(Ok(()), |raw| check_same(value, raw))
        }
    }
}

fn check_same(scalar: Value, raw: Raw) -> Result<(), Malformed> {
    let (metadata, [mut a, mut b]) = (Metadata::read(raw.metadata)?, <[Encoder; 2]>::default());
    let same = a.encode(&metadata, scalar)? == b.encode(&metadata, Value::read(raw.value)?)?;
    if same { Ok(()) } else { Err(CONFLICT) }
}

/// Checks what the writer promised of leftovers and nulls, on the strength of which reads skip them.
fn check_promises(node: &Node, len: usize, is_promised: bool) -> Result<(), Malformed> {
    const BROKEN: Malformed = Malformed("the shredded tree is not as its node describes it");
    let check_child = |child: &Node, is_promised: bool| {
        let is_exposed = is_promised
            && node.valid.as_ref().is_some_and(|valid| {
                child.valid.as_ref().map_or(valid.has_false(), |own| (own & &!valid).has_true())
            });
        if is_exposed { Err(BROKEN) } else { check_promises(child, len, is_promised) }
    };
    match &node.content {
        Content::Object(fields) => fields.iter().try_for_each(|(_, field)| check_child(field, is_promised)),
        Content::List(offsets, elements) => check_promises(elements, offsets[len] as usize, false),
        Content::Variant { raw, typed: Some(typed), leftovers } => {
            if let (Some(raw), Some(kinds)) = (raw, leftovers) {
                for raw in (0..len).filter_map(|row| raw.get(row)) {
                    if !Kinds::of(raw.value).meets(*kinds) || holds_shredded_key(raw, typed)? {
                        return Err(BROKEN);
                    }
                }
            }
            if is_promised {
                check_child(typed, true)
            } else {
                check_promises(typed, len, leftovers.is_some())
            }
        }
        _ => Ok(()),
    }
}

fn holds_shredded_key(raw: Raw, typed: &Node) -> Result<bool, Malformed> {
    let (Content::Object(fields), Value::Object(object)) = (&typed.content, Value::read(raw.value)?) else {
        return Ok(false);
    };
    object.fields(&Metadata::read(raw.metadata)?).try_fold(false, |found, field| {
        let key = field?.key;
        Ok(found || fields.binary_search_by(|(name, _)| name.as_bytes().cmp(key)).is_ok())
    })
}
