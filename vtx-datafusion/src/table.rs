//! A table of the files at a location.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{TableReference, plan_err};
use datafusion::datasource::listing::{ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::error::{DataFusionError, Result};
use futures::TryStreamExt;
use object_store::ObjectMeta;
use vortex_array::{Registry, err};

use crate::{VortexFormat, external};

/// A table of the file at a path or URL, or of the `.vortex` files that a folder or a pattern holds.
pub async fn table(state: &dyn Session, location: &str, registry: Arc<Registry>) -> Result<ListingTable> {
    Listing::of(state, location).await?.table(state, registry).await
}

/// What a path, a URL or a pattern matches, for a caller that has yet to choose the format.
pub struct Listing {
    /// The location.
    pub url: ListingTableUrl,
    /// Its files, of any format. There is at least one.
    pub files: Vec<ObjectMeta>,
}

impl Listing {
    /// Lists a location.
    pub async fn of(state: &dyn Session, location: &str) -> Result<Self> {
        let url = ListingTableUrl::parse(location)?;
        // DataFusion remembers a listing by its path and this name, so two buckets would otherwise share one.
        let scope = TableReference::bare(url.object_store().as_str());
        let url = url.with_table_ref(scope);
        let store = state.runtime_env().object_store(&url)?;
        let files = async { url.list_all_files(state, &*store, "").await?.try_collect().await };
        let files = match files.await {
            Err(DataFusionError::ObjectStore(error))
                if matches!(*error, object_store::Error::NotFound { .. }) =>
            {
                Vec::new()
            }
            files => files?,
        };
        if files.is_empty() {
            return plan_err!("{location} matches no file");
        }
        Ok(Self { url, files })
    }

    /// As [`table`].
    pub async fn table(self, state: &dyn Session, registry: Arc<Registry>) -> Result<ListingTable> {
        let Self { url, mut files } = self;
        let is_one_file = matches!(&files[..], [file] if file.location == *url.prefix());
        let options = VortexFormat::new(registry).listing_options();
        let options = if is_one_file { options.with_file_extension("") } else { options };
        files.retain(|file| file.location.as_ref().ends_with(&options.file_extension));
        if files.is_empty() {
            return plan_err!("{} holds no .vortex file", url.prefix());
        }
        // A listing table would pass over it, and its rows would be missed.
        if let Some(empty) = files.iter().find(|file| file.size == 0) {
            return Err(external(err!(Corrupt, "{}: not a Vortex file: it has no bytes", empty.location)));
        }
        let schema =
            options.format.infer_schema(state, &state.runtime_env().object_store(&url)?, &files).await?;
        let config = ListingTableConfig::new(url).with_listing_options(options).with_schema(schema);
        ListingTable::try_new(if is_one_file {
            config
        } else {
            config.infer_partitions_from_path(state).await?
        })
    }
}
