//! The SQL expressions that filters and projections are written in.

use std::str::FromStr;

use super::literal::{DAY_NANOS, hex_bytes};
use super::{Comparison, Expr, Literal, MAX_DEPTH, col};
use crate::{Error, Result, ensure, err};

const KEYWORDS: [&str; 11] =
    ["and", "or", "not", "is", "in", "between", "like", "as", "null", "true", "false"];

const OPERATORS: [(&str, Comparison); 8] = [
    ("<=", Comparison::LessOrEqual),
    (">=", Comparison::GreaterOrEqual),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("==", Comparison::Equal),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];

const DURATION_UNITS: [(&str, &str, i128); 7] = [
    ("ns", "nanosecond", 1),
    ("us", "microsecond", 1_000),
    ("ms", "millisecond", 1_000_000),
    ("s", "second", 1_000_000_000),
    ("min", "minute", 60_000_000_000),
    ("h", "hour", 3_600_000_000_000),
    ("d", "day", DAY_NANOS),
];

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether the name needs no quotes.
pub(super) fn is_bare_name(name: &str) -> bool {
    name.chars().all(is_name_part)
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && !KEYWORDS.contains(&name.to_lowercase().as_str())
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { text, rest: text.trim_start(), depth: 0 };
        let expr = parser.disjunction()?;
        parser.end().map(|()| expr)
    }
}

