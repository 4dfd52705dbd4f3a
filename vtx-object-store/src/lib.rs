//! Vortex files in object storage and over HTTP.
//!
//! The rest of the workspace is synchronous, and so is every function here: requests run on a small runtime of
//! this crate's own while the caller waits.
//!
//! ```
//! use std::io::Write;
//! use std::sync::Arc;
//! use vortex_file::{Destination, ReadAt};
//! use vtx_object_store::Object;
//!
//! let object = Object::new(Arc::new(object_store::memory::InMemory::new()), "a/b.vortex".into());
//! let mut upload = Box::new(object.upload());
//! upload.write_all(b"some bytes")?;
//! upload.commit()?;
//! assert_eq!(object.open()?.size(), 10);
//! # Ok::<(), vortex_array::Error>(())
//! ```
#![warn(missing_docs)]

#[cfg(feature = "cloud")]
mod address;
mod error;
mod read;
mod runtime;
mod upload;

use std::io::{self, Write};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

#[cfg(feature = "cloud")]
pub use self::address::{is_url, local_path};
use self::error::io_error;
pub use self::error::without_secrets;
pub use self::read::RemoteFile;
use self::runtime::wait;
pub use self::upload::Upload;

/// A place in a store, where there may or may not be an object.
#[derive(Clone)]
pub struct Object {
    store: Arc<dyn ObjectStore>,
    path: Path,
    /// Makes the same object with connections of the calling process's own.
    reconnect: Option<Arc<dyn Fn() -> io::Result<Self> + Send + Sync>>,
}

impl Object {
    /// The object at `path` in a store that the caller has set up.
    pub fn new(store: Arc<dyn ObjectStore>, path: Path) -> Self {
        Self { store, path, reconnect: None }
    }

    /// The store.
    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store
    }

    /// Runs a request about this object.
    fn request<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(Arc<dyn ObjectStore>, Path) -> F,
    ) -> io::Result<T> {
        wait(request(self.store.clone(), self.path.clone()))?.map_err(io_error)
    }

    /// Whether there is an object here.
    pub fn exists(&self) -> io::Result<bool> {
        match self.request(async move |store, path| store.head(&path).await) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Copies the whole object to `out`.
    pub fn download(&self, out: &mut impl Write) -> io::Result<()> {
        let mut body = self.request(async move |store, path| Ok(store.get(&path).await?.into_stream()))?;
        loop {
            let next;
            (next, body) = wait(body.into_future())?;
            match next {
                Some(bytes) => out.write_all(&bytes.map_err(io_error)?)?,
                None => return Ok(()),
            }
        }
    }

    /// The paths of all the objects beneath this one as a folder, relative to it and in order.
    pub fn list(&self) -> io::Result<Vec<String>> {
        let found: Vec<_> = self.request(|store, path| store.list(Some(&path)).try_collect())?;
        let relative = found.iter().filter_map(|object| object.location.prefix_match(&self.path));
        let mut paths: Vec<_> = relative.map(|parts| Path::from_iter(parts).to_string()).collect();
        paths.sort();
        Ok(paths)
    }

    /// Moves the object to another place in its store, replacing what is there.
    pub fn rename(&self, to: &Self) -> io::Result<()> {
        let to = to.path.clone();
        self.request(async move |store, path| store.rename(&path, &to).await)
    }

    /// Deletes the object.
    pub fn delete(&self) -> io::Result<()> {
        self.request(async move |store, path| store.delete(&path).await)
    }
}
