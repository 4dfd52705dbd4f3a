//! Inputs and outputs, which may be the standard streams.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;

use vtx_formats::{Batches, Input, printable};

use super::failure::{Failure, Result};
use crate::file::LocalFile;
use crate::{AtomicFile, File, Scan};

pub(super) fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn input(path: &Path) -> Result<Input> {
    Ok(if is_standard(path) {
        Input::spool("standard input", io::stdin().lock())
    } else {
        Input::open(path)
    }?)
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
    File(AtomicFile),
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
            Self { sink: Sink::File(AtomicFile::create(path)?), bytes: 0 }
        })
    }

    /// What messages call the output at `path`.
    pub(super) fn name(path: &Path) -> String {
        if is_standard(path) { "standard output".into() } else { path.display().to_string() }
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
