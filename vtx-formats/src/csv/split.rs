//! Finds the records and the fields of delimited text.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};
use memchr::{memchr2, memrchr2};

use crate::Result;
use crate::blocks::Block;

/// The characters that give a file its structure. All are ASCII.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) quote: Option<u8>,
    pub(super) escape: Option<u8>,
    /// A space after a delimiter is padding.
    pub(super) padded: bool,
    /// Every field is in quotes, so they do not tell text from a spelling of null.
    pub(super) quotes_all: bool,
}

/// What follows a quote at the start of a field.
enum Opened {
    /// A quoted field, whose closing quote is at `close` and which ends at `end`.
    Field {
        close: usize,
        end: usize,
        has_escapes: bool,
    },
    /// More text follows the closing quote, as in `"Weird Al" Yankovic`: the quotes belong to the value.
    Literal,
    Unclosed,
}

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

impl Dialect {
    fn ends_field(&self, byte: u8) -> bool {
        byte == self.delimiter || is_line_end(byte)
    }

    fn open(&self, bytes: &[u8], open: usize) -> Opened {
        let quote = bytes[open];
        let (mut at, mut has_escapes) = (open + 1, false);
        loop {
            let found = bytes.get(at..).and_then(|rest| memchr2(quote, self.escape.unwrap_or(quote), rest));
            let Some(close) = found.map(|found| at + found) else { return Opened::Unclosed };
            if bytes[close] != quote || bytes.get(close + 1) == Some(&quote) {
                (at, has_escapes) = (close + 2, true);
                continue;
            }
            let spaces =
                bytes[close + 1..].iter().take_while(|&&byte| byte == b' ' && byte != self.delimiter);
            let end = close + 1 + spaces.count();
            return match bytes.get(end) {
                Some(&byte) if !self.ends_field(byte) => Opened::Literal,
                _ => Opened::Field { close, end, has_escapes },
            };
        }
    }

    /// The length of `bytes` without the delimiters and white space at the end.
    fn filled_len(&self, bytes: &[u8]) -> usize {
        bytes.iter().rposition(|&byte| !self.ends_field(byte) && byte != b' ').map_or(0, |last| last + 1)
    }

    /// Where the last row that is not empty ends.
    pub(super) fn end_of_data(&self, bytes: &[u8]) -> usize {
        match self.filled_len(bytes) {
            0 => 0,
            len => memchr2(b'\n', b'\r', &bytes[len..]).map_or(bytes.len(), |end| len + end + 1),
        }
    }

    /// The length of the whole records in `bytes`. They are followed by some text, so that empty rows at the end
    /// of a file all fall in its last block.
    pub(super) fn cut(&self, bytes: &[u8]) -> usize {
        let bytes = &bytes[..self.filled_len(bytes)];
        // The last stretches of text outside quotes are searched for a line end, latest first.
        let (mut at, mut outside) = (0, 0);
        let mut stretches = Vec::new();
        let mut end = bytes.len();
        while let Some(open) =
            self.quote.and_then(|quote| memchr::memchr(quote, &bytes[at..])).map(|found| at + found)
        {
            at = open + 1;
            let starts_field = match bytes[..open] {
                [.., byte, b' '] if self.padded && byte == self.delimiter => true,
                [.., byte] => self.ends_field(byte),
                [] => true,
            };
            match starts_field.then(|| self.open(bytes, open)) {
                Some(Opened::Field { end, .. }) => {
                    stretches.push(outside..open);
                    (at, outside) = (end, end);
                }
                Some(Opened::Unclosed) => {
                    end = open;
                    break;
                }
                Some(Opened::Literal) | None => {}
            }
        }
        stretches.push(outside..end);
        let line_end =
            |range: std::ops::Range<usize>| Some(range.start + memrchr2(b'\n', b'\r', &bytes[range])? + 1);
        stretches.into_iter().rev().find_map(line_end).unwrap_or(0)
    }
}

/// Where a field's text lies in a block, without its quotes.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// In `start`: the field is in quotes. In `end`: it has escapes.
    const FLAG: u32 = 1 << 31;

    #[inline(always)]
    pub(super) fn start(self) -> usize {
        (self.start & !Self::FLAG) as usize
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        (self.end & !Self::FLAG) as usize - self.start()
    }

    #[inline(always)]
    pub(super) fn is_quoted(self) -> bool {
        self.start & Self::FLAG != 0
    }

    #[inline(always)]
    pub(super) fn has_escapes(self) -> bool {
        self.end & Self::FLAG != 0
    }

    /// The text as written, with its escapes.
    #[inline(always)]
    pub(super) fn of(self, text: &str) -> &str {
        &text[self.start()..][..self.len()]
    }

    /// The text that the field stands for.
    #[inline(always)]
    pub(super) fn value<'a>(self, text: &'a str, dialect: &Dialect, scratch: &'a mut String) -> &'a str {
        if self.has_escapes() { unescape(self.of(text), dialect, scratch) } else { self.of(text) }
    }
}

