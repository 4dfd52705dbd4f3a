//! The commands and their options.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use vtx_formats::{ColumnType, DateOrder, DecimalMark, Format, ReadOptions, WriteOptions};

use super::convert::Kind;

const EXAMPLES: &str = "\
Examples:
  vtx convert flights.csv flights.vortex
  vtx cat flights.vortex --where \"carrier = 'UA' AND dep_delay >= 60\" --limit 10
  vtx inspect flights.vortex

Exit status: 0 done, 1 failed, 2 bad usage.";

const CONVERT_EXAMPLES: &str = "\
Examples:
  vtx convert sales.parquet sales.vortex
  vtx convert 2024-*.csv.gz 2024.vortex --compact --type zip=string
  vtx convert events.ndjson events.vortex --variant v
  zcat log.tsv.gz | vtx convert - log.vortex --from tsv
  vtx convert sales.vortex - --to csv";

const CAT_EXAMPLES: &str = "\
Examples:
  vtx cat flights.vortex --limit 10
  vtx cat flights.vortex --columns carrier,dest --where \"dep_delay >= 60 AND dest IN ('SFO', 'LAX')\"
  vtx cat s3://bucket/flights.vortex --rows 7,3 --format ndjson
  vtx cat events.vortex --columns \"variant_get(v, '$.user.id', 'int64') AS user\"";

const INSPECT_EXAMPLES: &str = "\
Examples:
  vtx inspect flights.vortex
  vtx inspect flights.vortex --json | jq '.columns | max_by(.bytes) | .name'
  vtx inspect flights.vortex --html flights.html";

const SQL_EXAMPLES: &str = "\
Examples:
  vtx sql \"SELECT carrier, avg(dep_delay) FROM 'flights.vortex' GROUP BY carrier\"
  vtx sql \"SELECT variant_get(v, '\\$.user.id', 'int64') FROM 'events/' LIMIT 5\" --format ndjson
  vtx sql \"COPY (SELECT * FROM 'flights.parquet' ORDER BY dest) TO 'sorted.vortex'\"";

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  vtx completions bash > ~/.local/share/bash-completion/completions/vtx
  vtx completions fish > ~/.config/fish/completions/vtx.fish";

/// Convert, print and inspect Vortex files
#[derive(Parser)]
#[command(name = "vtx", bin_name = "vtx", version, after_help = EXAMPLES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Convert between Vortex and Parquet, Arrow IPC, CSV, TSV or NDJSON
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert(Box<Convert>),
    /// Print the rows of a Vortex file
    #[command(after_help = CAT_EXAMPLES)]
    Cat(Cat),
    /// Show what takes the space in a Vortex file
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(Inspect),
    /// Check a Vortex file's checksums, structure and statistics, and exit with 1 on damage
    #[command(after_help = "Example:\n  vtx verify flights.vortex")]
    Verify {
        /// The Vortex file or its URL, or - for standard input
        #[arg(value_hint = ValueHint::FilePath, value_parser = location())]
        file: PathBuf,
    },
    /// Run SQL over Vortex, Parquet and CSV files (in a build with the cargo feature `sql`)
    #[command(after_help = SQL_EXAMPLES)]
    Sql {
        /// The query, or several separated by semicolons; name a file or a folder in single quotes
        query: String,
        /// How to print the rows
        #[arg(long, default_value = "table")]
        format: RowFormat,
    },
    /// Print a completion script for a shell
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct Convert {
    /// The files or URLs to read, one after the other, or - for standard input
    #[arg(value_name = "IN", required = true, value_hint = ValueHint::FilePath, value_parser = location())]
    pub(super) inputs: Vec<PathBuf>,
    /// The file or URL to write, or - for standard output
    #[arg(value_name = "OUT", value_hint = ValueHint::FilePath, value_parser = location())]
    pub(super) output: PathBuf,
    /// The format of IN [default: by its extension, or its first bytes]
    #[arg(long, value_name = "FORMAT")]
    pub(super) from: Option<FileFormat>,
    /// The format of OUT [default: by its extension]
    #[arg(long, value_name = "FORMAT")]
    pub(super) to: Option<FileFormat>,
    /// Replace OUT if it exists
    #[arg(short, long)]
    pub(super) force: bool,
    /// Print neither progress nor the summary
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Make a smaller file that is slower to read
    #[arg(long, help_heading = "Vortex output")]
    pub(super) compact: bool,
    /// Use an edition (core2025.10.0), or the newest of a family (patched, eliasfano, preview)
    #[arg(long = "edition", value_name = "NAME", help_heading = "Vortex output")]
    pub(super) editions: Vec<String>,
    #[command(flatten)]
    pub(super) text: Text,
}

