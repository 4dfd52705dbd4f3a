//! `vtx sql`

mod tables;

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::DFParser;
use futures::StreamExt;

use super::args::RowFormat;
use super::cat::print;
use super::failure::{Failure, Result};
use crate::object_store::without_secrets;

pub(super) fn run(query: &str, format: RowFormat) -> Result<()> {
    let statements = DFParser::parse_sql(query).map_err(|error| Failure::Usage(describe(&error)))?;
    if statements.is_empty() {
        return Err(Failure::Usage("the query is empty".into()));
    }
    let runtime = Arc::new(tokio::runtime::Builder::new_multi_thread().enable_all().build()?);
    let failed = |error| Failure::Failed(describe(&error));
    let context = tables::context().map_err(failed)?;
    for statement in statements {
        // An earlier statement may have written to a folder that it listed.
        if let Some(listings) = context.runtime_env().cache_manager.get_list_files_cache() {
            listings.clear();
        }
        let start = async {
            let plan = context.state().statement_to_plan(statement).await?;
            let has_rows = !matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Statement(_));
            Ok((has_rows, context.execute_logical_plan(plan).await?.execute_stream().await?))
        };
        let (has_rows, mut stream) = runtime.block_on(start).map_err(failed)?;
        let (schema, runtime) = (stream.schema(), runtime.clone());
        let batches = std::iter::from_fn(move || runtime.block_on(stream.next()));
        let mut batches = batches
            .map(|batch| batch.map_err(|error| vtx_formats::Error::Invalid(describe(&error))))
            .peekable();
        // A query that fails before its first row prints nothing.
        batches.next_if(std::result::Result::is_err).transpose()?;
        if has_rows {
            print(schema, Box::new(batches), format)?;
        }
    }
    Ok(())
}

fn describe(error: &DataFusionError) -> String {
    without_secrets(&match error.find_root() {
        DataFusionError::SQL(syntax, _) => syntax.to_string(),
        other => other.message().replace('\n', " "),
    })
}
