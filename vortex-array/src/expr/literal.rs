//! Constants in expressions. They have a value and no width.

use std::fmt;

use arrow_array::timezone::Tz;
use arrow_schema::TimeUnit;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Timelike};

use crate::{DType, PType, Result, Scalar, Temporal, err, i256};

const NANOS: i128 = 1_000_000_000;
pub(super) const DAY_NANOS: i128 = 86_400 * NANOS;

/// A constant.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// No value.
    Null,
    /// A boolean.
    Bool(bool),
    /// An exact number: the digits, and how many of them lie after the point (negative for trailing zeros).
    Number(i256, i32),
    /// A float.
    Float(f64),
    /// Text. Beside a date, time or timestamp it is read as one, in ISO 8601.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
    /// Nanoseconds since 1970 on a clock without a zone; a date is its midnight. Beside a column with a zone,
    /// it is a time in that zone.
    Local(i128),
    /// Nanoseconds since 1970 UTC.
    Instant(i128),
    /// Nanoseconds since midnight.
    Time(i64),
    /// A span of nanoseconds.
    Duration(i128),
}

fn nanos_of(time: NaiveDateTime) -> i128 {
    i128::from(time.and_utc().timestamp()) * NANOS + i128::from(time.nanosecond())
}

fn datetime_of(nanos: i128) -> Option<NaiveDateTime> {
    let seconds = nanos.div_euclid(NANOS).try_into().ok()?;
    DateTime::from_timestamp(seconds, nanos.rem_euclid(NANOS) as u32).map(|time| time.naive_utc())
}

impl Literal {
    /// The date this many days after 1970-01-01.
    pub fn date(days: i32) -> Self {
        Self::Local(i128::from(days) * DAY_NANOS)
    }

    /// Parses a number such as `-12`, `1.50` or `2e10`. One of more than 76 digits becomes the nearest float.
    pub fn number(text: &str) -> Result<Self> {
        let exact = || {
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let scale = i32::try_from(fraction.len()).ok()? - i32::from(exponent.parse::<i16>().ok()?);
            Some(Self::Number(i256::from_string(&format!("{whole}{fraction}"))?, scale))
        };
        let float = text.parse().map_err(|_| err!(Invalid, "'{text}' is not a number"))?;
        Ok(exact().unwrap_or(Self::Float(float)))
    }

    /// Parses an ISO 8601 date, time, or timestamp with or without an offset.
    pub fn temporal(text: &str) -> Result<Self> {
        let spaced = text.trim().replacen('T', " ", 1);
        let zoned =
            ["%F %T%.f%#z", "%F %R%#z"].iter().find_map(|form| DateTime::parse_from_str(&spaced, form).ok());
        let local =
            ["%F %T%.f", "%F %R"].iter().find_map(|form| NaiveDateTime::parse_from_str(&spaced, form).ok());
        let local = local.or_else(|| spaced.parse::<NaiveDate>().ok().map(NaiveDateTime::from));
        let time = spaced
            .parse::<NaiveTime>()
            .ok()
            .map(|time| nanos_of(DateTime::UNIX_EPOCH.date_naive().and_time(time)));
        (zoned.map(|time| Self::Instant(nanos_of(time.naive_utc()))))
            .or(local.map(|time| Self::Local(nanos_of(time))))
            .or(time.map(|nanos| Self::Time(nanos as i64)))
            .ok_or_else(|| {
                err!(Invalid, "'{text}' is not a date or time like 2024-01-31 or 2024-01-31 08:30:00")
            })
    }

    /// The instant at which clocks in `zone` first show the local time `nanos`.
    pub(super) fn in_zone(nanos: i128, zone: &str) -> Result<i128> {
        let zone: Tz = zone.parse()?;
        let instant = datetime_of(nanos).and_then(|local| zone.from_local_datetime(&local).earliest());
        let instant =
            instant.ok_or_else(|| err!(Invalid, "{} does not occur in zone {zone}", Self::Local(nanos)))?;
        Ok(nanos_of(instant.naive_utc()))
    }

