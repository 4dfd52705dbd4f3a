//! Inputs and outputs, which may be URLs or the standard streams.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use vtx_formats::{Batches, Input, printable};

use super::failure::{Failure, Result};
use crate::file::{Destination, LocalFile};
use crate::location::{self, as_url};
use crate::object_store::Object;
use crate::{File, Scan};

pub(super) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// An input that will be read whole. One at a URL is downloaded to a temporary file.
pub(super) fn input(path: &Path) -> Result<Input> {
    Ok(match as_url(path) {
        Some(url) => Input::filled(&location::name(path), |file| Object::at(url)?.download(file)),
        None if is_standard(path) => Input::spool("standard input", io::stdin().lock()),
        None => Input::open(path),
    }?)
}

/// Whether writing to `path` would replace a file.
pub(super) fn would_replace(path: &Path) -> io::Result<bool> {
    match as_url(path) {
        Some(url) => Object::writable_at(url)?.exists(),
        None => Ok(!is_standard(path) && path.is_file()),
    }
}

/// An open Vortex file, and what messages call it.
pub(super) struct Vortex {
    pub(super) name: String,
    pub(super) file: File,
}

fn blame(name: &str, error: crate::Error) -> vtx_formats::Error {
    vtx_formats::Error::Invalid(format!("{name}: {error}"))
}

impl Vortex {
    pub(super) fn open(input: &Input) -> vtx_formats::Result<Self> {
        let open = || File::from_source(Arc::new(LocalFile::new(input.file()?)?), crate::registry());
        Ok(Self { file: open().map_err(|error| blame(input.name(), error))?, name: input.name().into() })
    }

    /// Opens a file of which only parts may be read.
    pub(super) fn at(path: &Path) -> Result<Self> {
        if as_url(path).is_none() {
            return Ok(Self::open(&input(path)?)?);
        }
        let file = crate::open(path).map_err(|error| Failure::Failed(error.to_string()))?;
        Ok(Self { name: location::name(path), file })
    }

    /// Names this file in an error that came from reading it.
    pub(super) fn blame(&self, error: crate::Error) -> Failure {
        blame(&self.name, error).into()
    }

    /// Starts a scan of this file.
    pub(super) fn read(&self, scan: &Scan) -> vtx_formats::Result<Batches> {
        let (name, mut batches) =
            (self.name.clone(), scan.batches().map_err(|error| blame(&self.name, error))?);
        Ok(Box::new(std::iter::from_fn(move || {
            batches.next_batch().map_err(|error| blame(&name, error)).transpose()
        })))
    }
}

/// Where a command's data goes. A file is replaced only by [`Self::commit`].
pub(super) struct Output {
    sink: Sink,
    bytes: u64,
}

enum Sink {
    File(Box<dyn Destination>),
    Pipe(io::Stdout),
    /// Takes whole characters, and shows those that would drive the terminal as escapes.
    Terminal(io::Stdout),
}

impl Output {
    pub(super) fn standard() -> Self {
        let stdout = io::stdout();
        Self {
            sink: if stdout.is_terminal() { Sink::Terminal(stdout) } else { Sink::Pipe(stdout) },
            bytes: 0,
        }
    }

    pub(super) fn create(path: &Path) -> Result<Self> {
        Ok(if is_standard(path) {
            Self::standard()
        } else {
            Self { sink: Sink::File(location::destination(path)?), bytes: 0 }
        })
    }

    /// What messages call the output at `path`.
    pub(super) fn name(path: &Path) -> String {
        if is_standard(path) { "standard output".into() } else { location::name(path) }
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(self.sink, Sink::Terminal(_))
    }

    /// Completes the output, and returns its size.
    pub(super) fn commit(mut self) -> Result<u64> {
        self.flush()?;
        if let Sink::File(file) = self.sink {
            file.commit()?;
        }
        Ok(self.bytes)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.sink {
            Sink::File(file) => file.write_all(bytes)?,
            Sink::Pipe(stdout) => stdout.write_all(bytes)?,
            Sink::Terminal(stdout) => {
                let mut shown = String::new();
                for piece in String::from_utf8_lossy(bytes).split_inclusive(['\n', '\t']) {
                    let text = piece.trim_end_matches(['\n', '\t']);
                    shown.extend([&printable(text), &piece[text.len()..]]);
                }
                stdout.write_all(shown.as_bytes())?;
            }
        }
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::File(file) => file.flush(),
            Sink::Pipe(stdout) | Sink::Terminal(stdout) => stdout.flush(),
        }
    }
}
