//! The errors of this crate.

use std::fmt::Display;
use std::io;

use arrow_schema::ArrowError;
use parquet::errors::ParquetError;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a table could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The output could not be written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An input cannot be read, or the data cannot be put in the output's format.
    #[error("{0}")]
    Invalid(String),
    /// A value does not fit the type that was inferred from a sample: see [`crate::Reader::widen`].
    #[error("a column's type changes further into the input, or the input changed while it was read")]
    Misfit,
}

impl Error {
    /// Names the input that an error came from.
    pub(crate) fn within(name: &str, error: impl Into<Self>) -> Self {
        match error.into() {
            Self::Misfit => Self::Misfit,
            error => Self::Invalid(format!("{name}: {error}")),
        }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    fn unbox(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        error.downcast().map_or_else(Self::invalid, |io| Self::Io(*io))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => Self::Io(error),
            ArrowError::ExternalError(error) => Self::unbox(error),
            ArrowError::ParquetError(message) => Self::Invalid(message),
            error => Self::invalid(error),
        }
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(error) => Self::unbox(error),
            ParquetError::General(message) => Self::Invalid(message),
            error => Self::invalid(error),
        }
    }
}
