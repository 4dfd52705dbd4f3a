//! The file format, as DataFusion asks for one.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{GetExt, Statistics, config_datafusion_err, config_err, not_impl_err, plan_err};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use datafusion::datasource::file_format::{FileFormat, FileFormatFactory, ensure_unique_field_names};
use datafusion::datasource::listing::ListingOptions;
use datafusion::datasource::physical_plan::{FileScanConfig, FileSinkConfig, FileSource};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_expr::LexRequirement;
use datafusion::physical_plan::ExecutionPlan;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStore};
use vortex_array::Registry;
use vortex_file::WriteOptions;

use crate::external;
use crate::open::{open, schema_of};
use crate::sink::VortexSink;
use crate::source::VortexSource;
use crate::statistics::statistics;

pub(crate) const EXTENSION: &str = "vortex";

/// The Vortex file format, which is also its own factory. The options of `COPY` are `compact` (true or false) and
/// `editions` (names separated by commas).
#[derive(Clone)]
pub struct VortexFormat {
    pub(crate) registry: Arc<Registry>,
    pub(crate) options: WriteOptions,
}

impl VortexFormat {
    /// The format with these encodings.
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, options: WriteOptions::default() }
    }

    /// The format that writes with these options.
    pub fn with_options(self, options: WriteOptions) -> Self {
        Self { options, ..self }
    }

    /// The options of a listing table of `.vortex` files.
    pub fn listing_options(self) -> ListingOptions {
        ListingOptions::new(Arc::new(self)).with_file_extension(format!(".{EXTENSION}"))
    }
}

impl fmt::Debug for VortexFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VortexFormat").field(&self.options).finish()
    }
}

impl GetExt for VortexFormat {
    fn get_ext(&self) -> String {
        EXTENSION.into()
    }
}

impl FileFormatFactory for VortexFormat {
    fn create(&self, _: &dyn Session, given: &HashMap<String, String>) -> Result<Arc<dyn FileFormat>> {
        let mut options = self.options.clone();
        for (name, value) in given {
            match name.strip_prefix("format.").unwrap_or(name) {
                "compact" => {
                    let misspelt = |_| config_datafusion_err!("compact is true or false, not '{value}'");
                    options.compact = value.to_lowercase().parse().map_err(misspelt)?;
                }
                "editions" => options.editions = value.split(',').map(|name| name.trim().into()).collect(),
                other => {
                    return config_err!("Vortex files take the options compact and editions, not '{other}'");
                }
            }
        }
        self.registry.editions(&options.editions).map_err(external)?;
        Ok(Arc::new(self.clone().with_options(options)))
    }

    fn default(&self) -> Arc<dyn FileFormat> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl FileFormat for VortexFormat {
    fn get_ext(&self) -> String {
        EXTENSION.into()
    }

    fn get_ext_with_compression(&self, compression: &FileCompressionType) -> Result<String> {
        if compression.is_compressed() {
            return not_impl_err!("a Vortex file cannot be compressed as a whole");
        }
        Ok(EXTENSION.into())
    }

    fn compression_type(&self) -> Option<FileCompressionType> {
        None
    }

    async fn infer_schema(
        &self,
        state: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        objects: &[ObjectMeta],
    ) -> Result<SchemaRef> {
        // A store lists in any order, and the first file decides that of the columns.
        let mut objects: Vec<_> = objects.iter().collect();
        objects.sort_by_key(|object| &object.location);
        let read: Vec<_> =
            (objects.into_iter())
                .map(|object| async move {
                    open(store, object, &self.registry).await.map(|file| schema_of(&file))
                })
                .collect();
        let at_once = state.config_options().execution.meta_fetch_concurrency;
        let schemas: Vec<_> = stream::iter(read).buffered(at_once.into()).try_collect().await?;
        let mut files_with = HashMap::<_, usize>::new();
        for schema in &schemas {
            ensure_unique_field_names(schema, &mut HashSet::new())?;
            schema.fields().iter().for_each(|field| *files_with.entry(field.name()).or_default() += 1);
        }
        let merged = Schema::try_merge(schemas.iter().cloned())?;
        let fields = merged.fields().iter().map(|field| {
            let is_missing_somewhere = files_with[field.name()] < schemas.len();
            Field::clone(field).with_nullable(field.is_nullable() || is_missing_somewhere)
        });
        Ok(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    async fn infer_stats(
        &self,
        _: &dyn Session,
        store: &Arc<dyn ObjectStore>,
        table_schema: SchemaRef,
        object: &ObjectMeta,
    ) -> Result<Statistics> {
        statistics(&open(store, object, &self.registry).await?, &table_schema)
    }

    async fn create_physical_plan(
        &self,
        _: &dyn Session,
        scan: FileScanConfig,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(DataSourceExec::from_data_source(scan))
    }

    async fn create_writer_physical_plan(
        &self,
        input: Arc<dyn ExecutionPlan>,
        _: &dyn Session,
        config: FileSinkConfig,
        order: Option<LexRequirement>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if config.insert_op != InsertOp::Append {
            return not_impl_err!("{} on Vortex files", config.insert_op);
        }
        // DataFusion takes a bare `FROM t` so, and a file would be replaced by rows of nothing.
        if config.output_schema().fields().is_empty() {
            return plan_err!("the query to write has no columns; start it with SELECT *");
        }
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(VortexSink { format: self.clone(), config }), order)))
    }

    fn file_source(&self, table_schema: TableSchema) -> Arc<dyn FileSource> {
        Arc::new(VortexSource::new(self.registry.clone(), table_schema))
    }
}
