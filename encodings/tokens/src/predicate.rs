//! Comparisons that decode only the rows which their length and first token leave undecided.
//! They assume nothing of how the writer chose its codes.

use std::cmp::Ordering;
use std::ops::{Bound, RangeBounds};

use vortex_array::simd::append_bits;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, Predicate, Result, Rows, bit_builder, uniform_bits, vectorized,
};

use crate::{CODE_OFFSETS, CODES, Codebook, LENGTHS, MAX_TOKEN_LEN, Table};

/// Decoding this many rows in a range costs about as much as decoding one on its own.
const SCATTER_COST: usize = 4;
/// Looking at first tokens pays when it may spare decoding more than one row in this many.
const FIRST_TOKEN_COST: usize = 16;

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

/// The rows that their first token shows to pass, and those that it leaves undecided; `None` if the first
/// block shows that it decides too few.
fn by_first_token(
    this: &Array,
    table: &Table,
    range: ByteRange,
    rows: Rows,
) -> Result<Option<(BooleanBuffer, BooleanBuffer)>> {
    let (codes, mut passed, mut undecided) =
        (this.child(CODES), bit_builder(rows.len())?, bit_builder(rows.len())?);
    let (verdicts, last_code) = (&*verdicts(table, range), codes.len() as u64 - 1);
    let if_empty = if RangeBounds::<[u8]>::contains(&range, &[][..]) { PASSES } else { FAILS };
    for block in rows.blocks() {
        let (starts, ends) = this.child(CODE_OFFSETS).offset_pairs(rows.part(block.clone()))?;
        let firsts: BufferMut<usize> =
            vectorized!(starts.iter().map(|&start| start.min(last_code) as usize).collect());
        let firsts = codes.ints::<u16>(Rows::Indices(&firsts))?;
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
    let mut undecided = match predicate.equal_bytes().map(|bytes| bytes.len() as i128) {
        Some(len) => this.child(LENGTHS).test(&Predicate::Int(len, len), rows)?,
        None => uniform_bits(true, rows.len()),
    };
    let open = undecided.count_set_bits();
    if open * FIRST_TOKEN_COST > rows.len()
        && open > FIRST_TOKEN_COST
        && !this.child(CODES).is_empty()
        && let table = book.table(this)?
        && open >= table.lengths.len()
        && let Some((passes, unknown)) = by_first_token(this, table, range, rows)?
    {
        passed.append_buffer(&passes);
        undecided = &undecided & &unknown;
    } else {
        passed.append_n(rows.len(), false);
    }
    if undecided.count_set_bits() * SCATTER_COST > rows.len() {
        return Ok(None);
    }
    let indices: BufferMut<usize> = undecided.set_indices().map(|position| rows.get(position)).collect();
    let mut settled = bit_builder(indices.len())?;
    this.test_bytes(Rows::Indices(&indices), &mut settled, |value| {
        RangeBounds::<[u8]>::contains(&range, value)
    })?;
    undecided
        .set_indices()
        .zip(&settled.build())
        .for_each(|(position, passes)| passed.set_bit(position, passes));
    Ok(Some(passed.build()))
}
