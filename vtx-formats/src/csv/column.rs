//! Parses the cells of one column into an Arrow array.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, StringBuilder};
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::Field;

use super::cells;
use super::infer::Kind;
use super::moment::{Moment, iso_date, time_of_day};
use super::split::{Cells, Span};
use crate::DecimalMark;
use crate::builders::{Strings, Values};
use crate::number::Number;
use crate::types::parse_as;
use crate::variant::VariantBuilder;

pub(super) enum Fault {
    Misfit,
    /// A value at this offset in the block is not of the type that the user asked for.
    Invalid(usize, String),
}

/// Appends fixed-width values. `quick` reads the commonest spelling straight from the block, and `parse` reads
/// every spelling, trimmed.
#[inline(never)]
fn append_values<T: ArrowNativeType>(
    out: &mut Values<T>,
    cells: Cells,
    nulls: &[String],
    quick: impl Fn(&[u8], usize) -> Option<T>,
    parse: &mut dyn FnMut(&str) -> Option<T>,
) -> Result<(), Fault> {
    // A spelling of null that the user gave may look like a value.
    let trusts_values = !nulls.iter().any(|null| parse(null).is_some());
    for span in cells.iter() {
        if trusts_values && let Some(value) = quick(&cells.text.as_bytes()[span.start()..], span.len()) {
            out.push(value);
            continue;
        }
        match span.of(cells.text).trim_ascii() {
            cell if cells::is_null(cell, nulls) => out.push_nulls(1),
            cell => out.push(parse(cell).ok_or(Fault::Misfit)?),
        }
    }
    Ok(())
}

#[inline(never)]
fn append_text(out: &mut Strings, cells: Cells, nulls: &[String], scratch: &mut String) {
    for span in cells.iter() {
        let may_spell_null = !nulls.is_empty() && (!span.is_quoted() || cells.dialect.quotes_all);
        if span.len() == 0 && !span.is_quoted()
            || may_spell_null && cells::is_among(span.of(cells.text), nulls)
        {
            out.push_nulls(1);
        } else if span.has_escapes() {
            out.push(span.value(cells.text, cells.dialect, scratch));
        } else {
            out.push_prefix(&cells.text.as_bytes()[span.start()..], span.len());
        }
    }
}

enum Builder {
    Bool(BooleanBuilder),
    Days(Values<i32>),
    Int(Values<i64>),
    Float(Values<f64>),
    Text(Strings),
    /// Text for Arrow to parse, and where each cell starts.
    Cast(StringBuilder, Vec<usize>),
    Variant(Box<VariantBuilder>),
}

/// The array that one column of a block becomes.
pub(super) struct Column<'a> {
    kind: &'a Kind,
    nulls: &'a [String],
    builder: Builder,
    scratch: String,
}

impl<'a> Column<'a> {
    pub(super) fn new(kind: &'a Kind, rows: usize, nulls: &'a [String]) -> Self {
        let builder = match kind {
            Kind::Blank | Kind::Nulls | Kind::Text => Builder::Text(Strings::new(rows)),
            Kind::Bool => Builder::Bool(BooleanBuilder::with_capacity(rows)),
            Kind::Date(_) => Builder::Days(Values::new(rows)),
            Kind::Int(_) | Kind::Timestamp { .. } | Kind::Time => Builder::Int(Values::new(rows)),
            Kind::Float(_) => Builder::Float(Values::new(rows)),
            Kind::Cast(..) => Builder::Cast(StringBuilder::with_capacity(rows, 0), Vec::new()),
            Kind::Variant => Builder::Variant(VariantBuilder::new().into()),
        };
        Self { kind, nulls, builder, scratch: String::new() }
    }

