//! Numbers, messages and grids for people to read.

use std::io::Write;

use console::{Alignment, measure_text_width, pad_str};
use indicatif::{DecimalBytes, HumanCount};
use vtx_formats::{fit, printable};

/// Prints one line to standard error. Whatever a file put in it stays text.
pub(super) fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

pub(super) fn size(bytes: u64) -> String {
    DecimalBytes(bytes).to_string()
}

/// Such as `1 row` and `5,000 rows`.
pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// How a column of a [`grid`] is laid out.
#[derive(Clone, Copy)]
pub(super) enum Cell {
    /// Text that is cut short past this width.
    Left(usize),
    Right,
}

/// Lines of aligned cells.
pub(super) fn grid<const N: usize>(
    layout: [Cell; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Vec<String> {
    let fitted = |row: [String; N]| -> [String; N] {
        std::array::from_fn(|at| {
            fit(&row[at], if let Cell::Left(width) = layout[at] { width } else { usize::MAX }).into()
        })
    };
    let rows: Vec<_> = rows.map(fitted).collect();
    let widths: [_; N] =
        std::array::from_fn(|at| rows.iter().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let align = |at: usize| if let Cell::Right = layout[at] { Alignment::Right } else { Alignment::Left };
        let cells: Vec<_> = (0..N).map(|at| pad_str(&row[at], widths[at], align(at), None)).collect();
        cells.join("  ").trim_end().to_string()
    };
    rows.iter().map(line).collect()
}
