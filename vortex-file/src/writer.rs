//! The streaming writer. While the pool compresses a wave of chunks, the caller's thread writes the wave before it
//! and gathers the next, so memory follows the size of a wave and not of the file.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use vortex_array::arrow::{dtype_of, exported_field};
use vortex_array::wire::IdTable;
use vortex_array::wire::flat::{self, slot, table};
use vortex_array::{DType, Editions, Registry, Result, ensure, err};
use vortex_btrblocks::Compressor;

use crate::chunker::{CHUNK_BYTES, Chunker, Rows};
use crate::column::Store;
use crate::container::Parts;
use crate::file::default_schema;
use crate::metadata::{self, ENTRIES_KEY, Metadata, SCHEMA_KEY};
use crate::segment_writer::SegmentWriter;
use crate::waves::{Columns, Wave};

/// A wave is started once it has the chunks and the plain bytes of any of these pairs. Small waves reach the disk
/// early, and large ones have work for more threads.
const FULL_WAVES: [(usize, usize); 4] = [(1, CHUNK_BYTES), (2, 16 << 20), (4, 12 << 20), (32, 0)];

/// How to write a file.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Also use the encodings that are smaller but slower to read.
    pub compact: bool,
    /// Editions to enable, each in full or as a family. The default core edition is on unless another is named.
    pub editions: Vec<String>,
    /// Entries of the user's own.
    pub metadata: Metadata,
}

/// What was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteSummary {
    /// The number of rows.
    pub rows: u64,
    /// The size of the file.
    pub bytes: u64,
}

/// Writes record batches as a Vortex file. Nothing valid is written unless [`Self::finish`] succeeds.
pub struct Writer<W> {
    schema: SchemaRef,
    metadata: Metadata,
    editions: Editions,
    dtype: DType,
    rows: usize,
    chunker: Chunker,
    gathered: Vec<Rows>,
    /// It starts only when more rows come, since the last wave is compressed differently.
    is_wave_full: bool,
    columns: Columns,
    /// The wave that is to be written next; `None` after an error.
    wave: Option<Wave>,
    stores: Vec<Store>,
    out: SegmentWriter<W>,
}

impl<W: Write> Writer<W> {
    /// Starts a file of this schema in `out`.
    pub fn new(out: W, schema: SchemaRef, registry: Arc<Registry>, options: &WriteOptions) -> Result<Self> {
        let editions = registry.editions(&options.editions)?;
        let dtype = dtype_of(&Field::new("", DataType::Struct(schema.fields().clone()), false), &editions)?;
        let compressor = Arc::new(Compressor::new(&registry, editions.clone(), options.compact));
        Ok(Self {
            schema,
            metadata: options.metadata.clone(),
            rows: 0,
            chunker: Chunker::default(),
            gathered: Vec::new(),
            is_wave_full: false,
            columns: Columns::new(dtype.fields().unwrap_or_default(), &registry, &compressor),
            wave: Some(Wave::default()),
            stores: dtype.children().map(|_| Store::default()).collect(),
            out: SegmentWriter::new(out, editions.clone()),
            editions,
            dtype,
        })
    }

    /// Adds the rows of a batch that has the writer's schema. An error may be that of an earlier batch.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let types = |schema: &Schema| {
            schema.fields().iter().map(|field| field.data_type().clone()).collect::<Vec<_>>()
        };
        let (found, wanted) = (batch.schema_ref(), &self.schema);
        ensure!(
            Arc::ptr_eq(found, wanted) || types(found) == types(wanted),
            Invalid,
            "a batch has the schema {found}, not {wanted}"
        );
        let mut rest = batch.clone();
        while rest.num_rows() > 0 {
            if std::mem::take(&mut self.is_wave_full) {
                self.advance(false)?;
            }
            if let Some(chunk) = self.chunker.take(&mut rest) {
                self.gathered.push(chunk);
                let bytes = self.gathered.iter().map(Rows::bytes).sum::<usize>();
                self.is_wave_full =
                    FULL_WAVES.iter().any(|full| self.gathered.len() >= full.0 && bytes >= full.1);
            }
        }
        self.rows += batch.num_rows();
        Ok(())
    }

    /// Starts a wave of the gathered chunks, and writes the one before it. The last is written too.
    fn advance(&mut self, is_last: bool) -> Result<()> {
        let earlier = self.wave.take().ok_or_else(|| err!(Invalid, "the write has already failed"))?;
        let mut started = self.columns.start(std::mem::take(&mut self.gathered), is_last)?;
        for column in earlier.chain(is_last.then_some(&mut started).into_iter().flatten()) {
            let (index, pieces) = column?;
            self.stores[index].write(pieces, &mut self.out)?;
        }
        self.wave = Some(started);
        Ok(())
    }

    /// Writes the rest and the footer, and returns the sink.
    pub fn finish(mut self) -> Result<(W, WriteSummary)> {
        self.gathered.extend(self.chunker.finish());
        self.advance(true)?;
        let Self { editions, dtype, rows, columns, stores, out, .. } = self;

        let (layout, mut layout_ids) =
            (Store::of_children(stores).into_layout(&dtype, rows)?, IdTable::default());
        let statistics = flat::finish(|builder| {
            let stats = columns.stats().into_iter().zip(dtype.children());
            let stats = stats.map(|(stats, dtype)| stats.to_table(builder, dtype, &editions));
            let stats = stats.collect::<Vec<_>>();
            let stats = builder.create_vector(&stats);
            table(builder, |builder| builder.push_slot_always(slot(0), stats))
        });
        let schema = Schema::new_with_metadata(
            self.schema.fields().iter().map(exported_field).collect::<Vec<_>>(),
            self.schema.metadata.clone(),
        );
        let schema =
            (schema != default_schema(&dtype)).then(|| (SCHEMA_KEY.into(), metadata::encode_schema(&schema)));
        let entries = (!self.metadata.is_empty())
            .then(|| (ENTRIES_KEY.into(), metadata::encode_entries(&self.metadata)));
        let parts = Parts {
            dtype: dtype.to_flatbuffer(),
            layout: flat::finish(|builder| layout.to_table(builder, &mut layout_ids, &editions)),
            statistics: (!self.schema.fields().is_empty()).then_some(statistics),
            metadata: entries.into_iter().chain(schema).collect(),
        };
        let (out, bytes) = out.finish(&parts, &layout_ids)?;
        Ok((out, WriteSummary { rows: rows as u64, bytes }))
    }
}
