//! Moving forward through a sequence.

use std::cmp::Ordering;

use fearless_simd::{Simd, dispatch};

use super::reader::Entry;
use super::{Integer, Reader};

/// A position in a [`Reader`] that only moves forward. As an iterator it yields the current value and steps on.
#[derive(Clone, Debug)]
pub struct Cursor<'a, T: Integer> {
    reader: &'a Reader<'a, T>,
    /// `None` past the end.
    current: Option<Entry<T>>,
}

impl<'a, T: Integer> Cursor<'a, T> {
    pub(super) fn new(reader: &'a Reader<'a, T>) -> Self {
        Self { reader, current: reader.ends.map(|(first, _)| first) }
    }

    /// The current row; the length once past the end.
    pub fn row(&self) -> usize {
        self.current.map_or(self.reader.rows.end, |entry| entry.row) - self.reader.rows.start
    }

    /// The current value.
    #[inline]
    pub fn value(&self) -> Option<T> {
        self.current.map(|entry| entry.value)
    }

    /// Moves to the first value from here on that is at least `target`, in a time that does not grow with the
    /// distance, and returns it.
    pub fn skip_to(&mut self, target: T) -> Option<T> {
        dispatch!(self.reader.upper.level, simd => self.skip(simd, target));
        self.value()
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S) {
        self.current = match self.current {
            Some(Entry { row, bucket, .. }) if row + 1 < self.reader.rows.end => {
                Some(self.reader.entry_near(simd, row + 1, bucket))
            }
            _ => None,
        };
    }

    #[inline(always)]
    fn skip<S: Simd>(&mut self, simd: S, target: T) {
        /// A search costs about as much as this many steps.
        const STEPS: usize = 3;
        for _ in 0..STEPS {
            if self.value().is_none_or(|value| value >= target) {
                return;
            }
            self.step(simd);
        }
        if let Some(here) = self.current.filter(|here| here.value < target) {
            // Only a damaged, unsorted bucket could lead backwards.
            self.current = self.reader.seek(simd, target).filter(|entry| entry.row > here.row);
        }
    }
}

impl<T: Integer> Iterator for Cursor<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let value = self.value()?;
        dispatch!(self.reader.upper.level, simd => self.step(simd));
        Some(value)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.reader.len() - self.row();
        (left, Some(left))
    }
}

/// The values that both sequences hold, in order, each as often as the sequence with fewer of it has it.
/// The time follows the shorter sequence.
pub fn intersect<T: Integer>(left: &Reader<T>, right: &Reader<T>) -> Vec<T> {
    let (mut left, mut right, mut common) = (left.cursor(), right.cursor(), Vec::new());
    while let (Some(a), Some(b)) = (left.value(), right.value()) {
        match a.cmp(&b) {
            Ordering::Less => _ = left.skip_to(b),
            Ordering::Greater => _ = right.skip_to(a),
            Ordering::Equal => common.extend(left.next().and(right.next())),
        }
    }
    common
}
