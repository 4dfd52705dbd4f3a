//! Turning a comparison with a constant into a range of stored values.

use std::collections::HashSet;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use arrow_schema::DataType;

use super::literal::{hex_bytes, nearest_float};
use super::{Bound, Comparison, Literal};
use crate::arrow::UUID_EXTENSION;
use crate::simd::append_bits;
use crate::{
    Array, BooleanBufferBuilder, Kind, PType, Predicate, Result, Scalar, Temporal, ValueTest, Wide, bail,
    i256, wide_to_i256, with_int,
};

/// What the values of a column mean, as far as comparing goes.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Domain {
    Bool,
    /// Integers and decimals, with their scale.
    Exact(i32),
    Float,
    Bytes,
    /// The nanoseconds in a unit, and the zone.
    Moment(i64, Option<Arc<str>>),
    Time(i64),
    Duration(i64),
    Unordered,
}

/// Where a constant lies among the values that a column can store.
enum Position {
    /// The greatest stored integer that is not above it, and whether that equals it.
    Int(i256, bool),
    /// The nearest float, and how the constant compares with that.
    Float(f64, std::cmp::Ordering),
    Bytes(Vec<u8>),
}

/// Beyond every value of every column, with room to add one.
const FAR: i256 = i256::from_parts(u128::MAX - 1, i128::MAX);

/// The type beneath Arrow's dictionary and run-end encodings.
pub(super) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        plain => plain,
    }
}

impl Bound {
    pub(super) fn domain(&self) -> Domain {
        match (self.dtype.temporal(), value_type(self.field.data_type()), self.dtype.storage().kind()) {
            (Some(time @ Temporal::Time(_)), ..) => Domain::Time(time.unit_nanos()),
            (Some(moment), DataType::Timestamp(_, zone), _) => {
                Domain::Moment(moment.unit_nanos(), zone.clone().filter(|zone| !zone.is_empty()))
            }
            (Some(date), ..) => Domain::Moment(date.unit_nanos(), None),
            (_, DataType::Duration(unit), _) => Domain::Duration(Temporal::Time(*unit).unit_nanos()),
            (_, DataType::Interval(_), _) => Domain::Unordered,
            (.., Kind::Bool) => Domain::Bool,
            (.., Kind::Primitive(ptype)) => {
                if ptype.is_int() {
                    Domain::Exact(0)
                } else {
                    Domain::Float
                }
            }
            (.., Kind::Decimal(_, scale)) => Domain::Exact((*scale).into()),
            (.., Kind::Utf8 | Kind::Binary) => Domain::Bytes,
            _ => Domain::Unordered,
        }
    }

    /// The type as users know it, for messages.
    pub(super) fn type_name(&self) -> String {
        match self.domain() {
            Domain::Duration(_) => "duration".into(),
            _ => self.dtype.with_nullable(false).to_string(),
        }
    }

