//! Timestamps as days, seconds and fractions, each of which is often constant or in runs.

use std::ops::Range;

use vortex_array::arrays::Constant;
use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Op, Out, PType, Predicate, Result, Rows,
    Temporal, Wire, WireNode, bail, ensure, vectorized,
};

pub(crate) const ID: &str = "vortex.datetimeparts";
const DAY_SECONDS: i64 = 86_400;

/// Children: days since 1970, with the nulls; seconds of the day; and units of the second.
#[derive(Debug)]
pub struct DateTimeParts {
    /// The timestamp's units in one of each part.
    scales: [i64; 3],
}

fn scales(dtype: &DType) -> Option<[i64; 3]> {
    let timestamp = dtype.temporal().filter(|temporal| matches!(temporal, Temporal::Timestamp(..)))?;
    let second = 1_000_000_000 / timestamp.unit_nanos();
    Some([DAY_SECONDS * second, second, 1])
}

fn constant(part: &Array) -> Option<i128> {
    part.downcast::<Constant>()?.value().as_int()
}

/// Splits timestamps of `SECOND` units a second, and says whether the days fit. Constant divisors become products.
fn divide<const SECOND: i64>(values: &[i64], [days, seconds, fractions]: [&mut [i32]; 3]) -> bool {
    let (parts, mut lost) = (days.iter_mut().zip(seconds).zip(fractions), 0);
    for (&value, ((days, seconds), fractions)) in values.iter().zip(parts) {
        let (whole_seconds, whole_days) = (value / SECOND, value / (DAY_SECONDS * SECOND));
        *fractions = (value - whole_seconds * SECOND) as i32;
        (*days, *seconds) = (whole_days as i32, (whole_seconds - whole_days * DAY_SECONDS) as i32);
        lost |= whole_days ^ i64::from(*days);
    }
    lost == 0
}

/// The plain parts, without nulls; `None` unless these are timestamps whose days fit 32 bits.
fn split(timestamps: &Array) -> Result<Option<[Array; 3]>> {
    let Some([_, second, _]) = scales(timestamps.dtype()) else { return Ok(None) };
    let values = &*timestamps.values::<i64>()?;
    let mut parts = [(); 3].map(|()| BufferMut::<i32>::scratch(values.len()));
    let divide = match second {
        1 => divide::<1>,
        1_000 => divide::<1_000>,
        1_000_000 => divide::<1_000_000>,
        _ => divide::<1_000_000_000>,
    };
    let fits = divide(values, parts.each_mut().map(|part| &mut **part));
    let [days, seconds, fractions] = parts;
    let day_type = DType::from(PType::I32).with_nullable(timestamps.dtype().is_nullable());
    Ok(fits.then_some([Array::from_values(&day_type, days.freeze())?, seconds.into(), fractions.into()]))
}

impl DateTimeParts {
    /// Timestamps from parts of any integer types. To be written, the parts must come from dividing toward zero.
    pub fn try_new(dtype: &DType, parts: [Array; 3]) -> Result<Array> {
        let Some(scales) = scales(dtype) else { bail!(Corrupt, "{dtype} is not a timestamp type") };
        let len = parts[0].len();
        for (part, nullable) in parts.iter().zip([dtype.is_nullable(), false, false]) {
            part.expect(&DType::from(part.dtype().int_ptype()?).with_nullable(nullable), len)?;
        }
        Ok(Array::new(Self { scales }, dtype.clone(), len, parts.into(), vec![]))
    }

    /// Timestamps, split into plain children.
    pub fn encode(array: &Array) -> Result<Array> {
        let Some([days, seconds, fractions]) = split(Input::new(array)?.values())? else {
            bail!(
                Invalid,
                "only timestamps within 2^31 days of 1970 can be split, not these of {}",
                array.dtype()
            )
        };
        Self::try_new(array.dtype(), [days.with_validity(array.validity(array.all())?)?, seconds, fractions])
    }
}

