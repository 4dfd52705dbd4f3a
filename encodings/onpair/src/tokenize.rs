//! Greedy tokenizing. Each token of a row waits for the one before it, so many rows advance in step.

use std::ops::Range;

use bytemuck::Zeroable;
use vortex_array::simd::{largest, prefetch};
use vortex_array::{BufferMut, Strings, Values, vectorized};

use crate::matcher::{LANES, Matcher, Searches};
use crate::seams;
use crate::token::{MAX_LEN, Token};

/// The codes of all rows, and where each row starts among them.
pub(crate) struct Tokenized {
    pub(crate) codes: Values<u16>,
    pub(crate) offsets: Values<u32>,
}

/// The codes of this many steps are noted side by side before each lane collects its own.
const LOG_STEPS: usize = 128;

/// Mending a cut in a row takes as long as tokenizing a tenth of this many bytes.
const LEAST_PIECE_BYTES: usize = 2048;

/// Consecutive rows that one lane tokenized, and the step at which it started on them.
struct Run {
    rows: Range<usize>,
    owner: usize,
    first_step: u32,
}

/// A lane's place in its run of rows, and the codes of all its runs: one for each step.
struct Cursor {
    rows: Range<usize>,
    number: usize,
    codes: Vec<u16>,
}

/// Hands out the text, a run of rows at a time, and notes at which step each row is finished.
struct Dealer<'a> {
    heap: &'a [u8],
    offsets: &'a [u32],
    run_bytes: usize,
    runs: Vec<Run>,
    finished: &'a mut [u32],
}

impl Dealer<'_> {
    /// The next run; empty at the end of the text.
    #[cold]
    fn deal(&mut self, owner: usize, first_step: u32) -> Range<usize> {
        let first = self.runs.last().map_or(0, |run| run.rows.end);
        let (start, starts) = (self.offsets[first] as usize, &self.offsets[first..self.finished.len()]);
        let fitting = starts.iter().step_by(4).take_while(|&&next| next as usize <= start + self.run_bytes);
        let rows = first..first + starts.len().min((4 * fitting.count()).saturating_sub(3));
        if !rows.is_empty() {
            // The processor cannot follow a stream in every lane, so the next run is fetched for it.
            let end = (self.offsets[rows.end] as usize).min(start + 4 * self.run_bytes);
            (end..2 * end - start).step_by(64).for_each(|at| prefetch(self.heap, at));
            self.finished[rows.clone()].fill(0);
            self.runs.push(Run { rows: rows.clone(), owner, first_step });
        }
        rows
    }

    /// Moves a cursor that has taken `step` steps to its first row with bytes, and gives their start and number.
    #[inline(always)]
    fn seek(&mut self, cursor: &mut Cursor, step: u32) -> Option<(u32, u32)> {
        loop {
            if cursor.rows.is_empty() {
                cursor.rows = Some(self.deal(cursor.number, step)).filter(|rows| !rows.is_empty())?;
            }
            let (start, end) = (self.offsets[cursor.rows.start], self.offsets[cursor.rows.start + 1]);
            if start < end {
                return Some((start, end - start));
            }
            self.finish_row(cursor, step);
        }
    }

    #[inline(always)]
    fn finish_row(&mut self, cursor: &mut Cursor, step: u32) {
        self.finished[cursor.rows.start] = step;
        cursor.rows.start += 1;
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; MAX_LEN] {
    Token::new(bytes).padded()
}

/// Runs the cursors to the end of the text.
#[inline(always)]
fn advance(matcher: &Matcher, dealer: &mut Dealer, cursors: &mut [Cursor; LANES]) {
    let (mut searches, mut positions, mut log) = (Searches::zeroed(), [0; LANES], [[0; LANES]; LOG_STEPS]);
    let (heap, mut step, mut busy) = (dealer.heap, 0, 0);
    while busy < LANES
        && let Some(row) = dealer.seek(&mut cursors[busy], 0)
    {
        (positions[busy], searches.left[busy]) = row;
        busy += 1;
    }
    while busy > 0 {
        for (window, &position) in searches.window.iter_mut().zip(&positions).take(busy) {
            match heap.get(position as usize..position as usize + MAX_LEN) {
                Some(bytes) => window.copy_from_slice(bytes),
                None => *window = padded(&heap[position as usize..]),
            }
        }
        matcher.search(&mut searches, busy);
        let log = &mut log[..step as usize % LOG_STEPS + 1];
        log[log.len() - 1] = searches.code;
        step += 1;

        let mut at_row_end = 0;
        for (lane, position) in positions.iter_mut().enumerate() {
            *position = position.wrapping_add(searches.token_len[lane]);
            searches.left[lane] = searches.left[lane].wrapping_sub(searches.token_len[lane]);
            at_row_end |= u64::from(searches.left[lane] == 0) << lane;
        }
        at_row_end &= u64::MAX >> (LANES - busy);
        // From the last lane down, so that one that runs out of text can trade places with the last busy one.
        while let Some(lane) = at_row_end.checked_ilog2().map(|lane| lane as usize) {
            at_row_end ^= 1 << lane;
            dealer.finish_row(&mut cursors[lane], step);
            (positions[lane], searches.left[lane]) =
                dealer.seek(&mut cursors[lane], step).unwrap_or_else(|| {
                    busy -= 1;
                    cursors[lane].codes.extend(log.iter().map(|codes| codes[lane]));
                    cursors.swap(lane, busy);
                    log.iter_mut().for_each(|codes| codes[lane] = codes[busy]);
                    (positions[busy], searches.left[busy])
                });
        }
        if log.len() == LOG_STEPS {
            for (lane, cursor) in cursors.iter_mut().enumerate().take(busy) {
                cursor.codes.extend(log.iter().map(|codes| codes[lane]));
            }
        }
    }
}

