//! Variant columns as Arrow's `arrow.parquet.variant` extension type.

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, BinaryBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, LargeStringArray, StructArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Fields};
use vortex_variant::binary::{Encoder, JsonError, Metadata, Value, write_json};

use crate::{Error, Result};

const EXTENSION: &str = "arrow.parquet.variant";

/// The metadata of a Variant without keys.
pub(crate) const NO_KEYS: &[u8] = &[1, 0, 0];

pub(crate) fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some(EXTENSION)
}

/// Marks a struct of Variant parts as the extension type.
pub(crate) fn tag(mut field: Field) -> Field {
    field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.to_string(), EXTENSION.to_string());
    field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY.to_string(), String::new());
    field
}

fn parts() -> Fields {
    ["metadata", "value"].into_iter().map(|name| Field::new(name, DataType::Binary, false)).collect()
}

/// A column that [`VariantBuilder`] fills.
pub(crate) fn field(name: &str) -> Field {
    tag(Field::new(name, DataType::Struct(parts()), true))
}

/// Builds an unshredded Variant column from JSON.
pub(crate) struct VariantBuilder {
    encoder: Encoder,
    metadata: BinaryBuilder,
    values: BinaryBuilder,
    nulls: NullBufferBuilder,
}

impl VariantBuilder {
    pub(crate) fn new() -> Self {
        let empty = || BinaryBuilder::with_capacity(0, 0);
        Self {
            encoder: Encoder::default(),
            metadata: empty(),
            values: empty(),
            nulls: NullBufferBuilder::new(0),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn append_json(&mut self, json: &str) -> Result<(), JsonError> {
        let (metadata, value) = self.encoder.encode_json(json.as_bytes())?;
        self.metadata.append_value(metadata);
        self.values.append_value(value);
        self.nulls.append_non_null();
        Ok(())
    }

    pub(crate) fn append_nulls(&mut self, count: usize) {
        self.metadata.append_value_n(NO_KEYS, count);
        self.values.append_value_n([0], count);
        self.nulls.append_n_nulls(count);
    }

    pub(crate) fn finish(&mut self) -> ArrayRef {
        let columns: Vec<ArrayRef> = vec![Arc::new(self.metadata.finish()), Arc::new(self.values.finish())];
        Arc::new(StructArray::new(parts(), columns, self.nulls.finish()))
    }
}

/// Each row of a Variant column as JSON.
pub(crate) fn to_json(array: &dyn Array) -> Result<LargeStringArray> {
    let part = |name| {
        let part = array.as_struct_opt().and_then(|parts| parts.column_by_name(name));
        Ok::<_, Error>(arrow_cast::cast(
            part.ok_or_else(|| Error::invalid("a Variant lacks a part"))?,
            &DataType::LargeBinary,
        )?)
    };
    if part("typed_value").is_ok() || array.as_struct().num_columns() > 2 {
        return Err(Error::invalid("cannot print a shredded Variant"));
    }
    let (metadata, values) = (part("metadata")?, part("value")?);
    let rows = (0..array.len()).map(|row| {
        let mut json = Vec::new();
        if array.is_valid(row) {
            let metadata = Metadata::read(metadata.as_binary::<i64>().value(row)).map_err(Error::invalid)?;
            let value = Value::read(values.as_binary::<i64>().value(row)).map_err(Error::invalid)?;
            write_json(&metadata, value, &mut json).map_err(Error::invalid)?;
        }
        Ok(Some(String::from_utf8(json).map_err(Error::invalid)?))
    });
    rows.collect()
}
