//! Arrays in memory.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyList, PyRange, PySlice, PyString, PyTuple};
use vortex_array::arrow::{VARIANT_EXTENSION, dtype_of, exported_field, field_of};
use vortex_array::{BufferMut, Editions, Kind, Scalar, both_valid, err, expr, parallel};
use vtx::file::{DEFAULT_MAX_STORAGE, decode_schema, encode_schema};
use vtx::{Array, IpcWriter, Result, WriteOptions};

use crate::capsules::{Capsule, export_array, export_field, import_array, import_field};
use crate::expr::literal;
use crate::work::{detached, guarded, interruptible};

/// Arrays of up to this many rows are compressed on the caller's thread.
const MAX_SERIAL_ROWS: usize = 32 << 10;

/// An immutable column of values in memory, which may be compressed. `vtx.array` makes one.
///
/// Slices, filters and takes are lazy: they decode nothing until values are asked for. `pyarrow.array(a)`
/// decodes it, to the Arrow type that it was made from.
#[pyclass(frozen, sequence, skip_from_py_object, name = "Array", module = "vtx")]
#[derive(Clone)]
pub struct PyArray {
    array: Array,
    /// What the values were in Arrow, and become again.
    field: FieldRef,
}

impl PyArray {
    /// An array of the same type that `job` makes from this one.
    fn derive(&self, py: Python, job: impl FnOnce(&Array) -> Result<Array> + Send) -> PyResult<Self> {
        Ok(Self { array: detached(py, || job(&self.array))?, field: self.field.clone() })
    }

    /// The result of a `job` that reads every value, and so may be long.
    fn process<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(&Array) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let array = self.array.clone();
        interruptible(py, array.nbytes().max(array.len()), move || job(&array))
    }

    fn stream(&self, py: Python, max_storage: f64, editions: Editions) -> PyResult<Vec<u8>> {
        self.process(py, move |array| {
            let mut writer = IpcWriter::new(Vec::new(), array.dtype(), editions)?.max_storage(max_storage);
            writer.write(array)?;
            writer.finish()
        })
    }

    fn with_default_field(array: Array) -> Self {
        Self { field: field_of("", array.dtype()).into(), array }
    }

    fn value_at<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyAny>> {
        let (data_type, is_plain) = (self.field.data_type(), self.field.extension_type_name().is_none());
        let is_number = data_type.is_integer() || data_type.is_floating();
        if is_plain && (is_number || data_type.is_string() || *data_type == DataType::Boolean) {
            return match guarded(|| self.array.scalar_at(row))? {
                Scalar::Bool(value) => value.into_bound_py_any(py),
                Scalar::Int(value) => value.into_bound_py_any(py),
                Scalar::Bytes(text) => Ok(PyString::from_bytes(py, &text)?.into_any()),
                float_or_null => float_or_null.as_float().into_bound_py_any(py),
            };
        }
        let one = self.derive(py, |array| array.slice(row..row + 1))?;
        one.to_arrow(py)?.get_item(0)?.call_method0("as_py")
    }
}

#[pymethods]
impl PyArray {
    fn __len__(&self) -> usize {
        self.array.len()
    }

    fn __repr__(&self) -> String {
        format!("<vtx.Array {:?}>", self.array)
    }

    fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, len) = (key.py(), self.array.len());
        if let Ok(slice) = key.cast::<PySlice>() {
            let slice = slice.indices(len as isize)?;
            let row = |position: usize| (slice.start + position as isize * slice.step) as usize;
            let sliced = self.derive(py, |array| match slice.step {
                1 => array.slice(row(0)..row(slice.slicelength)),
                _ => {
                    let mut rows = BufferMut::try_scratch(slice.slicelength)?;
                    rows.iter_mut().enumerate().for_each(|(position, slot)| *slot = row(position));
                    array.take_shared(&rows.freeze())
                }
            });
            return sliced?.into_bound_py_any(py);
        }
        let index = integer(key, len as u64)?;
        let row = usize::try_from(if index < 0 { index + len as i128 } else { index });
        self.value_at(py, row.ok().filter(|&row| row < len).ok_or_else(|| out_of_bounds(index, len as u64))?)
    }

    /// The Arrow type of the values.
    #[getter]
    fn r#type<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("pyarrow")?.call_method1("field", (this,))?.getattr("type")
    }

    /// The bytes of the buffers in the encoding tree.
    #[getter]
    fn nbytes(&self) -> usize {
        self.array.nbytes()
    }

    /// The encoding tree, one node a line, each with its storage and compute efficiency.
    fn tree(&self, py: Python) -> PyResult<String> {
        detached(py, || Ok(self.array.tree()))
    }

    /// The bytes that the array keeps alive, over those of its rows in canonical form. Lower is better.
    #[getter]
    fn storage_efficiency(&self, py: Python) -> PyResult<f64> {
        detached(py, || self.array.storage_efficiency())
    }

    /// The bytes that must be decompressed to read every row, over those that come back. Lower is better.
    #[getter]
    fn compute_efficiency(&self, py: Python) -> PyResult<f64> {
        detached(py, || self.array.compute_efficiency())
    }

    /// An equal array whose `storage_efficiency` is at most `max_storage`: trimmed, and decoded or compressed
    /// only where that is not enough. If no form meets the bound, the best one found.
    #[pyo3(signature = (max_storage=1.0))]
    fn compact(&self, py: Python, max_storage: f64) -> PyResult<Self> {
        let array = self.process(py, move |array| vtx::compact(array, max_storage))?;
        Ok(Self { array, field: self.field.clone() })
    }

    /// An equal array whose `compute_efficiency` is at most `max_compute`, with only the nodes that break the
    /// bound executed. If no form meets the bound, the best one found.
    #[pyo3(signature = (max_compute=1.0))]
    fn execute_until(&self, py: Python, max_compute: f64) -> PyResult<Self> {
        let array = self.process(py, move |array| array.execute_until(max_compute))?;
        Ok(Self { array, field: self.field.clone() })
    }

    /// The array as a Vortex IPC stream, which `vtx.from_ipc` reads, compacted to `max_storage` first.
    /// The stream holds the Vortex type; a pickle also keeps the Arrow type.
    #[pyo3(
        signature = (max_storage=DEFAULT_MAX_STORAGE, editions=EditionNames::Many(Vec::new())),
        text_signature = "($self, max_storage=3.0, editions=())"
    )]
    fn to_ipc(&self, py: Python, max_storage: f64, editions: EditionNames) -> PyResult<Vec<u8>> {
        self.stream(py, max_storage, guarded(|| vtx::registry().editions(&Vec::from(editions)))?)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let stream = self.stream(py, DEFAULT_MAX_STORAGE, guarded(|| vtx::registry().all_editions())?)?;
        let schema = encode_schema(&Schema::new([self.field.clone()]));
        (py.import("vtx._native")?.getattr("unpickle_array")?, (stream, schema)).into_pyobject(py)
    }

    // An array never changes, so it is its own copy.
    fn __copy__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// The rows at which `mask`, booleans of the same length, is true. A null counts as false.
    fn filter(&self, mask: &Bound<PyAny>) -> PyResult<Self> {
        let (py, mask) = (mask.py(), array(mask)?.array);
        if !matches!(mask.dtype().kind(), Kind::Bool | Kind::Null) {
            return Err(PyTypeError::new_err(format!("a mask must hold booleans, not {}", mask.dtype())));
        }
        self.derive(py, |array| {
            let bits = mask.bits(mask.all())?;
            array.filter(&both_valid(mask.validity(mask.all())?, Some(bits.clone())).unwrap_or(bits))
        })
    }

    /// The rows at `indices`, in any order and with repeats. `IndexError` if one is negative or past the end.
    fn take(&self, indices: &Bound<PyAny>) -> PyResult<Self> {
        let rows = row_numbers(indices, self.array.len() as u64)?;
        self.derive(indices.py(), |array| array.take_shared(&rows.iter().map(|&row| row as usize).collect()))
    }

    /// The first row that is not below `value`, in an array that ascends; its length if there is none.
    fn search_sorted(&self, value: &Bound<PyAny>) -> PyResult<usize> {
        let value = literal(&value.py().import("vtx._literals")?.call_method1("literal", (value,))?)?;
        guarded(|| {
            let column = expr::Bound::root(self.field.clone(), self.array.dtype().clone());
            let least = column.least_not_below(&value)?;
            least.map_or(Ok(self.array.len()), |least| self.array.search_sorted(&least))
        })
    }

    /// The values, decoded, as a `pyarrow.Array`.
    fn to_arrow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("pyarrow")?.call_method1("array", (self.clone(),))
    }

    /// The values as a list.
    fn to_pylist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.to_arrow(py)?.call_method0("to_pylist")
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        export_field(py, &self.field)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        if let Some(requested) = requested_schema {
            return self.to_arrow(py)?.call_method1("__arrow_c_array__", (requested,))?.extract();
        }
        let field = self.field.clone();
        let values = self.process(py, move |array| array.to_arrow_as(field.data_type()))?;
        Ok((export_field(py, &self.field)?, export_array(py, &values)?))
    }
}

