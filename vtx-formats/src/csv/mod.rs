//! Reading CSV as people save it.

mod cells;
mod column;
mod infer;
mod layout;
mod moment;
mod split;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};

use self::column::{Column, Fault};
use self::infer::{Evidence, Kind};
use self::layout::Layout;
use self::split::{Cells, Records};
use crate::blocks::Block;
use crate::reader::{Source, batch};
use crate::{Batches, Error, Input, ReadOptions, Result, parallel};

/// About how many fields are split before they are parsed, so that they stay in the nearest caches.
const GROUP_FIELDS: usize = 4096;
const MIN_GROUP_ROWS: usize = 32;

/// Inputs with the same columns, each in its own dialect.
#[derive(Clone)]
pub(crate) struct Csv {
    layouts: Vec<Arc<Layout>>,
    options: Arc<ReadOptions>,
    kinds: Arc<[Kind]>,
    schema: SchemaRef,
    type_notes: Vec<String>,
    dropped_rows: Arc<AtomicBool>,
}

impl Csv {
    pub(crate) fn open(inputs: &[Input], delimiter: Option<u8>, options: &ReadOptions) -> Result<Self> {
        let layouts = inputs.iter().map(|input| Layout::detect(input, delimiter, options).map(Arc::new));
        let layouts = layouts.collect::<Result<Vec<_>>>()?;
        let first = layouts.first().ok_or_else(|| Error::invalid("there is no input"))?;
        if let Some(other) = layouts.iter().find(|other| other.names != first.names) {
            let message = format!("its columns differ from those of {}", first.input.name());
            return Err(other.input.error(Error::Invalid(message)));
        }
        options.check_type_names(&first.names).map_err(|error| first.input.error(error))?;
        Ok(Self {
            layouts,
            options: options.clone().into(),
            kinds: Arc::default(),
            schema: Schema::empty().into(),
            type_notes: Vec::new(),
            dropped_rows: Arc::default(),
        })
    }

    /// Runs `work` on the first `limit` blocks, in parallel.
    fn map<T: Send + 'static>(
        &self,
        limit: usize,
        work: fn(&Self, &Layout, &Block) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let blocks = parallel::chain(self.layouts.clone(), |layout| {
            Ok(layout.blocks()?.map(move |block| Ok((layout.clone(), block?))))
        });
        let this = self.clone();
        parallel::map(rayon::current_num_threads(), blocks.take(limit), move |(layout, block)| {
            work(&this, &layout, &block)
        })
    }

    /// Hands `visit` each column's cells, a group of rows at a time. Returns the number of rows.
    fn visit(
        &self,
        layout: &Layout,
        block: &Block,
        mut visit: impl FnMut(usize, Cells) -> Result<()>,
    ) -> Result<usize> {
        let width = layout.names.len();
        let mut text = block.text()?;
        let start = if block.is_first { layout.data_start } else { 0 };
        if block.is_last {
            let (rows, empty_rows) = text.split_at(layout.dialect.end_of_data(text.as_bytes()).max(start));
            self.dropped_rows
                .fetch_or(empty_rows.contains(char::from(layout.dialect.delimiter)), Ordering::Relaxed);
            text = rows;
        }
        let mut records = Records::new(block, text, &layout.dialect, start);
        let (mut spans, mut rows) = (Vec::new(), 0);
        loop {
            spans.clear();
            records.read_rows(width, (GROUP_FIELDS / width).max(MIN_GROUP_ROWS), &mut spans)?;
            if spans.is_empty() {
                return Ok(rows);
            }
            rows += spans.len() / width;
            for column in 0..width {
                visit(
                    column,
                    Cells { text, dialect: &layout.dialect, spans: &spans[column..], stride: width },
                )?;
            }
        }
    }

    /// What a block shows about each column, and whether it ends the table.
    fn observe(&self, layout: &Layout, block: &Block) -> Result<(Vec<Evidence>, bool)> {
        let mut columns = vec![Evidence::default(); layout.names.len()];
        self.visit(layout, block, |column, cells| {
            columns[column].add_all(cells.iter().map(|span| span.of(cells.text)), &self.options.nulls);
            Ok(())
        })?;
        Ok((columns, block.is_last && self.layouts.last().is_some_and(|last| std::ptr::eq(&**last, layout))))
    }

    fn parse(&self, layout: &Layout, block: &Block) -> Result<RecordBatch> {
        let fault = |fault| match fault {
            Fault::Misfit => Error::Misfit,
            Fault::Invalid(offset, message) => block.fault(offset, message),
        };
        let columns = self.kinds.iter().map(|kind| Column::new(kind, block.lines, &self.options.nulls));
        let mut columns: Vec<_> = columns.collect();
        let rows = self.visit(layout, block, |column, cells| columns[column].append(cells).map_err(fault))?;
        // A last column with neither name nor values is not in the schema.
        let arrays =
            columns.into_iter().zip(self.schema.fields()).map(|(column, field)| column.finish(field));
        batch(&self.schema, arrays.collect::<Result<_, _>>().map_err(fault)?, rows)
    }
}

impl Source for Csv {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn batches(&self) -> Batches {
        Box::new(self.map(usize::MAX, Self::parse))
    }

    fn infer(&mut self, blocks: usize) -> Result<()> {
        let layout = self.layouts[0].clone();
        let mut columns = vec![Evidence::default(); layout.names.len()];
        let mut is_complete = false;
        for observed in self.map(blocks, Self::observe) {
            let (more, is_last) = observed?;
            columns.iter_mut().zip(&more).for_each(|(column, more)| column.merge(more));
            is_complete = is_last;
        }
        let choice = infer::choose(&layout.names, &columns, layout.dialect.delimiter, &self.options);
        if choice.needs_all_rows && !is_complete {
            return self.infer(usize::MAX);
        }
        let mut fields: Vec<_> =
            layout.names.iter().zip(&choice.kinds).map(|(name, kind)| kind.field(name)).collect();
        if layout.ends_with_delimiter && columns.last().is_some_and(Evidence::is_blank) {
            fields.pop();
        }
        (self.kinds, self.type_notes) = (choice.kinds.into(), choice.notes);
        self.schema = Schema::new(fields).into();
        Ok(())
    }

    fn notes(&self) -> Vec<String> {
        let mut notes: Vec<_> = self.layouts.iter().flat_map(|layout| layout.notes.clone()).collect();
        if self.dropped_rows.load(Ordering::Relaxed) {
            notes.push("dropped the rows of bare delimiters below the table".into());
        }
        [notes, self.type_notes.clone()].concat()
    }
}
