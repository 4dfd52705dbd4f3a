//! Logical types. An encoding decides how the values of a type are stored.

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow_schema::TimeUnit;

use crate::{PType, Result, ensure, err};

/// A logical type, with whether it admits nulls. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DType {
    kind: Kind,
    nullable: bool,
}

/// A logical type apart from its nullability.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Only nulls.
    Null,
    /// True or false.
    Bool,
    /// An integer or a float.
    Primitive(PType),
    /// Precision and scale. Decodes as `i128` up to 38 digits, and as [`crate::Wide`] above.
    Decimal(u8, i8),
    /// UTF-8 text.
    Utf8,
    /// Bytes.
    Binary,
    /// Named fields.
    Struct(Arc<[Field]>),
    /// Any number of elements.
    List(Arc<DType>),
    /// A fixed number of elements.
    FixedSizeList(Arc<DType>, u32),
    /// The type of an entry, a struct of key and value, and whether the keys are sorted. Decodes as a list.
    Map(Arc<DType>, bool),
    /// Semi-structured values. Decodes as a struct of `metadata` and `value` bytes.
    Variant,
    /// A meaning given to a storage type, as which it decodes.
    Extension(Arc<Extension>),
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The name.
    pub name: String,
    /// The type.
    pub dtype: DType,
}

/// An extension type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extension {
    /// The wire ID, such as `vortex.timestamp`.
    pub id: String,
    /// The type that holds the values; it has the extension's nullability.
    pub storage: DType,
    /// Parameters, in the extension's own form.
    pub metadata: Vec<u8>,
}

/// How the values of a type are laid out once decoded; picks the variant of [`crate::Out`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Physical {
    /// This many bytes a row.
    Fixed(usize),
    /// One bit a row.
    Bits,
    /// A byte string a row.
    Bytes,
    /// Child arrays.
    Nested,
}

/// The meaning of a date, time or timestamp extension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Temporal {
    /// Days since 1970.
    Days,
    /// Milliseconds since 1970, meant as a date.
    DateMillis,
    /// Time since midnight.
    Time(TimeUnit),
    /// Time since 1970 UTC, and the zone to show it in.
    Timestamp(TimeUnit, Option<Arc<str>>),
}

pub(crate) const UNITS: [TimeUnit; 4] =
    [TimeUnit::Nanosecond, TimeUnit::Microsecond, TimeUnit::Millisecond, TimeUnit::Second];

static VARIANT_FIELDS: LazyLock<Arc<[Field]>> =
    LazyLock::new(|| ["metadata", "value"].map(|name| Field::new(name, DType::BINARY)).into());

impl Field {
    /// A field of this name and type.
    pub fn new(name: impl Into<String>, dtype: DType) -> Self {
        Self { name: name.into(), dtype }
    }
}

impl From<PType> for DType {
    fn from(ptype: PType) -> Self {
        Self { kind: Kind::Primitive(ptype), nullable: false }
    }
}

impl DType {
    /// The type of nulls alone.
    pub const NULL: Self = Self { kind: Kind::Null, nullable: true };
    /// Non-nullable booleans.
    pub const BOOL: Self = Self { kind: Kind::Bool, nullable: false };
    /// Non-nullable text.
    pub const UTF8: Self = Self { kind: Kind::Utf8, nullable: false };
    /// Non-nullable bytes.
    pub const BINARY: Self = Self { kind: Kind::Binary, nullable: false };

    /// A type of this kind and nullability.
    pub fn new(kind: Kind, nullable: bool) -> Self {
        match kind {
            Kind::Null => Self::NULL,
            Kind::Extension(ext) if ext.storage.nullable != nullable => {
                Self::extension(&ext.id, ext.storage.with_nullable(nullable), ext.metadata.clone())
            }
            kind => Self { kind, nullable },
        }
    }

    /// A non-nullable struct.
    pub fn structure(fields: impl IntoIterator<Item = Field>) -> Self {
        Self::new(Kind::Struct(fields.into_iter().collect()), false)
    }

    /// A non-nullable list.
    pub fn list(element: Self) -> Self {
        Self::new(Kind::List(element.into()), false)
    }

    /// A non-nullable map.
    pub fn map(key: Self, value: Self, keys_sorted: bool) -> Self {
        let entry = Self::structure([Field::new("key", key), Field::new("value", value)]);
        Self::new(Kind::Map(entry.into(), keys_sorted), false)
    }

    /// A non-nullable decimal.
    pub fn decimal(precision: u8, scale: i8) -> Result<Self> {
        let valid = (1..=76).contains(&precision) && i16::from(scale) <= i16::from(precision);
        ensure!(valid, Unsupported, "no decimal has precision {precision} and scale {scale}");
        Ok(Self::new(Kind::Decimal(precision, scale), false))
    }

    /// An extension type, nullable as its storage is.
    pub fn extension(id: &str, storage: Self, metadata: Vec<u8>) -> Self {
        let nullable = storage.nullable;
        Self { kind: Kind::Extension(Extension { id: id.to_owned(), storage, metadata }.into()), nullable }
    }

    /// The kind.
    #[inline]
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether nulls are allowed.
    #[inline]
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// The same kind with the given nullability.
    pub fn with_nullable(&self, nullable: bool) -> Self {
        Self::new(self.kind.clone(), nullable)
    }

    /// The type beneath any extensions.
    #[inline]
    pub fn storage(&self) -> &Self {
        let mut dtype = self;
        while let Kind::Extension(ext) = &dtype.kind {
            dtype = &ext.storage;
        }
        dtype
    }

    /// The number type, looking through extensions.
    #[inline]
    pub fn ptype(&self) -> Option<PType> {
        if let Kind::Primitive(ptype) = self.storage().kind { Some(ptype) } else { None }
    }