fn out_of_bounds(index: impl std::fmt::Display, len: u64) -> PyErr {
    PyIndexError::new_err(format!("row {index} is out of bounds for {len} rows"))
}

/// A Python integer that is meant as an index among `len` rows.
fn integer(index: &Bound<PyAny>, len: u64) -> PyResult<i128> {
    index.extract::<i64>().map(i128::from).map_err(|error| {
        if error.is_instance_of::<PyOverflowError>(index.py()) { out_of_bounds(index, len) } else { error }
    })
}

/// Indices among `len` rows, from a sequence or an array of integers.
pub fn row_numbers(rows: &Bound<PyAny>, len: u64) -> PyResult<Vec<u64>> {
    let checked =
        |row: i128| u64::try_from(row).ok().filter(|&row| row < len).ok_or_else(|| out_of_bounds(row, len));
    if rows.is_instance_of::<PyList>() || rows.is_instance_of::<PyTuple>() || rows.is_instance_of::<PyRange>()
    {
        return rows.try_iter()?.map(|row| checked(integer(&row?, len)?)).collect();
    }
    let rows = array(rows)?.array;
    let has_nulls = guarded(|| rows.validity(rows.all()))?.is_some_and(|valid| valid.has_false());
    match rows.dtype().kind() {
        _ if rows.is_empty() => Ok(Vec::new()),
        Kind::Primitive(ptype) if ptype.is_int() && !has_nulls => {
            let (values, is_signed) = (guarded(|| rows.ints::<i64>(rows.all()))?, ptype.bounds().0 < 0);
            values
                .iter()
                .map(|&row| checked(if is_signed { row.into() } else { (row as u64).into() }))
                .collect()
        }
        _ => Err(PyTypeError::new_err(format!("rows must be integers without nulls, not {}", rows.dtype()))),
    }
}

/// An `Array` of `values`: an Arrow array or chunked array, whose memory it shares, or anything that
/// `pyarrow.array` takes.
#[pyfunction]
pub fn array(values: &Bound<PyAny>) -> PyResult<PyArray> {
    import(values, |field| field)
}

