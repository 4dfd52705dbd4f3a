//! Joining the pieces of rows that were tokenized apart. Greedy tokenizings that start at different places soon
//! meet, so only the few tokens around each cut are searched again.

use vortex_array::{BufferMut, Strings};

use crate::matcher::Matcher;
use crate::token::MAX_LEN;
use crate::tokenize::Tokenized;

/// The codes of the rows of `text`, given those of the `pieces` that start at `cuts`. No piece is empty.
pub(crate) fn mend(matcher: &Matcher, text: &Strings, cuts: &[u32], pieces: &Tokenized) -> Tokenized {
    let len_of = |code: u16| matcher.tokens()[usize::from(code)].len();
    let (mut codes, mut offsets) = (BufferMut::with_capacity(pieces.codes.len()), BufferMut::filled(0, 1));
    let mut pieces = cuts.windows(2).zip(pieces.offsets.windows(2)).map(|(bytes, codes)| {
        (bytes[0] as usize, bytes[1] as usize, &pieces.codes[codes[0] as usize..codes[1] as usize])
    });
    // Where the tokens in `codes` end.
    let mut position = text.span().start;
    for row_end in text.offsets()[1..].iter().map(|&end| end as usize) {
        let mut reached = position;
        while reached < row_end
            && let Some((mut start, mut end, mut piece)) = pieces.next()
        {
            reached = end;
            // A token that starts this near to a cut might have been longer without it.
            while reached < row_end
                && let [rest @ .., last] = piece
                && end - len_of(*last) + MAX_LEN > reached
            {
                (end, piece) = (end - len_of(*last), rest);
            }
            loop {
                match piece {
                    _ if position < start => {
                        let code = matcher.search_sorted(&text.heap()[position..row_end]);
                        codes.push(code);
                        position += len_of(code);
                    }
                    [first, rest @ ..] if position > start => (start, piece) = (start + len_of(*first), rest),
                    _ => break,
                }
            }
            codes.extend_from_slice(piece);
            position = position.max(end);
        }
        offsets.push(codes.len() as u32);
    }
    Tokenized { codes: codes.freeze(), offsets: offsets.freeze() }
}
