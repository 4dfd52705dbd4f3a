//! `vtx convert`

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use vtx_formats::{Batches, Compression, Format, Input, Reader, common_schema, relabel, type_name};

use super::args::{Convert, FileFormat};
use super::failure::{Failure, Result};
use super::files::{self, Output, Vortex};
use super::progress;
use super::text::{Cell, count, grid, size, tell};
use crate::{Metadata, WriteOptions, Writer};

/// The most columns, and the most notes, that the summary lists.
const MAX_LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Vortex,
    Other(Format),
}

impl Kind {
    pub(super) fn of_path(path: &Path) -> Option<Self> {
        // Without a URL's query.
        let path = &PathBuf::from(crate::location::name(path));
        let is_vortex = |extension| {
            ["vortex", "vtx"].iter().any(|ours| std::ffi::OsStr::eq_ignore_ascii_case(extension, ours))
        };
        if path.extension().is_some_and(is_vortex) {
            Some(Self::Vortex)
        } else {
            Format::of_path(path).map(Self::Other)
        }
    }

    fn of_input(input: &Input, path: &Path, given: Option<FileFormat>) -> Result<Self> {
        if let Some(kind) = given.map(FileFormat::kind).or(Self::of_path(path)) {
            return Ok(kind);
        }
        let head = input.head(8)?;
        let kind = if head.starts_with(b"VTXF") {
            Some(Self::Vortex)
        } else {
            Format::of_bytes(&head).map(Self::Other)
        };
        kind.ok_or_else(|| {
            Failure::Usage(format!("{}: cannot tell its format; name it with --from", input.name()))
        })
    }

    fn is_text(self) -> bool {
        matches!(self, Self::Other(format) if format.is_text())
    }

    fn is_csv(self) -> bool {
        matches!(self, Self::Other(Format::Csv | Format::Tsv))
    }
}

/// Some of the inputs. Neighbours of one format share a reader, and so their inferred types.
enum Part {
    /// Opened only while it is read, so that there may be more inputs than file descriptors.
    Vortex(Input, SchemaRef),
    Other(String, Reader),
}

struct Job<'a> {
    args: &'a Convert,
    inputs: Vec<(Input, Kind)>,
    target: Kind,
    compression: Option<Compression>,
    /// The bytes of Vortex inputs whose rows have been read.
    scanned: AtomicU64,
}

/// What a conversion did.
struct Summary {
    schema: SchemaRef,
    rows: u64,
    bytes: u64,
    notes: Vec<String>,
}

pub(super) fn run(args: &Convert) -> Result<()> {
    let start = Instant::now();
    let job = Job::new(args)?;
    let size = job.inputs.iter().map(|(input, _)| input.size()).sum();
    let position = || {
        job.scanned.load(Ordering::Relaxed)
            + job.inputs.iter().map(|(input, _)| input.progress()).sum::<u64>()
    };
    let is_shown = !args.quiet && !prints_to_terminal(args);
    let summary = if is_shown { progress::watch(size, position, || job.convert()) } else { job.convert() };
    let summary = summary.map_err(|failure| failure.writing(&Output::name(&args.output)))?;
    if !args.quiet {
        job.report(&summary, size, start.elapsed());
    }
    Ok(())
}

