//! Typed columns of Variant scalars: reading values out of one, and casting values into one.

use std::sync::Arc;

use arrow_schema::TimeUnit;
use vortex_array::{
    Array, BooleanBuffer, BooleanBufferBuilder, BufferMut, DType, Kind, PType, Physical, Result, Strings,
    Temporal, Values, arrays::Plain, bail, ensure, with_width,
};

use crate::binary::{MAX_DIGITS, Malformed, Value, string_bytes, text};
use crate::builder::StringColumn;
use crate::cast;

const UUID_ID: &str = "vortex.uuid";

/// A column type that Variant scalars can be cast to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    Int(PType),
    Float,
    Double,
    Decimal { precision: u8, scale: i8 },
    Date { unit_nanos: i64 },
    Time { unit_nanos: i64 },
    Timestamp { unit_nanos: i64, utc: bool },
    Binary,
    String,
    Uuid,
}

pub(crate) const DAY_NANOS: i64 = 86_400_000_000_000;

/// The nullable type of UUIDs.
pub(crate) fn uuid_dtype() -> DType {
    DType::extension(UUID_ID, DType::new(Kind::FixedSizeList(Arc::new(PType::U8.into()), 16), true), vec![])
}

impl Type {
    pub(crate) fn of_dtype(dtype: &DType) -> Result<Self> {
        Ok(match (dtype.kind(), dtype.temporal()) {
            (Kind::Bool, _) => Self::Bool,
            (Kind::Primitive(PType::F32), _) => Self::Float,
            (Kind::Primitive(PType::F64), _) => Self::Double,
            (&Kind::Primitive(ptype), _) if ptype.is_int() => Self::Int(ptype),
            (&Kind::Decimal(precision, scale), _) => Self::Decimal { precision, scale },
            (Kind::Binary, _) => Self::Binary,
            (Kind::Utf8, _) => Self::String,
            (_, Some(temporal)) => match (temporal.unit_nanos(), temporal) {
                (unit_nanos, Temporal::Days | Temporal::DateMillis) => Self::Date { unit_nanos },
                (unit_nanos, Temporal::Time(_)) => Self::Time { unit_nanos },
                (unit_nanos, Temporal::Timestamp(_, zone)) => {
                    Self::Timestamp { unit_nanos, utc: zone.is_some() }
                }
            },
            (Kind::Extension(ext), _)
                if ext.id == UUID_ID && ext.storage.with_nullable(true) == *uuid_dtype().storage() =>
            {
                Self::Uuid
            }
            _ => bail!(Invalid, "a Variant cannot be read as {}", dtype.with_nullable(false)),
        })
    }

    /// The type of a leaf of a shredded tree, every value of which must be a Variant scalar.
    pub(crate) fn of_shredded(dtype: &DType) -> Result<Self> {
        match Self::of_dtype(dtype) {
            Ok(found) if found.is_shreddable() => Ok(found),
            _ => bail!(Invalid, "a Variant cannot be shredded as {}", dtype.with_nullable(false)),
        }
    }

    fn is_shreddable(self) -> bool {
        match self {
            Self::Decimal { precision, scale } => u32::from(precision) <= MAX_DIGITS && scale >= 0,
            Self::Date { unit_nanos } => unit_nanos == DAY_NANOS,
            Self::Time { unit_nanos } => unit_nanos == 1000,
            Self::Timestamp { unit_nanos, .. } => unit_nanos <= 1000,
            _ => true,
        }
    }

    /// Whether `value` would come back from a column of this type as it went in, given that it fits.
    #[inline]
    fn keeps(self, value: &Value) -> bool {
        match (self, *value) {
            (Self::Decimal { scale: column, .. }, Value::Decimal { scale, .. }) => column as u8 == scale,
            (Self::Timestamp { unit_nanos, .. }, Value::Timestamp { nanos, .. }) => {
                nanos == (unit_nanos == 1)
            }
            (Self::Bool, Value::Bool(_))
            | (Self::Int(_), Value::Int(_))
            | (Self::Float, Value::Float(_))
            | (Self::Double, Value::Double(_))
            | (Self::Date { .. }, Value::Date(_))
            | (Self::Time { .. }, Value::Time(_))
            | (Self::Binary, Value::Binary(_))
            | (Self::String, Value::String(_))
            | (Self::Uuid, Value::Uuid(_)) => true,
            _ => false,
        }
    }
}

