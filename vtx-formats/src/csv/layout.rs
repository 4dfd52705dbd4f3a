//! Where the table lies in a file, and how it is written.

use std::collections::HashSet;
use std::io::Read;

use csv_nose::{SampleSize, Sniffer};

use super::infer::Evidence;
use super::split::{Dialect, Records};
use crate::blocks::{self, BLOCK_BYTES, Block, Blocks};
use crate::{Error, Input, ReadOptions, Result};

const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_ROWS: usize = 100;
const DELIMITERS: &[u8] = b",;\t|";
const MAX_COLUMNS: usize = 100_000;
/// Wide tables get larger blocks, so that each array still has some rows.
const BLOCK_BYTES_PER_COLUMN: usize = 2 << 10;
const MAX_BLOCK_BYTES: usize = 16 << 20;

/// One input, and what its first rows show.
pub(super) struct Layout {
    pub(super) input: Input,
    encoding: String,
    skip_lines: usize,
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    /// The last column has no name, and may be only a delimiter at the end of every line.
    pub(super) ends_with_delimiter: bool,
    /// Where the first row of values starts in the first block.
    pub(super) data_start: usize,
    pub(super) notes: Vec<String>,
}

/// One of the first records.
struct Row {
    start: usize,
    end: usize,
    cells: Vec<String>,
    is_all_quoted: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    fn typed_cells(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| Evidence::of([cell.as_str()]).is_typed())
    }
}

impl Layout {
    pub(super) fn detect(input: &Input, delimiter: Option<u8>, options: &ReadOptions) -> Result<Self> {
        let encoding = match &options.encoding {
            Some(label) => label,
            None => csv_nose::detect_encoding(whole_lines(&input.head(SAMPLE_BYTES)?)).name,
        };
        let (mut sample, skip_lines) = (Vec::new(), options.skip_lines.unwrap_or(0));
        let text = blocks::decode(input, Some(encoding), skip_lines).map_err(|error| input.error(error))?;
        text.take(SAMPLE_BYTES as u64).read_to_end(&mut sample).map_err(|error| input.error(error))?;
        let sample = whole_lines(&sample);
        let announced = announced_delimiter(sample).map(|(delimiter, _)| delimiter);
        let delimiter = delimiter.or(announced).unwrap_or_else(|| sniff_delimiter(sample));
        let mut layout = Self {
            input: input.clone(),
            encoding: encoding.into(),
            skip_lines,
            dialect: Dialect {
                delimiter,
                quote: options.quote,
                escape: options.escape,
                padded: false,
                quotes_all: false,
            },
            names: Vec::new(),
            ends_with_delimiter: false,
            data_start: 0,
            notes: Vec::new(),
        };
        if options.encoding.is_none() && !encoding.starts_with("UTF") {
            layout.note(format!(
                "the text is not UTF-8, and was read as {encoding}; --encoding overrides that"
            ));
        }
        let block = layout.blocks()?.next().expect("even an empty input has a block")?;
        layout.find_table(&block, options)?;
        Ok(layout)
    }

    pub(super) fn blocks(&self) -> Result<impl Iterator<Item = Result<Block>> + Send + use<>> {
        let (dialect, wide) = (self.dialect, self.names.len() * BLOCK_BYTES_PER_COLUMN);
        let block_bytes = wide.clamp(BLOCK_BYTES, MAX_BLOCK_BYTES);
        Blocks::new(&self.input, Some(&self.encoding), self.skip_lines, block_bytes, move |bytes| {
            dialect.cut(bytes)
        })
    }

    fn note(&mut self, note: String) {
        self.notes.push(format!("{}: {note}", self.input.name()));
    }

    fn find_table(&mut self, block: &Block, options: &ReadOptions) -> Result<()> {
        let text = block.text()?;
        let start = announced_delimiter(text.as_bytes()).map_or(0, |(_, len)| len);
        let rows = self.first_rows(block, text, start)?;
        let titles = if options.skip_lines.is_some() { 0 } else { count_titles(&rows) };
        let Some(first) = rows[titles..].iter().find(|row| row.filled() > 0) else {
            return Err(self.input.error(Error::invalid("the file has no rows")));
        };
        if first.cells.iter().any(|cell| cell.contains('\0')) {
            let message = "this is not CSV, or it is UTF-16 without a byte-order mark (--encoding utf-16le)";
            return Err(block.fault(first.start, message));
        }
        if titles > 0 {
            let lines = blocks::count_lines(&text.as_bytes()[..first.start]);
            self.note(format!(
                "the table starts at line {}, below a title; --skip-lines overrides that",
                lines + 1
            ));
        }
        let line = &text.as_bytes()[first.start..first.end];
        let padded_delimiters =
            line.windows(2).filter(|pair| *pair == [self.dialect.delimiter, b' ']).count();
        self.dialect.padded =
            self.dialect.delimiter != b' ' && padded_delimiters >= first.cells.len().max(2) - 1;

        let rows = self.first_rows(block, text, first.start)?;
        self.dialect.quotes_all = rows.iter().all(|row| row.is_all_quoted || row.filled() == 0);
        let first = &rows[0];
        let has_header = options.header.unwrap_or_else(|| !starts_with_values(&rows));
        if !has_header && options.header.is_none() {
            self.note("the first row holds values, not names; --header overrides that".into());
        }
        self.data_start = if has_header { first.end } else { first.start };
        let names = first.cells.iter().map(|name| if has_header { name.trim() } else { "" });
        self.ends_with_delimiter =
            first.cells.len() > 1 && first.cells.last().is_some_and(|last| last.trim().is_empty());
        self.names = distinct_names(names);
        Ok(())
    }

