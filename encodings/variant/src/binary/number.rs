//! Exact arithmetic between decimal text, decimals and doubles.

/// The most digits that a Variant decimal holds.
pub(crate) const MAX_DIGITS: u32 = 38;

/// The powers of ten that a double holds exactly.
pub(crate) const EXACT_POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
    1e19, 1e20, 1e21, 1e22,
];

/// The number `digits / 10^scale`, without trailing zeros in `digits`, so that equal numbers are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Exact {
    digits: i128,
    scale: i64,
}

impl Exact {
    /// Reads a well-formed JSON number. `None`: it has more than 38 significant digits.
    pub(crate) fn parse(number: &str) -> Option<Self> {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let (mut digits, mut zeros) = (0i128, 0i64);
        for digit in mantissa.bytes().filter(u8::is_ascii_digit) {
            if digit == b'0' {
                zeros += i64::from(digits != 0);
            } else {
                digits = shift(digits, zeros + 1)? + i128::from(digit - b'0');
                zeros = 0;
            }
        }
        if digits == 0 {
            return Some(Self { digits, scale: 0 });
        }
        let scale = decimals as i64 - zeros - i64::from(exponent.parse::<i32>().ok()?);
        Some(Self { digits: if number.starts_with('-') { -digits } else { digits }, scale })
    }

    /// The shortest decimal that reads back as `float`. `None`: it is infinite or NaN.
    pub(crate) fn shortest(float: impl ryu::Float) -> Option<Self> {
        let mut buffer = ryu::Buffer::new();
        Some(buffer.format(float))
            .filter(|text| text.ends_with(|c: char| c.is_ascii_digit()))
            .and_then(Self::parse)
    }

    /// The digits and the scale.
    pub(crate) fn parts(self) -> (i128, i64) {
        (self.digits, self.scale)
    }

    /// The fewest places after the point that hold the number.
    pub(crate) fn scale(&self) -> i64 {
        self.scale.max(0)
    }

    /// The number's digits with `scale` places after the point, if that loses nothing and 38 are enough.
    pub(crate) fn unscaled(&self, scale: i64) -> Option<i128> {
        shift(self.digits, scale - self.scale)
    }
}

/// `digits * 10^places`, if that is a whole number of at most 38 digits.
pub(crate) fn shift(digits: i128, places: i64) -> Option<i128> {
    if digits == 0 {
        return Some(0);
    }
    let power = 10i128.checked_pow(places.unsigned_abs().try_into().ok()?)?;
    let shifted = if places >= 0 {
        digits.checked_mul(power)?
    } else {
        (digits % power == 0).then(|| digits / power)?
    };
    (shifted.unsigned_abs() < 10u128.pow(MAX_DIGITS)).then_some(shifted)
}
