//! Chooses for each column the narrowest type that keeps every value.

use arrow_schema::{DataType, Field, TimeUnit};

use super::cells;
use super::moment::{Moment, time_of_day};
use crate::types::excerpt;
use crate::{ColumnType, DateOrder, DecimalMark, ReadOptions, variant};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];
const MAX_DECIMAL_DIGITS: usize = 38;
/// A column with more strays than this is plainly text, and needs no explanation.
const MAX_NOTED_STRAYS: usize = 20;

/// How a column is read. A mark or an order is `None` when no value so far has needed one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// Text that has been nothing but empty cells.
    Blank,
    /// Text that has been nothing but spellings of null.
    Nulls,
    Text,
    Bool,
    Int(Option<DecimalMark>),
    Float(Option<DecimalMark>),
    Date(Option<DateOrder>),
    Timestamp {
        order: Option<DateOrder>,
        in_nanos: bool,
        has_offset: bool,
    },
    Time,
    /// Whatever Arrow parses as this type. A failure is the user's error and not a misfit.
    Cast(DataType, Option<DecimalMark>),
    Variant,
}

impl Kind {
    pub(super) fn field(&self, name: &str) -> Field {
        let data_type = match self {
            Self::Blank | Self::Nulls | Self::Text => DataType::Utf8,
            Self::Bool => DataType::Boolean,
            Self::Int(_) => DataType::Int64,
            Self::Float(_) => DataType::Float64,
            Self::Date(_) => DataType::Date32,
            Self::Timestamp { in_nanos, has_offset, .. } => {
                let unit = if *in_nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, has_offset.then(|| "UTC".into()))
            }
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Cast(data_type, _) => data_type.clone(),
            Self::Variant => return variant::field(name),
        };
        Field::new(name, data_type, true)
    }
}

/// What is true of some values that are all numbers under one decimal mark.
#[derive(Clone, Copy, Default)]
struct Numbers {
    beyond_int: bool,
    beyond_float: bool,
    beyond_decimal: bool,
    whole: usize,
    places: usize,
}

impl Numbers {
    fn of(cell: &str, mark: DecimalMark, scratch: &mut String) -> Option<Self> {
        let Some(number) = cells::number(cell, Some(mark), scratch) else {
            return cells::non_finite(cell).map(|_| Self {
                beyond_int: true,
                beyond_decimal: true,
                ..Self::default()
            });
        };
        Some(Self {
            beyond_int: number.int().is_none(),
            beyond_float: number.float().is_none(),
            beyond_decimal: !number.suits_decimal(),
            whole: number.whole,
            places: number.places,
        })
    }

    fn merge(self, other: Self) -> Self {
        Self {
            beyond_int: self.beyond_int | other.beyond_int,
            beyond_float: self.beyond_float | other.beyond_float,
            beyond_decimal: self.beyond_decimal | other.beyond_decimal,
            whole: self.whole.max(other.whole),
            places: self.places.max(other.places),
        }
    }

    fn kind(self, mark: Option<DecimalMark>) -> Kind {
        if !self.beyond_int {
            Kind::Int(mark)
        } else if !self.beyond_float {
            Kind::Float(mark)
        } else if !self.beyond_decimal && self.places > 0 && self.whole + self.places <= MAX_DECIMAL_DIGITS {
            Kind::Cast(DataType::Decimal128(MAX_DECIMAL_DIGITS as u8, self.places as i8), mark)
        } else {
            Kind::Text
        }
    }
}

/// What is true of some values that are all dates or timestamps under one order.
#[derive(Clone, Copy, Default)]
struct Moments {
    has_time: bool,
    with_offset: bool,
    without_offset: bool,
    beyond_micros: bool,
    beyond_nanos: bool,
}

impl Moments {
    fn of(moment: Moment) -> Self {
        Self {
            has_time: moment.time.is_some(),
            with_offset: moment.has_offset,
            without_offset: !moment.has_offset,
            beyond_micros: moment.micros().is_none(),
            beyond_nanos: moment.nanos().is_none(),
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            has_time: self.has_time | other.has_time,
            with_offset: self.with_offset | other.with_offset,
            without_offset: self.without_offset | other.without_offset,
            beyond_micros: self.beyond_micros | other.beyond_micros,
            beyond_nanos: self.beyond_nanos | other.beyond_nanos,
        }
    }

    fn kind(self, order: Option<DateOrder>) -> Kind {
        if self.with_offset && self.without_offset || self.beyond_micros && self.beyond_nanos {
            Kind::Text
        } else if self.has_time {
            Kind::Timestamp { order, in_nanos: self.beyond_micros, has_offset: self.with_offset }
        } else {
            Kind::Date(order)
        }
    }
}

/// The readings that all of some values allow.
#[derive(Clone, Copy)]
struct Readings {
    is_bool: bool,
    is_time: bool,
    /// One for each of [`MARKS`].
    numbers: [Option<Numbers>; 2],
    /// One for each of [`ORDERS`].
    moments: [Option<Moments>; 2],
}

