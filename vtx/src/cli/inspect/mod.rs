//! `vtx inspect`

mod html;
mod report;

use std::io::Write;

use indicatif::HumanCount;
use serde_json::json;
use vtx_formats::{printable, type_name};

use self::report::{Column, Report, Role};
use super::args::Inspect;
use super::failure::Result;
use super::files::{Output, Vortex};
use super::text::{Cell, count, grid, size};

/// The most columns that fit on one screen.
const MAX_LISTED: usize = 30;

pub(super) fn run(args: &Inspect) -> Result<()> {
    let vortex = Vortex::at(&args.file)?;
    let _trees = vortex.file.prefetch_array_trees().map_err(|error| vortex.blame(error))?;
    let report = Report::of(&vortex).map_err(|error| vortex.blame(error))?;
    if let Some(path) = &args.html {
        let write = || {
            let mut out = Output::create(path)?;
            out.write_all(html::page(&report).as_bytes())?;
            out.commit()
        };
        write().map_err(|failure| failure.writing(&Output::name(path)))?;
    }
    let mut out = Output::standard();
    if args.json {
        out.write_all(format!("{:#}\n", as_json(&report)).as_bytes())?;
    } else if args.tree {
        write_trees(&vortex, &report, &mut out)?;
    } else if args.html.is_none() {
        out.write_all(screen(&report).as_bytes())?;
    }
    out.commit().map(drop)
}

const HEADINGS: [&str; 8] = ["column", "type", "size", "share", "ratio", "encoding", "nulls", "range"];

/// A column's figures, under [`HEADINGS`].
fn cells(report: &Report, column: &Column, max_value_width: usize) -> [String; 8] {
    let bound = |value: &str| vtx_formats::fit(value, max_value_width).into_owned();
    let cascades = column.cascades();
    let others = if cascades.len() > 1 { format!(" (+{})", cascades.len() - 1) } else { String::new() };
    [
        column.field.name().clone(),
        type_name(&column.field),
        size(column.bytes()),
        report.share(column.bytes()),
        column.ratio().map_or(String::new(), |ratio| format!("{ratio:.*}x", usize::from(ratio < 100.0))),
        cascades.first().map_or(String::new(), |(cascade, _)| format!("{cascade}{others}")),
        column.nulls.map_or(String::new(), |nulls| HumanCount(nulls).to_string()),
        column.range.as_ref().map_or(String::new(), |[min, max]| format!("{} .. {}", bound(min), bound(max))),
    ]
}

/// Facts about the whole file, each with its label.
fn facts(report: &Report) -> [(&'static str, String); 3] {
    let overhead = report.overhead();
    [
        ("footer and padding", format!("{} ({})", size(overhead), report.share(overhead))),
        ("editions needed", report.editions.join(", ")),
        ("checksums", if report.has_checksums { "yes" } else { "no" }.into()),
    ]
}

fn headline(report: &Report) -> String {
    format!(
        "{}, {}, {}",
        count(report.rows, "row"),
        count(report.columns.len() as u64, "column"),
        size(report.bytes)
    )
}

fn screen(report: &Report) -> String {
    use Cell::{Left, Right};
    let columns = report.largest_first();
    let (listed, rest) = columns.split_at(columns.len().min(MAX_LISTED));
    let rows =
        [HEADINGS.map(String::from)].into_iter().chain(listed.iter().map(|column| cells(report, column, 20)));
    let mut lines = vec![format!("{}: {}", printable(&report.name), headline(report)), String::new()];
    lines.extend(grid([Left(24), Left(20), Right, Right, Right, Left(44), Right, Left(44)], rows));
    if !rest.is_empty() {
        let bytes = rest.iter().map(|column| column.bytes()).sum();
        let smaller = count(rest.len() as u64, "smaller column");
        lines.push(format!("and {smaller}, {} ({}); --json lists all", size(bytes), report.share(bytes)));
    }
    lines.push(String::new());
    lines.extend(facts(report).map(|(label, fact)| format!("{label}: {fact}")));
    lines.join("\n") + "\n"
}

fn as_json(report: &Report) -> serde_json::Value {
    let columns = report.columns.iter().map(|column| {
        // Numbers stay numbers where JSON holds them exactly.
        let data_type = column.field.data_type();
        let is_literal = data_type.is_integer()
            || data_type.is_floating()
            || *data_type == arrow_schema::DataType::Boolean;
        let bound = |at: usize| {
            let text = &column.range.as_ref()?[at];
            Some(text.parse().ok().filter(|_| is_literal).unwrap_or_else(|| json!(text)))
        };
        let cascades =
            column.cascades().into_iter().map(|(cascade, bytes)| json!({"cascade": cascade, "bytes": bytes}));
        json!({
            "name": column.field.name(),
            "type": type_name(&column.field),
            "bytes": column.bytes(),
            "share": column.bytes() as f64 / report.bytes as f64,
            "plain_bytes": column.plain_bytes,
            "ratio": column.ratio(),
            "encodings": cascades.collect::<Vec<_>>(),
            "nulls": column.nulls,
            "min": bound(0),
            "max": bound(1),
            "bounds_are_exact": column.range.as_ref().map(|_| column.range_is_exact),
        })
    });
    json!({
        "rows": report.rows,
        "bytes": report.bytes,
        "footer_bytes": report.overhead(),
        "editions": report.editions,
        "checksums": report.has_checksums,
        "columns": columns.collect::<Vec<_>>(),
    })
}

fn write_trees(vortex: &Vortex, report: &Report, out: &mut Output) -> Result<()> {
    for column in &report.columns {
        for piece in column.pieces.iter().filter(|piece| piece.role != Role::Statistics) {
            let tree = vortex.file.array(piece.layout).map_err(|error| vortex.blame(error))?.tree();
            let mut text = format!("{}, {}\n", printable(column.field.name()), piece.describe());
            text.extend(tree.lines().map(|line| format!("  {}\n", printable(line))));
            out.write_all(text.as_bytes())?;
        }
    }
    Ok(())
}