fn unescape<'a>(mut text: &str, dialect: &Dialect, out: &'a mut String) -> &'a str {
    let quote = dialect.quote.unwrap_or(b'"');
    let escape = dialect.escape.unwrap_or(quote);
    out.clear();
    while let Some(at) = memchr2(quote, escape, text.as_bytes()) {
        let escapes_next = text.as_bytes().get(at + 1).is_some_and(|&next| next == quote || next == escape);
        out.push_str(&text[..at]);
        let kept = at + usize::from(escapes_next);
        out.push_str(&text[kept..=kept]);
        text = &text[kept + 1..];
    }
    out.push_str(text);
    out
}

/// One column of some rows.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub(super) text: &'a str,
    pub(super) dialect: &'a Dialect,
    pub(super) spans: &'a [Span],
    pub(super) stride: usize,
}

impl Cells<'_> {
    #[inline(always)]
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Span> {
        self.spans.iter().step_by(self.stride).copied()
    }
}

/// One bit a byte, set at delimiters and line ends.
#[inline(always)]
fn find_stops<S: Simd>(simd: S, bytes: &[u8], delimiter: u8) -> Vec<u64> {
    let (chunks, tail) = bytes.as_chunks::<64>();
    let mut padded = [0xff; 64];
    padded[..tail.len()].copy_from_slice(tail);
    let mut stops = vec![0; chunks.len() + 1];
    for (stop, chunk) in stops.iter_mut().zip(chunks.iter().chain([&padded])) {
        let chunk = u8x64::from_slice(simd, chunk);
        *stop = (chunk.simd_eq(delimiter) | chunk.simd_eq(b'\n') | chunk.simd_eq(b'\r')).to_bitmask();
    }
    stops
}

/// Reads the records of a block in order.
pub(super) struct Records<'a> {
    block: &'a Block,
    /// Ends with a line end.
    bytes: &'a [u8],
    dialect: Dialect,
    stops: Vec<u64>,
    /// Where the next record starts.
    pub(super) at: usize,
}

impl<'a> Records<'a> {
    /// `text` is the block's, or whole records from its start.
    pub(super) fn new(block: &'a Block, text: &'a str, dialect: &Dialect, at: usize) -> Self {
        let bytes = text.as_bytes();
        let stops = dispatch!(Level::new(), simd => find_stops(simd, bytes, dialect.delimiter));
        Self { block, bytes, dialect: *dialect, stops, at }
    }

    pub(super) fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    /// Appends the fields of the next record.
    #[inline]
    pub(super) fn read(&mut self, spans: &mut Vec<Span>) -> Result<()> {
        let (bytes, Dialect { delimiter, quote, padded, .. }) = (self.bytes, self.dialect);
        // Neither is a byte of UTF-8.
        let (quote, padding) = (quote.unwrap_or(0xff), if padded { b' ' } else { 0xff });
        let stops_from = |at: usize| (at / 64, self.stops[at / 64] & (u64::MAX << (at % 64)));
        let mut start = self.at;
        let (mut word, mut bits) = stops_from(start);
        loop {
            let mut quoted = None;
            if bytes[start] == quote {
                match self.dialect.open(bytes, start) {
                    Opened::Field { close, end, has_escapes } => {
                        let flag = if has_escapes { Span::FLAG } else { 0 };
                        quoted =
                            Some(Span { start: (start as u32 + 1) | Span::FLAG, end: close as u32 | flag });
                        (word, bits) = stops_from(end);
                    }
                    Opened::Literal => {}
                    Opened::Unclosed => {
                        let message =
                            "a quote is never closed; if quotes are plain text here, pass --quote none";
                        return Err(self.block.fault(start, message));
                    }
                }
            }
            while bits == 0 {
                word += 1;
                bits = self.stops[word];
            }
            let end = 64 * word + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            spans.push(quoted.unwrap_or(Span { start: start as u32, end: end as u32 }));
            start = end + 1;
            if bytes[end] != delimiter {
                self.at = start + usize::from(bytes[end] == b'\r' && bytes.get(start) == Some(&b'\n'));
                return Ok(());
            }
            if bytes[start] == padding {
                start += 1;
            }
        }
    }

    /// Appends up to `rows` records of `width` fields, and skips blank lines.
    pub(super) fn read_rows(&mut self, width: usize, rows: usize, spans: &mut Vec<Span>) -> Result<()> {
        while spans.len() < rows * width && !self.is_done() {
            let (start, before) = (self.at, spans.len());
            self.read(spans)?;
            let fields = spans.len() - before;
            if fields != width {
                if self.dialect.filled_len(self.bytes[start..self.at].trim_ascii()) > 0 {
                    let (plural, delimiter) =
                        (if fields == 1 { "" } else { "s" }, char::from(self.dialect.delimiter));
                    let message = format!(
                        "the row has {fields} field{plural} where the table has {width}, split at {delimiter:?}"
                    );
                    return Err(self.block.fault(start, message));
                }
                spans.truncate(before);
            }
        }
        Ok(())
    }
}