/// Splits each row into tokens, always taking the longest that fits.
pub(crate) fn tokenize(matcher: &Matcher, text: &Strings) -> Tokenized {
    // A long row would keep one lane busy while the others wait, so it is cut into pieces.
    let most_bytes = (text.span().len() / LANES / 4).max(LEAST_PIECE_BYTES);
    if largest(&text.lengths()) as usize <= most_bytes {
        return tokenize_rows(matcher, text.heap(), text.offsets());
    }
    let starts = |ends: &[u32]| (ends[0]..ends[1]).step_by(most_bytes);
    let cuts: Vec<_> = text.offsets().windows(2).flat_map(starts).chain([text.span().end as u32]).collect();
    seams::mend(matcher, text, &cuts, &tokenize_rows(matcher, text.heap(), &cuts))
}

fn tokenize_rows(matcher: &Matcher, heap: &[u8], starts: &[u32]) -> Tokenized {
    let lane_bytes = (starts[starts.len() - 1] - starts[0]) as usize / LANES;
    let mut offsets = BufferMut::scratch(starts.len());
    offsets[0] = 0;
    let (run_bytes, finished) = ((lane_bytes / 8).clamp(64, 2048), &mut offsets[1..]);
    let mut dealer = Dealer { heap, offsets: starts, run_bytes, runs: Vec::new(), finished };
    let mut cursors = std::array::from_fn(|number| Cursor {
        rows: 0..0,
        number,
        codes: Vec::with_capacity(lane_bytes / 4),
    });
    vectorized!(advance(matcher, &mut dealer, &mut cursors));

    cursors.sort_unstable_by_key(|cursor| cursor.number);
    let mut codes = BufferMut::with_capacity(cursors.iter().map(|cursor| cursor.codes.len()).sum());
    for Run { rows, owner, first_step } in dealer.runs {
        let (shift, ends) = (codes.len() as u32 - first_step, &mut dealer.finished[rows]);
        codes.extend_from_slice(&cursors[owner].codes[first_step as usize..ends[ends.len() - 1] as usize]);
        ends.iter_mut().for_each(|end| *end += shift);
    }
    Tokenized { codes: codes.freeze(), offsets: offsets.freeze() }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Few letters make long shared prefixes; zero and 255 would betray padding taken for text.
    #[test]
    fn equals_trying_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tokens, rows, longest_row) in [
            (0, 9, 5),
            (40, 1, 3000),
            (300, 3000, 3),
            (3000, 900, 60),
            (20_000, 200, 2000),
            (3000, 9, 20_000),
            (5, 30, 4200),
        ] {
            let mut word = |lens: Range<usize>| -> Vec<u8> {
                (0..random.usize(lens)).map(|_| [0, 0, 0, b'a', 255][random.usize(..5)]).collect()
            };
            let matcher = Matcher::new((0..tokens).map(|_| Token::new(&word(2..17))));
            let text = (0..=rows).map(|_| word(0..longest_row)).collect::<Strings>().slice(1..rows + 1);
            let numbered = matcher.tokens().iter().zip(0u16..);
            let known: HashMap<_, _> =
                numbered.map(|(token, code)| (token.padded()[..token.len()].to_vec(), code)).collect();

            let Tokenized { codes, offsets } = tokenize(&matcher, &text);
            for (row, mut rest) in text.iter().enumerate() {
                let mut expected = Vec::new();
                while let Some(len) =
                    (1..=rest.len().min(MAX_LEN)).rfind(|&len| known.contains_key(&rest[..len]))
                {
                    expected.push(known[&rest[..len]]);
                    rest = &rest[len..];
                }
                assert_eq!(codes[offsets[row] as usize..offsets[row + 1] as usize], expected, "row {row}");
            }
        }
    }
}
