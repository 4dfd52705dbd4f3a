//! Whole columns between JSON text and Variant.

use vortex_array::{Array, DType, Physical, Result, ensure};

use crate::binary::{Encoder, Metadata, Value, write_json};
use crate::builder::{StringColumn, VariantBuilder};
use crate::tree::{Need, Query};

/// Parses each string as one JSON document. Nulls stay null. An error names the line, counting rows from one.
pub fn from_json(strings: &Array) -> Result<Array> {
    let dtype = strings.dtype();
    let is_text = dtype.physical() == Physical::Bytes || *dtype == DType::NULL;
    ensure!(is_text, Invalid, "JSON must be text, not {dtype}");
    let mut variants = VariantBuilder::default();
    for block in strings.all().blocks() {
        let part = strings.slice(block.clone())?;
        let valid = part.validity(part.all())?;
        let texts = (*dtype != DType::NULL).then(|| part.strings()).transpose()?;
        for (position, row) in block.enumerate() {
            match texts.as_ref().filter(|_| valid.as_ref().is_none_or(|valid| valid.value(position))) {
                Some(texts) => variants.push_json(texts.get(position)),
                None => variants.push_null(),
            }
            .map_err(|error| error.at(format_args!("line {}", row + 1)))?;
        }
    }
    variants.finish_as(dtype.is_nullable())
}

/// Prints each Variant as compact JSON; see [`write_json`]. A null row stays null, and a Variant null is `null`.
pub fn to_json(variants: &Array) -> Result<Array> {
    let query = Query::new(variants, &[], Need::Whole)?;
    let mut texts = StringColumn::new(DType::UTF8.with_nullable(variants.dtype().is_nullable()));
    let (mut encoder, mut json) = (Encoder::default(), Vec::new());
    query.for_each_row(variants, variants.all(), |place| {
        json.clear();
        if let Some(place) = place {
            let (metadata, value) = place.bytes(&mut encoder)?;
            write_json(&Metadata::read(metadata)?, Value::read(value)?, &mut json)?;
        }
        texts.push(&json)
    })?;
    texts.finish()?.with_validity(variants.validity(variants.all())?)
}