#[derive(Args)]
#[command(next_help_heading = "CSV, TSV and NDJSON")]
pub(super) struct Text {
    /// Store each JSON line whole, in a Variant column of this name
    #[arg(long, value_name = "COLUMN", conflicts_with = "types")]
    pub(super) variant: Option<String>,
    /// Set a column's type: string, bool, int64, float64, decimal(P,S), date, timestamp, variant, ...
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = column_type)]
    pub(super) types: Vec<(String, ColumnType)>,
    /// The character between fields, or tab
    #[arg(long, value_name = "CHAR", value_parser = character)]
    delimiter: Option<u8>,
    /// The character around fields, or none [default: "]
    #[arg(long, value_name = "CHAR", value_parser = quote)]
    quote: Option<Quote>,
    /// A character that escapes a quote within quotes, such as \
    #[arg(long, value_name = "CHAR", value_parser = character)]
    escape: Option<u8>,
    /// The first row holds the column names
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// There is no row of column names
    #[arg(long)]
    no_header: bool,
    /// How many lines precede the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// A spelling of null, in every column; the first is also written
    #[arg(long = "null", value_name = "TEXT", allow_negative_numbers = true)]
    nulls: Vec<String>,
    /// The text encoding of IN, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Whether 1,234 is a thousand (.) or a fraction (,)
    #[arg(long, value_name = "CHAR", value_parser = either([".", ","], [DecimalMark::Point, DecimalMark::Comma]))]
    decimal_mark: Option<DecimalMark>,
    /// Whether 01/02/2024 is in February (dmy) or in January (mdy)
    #[arg(long, value_name = "ORDER", value_parser = either(["dmy", "mdy"], [DateOrder::DayFirst, DateOrder::MonthFirst]))]
    date_order: Option<DateOrder>,
    /// Write CSV that is safe to open in a spreadsheet: no text runs as a formula
    #[arg(long)]
    spreadsheet: bool,
}

impl Text {
    pub(super) fn read_options(&self) -> ReadOptions {
        ReadOptions {
            delimiter: self.delimiter,
            quote: self.quote.map_or(ReadOptions::default().quote, |Quote(quote)| quote),
            escape: self.escape,
            header: (self.header || self.no_header).then_some(self.header),
            skip_lines: self.skip_lines,
            nulls: self.nulls.clone(),
            encoding: self.encoding.clone(),
            decimal_mark: self.decimal_mark,
            date_order: self.date_order,
            types: self.types.clone(),
            variant: self.variant.clone(),
        }
    }

    /// The options that both directions share describe the input if that is CSV, and otherwise the output.
    pub(super) fn write_options(&self, input_is_csv: bool) -> WriteOptions {
        let own = WriteOptions { spreadsheet: self.spreadsheet, ..WriteOptions::default() };
        if input_is_csv {
            return own;
        }
        let null = self.nulls.first().cloned().unwrap_or_default();
        WriteOptions { delimiter: self.delimiter, no_header: self.no_header, null, ..own }
    }
}

#[derive(Args)]
pub(super) struct Cat {
    /// The Vortex file or its URL, or - for standard input
    #[arg(value_hint = ValueHint::FilePath, value_parser = location())]
    pub(super) file: PathBuf,
    /// Names or SQL expressions, separated by commas
    #[arg(short, long, value_name = "A,B")]
    pub(super) columns: Option<String>,
    /// Keep the rows for which a SQL expression is true
    #[arg(short = 'w', long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    pub(super) filter: Option<String>,
    /// Row numbers from 0, in any order
    #[arg(short, long, value_name = "7,3", value_delimiter = ',')]
    pub(super) rows: Option<Vec<u64>>,
    /// Stop after N rows
    #[arg(short = 'n', long, value_name = "N")]
    pub(super) limit: Option<u64>,
    /// How to print the rows
    #[arg(long, default_value = "table")]
    pub(super) format: RowFormat,
}

#[derive(Args)]
pub(super) struct Inspect {
    /// The Vortex file or its URL, or - for standard input
    #[arg(value_hint = ValueHint::FilePath, value_parser = location())]
    pub(super) file: PathBuf,
    /// Print the encoding tree of every chunk, with its storage and compute efficiency
    #[arg(long, conflicts_with = "json")]
    pub(super) tree: bool,
    /// Print JSON, for scripts
    #[arg(long)]
    pub(super) json: bool,
    /// Write a self-contained page with a picture of the file's layout, or - for standard output
    #[arg(long, value_name = "OUT", value_hint = ValueHint::FilePath, value_parser = location())]
    pub(super) html: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum FileFormat {
    Vortex,
    Parquet,
    #[value(aliases = ["ipc", "feather"])]
    Arrow,
    #[value(alias = "arrows")]
    ArrowStream,
    Csv,
    Tsv,
    #[value(aliases = ["jsonl", "json"])]
    Ndjson,
}

impl FileFormat {
    pub(super) fn kind(self) -> Kind {
        Kind::Other(match self {
            Self::Vortex => return Kind::Vortex,
            Self::Parquet => Format::Parquet,
            Self::Arrow => Format::Arrow,
            Self::ArrowStream => Format::ArrowStream,
            Self::Csv => Format::Csv,
            Self::Tsv => Format::Tsv,
            Self::Ndjson => Format::Ndjson,
        })
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum RowFormat {
    Table,
    Csv,
    Tsv,
    #[value(aliases = ["jsonl", "json"])]
    Ndjson,
}

#[derive(Clone, Copy)]
struct Quote(Option<u8>);

fn location() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|given| crate::location::normalize(&given).map(PathBuf::from))
}

fn quote(text: &str) -> Result<Quote, String> {
    Ok(Quote(if text == "none" { None } else { Some(character(text)?) }))
}

fn character(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'\n' | b'\r') => Ok(byte),
        _ => Err("expected one ASCII character".into()),
    }
}

fn column_type(text: &str) -> Result<(String, ColumnType), String> {
    let (column, name) = text.rsplit_once('=').ok_or("expected COLUMN=TYPE")?;
    Ok((column.into(), name.parse()?))
}

fn either<T: Copy + Send + Sync + 'static>(
    names: [&'static str; 2],
    values: [T; 2],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).map(move |name| values[usize::from(name == names[1])])
}
