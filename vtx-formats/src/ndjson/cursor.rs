//! The tokens of one line of JSON. Rare escapes, and the wording of errors, are left to the Variant parser.

use vortex_variant::binary::{Encoder, Value};

use crate::builders::{Strings, extend_prefix};
use crate::number::Number;

pub(super) enum Fault {
    /// The line is not JSON.
    Syntax,
    Misfit,
    Other(String),
}

pub(super) type Result<T> = std::result::Result<T, Fault>;

/// What a value starts with. A string, an object or a list has not been consumed yet; the others have.
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Number(Number<'a>),
    /// `NaN` or `Infinity`, as Python writes them.
    NonFinite(f64),
    String,
    Object,
    List,
}

/// A key in quotes with its colon, ready to be compared with text at once.
pub(super) struct Spelling {
    words: [u64; 4],
    masks: [u64; 4],
    len: usize,
}

impl Spelling {
    /// A long key, or one that needs escapes, gets a spelling that matches nothing.
    pub(super) fn of(key: &str) -> Self {
        let text = format!("\"{key}\":");
        if text.len() > 32 || plain_len(key.as_bytes()) < key.len() {
            return Self { words: [1; 4], masks: [0; 4], len: 0 };
        }
        let words = |bytes: &[u8]| {
            std::array::from_fn(|word| {
                u64::from_le_bytes(std::array::from_fn(|at| *bytes.get(8 * word + at).unwrap_or(&0)))
            })
        };
        Self { words: words(text.as_bytes()), masks: words(&[0xff; 32][..text.len()]), len: text.len() }
    }
}

pub(super) struct Cursor<'a> {
    /// The line and the rest of its block, so that reads of a fixed length rarely run short. No token passes a
    /// line feed.
    text: &'a str,
    line_len: usize,
    at: usize,
    encoder: Encoder,
}

