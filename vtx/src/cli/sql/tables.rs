//! A session in which a quoted path or URL is a table.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableConfigExt,
};
use datafusion::error::Result;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::ObjectStore;
use datafusion::prelude::{SessionConfig, SessionContext};
use url::{Position, Url};
use vtx_datafusion::Listing;

use crate::cli::convert::Kind;
use crate::object_store::Object;

pub(super) fn context() -> Result<SessionContext> {
    let runtime = RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(Stores::default()));
    let config = SessionConfig::from_env()?.with_information_schema(true);
    let context = SessionContext::new_with_config_rt(config, runtime.build_arc()?);
    vtx_datafusion::register(&context, crate::registry())?;
    let files = Arc::new(Files(context.clone()));
    context.register_catalog_list(Arc::new(DynamicFileCatalog::new(
        context.state().catalog_list().clone(),
        files,
    )));
    Ok(context)
}

/// Sets a store up when a URL first names it.
#[derive(Debug, Default)]
struct Stores(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for Stores {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        self.0.get_store(url).or_else(|_| Ok(Object::at(&url[..Position::BeforePath])?.store().clone()))
    }
}

/// DataFusion's own factory reports every failure as a table that is not found, and takes a folder's format from
/// whatever file it lists first.
struct Files(SessionContext);

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Files")
    }
}

#[async_trait]
impl UrlTableFactory for Files {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !name.contains(['.', '/']) && !Path::new(name).exists() {
            return Ok(None);
        }
        let state = self.0.state();
        let listing = Listing::of(&state, name).await?;
        if Kind::of_path(Path::new(name)) == Some(Kind::Vortex)
            || listing.files.iter().any(|file| file.location.extension() == Some("vortex"))
        {
            return Ok(Some(Arc::new(listing.table(&state, crate::registry()).await?)));
        }
        let config = ListingTableConfig::new(listing.url);
        let config = match listing.files[0].location.extension() {
            // DataFusion knows NDJSON only as `.json`.
            Some(extension @ ("ndjson" | "jsonl")) => {
                let options = ListingOptions::new(Arc::new(JsonFormat::default()));
                config.with_listing_options(options.with_file_extension(extension))
            }
            _ => config.infer_options(&state).await?,
        };
        let config = config.infer_partitions_from_path(&state).await?.infer_schema(&state).await?;
        Ok(Some(Arc::new(ListingTable::try_new(config)?)))
    }
}
