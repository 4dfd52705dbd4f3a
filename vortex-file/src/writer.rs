//! The streaming writer. The caller's thread gathers a wave of chunks while the pool compresses and writes the
//! wave before it, so memory follows the size of a wave and not of the file.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Arc, Mutex, mpsc};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use vortex_array::arrow::{dtype_of, exported_field};
use vortex_array::wire::IdTable;
use vortex_array::wire::flat::{self, slot, table};
use vortex_array::{Array, DType, Editions, Registry, Result, ensure, err, parallel};
use vortex_btrblocks::Compressor;

use crate::chunker::{CHUNK_BYTES, Chunker, Rows};
use crate::column::{Encoder, Store};
use crate::container::{Parts, SegmentWriter};
use crate::file::default_schema;
use crate::metadata::{self, ENTRIES_KEY, Metadata, SCHEMA_KEY};
use crate::reader::lock;

/// A wave is started once its chunks hold this many plain bytes, or are this many.
const WAVE_BYTES: usize = CHUNK_BYTES;
const WAVE_CHUNKS: usize = 32;
/// Below this many plain bytes a whole file is written on the caller's thread.
const MIN_PARALLEL_BYTES: usize = 16 << 10;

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
    chunker: Chunker,
    wave: Vec<Rows>,
    /// Yields the pipeline once its latest wave is done, or the error that ended it.
    pipeline: mpsc::Receiver<Result<Pipeline<W>>>,
}

struct Pipeline<W> {
    registry: Arc<Registry>,
    editions: Editions,
    dtype: DType,
    encoders: Vec<Encoder>,
    rows: usize,
    stores: Vec<Store>,
    out: SegmentWriter<W>,
}

impl<W: Write + Send + 'static> Writer<W> {
    /// Starts a file of this schema in `out`.
    pub fn new(out: W, schema: SchemaRef, registry: Arc<Registry>, options: &WriteOptions) -> Result<Self> {
        let editions = registry.editions(&options.editions)?;
        let dtype = dtype_of(&Field::new("", DataType::Struct(schema.fields().clone()), false), &editions)?;
        let compressor = Arc::new(Compressor::new(&registry, editions.clone(), options.compact));
        let encoders = dtype.children().map(|dtype| Encoder::new(dtype, &compressor, true)).collect();
        let stores = dtype.children().map(|_| Store::default()).collect();
        let out = SegmentWriter::new(out, editions.clone());
        let (done, pipeline) = mpsc::channel();
        let idle = Pipeline { registry, editions, dtype, encoders, rows: 0, stores, out };
        let _ = done.send(Ok(idle));
        Ok(Self {
            schema,
            metadata: options.metadata.clone(),
            chunker: Chunker::default(),
            wave: Vec::new(),
            pipeline,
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
            if self.wave.len() == WAVE_CHUNKS
                || self.wave.iter().map(|rows| rows.bytes).sum::<usize>() >= WAVE_BYTES
            {
                let (mut pipeline, wave, done) =
                    (self.wait()?, std::mem::take(&mut self.wave), mpsc::channel());
                self.pipeline = done.1;
                parallel::pool()?.spawn(move || {
                    // A panic would abort the process here; instead it ends the write through the closed channel.
                    let work = std::panic::AssertUnwindSafe(move || {
                        done.0.send(pipeline.run(wave, false).map(|()| pipeline)).is_ok()
                    });
                    let _ = std::panic::catch_unwind(work);
                });
            }
            self.wave.extend(self.chunker.take(&mut rest));
        }
        Ok(())
    }

    fn wait(&self) -> Result<Pipeline<W>> {
        self.pipeline.recv().map_err(|_| err!(Invalid, "the write has already failed"))?
    }

    /// Writes the rest and the footer, and returns the sink.
    pub fn finish(mut self) -> Result<(W, WriteSummary)> {
        self.wave.extend(self.chunker.finish());
        let (mut pipeline, wave) = (self.wait()?, std::mem::take(&mut self.wave));
        let is_large = wave.iter().map(|rows| rows.bytes).sum::<usize>() >= MIN_PARALLEL_BYTES;
        parallel::run(is_large, || pipeline.run(wave, true))?;
        let Pipeline { editions, dtype, encoders, rows, stores, out, .. } = pipeline;

        let (layout, mut layout_ids) =
            (Store::of_children(stores).into_layout(&dtype, rows)?, IdTable::default());
        let statistics = flat::finish(|builder| {
            let stats = encoders
                .iter()
                .zip(dtype.children())
                .map(|(column, dtype)| column.stats().to_table(builder, dtype, &editions));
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
            statistics: (!encoders.is_empty()).then_some(statistics),
            metadata: entries.into_iter().chain(schema).collect(),
        };
        let (out, bytes) = out.finish(&parts, &layout_ids)?;
        Ok((out, WriteSummary { rows: rows as u64, bytes }))
    }
}

impl<W> Drop for Writer<W> {
    /// Waits for the wave in flight, so that the sink is gone when the writer is.
    fn drop(&mut self) {
        let _ = self.pipeline.recv();
    }
}

impl<W: Write + Send> Pipeline<W> {
    /// Compresses a wave. Each column is written as soon as those before it are, so that the disk works meanwhile.
    fn run(&mut self, wave: Vec<Rows>, is_last: bool) -> Result<()> {
        let (registry, is_first, fields) =
            (&self.registry, self.rows == 0, self.dtype.fields().unwrap_or_default());
        let encode = |index: usize, encoder: &mut Encoder| {
            let dtype = &fields[index].dtype;
            let import = |batch: &RecordBatch| Array::from_arrow(registry, batch.column(index), dtype);
            let chunks = wave
                .iter()
                .map(|rows| Array::chunked(dtype, rows.batches.iter().map(import).collect::<Result<_>>()?));
            encoder.encode(chunks.collect::<Result<_>>()?, is_first, is_last)
        };
        let (compressed, output) =
            (Mutex::new(HashMap::new()), Mutex::new((0, &mut self.stores, &mut self.out)));
        let write_ready = || {
            // Whoever is writing already will find this column too.
            let Ok(mut output) = output.try_lock() else { return Ok(()) };
            let (next, stores, out) = &mut *output;
            while let Some(pieces) = { lock(&compressed).remove(next) } {
                stores[*next].write(pieces, out)?;
                *next += 1;
            }
            Ok(())
        };
        parallel::map(self.encoders.iter_mut().enumerate(), |(index, encoder)| {
            let pieces = encode(index, encoder).map_err(|error| match error {
                // Nothing here was read from a file: it is the caller's data that is wrong.
                vortex_array::Error::Corrupt(why) => err!(Invalid, "column '{}': {why}", fields[index].name),
                other => other.at(format_args!("column '{}'", fields[index].name)),
            })?;
            lock(&compressed).insert(index, pieces);
            write_ready()
        })?;
        write_ready()?;
        self.rows += wave.iter().map(|rows| rows.len).sum::<usize>();
        Ok(())
    }
}
