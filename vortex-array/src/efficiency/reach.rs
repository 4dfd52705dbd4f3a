//! Rows that are described and never listed, so that measuring takes the same time at any length.

use std::ops::Range;
use std::rc::Rc;

/// The most rows that are looked at to judge many.
pub(super) const SAMPLES: usize = 64;

/// The rows of a node that a read reaches: a range, or a number of rows and a way to find any one of them.
#[derive(Clone)]
pub struct Reach {
    start: usize,
    len: usize,
    read_len: usize,
    scattered: Option<Rc<dyn Fn(usize) -> usize>>,
}

/// `value * over / under`, which is zero if `under` is.
fn scale(value: usize, over: usize, under: usize) -> usize {
    (value as u128 * over as u128).checked_div(under as u128).map_or(0, |scaled| scaled as usize)
}

/// A number below `limit` that looks random, and is the same for the same `seed`.
fn jitter(seed: usize, limit: usize) -> usize {
    fastrand::Rng::with_seed(seed as u64).usize(..limit.max(1))
}

impl From<Range<usize>> for Reach {
    fn from(rows: Range<usize>) -> Self {
        Self { start: rows.start, len: rows.len(), read_len: usize::MAX, scattered: None }
    }
}

impl From<Vec<usize>> for Reach {
    fn from(rows: Vec<usize>) -> Self {
        Self::scattered(rows.len(), move |position| rows[position])
    }
}

impl Reach {
    /// `len` rows, where `row_at` gives the one at each position.
    pub fn scattered(len: usize, row_at: impl Fn(usize) -> usize + 'static) -> Self {
        Self { start: 0, len, read_len: usize::MAX, scattered: Some(Rc::new(row_at)) }
    }

    /// `len` rows of which it is only known that they lie below `limit`.
    pub fn anywhere(len: usize, limit: usize) -> Self {
        Self::scattered(if limit == 0 { 0 } else { len }, move |position| jitter(position, limit))
    }

    /// `len` rows that lie as a `sample` of them does: in order or not, and between its least and greatest.
    pub fn like(sample: Vec<usize>, len: usize) -> Self {
        let (least, most) =
            sample.iter().fold((usize::MAX, 0), |(least, most), &row| (least.min(row), most.max(row)));
        match sample.len() {
            count if count == len || count == 0 => sample.into(),
            _ if sample.is_sorted() => {
                Self::scattered(len, move |position| least + scale(position, most - least + 1, len))
            }
            _ => Self::anywhere(len, most - least + 1).shifted(least),
        }
    }

    /// The number of rows, repeats included.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The row at `position`.
    pub fn get(&self, position: usize) -> usize {
        self.start + self.scattered.as_ref().map_or(position, |row_at| row_at(position))
    }

    /// The rows, if they are a range.
    pub fn range(&self) -> Option<Range<usize>> {
        self.scattered.is_none().then_some(self.start..self.start + self.len)
    }

    /// The same rows, asked for this many at a time.
    pub fn in_reads_of(self, read_len: usize) -> Self {
        Self { read_len: read_len.max(1), ..self }
    }

    /// The most rows that are asked for at a time.
    pub fn read_len(&self) -> usize {
        self.read_len.min(self.len).max(1)
    }

    /// The number of places at which one read ends and the next begins.
    pub fn cuts(&self) -> usize {
        self.len.saturating_sub(1) / self.read_len
    }

    /// The rows at `positions`, as scattered ones.
    pub(super) fn part(&self, positions: Range<usize>) -> Self {
        let rows = self.clone();
        Self::scattered(positions.len(), move |position| rows.get(positions.start + position))
    }

    /// Every row moved up by `shift`.
    pub fn shifted(&self, shift: usize) -> Self {
        Self { start: self.start + shift, ..self.clone() }
    }

    /// The rows at the same relative places in a child of `child_len` rows, beneath a node of `len`.
    pub fn scaled(&self, len: usize, child_len: usize) -> Self {
        match self.range() {
            _ if len == child_len => self.clone(),
            Some(rows) => (scale(rows.start, child_len, len)..scale(rows.end, child_len, len)).into(),
            None => self.spread(len, child_len, scale(self.len, child_len, len)),
        }
    }

    /// `count` rows of such a child, in equal runs that start at the same relative places as these rows.
    pub fn spread(&self, len: usize, child_len: usize, count: usize) -> Self {
        let Some(last) = child_len.checked_sub(1) else { return (0..0).into() };
        let rows = self.clone();
        Self::scattered(count, move |position| {
            let owner = scale(position, rows.len, count);
            let within = if count > rows.len { position - scale(owner, count, rows.len) } else { 0 };
            last.min(scale(rows.get(owner), child_len, len).saturating_add(within))
        })
    }

    /// Every position if there are at most `most`; else one from each of that many equal parts.
    fn positions(&self, most: usize) -> impl Iterator<Item = usize> + use<> {
        let (len, parts) = (self.len, self.len.min(most));
        (0..parts).map(move |part| scale(part, len, parts) + jitter(part, len / parts))
    }

    /// All the rows if they are few; else some, drawn evenly.
    pub fn sample(&self) -> Vec<usize> {
        self.positions(SAMPLES).map(|position| self.get(position)).collect()
    }

    /// About how often the rows, in their order, enter another block.
    pub fn visits(&self, block_of: impl Fn(usize) -> usize) -> usize {
        let block_at = |position| block_of(self.get(position));
        if self.is_empty() {
            return 0;
        } else if self.scattered.is_none() {
            return block_at(self.len - 1) - block_at(0) + 1 + self.cuts();
        } else if self.len <= SAMPLES {
            return 1 + (1..self.len).filter(|&at| block_at(at) != block_at(at - 1)).count();
        }
        // A row that stays in its block with `n - 1` neighbours stands for `1 / n` of a visit.
        let shares = self.positions(SAMPLES / 2).map(|at| {
            let block = block_at(at);
            let before = longest(at, |step| block_at(at - step) == block);
            let after = longest(self.len - 1 - at, |step| block_at(at + step) == block);
            1.0 / (before + 1 + after) as f64
        });
        (shares.sum::<f64>() * self.len as f64 / (SAMPLES / 2) as f64).ceil() as usize
    }

    /// About how far apart the least and the greatest row lie, and whether the rows seem to ascend.
    pub(super) fn span(&self) -> (usize, bool) {
        const STEPS: usize = 16;
        let mut rows: [_; STEPS + 1] = std::array::from_fn(|step| self.get(scale(step, self.len - 1, STEPS)));
        let ascends = rows.is_sorted();
        rows.sort_unstable();
        let seen = rows[STEPS] - rows[0] + 1;
        // Rows in no order go on a little beyond those of a sample.
        (if ascends { seen } else { seen + 2 * seen / STEPS }, ascends)
    }
}

/// The greatest step up to `limit` that `holds`, found by doubling and then halving.
fn longest(limit: usize, holds: impl Fn(usize) -> bool) -> usize {
    let (mut found, mut stride) = (0, 1);
    while found + stride <= limit && holds(found + stride) {
        (found, stride) = (found + stride, 2 * stride);
    }
    while stride > 1 {
        stride /= 2;
        if found + stride <= limit && holds(found + stride) {
            found += stride;
        }
    }
    found
}
