//! The ways that a command ends early.

use std::any::Any;
use std::io::{self, ErrorKind};

pub(super) type Result<T> = std::result::Result<T, Failure>;

pub(super) enum Failure {
    /// The arguments make no sense, whatever the files hold.
    Usage(String),
    Failed(String),
    /// The reader of the output has seen enough.
    ClosedPipe,
    /// The output could not be written.
    Unwritable(io::Error),
}

impl Failure {
    pub(super) fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Self::Failed(format!("internal error: {}", message.unwrap_or("a panic")))
    }

    /// Names the output, if it is to blame.
    pub(super) fn writing(self, name: &str) -> Self {
        match self {
            Self::Unwritable(error) => Self::Failed(format!("{name}: {error}")),
            other => other,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::BrokenPipe { Self::ClosedPipe } else { Self::Unwritable(error) }
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Io(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<vtx_formats::Error> for Failure {
    fn from(error: vtx_formats::Error) -> Self {
        match error {
            vtx_formats::Error::Io(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}
