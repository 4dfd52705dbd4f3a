//! Parses the cells of one column into an Arrow array.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, StringBuilder};
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, NullBuffer};
use arrow_schema::Field;

use super::cells;
use super::infer::Kind;
use super::moment::{Moment, time_of_day};
use super::split::{Cells, Span};
use crate::types::parse_as;
use crate::variant::VariantBuilder;

pub(super) enum Fault {
    Misfit,
    /// A value at this offset in the block is not of the type that the user asked for.
    Invalid(usize, String),
}

/// Fixed-width values, and which of them are null.
struct Values<T> {
    values: Vec<T>,
    null_rows: Vec<u32>,
}

impl<T: ArrowNativeType> Values<T> {
    fn new(rows: usize) -> Self {
        Self { values: Vec::with_capacity(rows), null_rows: Vec::new() }
    }

    /// `quick` reads the commonest spelling straight from the block, and `parse` every trimmed one.
    #[inline(always)]
    fn append(
        &mut self,
        cells: Cells,
        nulls: &[String],
        quick: impl Fn(Span) -> Option<T>,
        mut parse: impl FnMut(&str) -> Option<T>,
    ) -> Result<(), Fault> {
        let (start, mut fits) = (self.values.len() as u32, true);
        // A spelling of null that the user gave may look like a value.
        let trusts_values = nulls.is_empty();
        self.values.extend(cells.iter().enumerate().map(|(row, span)| {
            if trusts_values && let Some(value) = quick(span) {
                return value;
            }
            let cell = span.of(cells.text).trim_ascii();
            let value = if cell.is_empty() || cells::is_among(cell, nulls) { None } else { parse(cell) };
            value.unwrap_or_else(|| {
                fits &= cells::is_null(cell, nulls);
                self.null_rows.push(start + row as u32);
                T::default()
            })
        }));
        if fits { Ok(()) } else { Err(Fault::Misfit) }
    }

    fn finish<A: ArrowPrimitiveType<Native = T>>(self) -> PrimitiveArray<A> {
        let nulls = (!self.null_rows.is_empty()).then(|| {
            let mut valid = BooleanBufferBuilder::new(self.values.len());
            valid.append_n(self.values.len(), true);
            self.null_rows.iter().for_each(|&row| valid.set_bit(row as usize, false));
            NullBuffer::new(valid.finish())
        });
        PrimitiveArray::new(self.values.into(), nulls)
    }
}

enum Builder {
    Bool(BooleanBuilder),
    Days(Values<i32>),
    Int(Values<i64>),
    Float(Values<f64>),
    Text(StringBuilder),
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
            Kind::Blank | Kind::Nulls | Kind::Text => Builder::Text(StringBuilder::with_capacity(rows, 0)),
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
                let quick = |span: Span| cells::short_int(text.as_bytes(), span.start(), span.len());
                out.append(cells, nulls, quick, |cell| cells::number(cell, mark, scratch)?.int())?;
            }
            (&Kind::Float(mark), Builder::Float(out)) => {
                let parse = |cell: &str| match cells::number(cell, mark, scratch) {
                    Some(number) => number.float(),
                    None => cells::non_finite(cell),
                };
                out.append(cells, nulls, |_| None, parse)?;
            }
            (&Kind::Date(order), Builder::Days(out)) => {
                let parse =
                    |cell: &str| Moment::parse(cell.as_bytes(), order).filter(|date| date.time.is_none());
                out.append(cells, nulls, |_| None, |cell| Some(parse(cell)?.days))?;
            }
            (&Kind::Timestamp { order, in_nanos, has_offset }, Builder::Int(out)) => {
                let parse = |cell: &str| {
                    let moment =
                        Moment::parse(cell.as_bytes(), order).filter(|read| read.has_offset == has_offset)?;
                    if in_nanos { moment.nanos() } else { moment.micros() }
                };
                out.append(cells, nulls, |_| None, parse)?;
            }
            (_, Builder::Int(out)) => {
                out.append(cells, nulls, |_| None, |cell| time_of_day(cell.as_bytes()))?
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
                for span in cells.iter() {
                    let value = span.value(text, cells.dialect, scratch);
                    let is_null = !span.is_quoted() && (value.is_empty() || cells::is_among(value, nulls));
                    if is_null { out.append_null() } else { out.append_value(value) }
                }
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
            Builder::Text(mut out) => Arc::new(out.finish()),
            Builder::Variant(mut out) => out.finish(),
            Builder::Days(out) => retype(&out.finish::<Int32Type>()),
            Builder::Int(out) => retype(&out.finish::<Int64Type>()),
            Builder::Float(out) => Arc::new(out.finish::<Float64Type>()),
            Builder::Cast(mut out, starts) => parse_as(&out.finish(), field)
                .map_err(|(row, message)| Fault::Invalid(starts.get(row).copied().unwrap_or(0), message))?,
        })
    }
}
