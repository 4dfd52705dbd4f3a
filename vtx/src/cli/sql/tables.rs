//! A session in which a quoted path or URL is a table.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::datasource::listing::{
    ListingTable, ListingTableConfig, ListingTableConfigExt, ListingTableUrl,
};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::{self, ObjectStore};
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::TryStreamExt;
use url::{Position, Url};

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
        let (state, url) = (self.0.state(), ListingTableUrl::parse(name)?);
        let store = state.runtime_env().object_store(&url)?;
        let is_named_vortex = Kind::of_path(Path::new(name)) == Some(Kind::Vortex);
        let files = async { url.list_all_files(&state, &*store, "").await?.try_collect::<Vec<_>>().await };
        let files = match files.await {
            Err(DataFusionError::ObjectStore(error))
                if matches!(*error, object_store::Error::NotFound { .. }) =>
            {
                Vec::new()
            }
            files => files?,
        };
        if files.is_empty() {
            return Err(DataFusionError::Plan(format!("{name} matches no file")));
        }
        if is_named_vortex || files.iter().any(|file| file.location.extension() == Some("vortex")) {
            return Ok(Some(Arc::new(vtx_datafusion::table(&state, name, crate::registry()).await?)));
        }
        let config = ListingTableConfig::new(url).infer_options(&state).await?;
        let config = config.infer_partitions_from_path(&state).await?.infer_schema(&state).await?;
        Ok(Some(Arc::new(ListingTable::try_new(config)?)))
    }
}
