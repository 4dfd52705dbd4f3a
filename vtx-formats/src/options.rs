//! What a user can say about text files.

use crate::{ColumnType, Error, Result};

/// Overrides for what is otherwise detected in CSV and NDJSON.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The ASCII character between fields.
    pub delimiter: Option<u8>,
    /// The ASCII character around fields, `"` by default. `None`: fields are never quoted.
    pub quote: Option<u8>,
    /// An ASCII character that escapes a quote within quotes, besides doubling it.
    pub escape: Option<u8>,
    /// Whether the first row holds the column names.
    pub header: Option<bool>,
    /// How many lines precede the table.
    pub skip_lines: Option<usize>,
    /// The spellings of null in every column, besides an empty field. Without any, the usual ones (`NA`,
    /// `NULL`, ...) are null in columns that are not text.
    pub nulls: Vec<String>,
    /// A label of the WHATWG Encoding Standard, such as `windows-1252`.
    pub encoding: Option<String>,
    /// How to read `1,234` and `1.234`.
    pub decimal_mark: Option<DecimalMark>,
    /// How to read `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// The types of some columns, by name.
    pub types: Vec<(String, ColumnType)>,
    /// Store each line of NDJSON whole, in one Variant column of this name.
    pub variant: Option<String>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: Some(b'"'),
            escape: None,
            header: None,
            skip_lines: None,
            nulls: Vec::new(),
            encoding: None,
            decimal_mark: None,
            date_order: None,
            types: Vec::new(),
            variant: None,
        }
    }
}

impl ReadOptions {
    pub(crate) fn type_of(&self, column: &str) -> Option<&ColumnType> {
        self.types.iter().rev().find_map(|(name, wanted)| (name == column).then_some(wanted))
    }

    /// Fails if a type is given for a column that is not among `columns`.
    pub(crate) fn check_type_names(&self, columns: &[String]) -> Result<()> {
        match self.types.iter().find(|(name, _)| !columns.contains(name)) {
            Some((name, _)) => {
                Err(Error::Invalid(format!("--type names the column {name:?}, but there is none")))
            }
            None => Ok(()),
        }
    }
}

/// The character before a number's fraction. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// The order of the first two numbers in a date that ends with the year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
}

/// How to write CSV and TSV.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The ASCII character between fields, in place of the format's own.
    pub delimiter: Option<u8>,
    /// Leave out the row of column names.
    pub no_header: bool,
    /// The spelling of null, empty by default.
    pub null: String,
    /// Start with a byte-order mark, and put `'` before text that a spreadsheet would run as a formula.
    pub spreadsheet: bool,
}
