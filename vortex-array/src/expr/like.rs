//! SQL's `LIKE`: `%` is any text, `_` one character, and a backslash makes the next character plain.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use memchr::memmem::Finder;

use crate::{Array, BooleanBufferBuilder, Predicate, Result, ValueTest, err};

/// What lies between two `%`: plain runs, with one wildcard character between each two.
#[derive(Debug)]
struct Segment {
    runs: Vec<Vec<u8>>,
    first_run: Finder<'static>,
}

#[derive(Debug)]
struct Like {
    segments: Vec<Segment>,
    /// A character is a whole UTF-8 sequence, not one byte.
    is_text: bool,
}

/// The test of `pattern`, and a range that holds every match.
pub(super) fn predicate(pattern: &str, is_text: bool) -> Result<(Predicate, Option<Predicate>)> {
    let (mut segments, mut runs, mut run) = (Vec::new(), Vec::new(), Vec::new());
    let mut bytes = pattern.bytes();
    loop {
        match bytes.next() {
            Some(b'\\') => run.push(
                bytes.next().ok_or_else(|| err!(Invalid, "the pattern '{pattern}' ends in a backslash"))?,
            ),
            Some(b'_') => runs.push(std::mem::take(&mut run)),
            end @ (Some(b'%') | None) => {
                runs.push(std::mem::take(&mut run));
                segments.push(Segment {
                    first_run: Finder::new(&runs[0]).into_owned(),
                    runs: std::mem::take(&mut runs),
                });
                if end.is_none() {
                    break;
                }
            }
            Some(byte) => run.push(byte),
        }
    }
    let prefix = segments[0].runs[0].clone();
    // A pattern is UTF-8, so its last byte is never 0xff.
    let after = prefix.split_last().map_or(Unbounded, |(last, rest)| Excluded([rest, &[last + 1]].concat()));
    let starts_so = Predicate::Bytes(Included(prefix.clone()), after);
    Ok(match &segments[..] {
        [only] if only.runs.len() == 1 => {
            (Predicate::Bytes(Included(prefix.clone()), Included(prefix)), None)
        }
        [first, rest @ ..] if first.runs.len() == 1 && rest.iter().all(|segment| segment.runs == [b""]) => {
            (starts_so, None)
        }
        _ => (Predicate::Other(Arc::new(Like { segments, is_text })), Some(starts_so)),
    })
}

impl Like {
    fn continues_character(&self, byte: &u8) -> bool {
        self.is_text && byte & 0xc0 == 0x80
    }

    /// What follows `segment` at the start of `text`.
    fn strip_start<'a>(&self, segment: &Segment, text: &'a [u8]) -> Option<&'a [u8]> {
        segment.runs[1..].iter().try_fold(text.strip_prefix(&segment.runs[0][..])?, |text, run| {
            let width = 1 + text.get(1..)?.iter().take_while(|byte| self.continues_character(byte)).count();
            text[width..].strip_prefix(&run[..])
        })
    }

    /// What precedes `segment` at the end of `text`.
    fn strip_end<'a>(&self, segment: &Segment, text: &'a [u8]) -> Option<&'a [u8]> {
        let (last, earlier) = segment.runs.split_last()?;
        earlier.iter().rev().try_fold(text.strip_suffix(&last[..])?, |text, run| {
            text[..text.iter().rposition(|byte| !self.continues_character(byte))?].strip_suffix(&run[..])
        })
    }

    /// What follows the first place where `segment` matches.
    fn strip_through<'a>(&self, segment: &Segment, mut text: &'a [u8]) -> Option<&'a [u8]> {
        loop {
            text = &text[segment.first_run.find(text)?..];
            let at_character = !text.first().is_some_and(|byte| self.continues_character(byte));
            match self.strip_start(segment, text) {
                Some(rest) if at_character => return Some(rest),
                _ => text = text.get(1..)?,
            }
        }
    }

    fn matches(&self, text: &[u8]) -> Option<()> {
        let rest = self.strip_start(&self.segments[0], text)?;
        let Some((last, middle)) = self.segments[1..].split_last() else {
            return rest.is_empty().then_some(());
        };
        middle
            .iter()
            .try_fold(self.strip_end(last, rest)?, |text, segment| self.strip_through(segment, text))
            .map(drop)
    }
}

impl ValueTest for Like {
    fn test(&self, block: &Array, out: &mut BooleanBufferBuilder) -> Result<()> {
        block.test_bytes(block.all(), out, |text| self.matches(text).is_some())
    }
}
