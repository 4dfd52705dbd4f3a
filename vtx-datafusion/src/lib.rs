//! Vortex files in DataFusion: a file format with push-down, a table provider, `COPY ... TO`, and the Variant
//! functions.
//!
//! Everything takes the [`Registry`] of the encodings to use; `vtx::registry()` has them all.
#![warn(missing_docs)]

mod format;
mod functions;
mod open;
mod opener;
mod sink;
mod source;
mod statistics;
mod translate;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::datasource::listing::{ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use vortex_array::{Registry, err};

pub use self::format::VortexFormat;
pub use self::functions::variant_functions;

/// Teaches a session the format, for `STORED AS VORTEX`, `COPY ... TO 'a.vortex'` and, where URL tables are
/// enabled, `FROM 'a.vortex'`; and adds the Variant functions.
pub fn register(context: &SessionContext, registry: Arc<Registry>) -> Result<()> {
    variant_functions(&registry).into_iter().for_each(|function| context.register_udf(function));
    let state = context.state_ref();
    let mut state = state.write();
    state.table_factories_mut().insert("VORTEX".into(), Arc::new(DefaultTableFactory::new()));
    state.register_file_format(Arc::new(VortexFormat::new(registry)), true)
}

/// A table of the file at a path or URL, or of the `.vortex` files that a folder or a pattern holds.
pub async fn table(state: &dyn Session, location: &str, registry: Arc<Registry>) -> Result<ListingTable> {
    let url = ListingTableUrl::parse(location)?;
    let options = VortexFormat::new(registry).listing_options();
    let options = if url.is_collection() { options } else { options.with_file_extension("") };
    let store = state.runtime_env().object_store(&url)?;
    let files: Vec<_> =
        url.list_all_files(state, &*store, &options.file_extension).await?.try_collect().await?;
    // A listing table would pass over it, and its rows would be missed.
    if let Some(empty) = files.iter().find(|file| file.size == 0) {
        return Err(external(err!(Corrupt, "{}: not a Vortex file: it has no bytes", empty.location)));
    }
    let config = ListingTableConfig::new(url).with_listing_options(options);
    ListingTable::try_new(config.infer_partitions_from_path(state).await?.infer_schema(state).await?)
}

fn external(error: vortex_array::Error) -> DataFusionError {
    DataFusionError::External(error.into())
}

/// Runs work that may wait for a disk or a network, off the threads that poll.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> vortex_array::Result<T> + Send + 'static,
) -> Result<T> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?.map_err(external)
}