    fn position(&self, literal: &Literal) -> Result<Position> {
        let in_units = |nanos: i128, unit: i64| divide(i256::from_i128(nanos), i256::from_i128(unit.into()));
        Ok(match (self.domain(), literal) {
            (Domain::Bool, Literal::Bool(value)) => Position::Int(i256::from_i128((*value).into()), true),
            (Domain::Exact(scale), Literal::Number(digits, own)) => {
                rescale(*digits, i64::from(scale) - i64::from(*own))
            }
            (Domain::Exact(_), Literal::Float(value)) if value.is_nan() || value.abs() > 1e76 => {
                Position::Int(if *value < 0.0 { -FAR } else { FAR }, false)
            }
            // A whole float is taken exactly, and another as the shortest decimal that reads as it.
            (Domain::Exact(_), Literal::Float(value)) => {
                self.position(&Literal::number(&if value.fract() == 0.0 {
                    format!("{value:.0}")
                } else {
                    format!("{value:e}")
                })?)?
            }
            (Domain::Float, Literal::Float(value)) => Position::Float(*value, std::cmp::Ordering::Equal),
            (Domain::Float, Literal::Number(digits, scale)) => {
                let nearest = nearest_float(*digits, *scale);
                let whole = i256::from_f64(nearest).filter(|_| *scale == 0);
                Position::Float(nearest, whole.map_or(std::cmp::Ordering::Equal, |whole| digits.cmp(&whole)))
            }
            (Domain::Bytes, Literal::Text(text))
                if self.field.extension_type_name() == Some(UUID_EXTENSION) =>
            {
                match hex_bytes(&text.replace('-', "")) {
                    Some(id) if id.len() == 16 => Position::Bytes(id),
                    _ => bail!(Invalid, "{}", self.mismatch(literal)),
                }
            }
            (Domain::Bytes, Literal::Text(text)) => Position::Bytes(text.clone().into()),
            (Domain::Bytes, Literal::Bytes(bytes)) => Position::Bytes(bytes.clone()),
            (Domain::Moment(..) | Domain::Time(_), Literal::Text(text)) => {
                self.position(&Literal::temporal(text).map_err(|error| error.at(self.mismatch(literal)))?)?
            }
            (Domain::Moment(unit, Some(zone)), Literal::Local(nanos)) => {
                in_units(Literal::in_zone(*nanos, &zone)?, unit)
            }
            (Domain::Moment(unit, None), Literal::Local(nanos))
            | (Domain::Moment(unit, Some(_)), Literal::Instant(nanos))
            | (Domain::Duration(unit), Literal::Duration(nanos)) => in_units(*nanos, unit),
            (Domain::Time(unit), Literal::Time(nanos)) => in_units((*nanos).into(), unit),
            _ => bail!(Invalid, "{}", self.mismatch(literal)),
        })
    }

    fn mismatch(&self, literal: &Literal) -> String {
        format!(
            "cannot compare '{}' of type {} with the {} {literal}",
            self.field.name(),
            self.type_name(),
            literal.type_name()
        )
    }

    /// The stored values for which `value operator literal` holds. Inequality gives the range of equality.
    pub(super) fn range(&self, operator: Comparison, literal: &Literal) -> Result<Predicate> {
        use Comparison::*;
        Ok(match self.position(literal)? {
            Position::Int(floor, exact) => {
                let ceiling = if exact { floor } else { floor + i256::ONE };
                self.int_range(match operator {
                    Equal | NotEqual => (ceiling, floor),
                    Less => (i256::MIN, ceiling - i256::ONE),
                    LessOrEqual => (i256::MIN, floor),
                    Greater => (floor + i256::ONE, i256::MAX),
                    GreaterOrEqual => (ceiling, i256::MAX),
                })
            }
            Position::Float(value, _) if value.is_nan() => {
                let (low, high) = (f64::NEG_INFINITY, f64::INFINITY);
                let (low, high) =
                    if matches!(operator, Less | LessOrEqual) { (low, high) } else { (high, low) };
                Predicate::Float { low, high, nan: !matches!(operator, Less | Greater) }
            }
            Position::Float(value, order) => {
                let floor = if order.is_lt() { value.next_down() } else { value };
                let ceiling = if order.is_gt() { value.next_up() } else { value };
                let (low, high) = match operator {
                    Equal | NotEqual => (ceiling, floor),
                    Less if ceiling == f64::NEG_INFINITY => (1.0, 0.0),
                    Less => (f64::NEG_INFINITY, ceiling.next_down()),
                    LessOrEqual => (f64::NEG_INFINITY, floor),
                    Greater if floor == f64::INFINITY => (1.0, 0.0),
                    Greater => (floor.next_up(), f64::INFINITY),
                    GreaterOrEqual => (ceiling, f64::INFINITY),
                };
                Predicate::Float { low, high, nan: matches!(operator, Greater | GreaterOrEqual) }
            }
            Position::Bytes(bytes) => match operator {
                Equal | NotEqual => Predicate::Bytes(Included(bytes.clone()), Included(bytes)),
                Less => Predicate::Bytes(Unbounded, Excluded(bytes)),
                LessOrEqual => Predicate::Bytes(Unbounded, Included(bytes)),
                Greater => Predicate::Bytes(Excluded(bytes), Unbounded),
                GreaterOrEqual => Predicate::Bytes(Included(bytes), Unbounded),
            },
        })
    }

