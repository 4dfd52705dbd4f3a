//! Expressions arrive from `_expr.py` as nested tuples, each an operation's name and then its arguments.

use std::sync::Arc;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use vortex_array::arrow::dtype_of;
use vortex_array::expr::{Comparison, MAX_DEPTH};
use vtx::{Expr, Literal, col};

use crate::capsules::import_field;
use crate::work::{exception, exceptions, guarded};

/// Python can share one subtree many times, so a small expression may stand for a huge one.
const MAX_NODES: usize = 1 << 20;

/// The constant that a pair of a kind and a value stands for.
pub fn literal(pair: &Bound<PyAny>) -> PyResult<Literal> {
    let (kind, value): (String, Bound<PyAny>) = pair.extract()?;
    Ok(match kind.as_str() {
        "null" => Literal::Null,
        "bool" => Literal::Bool(value.extract()?),
        "number" => Literal::number(value.extract()?).map_err(exception)?,
        "float" => Literal::Float(value.extract()?),
        "text" => Literal::Text(value.extract()?),
        "bytes" => Literal::Bytes(value.extract()?),
        "local" => Literal::Local(value.extract()?),
        "instant" => Literal::Instant(value.extract()?),
        "time" => Literal::Time(value.extract()?),
        "duration" => Literal::Duration(value.extract()?),
        _ => return Err(PyTypeError::new_err(format!("no constant is of the kind '{kind}'"))),
    })
}

pub fn expression(node: &Bound<PyAny>) -> PyResult<Expr> {
    convert(node, 0, &mut 0)
}

fn convert(node: &Bound<PyAny>, depth: usize, count: &mut usize) -> PyResult<Expr> {
    *count += 1;
    if depth > MAX_DEPTH || *count > MAX_NODES {
        let limits = format!("an expression may nest {MAX_DEPTH} deep and have {MAX_NODES} parts");
        return Err(exceptions::TooLargeError::new_err(limits));
    }
    let text = |index: usize| node.get_item(index)?.extract::<String>();
    let mut input = |index: usize| convert(&node.get_item(index)?, depth + 1, count);
    let comparison = match text(0)?.as_str() {
        "=" => Comparison::Equal,
        "<>" => Comparison::NotEqual,
        "<" => Comparison::Less,
        "<=" => Comparison::LessOrEqual,
        ">" => Comparison::Greater,
        ">=" => Comparison::GreaterOrEqual,
        "column" => return Ok(col(text(1)?)),
        "field" => return Ok(input(1)?.field(text(2)?)),
        "literal" => return Ok(Expr::Literal(literal(&node.get_item(1)?)?)),
        "sql" => return text(1)?.parse().map_err(exception),
        "and" => return Ok(Expr::And((1..node.len()?).map(input).collect::<PyResult<_>>()?)),
        "or" => return Ok(Expr::Or((1..node.len()?).map(input).collect::<PyResult<_>>()?)),
        "not" => return Ok(!input(1)?),
        "is_null" => return Ok(input(1)?.is_null()),
        "like" => return Ok(input(1)?.like(text(2)?)),
        "in" => {
            let values = node.get_item(2)?.try_iter()?.map(|pair| literal(&pair?));
            return Ok(Expr::In(Arc::new(input(1)?), values.collect::<PyResult<_>>()?));
        }
        "variant_get" => return variant_get(input(1)?, &text(2)?, &node.get_item(3)?),
        other => return Err(PyTypeError::new_err(format!("no operation is named '{other}'"))),
    };
    Ok(input(1)?.compare(comparison, input(2)?))
}

fn variant_get(input: Expr, path: &str, target: &Bound<PyAny>) -> PyResult<Expr> {
    let dtype = match target.extract::<Option<&str>>() {
        Ok(name) => name.map(vortex_variant::parse_type).transpose().map_err(exception)?,
        Err(_) => {
            let field = import_field(target)?;
            Some(guarded(|| dtype_of(&field, &vtx::registry().all_editions()?))?)
        }
    };
    guarded(|| vortex_variant::variant_get(input, path, dtype.as_ref()))
}

/// The expression as SQL.
#[pyfunction]
pub fn to_sql(node: &Bound<PyAny>) -> PyResult<String> {
    Ok(expression(node)?.to_string())
}

/// The metadata of an Arrow schema message, in order and with repeated keys, which is how pyarrow serializes an
/// expression. pyarrow itself shows it only as a dict.
#[pyfunction]
pub fn metadata_pairs(message: &[u8]) -> Option<Vec<(&str, &str)>> {
    let pairs = arrow_ipc::root_as_message(message).ok()?.header_as_schema()?.custom_metadata()?;
    pairs.iter().map(|pair| pair.key().zip(pair.value())).collect()
}
