//! Bytes that can be read more than once, and by several threads.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Compression, Error, Result};

/// A file to read a table from. Clones share their [`Input::progress`].
#[derive(Clone, Debug)]
pub struct Input {
    name: Arc<str>,
    place: Place,
    size: u64,
    progress: Arc<AtomicU64>,
}

#[derive(Clone, Debug)]
enum Place {
    /// Opened only while it is read, so that there may be more inputs than file descriptors.
    Path(PathBuf),
    Spooled(Arc<File>),
}

impl Input {
    /// The file at `path`. A pipe or a device is spooled.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Error::within(&name, error))?;
        let metadata = file.metadata().map_err(|error| Error::within(&name, error))?;
        if !metadata.is_file() {
            return Self::spool(&name, file);
        }
        let place = Place::Path(path.into());
        Ok(Self { name: name.into(), place, size: metadata.len(), progress: Arc::default() })
    }

    /// Copies a stream to a temporary file that has no name. Errors call it `name`.
    pub fn spool(name: &str, mut stream: impl Read) -> Result<Self> {
        Self::filled(name, |file| io::copy(&mut stream, file).map(drop))
    }

    /// A temporary file that has no name, with what `fill` writes. Errors call it `name`.
    pub fn filled(name: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<Self> {
        let spooled = tempfile::tempfile()
            .and_then(|mut file| Ok((fill(&mut file).and_then(|()| file.stream_position())?, file)));
        let (size, file) = spooled.map_err(|error| Error::within(name, error))?;
        Ok(Self { name: name.into(), place: Place::Spooled(file.into()), size, progress: Arc::default() })
    }

    /// What errors call this input.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The size in bytes, as stored.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// How many of those bytes the current pass has read.
    pub fn progress(&self) -> u64 {
        self.progress.load(Ordering::Relaxed).min(self.size)
    }

    /// Opens the file.
    pub fn file(&self) -> io::Result<File> {
        match &self.place {
            Place::Path(path) => File::open(path),
            Place::Spooled(file) => file.try_clone(),
        }
    }

    /// Up to `len` bytes from the start, decompressed.
    pub fn head(&self, len: usize) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        let read = self.stream().and_then(|stream| Ok(stream.take(len as u64).read_to_end(&mut head)?));
        read.map_err(|error| self.error(error))?;
        Ok(head)
    }

    pub(crate) fn error(&self, error: impl Into<Error>) -> Error {
        Error::within(&self.name, error)
    }

    pub(crate) fn rewind(&self) {
        self.progress.store(0, Ordering::Relaxed);
    }

    pub(crate) fn cursor(&self) -> Result<Cursor> {
        Ok(Cursor { file: self.file()?.into(), at: 0, size: self.size, progress: self.progress.clone() })
    }

    /// The bytes from the start, decompressed.
    pub(crate) fn stream(&self) -> Result<Box<dyn Read + Send>> {
        Compression::decompress(BufReader::with_capacity(64 << 10, self.cursor()?))
    }
}

/// A position in an input. Unlike the clones of a [`File`], clones move on their own.
#[derive(Clone)]
pub(crate) struct Cursor {
    file: Arc<File>,
    pub(crate) at: u64,
    pub(crate) size: u64,
    progress: Arc<AtomicU64>,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.at)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.at)?;
        self.at += len as u64;
        self.progress.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or_else(|| io::Error::other("the file is truncated or damaged"))?;
        Ok(self.at)
    }
}
