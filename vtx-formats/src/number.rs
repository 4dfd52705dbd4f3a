//! Numbers in text, and whether an integer or a float keeps every digit of them.

const POWERS_OF_TEN: [f64; 16] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Whole numbers with more digits than an `i64` are identifiers, not measurements.
const MAX_INTEGER_DIGITS: usize = 19;

/// A number as JSON writes it, or without the zero before its point. `007` is not one.
#[derive(Clone, Copy)]
pub(crate) struct Number<'a> {
    pub(crate) text: &'a [u8],
    /// The digits before the exponent. It wraps past 19 of them.
    digits: u64,
    /// How many digits precede the point.
    pub(crate) whole: usize,
    /// How many digits follow the point.
    pub(crate) places: usize,
    has_exponent: bool,
}

#[inline(always)]
fn append_digits(bytes: &[u8], at: &mut usize, digits: &mut u64) -> usize {
    let start = *at;
    while let Some(&digit @ b'0'..=b'9') = bytes.get(*at) {
        *digits = digits.wrapping_mul(10).wrapping_add((digit - b'0').into());
        *at += 1;
    }
    *at - start
}

impl<'a> Number<'a> {
    /// The number that `bytes` start with.
    #[inline(always)]
    pub(crate) fn prefix(bytes: &'a [u8]) -> Option<Self> {
        let sign = usize::from(*bytes.first()? == b'-');
        let (mut at, mut digits, mut places) = (sign, 0, 0);
        let whole = append_digits(bytes, &mut at, &mut digits);
        if bytes.get(at) == Some(&b'.') {
            at += 1;
            places = Some(append_digits(bytes, &mut at, &mut digits)).filter(|&places| places > 0)?;
        }
        let has_exponent = matches!(bytes.get(at), Some(b'e' | b'E'));
        if has_exponent {
            at += 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-')));
            (append_digits(bytes, &mut at, &mut 0) > 0).then_some(())?;
        }
        let valid = whole + places > 0 && (whole < 2 || bytes[sign] != b'0');
        valid.then(|| Self { text: &bytes[..at], digits, whole, places, has_exponent })
    }

    /// The number that is all of `bytes`.
    #[inline(always)]
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<Self> {
        Self::prefix(bytes).filter(|number| number.text.len() == bytes.len())
    }

    fn is_negative(&self) -> bool {
        self.text[0] == b'-'
    }

    fn is_whole(&self) -> bool {
        self.places == 0 && !self.has_exponent
    }

    /// Whether a wide enough decimal type suits the number.
    pub(crate) fn suits_decimal(&self) -> bool {
        !self.has_exponent && (self.places > 0 || self.whole <= MAX_INTEGER_DIGITS)
    }

    /// The number, if it is written as an integer that `i64` holds. `-0` is not one.
    #[inline(always)]
    pub(crate) fn int(&self) -> Option<i64> {
        if !self.is_whole() || self.whole > MAX_INTEGER_DIGITS {
            None
        } else if self.is_negative() {
            0i64.checked_sub_unsigned(self.digits).filter(|&value| value != 0)
        } else {
            self.digits.try_into().ok()
        }
    }

    /// The nearest float, if the written digits can be recovered from it.
    #[inline(always)]
    pub(crate) fn float(&self) -> Option<f64> {
        // Fifteen digits always survive, and dividing two exact floats rounds correctly.
        if self.whole + self.places <= 15 && !self.has_exponent {
            let magnitude = self.digits as i64 as f64 / POWERS_OF_TEN[self.places];
            return Some(if self.is_negative() { -magnitude } else { magnitude });
        }
        self.long_float()
    }

    fn long_float(&self) -> Option<f64> {
        if self.is_whole() && self.whole > MAX_INTEGER_DIGITS {
            return None;
        }

        let float = lexical_core::parse(self.text).ok().filter(|float: &f64| float.is_finite())?;
        let is_short = self.whole + self.places <= 15 && float.is_normal();
        (is_short || self.rounds_back(float) || prints_back(&String::from_utf8_lossy(self.text), float))
            .then_some(float)
    }

    /// A quick and sufficient test: rounding `float` to the written places gives the written digits.
    fn rounds_back(&self, float: f64) -> bool {
        let bits = float.abs().to_bits();
        let (mantissa, shift) = (bits & ((1 << 52) - 1) | 1 << 52, 1075 - (bits >> 52) as i64);
        let digits =
            if float.abs() < 0.001 { self.places.saturating_sub(3) } else { self.whole + self.places };
        !self.has_exponent && digits <= 19 && self.places <= 22 && (1..127).contains(&shift) && {
            let scaled = u128::from(mantissa) * 10u128.pow(self.places as u32);
            (scaled + (1 << (shift - 1))) >> shift == u128::from(self.digits)
        }
    }
}

/// Whether `float` prints with the digits of `text`, at its shortest or to the same precision.
fn prints_back(text: &str, float: f64) -> bool {
    let significant = |text: &str| -> String {
        let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
        mantissa.trim_matches(['-', '0', '.']).replace('.', "")
    };
    let digits = significant(text);
    // No float has more than 767 significant digits.
    digits == significant(&format!("{float:e}"))
        || (1..=767).contains(&digits.len())
            && digits == significant(&format!("{float:.*e}", digits.len() - 1))
}
