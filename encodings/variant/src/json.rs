//! Whole columns between JSON text and Variant.

use std::ops::Range;

use vortex_array::{Array, DType, Kind, Physical, Result, ensure, parallel};

use crate::binary::{Encoder, Metadata, Value, write_json};
use crate::builder::{StringColumn, VariantBuilder};
use crate::tree::{Need, Query};

/// The rows that one thread converts at a time.
const TASK_ROWS: usize = 16_384;

fn convert(
    dtype: &DType,
    len: usize,
    task: impl Fn(Range<usize>) -> Result<Array> + Send + Sync,
) -> Result<Array> {
    let tasks = (0..len).step_by(TASK_ROWS).map(|start| start..len.min(start + TASK_ROWS));
    Array::chunked(dtype, parallel::run(len > TASK_ROWS, || parallel::map(tasks, task))?)
}

/// Parses each string as one JSON document. Nulls stay null. An error names the line, counting rows from one.
pub fn from_json(strings: &Array) -> Result<Array> {
    let (dtype, nullable) = (strings.dtype(), strings.dtype().is_nullable());
    if *dtype == DType::NULL {
        return Ok(Array::null(&DType::new(Kind::Variant, true), strings.len()));
    }
    ensure!(dtype.physical() == Physical::Bytes, Invalid, "JSON must be text, not {dtype}");
    convert(&DType::new(Kind::Variant, nullable), strings.len(), |rows| {
        let part = strings.slice(rows.clone())?;
        let (texts, valid) = (part.strings()?, part.validity(part.all())?);
        let mut variants = VariantBuilder::with_capacity(rows.len());
        for (position, text) in texts.iter().enumerate() {
            let is_valid = valid.as_ref().is_none_or(|valid| valid.value(position));
            let pushed = if is_valid { variants.push_json(text) } else { variants.push_null() };
            pushed.map_err(|error| error.at(format_args!("line {}", rows.start + position + 1)))?;
        }
        variants.finish_as(nullable)
    })
}

/// Prints each Variant as compact JSON; see [`write_json`]. A null row stays null, and a Variant null is `null`.
pub fn to_json(variants: &Array) -> Result<Array> {
    let query = Query::new(variants, &[], Need::Whole)?;
    let dtype = DType::UTF8.with_nullable(variants.dtype().is_nullable());
    convert(&dtype, variants.len(), |rows| {
        let (mut texts, mut encoder, mut json) =
            (StringColumn::new(dtype.clone(), rows.len()), Encoder::default(), Vec::new());
        query.for_each_row(variants, rows.clone().into(), |place| {
            json.clear();
            if let Some(place) = place {
                let (metadata, value) = place.bytes(&mut encoder)?;
                write_json(&Metadata::read(metadata)?, Value::read(value)?, &mut json)?;
            }
            texts.push(&json)
        })?;
        texts.finish()?.with_validity(variants.validity(rows.into())?)
    })
}
