//! A file's statistics, as DataFusion plans with them and answers `count`, `min` and `max` from them.

use std::collections::HashMap;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use datafusion::error::Result;
use vortex_array::{Array, Scalar};
use vortex_file::File;

use crate::external;
use crate::open::schema_of;

/// What a row of a string or a nested column is guessed to take.
const GUESSED_ROW_BYTES: usize = 24;

pub(crate) fn statistics(file: &File, table: &Schema) -> Result<Statistics> {
    let (rows, own) = (file.len() as usize, schema_of(file));
    let indices: HashMap<_, _> = own.fields().iter().map(|field| field.name()).zip(0..).collect();
    let mut columns = Vec::new();
    for field in table.fields() {
        let column = match indices.get(field.name()) {
            // A cast may change the order, and make nulls.
            Some(&index) if own.field(index).data_type() == field.data_type() => {
                of_column(file, index, field.data_type())?
            }
            _ => ColumnStatistics::new_unknown(),
        };
        let bytes = rows.saturating_mul(field.data_type().primitive_width().unwrap_or(GUESSED_ROW_BYTES));
        columns.push(column.with_byte_size(Precision::Inexact(bytes)));
    }
    let bytes = columns.iter().fold(Precision::Inexact(0), |sum, column| sum.add(&column.byte_size));
    Ok(Statistics { num_rows: Precision::Exact(rows), total_byte_size: bytes, column_statistics: columns })
}

fn of_column(file: &File, index: usize, data_type: &DataType) -> Result<ColumnStatistics> {
    let (stats, unknown) = (file.column_stats(index).map_err(external)?, ColumnStatistics::new_unknown());
    let is_plain = !data_type.is_nested() && !matches!(data_type, DataType::RunEndEncoded(..));
    let Some(dtype) = file.dtype().children().nth(index).filter(|_| is_plain) else { return Ok(unknown) };
    // Our bounds leave NaNs out, and do not tell the two zeros apart.
    let is_float = dtype.ptype().is_some_and(|ptype| !ptype.is_int());
    let bound = |bound: Option<Scalar>| {
        let bound = bound.filter(|_| !is_float || stats.nan_count == Some(0))?;
        let is_exact = stats.exact && !(is_float && bound.as_float() == Some(0.0));
        let array = Array::constant(dtype, bound, 1).and_then(|array| array.to_arrow_as(data_type)).ok()?;
        let value = ScalarValue::try_from_array(&array, 0).ok()?;
        Some(if is_exact { Precision::Exact(value) } else { Precision::Inexact(value) })
    };
    Ok(ColumnStatistics {
        null_count: stats.null_count.map_or(Precision::Absent, |count| Precision::Exact(count as usize)),
        min_value: bound(stats.min.clone()).unwrap_or_default(),
        max_value: bound(stats.max.clone()).unwrap_or_default(),
        ..unknown
    })
}
