//! Point reads and searches.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use num_traits::AsPrimitive;
use vortex_fastlanes_kernels::{BLOCK, Location, Word, packed_len};

use super::{Cursor, Integer, Upper};
use crate::bits::partition_point;

/// Typed access to an Elias-Fano array, with everything loaded and checked, so that no query can fail.
#[derive(Clone, Debug)]
pub struct Reader<'a, T: Integer> {
    pub(super) upper: Upper<'a>,
    /// FastLanes blocks of `lower_bits` bits a value.
    lower: &'a [u8],
    /// Where the first lane of each row of the first block is, and its bytes. A look-up beats working that out.
    locations: [(Location<T::Word>, [u16; 2]); 64],
    base: T,
    /// The part of the stored sequence that the array shows.
    pub(super) rows: Range<usize>,
    /// The first and the last of `rows`.
    pub(super) ends: Option<(Entry<T>, Entry<T>)>,
}

/// A stored row, its bucket and its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry<T> {
    pub row: usize,
    pub bucket: usize,
    pub value: T,
}

impl<'a, T: Integer> Reader<'a, T> {
    /// `None` if adding the base wraps around, which would break the order.
    pub(crate) fn new(upper: Upper<'a>, lower: &'a [u8], base: T, rows: Range<usize>) -> Option<Self> {
        let locations = std::array::from_fn(|row| {
            let location = Location::of(upper.geometry.lower_bits, row * T::Word::LANES % BLOCK);
            (location, [location.bytes().start as u16, location.bytes().end as u16])
        });
        let mut reader = Self { upper, lower, locations, base, rows: rows.clone(), ends: None };
        let entry = |row| dispatch!(upper.level, simd => reader.entry(simd, row));
        reader.ends = (!rows.is_empty()).then(|| (entry(rows.start), entry(rows.end - 1)));
        reader.ends.is_none_or(|(first, last)| first.value.min(last.value) >= base).then_some(reader)
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The least value.
    pub fn min(&self) -> Option<T> {
        self.ends.map(|(first, _)| first.value)
    }

    /// The greatest value.
    pub fn max(&self) -> Option<T> {
        self.ends.map(|(_, last)| last.value)
    }

    /// The value at `row`, or `None` past the end.
    #[inline]
    pub fn get(&self, row: usize) -> Option<T> {
        if row >= self.len() {
            return None;
        }
        let row = self.rows.start + row;
        Some(dispatch!(self.upper.level, simd => self.entry(simd, row).value))
    }

    /// The number of values below `value`.
    pub fn search_sorted(&self, value: T) -> usize {
        self.successor(value).map_or(self.len(), |(row, _)| row)
    }

    /// The first row whose value is at least `value`, and that value.
    #[inline]
    pub fn successor(&self, value: T) -> Option<(usize, T)> {
        dispatch!(self.upper.level, simd => {
            let entry = self.seek(simd, value)?;
            Some((entry.row - self.rows.start, entry.value))
        })
    }

    /// The last row whose value is at most `value`, and that value.
    pub fn predecessor(&self, value: T) -> Option<(usize, T)> {
        let end = if value < self.max()? { self.search_sorted(value.plus(1)) } else { self.len() };
        let row = end.checked_sub(1)?;
        Some((row, self.get(row)?))
    }

    /// A cursor at the first row.
    pub fn cursor(&self) -> Cursor<'_, T> {
        Cursor::new(self)
    }

    #[inline(always)]
    fn low(&self, row: usize) -> u64 {
        if self.upper.geometry.lower_bits == 0 {
            return 0;
        }
        let lanes = T::Word::LANES;
        let (location, [start, end]) = &self.locations[row % BLOCK / lanes];
        let shift =
            row / BLOCK * packed_len(BLOCK, self.upper.geometry.lower_bits) + row % lanes * size_of::<T>();
        location.read(&self.lower[shift + usize::from(*start)..shift + usize::from(*end)]).as_()
    }

    #[inline(always)]
    fn join(&self, row: usize, bucket: usize, low: u64) -> Entry<T> {
        Entry { row, bucket, value: self.base.plus((bucket as u64) << self.upper.geometry.lower_bits | low) }
    }

    #[inline(always)]
    pub(super) fn entry<S: Simd>(&self, simd: S, row: usize) -> Entry<T> {
        // First, so that its cache miss overlaps those of the select.
        let low = self.low(row);
        self.join(row, self.upper.bucket_of(simd, row), low)
    }

    /// Reads `row`, which is in `bucket` or else the first row above it.
    #[inline(always)]
    pub(super) fn entry_near<S: Simd>(&self, simd: S, row: usize, bucket: usize) -> Entry<T> {
        let low = self.low(row);
        match self.upper.selector.peek(row + bucket) {
            0 => self.join(row, self.upper.bucket_of(simd, row), low),
            ahead => self.join(row, bucket + ahead.trailing_zeros() as usize, low),
        }
    }

    /// Finds the first value that is at least `target`.
    #[inline(always)]
    pub(super) fn seek<S: Simd>(&self, simd: S, target: T) -> Option<Entry<T>> {
        /// A bucket of more rows than this is searched, not walked.
        const FEW: usize = 6;
        let (first, last) = self.ends.as_ref()?;
        if target <= first.value {
            return Some(*first);
        } else if target > last.value {
            return None;
        }
        let (distance, lower_bits) = (target.above(self.base), self.upper.geometry.lower_bits);
        let bucket = (distance >> lower_bits) as usize;
        // The walk stops at the last row at the latest, even in a damaged, unsorted bucket.
        let mut row = self.upper.rows_before(simd, bucket).max(self.rows.start);
        loop {
            let entry = self.entry_near(simd, row, bucket);
            if entry.value >= target {
                return Some(entry);
            }
            row += 1;
            let left = self.upper.selector.peek(row + bucket).trailing_ones() as usize;
            if left > FEW {
                let end = if left < 57 { row + left } else { self.upper.rows_before(simd, bucket + 1) };
                let low = distance & ((1 << lower_bits) - 1);
                row = partition_point(
                    row..end.min(self.rows.end - 1),
                    #[inline(always)]
                    |row| self.low(row) < low,
                );
            }
        }
    }
}
