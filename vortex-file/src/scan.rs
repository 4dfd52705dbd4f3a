//! Scans: which rows and columns to read, cut into parts that run in parallel, a bounded wave at a time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use vortex_array::expr::{Bound, Expr, col};
use vortex_array::{Array, BufferMut, DType, Error, Kind, Result, Rows, Values, ensure, parallel, set_rows};

use crate::chunker::{CHUNK_ROWS, has_dictionary};
use crate::prune::{Ranges, ruled_out};
use crate::reader::{Dictionaries, Reader};
use crate::{File, Layout, LayoutKind};

/// About how many bytes of results one wave may hold.
const WAVE_BYTES: usize = 96 << 20;
/// Up to this many values, or segments opened for point reads, are read on the caller's thread.
const MAX_SERIAL_VALUES: usize = 32 << 10;
const VALUES_PER_POINT_READ: usize = 1 << 10;

/// What to read from a file. Nothing is read until [`Self::batches`] is, and a scan can run any number of times.
#[derive(Clone, Debug)]
pub struct Scan {
    file: File,
    projection: Option<Vec<(String, Expr)>>,
    filter: Option<Expr>,
    selection: Selection,
    limit: u64,
    prunes: bool,
}

#[derive(Clone, Debug)]
enum Selection {
    Range(Range<u64>),
    Indices(Arc<[u64]>),
}

impl Scan {
    pub(crate) fn new(file: File) -> Self {
        Self {
            selection: Selection::Range(0..file.len()),
            file,
            projection: None,
            filter: None,
            limit: u64::MAX,
            prunes: true,
        }
    }