    fn int_range(&self, (low, high): (i256, i256)) -> Predicate {
        if self.dtype.width() == size_of::<Wide>() {
            return Predicate::Other(Arc::new(WideRange(low..=high)));
        }
        let (low, high) = (low.max(i256::from_i128(i128::MIN)), high.min(i256::from_i128(i128::MAX)));
        if low <= high { Predicate::Int(low.as_i128(), high.as_i128()) } else { Predicate::Int(1, 0) }
    }

    /// The test of being among `literals`, none of them null, and a range that holds them all.
    pub(super) fn among(&self, literals: &[&Literal]) -> Result<(Predicate, Option<Predicate>)> {
        let mut set = Set::default();
        for literal in literals {
            match self.position(literal)? {
                Position::Int(value, true) => set.ints.insert(value),
                Position::Float(value, std::cmp::Ordering::Equal) => set.floats.insert(float_key(value)),
                Position::Bytes(bytes) => set.bytes.insert(bytes),
                _ => false,
            };
        }
        set.near = NearInts::of(&set.ints);
        let ints =
            set.ints.iter().min().zip(set.ints.iter().max()).map(|(low, high)| self.int_range((*low, *high)));
        let bytes = set.bytes.iter().min().zip(set.bytes.iter().max());
        let hull =
            ints.or(bytes.map(|(low, high)| Predicate::Bytes(Included(low.clone()), Included(high.clone()))));
        Ok((Predicate::Other(Arc::new(set)), hull))
    }

    /// The least stored value that is not below `literal`, for [`Array::search_sorted`]; `None` if there is none.
    pub fn least_not_below(&self, literal: &Literal) -> Result<Option<Scalar>> {
        if *literal == Literal::Null {
            return Ok(Some(Scalar::Null));
        }
        Ok(match self.position(literal)? {
            Position::Int(floor, exact) => {
                let ceiling = if exact { floor } else { floor + i256::ONE };
                match self.dtype.storage().kind() {
                    Kind::Decimal(..) => Some(Scalar::Decimal(ceiling)),
                    _ => ceiling.max(i256::from_i128(i64::MIN.into())).to_i128().map(Scalar::Int),
                }
            }
            Position::Float(value, order) => {
                Some(Scalar::F64(if order.is_gt() { value.next_up() } else { value }))
            }
            Position::Bytes(bytes) => Some(Scalar::Bytes(bytes)),
        })
    }
}

fn divide(value: i256, divisor: i256) -> Position {
    let (quotient, rest) = (value / divisor, value % divisor);
    Position::Int(if rest.is_negative() { quotient - i256::ONE } else { quotient }, rest == i256::ZERO)
}

/// `digits` times ten to the `power`.
fn rescale(digits: i256, power: i64) -> Position {
    let factor = i256::from_i128(10).checked_pow(power.unsigned_abs().min(100) as u32);
    match (power < 0, factor) {
        _ if digits == i256::ZERO => Position::Int(digits, true),
        (true, factor) => divide(digits, factor.unwrap_or(i256::MAX)),
        (false, factor) => match factor
            .and_then(|factor| digits.checked_mul(factor))
            .filter(|value| (-FAR..FAR).contains(value))
        {
            Some(value) => Position::Int(value, true),
            None => Position::Int(if digits.is_negative() { -FAR } else { FAR }, false),
        },
    }
}

