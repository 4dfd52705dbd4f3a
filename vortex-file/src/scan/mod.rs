//! Scans: which rows and columns to read.

mod batches;
mod hint;
mod plan;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use vortex_array::arrow::holds;
use vortex_array::expr::{Bound, Expr, col};
use vortex_array::{Error, Result, ensure};

pub use self::batches::Batches;
pub use self::hint::Hint;
use self::plan::Plan;
pub(crate) use self::plan::chunk_starts;
use crate::File;

/// What to read from a file. Nothing is read until [`Self::batches`] is, and a scan can run any number of times.
#[derive(Clone, Debug)]
pub struct Scan {
    file: File,
    projection: Option<Vec<(String, Expr)>>,
    filter: Option<Expr>,
    hints: Vec<Hint>,
    selection: Selection,
    limit: u64,
    prunes: bool,
    types: Option<Vec<DataType>>,
    uses_threads: bool,
}

#[derive(Clone, Debug)]
enum Selection {
    Range(Range<u64>),
    Indices(Arc<[u64]>),
}

impl Scan {
    pub(crate) fn new(file: File) -> Self {
        Self {
            selection: Selection::Range(0..file.len()),
            file,
            projection: None,
            filter: None,
            hints: Vec::new(),
            limit: u64::MAX,
            prunes: true,
            types: None,
            uses_threads: true,
        }
    }

    /// Reads only these columns, in this order.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.project(names.into_iter().map(Into::into).map(|name: String| (name.clone(), col(name))))
    }

    /// Reads these expressions, each under its name.
    pub fn project(self, columns: impl IntoIterator<Item = (String, Expr)>) -> Self {
        Self { projection: Some(columns.into_iter().collect()), ..self }
    }

    /// Keeps the rows at which `condition` is true, and any earlier filter is.
    pub fn filter(self, condition: Expr) -> Self {
        Self {
            filter: Some(self.filter.into_iter().fold(condition, |condition, earlier| earlier & condition)),
            ..self
        }
    }

    /// Lets the scan leave out rows at which `hint` is not true. It does so where a sample shows that most would go.
    pub fn hint(mut self, hint: Hint) -> Self {
        self.hints.push(hint);
        self
    }

    /// Reads only this range of the file's rows.
    pub fn range(self, rows: Range<u64>) -> Self {
        Self { selection: Selection::Range(rows), ..self }
    }

    /// Reads only these rows of the file, in this order, repeats included.
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { selection: Selection::Indices(rows.into_iter().collect()), ..self }
    }

    /// Stops after this many rows.
    pub fn limit(self, rows: u64) -> Self {
        Self { limit: rows, ..self }
    }

    /// Whether to skip rows by statistics, as scans do by default. It never changes an answer.
    pub fn pruning(self, prunes: bool) -> Self {
        Self { prunes, ..self }
    }

    /// Returns the columns as these Arrow types, one for each, at no cost. Each must be stored as its column's own
    /// type is: `Utf8View` may stand for `Utf8`, but not `Int64` for `Int32`.
    pub fn types(self, types: impl IntoIterator<Item = DataType>) -> Self {
        Self { types: Some(types.into_iter().collect()), ..self }
    }

    /// Whether to decode on the thread pool, as scans do by default. An engine that runs a scan on each of its own
    /// threads turns this off. A remote file is read by the pool regardless.
    pub fn threads(self, uses_threads: bool) -> Self {
        Self { uses_threads, ..self }
    }

    /// Checks the columns, the filter and the rows, and gives the schema of the result. Reads nothing.
    pub fn schema(&self) -> Result<SchemaRef> {
        self.plan().map(|plan| plan.schema)
    }

    /// Starts the scan.
    pub fn batches(&self) -> Result<Batches> {
        let mut plan = self.plan()?;
        if self.prunes {
            plan.prune()?;
        }
        Batches::new(plan, self)
    }

    /// Runs the scan to its end.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        let mut batches = self.batches()?;
        std::iter::from_fn(|| batches.next_batch().transpose()).collect()
    }

    fn plan(&self) -> Result<Plan> {
        let (opened, len) = (&self.file.0, self.file.len());
        let last = match &self.selection {
            Selection::Range(rows) => {
                ensure!(rows.start <= rows.end, Invalid, "the range {rows:?} runs backwards");
                rows.end.checked_sub(1)
            }
            Selection::Indices(rows) => rows.iter().copied().find(|&row| row >= len),
        };
        last.filter(|&last| last >= len).map_or(Ok(()), |index| Err(Error::OutOfBounds { index, len }))?;
        let filter = self
            .filter
            .as_ref()
            .map(|filter| opened.root.bind_condition(filter, &opened.registry))
            .transpose()?;
        let own = self.file.schema();
        let mut columns = match &self.projection {
            None => (0..own.fields().len()).map(|index| opened.root.field_at(index)).collect(),
            Some(items) => (items.iter())
                .map(|(name, expr)| {
                    let column = opened.root.bind(expr, &opened.registry)?;
                    Ok(Bound { field: Field::clone(&column.field).with_name(name).into(), ..column })
                })
                .collect::<Result<Vec<_>>>(),
        }?;
        if let Some(types) = &self.types {
            ensure!(
                types.len() == columns.len(),
                Invalid,
                "{} types for {} columns",
                types.len(),
                columns.len()
            );
            columns.iter_mut().zip(types).try_for_each(|(column, wanted)| retype(column, wanted))?;
        }
        let schema = match (&self.projection, &self.types) {
            (None, None) => own.clone(),
            _ => {
                let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
                Schema::new_with_metadata(fields, own.metadata.clone()).into()
            }
        };
        let hints = self.hints.iter().map(|hint| hint.bind(opened)).collect::<Result<_>>()?;
        Ok(Plan::new(self.file.clone(), columns, filter, hints, schema))
    }
}

fn retype(column: &mut Bound, wanted: &DataType) -> Result<()> {
    let (name, own) = (column.field.name(), column.field.data_type());
    if own != wanted {
        let field = Field::clone(&column.field).with_data_type(wanted.clone());
        ensure!(
            holds(&column.dtype, &field),
            Invalid,
            "column '{name}' of type {own} cannot be read as {wanted}"
        );
        column.field = field.into();
    }
    Ok(())
}
