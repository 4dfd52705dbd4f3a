//! Variant columns as Arrow's `arrow.parquet.variant` extension type.

use std::sync::{Arc, LazyLock};

use arrow_array::builder::{ArrayBuilder, BinaryBuilder};

use arrow_array::{Array, ArrayRef, StructArray, make_array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field, Fields};
use vortex_array::arrow::{VARIANT_EXTENSION, dtype_of};
use vortex_array::{Registry, Strings};
use vortex_variant::binary::{Encoder, JsonError};

/// The metadata of a Variant without keys.
pub(crate) const NO_KEYS: &[u8] = &[1, 0, 0];

pub(crate) fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some(VARIANT_EXTENSION)
}

/// Marks a struct of Variant parts as the extension type.
pub(crate) fn tag(mut field: Field) -> Field {
    field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.to_string(), VARIANT_EXTENSION.to_string());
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

/// Each row of a Variant column, shredded or not, as JSON.
pub(crate) fn to_json(array: &dyn Array) -> vortex_array::Result<Strings> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        let mut registry = Registry::default();
        vortex_variant::register(&mut registry);
        registry
    });
    let dtype = dtype_of(&tag(Field::new("", array.data_type().clone(), true)), &REGISTRY.all_editions()?)?;
    let variants = vortex_array::Array::from_arrow(&REGISTRY, &make_array(array.to_data()), &dtype)?;
    let json = vortex_variant::to_json(&variants)?;
    json.strings()
}
