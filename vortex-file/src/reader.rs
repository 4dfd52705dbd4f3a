//! From layouts to lazy arrays of just the rows that are asked for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use vortex_array::arrays::{Dict, Dictionary, ListView};
use vortex_array::expr::Scope;
use vortex_array::simd::largest;
use vortex_array::{Array, BufferMut, DType, Result, Rows, ensure};

use crate::checksum::PAGE;
use crate::file::Opened;
use crate::{Layout, LayoutKind};

/// A range of at least one row in this many is worth reading ahead for.
pub(crate) const DENSE_RANGE: usize = 256;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An open file's layouts never move, so an address names one.
fn key_of(layout: &Layout) -> usize {
    std::ptr::from_ref(layout) as usize
}

/// The dictionaries of dict layouts, decoded once for all the parts of a scan that share them.
#[derive(Default)]
pub(crate) struct Dictionaries(Mutex<HashMap<usize, (Arc<Dictionary>, bool)>>);

impl Dictionaries {
    /// Drops those that have not been used since the last call.
    pub fn sweep(&self) {
        lock(&self.0).retain(|_, (_, used)| std::mem::take(used));
    }

    pub fn has(&self, layout: &Layout) -> bool {
        lock(&self.0).contains_key(&key_of(layout))
    }

    fn get(&self, layout: &Layout, read: impl FnOnce() -> Result<Array>) -> Result<Arc<Dictionary>> {
        let key = key_of(layout);
        if let Some((dictionary, used)) = lock(&self.0).get_mut(&key) {
            *used = true;
            return Ok(dictionary.clone());
        }
        let dictionary = Dictionary::new(read()?);
        Ok(lock(&self.0).entry(key).or_insert((dictionary, true)).0.clone())
    }
}

/// Reads one part of a scan. A segment is parsed once for it, however many conditions and columns use it.
pub(crate) struct Reader<'a> {
    file: &'a Opened,
    dictionaries: &'a Dictionaries,
    segments: Mutex<Vec<(usize, Array)>>,
    /// Whether newly parsed segments are kept for later reads.
    pub keeps_segments: bool,
    /// Whether the parts of a wide segment are parsed only when they are used.
    pub defers: bool,
}

impl Scope for Reader<'_> {
    fn column(&self, path: &[usize], rows: Rows) -> Result<Array> {
        self.read(&self.file.layout, path, rows)
    }
}

/// The type of the field at `path`, nullable if a struct above it is.
pub(crate) fn dtype_at(dtype: &DType, path: &[usize]) -> DType {
    path.iter().fold(dtype.clone(), |parent, &index| {
        let field = parent.children().nth(index).unwrap_or(&DType::NULL);
        field.with_nullable(field.is_nullable() || parent.is_nullable())
    })
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Opened, dictionaries: &'a Dictionaries, keeps_segments: bool) -> Self {
        Self { file, dictionaries, segments: Mutex::default(), keeps_segments, defers: false }
    }

    fn segment(&self, layout: &Layout, index: usize, rows: Rows) -> Result<Array> {
        let key = key_of(layout);
        if let Some((_, array)) = lock(&self.segments).iter().find(|known| known.0 == key) {
            return Ok(array.clone());
        }
        let is_dense = match rows {
            Rows::Range(..) => rows.len() * DENSE_RANGE >= layout.rows,
            // From about one row for two pages on, fetching pages one by one takes longer than fetching all.
            Rows::Indices(indices) => 2 * indices.len() * PAGE >= self.file.segments.span(index)?.len,
        };
        let bytes = self.file.segments.open(index, is_dense)?;
        let array = self.file.arrays.read_deferring(&bytes, &layout.dtype, layout.rows, self.defers)?;
        if self.keeps_segments {
            lock(&self.segments).push((key, array.clone()));
        }
        Ok(array)
    }

    /// `rows` of the field at `path` within `layout`. Indices that ascend are read fastest.
    pub fn read(&self, layout: &Layout, path: &[usize], rows: Rows) -> Result<Array> {
        if rows.is_empty() {
            return Ok(Array::empty(&dtype_at(&layout.dtype, path)));
        }
        let children = &layout.children[..];
        let masked = |array: Array, validity: Option<&Layout>| match validity {
            Some(validity) => array.mask(self.read(validity, &[], rows)?),
            None if layout.dtype.is_nullable() => Ok(array.nullable()),
            None => Ok(array),
        };
        match &layout.kind {
            LayoutKind::Flat(index) => self.segment(layout, *index, rows)?.column(path, rows),
            LayoutKind::Chunked(starts) => {
                let mut pieces = Vec::new();
                rows.for_each_run(starts, |index, rows, _| {
                    self.read(&children[index], path, rows).map(|piece| pieces.push(piece))
                })?;
                Array::chunked(&pieces[0].dtype().clone(), pieces)
            }
            LayoutKind::Struct(has_validity) => {
                let (validity, fields) = children.split_at((*has_validity).into());
                let array = match path.split_first() {
                    Some((&index, rest)) => self.read(&fields[index], rest, rows)?,
                    None => {
                        let fields =
                            fields.iter().map(|field| self.read(field, &[], rows)).collect::<Result<_>>()?;
                        Array::from_children(&layout.dtype, rows.len(), fields, None)?
                    }
                };
                masked(array, validity.first())
            }
            LayoutKind::Dict => {
                let dictionary = self.dictionaries.get(layout, || match children[0].kind {
                    // Whether the values are read ahead follows how many rows want them.
                    LayoutKind::Flat(index) => self.segment(&children[0], index, rows),
                    _ => self.read(&children[0], &[], Rows::Range(0, children[0].rows)),
                })?;
                let array = Dict::try_new(self.read(&children[1], &[], rows)?, dictionary)?;
                array.column(path, array.all())
            }
            LayoutKind::Zoned(_) => self.read(&children[0], path, rows),
            LayoutKind::List => masked(self.read_lists(layout, rows)?, children.get(2)),
        }
    }

    fn read_lists(&self, layout: &Layout, rows: Rows) -> Result<Array> {
        let offsets =
            |rows: Rows| self.read(&layout.children[1], &[], rows)?.ints::<u64>(Rows::Range(0, rows.len()));
        let (starts, ends) = (offsets(rows)?, rows.shifted(1, offsets)?);
        let (first, end) = (starts.iter().copied().min().unwrap_or(0), largest(&ends));
        let in_bounds = end <= layout.children[0].rows as u64
            && starts.iter().zip(&*ends).all(|(start, end)| start <= end);
        ensure!(in_bounds, Corrupt, "list offsets do not ascend within their elements");
        let elements = self.read(&layout.children[0], &[], Rows::Range(first as usize, end as usize))?;
        let sizes: BufferMut<_> = starts.iter().zip(&*ends).map(|(start, end)| end - start).collect();
        let starts: BufferMut<_> = starts.iter().map(|start| start - first).collect();
        ListView::try_new(&layout.dtype, elements, starts.into(), sizes.into())
    }
}
