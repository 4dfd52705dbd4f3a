//! A checked scan, and how it reads one part of the rows.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use vortex_array::expr::{Bound, Node};
use vortex_array::{Array, Error, Result, Rows, Values, parallel, set_rows};

use super::hint;
use crate::chunker::{CHUNK_ROWS, has_dictionary};
use crate::prefetch::{Needs, paths_of};
use crate::prune::{Ranges, ruled_out_by_any};
use crate::reader::{Dictionaries, Reader};
use crate::{File, Layout, LayoutKind, Prefetched};

/// More columns than this keep the threads busy by themselves.
const MOST_WEIGHED_COLUMNS: usize = 32;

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

fn shared(mut a: Vec<usize>, b: Vec<usize>) -> Vec<usize> {
    if a != b {
        a.retain(|row| b.binary_search(row).is_ok());
    }
    a
}

pub(super) struct Plan {
    pub file: File,
    pub columns: Vec<Bound>,
    /// The filter, if there is one, and then the hints.
    pub conditions: Vec<Bound>,
    has_filter: bool,
    pub schema: SchemaRef,
    /// The rows at which all the columns that are read start a chunk.
    pub cuts: Vec<usize>,
    ruled_out: Ranges,
    pub dictionaries: Dictionaries,
}

/// A part whose filter has run.
struct Filtered<'a> {
    reader: Reader<'a>,
    part: Rows<'a>,
    /// The rows that passed, unless all did.
    kept: Option<Values<usize>>,
}

impl Filtered<'_> {
    /// The first `limit` rows that passed.
    fn rows(&self, limit: usize) -> Rows<'_> {
        let rows = self.kept.as_deref().map_or(self.part, Rows::Indices);
        rows.part(0..rows.len().min(limit))
    }
}

impl Plan {
    pub fn new(
        file: File,
        columns: Vec<Bound>,
        filter: Option<Bound>,
        hints: Vec<Bound>,
        schema: SchemaRef,
    ) -> Self {
        let (has_filter, conditions) = (filter.is_some(), Vec::from_iter(filter.into_iter().chain(hints)));
        let paths = paths_of(columns.iter().chain(&conditions));
        let cuts =
            paths.iter().map(|path| chunk_starts(file.layout(), path)).reduce(shared).unwrap_or_default();
        let (ruled_out, dictionaries) = Default::default();
        Self { file, columns, conditions, has_filter, schema, cuts, ruled_out, dictionaries }
    }

    /// Finds the rows that statistics rule out.
    pub fn prune(&mut self) -> Result<()> {
        let _zone_maps = self.prefetch(|needs| needs.add_zone_maps(&self.conditions))?;
        self.ruled_out = ruled_out_by_any(&self.file, &self.conditions)?;
        Ok(())
    }

    fn prefetch(&self, add: impl FnOnce(&mut Needs) -> Result<()>) -> Result<Option<Prefetched>> {
        let mut needs = Needs::new(&self.file.0);
        self.file.is_remote().then(|| add(&mut needs).and_then(|()| needs.fetch())).transpose()
    }

    fn prefetch_columns(&self, parts: &[Filtered], limit: usize) -> Result<Option<Prefetched>> {
        self.prefetch(|needs| {
            let rows: Vec<_> = parts.iter().map(|part| part.rows(limit)).collect();
            needs.add_rows(&self.columns, &rows, &self.dictionaries)
        })
    }

    /// The stored bytes a row of all that is returned, and of its largest column; zeros if the columns are many.
    pub fn row_bytes(&self) -> [f64; 2] {
        if self.columns.len() > MOST_WEIGHED_COLUMNS {
            return [0.0; 2];
        }
        let stored = |column: &Bound| match (&column.node, self.file.layout().fields()) {
            (Node::Column(path), Some(fields)) => self.file.stored_bytes(&fields[path[0]]),
            _ => 0,
        };
        let sizes = self.columns.iter().map(stored);
        let bytes = sizes.fold([0, 0], |[total, largest], bytes| [total + bytes, bytes.max(largest)]);
        bytes.map(|bytes| bytes as f64 / self.file.len() as f64)
    }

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
    pub fn next_part(&self, rest: &mut Range<usize>, most_rows: usize) -> Option<Range<usize>> {
        let start = self.gap_at(rest.start).map_or(rest.start, |gap| gap.end).min(rest.end);
        rest.start = self.part_end(start).min(rest.end).min(start + most_rows);
        (start < rest.start).then(|| start..self.gap_at(rest.start - 1).map_or(rest.start, |gap| gap.start))
    }

    fn blame(&self, what: &Bound, rows: Rows, error: Error) -> Error {
        let paths = paths_of([what]);
        let mut names: Vec<_> =
            paths.iter().map(|path| format!("'{}'", self.file.schema().field(path[0]).name())).collect();
        names.dedup();
        error.at(format_args!("column {}, rows {:?}", names.join(" or "), rows.span()))
    }

