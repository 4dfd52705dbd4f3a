//! Reading one file, or one partition's share of it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, downcast_array};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileOpenFuture, FileOpener};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::Projector;
use datafusion::physical_expr::simplifier::PhysicalExprSimplifier;
use datafusion::physical_expr::{conjunction_opt, split_conjunction};
use datafusion::physical_expr_adapter::rewrite::rewrite_input_file_name_in_projection;
use datafusion::physical_expr_adapter::{PhysicalExprAdapterFactory, replace_columns_with_literals};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::filter::batch_filter;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use object_store::ObjectStore;
use vortex_array::expr::Expr;
use vortex_file::{Batches, File, Hint, Scan};

use crate::open::{open, schema_of};
use crate::source::VortexSource;
use crate::translate::{Physical, Translator};
use crate::{blocking, external};

/// Partitions meet at multiples of this many rows, so that no two decode the same block or zone.
const PARTITION_UNIT: u64 = 8192;

#[derive(Clone)]
pub(crate) struct VortexOpener {
    pub source: Arc<VortexSource>,
    pub store: Arc<dyn ObjectStore>,
    pub adapters: Arc<dyn PhysicalExprAdapterFactory>,
    pub limit: Option<usize>,
}

/// What DataFusion still has to do to the batches of a scan.
struct Rest {
    filter: Option<Physical>,
    projector: Projector,
    /// The table's, whose nullability and metadata may be wider than one file's.
    schema: SchemaRef,
}

