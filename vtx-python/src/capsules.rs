//! Arrow's PyCapsule interface, in both directions.
#![allow(unsafe_code)]

use std::ffi::CStr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{ArrayRef, RecordBatchReader, make_array};
use arrow_schema::{Field, Schema};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use vortex_array::arrow::MAX_NESTING;
use vortex_array::{Result, ensure};

use crate::work::guarded;

const SCHEMA: &CStr = c"arrow_schema";
const ARRAY: &CStr = c"arrow_array";
const STREAM: &CStr = c"arrow_array_stream";

pub type Capsule<'py> = Bound<'py, PyCapsule>;

pub fn export_field<'py>(py: Python<'py>, field: &Field) -> PyResult<Capsule<'py>> {
    PyCapsule::new_with_value(py, guarded(|| Ok(FFI_ArrowSchema::try_from(field)?))?, SCHEMA)
}

pub fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Capsule<'py>> {
    PyCapsule::new_with_value(py, guarded(|| Ok(FFI_ArrowSchema::try_from(schema)?))?, SCHEMA)
}

pub fn export_array<'py>(py: Python<'py>, array: &dyn arrow_array::Array) -> PyResult<Capsule<'py>> {
    PyCapsule::new_with_value(py, guarded(|| Ok(FFI_ArrowArray::new(&array.to_data())))?, ARRAY)
}

/// `batches` must not panic, nor give an error with a zero byte in it: either would abort the process.
pub fn export_stream(py: Python, batches: impl RecordBatchReader + Send + 'static) -> PyResult<Capsule> {
    // Meets a schema that cannot be exported here, where that is only an exception.
    export_schema(py, &batches.schema())?;
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

fn field_in(capsule: &Capsule) -> PyResult<Field> {
    // SAFETY: by the interface, a capsule of this name holds an ArrowSchema for as long as it lives.
    let schema = unsafe { capsule.pointer_checked(Some(SCHEMA))?.cast::<FFI_ArrowSchema>().as_ref() };
    guarded(|| check_depth(schema).and_then(|()| Ok(Field::try_from(schema)?)))
}

/// Refuses a type so deep that importing it, which recurses, could overflow the stack.
fn check_depth(schema: &FFI_ArrowSchema) -> Result<()> {
    let mut level = vec![schema];
    for _ in 0..4 * MAX_NESTING {
        level = level.iter().flat_map(|parent| parent.children().chain(parent.dictionary())).collect();
    }
    ensure!(level.is_empty(), TooLarge, "a type is nested more than {MAX_NESTING} deep");
    Ok(())
}

/// The field of an object with `__arrow_c_schema__`.
pub fn import_field(source: &Bound<PyAny>) -> PyResult<Field> {
    field_in(&source.call_method0("__arrow_c_schema__")?.cast_into()?)
}

/// The field and the values of an object with `__arrow_c_array__`.
pub fn import_array(source: &Bound<PyAny>) -> PyResult<(Field, ArrayRef)> {
    let (schema, array): (Capsule, Capsule) = source.call_method0("__arrow_c_array__")?.extract()?;
    let (field, array) = (field_in(&schema)?, array.pointer_checked(Some(ARRAY))?);
    let values = guarded(|| {
        // SAFETY: by the interface, a capsule of this name holds an ArrowArray of the schema beside it, which
        // the consumer may move out.
        let data = unsafe {
            from_ffi_and_data_type(FFI_ArrowArray::from_raw(array.cast().as_ptr()), field.data_type().clone())
        };
        Ok(make_array(data?))
    })?;
    Ok((field, values))
}

/// The stream of an object with `__arrow_c_stream__`.
pub fn import_stream(source: &Bound<PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule: Capsule = source.call_method0("__arrow_c_stream__")?.cast_into()?;
    let stream = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by the interface, a capsule of this name holds an ArrowArrayStream, which the consumer may move out.
    let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.cast().as_ptr()) };
    let mut schema = FFI_ArrowSchema::empty();
    // A stream that has no schema to give is left for its reader to report.
    if let Some(get_schema) = stream.release().and(stream.get_schema())
        // SAFETY: the stream is not released, and both pointers are to live values of the interface's types.
        && unsafe { get_schema(&raw mut stream, &raw mut schema) } == 0
    {
        guarded(|| check_depth(&schema))?;
    }
    Ok(stream)
}
