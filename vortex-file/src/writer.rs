//! The streaming writer. The caller's thread gathers a wave of chunks while the pool compresses the wave before
//! it and writes the one before that, so memory follows the size of a wave and not of the file.

use std::io::Write;
use std::sync::{Arc, mpsc};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use vortex_array::arrow::{dtype_of, exported_field};
use vortex_array::wire::IdTable;
use vortex_array::wire::flat::{self, slot, table};
use vortex_array::{Array, DType, Editions, Registry, Result, ensure, err, parallel};
use vortex_btrblocks::Compressor;

use crate::chunker::{CHUNK_BYTES, Chunker, Rows};
use crate::column::{Encoder, Piece, Store};
use crate::container::{Parts, SegmentWriter};
use crate::file::default_schema;
use crate::metadata::{self, ENTRIES_KEY, Metadata, SCHEMA_KEY};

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
    /// What the last wave compressed and the next will write.
    unwritten: Vec<Piece>,
    store: Store,
    out: SegmentWriter<W>,
}

impl<W: Write + Send + 'static> Writer<W> {
    /// Starts a file of this schema in `out`.
    pub fn new(out: W, schema: SchemaRef, registry: Arc<Registry>, options: &WriteOptions) -> Result<Self> {
        let editions = registry.editions(&options.editions)?;
        let dtype = dtype_of(&Field::new("", DataType::Struct(schema.fields().clone()), false), &editions)?;
        let compressor = Arc::new(Compressor::new(&registry, editions.clone(), options.compact));
        let encoders = dtype.children().map(|dtype| Encoder::new(dtype, &compressor, true)).collect();
        let out = SegmentWriter::new(out, editions.clone());
        let (done, pipeline) = mpsc::channel();
        let idle = Pipeline {
            registry,
            editions,
            dtype,
            encoders,
            rows: 0,
            unwritten: Vec::new(),
            store: Store::default(),
            out,
        };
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
        let Pipeline { editions, dtype, encoders, rows, unwritten, mut store, mut out, .. } = pipeline;
        store.write(unwritten, &mut out)?;

        let (layout, mut layout_ids) = (store.into_layout(&dtype, rows)?, IdTable::default());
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
    /// Compresses a wave while it writes the one before.
    fn run(&mut self, wave: Vec<Rows>, is_last: bool) -> Result<()> {
        enum Task<'a, W> {
            Write(Vec<Piece>, &'a mut Store, &'a mut SegmentWriter<W>),
            Encode(usize, &'a mut Encoder),
        }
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
        let write = Task::Write(std::mem::take(&mut self.unwritten), &mut self.store, &mut self.out);
        let tasks = self.encoders.iter_mut().enumerate().map(|(index, encoder)| Task::Encode(index, encoder));
        let mut columns = parallel::map(tasks.chain([write]), |task| match task {
            Task::Write(pieces, store, out) => store.write(pieces, out).map(|()| Vec::new()),
            Task::Encode(index, encoder) => encode(index, encoder).map_err(|error| match error {
                // Nothing here was read from a file: it is the caller's data that is wrong.
                vortex_array::Error::Corrupt(why) => err!(Invalid, "column '{}': {why}", fields[index].name),
                other => other.at(format_args!("column '{}'", fields[index].name)),
            }),
        })?;
        columns.pop();
        self.unwritten = vec![Piece::Children(columns)];
        self.rows += wave.iter().map(|rows| rows.len).sum::<usize>();
        Ok(())
    }
}
