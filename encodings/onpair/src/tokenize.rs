//! Greedy tokenizing. Each token of a row waits for the one before it, so many rows advance in step.

use std::ops::Range;

use bytemuck::Zeroable;
use vortex_array::{BufferMut, Strings, vectorized};

use crate::matcher::{LANES, Matcher, Searches};
use crate::token::{MAX_LEN, Token};

/// The codes of all rows, and where each row starts among them.
pub(crate) struct Tokenized {
    pub(crate) codes: BufferMut<u16>,
    pub(crate) offsets: BufferMut<u32>,
}

/// A lane's place in its run of rows, and the codes of all its runs so far.
#[derive(Default)]
struct Cursor {
    position: usize,
    row: usize,
    end_row: usize,
    number: usize,
    codes: Vec<u16>,
}

/// Consecutive rows that one cursor tokenized, and where among its codes they start.
struct Run {
    rows: Range<usize>,
    cursor: usize,
    first_code: usize,
}

/// Hands out runs of rows in order.
struct Dealer<'a> {
    heap: &'a [u8],
    offsets: &'a [u32],
    run_bytes: usize,
    runs: Vec<Run>,
}

impl Dealer<'_> {
    /// Moves `cursor` to the next run, if there is one.
    fn deal(&mut self, cursor: &mut Cursor) -> bool {
        let first = self.runs.last().map_or(0, |run| run.rows.end);
        let (start, ends) = (self.offsets[first] as usize, &self.offsets[first + 1..]);
        let fitting =
            ends.iter().take(self.run_bytes).take_while(|&&end| end as usize <= start + self.run_bytes);
        let rows = first..first + ends.len().min(fitting.count() + 1);
        (cursor.position, cursor.row, cursor.end_row) = (start, rows.start, rows.end);
        if rows.is_empty() {
            return false;
        }
        // The processor cannot prefetch for this many streams, but it does for this one.
        let lines = self.heap[start..self.offsets[rows.end] as usize].iter().step_by(64).take(256);
        std::hint::black_box(lines.fold(0, |any, byte| any | byte));
        self.runs.push(Run { rows, cursor: cursor.number, first_code: cursor.codes.len() });
        true
    }
}

#[inline(always)]
fn aim(searches: &mut Searches, lane: usize, heap: &[u8], position: usize, row_end: u32) {
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; MAX_LEN] {
        Token::new(bytes).padded()
    }
    match heap.get(position..position + MAX_LEN) {
        Some(window) => searches.window[lane].copy_from_slice(window),
        None => searches.window[lane] = padded(&heap[position..]),
    }
    searches.left[lane] = row_end - position as u32;
}

/// Runs every cursor to the end of the text. Notes in `code_ends` where each row ends among its cursor's codes.
#[inline(always)]
fn advance(matcher: &Matcher, dealer: &mut Dealer, cursors: &mut [Cursor], code_ends: &mut [u32]) {
    let (heap, row_ends) = (dealer.heap, &dealer.offsets[1..][..code_ends.len()]);
    let mut searches = Searches::zeroed();
    for (lane, cursor) in cursors.iter().enumerate() {
        aim(&mut searches, lane, heap, cursor.position, row_ends[cursor.row]);
    }
    let mut busy = cursors.len();
    while busy > 0 {
        matcher.search(&mut searches, busy);
        let mut any_idle = false;
        for (lane, cursor) in (0..LANES).zip(&mut cursors[..busy]) {
            let (mut position, mut row, mut left) =
                (cursor.position, cursor.row, searches.left[lane] as usize);
            if left > 0 {
                let (code, len) = matcher.found(&searches, lane);
                cursor.codes.push(code);
                (position, left) = (position + len, left - len);
            }
            code_ends[row] = cursor.codes.len() as u32;
            row += usize::from(left == 0);
            if row == cursor.end_row {
                std::hint::cold_path();
                if !dealer.deal(cursor) {
                    any_idle = true;
                    continue;
                }
                (position, row) = (cursor.position, cursor.row);
            }
            aim(&mut searches, lane, heap, position, row_ends[row]);
            (cursor.position, cursor.row) = (position, row);
        }
        for lane in (0..if any_idle { busy } else { 0 }).rev() {
            if cursors[lane].row == cursors[lane].end_row {
                busy -= 1;
                cursors.swap(lane, busy);
                (searches.window[lane], searches.left[lane]) = (searches.window[busy], searches.left[busy]);
            }
        }
    }
}

/// Splits each row into tokens, always taking the longest that fits.
pub(crate) fn tokenize(matcher: &Matcher, text: &Strings) -> Tokenized {
    let lane_bytes = text.span().len() / LANES;
    let run_bytes = (lane_bytes / 8).clamp(64, 2048);
    let mut dealer = Dealer { heap: text.heap(), offsets: text.offsets(), run_bytes, runs: Vec::new() };
    let start = |number| {
        let mut cursor = Cursor { number, codes: Vec::with_capacity(lane_bytes / 4), ..Cursor::default() };
        dealer.deal(&mut cursor).then_some(cursor)
    };
    let mut cursors: Vec<_> = (0..LANES).map_while(start).collect();
    let mut offsets = BufferMut::filled(0, text.len() + 1);
    let code_ends = &mut offsets[1..];
    vectorized!(advance(matcher, &mut dealer, &mut cursors, code_ends));

    cursors.sort_unstable_by_key(|cursor| cursor.number);
    let mut codes = BufferMut::with_capacity(cursors.iter().map(|cursor| cursor.codes.len()).sum());
    for run in dealer.runs {
        let shift = (codes.len() - run.first_code) as u32;
        codes.extend_from_slice(
            &cursors[run.cursor].codes[run.first_code..code_ends[run.rows.end - 1] as usize],
        );
        code_ends[run.rows].iter_mut().for_each(|end| *end += shift);
    }
    Tokenized { codes, offsets }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    /// Few letters make long shared prefixes; zero and 255 would betray padding taken for text.
    #[test]
    fn equals_trying_every_length() {
        let mut random = fastrand::Rng::with_seed(1);
        for (tokens, rows, longest_row) in
            [(0, 9, 5), (40, 1, 3000), (300, 3000, 3), (3000, 900, 60), (20_000, 200, 2000)]
        {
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
