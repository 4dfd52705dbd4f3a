//! The module `vtx._native`. Users meet it through the package in `python/vtx`, which holds its type stubs.

mod array;
mod capsules;
mod expr;
mod file;
mod objects;
mod scan;
mod work;

use pyo3::prelude::*;

/// Small reads spend a tenth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs a `vtx` command line, and gives its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| vtx::cli::run(arguments))
}

#[pymodule(name = "_native")]
fn native(module: &Bound<PyModule>) -> PyResult<()> {
    // Each thread would clear huge pages of its own, which takes longer than a small first read. This must come
    // before the first allocation.
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    module.add_class::<array::PyArray>()?;
    module.add_class::<file::PyFile>()?;
    module.add_class::<scan::PyScan>()?;
    module.add_function(wrap_pyfunction!(array::array, module)?)?;
    module.add_function(wrap_pyfunction!(array::compress, module)?)?;
    module.add_function(wrap_pyfunction!(array::from_ipc, module)?)?;
    module.add_function(wrap_pyfunction!(array::unpickle_array, module)?)?;
    module.add_function(wrap_pyfunction!(array::variant_from_json, module)?)?;
    module.add_function(wrap_pyfunction!(array::variant_to_json, module)?)?;
    module.add_function(wrap_pyfunction!(expr::metadata_pairs, module)?)?;
    module.add_function(wrap_pyfunction!(expr::to_sql, module)?)?;
    module.add_function(wrap_pyfunction!(file::write, module)?)?;
    module.add_function(wrap_pyfunction!(objects::delete_object, module)?)?;
    module.add_function(wrap_pyfunction!(objects::is_url, module)?)?;
    module.add_function(wrap_pyfunction!(objects::list_objects, module)?)?;
    module.add_function(wrap_pyfunction!(objects::location_name, module)?)?;
    module.add_function(wrap_pyfunction!(objects::normalize, module)?)?;
    module.add_function(wrap_pyfunction!(objects::rename_object, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add("VERSION", env!("CARGO_PKG_VERSION"))
}
