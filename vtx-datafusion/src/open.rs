//! Opening a file that DataFusion has listed.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::error::Result;
use object_store::{GetOptions, GetResultPayload, ObjectMeta, ObjectStore};
use vortex_array::Registry;
use vortex_file::{File, LocalFile};
use vtx_object_store::Object;

use crate::{blocking, external};

/// Only an answer tells that a store is the local disk, and a request to any other would be wasted.
fn may_be_local(store: &dyn ObjectStore) -> bool {
    store.to_string().contains("LocalFileSystem")
}

/// Opens the listed version of a file. Each partition opens it anew, and all must see the same one.
pub(crate) async fn open(
    store: &Arc<dyn ObjectStore>,
    listed: &ObjectMeta,
    registry: &Arc<Registry>,
) -> Result<File> {
    let (path, registry) = (listed.location.clone(), registry.clone());
    if may_be_local(store) {
        let options = GetOptions { if_match: listed.e_tag.clone(), ..GetOptions::default() };
        if let GetResultPayload::File(file, path) = store.get_opts(&path, options).await?.payload {
            let opened = LocalFile::new(file).and_then(|file| File::from_source(Arc::new(file), registry));
            return opened.map_err(|error| external(error.at(path.display())));
        }
    }
    let source = Arc::new(Object::new(store.clone(), path.clone()).open_version(listed.clone()));
    blocking(move || File::from_source(source, registry).map_err(|error| error.at(path))).await
}

/// A file's columns as DataFusion gets them. Strings are views, which it is fastest at, as it reads Parquet's.
pub(crate) fn schema_of(file: &File) -> Schema {
    let as_view = |field: &FieldRef| {
        let view = match field.data_type() {
            _ if field.extension_type_name().is_some() => return field.clone(),
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            _ => return field.clone(),
        };
        Arc::new(Field::clone(field).with_data_type(view))
    };
    // What pandas and others keep in a schema's metadata does not hold for a query's result.
    Schema::new(file.schema().fields().iter().map(as_view).collect::<Vec<_>>())
}
