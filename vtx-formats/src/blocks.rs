//! Text as blocks of whole records, for threads to parse on their own.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Input, Result};

/// The first block is the sample that types are inferred from.
const FIRST_BLOCK_BYTES: usize = 256 << 10;
pub(crate) const BLOCK_BYTES: usize = 2 << 20;
/// The longest record. It keeps the offsets within a block below 2^31.
const MAX_RECORD_BYTES: usize = 1 << 30;

/// The input as UTF-8, after `skip_lines` lines. A byte-order mark decides the encoding; without one, `encoding` does.
pub(crate) fn decode(
    input: &Input,
    encoding: Option<&str>,
    skip_lines: usize,
) -> Result<Box<dyn Read + Send>> {
    let encoding = encoding.map(|label| {
        Encoding::for_label_no_replacement(label.as_bytes())
            .ok_or_else(|| Error::Invalid(format!("{label:?} is not a known text encoding")))
    });
    // UTF-8 passes through unchanged, to be checked rather than repaired.
    let encoding = encoding.transpose()?.filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).utf8_passthru(true).bom_override(true).strip_bom(true);
    let mut text = BufReader::new(decoder.build(input.stream()?));
    skip(&mut text, skip_lines)?;
    Ok(Box::new(text))
}

fn skip(text: &mut impl BufRead, lines: usize) -> io::Result<()> {
    for _ in 0..lines {
        match text.bytes().find(|byte| matches!(byte, Ok(b'\n' | b'\r') | Err(_))).transpose()? {
            Some(b'\r') if text.fill_buf()?.starts_with(b"\n") => text.consume(1),
            Some(_) => {}
            None => break,
        }
    }
    Ok(())
}

/// Whole records, the last of which ends with a line break.
pub(crate) struct Block {
    input: Input,
    bytes: Vec<u8>,
    lines_before: usize,
    pub(crate) lines: usize,
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

impl Block {
    pub(crate) fn text(&self) -> Result<&str> {
        simdutf8::compat::from_utf8(&self.bytes).map_err(|error| {
            self.fault(error.valid_up_to(), "the text is not UTF-8; name its encoding with --encoding")
        })
    }

    /// An error at the line that holds the byte `offset`.
    pub(crate) fn fault(&self, offset: usize, message: impl Display) -> Error {
        let line = self.lines_before + count_lines(&self.bytes[..offset]) + 1;
        self.input.error(Error::Invalid(format!("line {line}: {message}")))
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> usize {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count(),
        lines => lines,
    }
}

/// Cuts one input into blocks.
pub(crate) struct Blocks<F> {
    input: Input,
    text: Box<dyn Read + Send>,
    /// Given text that starts with a record, the length of some whole records, which may be zero.
    cut: F,
    block_bytes: usize,
    /// What was read past the last block.
    rest: Vec<u8>,
    lines: usize,
    started: bool,
    done: bool,
}

impl<F: Fn(&[u8]) -> usize> Blocks<F> {
    pub(crate) fn new(
        input: &Input,
        encoding: Option<&str>,
        skip_lines: usize,
        block_bytes: usize,
        cut: F,
    ) -> Result<Self> {
        let text = decode(input, encoding, skip_lines).map_err(|error| input.error(error))?;
        let (input, rest) = (input.clone(), Vec::new());
        Ok(Self { input, text, cut, block_bytes, rest, lines: skip_lines, started: false, done: false })
    }

    fn read(&mut self) -> Result<Block> {
        let is_first = !std::mem::replace(&mut self.started, true);
        let mut bytes = std::mem::take(&mut self.rest);
        let mut wanted = if is_first { FIRST_BLOCK_BYTES } else { self.block_bytes };
        let end = loop {
            let missing = wanted.saturating_sub(bytes.len());
            bytes.reserve(missing + 1);
            let at_end = self.text.by_ref().take(missing as u64).read_to_end(&mut bytes)? < missing;
            let end = (self.cut)(&bytes);
            if at_end && (end == 0 || (self.cut)(&bytes[end..]) == 0) {
                self.done = true;
                if !matches!(bytes.last(), Some(b'\n' | b'\r')) {
                    bytes.push(b'\n');
                }
                break bytes.len();
            }
            if end > 0 {
                break end;
            }
            if bytes.len() >= MAX_RECORD_BYTES {
                let line = self.lines + 1;
                return Err(Error::Invalid(format!("line {line}: a row passes the limit of 1 GiB")));
            }
            wanted = (2 * wanted).min(MAX_RECORD_BYTES);
        };
        self.rest = bytes.split_off(end);
        let (lines_before, lines) = (self.lines, count_lines(&bytes));
        self.lines = lines_before.saturating_add(lines);
        Ok(Block { input: self.input.clone(), bytes, lines_before, lines, is_first, is_last: self.done })
    }
}

impl<F: Fn(&[u8]) -> usize> Iterator for Blocks<F> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        let block = (!self.done).then(|| self.read())?;
        self.done |= block.is_err();
        Some(block.map_err(|error| self.input.error(error)))
    }
}