impl<'a> Job<'a> {
    fn new(args: &'a Convert) -> Result<Self> {
        let usage = |message: &str| Err(Failure::Usage(message.into()));
        let Some(target) = args.to.map(FileFormat::kind).or(Kind::of_path(&args.output)) else {
            return usage(&format!(
                "{}: cannot tell its format; name it with --to",
                Output::name(&args.output)
            ));
        };
        let compression = Compression::of_path(&args.output);
        if compression.is_some() && !target.is_text() {
            return usage("only CSV, TSV and NDJSON are written as .gz or .zst");
        }
        if target != Kind::Vortex && (args.compact || !args.editions.is_empty()) {
            return usage("--compact and --edition apply only to Vortex output");
        }
        crate::registry().editions(&args.editions).map_err(|error| Failure::Usage(error.to_string()))?;
        if prints_to_terminal(args) && !target.is_text() {
            return usage("standard output is a terminal, and the format is not text");
        }
        if args.inputs.iter().filter(|path| files::is_standard(path)).count() > 1 {
            return usage("standard input can be read only once");
        }
        refuse_to_replace(args)?;
        let inputs = args.inputs.iter().map(|path| {
            let input = files::input(path)?;
            Kind::of_input(&input, path, args.from).map(|kind| (input, kind))
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        if args.text.variant.is_some() && inputs.iter().any(|&(_, kind)| kind != Kind::Other(Format::Ndjson))
        {
            return usage("--variant applies only to NDJSON input");
        }
        if !args.text.types.is_empty() && !inputs.iter().any(|(_, kind)| kind.is_text()) {
            return usage("--type applies only to CSV, TSV and NDJSON input");
        }
        Ok(Self { args, inputs, target, compression, scanned: 0.into() })
    }

    fn convert(&self) -> Result<Summary> {
        let (mut parts, mut metadata) = (Vec::new(), Metadata::new());
        for group in self.inputs.chunk_by(|(_, a), (_, b)| a == b && *a != Kind::Vortex) {
            let inputs: Vec<_> = group.iter().map(|(input, _)| input.clone()).collect();
            parts.push(match group[0].1 {
                Kind::Vortex => {
                    let file = Vortex::open(&inputs[0])?.file;
                    metadata.extend(file.metadata().clone());
                    Part::Vortex(inputs[0].clone(), file.schema().clone())
                }
                Kind::Other(format) => Part::Other(
                    inputs[0].name().into(),
                    Reader::open(&inputs, format, &self.args.text.read_options())?,
                ),
            });
        }
        // What went down a pipe cannot be taken back, and other parts are compared with the final types.
        let is_pipe = files::is_standard(&self.args.output)
            || self.args.output.metadata().is_ok_and(|old| !old.is_file());
        if is_pipe || parts.len() > 1 {
            readers(&mut parts).try_for_each(Reader::settle)?;
        }
        loop {
            let written = self.write(&parts, &metadata);
            let has_widened = match readers(&mut parts).next() {
                Some(reader) if written.is_err() => reader.widen()?,
                _ => false,
            };
            if !has_widened {
                let notes = readers(&mut parts).flat_map(|reader| reader.notes()).collect();
                return written.map(|summary| Summary { notes, ..summary });
            }
        }
    }

    fn write(&self, parts: &[Part], metadata: &Metadata) -> Result<Summary> {
        let schema = common_schema(parts.iter().map(|part| match part {
            Part::Vortex(input, schema) => (input.name(), schema.clone()),
            Part::Other(name, reader) => (name.as_str(), reader.schema()),
        }))?;
        let mut rows = 0;
        let mut batches = parts.iter().flat_map(|part| self.read(part)).map(|batch| {
            let batch = relabel(batch?, &schema)?;
            rows += batch.num_rows() as u64;
            Ok(batch)
        });
        let mut out = Output::create(&self.args.output)?;
        match self.target {
            Kind::Vortex => {
                let (compact, editions) = (self.args.compact, self.args.editions.clone());
                let options = WriteOptions { compact, editions, metadata: metadata.clone() };
                let mut writer = Writer::new(out, schema.clone(), crate::registry(), &options)?;
                batches
                    .try_for_each(|batch: vtx_formats::Result<_>| Ok::<_, Failure>(writer.write(&batch?)?))?;
                (out, _) = writer.finish()?;
            }
            Kind::Other(format) => {
                let options = self.args.text.write_options(self.inputs.iter().any(|(_, kind)| kind.is_csv()));
                let write = |out: &mut (dyn Write + Send)| {
                    vtx_formats::write(format, schema.clone(), batches, out, &options)
                };
                match self.compression {
                    Some(compression) => compression.compress(&mut out, write),
                    None => write(&mut out),
                }?;
            }
        }
        refuse_to_replace(self.args)?;
        Ok(Summary { bytes: out.commit()?, schema, rows, notes: Vec::new() })
    }

    fn read(&self, part: &Part) -> Box<dyn Iterator<Item = vtx_formats::Result<RecordBatch>> + '_> {
        let input = match part {
            Part::Other(_, reader) => return reader.batches(),
            Part::Vortex(input, _) => input,
        };
        let open = || -> vtx_formats::Result<(Batches, f64)> {
            let vortex = Vortex::open(input)?;
            Ok((vortex.read(&vortex.file.scan())?, input.size() as f64 / vortex.file.len() as f64))
        };
        match open() {
            Ok((batches, row_bytes)) => Box::new(batches.inspect(move |batch| {
                let rows = batch.as_ref().map_or(0, RecordBatch::num_rows);
                self.scanned.fetch_add((rows as f64 * row_bytes) as u64, Ordering::Relaxed);
            })),
            Err(error) => Box::new([Err(error)].into_iter()),
        }
    }

    fn report(&self, summary: &Summary, input_bytes: u64, time: Duration) {
        let from = match &self.inputs[..] {
            [(only, _)] => only.name().into(),
            inputs => count(inputs.len() as u64, "file"),
        };
        tell(&format!(
            "{from} ({}) -> {} ({}): {}, {}, in {:.3} s",
            size(input_bytes),
            Output::name(&self.args.output),
            size(summary.bytes),
            count(summary.rows, "row"),
            count(summary.schema.fields().len() as u64, "column"),
            time.as_secs_f64(),
        ));
        if self.inputs.iter().any(|(_, kind)| kind.is_text()) {
            list(type_lines(&summary.schema));
        }
        list(summary.notes.iter().map(|note| format!("note: {note}")).collect());
    }
}

fn readers(parts: &mut [Part]) -> impl Iterator<Item = &mut Reader> {
    parts.iter_mut().filter_map(|part| if let Part::Other(_, reader) = part { Some(reader) } else { None })
}

fn prints_to_terminal(args: &Convert) -> bool {
    files::is_standard(&args.output) && std::io::stdout().is_terminal()
}

fn refuse_to_replace(args: &Convert) -> Result<()> {
    let name = Output::name(&args.output);
    if !args.force
        && files::would_replace(&args.output).map_err(|error| Failure::from(error).writing(&name))?
    {
        return Err(Failure::Failed(format!("{name} exists; pass --force to replace it")));
    }
    Ok(())
}

fn type_lines(schema: &Schema) -> Vec<String> {
    let rows = schema.fields().iter().map(|field| [String::new(), field.name().clone(), type_name(field)]);
    grid([Cell::Right, Cell::Left(40), Cell::Left(120)], rows)
}

fn list(lines: Vec<String>) {
    lines.iter().take(MAX_LISTED).for_each(|line| tell(line));
    if lines.len() > MAX_LISTED {
        tell(&format!("  and {} more", lines.len() - MAX_LISTED));
    }
}
