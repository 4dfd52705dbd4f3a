//! The lazy slice and take, for encodings that have nothing cheaper. A filter is a take.

use std::ops::Range;

use crate::efficiency::{Content, Reach, Tally};
use crate::{Array, BooleanBuffer, BufferMut, Encoding, Op, Out, Predicate, Result, Rows, Scalar, Values};

/// A range of the rows of its one child.
#[derive(Debug)]
pub struct Slice {
    start: usize,
}

/// Some rows of its one child. Its buffer holds their indices.
#[derive(Debug)]
pub struct Take {
    indices: Values<usize>,
}

impl Slice {
    /// The `rows` of `child`, which must lie within it.
    pub fn wrap(child: &Array, rows: Range<usize>) -> Array {
        Array::new(Self { start: rows.start }, child.dtype().clone(), rows.len(), vec![child.clone()], vec![])
    }

    /// The child's row that is row zero here.
    pub fn start(&self) -> usize {
        self.start
    }

    fn translate<R>(&self, rows: Rows, work: impl FnOnce(Rows) -> R) -> R {
        rows.shifted(self.start as isize, work)
    }
}

impl Take {
    pub(crate) fn wrap(child: &Array, indices: Values<usize>) -> Array {
        let (dtype, len, buffers) = (child.dtype().clone(), indices.len(), vec![indices.clone().into()]);
        Array::new(Self { indices }, dtype, len, vec![child.clone()], buffers)
    }

    /// The child's row for each row here.
    pub fn indices(&self) -> &Values<usize> {
        &self.indices
    }

    fn translate<R>(&self, rows: Rows, work: impl FnOnce(Rows) -> R) -> R {
        let indices = &*self.indices;
        match rows {
            Rows::Range(start, end) => work(Rows::Indices(&indices[start..end])),
            Rows::Indices(rows) => {
                work(Rows::Indices(&rows.iter().map(|&row| indices[row]).collect::<BufferMut<_>>()))
            }
        }
    }
}

/// The methods that only translate rows for the child.
macro_rules! pass_rows_to_child {
    () => {
        fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
            self.translate(rows, |rows| this.child(0).decode(rows, out))
        }

        fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
            self.translate(rows, |rows| this.child(0).validity(rows))
        }

        fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
            self.translate(rows, |rows| this.child(0).test(predicate, rows).map(Some))
        }

        fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
            let (child, rows) = match op {
                Op::Slice(rows) => (this.child(0).clone(), rows.clone().into()),
                Op::Take(indices) => (this.child(0).clone(), Rows::Indices(indices)),
                Op::Map(function) => (function(this.child(0))?, this.all()),
            };
            self.translate(rows, |rows| child.select(rows).map(Some))
        }
    };
}

impl Encoding for Slice {
    fn name(&self) -> &'static str {
        "slice"
    }

    pass_rows_to_child!();

    fn search_sorted(&self, this: &Array, value: &Scalar) -> Result<Option<usize>> {
        // Only a child that ascends as a whole can be searched in place of its slice.
        let is_sorted = this.child(0).stats().is_some_and(|stats| stats.is_sorted == Some(true));
        let row = is_sorted.then(|| this.child(0).search_sorted(value)).transpose()?;
        Ok(row.map(|row| row.saturating_sub(self.start).min(this.len())))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.visit(this.child(0), &rows.shifted(self.start))
    }
}

impl Encoding for Take {
    fn name(&self) -> &'static str {
        "take"
    }

    pass_rows_to_child!();

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (indices, rows) = (self.indices.clone(), rows.clone());
        tally.visit(this.child(0), &Reach::scattered(rows.len(), move |position| indices[rows.get(position)]))
    }
}
