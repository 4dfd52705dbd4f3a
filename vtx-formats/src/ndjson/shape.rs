//! The one type that some JSON values share, if there is one.

use arrow_schema::{DataType, Field, Fields};
use foldhash::HashMap;

use super::cursor::{Cursor, Result, Spelling, Token};
use crate::variant;

/// Values nested more deeply are Variant.
const MAX_DEPTH: usize = 8;
/// A column with more leaves is Variant: its keys are probably data.
const MAX_LEAVES: usize = 250;

#[derive(Default)]
pub(super) enum Shape {
    /// Only nulls.
    #[default]
    Unknown,
    Bool,
    /// Which types keep every value. At least one does.
    Number {
        int: bool,
        float: bool,
    },
    String,
    List(Box<Shape>),
    Object(Keys),
    /// Values of several types.
    Mixed,
    /// The user's choice, parsed from the values' text.
    Cast(DataType),
}

impl Shape {
    fn observe(&mut self, cursor: &mut Cursor, depth: usize) -> Result<()> {
        if matches!(self, Self::Mixed) {
            return cursor.raw().map(drop);
        }
        let token = cursor.token()?;
        if let Self::Unknown = self {
            match token {
                Token::Object if depth < MAX_DEPTH => *self = Self::Object(Keys::default()),
                Token::List if depth < MAX_DEPTH => *self = Self::List(Box::default()),
                _ => {}
            }
        }
        let scalar = match (token, &mut *self) {
            (Token::Object, Self::Object(keys)) => return keys.observe(cursor, depth + 1),
            (Token::List, Self::List(item)) => {
                let mut more = cursor.enter(b']');
                while more {
                    item.observe(cursor, depth + 1)?;
                    more = cursor.more(b']')?;
                }
                return Ok(());
            }
            (Token::Object | Token::List, _) => cursor.raw().map(|_| Self::Mixed)?,
            (Token::Null, _) => Self::Unknown,
            (Token::Bool(_), _) => Self::Bool,
            (Token::Number(number), _) => {
                Self::Number { int: number.int().is_some(), float: number.float().is_some() }
            }
            (Token::NonFinite(_), _) => Self::Number { int: false, float: true },
            (Token::String, _) => cursor.skip_string().map(|_| Self::String)?,
        };
        self.merge(scalar);
        Ok(())
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Unknown) | (Self::Bool, Self::Bool) | (Self::String, Self::String) => {}
            (Self::Unknown, other) => *self = other,
            (Self::Number { int, float }, Self::Number { int: also_int, float: also_float }) => {
                (*int, *float) = (*int && also_int, *float && also_float);
            }
            (Self::List(item), Self::List(other)) => item.merge(*other),
            (Self::Object(keys), Self::Object(other)) => keys.merge(other),
            _ => *self = Self::Mixed,
        }
        if let Self::Number { int: false, float: false } = self {
            *self = Self::Mixed;
        }
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(item) => item.any(test),
                Self::Object(keys) => keys.shapes.iter().any(|shape| shape.any(test)),
                _ => false,
            }
    }

    fn leaves(&self) -> usize {
        match self {
            Self::List(item) => item.leaves(),
            Self::Object(keys) => keys.leaves(),
            _ => 1,
        }
    }

    /// Makes a whole column Variant if any part of it is, or if it is too wide. Shredding recovers its typed paths.
    pub(super) fn bound(&mut self) {
        if self.leaves() > MAX_LEAVES || self.any(&|shape| matches!(shape, Self::Mixed)) {
            *self = Self::Mixed;
        }
    }

    /// Few formats hold a struct without fields.
    pub(super) fn has_empty_object(&self) -> bool {
        self.any(&|shape| matches!(shape, Self::Object(keys) if keys.names.is_empty()))
    }

    fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Unknown | Self::String => DataType::Utf8,
            Self::Bool => DataType::Boolean,
            Self::Number { int: true, .. } => DataType::Int64,
            Self::Number { .. } => DataType::Float64,
            Self::List(item) => DataType::List(item.field(Field::LIST_FIELD_DEFAULT_NAME).into()),
            Self::Object(keys) => DataType::Struct(keys.fields()),
            Self::Cast(data_type) => data_type.clone(),
            Self::Mixed => return variant::field(name),
        };
        Field::new(name, data_type, true)
    }
}

/// The keys of some objects, in the order that they first appeared.
#[derive(Default)]
pub(super) struct Keys {
    pub(super) names: Vec<String>,
    pub(super) shapes: Vec<Shape>,
    spellings: Vec<Spelling>,
    positions: HashMap<String, usize>,
}

impl Keys {
    /// Moves past the key at position `expected` if it is next, as it usually is.
    #[inline(always)]
    pub(super) fn eat(&self, cursor: &mut Cursor, expected: usize) -> bool {
        self.spellings.get(expected).is_some_and(|spelling| cursor.eat_key(spelling))
    }

    pub(super) fn find(&self, key: &str) -> Option<usize> {
        self.positions.get(key).copied()
    }

    fn find_or_add(&mut self, key: &str) -> usize {
        self.find(key).unwrap_or_else(|| {
            self.positions.insert(key.into(), self.names.len());
            self.spellings.push(Spelling::of(key));
            self.names.push(key.into());
            self.shapes.push(Shape::Unknown);
            self.names.len() - 1
        })
    }

    pub(super) fn observe(&mut self, cursor: &mut Cursor, depth: usize) -> Result<()> {
        let (mut more, mut next) = (cursor.enter(b'}'), 0);
        while more {
            let position =
                if self.eat(cursor, next) { next } else { cursor.key(|key| self.find_or_add(key))? };
            self.shapes[position].observe(cursor, depth)?;
            (more, next) = (cursor.more(b'}')?, position + 1);
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (name, shape) in other.names.iter().zip(other.shapes) {
            let position = self.find_or_add(name);
            self.shapes[position].merge(shape);
        }
    }

    pub(super) fn leaves(&self) -> usize {
        self.shapes.iter().map(Shape::leaves).sum()
    }

    pub(super) fn fields(&self) -> Fields {
        self.names.iter().zip(&self.shapes).map(|(name, shape)| shape.field(name)).collect()
    }
}