    /// Reads only these columns, in this order.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.project(names.into_iter().map(Into::into).map(|name: String| (name.clone(), col(name))))
    }

    /// Reads these expressions, each under its name.
    pub fn project(self, columns: impl IntoIterator<Item = (String, Expr)>) -> Self {
        Self { projection: Some(columns.into_iter().collect()), ..self }
    }

    /// Keeps the rows at which `condition` is true, and any earlier filter is.
    pub fn filter(self, condition: Expr) -> Self {
        Self {
            filter: Some(self.filter.into_iter().fold(condition, |condition, earlier| earlier & condition)),
            ..self
        }
    }

    /// Reads only this range of the file's rows.
    pub fn range(self, rows: Range<u64>) -> Self {
        Self { selection: Selection::Range(rows), ..self }
    }

    /// Reads only these rows of the file, in this order, repeats included.
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { selection: Selection::Indices(rows.into_iter().collect()), ..self }
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: rows, ..self }
    }

    /// Whether to skip rows by statistics, as scans do by default. It never changes an answer.
    pub fn pruning(self, prunes: bool) -> Self {
        Self { prunes, ..self }
    }

    /// Checks the columns, the filter and the rows, and gives the schema of the result. Reads nothing.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.plan().map(|plan| plan.schema)
    }

    /// Starts the scan.
    pub fn batches(&self) -> Result<Batches> {
        let mut plan = self.plan()?;
        if let (Some(filter), true) = (&plan.filter, self.prunes) {
            plan.ruled_out = ruled_out(&self.file, filter, true)?;
        }
        let mut rest = match &self.selection {
            Selection::Range(rows) => rows.start as usize..rows.end as usize,
            Selection::Indices(rows) => 0..rows.len(),
        };
        let remaining = self.limit.try_into().unwrap_or(usize::MAX);
        if plan.filter.is_none() {
            rest.end = rest.end.min(rest.start.saturating_add(remaining));
        }
        let is_cut_short = plan.filter.is_some() && self.limit != u64::MAX;
        let wave_parts = if is_cut_short { 1 } else { 2 * parallel::pool()?.current_num_threads() };
        let row_bytes =
            plan.columns.iter().map(|column| fixed_bytes(&column.dtype)).fold(1, usize::saturating_add);
        let most_rows = (WAVE_BYTES / row_bytes).clamp(1, CHUNK_ROWS);
        Ok(Batches {
            plan,
            selection: self.selection.clone(),
            rest,
            remaining,
            wave_parts,
            part_rows: most_rows,
            most_rows,
            ready: VecDeque::new(),
        })
    }

    /// Runs the scan to its end.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        let mut batches = self.batches()?;
        std::iter::from_fn(|| batches.next_batch().transpose()).collect()
    }

    fn plan(&self) -> Result<Plan> {
        let (opened, len) = (&self.file.0, self.file.len());
        let last = match &self.selection {
            Selection::Range(rows) => {
                ensure!(rows.start <= rows.end, Invalid, "the range {rows:?} runs backwards");
                rows.end.checked_sub(1)
            }
            Selection::Indices(rows) => rows.iter().copied().find(|&row| row >= len),
        };
        last.filter(|&last| last >= len).map_or(Ok(()), |index| Err(Error::OutOfBounds { index, len }))?;
        let filter = self
            .filter
            .as_ref()
            .map(|filter| opened.root.bind_condition(filter, &opened.registry))
            .transpose()?;
        let (columns, schema): (Vec<_>, _) = match &self.projection {
            None => {
                let columns = (0..self.file.schema().fields().len()).map(|index| opened.root.field_at(index));
                (columns.collect::<Result<_>>()?, self.file.schema().clone())
            }
            Some(items) => {
                let columns = items
                    .iter()
                    .map(|(_, expr)| opened.root.bind(expr, &opened.registry))
                    .collect::<Result<Vec<_>>>()?;
                let fields = columns
                    .iter()
                    .zip(items)
                    .map(|(column, item)| Field::clone(&column.field).with_name(&item.0));
                let schema = Schema::new_with_metadata(
                    fields.collect::<Vec<_>>(),
                    self.file.schema().metadata.clone(),
                );
                (columns, schema.into())
            }
        };
        let mut paths = Vec::new();
        columns.iter().chain(&filter).for_each(|bound| bound.columns(&mut paths));
        let cuts = paths
            .iter()
            .map(|path| chunk_starts(self.file.layout(), path))
            .reduce(shared)
            .unwrap_or_default();
        Ok(Plan {
            file: self.file.clone(),
            columns,
            filter,
            schema,
            cuts,
            ruled_out: Ranges::new(),
            dictionaries: Dictionaries::default(),
        })
    }
}

/// The rows at which every segment that holds the field at `path` starts afresh.
pub(crate) fn chunk_starts(layout: &Layout, path: &[usize]) -> Vec<usize> {
    match (&layout.kind, layout.fields(), path.split_first()) {
        (_, Some(fields), Some((&index, rest))) => chunk_starts(&fields[index], rest),
        (_, Some(fields), None) => {
            fields.iter().map(|field| chunk_starts(field, &[])).reduce(shared).unwrap_or_default()
        }
        (LayoutKind::Chunked(starts), ..) => (layout.children.iter().zip(starts))
            .flat_map(|(child, &start)| {
                [start].into_iter().chain(chunk_starts(child, path).into_iter().map(move |row| start + row))
            })
            .filter(|&row| row > 0)
            .collect(),
        (LayoutKind::Zoned(_), ..) => chunk_starts(&layout.children[0], path),
        (LayoutKind::Dict | LayoutKind::List, ..) => chunk_starts(&layout.children[1], &[]),
        _ => Vec::new(),
    }
}

/// The bytes that every row of the type decodes to, however few it is stored in.
fn fixed_bytes(dtype: &DType) -> usize {
    match dtype.storage().kind() {
        Kind::FixedSizeList(element, size) => fixed_bytes(element).saturating_mul(*size as usize),
        Kind::Struct(_) => dtype.children().map(fixed_bytes).fold(0, usize::saturating_add),
        _ => dtype.width().max(1),
    }
}

