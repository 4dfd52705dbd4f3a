//! Where a file's bytes come from.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::time::SystemTime;

use vortex_array::{Result, ensure, err};

/// Bytes that can be read at any position, from several threads.
pub trait ReadAt: Send + Sync {
    /// The number of bytes.
    fn size(&self) -> u64;

    /// Fills `bytes` from `position` on.
    fn read_at(&self, position: u64, bytes: &mut [u8]) -> Result<()>;

    /// An error if the bytes are known to have changed since they were opened.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }

    /// Whether each read waits for a network. Scans then announce their reads to [`Self::prefetch`].
    fn is_remote(&self) -> bool {
        false
    }

    /// Fetches ranges that are about to be read. They come in any order, and may overlap.
    fn prefetch(&self, _ranges: Vec<Range<u64>>) -> Result<Prefetched> {
        Ok(Box::new(()))
    }
}

/// Keeps prefetched bytes at hand until it is dropped.
pub type Prefetched = Box<dyn Send + Sync>;

impl ReadAt for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, position: u64, bytes: &mut [u8]) -> Result<()> {
        let stored = self.get(position as usize..).and_then(|rest| rest.get(..bytes.len()));
        bytes.copy_from_slice(stored.ok_or_else(|| err!(Corrupt, "the file ends early"))?);
        Ok(())
    }
}

/// An open local file. It is read into our own memory and not mapped, so that another program that rewrites it
/// can neither crash this one nor change tables already returned.
pub struct LocalFile {
    file: fs::File,
    size: u64,
    modified: Option<SystemTime>,
}

impl LocalFile {
    /// Opens the file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(fs::File::open(path)?)
    }

    /// Reads a file that is already open.
    pub fn new(file: fs::File) -> Result<Self> {
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::Error::from(ErrorKind::IsADirectory).into());
        }
        Ok(Self { file, size: metadata.len(), modified: metadata.modified().ok() })
    }
}

impl ReadAt for LocalFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, mut position: u64, mut bytes: &mut [u8]) -> Result<()> {
        while !bytes.is_empty() {
            #[cfg(unix)]
            let read = std::os::unix::fs::FileExt::read_at(&self.file, bytes, position);
            #[cfg(windows)]
            let read = std::os::windows::fs::FileExt::seek_read(&self.file, bytes, position);
            match read {
                Ok(0) => return Err(err!(Corrupt, "the file was cut short while it was open")),
                Ok(len) => (position, bytes) = (position + len as u64, &mut bytes[len..]),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn check_unchanged(&self) -> Result<()> {
        let now = self.file.metadata()?;
        ensure!(
            now.len() == self.size && now.modified().ok() == self.modified,
            Corrupt,
            "the file was changed while it was open"
        );
        Ok(())
    }
}