    fn filter_part<'a>(&'a self, rows: Rows<'a>) -> Result<Filtered<'a>> {
        let mut reader = Reader::new(&self.file.0, &self.dictionaries, true);
        reader.defers = true;
        let mut kept: Option<Values<usize>> = None;
        for (index, condition) in self.conditions.iter().enumerate() {
            let (left, is_filter) =
                (kept.as_deref().map_or(rows, Rows::Indices), self.has_filter && index == 0);
            let test = || {
                let applies = is_filter || hint::pays(condition, &reader, left)?;
                applies.then(|| condition.is(true, &reader, left)).transpose()
            };
            let passes = test().map_err(|error| self.blame(condition, rows, error))?;
            if let Some(passes) = passes.filter(|passes| passes.has_false()) {
                kept = Some(set_rows(&passes).iter().map(|&position| left.get(position)).collect());
            }
        }
        reader.keeps_segments = false;
        Ok(Filtered { reader, part: rows, kept })
    }

    /// The parts after their filter, and the bytes that it read, which the columns may share.
    fn filter_parts<'a>(&'a self, parts: Vec<Rows<'a>>) -> Result<(Vec<Filtered<'a>>, Option<Prefetched>)> {
        let read = self.prefetch(|needs| needs.add_rows(&self.conditions, &parts, &self.dictionaries))?;
        let filtered = match self.conditions.is_empty() {
            false => parallel::map(parts, |part| self.filter_part(part)),
            true => parts.into_iter().map(|part| self.filter_part(part)).collect(),
        };
        Ok((filtered?, read))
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
    fn read_part(&self, part: &Filtered, limit: usize) -> Result<Option<RecordBatch>> {
        let rows = part.rows(limit);
        if rows.is_empty() {
            return Ok(None);
        }
        let export = |column: &Bound| self.export(&column.evaluate(&part.reader, rows)?, column);
        let columns = parallel::map(&self.columns, |column| {
            export(column).map_err(|error| self.blame(column, rows, error))
        });
        self.batch(columns?, rows.len()).map(Some)
    }

    /// A batch for each part in which a row passes.
    pub fn read_ranges(&self, parts: Vec<Range<usize>>, limit: usize) -> Result<Vec<RecordBatch>> {
        let parts = parts.into_iter().map(Rows::from).collect::<Vec<_>>();
        let batches = if self.file.is_remote() {
            let (parts, _filter_bytes) = self.filter_parts(parts)?;
            let _column_bytes = self.prefetch_columns(&parts, limit)?;
            parallel::map(parts, |part| self.read_part(&part, limit))
        } else {
            // One part at a time, so that what its filter read is still in the cache.
            parallel::map(parts, |part| self.read_part(&self.filter_part(part)?, limit))
        };
        Ok(batches?.into_iter().flatten().collect())
    }

    /// Reads each distinct row once, in file order, and then puts them as they were asked for. A part has at
    /// most `part_rows` of them.
    pub fn read_indices(&self, asked: Rows, part_rows: usize) -> Result<RecordBatch> {
        let mut sorted: Vec<_> = asked.iter().filter(|&row| self.gap_at(row).is_none()).collect();
        sorted.sort_unstable();
        sorted.dedup();
        let (mut parts, mut rest) = (Vec::new(), &sorted[..]);
        while let Some(&first) = rest.first() {
            let end = self.part_end(first);
            let count = rest.partition_point(|&row| row < end).min(part_rows);
            parts.extend(rest.split_off(..count).map(Rows::Indices));
        }
        let (parts, _filter_bytes) = self.filter_parts(parts)?;
        let _column_bytes = self.prefetch_columns(&parts, usize::MAX)?;
        let kept: Vec<_> = parts.iter().flat_map(|part| part.rows(usize::MAX).iter()).collect();
        let order: Values<usize> = asked.iter().filter_map(|row| kept.binary_search(&row).ok()).collect();
        let is_in_order = order.iter().copied().eq(0..kept.len());
        let columns = parallel::map(&self.columns, |column| {
            // Decoding frees the segments at once, but would lose the order of a dictionary.
            let keeps_encoding = has_dictionary(column.field.data_type());
            let settle = |array: Array| if keeps_encoding { Ok(array) } else { array.canonical() };
            let pieces = parallel::map(&parts, |part| {
                let rows = part.rows(usize::MAX);
                column
                    .evaluate(&part.reader, rows)
                    .and_then(settle)
                    .map_err(|error| self.blame(column, rows, error))
            });
            let joined = Array::chunked(&column.dtype, pieces?)?;
            let ordered = if is_in_order { joined } else { settle(joined)?.take_shared(&order)? };
            self.export(&ordered, column).map_err(|error| self.blame(column, asked, error))
        });
        self.batch(columns?, order.len())
    }
}