    /// The name of its type, for messages.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "bool",
            Self::Number(_, 0) => "integer",
            Self::Number(..) | Self::Float(_) => "number",
            Self::Text(_) => "string",
            Self::Bytes(_) => "binary",
            Self::Local(_) => "timestamp without a zone",
            Self::Instant(_) => "timestamp with a zone",
            Self::Time(_) => "time",
            Self::Duration(_) => "duration",
        }
    }

    /// The type and the value that it has as a column of its own.
    pub(super) fn typed(&self) -> (DType, Scalar) {
        let timestamp = |nanos: i128, zone: Option<&str>| {
            let (unit, count) = if nanos % 1000 == 0 {
                (TimeUnit::Microsecond, nanos / 1000)
            } else {
                (TimeUnit::Nanosecond, nanos)
            };
            (Temporal::Timestamp(unit, zone.map(Into::into)).into(), count.into())
        };
        match self {
            Self::Null => (DType::NULL, Scalar::Null),
            Self::Bool(value) => (DType::BOOL, (*value).into()),
            Self::Number(digits, scale) => match (digits.to_i128(), scale) {
                (Some(value), 0) if i64::try_from(value).is_ok() => (PType::I64.into(), value.into()),
                (Some(value), 0..=38) if value.unsigned_abs() < 10u128.pow(38) => {
                    (DType::new(crate::Kind::Decimal(38, *scale as i8), false), Scalar::Decimal(*digits))
                }
                _ => (PType::F64.into(), nearest_float(*digits, *scale).into()),
            },
            Self::Float(value) => (PType::F64.into(), (*value).into()),
            Self::Text(text) => (DType::UTF8, text.as_str().into()),
            Self::Bytes(bytes) => (DType::BINARY, bytes.as_slice().into()),
            Self::Local(nanos) => timestamp(*nanos, None),
            Self::Instant(nanos) => timestamp(*nanos, Some("UTC")),
            Self::Time(nanos) => (Temporal::Time(TimeUnit::Nanosecond).into(), (*nanos).into()),
            Self::Duration(nanos) => (PType::I64.into(), (*nanos).into()),
        }
    }
}

pub(super) fn nearest_float(digits: i256, scale: i32) -> f64 {
    format!("{digits}e{}", -i64::from(scale)).parse().unwrap_or(f64::NAN)
}

/// The bytes that pairs of hexadecimal digits stand for.
pub(super) fn hex_bytes(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8)).collect()
}

macro_rules! literal_from {
    ($($($native:ty),* => |$value:ident| $literal:expr;)*) => {$($(
        impl From<$native> for Literal {
            fn from($value: $native) -> Self {
                $literal
            }
        }
    )*)*};
}

literal_from! {
    bool => |value| Self::Bool(value);
    u8, u16, u32, u64, i8, i16, i32, i64, i128 => |value| Self::Number(i256::from_i128(value as i128), 0);
    f32, f64 => |value| Self::Float(value as f64);
    &str, String => |value| Self::Text(value[..].to_owned());
    &[u8], Vec<u8> => |value| Self::Bytes(value[..].to_vec());
}

/// As SQL.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |nanos: i128| {
            datetime_of(nanos).unwrap_or(if nanos < 0 { NaiveDateTime::MIN } else { NaiveDateTime::MAX })
        };
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(digits, 0) => write!(f, "{digits}"),
            Self::Number(digits, scale) => write!(f, "{digits}e{}", -i64::from(*scale)),
            Self::Float(value) if value.is_finite() => write!(f, "{value:?}"),
            Self::Float(value) => write!(f, "DOUBLE '{value}'"),
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Bytes(bytes) => {
                write!(f, "X'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
            }
            Self::Local(nanos) => write!(f, "TIMESTAMP '{}'", time(*nanos)),
            Self::Instant(nanos) => write!(f, "TIMESTAMP '{}Z'", time(*nanos)),
            Self::Time(nanos) => write!(f, "TIME '{}'", time((*nanos).into()).time()),
            Self::Duration(nanos) => write!(f, "INTERVAL '{nanos} ns'"),
        }
    }
}
