//! Conditions that a scan applies only where that pays, because whoever reads its rows applies them anyway.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::DataType;
use vortex_array::arrow::field_of;
use vortex_array::expr::{Bound, Expr, Node};
use vortex_array::{Array, DType, Result, Rows, Values};

use crate::file::Opened;
use crate::reader::Reader;

/// A hint is tried on this many runs of this many rows.
const TRIAL_RUNS: usize = 16;
const TRIAL_RUN_ROWS: usize = 32;
/// It is applied if at most this share of them pass.
const MOST_PASSING: f64 = 0.4;

type Test = dyn Fn(Vec<ArrayRef>) -> Result<BooleanArray> + Send + Sync;

/// A condition whose failing rows a scan may leave out; see [`super::Scan::hint`].
#[derive(Clone)]
pub enum Hint {
    /// One of our own.
    Condition(Expr),
    /// An engine's own, such as a lookup in a join's table: the values that it takes, with their Arrow types, and
    /// the function of those.
    Function(Vec<(Expr, DataType)>, Arc<Test>),
}

impl std::fmt::Debug for Hint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Condition(condition) => condition.fmt(f),
            Self::Function(inputs, _) => f.debug_tuple("Function").field(inputs).finish(),
        }
    }
}

impl Hint {
    pub(super) fn bind(&self, file: &Opened) -> Result<Bound> {
        let (inputs, test) = match self.clone() {
            Self::Condition(condition) => return file.root.bind_condition(&condition, &file.registry),
            Self::Function(inputs, test) => (inputs, test),
        };
        let bound =
            inputs.iter().map(|(input, _)| file.root.bind(input, &file.registry)).collect::<Result<_>>()?;
        let kernel = move |arrays: &[Array]| {
            let exported =
                arrays.iter().zip(&inputs).map(|(array, (_, data_type))| array.to_arrow_as(data_type));
            let (passes, nulls) = test(exported.collect::<Result<_>>()?)?.into_parts();
            Ok(nulls.map_or_else(|| passes.clone(), |nulls| &passes & nulls.inner()).into())
        };
        let field = field_of("hint", &DType::BOOL).into();
        Ok(Bound { field, dtype: DType::BOOL, node: Node::Call(Arc::new(kernel), bound) })
    }
}

/// Whether a trial shows that a hint leaves out enough of `rows` to repay testing them all.
pub(super) fn pays(hint: &Bound, reader: &Reader, rows: Rows) -> Result<bool> {
    let stride = rows.len() / TRIAL_RUNS;
    if stride < 4 * TRIAL_RUN_ROWS {
        return Ok(false);
    }
    let runs = (0..TRIAL_RUNS).map(|run| run * stride..run * stride + TRIAL_RUN_ROWS);
    let trial: Values<usize> = runs.flatten().map(|position| rows.get(position)).collect();
    let passing = hint.is(true, reader, Rows::Indices(&trial))?.count_set_bits();
    Ok(passing as f64 <= MOST_PASSING * trial.len() as f64)
}
