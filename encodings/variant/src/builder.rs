//! Builds unshredded Variant arrays row by row.

use vortex_array::{Array, BooleanBufferBuilder, BytesBuilder, DType, Kind, MAX_HEAP_BYTES, Result, err};

use crate::binary::{Encoder, Metadata, NULL_VALUE};

/// Strings of any total size: it starts another chunk before one is full.
pub(crate) struct StringColumn {
    dtype: DType,
    full: Vec<Array>,
    open: BytesBuilder,
}

impl StringColumn {
    pub(crate) fn new(dtype: DType) -> Self {
        Self { dtype, full: Vec::new(), open: BytesBuilder::default() }
    }

    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.open.heap_len() + bytes.len() > MAX_HEAP_BYTES {
            self.close_chunk()?;
        }
        self.open.push(bytes)
    }

    fn close_chunk(&mut self) -> Result<()> {
        self.full.push(Array::from_strings(&self.dtype, std::mem::take(&mut self.open).finish())?);
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Array> {
        self.close_chunk()?;
        Array::chunked(&self.dtype, self.full)
    }
}

/// Builds a nullable, unshredded Variant array.
///
/// ```
/// let mut builder = vortex_variant::VariantBuilder::default();
/// builder.push_json(br#"{"a": 1}"#)?;
/// builder.push_null()?;
/// assert_eq!(builder.finish()?.len(), 2);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub struct VariantBuilder {
    encoder: Encoder,
    metadata: StringColumn,
    values: StringColumn,
    valid: BooleanBufferBuilder,
}

impl Default for VariantBuilder {
    fn default() -> Self {
        let [metadata, values] = [DType::BINARY; 2].map(StringColumn::new);
        Self { encoder: Encoder::default(), metadata, values, valid: BooleanBufferBuilder::new(0) }
    }
}

impl VariantBuilder {
    /// Makes room for the Variants of this many bytes of JSON.
    pub(crate) fn reserve(&mut self, json_bytes: usize) {
        self.metadata.open.reserve(json_bytes / 2);
        self.values.open.reserve(json_bytes);
    }

    /// Appends one JSON document.
    pub fn push_json(&mut self, json: &[u8]) -> Result<()> {
        let (metadata, value) = self.encoder.encode_json(json).map_err(|error| err!(Invalid, "{error}"))?;
        self.valid.append(true);
        self.metadata.push(metadata).and(self.values.push(value))
    }

    /// Appends a Variant's bytes. They are checked when they are read.
    pub fn push(&mut self, metadata: &[u8], value: &[u8]) -> Result<()> {
        self.valid.append(true);
        self.metadata.push(metadata).and(self.values.push(value))
    }

    /// Appends a null row.
    pub fn push_null(&mut self) -> Result<()> {
        self.valid.append(false);
        self.metadata.push(Metadata::EMPTY).and(self.values.push(NULL_VALUE))
    }

    /// The array.
    pub fn finish(self) -> Result<Array> {
        self.finish_as(true)
    }

    /// The array, under a type that is nullable if asked for or if it has to be.
    pub(crate) fn finish_as(self, nullable: bool) -> Result<Array> {
        let (children, valid) = (vec![self.metadata.finish()?, self.values.finish()?], self.valid.build());
        let array = Array::from_children(&DType::new(Kind::Variant, nullable), valid.len(), children, None)?;
        array.with_validity(valid.has_false().then_some(valid))
    }
}
