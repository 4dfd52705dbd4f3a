//! One table from one or more inputs of a format.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};

use crate::csv::Csv;
use crate::ndjson::Ndjson;
use crate::parallel::{self, guarded};
use crate::{Batches, Error, Format, Input, ReadOptions, Result, ipc, parquet, type_name};

/// A table in some format, which can be read more than once.
pub(crate) trait Source: Send {
    fn schema(&self) -> SchemaRef;

    /// For a text format, one batch a block of text.
    fn batches(&self) -> Batches;

    /// Chooses the types again, from the first `blocks` blocks of text.
    fn infer(&mut self, _blocks: usize) -> Result<()> {
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Reads a table as record batches, in bounded memory.
///
/// The types of a text format come from a sample, and every later value is checked against them, so that most
/// files are read once. A value that does not fit ends the batches with [`Error::Misfit`]: call
/// [`Reader::widen`] and start again. A consumer that cannot start again calls [`Reader::settle`] first.
pub struct Reader {
    inputs: Vec<Input>,
    source: Box<dyn Source>,
    /// How many blocks the types were inferred from.
    sampled: usize,
    /// How many blocks it took to meet a misfit, or zero.
    misfit: Arc<AtomicUsize>,
}

impl Reader {
    /// Opens `inputs`, which are read one after the other and must have the same columns. NDJSON inputs may
    /// differ in their keys.
    pub fn open(inputs: &[Input], format: Format, options: &ReadOptions) -> Result<Self> {
        let mut source: Box<dyn Source> = match format {
            Format::Parquet => Box::new(Typed::open(inputs, parquet::read)?),
            Format::Arrow | Format::ArrowStream => Box::new(Typed::open(inputs, ipc::read)?),
            Format::Csv => Box::new(Csv::open(inputs, options.delimiter, options)?),
            Format::Tsv => Box::new(Csv::open(inputs, options.delimiter.or(Some(b'\t')), options)?),
            Format::Ndjson => Box::new(Ndjson::open(inputs, options)),
        };
        source.infer(1)?;
        Ok(Self { inputs: inputs.into(), source, sampled: 1, misfit: Arc::default() })
    }

    /// The columns and their types.
    pub fn schema(&self) -> SchemaRef {
        self.source.schema()
    }

    /// The rows, from the start.
    pub fn batches(&self) -> Batches {
        self.inputs.iter().for_each(Input::rewind);
        let misfit = self.misfit.clone();
        Box::new(self.source.batches().zip(1..).map(move |(batch, blocks)| {
            if matches!(batch, Err(Error::Misfit)) {
                misfit.store(blocks, Ordering::Relaxed);
            }
            batch
        }))
    }

    /// If the batches ended with [`Error::Misfit`], chooses wider types and returns true.
    pub fn widen(&mut self) -> Result<bool> {
        let blocks = self.misfit.swap(0, Ordering::Relaxed);
        if blocks <= self.sampled {
            return Ok(false);
        }
        // The sample grows geometrically, so all the false starts together cost little more than one pass.
        self.infer(blocks.saturating_mul(16))?;
        Ok(true)
    }

    /// Chooses the types from all of the input, so that every value fits.
    pub fn settle(&mut self) -> Result<()> {
        self.infer(usize::MAX)
    }

    /// What was detected or left alone that a user should know, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        self.source.notes()
    }

    fn infer(&mut self, blocks: usize) -> Result<()> {
        self.inputs.iter().for_each(Input::rewind);
        self.sampled = blocks;
        self.source.infer(blocks)
    }
}

/// The schema of the named tables put one after the other. Their columns may differ only in nullability.
pub fn common_schema<'a>(tables: impl IntoIterator<Item = (&'a str, SchemaRef)>) -> Result<SchemaRef> {
    let mut tables = tables.into_iter();
    let (first, schema) = tables.next().ok_or_else(|| Error::invalid("there is no input"))?;
    let mut fields: Vec<_> = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
    for (name, other) in tables {
        let differs = |what| Error::Invalid(format!("{name}: it has {what}"));
        if other.fields().len() != fields.len() {
            return Err(differs(format!(
                "{} columns, but {first} has {}",
                other.fields().len(),
                fields.len()
            )));
        }
        for (field, other) in fields.iter_mut().zip(other.fields()) {
            if field.name() != other.name() {
                return Err(differs(format!(
                    "column {:?} where {first} has {:?}",
                    other.name(),
                    field.name()
                )));
            }
            if field.data_type() != other.data_type()
                || field.extension_type_name() != other.extension_type_name()
            {
                let mut names = [type_name(other), type_name(field)];
                if names[0] == names[1] {
                    names = [other.data_type().to_string(), field.data_type().to_string()];
                }
                let [theirs, ours] = names;
                return Err(differs(format!(
                    "{theirs} in column {:?}, but {first} has {ours}",
                    field.name()
                )));
            }
            field.set_nullable(field.is_nullable() || other.is_nullable());
        }
    }
    Ok(Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// The same rows under the schema that [`common_schema`] gave.
pub fn relabel(rows: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, len) = rows.into_parts();
    batch(schema, columns, len)
}

/// A batch that keeps its row count even without columns.
pub(crate) fn batch(
    schema: &SchemaRef,
    columns: Vec<arrow_array::ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

type Open = fn(&Input) -> Result<(SchemaRef, Batches)>;

/// Inputs that carry their own types.
struct Typed {
    inputs: Vec<Input>,
    schema: SchemaRef,
    open: Open,
}

impl Typed {
    fn open(inputs: &[Input], open: Open) -> Result<Self> {
        let schemas = inputs.iter().map(|input| match guarded(|| open(input)) {
            Ok((schema, _)) => Ok((input.name(), schema)),
            Err(error) => Err(input.error(error)),
        });
        let schema = common_schema(schemas.collect::<Result<Vec<_>>>()?)?;
        Ok(Self { inputs: inputs.into(), schema, open })
    }
}

impl Source for Typed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn batches(&self) -> Batches {
        let (open, schema) = (self.open, self.schema.clone());
        let batches = parallel::chain(self.inputs.clone(), move |input| {
            let (_, mut batches) = open(&input).map_err(|error| input.error(error))?;
            let next = move || {
                guarded(|| batches.next().transpose()).map_err(|error| input.error(error)).transpose()
            };
            Ok(std::iter::from_fn(next))
        });
        Box::new(parallel::map(1, batches, move |read| relabel(read, &schema)))
    }
}
