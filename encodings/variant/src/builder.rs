//! Builds unshredded Variant arrays row by row.

use vortex_array::{Array, BooleanBufferBuilder, BytesBuilder, DType, Kind, MAX_HEAP_BYTES, Result, err};

use crate::binary::{Encoder, Metadata, NULL_VALUE};

/// The rows from which a column guesses its size, and the most that it reserves on that guess.
const SAMPLE_ROWS: usize = 1024;
const MAX_GUESS_BYTES: usize = 128 << 20;

/// Strings of any total size: it starts another chunk before one is full.
pub(crate) struct StringColumn {
    dtype: DType,
    full: Vec<Array>,
    open: BytesBuilder,
    len: usize,
    expected_len: usize,
}

impl StringColumn {
    pub(crate) fn new(dtype: DType, expected_len: usize) -> Self {
        Self { dtype, full: Vec::new(), open: BytesBuilder::default(), len: 0, expected_len }
    }

    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.open.heap_len() + bytes.len() > MAX_HEAP_BYTES {
            self.close_chunk()?;
        }
        self.len += 1;
        if self.len == SAMPLE_ROWS {
            // Growing by doubling would touch, and copy, the memory twice over.
            let expected = (self.open.heap_len() / SAMPLE_ROWS).saturating_mul(self.expected_len);
            self.open.reserve(expected.min(MAX_GUESS_BYTES) / 8 * 9);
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
        Self::with_capacity(0)
    }
}

impl VariantBuilder {
    /// A builder that expects this many rows.
    pub fn with_capacity(rows: usize) -> Self {
        let [metadata, values] = [DType::BINARY; 2].map(|dtype| StringColumn::new(dtype, rows));
        Self { encoder: Encoder::default(), metadata, values, valid: BooleanBufferBuilder::new(0) }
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
