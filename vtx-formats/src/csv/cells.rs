//! The spellings of nulls, truth values and numbers.

use crate::DecimalMark;
use crate::number::Number;

/// Null unless the column is text: `NA` is also Namibia.
const USUAL_NULLS: [&str; 11] =
    ["NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "Null", "None", "NaT", "\\N"];

/// Whether a trimmed cell is null in a column that is not text. `nulls` replace the usual spellings.
#[inline]
pub(super) fn is_null(cell: &str, nulls: &[String]) -> bool {
    cell.is_empty() || if nulls.is_empty() { USUAL_NULLS.contains(&cell) } else { is_among(cell, nulls) }
}

#[inline]
pub(super) fn is_among(cell: &str, nulls: &[String]) -> bool {
    nulls.iter().any(|null| null == cell)
}

pub(super) fn boolean(cell: &str) -> Option<bool> {
    if cell.eq_ignore_ascii_case("true") {
        Some(true)
    } else {
        cell.eq_ignore_ascii_case("false").then_some(false)
    }
}

/// NaN or an infinity.
pub(super) fn non_finite(cell: &str) -> Option<f64> {
    cell.ends_with(|last: char| last.is_ascii_alphabetic()).then(|| cell.parse().ok())?
}

/// The integer of one to eight plain digits, perhaps negative, in the first `len` of `bytes`, read as one word.
#[inline(always)]
pub(super) fn short_int(bytes: &[u8], len: usize) -> Option<i64> {
    const ONES: u64 = u64::MAX / 255;
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let is_negative = word as u8 == b'-';
    let (word, digits) = (word >> (8 * u32::from(is_negative)), len.wrapping_sub(is_negative.into()));
    let has_leading_zero = (word as u8 == b'0') & (len > 1);
    if (len > 8) | (digits.wrapping_sub(1) >= 8) | has_leading_zero {
        return None;
    }
    let values = (word ^ (ONES * u64::from(b'0'))) << (64 - 8 * digits);
    if (values | values.wrapping_add(ONES * 0x76)) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = values.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    let magnitude = (fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64;
    Some(if is_negative { -magnitude } else { magnitude })
}

/// The number in a cell. Without a `mark`, a point is the decimal mark and commas are not allowed.
#[inline(always)]
pub(super) fn number<'a>(
    cell: &'a str,
    mark: Option<DecimalMark>,
    scratch: &'a mut String,
) -> Option<Number<'a>> {
    if mark != Some(DecimalMark::Comma)
        && let Some(number) = Number::parse(cell.as_bytes())
    {
        return Some(number);
    }
    Number::parse(plain(cell, mark, scratch)?.as_bytes())
}

/// Rewrites a number without its grouping, and with a plain sign and point.
pub(super) fn plain<'a>(cell: &str, mark: Option<DecimalMark>, out: &'a mut String) -> Option<&'a str> {
    let (point, thousands) = match mark {
        Some(DecimalMark::Comma) => (',', '.'),
        Some(DecimalMark::Point) => ('.', ','),
        None => ('.', '\''),
    };
    out.clear();
    let (whole, fraction) = cell.split_once(point).map_or((cell, None), |(whole, rest)| (whole, Some(rest)));
    let whole = match whole.strip_prefix(['-', '\u{2212}']) {
        Some(magnitude) => {
            out.push('-');
            magnitude
        }
        // Without a fraction, `+4930123456` is a telephone number.
        None => whole.strip_prefix('+').filter(|_| fraction.is_some()).unwrap_or(whole),
    };
    // So is `555 123 456`.
    let is_gap =
        |c| c == thousands || matches!(c, '\'' | '\u{a0}' | '\u{202f}') || c == ' ' && fraction.is_some();
    let mut groups = whole.split(is_gap);
    let first = groups.next().filter(|first| !first.starts_with('-'))?;
    out.push_str(first);
    for group in groups {
        let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && group.len() == 3;
        is_grouped.then(|| out.push_str(group))?;
    }
    if let Some(fraction) = fraction {
        out.push('.');
        out.push_str(fraction);
    }
    Some(out)
}