/// The values that pass both ranges, if that is a range of the same form.
pub(super) fn intersect(a: &Predicate, b: &Predicate) -> Option<Predicate> {
    Some(match (a, b) {
        (Predicate::Int(a, b), Predicate::Int(c, d)) => Predicate::Int(*a.max(c), *b.min(d)),
        (
            Predicate::Float { low, high, nan },
            Predicate::Float { low: other_low, high: other_high, nan: other_nan },
        ) => Predicate::Float { low: low.max(*other_low), high: high.min(*other_high), nan: nan & other_nan },
        (Predicate::Bytes(low, Unbounded), Predicate::Bytes(Unbounded, high))
        | (Predicate::Bytes(Unbounded, high), Predicate::Bytes(low, Unbounded)) => {
            Predicate::Bytes(low.clone(), high.clone())
        }
        _ => return None,
    })
}

#[derive(Debug)]
struct WideRange(std::ops::RangeInclusive<i256>);

impl ValueTest for WideRange {
    fn test(&self, block: &Array, out: &mut BooleanBufferBuilder) -> Result<()> {
        block.test_values(block.all(), out, |bits: Wide| self.0.contains(&wide_to_i256(bits)))
    }
}

/// The constants of an `IN`; the column's type decides which of the three sets is filled.
#[derive(Debug, Default)]
struct Set {
    ints: HashSet<i256, foldhash::fast::RandomState>,
    floats: HashSet<u64, foldhash::fast::RandomState>,
    bytes: HashSet<Vec<u8>, foldhash::fast::RandomState>,
    near: Option<NearInts>,
}

/// Integers that lie close together, as a bit for each from the least on.
#[derive(Debug)]
struct NearInts {
    least: i64,
    /// The last word is empty, and stands for everything outside.
    words: Vec<u64>,
}

impl NearInts {
    /// The bits may take 32 KiB, or 128 bytes for each integer.
    fn of(ints: &HashSet<i256, foldhash::fast::RandomState>) -> Option<Self> {
        let ints = ints.iter().map(|int| i64::try_from(int.to_i128()?).ok()).collect::<Option<Vec<_>>>()?;
        let (least, greatest) = crate::stats::min_max(&ints)?;
        let last_word = greatest.abs_diff(least) / 64;
        (last_word < 4096.max(16 * ints.len() as u64)).then(|| {
            let mut words = vec![0; last_word as usize + 2];
            ints.iter()
                .map(|int| int.abs_diff(least))
                .for_each(|bit| words[bit as usize / 64] |= 1 << (bit % 64));
            Self { least, words }
        })
    }

    #[inline(always)]
    fn contains(&self, int: i64) -> bool {
        let bit = int.wrapping_sub(self.least) as u64;
        self.words[(bit / 64).min(self.words.len() as u64 - 1) as usize] >> (bit % 64) & 1 == 1
    }
}

/// Equal for floats that compare equal.
fn float_key(value: f64) -> u64 {
    if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() }
}

impl ValueTest for Set {
    fn test(&self, block: &Array, out: &mut BooleanBufferBuilder) -> Result<()> {
        if block.dtype().physical() == crate::Physical::Bytes {
            return block.test_bytes(block.all(), out, |bytes| self.bytes.contains(bytes));
        }
        match block.dtype().ptype() {
            Some(ptype)
                if ptype.is_int()
                    && ptype != PType::U64
                    && let Some(near) = &self.near =>
            {
                append_bits(&block.ints::<i64>(block.all())?, out, |int| near.contains(int));
            }
            Some(ptype) if ptype.is_int() => with_int!(ptype, T => {
                block.values::<T>()?.iter().for_each(|&value| out.append(self.ints.contains(&i256::from_i128(value.into()))));
            }),
            Some(_) => super::compare::floats(block)?
                .iter()
                .for_each(|&value| out.append(self.floats.contains(&float_key(value)))),
            None => {
                super::compare::exact(block)?.iter().for_each(|value| out.append(self.ints.contains(value)))
            }
        }
        Ok(())
    }
}
