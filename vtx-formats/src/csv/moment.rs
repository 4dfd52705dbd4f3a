//! Dates and times, in the spellings that people use.

use chrono::Month;

use crate::DateOrder;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// A date, perhaps with a time of day and an offset from UTC.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Moment {
    pub(super) days: i32,
    /// Nanoseconds after the date's midnight, less the offset.
    pub(super) time: Option<i64>,
    pub(super) has_offset: bool,
}

impl Moment {
    /// Without an `order`, only the spellings that need none are read.
    #[inline]
    pub(super) fn parse(text: &[u8], order: Option<DateOrder>) -> Option<Self> {
        let mut rest = Rest(text);
        let days = match text.first_chunk().and_then(iso_date) {
            Some(days) => rest.0.split_off(..10).map(|_| days)?,
            None => rest.date(order)?,
        };
        if rest.0.is_empty() {
            return Some(Self { days, time: None, has_offset: false });
        }
        rest.eat(b',');
        (rest.eat(b'T') || rest.eat(b' ')).then_some(())?;
        let time = rest.time()?;
        let offset = if rest.0.is_empty() { None } else { Some(rest.offset()?) };
        let time = Some(time - offset.unwrap_or(0) * NANOS_PER_SECOND);
        rest.0.is_empty().then_some(Self { days, time, has_offset: offset.is_some() })
    }

    /// Microseconds since 1970, if they are fine enough.
    #[inline]
    pub(super) fn micros(&self) -> Option<i64> {
        let time = self.time.unwrap_or(0);
        (time % 1000 == 0).then(|| i64::from(self.days) * SECONDS_PER_DAY * 1_000_000 + time / 1000)
    }

    /// Nanoseconds since 1970, if they fit.
    pub(super) fn nanos(&self) -> Option<i64> {
        i64::from(self.days)
            .checked_mul(SECONDS_PER_DAY * NANOS_PER_SECOND)?
            .checked_add(self.time.unwrap_or(0))
    }
}

/// Days since 1970, if there is such a date. This is several times faster than going through a calendar type.
#[inline(always)]
fn date(year: u32, month: u32, day: u32) -> Option<i32> {
    const LENGTHS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let is_leap = || year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let exists =
        (1..=u32::from(*LENGTHS.get(month as usize)?)).contains(&day) || (month, day) == (2, 29) && is_leap();
    // Years start in March here, so that a leap day ends one. They start 400 early, so as not to be negative.
    let (year, month) = (year + 400 - u32::from(month < 3), (month + 9) % 12);
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    exists.then_some(days as i32 - 865_566)
}

/// Days since 1970, from the commonest spelling.
#[inline(always)]
pub(super) fn iso_date(text: &[u8; 10]) -> Option<i32> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = text else { return None };
    let digits = [y1, y2, y3, y4, m1, m2, d1, d2].map(|byte| u32::from(byte.wrapping_sub(b'0')));
    let pair = |at: usize| 10 * digits[at] + digits[at + 1];
    digits.iter().fold(true, |all, &digit| all & (digit < 10)).then_some(())?;
    date(100 * pair(0) + pair(2), pair(4), pair(6))
}

/// Microseconds after midnight. The seconds must be written, since `1:30` may be a duration or a score.
pub(super) fn time_of_day(text: &[u8]) -> Option<i64> {
    let mut rest = Rest(text);
    let nanos = rest.time()?;
    (rest.0.is_empty() && text.iter().filter(|&&byte| byte == b':').count() == 2 && nanos % 1000 == 0)
        .then_some(nanos / 1000)
}

/// The text that is still to be read.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.0.split_off_first().is_some()
    }

    /// A run of `min` to `max` digits.
    #[inline]
    fn number(&mut self, min: usize, max: usize) -> Option<u32> {
        let len = self.0.iter().take(max).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..len).filter(|_| len >= min)?;
        Some(digits.iter().fold(0, |number, digit| 10 * number + u32::from(digit - b'0')))
    }

    /// Two digits of minutes or seconds.
    #[inline]
    fn sixtieths(&mut self) -> Option<i64> {
        let &[tens @ b'0'..=b'5', ones @ b'0'..=b'9'] = self.0.split_off(..2)? else { return None };
        Some(i64::from(10 * (tens - b'0') + (ones - b'0')))
    }

    fn month_name(&mut self) -> Option<u32> {
        let len = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let month: Month = std::str::from_utf8(&self.0[..len]).ok()?.parse().ok()?;
        self.0 = &self.0[len..];
        Some(month.number_from_month())
    }

    /// A year always has four digits, since its century would be a guess.
    fn date(&mut self, order: Option<DateOrder>) -> Option<i32> {
        if let Some(month) = self.month_name() {
            let day = self.eat(b' ').then(|| self.number(1, 2))??;
            self.eat(b',');
            return date(self.eat(b' ').then(|| self.number(4, 4))??, month, day);
        }
        let len = self.0.len();
        let first = self.number(1, 4)?;
        let first_len = len - self.0.len();
        let separator = *self.0.split_off_first().filter(|byte| b"-/. ".contains(byte))?;
        let named = self.month_name();
        // `2024.1.5` is a version.
        let min = if first_len == 4 && separator == b'.' { 2 } else { 1 };
        let second = named.or_else(|| self.number(min, 2).filter(|_| separator != b' '))?;
        self.eat(separator).then_some(())?;
        match (first_len, if named.is_some() { Some(DateOrder::DayFirst) } else { order }) {
            (4, _) => date(first, second, self.number(min, 2)?),
            (1 | 2, Some(DateOrder::DayFirst)) => date(self.number(4, 4)?, second, first),
            (1 | 2, Some(DateOrder::MonthFirst)) => date(self.number(4, 4)?, first, second),
            _ => None,
        }
    }

    /// Nanoseconds after midnight.
    #[inline]
    fn time(&mut self) -> Option<i64> {
        let mut hour = i64::from(self.number(1, 2)?);
        let minute = self.eat(b':').then(|| self.sixtieths())??;
        let (mut second, mut nanos) = (0, 0);
        if self.eat(b':') {
            second = self.sixtieths()?;
            if self.eat(b'.') || self.eat(b',') {
                let len = self.0.len();
                nanos = i64::from(self.number(1, 9)?) * 10i64.pow(9 - (len - self.0.len()) as u32);
            }
        }
        if let [half @ (b'A' | b'P' | b'a' | b'p'), b'M' | b'm', rest @ ..] = self.0.trim_ascii_start() {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.0 = rest;
        }
        (hour < 24).then_some((3600 * hour + 60 * minute + second) * NANOS_PER_SECOND + nanos)
    }

    /// Seconds ahead of UTC.
    #[inline]
    fn offset(&mut self) -> Option<i64> {
        self.eat(b' ');
        if matches!(self.0, b"Z" | b"UTC" | b"GMT") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.eat(b'+') { 1 } else { self.eat(b'-').then_some(-1)? };
        let hours = i64::from(self.number(2, 2).filter(|&hours| hours < 24)?);
        let minutes = if self.eat(b':') || !self.0.is_empty() { self.sixtieths()? } else { 0 };
        Some(sign * (3600 * hours + 60 * minutes))
    }
}
