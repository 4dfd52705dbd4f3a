//! The one error type.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are damaged or are not Vortex.
    #[error("corrupt data: {0}")]
    Corrupt(String),
    /// The caller's data or arguments cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Well-formed, but not known to this registry or not allowed by the enabled editions.
    #[error("{0}")]
    Unsupported(String),
    /// Past a stated limit of size or nesting.
    #[error("{0}")]
    TooLarge(String),
    /// A row index past the end.
    #[error("row {index} is out of bounds for {len} rows")]
    OutOfBounds {
        /// The index asked for.
        index: u64,
        /// The number of rows.
        len: u64,
    },
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Arrow, or a source of record batches, failed.
    #[error(transparent)]
    Arrow(arrow_schema::ArrowError),
}

impl Error {
    /// Names the place where the error happened, keeping its kind.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Corrupt(why) => Self::Corrupt(format!("{place}: {why}")),
            Self::Invalid(why) => Self::Invalid(format!("{place}: {why}")),
            Self::Unsupported(why) => Self::Unsupported(format!("{place}: {why}")),
            Self::TooLarge(why) => Self::TooLarge(format!("{place}: {why}")),
            Self::Io(why) => Self::Io(std::io::Error::new(why.kind(), format!("{place}: {why}"))),
            other => other,
        }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::ExternalError(inner) => match inner.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(inner) => Self::Arrow(arrow_schema::ArrowError::ExternalError(inner)),
            },
            other => Self::Arrow(other),
        }
    }
}

impl From<Error> for arrow_schema::ArrowError {
    fn from(error: Error) -> Self {
        match error {
            Error::Arrow(inner) => inner,
            other => Self::ExternalError(Box::new(other)),
        }
    }
}

impl From<prost::DecodeError> for Error {
    fn from(error: prost::DecodeError) -> Self {
        Self::Corrupt(error.to_string())
    }
}

/// Builds an [`Error`] from its kind and a format string: `err!(Corrupt, "width {width}")`.
#[macro_export]
macro_rules! err {
    ($kind:ident, $($message:tt)+) => { $crate::Error::$kind(format!($($message)+)) };
}

/// Returns an [`Error`]: `bail!(Invalid, "no column {name}")`.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => { return Err($crate::err!($kind, $($message)+)) };
}

/// Returns an [`Error`] unless the condition holds: `ensure!(a < b, Corrupt, "{a} is too large")`.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            $crate::bail!($kind, $($message)+);
        }
    };
}
