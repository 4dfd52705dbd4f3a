//! A scan while it is planned: what DataFusion pushes into it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::datasource::physical_plan::{FileOpener, FileScanConfig, FileSource};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{conjunction_opt, split_conjunction};
use datafusion::physical_expr_adapter::DefaultPhysicalExprAdapterFactory;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use object_store::ObjectStore;
use vortex_array::Registry;

use crate::format::EXTENSION;
use crate::opener::VortexOpener;
use crate::translate::{Physical, Translator};

#[derive(Clone)]
pub(crate) struct VortexSource {
    pub registry: Arc<Registry>,
    pub table: TableSchema,
    pub projection: ProjectionExprs,
    /// The conditions that nothing after the scan applies.
    pub filters: Vec<Physical>,
    /// The conditions that joins and sorts learn while the query runs. The scan may apply any part of them.
    pub hints: Vec<Physical>,
    metrics: ExecutionPlanMetricsSet,
}

impl VortexSource {
    pub fn new(registry: Arc<Registry>, table: TableSchema) -> Self {
        let schema = table.table_schema();
        let projection = ProjectionExprs::from_indices(&Vec::from_iter(0..schema.fields().len()), schema);
        let (filters, hints, metrics) = Default::default();
        Self { registry, table, projection, filters, hints, metrics }
    }
}

impl FileSource for VortexSource {
    fn create_file_opener(
        &self,
        store: Arc<dyn ObjectStore>,
        config: &FileScanConfig,
        _partition: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let adapters =
            config.expr_adapter_factory.clone().unwrap_or(Arc::new(DefaultPhysicalExprAdapterFactory));
        Ok(Arc::new(VortexOpener { source: self.clone().into(), store, adapters, limit: config.limit }))
    }

    fn table_schema(&self) -> &TableSchema {
        &self.table
    }

    /// DataFusion slices our larger batches itself.
    fn with_batch_size(&self, _: usize) -> Arc<dyn FileSource> {
        Arc::new(self.clone())
    }

    fn filter(&self) -> Option<Physical> {
        conjunction_opt(self.filters.iter().chain(&self.hints).cloned())
    }

    fn exact_filter(&self) -> Option<Physical> {
        conjunction_opt(self.filters.iter().cloned())
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        EXTENSION
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.filter(), format) {
            (None, _) => Ok(()),
            (Some(filter), DisplayFormatType::TreeRender) => writeln!(f, "predicate={filter}"),
            (Some(filter), _) => write!(f, ", predicate={filter}"),
        }
    }

    fn try_pushdown_filters(
        &self,
        filters: Vec<Physical>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        // Where a file turns out to have NaNs, the opener has DataFusion apply the condition.
        let translator = Translator { schema: self.table.table_schema(), lacks_nan: &|_| true };
        let (mut source, mut answers) = (self.clone(), Vec::new());
        for filter in filters {
            if filter.downcast_ref::<DynamicFilterPhysicalExpr>().is_some() {
                source.hints.push(filter);
                answers.push(PushedDown::No);
            } else if translator.condition(&filter).is_some() {
                source.filters.extend(split_conjunction(&filter).into_iter().cloned());
                answers.push(PushedDown::Yes);
            } else {
                answers.push(PushedDown::No);
            }
        }
        Ok(FilterPushdownPropagation::with_parent_pushdown_result(answers)
            .with_updated_node(Arc::new(source)))
    }

    fn try_pushdown_projection(&self, projection: &ProjectionExprs) -> Result<Option<Arc<dyn FileSource>>> {
        Ok(Some(Arc::new(Self { projection: self.projection.try_merge(projection)?, ..self.clone() })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.projection.iter().map(|item| &item.expr);
        apply_expression_roots(self.filters.iter().chain(&self.hints).chain(projected), visit)
    }
}