fn shared(mut a: Vec<usize>, b: Vec<usize>) -> Vec<usize> {
    if a != b {
        a.retain(|row| b.binary_search(row).is_ok());
    }
    a
}

struct Plan {
    file: File,
    columns: Vec<Bound>,
    filter: Option<Bound>,
    schema: SchemaRef,
    /// The rows at which all the columns that are read start a chunk.
    cuts: Vec<usize>,
    ruled_out: Ranges,
    dictionaries: Dictionaries,
}

impl Plan {
    /// Where the part that starts at `row` ends.
    fn part_end(&self, row: usize) -> usize {
        let next = self.cuts.partition_point(|&cut| cut <= row);
        let start = next.checked_sub(1).map_or(0, |before| self.cuts[before]);
        self.cuts.get(next).map_or(usize::MAX, |&cut| cut).min(row + CHUNK_ROWS - (row - start) % CHUNK_ROWS)
    }

    /// The range that is ruled out around `row`, if there is one.
    fn gap_at(&self, row: usize) -> Option<&Range<usize>> {
        self.ruled_out
            .get(self.ruled_out.partition_point(|gap| gap.end <= row))
            .filter(|gap| gap.start <= row)
    }

    /// Takes the next part off `rest`, without the rows at its ends that are ruled out.
    fn next_part(&self, rest: &mut Range<usize>, most_rows: usize) -> Option<Range<usize>> {
        let start = self.gap_at(rest.start).map_or(rest.start, |gap| gap.end).min(rest.end);
        rest.start = self.part_end(start).min(rest.end).min(start + most_rows);
        (start < rest.start).then(|| start..self.gap_at(rest.start - 1).map_or(rest.start, |gap| gap.start))
    }

    fn blame(&self, what: &Bound, rows: Rows, error: Error) -> Error {
        let mut paths = Vec::new();
        what.columns(&mut paths);
        let mut names: Vec<_> =
            paths.iter().map(|path| format!("'{}'", self.file.schema().field(path[0]).name())).collect();
        names.dedup();
        error.at(format_args!("column {}, rows {:?}", names.join(" or "), rows.span()))
    }

    /// A reader for one part, and those of its `rows` that pass the filter, unless all do.
    fn survivors(&self, rows: Rows) -> Result<(Reader<'_>, Option<Values<usize>>)> {
        let mut reader = Reader::new(&self.file.0, &self.dictionaries, true);
        reader.defers = true;
        let passes = self
            .filter
            .as_ref()
            .map(|filter| filter.is(true, &reader, rows).map_err(|error| self.blame(filter, rows, error)));
        reader.keeps_segments = false;
        let kept = passes.transpose()?.filter(|passes| passes.has_false()).map(|passes| set_rows(&passes));
        Ok((reader, kept.map(|positions| positions.iter().map(|&position| rows.get(position)).collect())))
    }

    fn export(&self, array: &Array, column: &Bound) -> Result<ArrayRef> {
        let exported = array.to_arrow_as(column.field.data_type())?;
        if !self.file.has_checksums() {
            crate::domain::check(&exported)?;
        }
        Ok(exported)
    }

    fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        Ok(RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?)
    }

    /// Decodes no more than `limit` rows, so that a few do not keep a whole part alive.
    fn read_part(&self, part: Range<usize>, limit: usize) -> Result<Option<RecordBatch>> {
        let (reader, kept) = self.survivors(part.clone().into())?;
        let rows = kept.as_deref().map_or(part.into(), Rows::Indices);
        let rows = rows.part(0..rows.len().min(limit));
        if rows.is_empty() {
            return Ok(None);
        }
        let export = |column: &Bound| self.export(&column.evaluate(&reader, rows)?, column);
        let columns = parallel::map(&self.columns, |column| {
            export(column).map_err(|error| self.blame(column, rows, error))
        });
        self.batch(columns?, rows.len()).map(Some)
    }

    /// Reads each distinct row once, in file order, and then puts them as they were asked for.
    fn read_indices(&self, asked: Rows) -> Result<RecordBatch> {
        let mut sorted: Vec<_> = asked.iter().filter(|&row| self.gap_at(row).is_none()).collect();
        sorted.sort_unstable();
        sorted.dedup();
        let (mut parts, mut rest) = (Vec::new(), &sorted[..]);
        while let Some(&first) = rest.first() {
            let end = self.part_end(first);
            parts.extend(rest.split_off(..rest.partition_point(|&row| row < end)));
        }
        let survivors = |part| {
            self.survivors(Rows::Indices(part))
                .map(|(reader, kept)| (reader, kept.unwrap_or_else(|| part.into())))
        };
        let parts = if self.filter.is_some() {
            parallel::map(parts, survivors)
        } else {
            parts.into_iter().map(survivors).collect()
        }?;
        let kept: Vec<_> = parts.iter().flat_map(|part| part.1.iter().copied()).collect();
        let order: Values<usize> = asked.iter().filter_map(|row| kept.binary_search(&row).ok()).collect();
        let columns = parallel::map(&self.columns, |column| {
            // Decoding frees the segments at once, but would lose the order of a dictionary.
            let keeps_encoding = has_dictionary(column.field.data_type());
            let settle = |array: Array| if keeps_encoding { Ok(array) } else { array.canonical() };
            let pieces = parallel::map(&parts, |(reader, rows)| {
                let rows = Rows::Indices(rows);
                column
                    .evaluate(reader, rows)
                    .and_then(settle)
                    .map_err(|error| self.blame(column, rows, error))
            });
            let ordered = settle(Array::chunked(&column.dtype, pieces?)?)?.take_shared(&order)?;
            self.export(&ordered, column).map_err(|error| self.blame(column, asked, error))
        });
        self.batch(columns?, order.len())
    }
}

/// A running scan. It yields no empty batch, and nothing after an error.
pub struct Batches {
    plan: Plan,
    selection: Selection,
    /// The rows of the file, or the positions among the indices, that are still to be read.
    rest: Range<usize>,
    remaining: usize,
    wave_parts: usize,
    /// The most rows in a part for now, and ever.
    part_rows: usize,
    most_rows: usize,
    ready: VecDeque<RecordBatch>,
}

impl Batches {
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
                let most = (8 * self.wave_parts).min(16 * parallel::pool()?.current_num_threads());
                self.wave_parts = (self.wave_parts * WAVE_BYTES / bytes.max(1)).clamp(1, most);
            }
        }
        Ok(batches)
    }

    fn read_parts(&mut self) -> Result<Vec<RecordBatch>> {
        let (plan, width) = (&self.plan, self.plan.columns.len() + usize::from(self.plan.filter.is_some()));
        plan.dictionaries.sweep();
        if let Selection::Indices(indices) = &self.selection {
            let window = self.rest.start..self.rest.end.min(self.rest.start + self.part_rows);
            self.rest.start = window.end;
            let rows: BufferMut<usize> = indices[window].iter().map(|&row| row as usize).collect();
            let work = width * (rows.len() + VALUES_PER_POINT_READ * rows.len().min(plan.cuts.len() + 1));
            return Ok(vec![parallel::run(work > MAX_SERIAL_VALUES, || {
                plan.read_indices(Rows::Indices(&rows))
            })?]);
        }
        let parts: Vec<_> = std::iter::from_fn(|| plan.next_part(&mut self.rest, self.part_rows))
            .take(self.wave_parts)
            .collect();
        let work = width * parts.iter().map(ExactSizeIterator::len).sum::<usize>();
        let read = || parallel::map(parts, |part| plan.read_part(part, self.remaining));
        Ok(parallel::run(work > MAX_SERIAL_VALUES, read)?.into_iter().flatten().collect())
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