/// Parses expressions separated by commas, each with the name after its `AS`, or else its own text.
pub fn parse_projection(text: &str) -> Result<Vec<(String, Expr)>> {
    let (mut parser, mut items) = (Parser { text, rest: text.trim_start(), depth: 0 }, Vec::new());
    loop {
        let start = parser.rest;
        let expr = parser.disjunction()?;
        let name = match &expr {
            _ if parser.keyword("as") => parser.name()?,
            Expr::Column(name) => name.clone(),
            _ => start[..start.len() - parser.rest.len()].trim_end().to_owned(),
        };
        items.push((name, expr));
        if !parser.symbol(",") {
            return parser.end().map(|()| items);
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What is left; it never starts with white space.
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let position = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let found = if self.rest.is_empty() {
            "the end".into()
        } else {
            format!("'{}'", self.rest.chars().take(20).collect::<String>())
        };
        err!(Invalid, "expected {what} at position {position} of the expression, but found {found}")
    }

    fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected("an operator or the end")) }
    }

    fn advance(&mut self, len: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(len);
        self.rest = rest.trim_start();
        taken
    }

    fn symbol(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.advance(symbol.len()).is_empty()
    }

    fn require(&mut self, symbol: &str) -> Result<()> {
        if self.symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("'{symbol}'"))) }
    }

    fn word(&self) -> &'a str {
        &self.rest[..self.rest.find(|character| !is_name_part(character)).unwrap_or(self.rest.len())]
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.word().eq_ignore_ascii_case(keyword) && !self.advance(keyword.len()).is_empty()
    }

    /// Text between two `quote`s, in which a doubled one stands for itself.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut content = String::new();
        let mut rest =
            self.rest.strip_prefix(quote).ok_or_else(|| self.expected(&format!("an opening {quote}")))?;
        loop {
            let (part, after) = rest
                .split_once(quote)
                .ok_or_else(|| self.expected(&format!("text with a closing {quote}")))?;
            content += part;
            let Some(more) = after.strip_prefix(quote) else {
                self.rest = after.trim_start();
                return Ok(content);
            };
            content.push(quote);
            rest = more;
        }
    }

    fn name(&mut self) -> Result<String> {
        match self.rest.chars().next() {
            Some(quote @ ('"' | '`')) => self.quoted(quote),
            _ if is_bare_name(self.word()) => Ok(self.advance(self.word().len()).to_owned()),
            _ => Err(self.expected("a name or a value")),
        }
    }

    fn deepen(&mut self) -> Result<()> {
        self.depth += 1;
        ensure!(self.depth <= MAX_DEPTH, TooLarge, "an expression nested more than {MAX_DEPTH} deep");
        Ok(())
    }

    fn disjunction(&mut self) -> Result<Expr> {
        let mut any = self.conjunction()?;
        while self.keyword("or") {
            any = any | self.conjunction()?;
        }
        Ok(any)
    }

    fn conjunction(&mut self) -> Result<Expr> {
        let mut all = self.negation()?;
        while self.keyword("and") {
            all = all & self.negation()?;
        }
        Ok(all)
    }

    fn negation(&mut self) -> Result<Expr> {
        let outer = self.depth;
        self.deepen()?;
        let expr = if self.keyword("not") { !self.negation()? } else { self.condition()? };
        self.depth = outer;
        Ok(expr)
    }

    fn condition(&mut self) -> Result<Expr> {
        let value = self.value()?;
        if let Some((_, operator)) = OPERATORS.iter().find(|(symbol, _)| self.symbol(symbol)) {
            return Ok(value.compare(*operator, self.value()?));
        }
        let (is, negated) = (self.keyword("is"), self.keyword("not"));
        let condition = if is {
            match (self.literal()?, value) {
                (Some(Literal::Null), value) => value.is_null(),
                (Some(truth @ Literal::Bool(_)), value) => value.clone().equals(truth) & !value.is_null(),
                _ => return Err(self.expected("NULL, TRUE or FALSE")),
            }
        } else if self.keyword("in") {
            value.is_in(self.list(|parser| parser.literal()?.ok_or_else(|| parser.expected("a constant")))?)
        } else if self.keyword("between") {
            let low = self.value()?;
            if !self.keyword("and") {
                return Err(self.expected("AND"));
            }
            value.between(low, self.value()?)
        } else if self.keyword("like") {
            value.like(self.quoted('\'')?)
        } else if negated {
            return Err(self.expected("IN, BETWEEN or LIKE"));
        } else {
            value
        };
        Ok(if negated { !condition } else { condition })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.require("(")?;
        let mut items = Vec::new();
        while !self.symbol(")") {
            if !items.is_empty() {
                self.require(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn value(&mut self) -> Result<Expr> {
        if let Some(literal) = self.literal()? {
            return Ok(literal.into());
        }
        let mut value = if self.symbol("(") {
            let inner = self.disjunction()?;
            self.require(")").map(|()| inner)?
        } else {
            let name = self.name()?;
            if self.rest.starts_with('(') {
                Expr::Call(name, self.list(Self::disjunction)?)
            } else {
                col(name)
            }
        };
        while self.symbol(".") {
            self.deepen()?;
            value = value.field(self.name()?);
        }
        Ok(value)
    }

    fn literal(&mut self) -> Result<Option<Literal>> {
        if self.rest.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            let mut before = 'e';
            let ends = |next: char| {
                let is_sign = "+-".contains(next) && "eE".contains(before);
                before = next;
                !(is_sign || next == '.' || next.is_ascii_alphanumeric())
            };
            return Literal::number(self.advance(self.rest.find(ends).unwrap_or(self.rest.len()))).map(Some);
        }
        let word = self.word();
        let is_typed = self.rest[word.len()..].trim_start().starts_with('\'');
        let parse: fn(&str) -> Result<Literal> = match word.to_lowercase().as_str() {
            constant @ ("null" | "true" | "false") => {
                self.advance(word.len());
                return Ok(Some(constant.parse().map_or(Literal::Null, Literal::Bool)));
            }
            "" if is_typed => |text| Ok(text.into()),
            "date" | "time" | "timestamp" | "timestamptz" if is_typed => Literal::temporal,
            "double" | "float" | "decimal" if is_typed => Literal::number,
            "interval" if is_typed => duration,
            "x" if is_typed => hexadecimal,
            _ => return Ok(None),
        };
        self.advance(word.len());
        parse(&self.quoted('\'')?).map(Some)
    }
}

fn duration(text: &str) -> Result<Literal> {
    let nanos = text.trim().split_once(' ').and_then(|(count, unit)| {
        let unit = unit.trim().to_lowercase();
        let (.., nanos) = DURATION_UNITS
            .iter()
            .find(|(short, long, _)| *short == unit || *long == unit.trim_end_matches('s'))?;
        count.parse::<i128>().ok()?.checked_mul(*nanos)
    });
    nanos.map(Literal::Duration).ok_or_else(|| err!(Invalid, "'{text}' is not a duration like '90 seconds'"))
}

fn hexadecimal(text: &str) -> Result<Literal> {
    hex_bytes(text).map(Literal::Bytes).ok_or_else(|| err!(Invalid, "'{text}' is not hexadecimal bytes"))
}
