//! The module `vtx._native`. Users meet it through the package in `python/vtx`, which holds its type stubs.

mod array;
mod capsules;
mod expr;
mod file;
mod scan;
mod work;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::array::{
        PyArray, array, compress, from_ipc, unpickle_array, variant_from_json, variant_to_json,
    };
    #[pymodule_export]
    use crate::expr::to_sql;
    #[pymodule_export]
    use crate::file::{PyFile, write};
    #[pymodule_export]
    use crate::scan::PyScan;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
