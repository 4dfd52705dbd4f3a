//! Replacing a file so that it is always either the old one or the whole new one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Somewhere to write that changes only on [`Self::commit`].
pub trait Destination: Write + Send {
    /// Puts what was written in place.
    fn commit(self: Box<Self>) -> io::Result<()>;
}

impl Destination for AtomicFile {
    fn commit(self: Box<Self>) -> io::Result<()> {
        (*self).commit()
    }
}

/// A file that is written beside its destination and takes its place only on [`Self::commit`]. Dropping it
/// leaves the destination as it was. A device or a pipe is written directly.
pub struct AtomicFile {
    file: fs::File,
    rename: Option<(TempPath, PathBuf)>,
    /// The bytes written since the disk was last told to start on them.
    unstarted: usize,
}

/// The disk is told to start on what has been written after this many bytes.
const WRITEBACK_BYTES: usize = 256 << 10;

/// Has the disk work while the caller goes on, so that the last sync finds little left to do.
#[allow(unsafe_code)]
fn start_writeback(_file: &fs::File) {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no memory of ours, and the file is open. A failure shows again in the last sync.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(_file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

impl AtomicFile {
    /// Starts a replacement of `path`, or of the file that it links to, keeping that file's permissions.
    pub fn create(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self {
                file: fs::File::options().write(true).open(path)?,
                rename: None,
                unstarted: 0,
            });
        }
        let target = if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let create = |path: &Path| {
            let mut options = fs::File::options();
            // Others must not be able to open the replacement of a private file, even before it has its mode.
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, if old.is_some() { 0o600 } else { 0o666 });
            options.write(true).create_new(true).open(path)
        };
        let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?;
        let (file, temporary) =
            tempfile::Builder::new().prefix(".vtx-").suffix(".tmp").make_in(folder, create)?.into_parts();
        if let Some(old) = old {
            // Only a privileged user may give a file away; for others it becomes theirs, as any new file does.
            #[cfg(unix)]
            let _ = {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(&file, Some(old.uid()), Some(old.gid()))
                    .or_else(|_| fchown(&file, None, Some(old.gid())))
            };
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, rename: Some((temporary, target)), unstarted: 0 })
    }

    /// Syncs the bytes to disk and puts the file in place.
    pub fn commit(self) -> io::Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        self.file.sync_all()?;
        Ok(temporary.persist(target)?)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.file.write(bytes)?;
        self.unstarted += len;
        if self.unstarted >= WRITEBACK_BYTES && self.rename.is_some() {
            start_writeback(&self.file);
            self.unstarted = 0;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
