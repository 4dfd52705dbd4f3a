//! Where a file is: at a local path or, with the feature `object-store`, at a URL.

use std::borrow::Cow;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use vortex_file::{AtomicFile, Destination, LocalFile, ReadAt};
#[cfg(feature = "object-store")]
use vtx_object_store::{Object, is_url, local_path, without_secrets};

use crate::{Error, Result};

#[cfg(feature = "object-store")]
pub(crate) fn as_url(location: &Path) -> Option<&str> {
    location.to_str().filter(|location| is_url(location))
}

/// The path that a `file://` URL names, and any other location as it is.
pub fn normalize(location: &Path) -> io::Result<Cow<'_, Path>> {
    #[cfg(feature = "object-store")]
    if let Some(path) = location.to_str().map_or(Ok(None), local_path)? {
        return Ok(path.into());
    }
    Ok(location.into())
}

/// What messages call a location. It holds no credentials.
pub fn name(location: &Path) -> String {
    #[cfg(feature = "object-store")]
    if let Some(url) = as_url(location) {
        return without_secrets(&url.replace(char::is_whitespace, "%20"));
    }
    location.display().to_string()
}

/// Names the location in an error that came from it.
pub fn blame(location: &Path, error: impl Into<Error>) -> Error {
    let error = match error.into() {
        Error::Io(why) if why.kind() == ErrorKind::Unsupported => Error::Unsupported(why.to_string()),
        other => other,
    };
    error.at(name(location))
}

/// Opens a location for reading.
pub fn source(location: &Path) -> Result<Arc<dyn ReadAt>> {
    let location = &*normalize(location)?;
    #[cfg(feature = "object-store")]
    if let Some(url) = as_url(location) {
        return Ok(Arc::new(Object::at(url)?.open()?));
    }
    Ok(Arc::new(LocalFile::open(location)?))
}

/// Starts to replace what is at a location.
pub fn destination(location: &Path) -> io::Result<Box<dyn Destination>> {
    let location = &*normalize(location)?;
    #[cfg(feature = "object-store")]
    if let Some(url) = as_url(location) {
        return Ok(Box::new(Object::writable_at(url)?.upload()));
    }
    Ok(Box::new(AtomicFile::create(location)?))
}