    fn first_rows(&self, block: &Block, text: &str, start: usize) -> Result<Vec<Row>> {
        let mut records = Records::new(block, text, &self.dialect, start);
        let (mut rows, mut spans, mut scratch) = (Vec::new(), Vec::new(), String::new());
        while rows.len() < SAMPLE_ROWS && !records.is_done() {
            let start = records.at;
            records.read(&mut spans)?;
            if spans.len() > MAX_COLUMNS {
                return Err(block.fault(start, format!("a row passes the limit of {MAX_COLUMNS} columns")));
            }
            let is_all_quoted = spans.iter().all(|span| span.is_quoted());
            let cells =
                spans.drain(..).map(|span| span.value(text, &self.dialect, &mut scratch).into()).collect();
            rows.push(Row { start, end: records.at, cells, is_all_quoted });
        }
        Ok(rows)
    }
}

/// A sample without the line that it cuts short.
fn whole_lines(sample: &[u8]) -> &[u8] {
    let last =
        sample.iter().rposition(|byte| b"\r\n".contains(byte)).or(sample.iter().rposition(u8::is_ascii));
    &sample[..last.filter(|_| sample.len() == SAMPLE_BYTES).map_or(sample.len(), |last| last + 1)]
}

/// The delimiter in a first line such as `sep=;`, which is meant for Excel, and the length of that line.
fn announced_delimiter(text: &[u8]) -> Option<(u8, usize)> {
    match *text {
        [b's', b'e', b'p', b'=', delimiter @ (b'\t' | b'!' | b'#'..=b'~'), b'\r' | b'\n', ..] => {
            Some((delimiter, 6 + usize::from(text[5..].starts_with(b"\r\n"))))
        }
        _ => None,
    }
}

fn sniff_delimiter(sample: &[u8]) -> u8 {
    let present: Vec<u8> =
        DELIMITERS.iter().copied().filter(|delimiter| sample.contains(delimiter)).collect();
    if present.len() < 2 {
        return present.first().copied().unwrap_or(b',');
    }
    // The sniffer would also split at spaces and slashes, which ruins names and dates.
    let sniffed = Sniffer::new().sample_size(SampleSize::Records(SAMPLE_ROWS)).sniff_bytes(sample);
    sniffed
        .ok()
        .map(|found| found.dialect.delimiter)
        .filter(|found| present.contains(found))
        .unwrap_or(present[0])
}

/// How many rows are titles, comments and blanks above the header.
fn count_titles(rows: &[Row]) -> usize {
    let Some(width) = usual_width(rows) else { return 0 };
    let is_comment = |row: &Row| row.cells[0].starts_with('#') && row.cells.len() != width;
    let is_full = |row: &Row| row.cells.len() == width && 2 * row.filled() > width;
    let Some(header) = rows.iter().position(is_full) else { return 0 };
    let above = &rows[..header];
    if above.iter().all(|row| row.filled() == 0) {
        return 0;
    }
    // A header that is sparse or too short, above rows of values, is not a title.
    let is_set_apart = above.last().is_some_and(|row| row.filled() == 0 || is_comment(row));
    let are_captions = above
        .iter()
        .all(|row| is_comment(row) || row.filled() == 0 || row.filled() == 1 && !row.cells[0].is_empty());
    let is_names = rows[header].typed_cells().all(|cell| is_year(cell));
    // Groups of columns are named above a row that names every column, one of which holds numbers or dates.
    let are_groups = rows[header].filled() == width
        && above.iter().all(|row| row.cells.len() == width)
        && (0..width).any(|column| is_typed(&rows[header + 1..], width, column));
    if is_names && (is_set_apart || are_captions || are_groups) || above.iter().all(is_comment) {
        header
    } else {
        0
    }
}

/// The most common number of fields, and the largest among equals.
fn usual_width(rows: &[Row]) -> Option<usize> {
    let widths = || rows.iter().filter(|row| row.filled() > 0).map(|row| row.cells.len());
    widths().max_by_key(|&width| (widths().filter(|&other| other == width).count(), width))
}

fn is_year(cell: &str) -> bool {
    cell.trim().parse().is_ok_and(|year: u16| (1800..=2200).contains(&year))
}

/// Whether the first row is like the others in every column of numbers or dates. Years are taken for names.
fn starts_with_values(rows: &[Row]) -> bool {
    if rows[0].typed_cells().all(|cell| is_year(cell)) {
        return false;
    }
    let width = rows[0].cells.len();
    let mut typed = (0..width).filter(|&column| is_typed(&rows[1..], width, column)).peekable();
    typed.peek().is_some() && typed.all(|column| is_typed(rows, width, column))
}

fn is_typed(rows: &[Row], width: usize, column: usize) -> bool {
    Evidence::of(rows.iter().filter(|row| row.cells.len() == width).map(|row| row.cells[column].as_str()))
        .is_typed()
}

/// Names the unnamed columns by their position, and numbers the repeats.
fn distinct_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let written: HashSet<&str> = names.clone().collect();
    let mut taken = HashSet::new();
    let distinct = names.zip(1..).map(|(name, position): (&str, usize)| {
        if !name.is_empty() && taken.insert(name) {
            return name.to_string();
        }
        let mut made = format!("{}_{position}", if name.is_empty() { "column" } else { name });
        while written.contains(made.as_str()) {
            made.push('_');
        }
        made
    });
    distinct.collect()
}
