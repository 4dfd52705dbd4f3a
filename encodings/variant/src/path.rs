//! Paths into a Variant: the single-valued subset of JSONPath (RFC 9535).

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use vortex_array::{Error, Result};

use crate::binary::{List, Malformed, Metadata, Object, Parser, write_string};
use crate::place::Raw;

/// One step down from a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    /// To an object's field. Keys are case-sensitive.
    Key(String),
    /// To a list's element, counted from zero.
    Index(usize),
}

impl Step {
    pub(crate) fn is_key(&self, name: &str) -> bool {
        matches!(self, Self::Key(key) if key == name)
    }
}

/// The way from the root of a Variant to one value in it.
///
/// ```
/// use vortex_variant::{Path, Step};
///
/// let path: Path = "$.users[0]['first name']".parse()?;
/// assert_eq!(path.0, [Step::Key("users".into()), Step::Index(0), Step::Key("first name".into())]);
/// assert!("$.users[*]".parse::<Path>().is_err());
/// # Ok::<(), vortex_array::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { text, at: 0 };
        parse_steps(&mut parser).map(Self).map_err(|Malformed(reason)| {
            let position = text[..parser.at].chars().count() + 1;
            Error::Invalid(format!("invalid Variant path {text:?} at position {position}: {reason}"))
        })
    }
}

fn parse_steps(parser: &mut Parser) -> Result<Vec<Step>, Malformed> {
    if !parser.eat(b'$') {
        return Err(Malformed("a path starts with '$'"));
    }
    let mut steps = Vec::new();
    while parser.at < parser.text.len() {
        if parser.eat(b'.') {
            steps.push(parse_name(parser)?);
        } else if parser.eat(b'[') {
            steps.push(parse_selector(parser)?);
            parser.skip_space();
            if !parser.eat(b']') {
                return Err(Malformed("expected ']'"));
            }
        } else {
            return Err(Malformed("expected '.' or '['; write other keys as ['key']"));
        }
    }
    Ok(steps)
}

const WILDCARD: Malformed = Malformed("wildcards are not supported");

/// The longest name at the start of `text` that needs no quotes.
fn plain_name(text: &str) -> &str {
    let fits = |(at, c): &(usize, char)| {
        c.is_ascii_alphabetic() || *c == '_' || !c.is_ascii() || (c.is_ascii_digit() && *at > 0)
    };
    &text[..text.char_indices().find(|next| !fits(next)).map_or(text.len(), |(at, _)| at)]
}

fn parse_name(parser: &mut Parser) -> Result<Step, Malformed> {
    match (plain_name(&parser.text[parser.at..]), parser.peek()) {
        ("", b'*') => Err(WILDCARD),
        ("", b'.') => Err(Malformed("'..' is not supported")),
        ("", _) => Err(Malformed("expected a name; write other keys as ['key']")),
        (name, _) => {
            parser.at += name.len();
            Ok(Step::Key(name.to_owned()))
        }
    }
}

fn parse_selector(parser: &mut Parser) -> Result<Step, Malformed> {
    match parser.skip_space() {
        quote @ (b'\'' | b'"') => {
            parser.at += 1;
            let mut key = Vec::new();
            parser.unescape(quote, &mut key)?;
            Ok(Step::Key(String::from_utf8_lossy(&key).into_owned()))
        }
        b'0'..=b'9' => {
            let rest = &parser.text[parser.at..];
            let digits = &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()];
            if digits.len() > 1 && digits.starts_with('0') {
                return Err(Malformed("an index has no leading zeros"));
            }
            let index = digits.parse().map_err(|_| Malformed("the index is too large"))?;
            parser.at += digits.len();
            Ok(Step::Index(index))
        }
        b'-' => Err(Malformed("negative indexes are not supported")),
        b'*' => Err(WILDCARD),
        _ => Err(Malformed("expected an index or a quoted key")),
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("$")?;
        self.0.iter().try_for_each(|step| match step {
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) if !key.is_empty() && plain_name(key) == key => write!(f, ".{key}"),
            Step::Key(key) => {
                let mut quoted = Vec::new();
                write_string(key, &mut quoted);
                write!(f, "[{}]", String::from_utf8_lossy(&quoted))
            }
        })
    }
}

/// Follows the same steps through the bytes of many rows, remembering where it last found each key.
pub(crate) struct Finder<'p>(Vec<(&'p Step, usize)>);

impl<'p> Finder<'p> {
    pub(crate) fn new(steps: &'p [Step]) -> Self {
        Self(steps.iter().map(|step| (step, usize::MAX)).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn step(&self, index: usize) -> &'p Step {
        self.0[index].0
    }

    /// The value that these of the steps lead to from `raw`.
    #[inline]
    pub(crate) fn follow<'a>(
        &mut self,
        mut raw: Raw<'a>,
        steps: Range<usize>,
    ) -> Result<Option<Raw<'a>>, Malformed> {
        let metadata = Metadata::read(raw.metadata)?;
        for (step, hint) in &mut self.0[steps] {
            let found = match step {
                Step::Key(key) => {
                    Object::try_read(raw.value)?.map(|object| object.get(&metadata, key.as_bytes(), hint))
                }
                Step::Index(index) => List::try_read(raw.value)?.map(|list| list.get(*index)),
            };
            let Some(member) = found.transpose()?.flatten() else { return Ok(None) };
            raw.value = member;
        }
        Ok(Some(raw))
    }
}
