//! Running Rust for Python: without the GIL, open to Ctrl-C, and with errors and panics as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use arrow_schema::ArrowError;
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use vtx::{Error, Result};

pub mod exceptions {
    pyo3::import_exception!(vtx, Error);
    pyo3::import_exception!(vtx, CorruptFileError);
    pyo3::import_exception!(vtx, InvalidArgumentError);
    pyo3::import_exception!(vtx, TooLargeError);
    pyo3::import_exception!(vtx, UnsupportedError);
}

/// How often long work takes the GIL to look for Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);
/// Work on fewer bytes than this ends too soon to be worth interrupting.
const MIN_INTERRUPTIBLE_BYTES: usize = 16 << 20;

/// What a signal handler raised, on its way through Rust.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
struct Interrupted(PyErr);

/// The exception that an error stands for.
pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Corrupt(_) => exceptions::CorruptFileError::new_err(message),
        Error::Invalid(_) => exceptions::InvalidArgumentError::new_err(message),
        Error::Unsupported(_) => exceptions::UnsupportedError::new_err(message),
        Error::TooLarge(_) => exceptions::TooLargeError::new_err(message),
        Error::OutOfBounds { .. } => PyIndexError::new_err(message),
        Error::Io(error) => error.into(),
        Error::Arrow(ArrowError::ExternalError(inner)) => match inner.downcast::<Interrupted>() {
            Ok(interrupted) => interrupted.0,
            Err(other) => exceptions::Error::new_err(other.to_string()),
        },
        _ => exceptions::Error::new_err(message),
    }
}

/// Runs `job`. A panic, which is a bug, becomes an error.
pub fn caught<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| {
        let why = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(ArrowError::ExternalError(format!("a bug in vtx: {}", why.unwrap_or_default()).into()).into())
    })
}

/// Runs `job`, with an error or a panic as an exception.
pub fn guarded<T>(job: impl FnOnce() -> Result<T>) -> PyResult<T> {
    caught(job).map_err(exception)
}

/// Runs `job` without the GIL.
pub fn detached<T: Send>(py: Python, job: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| guarded(job))
}

/// As [`detached`], for one step over about this many bytes. Ctrl-C leaves it to finish unheeded.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    bytes: usize,
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    if bytes < MIN_INTERRUPTIBLE_BYTES {
        return detached(py, job);
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().stack_size(8 << 20).spawn(move || sender.send(guarded(job)).is_ok())?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(SIGNAL_PERIOD) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(lost) => return Err(exceptions::Error::new_err(lost.to_string())),
            }
        }
    })
}

/// The way back to Python for work that it started, and that anyone may continue on any thread.
pub struct Caller {
    thread: ThreadId,
    last_check: Instant,
}

impl Caller {
    pub fn current() -> Self {
        Self { thread: thread::current().id(), last_check: Instant::now() }
    }

    /// Runs `job` with the GIL, on the caller's thread only: another might wait for it for ever.
    pub fn attach<T>(&self, job: impl FnOnce(Python) -> T) -> Option<T> {
        (thread::current().id() == self.thread).then(|| Python::try_attach(job))?
    }

    /// Now and then runs Python's signal handlers, and fails with what they raise.
    pub fn check_signals(&mut self) -> Result<(), ArrowError> {
        if self.last_check.elapsed() < SIGNAL_PERIOD {
            return Ok(());
        }
        let raised = self.attach(|py| py.check_signals().err()).flatten();
        self.last_check = Instant::now();
        raised.map_or(Ok(()), |raised| Err(ArrowError::ExternalError(Interrupted(raised).into())))
    }
}