impl Encoding for DateTimeParts {
    fn name(&self) -> &'static str {
        "datetimeparts"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (out, parts) = (out.fixed::<i64>()?, this.children().iter().zip(self.scales));
        let constants =
            parts.clone().filter_map(|(part, scale)| Some(scale.wrapping_mul(constant(part)? as i64)));
        let sum = constants.fold(0, i64::wrapping_add);
        vectorized!(out.fill(sum));
        for (part, scale) in parts.filter(|(part, _)| constant(part).is_none()) {
            match part.dtype().ptype() {
                Some(PType::I64 | PType::U64 | PType::U32) => {
                    add_scaled(&part.ints::<i64>(rows)?, scale, out)
                }
                _ => add_scaled(&part.ints::<i32>(rows)?, scale, out),
            }
        }
        Ok(())
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        // When every row has the same time of day, a range of timestamps is a range of days.
        let time = [1, 2].map(|part| constant(this.child(part)).and_then(|value| i32::try_from(value).ok()));
        let (&Predicate::Int(low, high), [Some(seconds), Some(fraction)]) = (predicate, time) else {
            return Ok(None);
        };
        let time = i64::from(seconds) * self.scales[1] + i64::from(fraction);
        let days = crate::steps_between(time.into(), self.scales[0].into(), low, high);
        this.child(0).test(&Predicate::Int(*days.start(), *days.end()), rows).map(Some)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let ptypes =
            (1..).zip(this.children()).map(|(tag, part)| Ok((tag, part.dtype().int_ptype()? as u64)));
        Ok(Some(
            Wire::new(ID)
                .varints(&ptypes.collect::<Result<Vec<_>>>()?)
                .children(this.children())
                .nulls_from(0),
        ))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        let [days, seconds, fractions] = [0, 1, 2].map(|part| this.child(part).apply(op));
        Self::try_new(this.dtype(), [days?, seconds?, fractions?]).map(Some)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let mut varying = this.children().iter().filter(|part| constant(part).is_none());
        varying.try_fold(Content::default(), |content, part| Ok(content + tally.visit(part, rows)?))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self { ..*self }, this, rows)
    }
}

fn add_scaled<T: Copy + Into<i64>>(part: &[T], scale: i64, out: &mut [i64]) {
    vectorized!(for (sum, &value) in out.iter_mut().zip(part) {
        *sum = sum.wrapping_add(scale.wrapping_mul(value.into()));
    });
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    node.expect_children(3)?;
    ensure!(scales(node.dtype()).is_some(), Corrupt, "it cannot hold {}", node.dtype());
    let days = node.child(0, &node.like(meta.ptype(1)?), node.len())?;
    let [seconds, fractions] = [1, 2].map(|part| node.child(part, &meta.ptype(part + 1)?.into(), node.len()));
    DateTimeParts::try_new(node.dtype(), [days, seconds?, fractions?])
}

pub(crate) struct DateTimeScheme;

/// The parts, if the editions' oldest reader can join them: early ones fail on times before 1970.
fn readable_parts(input: &Input, editions: &Editions) -> Result<Option<[Array; 3]>> {
    let is_refused = editions.oldest_reader() < 54
        && scales(input.dtype()).is_some()
        && input.values().values::<i64>()?.iter().any(|&value| value < 0);
    if is_refused { Ok(None) } else { split(input.values()) }
}

impl Scheme for DateTimeScheme {
    fn name(&self) -> &'static str {
        "datetimeparts"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let Some(parts) = readable_parts(input, cascade.editions())? else { return Ok(Estimate::Skip) };
        let bytes = parts.iter().map(|part| cascade.estimate(part, &[])).sum::<Result<usize>>()?;
        // Three children take longer to decode and to test than one.
        Ok(Estimate::Bytes(bytes + bytes / 50))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(parts) = readable_parts(input, cascade.editions())? else { return Ok(None) };
        let [days, seconds, fractions] = [0, 1, 2].map(|slot| cascade.compress(slot, &parts[slot], &[]));
        DateTimeParts::try_new(input.dtype(), [days?, seconds?, fractions?]).map(Some)
    }
}
