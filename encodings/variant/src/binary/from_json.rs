//! Parses JSON (RFC 8259) straight into an [`Encoder`], with no tree in between.

use super::number::{EXACT_POWERS, Exact, MAX_DIGITS};
use super::{Encoder, Malformed, deeper, primitive};

/// Why some text cannot become a Variant, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid JSON at byte {}: {reason}", offset + 1)]
pub struct JsonError {
    /// How many bytes precede the fault. A repeated key is found at the end of its object.
    pub offset: usize,
    /// What is wrong.
    pub reason: &'static str,
}

type Result<T> = std::result::Result<T, Malformed>;

impl Encoder {
    /// Encodes one JSON document. Returns its metadata and its value.
    pub fn encode_json(&mut self, json: &[u8]) -> std::result::Result<(&[u8], &[u8]), JsonError> {
        let text = simdutf8::compat::from_utf8(json)
            .map_err(|error| JsonError { offset: error.valid_up_to(), reason: "the text is not UTF-8" })?;
        self.clear();
        let mut parser = Parser { text, at: 0 };
        let parsed = parser.value(self, 0).and_then(|()| {
            parser.skip_space();
            if parser.at == json.len() { Ok(()) } else { Err(Malformed("more text follows the value")) }
        });
        parsed
            .and_then(|()| self.finish())
            .map_err(|Malformed(reason)| JsonError { offset: parser.at, reason })
    }
}

/// A position in text that holds JSON tokens.
pub(crate) struct Parser<'a> {
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl<'a> Parser<'a> {
    /// The next byte, or zero at the end.
    #[inline]
    pub(crate) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves past white space, and returns the byte after it.
    #[inline]
    pub(crate) fn skip_space(&mut self) -> u8 {
        while matches!(self.peek(), b' ' | b'\t' | b'\n' | b'\r') {
            self.at += 1;
        }
        self.peek()
    }

    /// Moves past `byte` if it is next.
    #[inline]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.at += 1;
        }
        found
    }

    /// Moves past `byte` if it is next after white space.
    #[inline]
    fn eat_token(&mut self, byte: u8) -> bool {
        self.eat(byte) || (self.skip_space() == byte && self.eat(byte))
    }

    #[inline(always)]
    fn value(&mut self, out: &mut Encoder, depth: usize) -> Result<()> {
        match self.skip_space() {
            b'"' => {
                self.at += 1;
                self.string(out, Encoder::string)
            }
            b'-' | b'0'..=b'9' => self.number(out),
            b'{' => self.object(out, deeper(depth)?),
            b'[' => self.list(out, deeper(depth)?),
            b't' => self.word(b"true", primitive::TRUE, out),
            b'f' => self.word(b"false", primitive::FALSE, out),
            _ => self.word(b"null", primitive::NULL, out),
        }
    }

    #[inline]
    fn word(&mut self, word: &[u8], kind: u8, out: &mut Encoder) -> Result<()> {
        if !self.rest().starts_with(word) {
            return Err(Malformed("expected a value"));
        }
        self.at += word.len();
        out.primitive(kind, []);
        Ok(())
    }

    fn object(&mut self, out: &mut Encoder, depth: usize) -> Result<()> {
        self.at += 1;
        let open = out.open();
        let mut more = !self.eat_token(b'}');
        while more {
            if !self.eat_token(b'"') {
                return Err(Malformed("expected a key in double quotes"));
            }
            self.string(out, |out, key| {
                out.key(key);
                Ok(())
            })?;
            if !self.eat_token(b':') {
                return Err(Malformed("expected ':'"));
            }
            self.value(out, depth)?;
            more = self.eat_token(b',');
            if !more && !self.eat(b'}') {
                return Err(Malformed("expected ',' or '}'"));
            }
        }
        out.close_object(open)
    }

    fn list(&mut self, out: &mut Encoder, depth: usize) -> Result<()> {
        self.at += 1;
        let open = out.open();
        let mut more = !self.eat_token(b']');
        while more {
            out.element();
            self.value(out, depth)?;
            more = self.eat_token(b',');
            if !more && !self.eat(b']') {
                return Err(Malformed("expected ',' or ']'"));
            }
        }
        out.close_list(open)
    }

    /// Hands `write` the string whose opening quote was just passed.
    #[inline(always)]
    fn string(&mut self, out: &mut Encoder, write: impl Fn(&mut Encoder, &[u8]) -> Result<()>) -> Result<()> {
        let rest = self.rest();
        let len = plain_prefix(rest, b'"');
        if rest.get(len) == Some(&b'"') {
            self.at += len + 1;
            return write(out, &rest[..len]);
        }
        let mut unescaped = std::mem::take(&mut out.unescaped);
        unescaped.clear();
        let written = self.unescape(b'"', &mut unescaped).and_then(|()| write(out, &unescaped));
        out.unescaped = unescaped;
        written
    }

    /// Appends the text up to the closing `quote`. JSON strings and the names in a path share these escapes.
    pub(crate) fn unescape(&mut self, quote: u8, out: &mut Vec<u8>) -> Result<()> {
        loop {
            let plain = &self.rest()[..plain_prefix(self.rest(), quote)];
            out.extend_from_slice(plain);
            self.at += plain.len();
            let (character, len) = match *self.rest() {
                [] => return Err(Malformed("a string is not closed")),
                [byte, ..] if byte == quote => {
                    self.at += 1;
                    return Ok(());
                }
                [b'\\', b'b', ..] => ('\x08', 2),
                [b'\\', b'f', ..] => ('\x0c', 2),
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', byte, ..] if byte == quote || byte == b'\\' || byte == b'/' => (char::from(byte), 2),
                [b'\\', ..] => self.unicode_escape().ok_or(Malformed("a string has an invalid escape"))?,
                _ => return Err(Malformed("a string has an unescaped control character")),
            };
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.at += len;
        }
    }

    /// The character of one `\uXXXX` or of a surrogate pair of them, and the length of that text.
    fn unicode_escape(&self) -> Option<(char, usize)> {
        let units = self.rest().as_chunks::<6>().0.iter().map_while(|escape| {
            let hex = escape.strip_prefix(b"\\u")?;
            hex.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
        });
        let character = char::decode_utf16(units).next()?.ok()?;
        Some((character, 6 * character.len_utf16()))
    }

    /// Appends a run of digits to `mantissa`, which wraps past 19 of them. Returns how many there were.
    #[inline]
    fn digits(&mut self, mantissa: &mut u64) -> Result<usize> {
        let start = self.at;
        while let digit @ b'0'..=b'9' = self.peek() {
            *mantissa = mantissa.wrapping_mul(10).wrapping_add((digit - b'0').into());
            self.at += 1;
        }
        if self.at == start { Err(Malformed("expected a digit")) } else { Ok(self.at - start) }
    }

    #[inline]
    fn number(&mut self, out: &mut Encoder) -> Result<()> {
        let start = self.at;
        let negative = self.eat(b'-');
        let mut mantissa = 0;
        let whole = if self.eat(b'0') { 1 } else { self.digits(&mut mantissa)? };
        let places = if self.eat(b'.') { self.digits(&mut mantissa)? } else { 0 };
        let has_exponent = self.eat(b'e') || self.eat(b'E');
        if has_exponent {
            let _sign = self.eat(b'+') || self.eat(b'-');
            self.digits(&mut 0)?;
        } else if whole + places <= 18 && (mantissa != 0 || !negative) {
            let signed = if negative { -(mantissa as i64) } else { mantissa as i64 };
            if places == 0 {
                out.int(signed);
                return Ok(());
            }
            if places > 1 && mantissa.is_multiple_of(10) {
                out.decimal(signed.into(), places as u8);
                return Ok(());
            }
            // Fifteen digits always survive a double, and dividing two exact doubles rounds correctly.
            if whole + places <= 15 {
                out.primitive(primitive::DOUBLE, (signed as f64 / EXACT_POWERS[places]).to_le_bytes());
                return Ok(());
            }
        }
        let written = long_number(&self.text[start..self.at], (!has_exponent).then_some(places as i64), out);
        written.inspect_err(|_| self.at = start)
    }
}