/// The column type that the writer gives to scalars like `value`.
pub(crate) fn natural_dtype(value: &Value) -> Option<DType> {
    Some(match *value {
        Value::Null | Value::Object(_) | Value::List(_) => return None,
        Value::Bool(_) => DType::BOOL,
        Value::Int(_) => PType::I64.into(),
        Value::Float(_) => PType::F32.into(),
        Value::Double(_) => PType::F64.into(),
        Value::Decimal { scale, .. } => DType::new(Kind::Decimal(MAX_DIGITS as u8, scale as i8), false),
        Value::Date(_) => Temporal::Days.into(),
        Value::Time(_) => Temporal::Time(TimeUnit::Microsecond).into(),
        Value::Timestamp { nanos, utc, .. } => {
            let unit = if nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
            Temporal::Timestamp(unit, utc.then(|| "UTC".into())).into()
        }
        Value::Binary(_) => DType::BINARY,
        Value::String(_) => DType::UTF8,
        Value::Uuid(_) => uuid_dtype(),
    })
}

/// The decoded values of a leaf of a shredded tree.
pub(crate) enum Leaf {
    Bools(BooleanBuffer),
    /// Integers, dates, times and timestamps.
    Ints(Type, BufferMut<i64>),
    Floats(Values<f32>),
    Doubles(Values<f64>),
    Decimals(Values<i128>, u8),
    Binaries(Strings),
    Strings(Strings),
    Uuids(Values<u8>),
}

impl Leaf {
    pub(crate) fn load(array: &Array) -> Result<Self> {
        Ok(match Type::of_shredded(array.dtype())? {
            Type::Bool => Self::Bools(array.bits(array.all())?),
            Type::Float => Self::Floats(array.values()?),
            Type::Double => Self::Doubles(array.values()?),
            Type::Decimal { scale, .. } => Self::Decimals(array.values()?, scale as u8),
            Type::Binary => Self::Binaries(array.strings()?),
            Type::String => Self::Strings(array.strings()?),
            Type::Uuid => Self::Uuids(array.nested()?.children[0].values()?),
            integral => Self::Ints(integral, array.ints(array.all())?),
        })
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Result<Value<'_>, Malformed> {
        Ok(match self {
            Self::Bools(bits) => Value::Bool(bits.value(row)),
            Self::Ints(column, values) => match (*column, values[row]) {
                (Type::Date { .. }, days) => Value::Date(days as i32),
                (Type::Time { .. }, micros) => Value::Time(micros),
                (Type::Timestamp { unit_nanos, utc }, ticks) => {
                    Value::Timestamp { ticks, nanos: unit_nanos == 1, utc }
                }
                (Type::Int(PType::U64), bits @ ..0) => {
                    Value::Decimal { unscaled: (bits as u64).into(), scale: 0 }
                }
                (_, value) => Value::Int(value),
            },
            Self::Floats(values) => Value::Float(values[row]),
            Self::Doubles(values) => Value::Double(values[row]),
            Self::Decimals(values, scale) => Value::decimal(values[row], *scale)?,
            Self::Binaries(strings) => Value::Binary(strings.get(row)),
            Self::Strings(strings) => Value::String(text(strings.get(row))?),
            Self::Uuids(bytes) => Value::Uuid(bytes.as_chunks().0[row]),
        })
    }
}

/// Builds a nullable column by casting values to its type.
pub(crate) struct LeafBuilder {
    target: Type,
    dtype: DType,
    valid: BooleanBufferBuilder,
    data: Data,
}

