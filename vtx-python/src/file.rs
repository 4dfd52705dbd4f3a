//! Opening and writing files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use vtx::{MetadataValue, WriteOptions};

use crate::array::EditionNames;
use crate::capsules::{Capsule, export_schema, import_stream};
use crate::objects::is_url;
use crate::work::{Caller, detached, interruptible};

/// A larger batch is written in slices, with a look for Ctrl-C between them.
const SLICE_ROWS: usize = 1 << 18;

/// One open file.
#[pyclass(frozen, name = "File", module = "vtx._native")]
pub struct PyFile(pub vtx::File);

#[pymethods]
impl PyFile {
    #[new]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        // A server may keep us waiting as long as any amount of work.
        let weight = if is_url(path.clone()) { usize::MAX } else { 0 };
        interruptible(py, weight, || vtx::open(path).map(Self))
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        export_schema(py, self.0.schema())
    }

    fn has_fields_of(&self, other: &Self) -> bool {
        self.0.schema().fields() == other.0.schema().fields()
    }

    fn fingerprint(&self) -> u32 {
        self.0.fingerprint()
    }

    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let entries = PyDict::new(py);
        for (key, value) in self.0.metadata() {
            match value {
                MetadataValue::Text(text) => entries.set_item(key, text)?,
                MetadataValue::Bytes(bytes) => entries.set_item(key, PyBytes::new(py, bytes))?,
            }
        }
        Ok(entries)
    }
}

fn metadata_entry((key, value): (String, Bound<PyAny>)) -> PyResult<(String, MetadataValue)> {
    let stored = match (value.extract(), value.extract::<&[u8]>()) {
        (Ok(text), _) => MetadataValue::Text(text),
        (_, Ok(bytes)) => MetadataValue::Bytes(bytes.into()),
        _ => return Err(PyTypeError::new_err(format!("the metadata value of '{key}' must be str or bytes"))),
    };
    Ok((key, stored))
}

fn slices(batch: Result<RecordBatch, ArrowError>) -> Vec<Result<RecordBatch, ArrowError>> {
    match batch {
        Ok(batch) if batch.num_rows() > SLICE_ROWS => (0..batch.num_rows())
            .step_by(SLICE_ROWS)
            .map(|start| Ok(batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start))))
            .collect(),
        whole => vec![whole],
    }
}

/// Writes a stream of record batches as a file.
#[pyfunction]
pub fn write(
    data: &Bound<PyAny>,
    path: PathBuf,
    compact: bool,
    editions: EditionNames,
    metadata: BTreeMap<String, Bound<PyAny>>,
) -> PyResult<()> {
    let metadata = metadata.into_iter().map(metadata_entry).collect::<PyResult<_>>()?;
    let (stream, mut caller) = (import_stream(data)?, Caller::current());
    detached(data.py(), move || {
        let batches = RecordBatchStreamReader::try_new(stream)
            .map_err(|why| vortex_array::err!(Invalid, "the schema of the data cannot be read: {why}"))?;
        let schema = batches.schema();
        let batches = batches.flat_map(slices).map(|batch| caller.check_signals().and(batch));
        let options = WriteOptions { compact, editions: editions.into(), metadata };
        vtx::write(path, RecordBatchIterator::new(batches, schema), &options).map(drop)
    })
}
