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
mod table;
mod translate;

use std::sync::Arc;

use datafusion::datasource::provider::DefaultTableFactory;
use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use vortex_array::Registry;

pub use self::format::VortexFormat;
pub use self::functions::variant_functions;
pub use self::table::{Listing, table};

/// Teaches a session the format, for `STORED AS VORTEX`, `COPY ... TO 'a.vortex'` and, where URL tables are
/// enabled, `FROM 'a.vortex'`; and adds the Variant functions.
pub fn register(context: &SessionContext, registry: Arc<Registry>) -> Result<()> {
    variant_functions(&registry).into_iter().for_each(|function| context.register_udf(function));
    let state = context.state_ref();
    let mut state = state.write();
    state.table_factories_mut().insert("VORTEX".into(), Arc::new(DefaultTableFactory::new()));
    state.register_file_format(Arc::new(VortexFormat::new(registry)), true)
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
