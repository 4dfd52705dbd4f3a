//! `vtx cat`

use arrow_schema::SchemaRef;
use vortex_array::expr::parse_projection;
use vtx_formats::{Batches, Format, WriteOptions};

use super::args::{Cat, RowFormat};
use super::failure::{Failure, Result};
use super::files::{Output, Vortex};
use crate::{File, Scan};

/// On a terminal, a longer value is cut short unless it is the only column.
const MAX_CELL_WIDTH: usize = 60;

pub(super) fn run(args: &Cat) -> Result<()> {
    let filter = args.filter.as_deref().map(str::parse).transpose();
    let filter = filter.map_err(|error| Failure::Usage(format!("--where: {error}")))?;
    let vortex = Vortex::at(&args.file)?;
    let mut scan = match &args.columns {
        Some(columns) => project(&vortex.file, columns)?,
        None => vortex.file.scan(),
    };
    if let Some(filter) = filter {
        scan = scan.filter(filter);
    }
    if let Some(rows) = &args.rows {
        scan = scan.take(rows.iter().copied());
    }
    if let Some(limit) = args.limit {
        scan = scan.limit(limit);
    }
    let schema = scan.schema().map_err(|error| vortex.blame(error))?;
    print(schema, vortex.read(&scan)?, args.format)
}

/// Writes rows to standard output.
pub(super) fn print(schema: SchemaRef, batches: Batches, format: RowFormat) -> Result<()> {
    let mut out = Output::standard();
    let format = match format {
        RowFormat::Csv => Format::Csv,
        RowFormat::Tsv => Format::Tsv,
        RowFormat::Ndjson => Format::Ndjson,
        RowFormat::Table => {
            let max_width = (out.is_terminal() && schema.fields().len() > 1).then_some(MAX_CELL_WIDTH);
            return Ok(vtx_formats::write_table(&schema, batches, &mut out, max_width)?);
        }
    };
    Ok(vtx_formats::write(format, schema, batches, &mut out, &WriteOptions::default())?)
}

/// Names are taken as they are, so that those with spaces or dots need no quotes. Anything else is SQL.
fn project(file: &File, columns: &str) -> Result<Scan> {
    let names = columns.split(',').map(str::trim);
    if names.clone().all(|name| file.schema().fields().find(name).is_some()) {
        return Ok(file.scan().columns(names));
    }
    match parse_projection(columns) {
        Ok(items) => Ok(file.scan().project(items)),
        // The scan will say which name is unknown.
        Err(_) if !columns.contains(['(', '\'', '"']) => Ok(file.scan().columns(names)),
        Err(error) => Err(Failure::Usage(format!("--columns: {error}"))),
    }
}
