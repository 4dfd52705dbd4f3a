//! Compressing waves of chunks on the pool. A column takes its waves in order, and waits for no other column.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use arrow_array::{ArrayRef, RecordBatch};
use vortex_array::{Array, Error, Field, Physical, Registry, Result, Stats, err, parallel};
use vortex_btrblocks::Compressor;

use crate::chunker::Rows;
use crate::column::{Encoder, Piece};
use crate::reader::lock;

/// Below this many plain bytes a wave is compressed on the caller's thread.
const MIN_PARALLEL_BYTES: usize = 16 << 10;

/// The columns of a file that is being written.
pub(crate) struct Columns {
    columns: Arc<[Column]>,
    is_started: bool,
}

struct Column {
    field: Field,
    registry: Arc<Registry>,
    encoder: Mutex<Encoder>,
    jobs: Mutex<VecDeque<(Job, Reply)>>,
}

type Reply = mpsc::SyncSender<Result<Vec<Piece>>>;

/// One column's share of a wave.
struct Job {
    /// Each chunk, as the batches brought it.
    chunks: Vec<Vec<ArrayRef>>,
    is_first: bool,
    is_last: bool,
}

/// A wave under way. It yields each column's number and pieces, in an order that depends only on the rows.
#[derive(Default)]
pub(crate) struct Wave(VecDeque<(usize, mpsc::Receiver<Result<Vec<Piece>>>)>);

impl Columns {
    pub fn new(fields: &[Field], registry: &Arc<Registry>, compressor: &Arc<Compressor>) -> Self {
        let column = |field: &Field| Column {
            field: field.clone(),
            registry: registry.clone(),
            encoder: Encoder::new(&field.dtype, compressor, true).into(),
            jobs: Mutex::default(),
        };
        Self { columns: fields.iter().map(column).collect(), is_started: false }
    }

    /// Starts to compress the next chunks.
    pub fn start(&mut self, chunks: Vec<Rows>, is_last: bool) -> Result<Wave> {
        let is_first = !std::mem::replace(&mut self.is_started, true);
        let is_small = chunks.iter().map(Rows::bytes).sum::<usize>() < MIN_PARALLEL_BYTES;
        let pool = (!is_small).then(parallel::pool).transpose()?;
        let of_column = |index| move |batch: &RecordBatch| batch.column(index).clone();
        // Text and lists take the longest, so they start first.
        let mut order: Vec<_> = (0..self.columns.len()).collect();
        order.sort_by_cached_key(|&index| match self.columns[index].field.dtype.physical() {
            Physical::Fixed(_) | Physical::Bits => Reverse(0usize),
            _ => Reverse(chunks.iter().map(|rows| rows.column_bytes[index]).sum()),
        });
        let mut wave = Wave::default();
        for &index in &order {
            let chunks = chunks.iter().map(|rows| rows.batches.iter().map(of_column(index)).collect());
            let (job, (done, outcome)) =
                (Job { chunks: chunks.collect(), is_first, is_last }, mpsc::sync_channel(1));
            lock(&self.columns[index].jobs).push_back((job, done));
            wave.0.push_back((index, outcome));
        }
        // The others need not wait for the slowest to be written.
        wave.0.rotate_left(order.len().min(1));

        let columns = self.columns.clone();
        let work = move || {
            drop(parallel::map(order, |index| {
                columns[index].work();
                Ok(())
            }))
        };
        match pool {
            Some(pool) => pool.spawn(work),
            None => work(),
        }
        Ok(wave)
    }

    /// The statistics of each column, once all waves are done.
    pub fn stats(&self) -> Vec<Stats> {
        self.columns.iter().map(|column| lock(&column.encoder).stats()).collect()
    }
}

impl Column {
    /// Does the jobs that are waiting, unless another task is at them.
    fn work(&self) {
        while let Some((job, done, mut encoder)) = self.next_job() {
            // A panic would abort the process here; instead it ends the write through the closed channel.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.encode(job, &mut encoder)));
            drop(encoder);
            if let Ok(pieces) = outcome {
                let _ = done.send(pieces.map_err(|error| self.blame(error)));
            }
        }
    }

    /// Whoever has the encoder asks again after letting it go, so no job is left behind.
    fn next_job(&self) -> Option<(Job, Reply, MutexGuard<'_, Encoder>)> {
        let mut jobs = lock(&self.jobs);
        let encoder = self.encoder.try_lock().ok()?;
        jobs.pop_front().map(|(job, done)| (job, done, encoder))
    }

    fn encode(&self, job: Job, encoder: &mut Encoder) -> Result<Vec<Piece>> {
        let dtype = &self.field.dtype;
        let import = |array| Array::from_arrow(&self.registry, array, dtype);
        let chunks = (job.chunks.iter())
            .map(|arrays| Array::chunked(dtype, arrays.iter().map(import).collect::<Result<_>>()?));
        encoder.encode(chunks.collect::<Result<_>>()?, job.is_first, job.is_last)
    }

    fn blame(&self, error: Error) -> Error {
        match error {
            // Nothing here was read from a file: it is the caller's data that is wrong.
            Error::Corrupt(why) => err!(Invalid, "column '{}': {why}", self.field.name),
            other => other.at(format_args!("column '{}'", self.field.name)),
        }
    }
}

impl Iterator for Wave {
    type Item = Result<(usize, Vec<Piece>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let (index, outcome) = self.0.pop_front()?;
        let pieces = outcome.recv().unwrap_or_else(|_| Err(err!(Invalid, "a bug ended the write")));
        Some(pieces.map(|pieces| (index, pieces)))
    }
}

impl Drop for Wave {
    /// Waits for the columns, so that the caller's batches are released when the writer is gone.
    fn drop(&mut self) {
        self.for_each(drop);
    }
}
