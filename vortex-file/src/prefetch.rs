//! Telling a remote source which bytes will be read, so that it can fetch them together.

use std::ops::Range;

use vortex_array::expr::Bound;
use vortex_array::{Kind, Result, Rows};

use crate::checksum::PAGE;
use crate::file::Opened;
use crate::reader::{DENSE_RANGE, Dictionaries};
use crate::{File, Layout, LayoutKind, Prefetched};

/// A segment is fetched whole unless it has more bytes than this for each place in it that is read. A place
/// costs a few requests, one after the other.
const BYTES_PER_PLACE: usize = 128 << 10;

/// The byte ranges that some reads will need.
pub(crate) struct Needs<'a> {
    file: &'a Opened,
    ranges: Vec<Range<u64>>,
}

/// The path of each column that the expressions read.
pub(crate) fn paths_of<'a>(expressions: impl IntoIterator<Item = &'a Bound>) -> Vec<&'a [usize]> {
    let mut paths = Vec::new();
    expressions.into_iter().for_each(|expression| expression.columns(&mut paths));
    paths
}

impl<'a> Needs<'a> {
    pub fn new(file: &'a Opened) -> Self {
        Self { file, ranges: Vec::new() }
    }

    pub fn fetch(self) -> Result<Prefetched> {
        self.file.segments.source.prefetch(self.ranges)
    }

    /// Adds the bytes of a segment at these offsets, and their checksums.
    fn add_pages(&mut self, index: usize, offsets: impl FnOnce(usize) -> Range<usize>) -> Result<()> {
        let span = self.file.segments.span(index)?;
        let offsets = offsets(span.len);
        self.ranges.extend(self.file.segments.checksums.iter().map(|sums| sums.range_for(index, &offsets)));
        self.ranges.push(span.position + offsets.start as u64..span.position + offsets.end as u64);
        Ok(())
    }

    /// Adds what the expressions read at each of the `parts`.
    pub fn add_rows(&mut self, expressions: &[Bound], parts: &[Rows], known: &Dictionaries) -> Result<()> {
        let root = &self.file.layout;
        for expression in expressions {
            let reads_variants_whole = !expression.calls_functions();
            for path in paths_of([expression]) {
                let mut walk = Walk { needs: self, known, reads_variants_whole };
                parts.iter().try_for_each(|&rows| walk.add(root, path, rows))?;
            }
        }
        Ok(())
    }

    /// Adds the zone maps of the columns that the conditions read.
    pub fn add_zone_maps(&mut self, conditions: &[Bound]) -> Result<()> {
        for path in paths_of(conditions) {
            let column =
                path.iter().try_fold(&self.file.layout, |layout, &index| layout.fields()?.get(index));
            let zoned = column.into_iter().flat_map(Layout::descendants);
            let zoned = zoned.filter(|layout| matches!(layout.kind, LayoutKind::Zoned(_)));
            for layout in zoned.flat_map(|layout| layout.children[1].descendants()) {
                if let LayoutKind::Flat(index) = layout.kind {
                    self.add_pages(index, |len| 0..len)?;
                }
            }
        }
        Ok(())
    }
}

/// Visits the segments that [`crate::reader::Reader::read`] will. One that it misses is fetched late, on its own.
struct Walk<'a, 'file> {
    needs: &'a mut Needs<'file>,
    known: &'a Dictionaries,
    /// One shredded path is a small part of its segment, and only the segment says which.
    reads_variants_whole: bool,
}

impl Walk<'_, '_> {
    fn add(&mut self, layout: &Layout, path: &[usize], rows: Rows) -> Result<()> {
        let children = &layout.children[..];
        match &layout.kind {
            _ if rows.is_empty() => Ok(()),
            LayoutKind::Flat(index) => {
                let places = match rows {
                    _ if *layout.dtype.kind() == Kind::Variant && !self.reads_variants_whole => 1,
                    Rows::Range(..) if rows.len() * DENSE_RANGE >= layout.rows => usize::MAX,
                    Rows::Range(..) => 1,
                    Rows::Indices(indices) => indices.len(),
                };
                let whole = places.saturating_mul(BYTES_PER_PLACE);
                self.needs.add_pages(*index, |len| if len <= whole { 0..len } else { array_tree(len) })
            }
            LayoutKind::Chunked(starts) => {
                rows.for_each_run(starts, |index, rows, _| self.add(&children[index], path, rows))
            }
            LayoutKind::Struct(has_validity) => {
                let (validity, fields) = children.split_at((*has_validity).into());
                validity.iter().try_for_each(|validity| self.add(validity, &[], rows))?;
                match path.split_first() {
                    Some((&index, rest)) => self.add(&fields[index], rest, rows),
                    None => fields.iter().try_for_each(|field| self.add(field, &[], rows)),
                }
            }
            LayoutKind::Dict => {
                if !self.known.has(layout) {
                    self.add(&children[0], &[], Rows::Range(0, children[0].rows))?;
                }
                self.add(&children[1], &[], rows)
            }
            LayoutKind::Zoned(_) => self.add(&children[0], path, rows),
            // Which elements are wanted is known only from the offsets.
            LayoutKind::List => children[1..].iter().try_for_each(|child| self.add(child, &[], rows)),
        }
    }
}

/// The pages at the end of a segment of `len` bytes in which its array tree usually lies.
fn array_tree(len: usize) -> Range<usize> {
    len.saturating_sub(PAGE) / PAGE * PAGE..len
}

impl File {
    /// Has a remote file fetch, all at once, what [`Self::array`] and [`Self::editions_needed`] read.
    pub fn prefetch_array_trees(&self) -> Result<Prefetched> {
        let mut needs = Needs::new(&self.0);
        (0..self.0.segments.spans.len()).try_for_each(|index| needs.add_pages(index, array_tree))?;
        needs.fetch()
    }
}