/// The number of bytes before the first quote, backslash or control character, found eight at a time.
#[inline(always)]
fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let (words, tail) = bytes.as_chunks();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Flipping bit 1 puts a quote next to the control characters.
        let low = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let special = (low | backslash) & !word & (ONES << 7);
        if special != 0 {
            return 8 * index + special.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().take_while(|&&byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Unescapes a string that starts with `plain` plain bytes, and returns its length with the closing quote. Gives
/// up at a fault, and at a rare escape such as `\u`.
#[inline(never)]
fn copy_escaped(bytes: &[u8], mut plain: usize, out: &mut Vec<u8>) -> Option<usize> {
    let mut rest = bytes;
    loop {
        extend_prefix(out, rest, plain);
        out.push(match rest[plain..] {
            [b'"', ..] => return Some(bytes.len() - rest.len() + plain + 1),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => byte,
            [b'\\', b'n', ..] => b'\n',
            [b'\\', b'r', ..] => b'\r',
            [b'\\', b't', ..] => b'\t',
            _ => return None,
        });
        rest = &rest[plain + 2..];
        plain = plain_len(rest);
    }
}

impl<'a> Cursor<'a> {
    pub(super) fn new() -> Self {
        Self { text: "", line_len: 0, at: 0, encoder: Encoder::default() }
    }

    pub(super) fn restart(&mut self, text: &'a str, line_len: usize) {
        (self.text, self.line_len, self.at) = (text, line_len, 0);
    }

    /// What is wrong with the line.
    pub(super) fn explain(&mut self) -> String {
        let line = &self.text[..self.line_len];
        match self.encoder.encode_json(line.as_bytes()) {
            Err(error) if error.offset >= line.trim_ascii_end().len() => {
                format!("{error}; each line must hold one whole JSON object")
            }
            Err(error) => error.to_string(),
            Ok(_) => format!("invalid JSON at byte {}", self.at + 1),
        }
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Moves past white space, and returns the byte after it, or zero at the end.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\t' | b'\r') => self.at += 1,
                byte => return byte.copied().unwrap_or(0),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        // Not `+= usize::from(found)`, which the optimizer of Rust 1.95 drops when the caller branches on `found`.
        if found {
            self.at += 1;
        }
        found
    }

    pub(super) fn end(&mut self) -> Result<()> {
        self.peek();
        if self.at == self.line_len { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], token: Token<'a>) -> Result<Token<'a>> {
        self.rest().starts_with(word).then(|| self.at += word.len()).map(|()| token).ok_or(Fault::Syntax)
    }

    #[inline(always)]
    pub(super) fn token(&mut self) -> Result<Token<'a>> {
        match self.peek() {
            b'"' => Ok(Token::String),
            b'{' => Ok(Token::Object),
            b'[' => Ok(Token::List),
            b'n' => self.word(b"null", Token::Null),
            b't' => self.word(b"true", Token::Bool(true)),
            b'f' => self.word(b"false", Token::Bool(false)),
            b'N' => self.word(b"NaN", Token::NonFinite(f64::NAN)),
            b'I' => self.word(b"Infinity", Token::NonFinite(f64::INFINITY)),
            _ => match self.number() {
                Some(number) => Ok(Token::Number(number)),
                None => self.word(b"-Infinity", Token::NonFinite(f64::NEG_INFINITY)),
            },
        }
    }

    /// Moves past the string that is next, and returns whether it has escapes.
    #[inline(always)]
    pub(super) fn skip_string(&mut self) -> Result<bool> {
        self.at += 1;
        let mut has_escapes = false;
        loop {
            self.at += plain_len(self.rest());
            match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(has_escapes);
                }
                [b'\\', 0x20..0x80, ..] => (self.at, has_escapes) = (self.at + 2, true),
                _ => return Err(Fault::Syntax),
            }
        }
    }

    /// The string that is next.
    #[inline(always)]
    fn string(&mut self) -> Result<&str> {
        let start = self.at;
        if self.skip_string()? { self.unescape(start) } else { Ok(&self.text[start + 1..self.at - 1]) }
    }

    /// Appends the string that is next to `out`.
    #[inline(always)]
    pub(super) fn copy_string(&mut self, out: &mut Strings) -> Result<()> {
        let rest = &self.rest()[1..];
        let len = plain_len(rest);
        if rest.get(len) == Some(&b'"') {
            out.push_prefix(rest, len);
            self.at += len + 2;
        } else if let Some(len) = out.push_with(|out| copy_escaped(rest, len, out)) {
            self.at += len + 1;
        } else {
            out.push(self.string()?);
        }
        Ok(())
    }

    /// The number that is next, if one is.
    #[inline(always)]
    pub(super) fn number(&mut self) -> Option<Number<'a>> {
        let number = Number::prefix(self.rest()).filter(|number| number.whole > 0)?;
        self.at += number.text.len();
        Some(number)
    }

    fn unescape(&mut self, start: usize) -> Result<&str> {
        let encoded = self.encoder.encode_json(&self.text.as_bytes()[start..self.at]);
        match encoded.ok().and_then(|(_, value)| Value::read(value).ok()) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(Fault::Syntax),
        }
    }

    /// Enters the object or the list that is next, and returns whether it has a member.
    #[inline(always)]
    pub(super) fn enter(&mut self, close: u8) -> bool {
        self.at += 1;
        !self.eat(close)
    }

    /// After a member, whether another one follows.
    #[inline(always)]
    pub(super) fn more(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') { Ok(true) } else { self.eat(close).then_some(false).ok_or(Fault::Syntax) }
    }

    /// Moves past `key` and its colon if they are next, spelled so.
    #[inline(always)]
    pub(super) fn eat_key(&mut self, key: &Spelling) -> bool {
        self.peek();
        let found = self.rest().first_chunk::<32>().is_some_and(|next| {
            let words = next.as_chunks().0.iter().zip(key.words.iter().zip(key.masks));
            words.fold(0, |differs, (next, (word, mask))| differs | (u64::from_le_bytes(*next) & mask ^ word))
                == 0
        });
        if found {
            self.at += key.len;
        }
        found
    }

    /// Reads a key and its colon, and returns what `find` makes of the key.
    #[inline(always)]
    pub(super) fn key<T>(&mut self, find: impl FnOnce(&str) -> T) -> Result<T> {
        (self.peek() == b'"').then_some(()).ok_or(Fault::Syntax)?;
        let found = find(self.string()?);
        self.eat(b':').then_some(found).ok_or(Fault::Syntax)
    }

    /// The text of the value that is next. Inside an object or a list, only the nesting is checked.
    pub(super) fn raw(&mut self) -> Result<&'a str> {
        self.peek();
        let (start, mut depth) = (self.at, 0usize);
        if let Token::String | Token::Object | Token::List = self.token()? {
            loop {
                match self.rest().first().ok_or(Fault::Syntax)? {
                    b'"' => _ = self.skip_string()?,
                    b'{' | b'[' => (self.at, depth) = (self.at + 1, depth + 1),
                    b'}' | b']' => (self.at, depth) = (self.at + 1, depth - 1),
                    b'\n' => return Err(Fault::Syntax),
                    _ => self.at += 1,
                }
                if depth == 0 {
                    break;
                }
            }
        }
        Ok(&self.text[start..self.at])
    }
}