enum Data {
    Bits(BooleanBufferBuilder),
    Strings(StringColumn),
    /// Values of up to eight bytes, which are narrowed at the end.
    Words(BufferMut<u64>),
    /// One or two of these a row.
    Wide(BufferMut<u128>, usize),
}

impl LeafBuilder {
    pub(crate) fn new(dtype: &DType, rows: usize) -> Result<Self> {
        ensure!(rows < 1 << 29, TooLarge, "{rows} Variants are too many at once");
        let dtype = dtype.with_nullable(true);
        let data = match dtype.physical() {
            Physical::Bits => Data::Bits(BooleanBufferBuilder::new(rows)),
            Physical::Bytes => Data::Strings(StringColumn::new(dtype.clone(), rows)),
            Physical::Fixed(..=8) => Data::Words(BufferMut::with_capacity(rows)),
            Physical::Fixed(32) => Data::Wide(BufferMut::with_capacity(rows), 2),
            _ => Data::Wide(BufferMut::with_capacity(rows), 1),
        };
        Ok(Self { target: Type::of_dtype(&dtype)?, dtype, valid: BooleanBufferBuilder::new(rows), data })
    }

    /// As [`Self::push`], for the value at the start of `bytes`. Unless it `casts`, the type must keep the value.
    #[inline]
    pub(crate) fn push_raw(&mut self, bytes: &[u8], casts: bool) -> Result<bool> {
        if let (Data::Strings(strings), Type::String) = (&mut self.data, self.target) {
            // The column's UTF-8 is checked in bulk when it is read.
            let text = string_bytes(bytes)?;
            self.valid.append(text.is_some());
            return strings.push(text.unwrap_or_default()).map(|()| text.is_some());
        }
        let value = Value::read(bytes)?;
        self.push(if casts || self.target.keeps(&value) { value } else { Value::Null })
    }

    /// Appends `value`, or a null if it does not cast. Returns whether it did.
    #[inline]
    pub(crate) fn push(&mut self, value: Value) -> Result<bool> {
        let is_valid = match &mut self.data {
            Data::Bits(bits) => {
                bits.append(matches!(value, Value::Bool(true)));
                matches!(value, Value::Bool(_))
            }
            Data::Strings(strings) => {
                let bytes = cast::to_bytes(value, self.target);
                strings.push(bytes.unwrap_or_default())?;
                bytes.is_some()
            }
            Data::Words(words) => {
                let word = cast::to_word(value, self.target);
                words.push(word.unwrap_or_default());
                word.is_some()
            }
            Data::Wide(halves, per_row) => {
                let wide = cast::to_wide(value, self.target);
                halves.extend_from_slice(&wide.unwrap_or_default()[..*per_row]);
                wide.is_some()
            }
        };
        self.valid.append(is_valid);
        Ok(is_valid)
    }

    pub(crate) fn finish(self) -> Result<Array> {
        let (dtype, valid) = (&self.dtype, self.valid.build());
        let values = match self.data {
            Data::Bits(bits) => Array::from_bits(dtype, bits.build()),
            Data::Strings(strings) => strings.finish(),
            Data::Words(words) if dtype.width() == 8 => Array::from_values(dtype, words.freeze()),
            Data::Words(words) => with_width!(dtype.width(), T => {
                let low = words.iter().map(|word| bytemuck::pod_read_unaligned(&bytemuck::bytes_of(word)[..size_of::<T>()]));
                Array::from_values(dtype, low.collect::<Values<T>>())
            }),
            Data::Wide(uuids, _) if self.target == Type::Uuid => {
                let bytes = Plain::try_new(&PType::U8.into(), uuids.into())?;
                Array::from_children(dtype, valid.len(), vec![bytes], None)
            }
            Data::Wide(halves, _) => Array::from_values(dtype, halves.freeze()),
        };
        values?.with_validity(valid.has_false().then_some(valid))
    }
}