/// Writes any number as the type that keeps its digits. `places` counts those after the point, unless the
/// number has an exponent.
fn long_number(text: &str, places: Option<i64>, out: &mut Encoder) -> Result<()> {
    if let Ok(integer) = text.parse()
        && text != "-0"
    {
        out.int(integer);
        return Ok(());
    }
    let double = text.parse().ok().filter(|double: &f64| double.is_finite());
    let double = double.ok_or(Malformed("a number is past the range of a double"))?;
    let decimal =
        Exact::parse(text).filter(|_| double != 0.0 || double.is_sign_positive()).and_then(|exact| {
            let padded = places.is_some_and(|places| places == 0 || places > exact.scale().max(1));
            // Doubles in this range cast to integers other than the ones that they print as.
            let wide_integer = (2f64.powi(53)..=2f64.powi(64)).contains(&double.abs());
            if !padded && !wide_integer && Exact::shortest(double) == Some(exact) {
                return None;
            }
            [places.unwrap_or(1), exact.scale()]
                .into_iter()
                .filter(|&scale| scale <= MAX_DIGITS.into())
                .find_map(|scale| Some((exact.unscaled(scale)?, scale as u8)))
        });
    match decimal {
        Some((unscaled, scale)) => out.decimal(unscaled, scale),
        None => out.primitive(primitive::DOUBLE, double.to_le_bytes()),
    }
    Ok(())
}

/// The number of bytes before the first `quote`, backslash or control character, found eight at a time.
#[inline]
pub(super) fn plain_prefix(bytes: &[u8], quote: u8) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let special = equal(quote) | equal(b'\\') | below(word, 0x20);
        if special != 0 {
            return 8 * index + special.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().take_while(|&&byte| byte != quote && byte != b'\\' && byte >= 0x20).count()
}
