//! Reading one JSON object a line: top-level keys become columns, and Variant holds what has no one type.

mod build;
mod cursor;
mod shape;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use self::build::Record;
use self::cursor::{Cursor, Fault};
use self::shape::{Keys, Shape};
use crate::blocks::{BLOCK_BYTES, Block, Blocks};
use crate::reader::{Source, batch};
use crate::variant::{self, VariantBuilder};
use crate::{Batches, ColumnType, Error, Input, ReadOptions, Result, parallel};

const MAX_COLUMNS: usize = 20_000;
/// The most values in a batch. Short lines with many different keys would otherwise be mostly nulls, without end.
const MAX_BATCH_VALUES: usize = 4 << 20;

#[derive(Clone)]
pub(crate) struct Ndjson {
    inputs: Vec<Input>,
    options: Arc<ReadOptions>,
    columns: Arc<Keys>,
    schema: SchemaRef,
}

impl Ndjson {
    pub(crate) fn open(inputs: &[Input], options: &ReadOptions) -> Self {
        let schema = Schema::new(Vec::from_iter(options.variant.as_deref().map(variant::field))).into();
        Self { inputs: inputs.into(), options: options.clone().into(), columns: Arc::default(), schema }
    }

    /// Runs `work` on the first `limit` blocks, in parallel. Each has at most `max_lines` lines.
    fn map<T: Send + 'static>(
        &self,
        limit: usize,
        max_lines: usize,
        work: fn(&Self, &Block) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let cut = move |bytes: &[u8]| {
            let mut ends = memchr::memchr_iter(b'\n', bytes);
            let last =
                if ends.clone().count() > max_lines { ends.nth(max_lines - 1) } else { ends.next_back() };
            last.map_or(0, |last| last + 1)
        };
        let (this, options) = (self.clone(), self.options.clone());
        let open = move |input| Blocks::new(&input, options.encoding.as_deref(), 0, BLOCK_BYTES, cut);
        let blocks = parallel::chain(self.inputs.clone(), open).take(limit);
        parallel::map(rayon::current_num_threads(), blocks, move |block| work(&this, &block))
    }

    fn observe(&self, block: &Block) -> Result<Keys> {
        let mut columns = Keys::default();
        for_each_object(block, |cursor, _| {
            columns.observe(cursor, 0)?;
            if columns.names.len() > MAX_COLUMNS { Err(Fault::Other(too_many_keys())) } else { Ok(()) }
        })?;
        Ok(columns)
    }

    fn parse(&self, block: &Block) -> Result<RecordBatch> {
        let mut record = Record::new(&self.columns, block.lines);
        let starts = for_each_object(block, |cursor, row| record.append(cursor, row))?;
        let columns = record.finish(self.schema.fields(), starts.len());
        let columns =
            columns.map_err(|(row, message)| block.fault(starts.get(row).copied().unwrap_or(0), message))?;
        batch(&self.schema, columns, starts.len())
    }

    fn parse_whole(&self, block: &Block) -> Result<RecordBatch> {
        let mut column = VariantBuilder::new();
        for (start, line) in lines(block.text()?) {
            column.append_json(line).map_err(|error| block.fault(start, error))?;
        }
        let rows = column.len();
        batch(&self.schema, vec![column.finish()], rows)
    }
}

fn too_many_keys() -> String {
    format!("there are more than {MAX_COLUMNS} different keys; --variant stores each line whole")
}

/// The lines that are not blank, and where they start.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).filter_map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        Some((start, &text[start..end])).filter(|(_, line)| !line.trim_ascii_start().is_empty())
    })
}

/// Has `read` consume the object on each line, given its row. Returns where the lines start.
fn for_each_object(
    block: &Block,
    mut read: impl FnMut(&mut Cursor, usize) -> Result<(), Fault>,
) -> Result<Vec<usize>> {
    let mut starts = Vec::with_capacity(block.lines);
    let mut cursor = Cursor::new();
    let text = block.text()?;
    for (start, line) in lines(text) {
        cursor.restart(&text[start..], line.len());
        let outcome = match cursor.peek() {
            b'{' => read(&mut cursor, starts.len()).and_then(|()| cursor.end()),
            b'[' if block.is_first && starts.is_empty() => Err(Fault::Other(
                "this is a JSON array, not one object a line; split it with jq -c '.[]', or pass --variant"
                    .into(),
            )),
            _ => Err(Fault::Other(
                "each line must hold one JSON object; --variant stores any JSON value".into(),
            )),
        };
        outcome.map_err(|fault| match fault {
            Fault::Misfit => Error::Misfit,
            Fault::Other(message) => block.fault(start, message),
            Fault::Syntax => block.fault(start, cursor.explain()),
        })?;
        starts.push(start);
    }
    Ok(starts)
}

impl Source for Ndjson {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn batches(&self) -> Batches {
        let parse = if self.options.variant.is_some() { Self::parse_whole } else { Self::parse };
        Box::new(self.map(usize::MAX, (MAX_BATCH_VALUES / self.columns.leaves().max(1)).max(1), parse))
    }

    fn infer(&mut self, blocks: usize) -> Result<()> {
        if self.options.variant.is_some() {
            return Ok(());
        }
        let mut columns = Keys::default();
        for more in self.map(blocks, usize::MAX, Self::observe) {
            columns.merge(more?);
            columns.shapes.iter_mut().for_each(Shape::bound);
            if columns.names.len() > MAX_COLUMNS {
                return Err(Error::Invalid(too_many_keys()));
            }
        }
        // A sample that lacks a named column, or has only empty objects in one, says too little.
        let named = self.options.check_type_names(&columns.names);
        if blocks < usize::MAX && (named.is_err() || columns.shapes.iter().any(Shape::has_empty_object)) {
            return self.infer(usize::MAX);
        }
        named?;
        for (name, shape) in columns.names.iter().zip(&mut columns.shapes) {
            match self.options.type_of(name) {
                Some(ColumnType::Arrow(data_type)) => *shape = Shape::Cast(data_type.clone()),
                Some(ColumnType::Variant) => *shape = Shape::Mixed,
                None if shape.has_empty_object() => *shape = Shape::Mixed,
                None => {}
            }
        }
        self.schema = Schema::new(columns.fields()).into();
        self.columns = columns.into();
        Ok(())
    }
}
