//! Comparisons that decode only the rows which their length and first token leave undecided.
//! They assume nothing of how the writer chose its codes.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use vortex_array::simd::append_bits;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, Predicate, Result, Rows, bit_builder, set_rows, vectorized,
};

use crate::{CODE_OFFSETS, CODES, Codebook, LENGTHS, MAX_TOKEN_LEN, Table};

/// Decoding this many rows in a range costs about as much as decoding one on its own.
const SCATTER_COST: usize = 4;
/// Up to this many rows are decoded without a look at their first tokens.
const FEW_ROWS: usize = 256;

const FAILS: u8 = 0;
const PASSES: u8 = 1;
const UNDECIDED: u8 = 2;

type ByteRange<'a> = (Bound<&'a [u8]>, Bound<&'a [u8]>);

/// How a token's every continuation compares with a bound; `Equal` if that depends on the continuation.
fn comparer(bound: Bound<&[u8]>, unbounded: Ordering) -> impl Fn([u8; MAX_TOKEN_LEN], u8) -> Ordering {
    let key =
        |bytes: &[u8]| u128::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    let bound = match bound {
        Bound::Included(bytes) | Bound::Excluded(bytes) => Some(key(bytes)),
        Bound::Unbounded => None,
    };
    move |token, len| {
        let head = |key: u128| key.unbounded_shr(128 - 8 * u32::from(len));
        bound.map_or(unbounded, |bound| head(u128::from_be_bytes(token)).cmp(&head(bound)))
    }
}

/// What each code says of a row that starts with it.
fn verdicts(table: &Table, range: ByteRange) -> BufferMut<u8> {
    let (low, high) = (comparer(range.0, Ordering::Greater), comparer(range.1, Ordering::Less));
    let verdict = |(&token, &len)| match (low(token, len), high(token, len)) {
        (Ordering::Less, _) | (_, Ordering::Greater) => FAILS,
        (Ordering::Greater, Ordering::Less) => PASSES,
        _ => UNDECIDED,
    };
    table.tokens.iter().zip(&*table.lengths).map(verdict).collect()
}

/// The codes at `starts`, of which the node has at least one. An empty row may start past the last.
fn first_codes(this: &Array, starts: &[u64]) -> Result<BufferMut<u16>> {
    let last = this.child(CODES).len() as u64 - 1;
    let firsts: BufferMut<usize> =
        vectorized!(starts.iter().map(|&start| start.min(last) as usize).collect());
    this.child(CODES).ints(Rows::Indices(&firsts))
}

/// The rows that their first token shows to pass, and those that it leaves undecided; `None` if the first
/// block shows that it decides too few.
fn by_first_token(
    this: &Array,
    table: &Table,
    range: ByteRange,
    rows: Rows,
) -> Result<Option<(BooleanBuffer, BooleanBuffer)>> {
    let (mut passed, mut undecided) = (bit_builder(rows.len())?, bit_builder(rows.len())?);
    let verdicts = &*verdicts(table, range);
    let if_empty = if RangeBounds::<[u8]>::contains(&range, &[][..]) { PASSES } else { FAILS };
    for block in rows.blocks() {
        let (starts, ends) = this.child(CODE_OFFSETS).offset_pairs(rows.part(block.clone()))?;
        let firsts = first_codes(this, &starts)?;
        let verdict = |((&code, start), end)| {
            let verdict = verdicts.get(usize::from(code)).copied().unwrap_or(UNDECIDED);
            std::hint::select_unpredictable(start == end, if_empty, verdict)
        };
        let found: BufferMut<u8> = firsts.iter().zip(&*starts).zip(&*ends).map(verdict).collect();
        if block.start == 0
            && found.iter().filter(|&&verdict| verdict == UNDECIDED).count() * SCATTER_COST > block.len()
        {
            return Ok(None);
        }
        append_bits(&found, &mut passed, |verdict| verdict == PASSES);
        append_bits(&found, &mut undecided, |verdict| verdict == UNDECIDED);
    }
    Ok(Some((passed.build(), undecided.build())))
}

/// Those of `rows`, none of them empty, whose first token does not rule out that they equal `wanted`.
fn starting_as(this: &Array, table: &Table, wanted: &[u8], rows: &[usize]) -> Result<BooleanBuffer> {
    let (starts, mut kept) = (this.child(CODE_OFFSETS).ints(Rows::Indices(rows))?, bit_builder(rows.len())?);
    let wanted = u128::from_le_bytes(std::array::from_fn(|at| wanted.get(at).copied().unwrap_or(0)));
    append_bits(&first_codes(this, &starts)?, &mut kept, |code| {
        let token = table.tokens.get(usize::from(code)).zip(table.lengths.get(usize::from(code)));
        token.is_none_or(|(&token, &len)| {
            (u128::from_le_bytes(token) ^ wanted).trailing_zeros() >= 8 * u32::from(len)
        })
    });
    Ok(kept.build())
}

/// Which of `rows` of `this` pass; `None` if decoding them all is as fast.
pub fn test(
    book: &dyn Codebook,
    this: &Array,
    predicate: &Predicate,
    rows: Rows,
) -> Result<Option<BooleanBuffer>> {
    let Predicate::Bytes(low, high) = predicate else { return Ok(None) };
    let range = (low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice));
    let mut passed = bit_builder(rows.len())?;
    let has_codes = !this.child(CODES).is_empty();
    let rows_at =
        |positions: &[usize]| positions.iter().map(|&position| rows.get(position)).collect::<BufferMut<_>>();
    let undecided = if let Some(wanted) = predicate.equal_bytes() {
        passed.append_n(rows.len(), false);
        let len = wanted.len() as i128;
        let open = set_rows(&this.child(LENGTHS).test(&Predicate::Int(len, len), rows)?);
        if open.len() > FEW_ROWS && len > 0 && has_codes {
            starting_as(this, book.table(this)?, wanted, &rows_at(&open))?
                .set_indices()
                .map(|at| open[at])
                .collect()
        } else {
            open
        }
    } else if has_codes
        && rows.len() > FEW_ROWS
        && let table = book.table(this)?
        && rows.len() >= table.lengths.len()
        && let Some((passes, unknown)) = by_first_token(this, table, range, rows)?
    {
        passed.append_buffer(&passes);
        set_rows(&unknown)
    } else {
        return Ok(None);
    };
    if undecided.len() * SCATTER_COST > rows.len() {
        return Ok(None);
    }
    let mut settled = bit_builder(undecided.len())?;
    this.test_bytes(Rows::Indices(&rows_at(&undecided)), &mut settled, |value| {
        RangeBounds::<[u8]>::contains(&range, value)
    })?;
    settled.build().set_indices().for_each(|at| passed.set_bit(undecided[at], true));
    Ok(Some(passed.build()))
}
