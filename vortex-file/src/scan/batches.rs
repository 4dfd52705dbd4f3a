//! A running scan: parts that are read in parallel, a bounded wave at a time.

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use vortex_array::{BufferMut, DType, Error, Kind, Result, Rows, parallel};

use super::{Plan, Scan, Selection};
use crate::chunker::CHUNK_ROWS;

/// About how many bytes of results one wave may hold.
const WAVE_BYTES: usize = 96 << 20;
/// The most parts in a wave, for each thread.
const PARTS_PER_THREAD: usize = 16;
/// A wave that should take less than this many nanoseconds is read on the caller's thread.
const MAX_SERIAL_NANOS: usize = 150_000;
/// About what it takes to open a segment, and to find one value in it.
const SEGMENT_NANOS: usize = 5_000;
const POINT_NANOS: usize = 1_500;
/// A part is not split for idle threads into pieces of fewer stored bytes than this.
const LEAST_SPLIT_BYTES: usize = 384 << 10;

/// The bytes that every row of the type decodes to, however few it is stored in.
fn fixed_bytes(dtype: &DType) -> usize {
    match dtype.storage().kind() {
        Kind::FixedSizeList(element, size) => fixed_bytes(element).saturating_mul(*size as usize),
        Kind::Struct(_) => dtype.children().map(fixed_bytes).fold(0, usize::saturating_add),
        _ => dtype.width().max(1),
    }
}

/// A running scan. It yields no empty batch, and nothing after an error.
pub struct Batches {
    plan: Plan,
    selection: Selection,
    /// The rows of the file, or the positions among the indices, that are still to be read.
    rest: Range<usize>,
    remaining: usize,
    uses_threads: bool,
    /// The most parts in a wave for now, and ever.
    wave_parts: usize,
    most_parts: usize,
    /// The most rows in a part for now, and ever.
    part_rows: usize,
    most_rows: usize,
    ready: VecDeque<RecordBatch>,
}

impl Batches {
    pub(super) fn new(plan: Plan, scan: &Scan) -> Result<Self> {
        let mut rest = match &scan.selection {
            Selection::Range(rows) => rows.start as usize..rows.end as usize,
            Selection::Indices(rows) => 0..rows.len(),
        };
        let remaining = scan.limit.try_into().unwrap_or(usize::MAX);
        if plan.conditions.is_empty() {
            rest.end = rest.end.min(rest.start.saturating_add(remaining));
        }
        let uses_threads = scan.uses_threads || plan.file.is_remote();
        let most_parts =
            if uses_threads { PARTS_PER_THREAD * parallel::pool()?.current_num_threads() } else { 1 };
        let is_cut_short = !plan.conditions.is_empty() && scan.limit != u64::MAX;
        let row_bytes =
            plan.columns.iter().map(|column| fixed_bytes(&column.dtype)).fold(1, usize::saturating_add);
        let most_rows = (WAVE_BYTES / row_bytes).clamp(1, CHUNK_ROWS);
        Ok(Self {
            plan,
            selection: scan.selection.clone(),
            rest,
            remaining,
            uses_threads,
            wave_parts: if is_cut_short { 1 } else { most_parts.div_ceil(8) },
            most_parts,
            part_rows: most_rows,
            most_rows,
            ready: VecDeque::new(),
        })
    }

