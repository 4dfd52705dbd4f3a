//! Which pages some rows need.

use std::ops::Range;

use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::cached;
use vortex_array::{Array, Physical, Result, bit_builder};

use crate::Pages;
use crate::ranks::Ranks;

impl Pages {
    /// [`vortex_array::Encoding::work`] of a paged node. `size` gives the decoded bytes of a page, in which a
    /// string takes four more than its own. Nulls are taken to lie evenly.
    pub fn work(
        &self,
        this: &Array,
        rows: &Reach,
        tally: &mut Tally,
        size: &dyn Fn(usize) -> f64,
    ) -> Result<Content> {
        let nulls = tally.validity(this.children().first(), rows)?;
        let Some(last) = self.total().checked_sub(1) else { return Ok(nulls) };
        let positions = rows.scaled(this.len(), self.total());
        let per_value = |page| size(page) / self.count(page).max(1) as f64;
        let (decoded, wanted): (f64, f64) = match positions.range() {
            Some(Range { start, end }) => {
                let pages =
                    self.page_of(start.min(last))..=self.page_of(end.saturating_sub(1).max(start).min(last));
                let overlap =
                    |page: usize| end.min(self.starts[page + 1]).saturating_sub(start.max(self.starts[page]));
                let share = |page| size(page) * (overlap(page) as f64 / self.count(page).max(1) as f64);
                (pages.clone().map(size).sum(), pages.map(share).sum())
            }
            None => {
                let sample = rows.spread(this.len(), self.total(), rows.len()).sample();
                let mut pages: Vec<_> = sample.iter().map(|&position| self.page_of(position)).collect();
                let wanted = pages.iter().copied().map(per_value).sum::<f64>() / sample.len() as f64;
                let ascends = pages.is_sorted();
                pages.sort_unstable();
                pages.dedup();
                let (seen, all) = (pages.len() as f64, (self.starts.len() - 1) as f64);
                let visits = || positions.visits(|position| self.page_of(position)) as f64;
                let distinct = match ascends {
                    _ if sample.len() == rows.len() => seen,
                    true => visits().clamp(seen, all),
                    // Rows in no order come back to pages, as balls thrown into bins do.
                    false => (all * (1.0 - (-visits() / all).exp())).max(seen),
                };
                (pages.into_iter().map(size).sum::<f64>() * distinct / seen, wanted * positions.len() as f64)
            }
        };
        tally.produce_cached(self, decoded, (0..self.starts.len() - 1).map(size).sum());
        let is_text = this.dtype().physical() == Physical::Bytes;
        Ok(nulls + Content::of(if is_text { (wanted - 4.0 * positions.len() as f64).max(0.0) } else { 0.0 }))
    }

    /// [`vortex_array::Encoding::rebuild`] of a paged node. `build` makes a node of some of the pages, given its
    /// length and its validity.
    pub fn rebuild(
        &self,
        this: &Array,
        rows: Range<usize>,
        parts: &Parts,
        build: &dyn Fn(Range<usize>, usize, Option<Array>) -> Result<Array>,
    ) -> Result<Option<Array>> {
        let ranks =
            this.children().first().map(|mask| cached(&self.ranks, || Ranks::try_new(mask, self.total())));
        let ranks = ranks.transpose()?;
        let [start, end] = [rows.start, rows.end].map(|row| ranks.map_or(row, |ranks| ranks.before(row)));
        if start == end {
            return Ok(Some(Array::null(this.dtype(), rows.len())));
        }
        let pages = self.page_of(start)..self.page_of(end - 1) + 1;
        // The pages' other values stay, as valid rows around those that are wanted.
        let (before, after) = (start - self.starts[pages.start], self.starts[pages.end] - end);
        let len = before + rows.len() + after;
        let mask = ranks.map(|ranks| {
            let mut valid = bit_builder(len)?;
            valid.append_n(before, true);
            valid.append_buffer(&ranks.validity().slice(rows.start, rows.len()));
            valid.append_n(after, true);
            parts.child(&valid.build().into())
        });
        build(pages, len, mask.transpose()?)?.slice(before..before + rows.len()).map(Some)
    }
}
