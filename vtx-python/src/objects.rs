//! URLs, and what the package does to the objects at them besides reading and writing.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use vtx::location;
use vtx::object_store::Object;

use crate::work::{detached, guarded};

fn on_object<T: Send>(
    py: Python,
    url: &str,
    work: impl FnOnce(Object) -> io::Result<T> + Send,
) -> PyResult<T> {
    detached(py, || {
        Object::writable_at(url).and_then(work).map_err(|error| location::blame(Path::new(url), error))
    })
}

#[pyfunction]
pub fn is_url(location: PathBuf) -> bool {
    location.to_str().is_some_and(vtx::object_store::is_url)
}

/// A local path, or the URL of a remote object.
#[pyfunction]
pub fn normalize(location: PathBuf) -> PyResult<OsString> {
    let normal =
        guarded(|| location::normalize(&location).map_err(|error| location::blame(&location, error)))?;
    Ok(normal.as_os_str().into())
}

/// A location without its credentials.
#[pyfunction]
pub fn location_name(location: PathBuf) -> String {
    location::name(&location)
}

#[pyfunction]
pub fn list_objects(py: Python, url: &str) -> PyResult<Vec<String>> {
    on_object(py, url, |folder| folder.list())
}

#[pyfunction]
pub fn rename_object(py: Python, source: &str, target: &str) -> PyResult<()> {
    on_object(py, source, |object| object.rename(&Object::at(target)?))
}

#[pyfunction]
pub fn delete_object(py: Python, url: &str) -> PyResult<()> {
    on_object(py, url, |object| object.delete())
}