/// The values, as the type of the field that `retype` makes of theirs.
fn import(values: &Bound<PyAny>, retype: fn(Field) -> Field) -> PyResult<PyArray> {
    if let Ok(ours) = values.cast::<PyArray>() {
        return Ok(ours.get().clone());
    }
    let py = values.py();
    let (field, chunks): (Field, Vec<_>) = if values.hasattr("__arrow_c_array__")? {
        import_array(values).map(|(field, chunk)| (field, vec![chunk]))?
    } else if values.hasattr("__arrow_c_stream__")? {
        let chunked = py.import("pyarrow")?.call_method1("chunked_array", (values,))?;
        let chunks = chunked.getattr("chunks")?.try_iter()?.map(|chunk| Ok(import_array(&chunk?)?.1));
        (import_field(&chunked.getattr("type")?)?, chunks.collect::<PyResult<_>>()?)
    } else {
        return import(&py.import("pyarrow")?.call_method1("array", (values,))?, retype);
    };
    let field = retype(field);
    detached(py, || {
        let registry = vtx::registry();
        let dtype = dtype_of(&field, &registry.all_editions()?)?;
        let chunks = chunks.iter().map(|chunk| Array::from_arrow(&registry, chunk, &dtype));
        let array = Array::chunked(&dtype, chunks.collect::<Result<_>>()?)?;
        Ok(PyArray { array, field: exported_field(&Arc::new(field)) })
    })
}

/// The names in an `editions` argument, which may be one name alone.
#[derive(FromPyObject)]
pub enum EditionNames {
    #[pyo3(annotation = "str")]
    One(String),
    #[pyo3(annotation = "Sequence[str]")]
    Many(Vec<String>),
}

impl From<EditionNames> for Vec<String> {
    fn from(names: EditionNames) -> Self {
        match names {
            EditionNames::One(name) => vec![name],
            EditionNames::Many(names) => names,
        }
    }
}

/// The same values, compressed as `vtx.write` would with these options.
#[pyfunction]
#[pyo3(
    signature = (values, compact=false, editions=EditionNames::Many(Vec::new())),
    text_signature = "(values, compact=False, editions=())"
)]
pub fn compress(values: &Bound<PyAny>, compact: bool, editions: EditionNames) -> PyResult<PyArray> {
    let (plain, options) =
        (array(values)?, WriteOptions { compact, editions: editions.into(), ..Default::default() });
    let job =
        move |array: &Array| parallel::run(array.len() > MAX_SERIAL_ROWS, || vtx::compress(array, &options));
    Ok(PyArray { array: plain.process(values.py(), job)?, field: plain.field })
}

/// All the arrays of a Vortex IPC stream, end to end.
#[pyfunction]
pub fn from_ipc(py: Python, stream: PyBackedBytes) -> PyResult<PyArray> {
    detached(py, || vtx::from_ipc(&*stream)).map(PyArray::with_default_field)
}

#[pyfunction]
pub fn unpickle_array(py: Python, stream: &[u8], schema: &[u8]) -> PyResult<PyArray> {
    detached(py, || {
        let (array, field) = (vtx::from_ipc(stream)?, decode_schema(schema)?.fields.first().cloned());
        Ok(PyArray { array, field: field.ok_or_else(|| err!(Corrupt, "a pickle without a type"))? })
    })
}

/// Parses each string as one JSON document. The result exports as Arrow's `arrow.parquet.variant` type.
#[pyfunction]
pub fn variant_from_json(strings: &Bound<PyAny>) -> PyResult<PyArray> {
    array(strings)?.process(strings.py(), vortex_variant::from_json).map(PyArray::with_default_field)
}

/// Prints each Variant as compact JSON. A null row stays null.
#[pyfunction]
pub fn variant_to_json(variants: &Bound<PyAny>) -> PyResult<PyArray> {
    // A pyarrow column has lost the type's name, which stays behind in its table's schema.
    let as_variant = |field: Field| field.with_metadata([("ARROW:extension:name", VARIANT_EXTENSION)]);
    import(variants, as_variant)?
        .process(variants.py(), vortex_variant::to_json)
        .map(PyArray::with_default_field)
}
