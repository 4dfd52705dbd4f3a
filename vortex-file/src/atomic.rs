//! Replacing a file so that it is always either the old one or the whole new one.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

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
    /// The bytes written since the last sync was asked for.
    unsynced: usize,
    syncer: Option<Syncer>,
}

/// A sync is asked for after this many bytes.
const SYNC_BYTES: usize = 512 << 10;

/// A thread that syncs the file while it is being written, so that the last sync finds little left to do.
struct Syncer {
    requests: SyncSender<()>,
    /// The system reports a failed write to one sync only, so this one's result counts.
    thread: JoinHandle<io::Result<()>>,
}

impl Syncer {
    fn start(file: fs::File) -> io::Result<Self> {
        let (requests, asked) = sync_channel(1);
        let thread =
            thread::Builder::new().spawn(move || asked.iter().try_for_each(|()| file.sync_data()))?;
        Ok(Self { requests, thread })
    }

    fn finish(self) -> io::Result<()> {
        drop(self.requests);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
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
                unsynced: 0,
                syncer: None,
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
        Ok(Self { file, rename: Some((temporary, target)), unsynced: 0, syncer: None })
    }

    /// Syncs the bytes to disk and puts the file in place.
    pub fn commit(self) -> io::Result<()> {
        let Some((temporary, target)) = self.rename else { return Ok(()) };
        self.file.sync_all()?;
        self.syncer.map_or(Ok(()), Syncer::finish)?;
        // Freeing the old file's blocks can take a third as long as writing them. While it is open, that waits.
        let old = cfg!(unix).then(|| fs::File::open(&target).ok()).flatten();
        temporary.persist(target)?;
        if old.is_some() {
            let _ = thread::Builder::new().spawn(|| drop(old));
        }
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.file.write(bytes)?;
        self.unsynced += len;
        if self.unsynced >= SYNC_BYTES && self.rename.is_some() {
            let syncer = match &mut self.syncer {
                Some(running) => running,
                none => none.insert(Syncer::start(self.file.try_clone()?)?),
            };
            // A sync that is already waiting its turn will take these bytes too.
            let _ = syncer.requests.try_send(());
            self.unsynced = 0;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