impl Default for Readings {
    fn default() -> Self {
        Self {
            is_bool: true,
            is_time: true,
            numbers: [Some(Numbers::default()); 2],
            moments: [Some(Moments::default()); 2],
        }
    }
}

impl Readings {
    fn has_numbers(&self) -> bool {
        self.numbers.iter().any(Option::is_some)
    }

    fn has_moments(&self) -> bool {
        self.moments.iter().any(Option::is_some)
    }

    fn is_text(&self) -> bool {
        !self.is_bool && !self.is_time && !self.has_numbers() && !self.has_moments()
    }

    /// Narrows the readings to those that `cell` allows. Returns whether its meaning depends on the mark or order.
    fn add(&mut self, cell: &str, scratch: &mut String) -> bool {
        self.is_bool = self.is_bool && cells::boolean(cell).is_some();
        self.is_time = self.is_time && time_of_day(cell.as_bytes()).is_some();
        let mut is_telling = false;
        if self.has_numbers() {
            let has_marks = cell.bytes().any(|byte| matches!(byte, b'.' | b','));
            let unmarked = (!has_marks).then(|| Numbers::of(cell, DecimalMark::Point, scratch));
            for (numbers, mark) in self.numbers.iter_mut().zip(MARKS) {
                let mut read = || unmarked.unwrap_or_else(|| Numbers::of(cell, mark, scratch));
                *numbers = numbers.and_then(|numbers| Some(numbers.merge(read()?)));
            }
            is_telling = has_marks && self.has_numbers();
        }
        if self.has_moments() {
            let unordered = Moment::parse(cell.as_bytes(), None);
            for (moments, order) in self.moments.iter_mut().zip(ORDERS) {
                let read = || unordered.or_else(|| Moment::parse(cell.as_bytes(), Some(order)));
                *moments = moments.and_then(|moments| Some(moments.merge(Moments::of(read()?))));
            }
            is_telling |= unordered.is_none() && self.has_moments();
        }
        is_telling
    }

    fn merge(&mut self, other: &Self) {
        self.is_bool &= other.is_bool;
        self.is_time &= other.is_time;
        for at in 0..2 {
            self.numbers[at] =
                self.numbers[at].zip(other.numbers[at]).map(|(ours, theirs)| ours.merge(theirs));
            self.moments[at] =
                self.moments[at].zip(other.moments[at]).map(|(ours, theirs)| ours.merge(theirs));
        }
    }
}

/// What the cells of a column so far have shown.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    /// Of the values but the strays.
    readings: Readings,
    values: usize,
    /// The values that share no reading with the others. One is enough to make the column text.
    strays: usize,
    first_stray: Option<String>,
    /// A cell that is null only if the column is not text.
    null_word: Option<String>,
    /// A value whose meaning depends on the mark or on the order.
    telling: Option<String>,
    has_comma: bool,
}

