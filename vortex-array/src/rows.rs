//! Which rows an encoding is asked for.

use std::ops::Range;

use crate::BufferMut;

/// The most rows of a flat (not nested) type that an encoding is asked to decode in one call, so that a
/// cascade of encodings stays in the cache.
pub const BLOCK_ROWS: usize = 4096;

/// A selection of rows, all within the array.
#[derive(Clone, Copy, Debug)]
pub enum Rows<'a> {
    /// From the first up to, and not including, the second.
    Range(usize, usize),
    /// In any order and with repeats, though usually ascending.
    Indices(&'a [usize]),
}

impl<'a> Rows<'a> {
    /// The number of rows.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Range(start, end) => end - start,
            Self::Indices(indices) => indices.len(),
        }
    }

    /// Whether no row is selected.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The selected row at `position`.
    #[inline]
    pub fn get(self, position: usize) -> usize {
        match self {
            Self::Range(start, _) => start + position,
            Self::Indices(indices) => indices[position],
        }
    }

    /// The rows in order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + 'a {
        (0..self.len()).map(move |position| self.get(position))
    }

    /// The part of the selection at `positions`.
    #[inline]
    pub fn part(self, positions: Range<usize>) -> Self {
        match self {
            Self::Range(start, _) => Self::Range(start + positions.start, start + positions.end),
            Self::Indices(indices) => Self::Indices(&indices[positions]),
        }
    }

    /// The positions of parts of at most [`BLOCK_ROWS`]. A range is cut on multiples of that.
    #[inline]
    pub fn blocks(self) -> impl Iterator<Item = Range<usize>> {
        let skew = if let Self::Range(start, _) = self { start % BLOCK_ROWS } else { 0 };
        let (len, mut done) = (self.len(), 0);
        std::iter::from_fn(move || {
            let start = done;
            done = len.min(start + BLOCK_ROWS - (start + skew) % BLOCK_ROWS);
            (start < len).then_some(start..done)
        })
    }

    /// Calls `work` with every row moved by `shift`.
    #[inline]
    pub fn shifted<R>(self, shift: isize, work: impl FnOnce(Rows) -> R) -> R {
        match self {
            Self::Range(start, end) => {
                work(Rows::Range(start.wrapping_add_signed(shift), end.wrapping_add_signed(shift)))
            }
            Self::Indices(_) if shift == 0 => work(self),
            Self::Indices(&[row]) => work(Rows::Indices(&[row.wrapping_add_signed(shift)])),
            Self::Indices(indices) => work(Rows::Indices(
                &indices.iter().map(|row| row.wrapping_add_signed(shift)).collect::<BufferMut<_>>(),
            )),
        }
    }

    /// Calls `work` for each run of the rows that lies in one chunk, where chunks begin at `starts`, from zero on.
    /// It gets the chunk's index, the rows within the chunk, and their positions in this selection.
    pub fn for_each_run(
        self,
        starts: &[usize],
        mut work: impl FnMut(usize, Rows, Range<usize>) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let mut done = 0;
        while done < self.len() {
            let index = starts.partition_point(|&start| start <= self.get(done)) - 1;
            let chunk = starts[index]..starts.get(index + 1).map_or(usize::MAX, |&next| next);
            let end = match self {
                Self::Range(start, end) => end.min(chunk.end) - start,
                Self::Indices(indices) => {
                    done + indices[done..].iter().take_while(|row| chunk.contains(row)).count()
                }
            };
            self.part(done..end).shifted(-(chunk.start as isize), |rows| work(index, rows, done..end))?;
            done = end;
        }
        Ok(())
    }

    /// The smallest range that holds every row.
    pub fn span(self) -> Range<usize> {
        match self {
            Self::Range(start, end) => start..end,
            Self::Indices([]) => 0..0,
            Self::Indices(indices) => {
                let (least, most) = crate::vectorized!(
                    indices
                        .iter()
                        .fold((usize::MAX, 0), |(least, most), &row| (least.min(row), most.max(row)))
                );
                least..most + 1
            }
        }
    }
}

impl From<Range<usize>> for Rows<'_> {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Self::Range(range.start, range.end)
    }
}