    pub(super) fn append(&mut self, cells: Cells) -> Result<(), Fault> {
        let (nulls, scratch, text) = (self.nulls, &mut self.scratch, cells.text);
        let trimmed =
            |span: Span| Some(span.of(text).trim_ascii()).filter(|cell| !cells::is_null(cell, nulls));
        match (self.kind, &mut self.builder) {
            (&Kind::Int(mark), Builder::Int(out)) => {
                append_values(out, cells, nulls, cells::short_int, &mut |cell| {
                    cells::number(cell, mark, scratch)?.int()
                })?;
            }
            (&Kind::Float(mark), Builder::Float(out)) => {
                let has_point = mark != Some(DecimalMark::Comma);
                let quick = |bytes: &[u8], len| Number::parse(&bytes[..len]).filter(|_| has_point)?.float();
                append_values(
                    out,
                    cells,
                    nulls,
                    quick,
                    &mut |cell| match cells::number(cell, mark, scratch) {
                        Some(number) => number.float(),
                        None => cells::non_finite(cell),
                    },
                )?;
            }
            (&Kind::Date(order), Builder::Days(out)) => {
                let quick = |bytes: &[u8], len| iso_date(bytes[..len].try_into().ok()?);
                append_values(out, cells, nulls, quick, &mut |cell| {
                    Moment::parse(cell.as_bytes(), order)
                        .filter(|date| date.time.is_none())
                        .map(|date| date.days)
                })?;
            }
            (&Kind::Timestamp { order, in_nanos, has_offset }, Builder::Int(out)) => {
                let quick = |bytes: &[u8], len: usize| {
                    let moment =
                        Moment::parse(&bytes[..len], order).filter(|read| read.has_offset == has_offset)?;
                    if in_nanos { moment.nanos() } else { moment.micros() }
                };
                append_values(out, cells, nulls, quick, &mut |cell| quick(cell.as_bytes(), cell.len()))?;
            }
            (_, Builder::Int(out)) => {
                let quick = |bytes: &[u8], len: usize| time_of_day(&bytes[..len]);
                append_values(out, cells, nulls, quick, &mut |cell| time_of_day(cell.as_bytes()))?;
            }
            (_, Builder::Bool(out)) => {
                for span in cells.iter() {
                    out.append_option(
                        trimmed(span).map(|cell| cells::boolean(cell).ok_or(Fault::Misfit)).transpose()?,
                    );
                }
            }
            (kind, Builder::Text(out)) => {
                let is_blank = |cell: &str| cell.is_empty() || cells::is_among(cell, nulls);
                let fits = match kind {
                    Kind::Blank => cells.iter().all(|span| is_blank(span.of(text).trim_ascii())),
                    Kind::Nulls => cells.iter().all(|span| trimmed(span).is_none()),
                    _ => true,
                };
                fits.then_some(()).ok_or(Fault::Misfit)?;
                append_text(out, cells, nulls, scratch);
            }
            (Kind::Cast(data_type, mark), Builder::Cast(out, starts)) => {
                for span in cells.iter() {
                    let cell = trimmed(span);
                    let number = cell.filter(|_| data_type.is_numeric());
                    out.append_option(number.and_then(|cell| cells::plain(cell, *mark, scratch)).or(cell));
                    starts.push(span.start());
                }
            }
            (_, Builder::Variant(out)) => {
                for span in cells.iter() {
                    if trimmed(span).is_none() {
                        out.append_nulls(1);
                    } else if let Err(error) = out.append_json(span.value(text, cells.dialect, scratch)) {
                        return Err(Fault::Invalid(span.start(), error.to_string()));
                    }
                }
            }
            _ => unreachable!("a column's builder is made for its kind"),
        }
        Ok(())
    }

    pub(super) fn finish(self, field: &Field) -> Result<ArrayRef, Fault> {
        let retype = |array: &dyn Array| {
            let data = array.to_data().into_builder().data_type(field.data_type().clone()).build();
            make_array(data.expect("a kind's type has the width of its values"))
        };
        Ok(match self.builder {
            Builder::Bool(mut out) => Arc::new(out.finish()),
            Builder::Text(out) => Arc::new(out.finish()),
            Builder::Variant(mut out) => out.finish(),
            Builder::Days(out) => retype(&out.finish::<Int32Type>()),
            Builder::Int(out) => retype(&out.finish::<Int64Type>()),
            Builder::Float(out) => Arc::new(out.finish::<Float64Type>()),
            Builder::Cast(mut out, starts) => parse_as(&out.finish(), field)
                .map_err(|(row, message)| Fault::Invalid(starts.get(row).copied().unwrap_or(0), message))?,
        })
    }
}