impl Rest {
    fn apply(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let batch = self.filter.iter().try_fold(batch, |batch, filter| batch_filter(&batch, filter))?;
        let (_, columns, rows) = self.projector.project_batch(&batch)?.into_parts();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

/// The values that a scan returns, for DataFusion's expressions to start from.
#[derive(Default)]
struct Outputs {
    indices: HashMap<Physical, usize>,
    values: Vec<(Expr, DataType)>,
}

impl Outputs {
    /// `expr`, with an output in the place of each value that the scan can read.
    fn split_off(&mut self, expr: Physical, translator: &Translator) -> Result<Physical> {
        let replace = |expr: Physical| {
            let Some(value) = translator.value(&expr) else { return Ok(Transformed::no(expr)) };
            let data_type = expr.data_type(translator.schema)?;
            let index = *self.indices.entry(expr).or_insert_with(|| {
                self.values.push((value, data_type));
                self.values.len() - 1
            });
            let column: Physical = Arc::new(Column::new(&index.to_string(), index));
            Ok(Transformed::new(column, true, TreeNodeRecursion::Jump))
        };
        expr.transform_down(replace).data()
    }

    fn of(self, scan: Scan) -> Scan {
        let (values, types): (Vec<_>, Vec<_>) = self.values.into_iter().unzip();
        scan.project(values.into_iter().enumerate().map(|(index, value)| (index.to_string(), value)))
            .types(types)
    }
}

/// A hint that DataFusion evaluates, as it stands at the time: a join's table, or the worst of a sort's best rows.
fn live_hint(condition: Physical, translator: &Translator) -> Result<Option<Hint>> {
    let mut inputs = Outputs::default();
    let condition = inputs.split_off(condition, translator)?;
    let test = move |columns: Vec<ArrayRef>| {
        let batch = RecordBatch::try_from_iter(
            columns.into_iter().enumerate().map(|(at, column)| (at.to_string(), column)),
        )?;
        let passes = condition.evaluate(&batch).and_then(|passes| passes.into_array(batch.num_rows()));
        Ok(downcast_array(&passes.map_err(ArrowError::from)?))
    };
    Ok((!inputs.values.is_empty()).then(|| Hint::Function(inputs.values, Arc::new(test))))
}

/// DataFusion shares a file out by bytes. Each partition takes the same share of the rows.
fn rows_of(part: &PartitionedFile, rows: u64) -> Range<u64> {
    let size = part.object_meta.size;
    let row_at = |byte: i64| {
        let row = (byte as u128 * u128::from(rows) / u128::from(size.max(1))) as u64;
        row.next_multiple_of(PARTITION_UNIT).min(rows)
    };
    part.range.as_ref().map_or(0..rows, |range| row_at(range.start)..row_at(range.end))
}

impl VortexOpener {
    fn plan(&self, file: &File, part: &PartitionedFile) -> Result<(Scan, Rest)> {
        let (source, schema) = (&self.source, SchemaRef::new(schema_of(file)));
        let names = source.table.table_partition_cols().iter().map(|field| field.name().as_str());
        let partition_values: HashMap<_, _> = names.zip(&part.partition_values).collect();
        let adapter = self.adapters.create(source.table.file_schema().clone(), schema.clone())?;
        let adapted =
            |expr: Physical| adapter.rewrite(replace_columns_with_literals(expr, &partition_values)?);
        let simplified = |expr: Physical| PhysicalExprSimplifier::new(&schema).simplify(adapted(expr)?);
        let lacks_nan = |column| file.column_stats(column).is_ok_and(|stats| stats.nan_count == Some(0));
        let translator = Translator { schema: &schema, lacks_nan: &lacks_nan };

        let mut scan = file.scan().range(rows_of(part, file.len())).threads(false);
        let (mut outputs, mut left) = (Outputs::default(), Vec::new());
        for filter in &source.filters {
            let filter = simplified(filter.clone())?;
            match translator.condition(&filter) {
                Some(condition) => scan = scan.filter(condition),
                None => left.push(outputs.split_off(filter, &translator)?),
            }
        }
        match self.limit {
            Some(limit) if left.is_empty() => scan = scan.limit(limit as u64),
            // Under a limit, a hint would change which rows are counted.
            Some(_) => {}
            None => {
                for hint in &source.hints {
                    let so_far = simplified(snapshot_physical_expr(hint.clone())?)?;
                    let terms =
                        split_conjunction(&so_far).into_iter().filter_map(|term| translator.condition(term));
                    scan = terms
                        .reduce(|all, term| all & term)
                        .map(Hint::Condition)
                        .into_iter()
                        .fold(scan, Scan::hint);
                    scan = live_hint(adapted(hint.clone())?, &translator)?.into_iter().fold(scan, Scan::hint);
                }
            }
        }

        let name = part.object_meta.location.as_ref();
        let projection = rewrite_input_file_name_in_projection(source.projection.clone(), name)?
            .try_map_exprs(|expr| outputs.split_off(adapted(expr)?, &translator))?;
        let scan = outputs.of(scan);
        let projector = projection.make_projector(&*scan.schema().map_err(external)?)?;
        let schema = source.projection.project_schema(source.table.table_schema())?.into();
        Ok((scan, Rest { filter: conjunction_opt(left), projector, schema }))
    }

    async fn read(self, part: PartitionedFile) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let file = open(&self.store, &part.object_meta, &self.source.registry).await?;
        let ((scan, rest), path) = (self.plan(&file, &part)?, part.object_meta.location);
        let batches = if file.is_remote() {
            let next = |mut batches: Batches| {
                blocking(move || Ok(batches.next_batch().transpose().map(|batch| (batch, batches))))
            };
            stream::try_unfold(blocking(move || scan.batches()).await?, next).boxed()
        } else {
            // Decoded on the thread that polls, which is about to use the rows.
            let mut batches = scan.batches().map_err(|error| external(error.at(&path)))?;
            stream::iter(std::iter::from_fn(move || batches.next_batch().transpose().map(Ok))).boxed()
        };
        Ok(batches.map(move |batch| rest.apply(batch?.map_err(|error| external(error.at(&path)))?)).boxed())
    }
}

impl FileOpener for VortexOpener {
    fn open(&self, part: PartitionedFile) -> Result<FileOpenFuture> {
        Ok(self.clone().read(part).boxed())
    }
}