impl Evidence {
    pub(super) fn of<'a>(cells: impl IntoIterator<Item = &'a str>) -> Self {
        let mut evidence = Self::default();
        evidence.add_all(cells.into_iter(), &[]);
        evidence
    }

    pub(super) fn is_blank(&self) -> bool {
        self.values + self.strays == 0 && self.null_word.is_none()
    }

    fn is_text(&self) -> bool {
        self.strays > 0 || self.readings.is_text()
    }

    /// Whether there are values, and they can be read as something other than text.
    pub(super) fn is_typed(&self) -> bool {
        self.values > 0 && !self.is_text()
    }

    pub(super) fn add_all<'a>(&mut self, cells: impl Iterator<Item = &'a str>, nulls: &[String]) {
        let mut scratch = String::new();
        for cell in cells.map(str::trim_ascii) {
            if !cells::is_null(cell, nulls) {
                self.add(cell, &mut scratch);
            } else if nulls.is_empty() && !cell.is_empty() && self.null_word.is_none() {
                self.null_word = Some(cell.into());
            }
        }
    }

    fn add(&mut self, cell: &str, scratch: &mut String) {
        if self.strays > MAX_NOTED_STRAYS {
            return;
        }
        let mut readings = self.readings;
        let is_telling = readings.add(cell, scratch);
        if readings.is_text() {
            self.strays += 1;
            self.first_stray.get_or_insert_with(|| excerpt(cell).into());
            return;
        }
        (self.readings, self.values) = (readings, self.values + 1);
        if is_telling {
            self.has_comma |= cell.as_bytes().contains(&b',');
            self.telling.get_or_insert_with(|| excerpt(cell).into());
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.readings.merge(&other.readings);
        self.values += other.values;
        self.strays += other.strays;
        self.has_comma |= other.has_comma;
        self.first_stray = self.first_stray.take().or_else(|| other.first_stray.clone());
        self.null_word = self.null_word.take().or_else(|| other.null_word.clone());
        self.telling = self.telling.take().or_else(|| other.telling.clone());
    }

    /// What may surprise the user about reading the column as `kind`.
    fn remark(&self, kind: &Kind, options: &ReadOptions) -> Option<String> {
        use DecimalMark::Comma;
        let has_few_strays = self.strays <= MAX_NOTED_STRAYS && self.strays < self.values;
        Some(match (kind, &self.first_stray, &self.null_word) {
            (Kind::Text, Some(stray), _) if has_few_strays => {
                format!("is text because of the value {stray:?}")
            }
            (Kind::Text | Kind::Nulls, _, Some(word)) => {
                format!("is text and keeps {word:?} as a value; --null {word:?} makes it null")
            }
            (Kind::Int(Some(Comma)) | Kind::Float(Some(Comma)), ..) if options.decimal_mark.is_none() => {
                "was read with a decimal comma".into()
            }
            _ => return None,
        })
    }

    /// The only decimal mark that the column can have. Where commas delimit, `"1,2"` may be a list instead.
    fn mark(&self, delimiter: u8) -> Option<DecimalMark> {
        match self.readings.numbers {
            _ if self.is_text() => None,
            [Some(_), None] => Some(DecimalMark::Point),
            [None, Some(_)] if self.has_comma && delimiter != b',' => Some(DecimalMark::Comma),
            _ => None,
        }
    }

    /// The only order that the column's dates can have.
    fn order(&self) -> Option<DateOrder> {
        match self.readings.moments {
            [Some(_), None] => Some(DateOrder::DayFirst),
            [None, Some(_)] => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }
}

/// The kind of every column, and what the user should know about them.
#[derive(Default)]
pub(super) struct Choice {
    pub(super) kinds: Vec<Kind>,
    pub(super) notes: Vec<String>,
    /// More rows could change the choice without causing a misfit.
    pub(super) needs_all_rows: bool,
}

/// The value that all of `values` have, if there are any.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

pub(super) fn choose(names: &[String], columns: &[Evidence], delimiter: u8, options: &ReadOptions) -> Choice {
    // A file is written under one locale, so the columns that prove its mark settle the others.
    let file_mark = unanimous(columns.iter().filter_map(|column| column.mark(delimiter)));
    let mut choice = Choice::default();
    for (name, column) in names.iter().zip(columns) {
        // Points are taken for decimal marks unless semicolons hint at another locale.
        let usual_mark = (!column.has_comma && delimiter != b';').then_some(DecimalMark::Point);
        let settled_mark =
            file_mark.or(usual_mark).filter(|&mark| column.readings.numbers[mark as usize].is_some());
        let mark = options
            .decimal_mark
            .or(column.mark(delimiter))
            .or(settled_mark.filter(|_| column.telling.is_some()));
        let order = options.date_order.or(column.order());
        let inferred = infer(column, mark, order);
        let wanted = options.type_of(name);
        let is_unsure = inferred.is_err() || matches!(inferred, Ok(Kind::Cast(..)));
        choice.needs_all_rows |= is_unsure && wanted != Some(&ColumnType::Arrow(DataType::Utf8));
        if wanted.is_none() {
            let note = match &inferred {
                Ok(kind) => column.remark(kind, options),
                Err(question) => Some(format!("stays text, since {question}")),
            };
            choice.notes.extend(note.map(|note| format!("column {name:?} {note}")));
        }
        let inferred = inferred.unwrap_or(Kind::Text);
        choice.kinds.push(match wanted {
            None => inferred,
            Some(ColumnType::Variant) => Kind::Variant,
            Some(ColumnType::Arrow(DataType::Utf8)) => Kind::Text,
            Some(ColumnType::Arrow(wanted)) if inferred.field(name).data_type() == wanted => inferred,
            // Arrow reads only ISO dates.
            Some(ColumnType::Arrow(DataType::Timestamp(TimeUnit::Microsecond, None)))
                if let Kind::Date(order) = inferred =>
            {
                Kind::Timestamp { order, in_nanos: false, has_offset: false }
            }
            Some(ColumnType::Arrow(wanted)) => Kind::Cast(wanted.clone(), mark),
        });
    }
    choice
}

/// A column's kind, or the question that only the user can answer.
fn infer(column: &Evidence, mark: Option<DecimalMark>, order: Option<DateOrder>) -> Result<Kind, String> {
    if column.is_text() {
        return Ok(Kind::Text);
    }
    if column.values == 0 {
        return Ok(if column.is_blank() { Kind::Blank } else { Kind::Nulls });
    }
    let kind = if column.readings.is_bool {
        Some(Kind::Bool)
    } else if column.readings.is_time {
        Some(Kind::Time)
    } else if column.readings.has_numbers() {
        if let (None, Some(value)) = (mark, &column.telling) {
            return Err(format!("{value:?} can be read in two ways; --decimal-mark says which"));
        }
        column.readings.numbers[mark.map_or(0, |mark| mark as usize)].map(|numbers| numbers.kind(mark))
    } else if column.readings.has_moments() {
        if let (None, Some(value)) = (order, &column.telling) {
            return Err(format!("{value:?} may start with the day or the month; --date-order says which"));
        }
        column.readings.moments[order.map_or(0, |order| order as usize)].map(|moments| moments.kind(order))
    } else {
        None
    };
    Ok(kind.unwrap_or(Kind::Text))
}
