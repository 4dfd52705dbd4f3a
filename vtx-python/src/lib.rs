//! The module `vtx._native`. Users meet it through the package in `python/vtx`, which holds its type stubs.

mod array;
mod capsules;
mod expr;
mod file;
mod objects;
mod scan;
mod work;

/// Small reads spend a tenth of their time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::array::{
        PyArray, array, compress, from_ipc, unpickle_array, variant_from_json, variant_to_json,
    };
    #[pymodule_export]
    use crate::expr::{metadata_pairs, to_sql};
    #[pymodule_export]
    use crate::file::{PyFile, write};
    #[pymodule_export]
    use crate::objects::{delete_object, is_url, list_objects, location_name, normalize, rename_object};
    #[pymodule_export]
    use crate::scan::PyScan;

    /// Runs a `vtx` command line, and gives its exit status.
    #[pyo3::pyfunction]
    fn run_command(py: pyo3::Python, arguments: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| vtx::cli::run(arguments))
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
