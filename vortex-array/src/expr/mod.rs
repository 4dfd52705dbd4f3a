//! Expressions over columns, for filters and projections.
//!
//! An [`Expr`] is built or parsed without a schema, then bound to one, which checks it and turns each
//! comparison with a constant into a [`crate::Predicate`] that encodings answer without decoding.
//!
//! ```
//! use vortex_array::expr::{Expr, col};
//! let built = col("carrier").equals("UA") & col("dep_delay").at_least(60);
//! assert_eq!(built, "carrier = 'UA' AND dep_delay >= 60".parse::<Expr>()?);
//! # Ok::<(), vortex_array::Error>(())
//! ```

mod bind;
mod compare;
mod eval;
mod like;
mod literal;
mod parse;
mod range;

use std::fmt;
use std::sync::Arc;

pub use bind::{Bound, Call, Function, Kernel, Node};
pub use eval::Scope;
pub use literal::Literal;
pub use parse::parse_projection;

/// How deep an expression may nest. Chains of `AND` or of `OR` count once.
pub const MAX_DEPTH: usize = 200;

/// An expression. Nulls follow SQL's three-valued logic; −0 equals 0, and NaN equals NaN and is above all numbers.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// A top-level column.
    Column(String),
    /// A field of a struct.
    Field(Arc<Expr>, String),
    /// A constant.
    Literal(Literal),
    /// A comparison, by value whatever the two types.
    Compare(Comparison, Arc<Expr>, Arc<Expr>),
    /// Whether all are true.
    And(Vec<Expr>),
    /// Whether any is true.
    Or(Vec<Expr>),
    /// The opposite.
    Not(Arc<Expr>),
    /// Whether the value is null.
    IsNull(Arc<Expr>),
    /// Whether the value is among the constants.
    In(Arc<Expr>, Arc<[Literal]>),
    /// Whether the text matches a pattern with `%`, `_` and backslash escapes.
    Like(Arc<Expr>, String),
    /// A function that a plugin registered.
    Call(String, Vec<Expr>),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// Whether it holds for two values that order so.
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The operator that holds with the two sides exchanged.
    fn swapped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            symmetric => symmetric,
        }
    }

    fn symbol(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }
}

/// A column.
pub fn col(name: impl Into<String>) -> Expr {
    Expr::Column(name.into())
}

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        Self::Literal(value.into())
    }
}

macro_rules! comparisons {
    ($($name:ident $operator:ident $symbol:literal,)*) => {$(
        #[doc = concat!("`self ", $symbol, " other`.")]
        pub fn $name(self, other: impl Into<Self>) -> Self {
            self.compare(Comparison::$operator, other)
        }
    )*};
}

impl Expr {
    /// A field of this struct.
    pub fn field(self, name: impl Into<String>) -> Self {
        Self::Field(self.into(), name.into())
    }

    /// This, compared with `other`.
    pub fn compare(self, operator: Comparison, other: impl Into<Self>) -> Self {
        Self::Compare(operator, self.into(), Arc::new(other.into()))
    }

    comparisons! {
        equals Equal "=",
        differs_from NotEqual "<>",
        less_than Less "<",
        at_most LessOrEqual "<=",
        greater_than Greater ">",
        at_least GreaterOrEqual ">=",
    }

    /// From `low` to `high`, both included.
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.clone().at_least(low) & self.at_most(high)
    }

    /// Whether this is null.
    pub fn is_null(self) -> Self {
        Self::IsNull(self.into())
    }

    /// Whether this is among `values`.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Self {
        Self::In(self.into(), values.into_iter().map(Into::into).collect())
    }

    /// Whether this matches a SQL pattern.
    pub fn like(self, pattern: impl Into<String>) -> Self {
        Self::Like(self.into(), pattern.into())
    }
}

macro_rules! junction {
    ($operator:ident $method:ident $variant:ident) => {
        impl std::ops::$operator for Expr {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                let terms = |expr| if let Self::$variant(terms) = expr { terms } else { vec![expr] };
                let mut all = terms(self);
                all.extend(terms(other));
                Self::$variant(all)
            }
        }
    };
}

junction!(BitAnd bitand And);
junction!(BitOr bitor Or);

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(self.into())
    }
}

/// As SQL.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn join(items: &[impl ToString], separator: &str) -> String {
            items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
        }
        let quoted = |name: &str| match parse::is_bare_name(name) {
            true => name.to_owned(),
            false => format!("\"{}\"", name.replace('"', "\"\"")),
        };
        match self {
            Self::Column(name) => f.write_str(&quoted(name)),
            Self::Field(parent, name) => write!(f, "{parent}.{}", quoted(name)),
            Self::Literal(literal) => write!(f, "{literal}"),
            Self::Compare(operator, left, right) => write!(f, "({left} {} {right})", operator.symbol()),
            Self::And(terms) => write!(f, "({})", join(terms, " AND ")),
            Self::Or(terms) => write!(f, "({})", join(terms, " OR ")),
            Self::Not(inner) => write!(f, "(NOT {inner})"),
            Self::IsNull(inner) => write!(f, "({inner} IS NULL)"),
            Self::In(inner, values) => write!(f, "({inner} IN ({}))", join(values, ", ")),
            Self::Like(inner, pattern) => write!(f, "({inner} LIKE {})", Literal::from(pattern.as_str())),
            Self::Call(name, arguments) => write!(f, "{name}({})", join(arguments, ", ")),
        }
    }
}