    /// The next batch, with an error in our own type.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.next_batch_unless(|| Ok(()))
    }

    /// As [`Self::next_batch`], calling `stop` before each wave, of which a selective filter may read many for one
    /// batch. An error from it is returned, and leaves the scan where it was.
    pub fn next_batch_unless(&mut self, mut stop: impl FnMut() -> Result<()>) -> Result<Option<RecordBatch>> {
        while self.remaining > 0 {
            match self.ready.pop_front() {
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => {
                    let rows = batch.num_rows().min(self.remaining);
                    self.remaining -= rows;
                    return Ok(Some(if rows < batch.num_rows() { batch.slice(0, rows) } else { batch }));
                }
                None if self.rest.is_empty() => break,
                None => {
                    stop()?;
                    let wave = self.read_wave();
                    // A file that changed explains any other error, and spoils any success.
                    self.ready = self
                        .plan
                        .file
                        .0
                        .segments
                        .source
                        .check_unchanged()
                        .and(wave)
                        .inspect_err(|_| self.remaining = 0)?
                        .into();
                }
            }
        }
        Ok(None)
    }

    /// Reads the next wave, in smaller parts while they are too much for a limit or for Arrow's offsets and keys.
    fn read_wave(&mut self) -> Result<Vec<RecordBatch>> {
        let rest = self.rest.clone();
        let batches = loop {
            match self.read_parts() {
                Err(Error::TooLarge(_)) if self.part_rows.min(rest.len()) > 1 => {
                    (self.rest, self.wave_parts) = (rest.clone(), 1);
                    self.part_rows = self.part_rows.min(rest.len()).div_ceil(2);
                }
                batches => break batches?,
            }
        };
        if !self.rest.is_empty() {
            let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>();
            if self.part_rows < self.most_rows {
                self.part_rows = self.most_rows.min(self.part_rows << u8::from(bytes < WAVE_BYTES));
            } else {
                let most = (8 * self.wave_parts).min(self.most_parts);
                self.wave_parts = (self.wave_parts * WAVE_BYTES / bytes.max(1)).clamp(1, most);
            }
        }
        Ok(batches)
    }

    fn read_parts(&mut self) -> Result<Vec<RecordBatch>> {
        let (plan, width) = (&self.plan, self.plan.columns.len() + self.plan.conditions.len());
        plan.dictionaries.sweep();
        if let Selection::Indices(indices) = &self.selection {
            let window = self.rest.start..self.rest.end.min(self.rest.start + self.part_rows);
            self.rest.start = window.end;
            let rows: BufferMut<usize> = indices[window].iter().map(|&row| row as usize).collect();
            let (segments, points) = (width * rows.len().min(plan.cuts.len() + 1), width * rows.len());
            // No more than the whole file is read, at about four bytes a nanosecond.
            let nanos =
                segments * SEGMENT_NANOS + (points * POINT_NANOS).min(plan.file.size() as usize / 4 + points);
            let (bytes, piece_rows) = self.pieces(rows.len());
            let read = || plan.read_indices(Rows::Indices(&rows), piece_rows);
            return Ok(vec![self.run(nanos + bytes / 4, read)?]);
        }
        let mut parts: Vec<_> = std::iter::from_fn(|| plan.next_part(&mut self.rest, self.part_rows))
            .take(self.wave_parts)
            .collect();
        let rows = parts.iter().map(ExactSizeIterator::len).sum::<usize>();
        let (bytes, piece_rows) = self.pieces(rows.min(self.remaining));
        let nanos = width * (rows + parts.len() * SEGMENT_NANOS) + bytes / 4;
        if parts.len() < self.most_parts / PARTS_PER_THREAD && self.remaining >= rows {
            let pieces = |part: Range<usize>| {
                part.clone().step_by(piece_rows).map(move |at| at..part.end.min(at + piece_rows))
            };
            parts = parts.into_iter().flat_map(pieces).collect();
        }
        self.run(nanos, || plan.read_ranges(parts, self.remaining))
    }

    /// The stored bytes of this many rows, if they matter, and the rows of each thread's piece. Threads share a part by
    /// its columns, so it is cut only where one column is most of it.
    fn pieces(&self, rows: usize) -> (usize, usize) {
        let file = &self.plan.file;
        let is_small = file.size() as f64 * rows as f64 <= LEAST_SPLIT_BYTES as f64 * file.len() as f64;
        let row_bytes = if is_small { [0.0; 2] } else { self.plan.row_bytes() };
        let [bytes, largest] = row_bytes.map(|bytes| (bytes * rows as f64) as usize);
        let tasks = if 3 * largest > 2 * bytes { largest / LEAST_SPLIT_BYTES } else { 1 };
        let tasks = tasks.min(self.most_parts / PARTS_PER_THREAD);
        (bytes, rows.div_ceil(tasks.max(1)).max(1))
    }

    /// Runs a job that should take about this many nanoseconds on the threads that suit it.
    fn run<R: Send>(&self, nanos: usize, job: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        if self.plan.file.is_remote() {
            return parallel::waiting_pool()?.install(job);
        }
        parallel::run(self.uses_threads && nanos > MAX_SERIAL_NANOS, job)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(ArrowError::from).transpose()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.plan.schema.clone()
    }
}
