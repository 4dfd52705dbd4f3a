//! The compression schemes.

use std::sync::Arc;

use vortex_array::scheme::{Cascade, Estimate, Input, NODE_BYTES, Scheme};
use vortex_array::{Array, Result, match_type};
use vortex_patched::{Nulls, Patched};

use crate::exponents::{Exponents, Trial};
use crate::float::{is_float, with_float};
use crate::split::Split;
use crate::{Alp, AlpRd, alp, rd};

/// Scaling changes nothing about repeats, which are better found in the floats themselves.
const NOT_FOR_INTS: &[&str] = &["dictionary", "runend", "rle", "sparse"];

/// The cascade's slot for the nulls.
const MASK: usize = 8;

pub(crate) struct AlpScheme;

/// The integers, and the mask to put over the result. Under `compact` the nulls go down with the integers instead,
/// since its coders skip those rows.
fn place_nulls(fitted: &Array, input: &Input, cascade: &dyn Cascade) -> Result<(Array, Option<Array>)> {
    let validity = input.validity().cloned();
    Ok(match cascade.is_compact() {
        true => (fitted.with_validity(validity)?, None),
        false => (fitted.clone(), validity.map(Array::from)),
    })
}

/// The exponents of the column's last chunk while they suit, or else new ones.
fn exponents(input: &Input, cascade: &mut dyn Cascade) -> Result<Exponents> {
    let kept = cascade.memory().as_ref().and_then(|memory| memory.downcast_ref::<Trial>()).copied();
    let trial = with_float!(input.dtype(), F => {
        let values = &*input.values().values::<F>()?;
        kept.filter(|kept| kept.still_suits(values)).unwrap_or_else(|| Trial::search(values))
    });
    *cascade.memory() = Some(Arc::new(trial));
    Ok(trial.exponents)
}

impl Scheme for AlpScheme {
    fn name(&self) -> &'static str {
        "alp"
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[alp::ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        if !is_float(input.dtype()) {
            return Ok(Estimate::Skip);
        }
        let sample = input.sample()?;
        let encoded = Alp::scale(sample, exponents(input, cascade)?)?;
        let misses = encoded.rows.len();
        if misses > sample.len() * 3 / 4 {
            return Ok(Estimate::Skip);
        }
        // Many exceptions may all be NaN, which then costs only its positions.
        let exceptions = match misses {
            ..32 => encoded.exceptions.nbytes(),
            _ => cascade.estimate(&encoded.exceptions, &[])?,
        };
        let scaled = |count: usize| count * input.len() / sample.len();
        let (integers, mask) = place_nulls(&encoded.fitted, sample, cascade)?;
        let mut bytes = scaled(cascade.estimate(&integers, NOT_FOR_INTS)? + exceptions);
        if let Some(valid) = mask.and(input.validity()) {
            bytes += cascade.estimate(&valid.clone().into(), &[])? + NODE_BYTES;
        }
        Ok(Estimate::Bytes(bytes + Patched::overhead(scaled(misses), input.len(), cascade.editions())))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if !is_float(input.dtype()) {
            return Ok(None);
        }
        let (exponents, editions) = (exponents(input, cascade)?, cascade.editions().clone());
        let encoded = Alp::scale(input, exponents)?;
        let (integers, mask) = place_nulls(&encoded.fitted, input, cascade)?;
        let floats = Alp::over(input.dtype(), cascade.compress(0, &integers, NOT_FOR_INTS)?, exponents);
        let compress = &mut |slot: usize, child: &Array| cascade.compress(1 + slot, child, &[]);
        let patched = Patched::compress(
            floats,
            &encoded.rows,
            &encoded.exceptions,
            Nulls::FromInner,
            &editions,
            compress,
        )?;
        mask.map_or(Ok(patched.clone()), |mask| patched.mask(cascade.compress(MASK, &mask, &[])?)).map(Some)
    }
}

pub(crate) struct AlpRdScheme;

impl Scheme for AlpRdScheme {
    fn name(&self) -> &'static str {
        "alprd"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[rd::ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        // At most two bytes lie left of the cut.
        if !is_float(input.dtype()) || input.len() * (input.dtype().width() - 2) >= cascade.best_bytes() {
            return Ok(Estimate::Skip);
        }
        let split = match_type!(input.dtype().width(), T => Split::search(&input.values().values::<T>()?); 4 => u32, _ => u64);
        // Both parts are bit-packed in whole blocks.
        let bytes = (split.bits / 8.0 * input.len().next_multiple_of(1024) as f64) as usize;
        *cascade.memory() = Some(Arc::new(split));
        Ok(Estimate::Bytes(bytes))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if !is_float(input.dtype()) {
            return Ok(None);
        }
        let known = cascade.memory().as_ref().and_then(|memory| memory.downcast_ref());
        let ((split, left, right), editions) = (AlpRd::cut(input, known)?, cascade.editions().clone());
        *cascade.memory() = Some(Arc::new(split.clone()));
        let codes = rd::left_parts(cascade.compress(0, &left.fitted, &["dictionary"])?, &split.dictionary);
        let right = cascade.compress(1, &right, NOT_FOR_INTS)?;
        // The wire form takes the exceptions plain.
        let compress = &mut |slot: usize, child: &Array| match slot {
            0 => Ok(child.clone()),
            _ => cascade.compress(1 + slot, child, NOT_FOR_INTS),
        };
        let left =
            Patched::compress(codes, &left.rows, &left.exceptions, Nulls::FromInner, &editions, compress)?;
        Ok(Some(AlpRd::over(input.dtype(), left, right, split.right_width)))
    }
}
