//! Scans of one file, or of several as one table.

use std::collections::VecDeque;

use arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader, StructArray};
use arrow_schema::{ArrowError, SchemaRef};
use arrow_select::interleave::interleave;
use pyo3::prelude::*;
use vtx::{Batches, Error, Result, Scan};

use crate::array::row_numbers;
use crate::capsules::{Capsule, export_array, export_schema, export_stream};
use crate::expr::expression;
use crate::file::PyFile;
use crate::work::{Caller, caught, detached, exception, guarded};

/// How many rows a take from several files gathers into one batch.
const GATHERED_ROWS: usize = 1 << 16;

/// One step of a scan.
#[derive(Clone)]
enum Step {
    Read(Scan),
    /// Takes from several files, and for each row of the result which take it comes from.
    Gather(Vec<Scan>, Vec<usize>),
}

/// What to read. It can be run any number of times.
#[pyclass(frozen, name = "Scan", module = "vtx._native")]
pub struct PyScan {
    schema: SchemaRef,
    steps: Vec<Step>,
    limit: u64,
}

/// The steps that take `rows` from files whose rows start at `starts`.
fn takes(scans: &[Scan], starts: &[u64], rows: Vec<u64>) -> Vec<Step> {
    if let [scan] = scans {
        return vec![Step::Read(scan.clone().take(rows))];
    }
    let gather = |rows: &[u64]| {
        let mut wanted = vec![Vec::new(); scans.len()];
        let sources = rows.iter().map(|&row| {
            let file = starts.partition_point(|&start| start <= row) - 1;
            wanted[file].push(row - starts[file]);
            file
        });
        let sources = sources.collect();
        Step::Gather(scans.iter().zip(wanted).map(|(scan, rows)| scan.clone().take(rows)).collect(), sources)
    };
    rows.chunks(GATHERED_ROWS).map(gather).collect()
}

#[pymethods]
impl PyScan {
    #[new]
    fn new(
        files: Vec<PyRef<PyFile>>,
        columns: Option<Vec<(String, Bound<PyAny>)>>,
        filter: Option<Bound<PyAny>>,
        limit: Option<u64>,
        range: Option<(u64, u64)>,
        rows: Option<Bound<PyAny>>,
    ) -> PyResult<Self> {
        let named = |(name, node)| Ok((name, expression(&node)?));
        let columns =
            columns.map(|all| all.into_iter().map(named).collect::<PyResult<Vec<_>>>()).transpose()?;
        let filter = filter.as_ref().map(expression).transpose()?;
        let (mut scans, mut starts, mut len) = (Vec::new(), Vec::new(), 0u64);
        for file in &files {
            let scan = columns.iter().cloned().fold(file.0.scan(), Scan::project);
            scans.push(filter.iter().cloned().fold(scan, Scan::filter));
            starts.push(len);
            len = len.saturating_add(file.0.len());
        }
        let rows = rows.map(|rows| row_numbers(&rows, len)).transpose()?;
        guarded(|| {
            let (first, end) = range.unwrap_or((0, len));
            if end > len {
                return Err(Error::OutOfBounds { index: end - 1, len });
            }
            let read = |((scan, start), file): ((&Scan, &u64), &PyRef<PyFile>)| {
                let within = |row: u64| row.saturating_sub(*start).min(file.0.len());
                Step::Read(scan.clone().range(within(first.min(end))..within(end)))
            };
            let steps = match rows {
                Some(rows) => takes(&scans, &starts, rows),
                None => scans.iter().zip(&starts).zip(&files).map(read).collect(),
            };
            Ok(Self { schema: scans[0].schema()?, steps, limit: limit.unwrap_or(u64::MAX) })
        })
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        export_schema(py, &self.schema)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        export_stream(py, Stream { run: self.__iter__(), failure: None })
    }

    fn __iter__(&self) -> Run {
        Run {
            schema: self.schema.clone(),
            steps: self.steps.iter().cloned().collect(),
            current: None,
            remaining: self.limit,
            caller: Caller::current(),
        }
    }
}

/// A running scan.
#[pyclass(module = "vtx._native")]
struct Run {
    schema: SchemaRef,
    steps: VecDeque<Step>,
    current: Option<Batches>,
    remaining: u64,
    caller: Caller,
}

impl Run {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            self.caller.check_signals()?;
            if let Some(batches) = &mut self.current
                && let Some(batch) = batches.next_batch_unless(|| Ok(self.caller.check_signals()?))?
            {
                self.remaining -= if self.remaining == u64::MAX { 0 } else { batch.num_rows() as u64 };
                return Ok(Some(batch));
            }
            match self.steps.pop_front().filter(|_| self.remaining > 0) {
                Some(Step::Read(scan)) => self.current = Some(scan.limit(self.remaining).batches()?),
                Some(Step::Gather(takes, sources)) => return self.gather(&takes, &sources).map(Some),
                None => return Ok(None),
            }
        }
    }

    fn gather(&self, takes: &[Scan], sources: &[usize]) -> Result<RecordBatch> {
        let (mut batches, mut places) = (Vec::new(), Vec::new());
        for take in takes {
            let mut rows = VecDeque::new();
            for batch in take.collect()? {
                rows.extend((0..batch.num_rows()).map(|row| (batches.len(), row)));
                batches.push(batch);
            }
            places.push(rows);
        }
        let order: Vec<_> = sources.iter().filter_map(|&take| places[take].pop_front()).collect();
        let column = |index| {
            interleave(&batches.iter().map(|batch| batch.column(index).as_ref()).collect::<Vec<_>>(), &order)
        };
        let columns = (0..self.schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(order.len()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

#[pymethods]
impl Run {
    fn __next__(&mut self, py: Python) -> PyResult<Option<Batch>> {
        Ok(detached(py, || self.next_batch())?.map(Batch))
    }
}

/// One batch of a scan.
#[pyclass(frozen, module = "vtx._native")]
struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[expect(unused_variables)] requested_schema: Option<Bound<PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        Ok((export_schema(py, self.0.schema_ref())?, export_array(py, &StructArray::from(self.0.clone()))?))
    }
}

/// A running scan that another library pulls through Arrow's C interface, which carries an error only as text.
struct Stream {
    run: Run,
    /// The exception that ended the scan, and the text that stood for it.
    failure: Option<(PyErr, String)>,
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failure.is_none() {
            match caught(|| self.run.next_batch()) {
                Ok(batch) => return batch.map(Ok),
                Err(error) => {
                    let text = error.to_string().replace('\0', "\\0");
                    self.failure = Some((exception(error), text));
                }
            }
        }
        self.failure.as_ref().map(|(_, text)| Err(ArrowError::ExternalError(text.as_str().into())))
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.run.schema.clone()
    }
}

impl Drop for Stream {
    /// A consumer such as `pyarrow.table` raises our text in a type of its own, and releases the stream while
    /// that exception is on its way out. This puts ours in its place.
    fn drop(&mut self) {
        let Some((ours, text)) = self.failure.take() else { return };
        self.run.caller.attach(|py| {
            if let Some(theirs) = PyErr::take(py) {
                (if theirs.to_string().contains(&text) { ours } else { theirs }).restore(py);
            }
        });
    }
}
