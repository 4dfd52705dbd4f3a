//! Finding runs, and deciding whether they pay.

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{Array, BufferMut, DType, Editions, Kind, PType, Result, set_rows, with_unsigned};

use crate::RunEnd;

/// Ends never repeat.
const NOT_FOR_ENDS: &[&str] = &["dictionary", "sparse", "rle"];
/// Neighbouring values differ.
const NOT_FOR_VALUES: &[&str] = &["rle"];

pub(crate) struct RunEndScheme;

/// Whether the editions' oldest reader can expand runs of this type. Decimals get runs beneath their digits.
pub(crate) fn is_readable(dtype: &DType, editions: &Editions) -> bool {
    match dtype.kind() {
        Kind::Bool | Kind::Primitive(_) => true,
        Kind::Utf8 | Kind::Binary => editions.oldest_reader() >= 84,
        _ => false,
    }
}

/// The ends and the values of the runs, both plain. Nulls form runs of their own.
fn split(input: &Input) -> Result<(Array, Array)> {
    let mut changes = input.changes()?.clone();
    if let Some(valid) = input.validity() {
        changes = &(&changes & valid) | &Array::from(valid.clone()).changes()?;
    }
    let mut bounds = BufferMut::filled(0, input.len().min(1));
    bounds.extend_from_slice(&set_rows(&changes));
    bounds.push(input.len());
    let (runs, bounds) = (bounds.len() - 1, bounds.freeze());
    let ends = with_unsigned!(PType::U64.narrowest(0, input.len() as i128), T => {
        bounds[1..].iter().map(|&end| end as T).collect::<BufferMut<T>>().into()
    });
    Ok((ends, input.array()?.take_shared(&bounds.slice(0..runs))?.decode_level()?))
}

impl RunEnd {
    /// The runs of `array`, with plain children.
    pub fn encode(array: &Array) -> Result<Array> {
        let (ends, values) = split(&Input::new(array)?)?;
        Self::try_new(ends, values, 0, array.len())
    }
}

/// Whether runs could be few enough: an end costs about a byte at best.
fn has_few_runs(input: &Input) -> Result<bool> {
    let value_bits = match input.int_bounds()? {
        Some((min, max)) => (max - min).max(1).ilog2() as usize + 1,
        None if *input.dtype().kind() == Kind::Bool => 1,
        None => 8,
    };
    Ok(input.order()?.runs * 8 <= input.len() * value_bits.min(5))
}

impl Scheme for RunEndScheme {
    fn name(&self) -> &'static str {
        "runend"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[crate::ID]
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        if !is_readable(input.dtype(), cascade.editions()) {
            return Ok(Estimate::Skip);
        }
        // Counting the runs of strings is slow, so a sample speaks for them.
        let judged = if input.dtype().width() == 0 && *input.dtype().kind() != Kind::Bool {
            input.sample()?
        } else {
            input
        };
        if !has_few_runs(judged)? {
            return Ok(Estimate::Skip);
        }
        // A sample would cut long runs and shrink their ends, so the real children are measured.
        let (ends, values) = split(input)?;
        // Two bits a run stand for the time that it takes to expand.
        let bytes = cascade.estimate(&ends, NOT_FOR_ENDS)? + ends.len() / 4;
        if bytes >= cascade.best_bytes() {
            return Ok(Estimate::Skip);
        }
        Ok(Estimate::Bytes(bytes + cascade.estimate(&values, NOT_FOR_VALUES)?))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if !is_readable(input.dtype(), cascade.editions()) {
            return Ok(None);
        }
        let (ends, values) = split(input)?;
        let ends = cascade.compress(0, &ends, NOT_FOR_ENDS)?;
        RunEnd::try_new(ends, cascade.compress(1, &values, NOT_FOR_VALUES)?, 0, input.len()).map(Some)
    }
}
