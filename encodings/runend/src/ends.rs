//! Finding rows among compressed run ends, while decoding few of them.

use std::ops::Range;

use vortex_array::simd::ascends;
use vortex_array::{Array, BufferMut, Result, ensure, vectorized};

/// The ends that are decoded at a time: one bit-packed block.
pub(crate) const WINDOW: usize = 1024;

/// The runs that a range of rows touches.
pub(crate) struct Runs {
    /// Their numbers.
    pub numbers: Range<usize>,
    /// Where each ends within the range. They ascend strictly, and the last is the range's length.
    pub ends: BufferMut<u32>,
}

/// A window onto the run ends, which are checked as they come into it.
pub(crate) struct Ends<'a> {
    stored: &'a Array,
    /// The position of row zero among the ends.
    offset: u64,
    /// The position after the last row.
    limit: u64,
    window: BufferMut<u64>,
    /// The run whose end starts the window.
    first: usize,
    /// The positions known to lie in the window's runs.
    covered: Range<u64>,
}

impl<'a> Ends<'a> {
    pub fn new(stored: &'a Array, offset: usize, len: usize) -> Self {
        let (offset, limit) = (offset as u64, (offset + len) as u64);
        Self { stored, offset, limit, window: BufferMut::default(), first: 0, covered: 0..0 }
    }

    /// Decodes the window that starts at run `first`, and returns its first and last end.
    fn load(&mut self, first: usize) -> Result<(u64, u64)> {
        ensure!(first < self.stored.len(), Corrupt, "the runs end before the rows do");
        let runs = first..self.stored.len().min(first + WINDOW);
        self.first = first;
        self.window.truncate(0);
        let ends = self.window.grow(runs.len());
        self.stored.decode_as(runs.into(), ends)?;
        let rises = vectorized!(ends.iter().zip(&ends[1..]).fold(true, |all, (a, b)| all & (a < b)));
        ensure!(rises, Corrupt, "run ends do not ascend");
        Ok((ends[0], ends[ends.len() - 1]))
    }

    /// Moves the window over `position`. Guessing from the mean run length nearly always lands at once;
    /// later guesses alternate with halving, which bounds the search.
    fn seek(&mut self, position: u64) -> Result<()> {
        let (mut runs, mut positions) = (0..self.stored.len(), 0..self.limit);
        for probe in 0usize.. {
            ensure!(!runs.is_empty(), Corrupt, "the runs end before the rows do");
            let share = match probe > 1 && probe % 2 == 0 {
                true => 0.5,
                false => (position - positions.start) as f64 / (positions.end - positions.start) as f64,
            };
            let guess = (runs.start + (share * runs.len() as f64) as usize).min(runs.end - 1);
            let (first_end, last_end) = self.load(guess - guess % WINDOW)?;
            if last_end <= position {
                (runs.start, positions.start) = (self.first + self.window.len(), last_end);
            } else if first_end > position && self.first > runs.start {
                // The window's first run may still be the one, but only the window before can tell.
                let before = self.stored.index_at(self.first - 1)? as u64;
                if before <= position {
                    self.covered = before..last_end;
                    break;
                }
                (runs.end, positions.end) = (self.first, before);
            } else {
                self.covered = if self.first == runs.start { positions.start } else { first_end }..last_end;
                break;
            }
        }
        Ok(())
    }

    /// The run that holds `row`.
    #[inline]
    fn run_of(&mut self, row: usize) -> Result<usize> {
        let position = self.offset + row as u64;
        if !self.covered.contains(&position) {
            self.seek(position)?;
        }
        Ok(self.first + self.window.partition_point(|&end| end <= position))
    }

    /// The numbers of the runs of a range that is not empty, found from its two ends.
    pub fn numbers_in(mut self, rows: Range<usize>) -> Result<Range<usize>> {
        let numbers = self.run_of(rows.start)?..self.run_of(rows.end - 1)? + 1;
        ensure!(!numbers.is_empty() && numbers.end <= self.stored.len(), Corrupt, "run ends do not ascend");
        Ok(numbers)
    }

    /// The run of each row.
    pub fn runs_of(mut self, rows: &[usize]) -> Result<BufferMut<usize>> {
        let mut runs = BufferMut::scratch(rows.len());
        let mut order: BufferMut<usize> = (0..rows.len()).collect();
        if self.stored.len() > WINDOW && !ascends(rows) {
            order.sort_unstable_by_key(|&at| rows[at]);
        }
        for &at in order.iter() {
            runs[at] = self.run_of(rows[at])?;
        }
        Ok(runs)
    }

    /// The runs of a range that is not empty.
    pub fn runs_in(mut self, rows: Range<usize>) -> Result<Runs> {
        ensure!(u32::try_from(rows.len()).is_ok(), TooLarge, "{} rows are too many at once", rows.len());
        let (start, stop) = (self.offset + rows.start as u64, self.offset + rows.end as u64);
        let (first, mut ends) = (self.run_of(rows.start)?, BufferMut::with_capacity(2 * WINDOW));
        loop {
            let window = &self.window[first + ends.len() - self.first..];
            let inside = &window[..window.partition_point(|&end| end < stop)];
            let slots = ends.grow(inside.len());
            vectorized!(slots.iter_mut().zip(inside).for_each(|(slot, end)| *slot = (end - start) as u32));
            if inside.len() < window.len() {
                ends.push(rows.len() as u32);
                return Ok(Runs { numbers: first..first + ends.len(), ends });
            }
            let previous = window[window.len() - 1];
            ensure!(self.load(first + ends.len())?.0 > previous, Corrupt, "run ends do not ascend");
        }
    }
}