    /// The integer type, looking through extensions, or an error for an encoding that needs one.
    #[inline]
    pub fn int_ptype(&self) -> Result<PType> {
        self.ptype()
            .filter(|ptype| ptype.is_int())
            .ok_or_else(|| err!(Corrupt, "{self} is not an integer type"))
    }

    /// How decoded values are laid out.
    #[inline]
    pub fn physical(&self) -> Physical {
        match self.storage().kind {
            Kind::Primitive(ptype) => Physical::Fixed(ptype.width()),
            Kind::Decimal(precision, _) => Physical::Fixed(if precision <= 38 { 16 } else { 32 }),
            Kind::Null | Kind::Bool => Physical::Bits,
            Kind::Utf8 | Kind::Binary => Physical::Bytes,
            _ => Physical::Nested,
        }
    }

    /// The bytes of one decoded value; zero unless that is fixed.
    #[inline]
    pub fn width(&self) -> usize {
        if let Physical::Fixed(width) = self.physical() { width } else { 0 }
    }

    /// The fields of a type that decodes as a struct.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.storage().kind {
            Kind::Struct(fields) => Some(fields),
            Kind::Variant => Some(&VARIANT_FIELDS),
            _ => None,
        }
    }

    /// The element type of a type that decodes as a list.
    pub fn element(&self) -> Option<&Self> {
        match &self.storage().kind {
            Kind::List(element) | Kind::FixedSizeList(element, _) | Kind::Map(element, _) => Some(element),
            _ => None,
        }
    }

    /// The types of the children that a nested type decodes into.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.fields().unwrap_or_default().iter().map(|field| &field.dtype).chain(self.element())
    }

    /// The meaning of a well-formed date, time or timestamp type.
    pub fn temporal(&self) -> Option<Temporal> {
        let Kind::Extension(ext) = &self.kind else { return None };
        let (&unit, rest) = ext.metadata.split_first()?;
        let temporal = match (ext.id.as_str(), unit) {
            ("vortex.date", 4) => Temporal::Days,
            ("vortex.date", 2) => Temporal::DateMillis,
            ("vortex.time", _) => Temporal::Time(*UNITS.get(usize::from(unit))?),
            ("vortex.timestamp", _) => {
                let (len, rest) = rest.split_first_chunk()?;
                let zone = std::str::from_utf8(rest.get(..usize::from(u16::from_le_bytes(*len)))?).ok()?;
                Temporal::Timestamp(*UNITS.get(usize::from(unit))?, (!zone.is_empty()).then(|| zone.into()))
            }
            _ => return None,
        };
        (ext.storage.kind == Kind::Primitive(temporal.ptype())).then_some(temporal)
    }
}

impl Temporal {
    fn ptype(&self) -> PType {
        match self {
            Self::Days | Self::Time(TimeUnit::Second | TimeUnit::Millisecond) => PType::I32,
            _ => PType::I64,
        }
    }

    /// The nanoseconds in one stored unit.
    pub fn unit_nanos(&self) -> i64 {
        match self {
            Self::Days => 86_400_000_000_000,
            Self::DateMillis => 1_000_000,
            Self::Time(unit) | Self::Timestamp(unit, _) => 1000i64.pow(unit_byte(*unit).into()),
        }
    }
}

fn unit_byte(unit: TimeUnit) -> u8 {
    UNITS.iter().take_while(|&&other| other != unit).count() as u8
}

impl From<Temporal> for DType {
    fn from(temporal: Temporal) -> Self {
        let (id, metadata) = match &temporal {
            Temporal::Days => ("vortex.date", vec![4]),
            Temporal::DateMillis => ("vortex.date", vec![2]),
            Temporal::Time(unit) => ("vortex.time", vec![unit_byte(*unit)]),
            Temporal::Timestamp(unit, zone) => {
                let zone = zone.as_deref().unwrap_or_default().as_bytes();
                (
                    "vortex.timestamp",
                    [&[unit_byte(*unit)], &(zone.len() as u16).to_le_bytes()[..], zone].concat(),
                )
            }
        };
        Self::extension(id, temporal.ptype().into(), metadata)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = |unit| ["ns", "us", "ms", "s"][usize::from(unit_byte(unit))];
        match &self.kind {
            Kind::Null => return f.write_str("null"),
            Kind::Bool => f.write_str("bool"),
            Kind::Primitive(ptype) => write!(f, "{ptype}"),
            Kind::Decimal(precision, scale) => write!(f, "decimal({precision}, {scale})"),
            Kind::Utf8 => f.write_str("utf8"),
            Kind::Binary => f.write_str("binary"),
            Kind::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}: {}", field.name, field.dtype)).collect();
                write!(f, "{{{}}}", fields.join(", "))
            }
            Kind::List(element) => write!(f, "list<{element}>"),
            Kind::FixedSizeList(element, size) => write!(f, "list<{element}; {size}>"),
            Kind::Map(entry, _) => write!(f, "map<{entry}>"),
            Kind::Variant => f.write_str("variant"),
            Kind::Extension(ext) => match self.temporal() {
                Some(Temporal::Days | Temporal::DateMillis) => f.write_str("date"),
                Some(Temporal::Time(time_unit)) => write!(f, "time[{}]", unit(time_unit)),
                Some(Temporal::Timestamp(time_unit, None)) => write!(f, "timestamp[{}]", unit(time_unit)),
                Some(Temporal::Timestamp(time_unit, Some(zone))) => {
                    write!(f, "timestamp[{}, {zone}]", unit(time_unit))
                }
                None => f.write_str(&ext.id),
            },
        }?;
        f.write_str(if self.nullable { "?" } else { "" })
    }
}
