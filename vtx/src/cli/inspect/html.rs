//! The report as one page, without scripts or outside resources.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use vtx_formats::printable;

use super::super::text::{count, size};
use super::report::{Column, Piece, Report, Role};
use super::{HEADINGS, cells, facts, headline};

/// From Paul Tol's schemes, which readers with colour blindness can tell apart. The last is for all the rest.
const COLOURS: [&str; 10] = [
    "#4477aa", "#cc6677", "#44aa99", "#ddcc77", "#aa4499", "#88ccee", "#117733", "#999933", "#882255",
    "#999999",
];
const MAX_LISTED: usize = 500;
/// The most rectangles in one picture. Past that, neighbours are too thin to tell apart.
const MAX_RECTANGLES: usize = 1000;
/// The positions in [`HEADINGS`] of the figures.
const NUMBERS: [usize; 4] = [2, 3, 4, 6];

/// Text that stays text in an element or in a quoted attribute.
fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The outermost encoding, which gives a segment its colour.
fn family<'a>(piece: &Piece<'a>) -> &'static str {
    let telling =
        piece.cascade.iter().find(|name| !matches!(**name, "patched" | "chunked" | "list" | "struct"));
    if piece.role == Role::Statistics {
        "zone statistics"
    } else {
        telling.or(piece.cascade.first()).unwrap_or(&"")
    }
}

/// Each family of encodings and its bytes, largest first.
struct Legend(Vec<(&'static str, u64)>);

impl Legend {
    fn of(report: &Report) -> Self {
        let mut bytes = BTreeMap::new();
        for piece in report.columns.iter().flat_map(|column| &column.pieces) {
            *bytes.entry(family(piece)).or_default() += piece.len();
        }
        let mut families = Vec::from_iter(bytes);
        families.sort_by_key(|&(_, bytes)| Reverse(bytes));
        Self(families)
    }

    fn colour(&self, family: &str) -> &'static str {
        COLOURS
            [self.0.iter().position(|(name, _)| *name == family).unwrap_or(usize::MAX).min(COLOURS.len() - 1)]
    }

    /// A bar that stands for `total` bytes, with each piece at its start.
    fn picture(&self, total: u64, mut pieces: Vec<(u64, &Column, &Piece)>) -> String {
        pieces.sort_by_key(|&(start, ..)| start);
        let percent = |bytes: u64| 100.0 * bytes as f64 / total.max(1) as f64;
        let rectangles = pieces.chunks(pieces.len().div_ceil(MAX_RECTANGLES).max(1)).filter_map(|neighbours| {
            let &(_, column, piece) = neighbours.iter().max_by_key(|(.., piece)| piece.len())?;
            let (x, width) = (percent(neighbours[0].0), percent(neighbours.iter().map(|(.., piece)| piece.len()).sum()));
            let title = escape(&format!("{}, {} {}", column.field.name(), piece.describe(), piece.cascade.join(" > ")));
            let fill = self.colour(family(piece));
            Some(format!(r#"<rect x="{x:.3}%" width="{width:.3}%" height="100%" fill="{fill}"><title>{title}</title></rect>"#))
        });
        format!(
            r#"<svg role="img" aria-label="Segments by encoding">{}</svg>"#,
            String::from_iter(rectangles)
        )
    }
}

fn in_place<'a>(column: &'a Column) -> impl Iterator<Item = (u64, &'a Column<'a>, &'a Piece<'a>)> {
    column.pieces.iter().map(move |piece| (piece.bytes.start, column, piece))
}

fn end_to_end<'a>(column: &'a Column) -> impl Iterator<Item = (u64, &'a Column<'a>, &'a Piece<'a>)> {
    column
        .pieces
        .iter()
        .scan(0, move |end, piece| Some((std::mem::replace(end, *end + piece.len()), column, piece)))
}

fn table_cells(tag: &str, cells: &[String; 8]) -> String {
    let cell = |(at, text): (usize, &String)| {
        let (class, text) = (if NUMBERS.contains(&at) { "number" } else { "text" }, escape(text));
        format!(r#"<{tag} class="{class}" title="{text}">{text}</{tag}>"#)
    };
    cells.iter().enumerate().map(cell).collect()
}

pub(super) fn page(report: &Report) -> String {
    let (legend, columns) = (Legend::of(report), report.largest_first());
    let largest = columns.first().map_or(0, |column| column.bytes());
    let rows = columns.iter().take(MAX_LISTED).map(|column| {
        format!(
            "<tr>{}<td class=\"picture sizes\">{}</td><td class=\"picture\">{}</td></tr>\n",
            table_cells("td", &cells(report, column, 20)),
            legend.picture(largest, end_to_end(column).collect()),
            legend.picture(report.bytes, in_place(column).collect()),
        )
    });
    let keys = legend.0.iter().map(|&(family, bytes)| {
        let (colour, share) = (legend.colour(family), report.share(bytes));
        format!(
            r#"<li><i style="background: {colour}"></i>{} {} ({share})</li>"#,
            escape(family),
            size(bytes)
        )
    });
    let rest = columns.len().saturating_sub(MAX_LISTED) as u64;
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}</title>
<style>{style}</style>
<h1>{name}</h1>
<p>{headline}</p>
<p>{facts}</p>
<h2>The file from start to end, by encoding</h2>
<div class="file">{file}</div>
<ul class="legend">{keys}</ul>
<h2>Columns, largest first</h2>
<div class="scroll"><table>
<tr>{headings}<th>size by encoding</th><th>place in the file</th></tr>
{rows}</table></div>
<p>{rest}</p>
</html>
"#,
        name = escape(&report.name),
        style = include_str!("page.css"),
        headline = headline(report),
        facts = escape(&facts(report).map(|(label, fact)| format!("{label}: {fact}")).join(" · ")),
        file = legend.picture(report.bytes, report.columns.iter().flat_map(in_place).collect()),
        keys = String::from_iter(keys),
        headings = table_cells("th", &HEADINGS.map(String::from)),
        rows = String::from_iter(rows),
        rest = if rest > 0 { format!("and {}", count(rest, "smaller column")) } else { String::new() },
    )
}
