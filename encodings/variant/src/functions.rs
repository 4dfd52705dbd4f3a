//! The Variant functions of expressions.

use std::sync::Arc;

use arrow_schema::TimeUnit;
use vortex_array::expr::{Bound, Call, Expr, Literal, Node};
use vortex_array::{Array, DType, Kind, PType, Registry, Result, Temporal, bail, err};

use crate::array::expect_variant;
use crate::leaf::{Type, uuid_dtype};
use crate::{Path, exists, get, get_strict, type_of};

pub(crate) fn register(registry: &mut Registry) {
    registry.add_function("variant_get", |arguments| {
        let (path, dtype) = path_and_type(arguments, 2..=3, "(variant, 'path'[, 'type'])")?;
        Ok(call(dtype.clone(), move |variants| get(variants, &path, Some(&dtype))))
    });
    registry.add_function("variant_get_strict", |arguments| {
        let (path, dtype) = path_and_type(arguments, 3..=3, "(variant, 'path', 'type')")?;
        Ok(call(dtype.clone(), move |variants| get_strict(variants, &path, &dtype)))
    });
    registry.add_function("variant_exists", |arguments| {
        let (path, _) = path_and_type(arguments, 2..=2, "(variant, 'path')")?;
        Ok(call(DType::BOOL, move |variants| exists(variants, &path)))
    });
    registry.add_function("variant_typeof", |arguments| {
        let (path, _) = path_and_type(arguments, 1..=2, "(variant[, 'path'])")?;
        Ok(call(DType::UTF8, move |variants| type_of(variants, &path)))
    });
}

/// The expression `variant_get(input, path[, dtype])`; see [`get`].
///
/// ```
/// use vortex_array::{PType, expr::col};
///
/// let id = vortex_variant::variant_get(col("v"), "$.user.id", Some(&PType::I64.into()))?;
/// assert_eq!(id, "variant_get(v, '$.user.id', 'i64')".parse()?);
/// # Ok::<(), vortex_array::Error>(())
/// ```
pub fn variant_get(input: Expr, path: &str, dtype: Option<&DType>) -> Result<Expr> {
    path.parse::<Path>()?;
    let mut arguments = vec![input, path.into()];
    if let Some(dtype) = dtype.filter(|dtype| *dtype.kind() != Kind::Variant) {
        let name = match (Type::of_dtype(dtype)?, dtype.temporal()) {
            (Type::Uuid, _) => "uuid".into(),
            (_, Some(Temporal::DateMillis)) => "date64".into(),
            _ => dtype.with_nullable(false).to_string(),
        };
        arguments.push(name.as_str().into());
    }
    Ok(Expr::Call("variant_get".into(), arguments))
}

fn call(dtype: DType, kernel: impl Fn(&Array) -> Result<Array> + Send + Sync + 'static) -> Call {
    Call { dtype: dtype.with_nullable(true), kernel: Arc::new(move |inputs| kernel(&inputs[0])) }
}

fn path_and_type(
    arguments: &[Bound],
    counts: std::ops::RangeInclusive<usize>,
    usage: &str,
) -> Result<(Path, DType)> {
    let misused = || err!(Invalid, "the arguments are {usage}");
    let (input, constants) =
        arguments.split_first().filter(|_| counts.contains(&arguments.len())).ok_or_else(misused)?;
    expect_variant(&input.dtype)?;
    let mut texts = constants.iter().map(|constant| match &constant.node {
        Node::Literal(Literal::Text(text)) => Ok(text.as_str()),
        _ => Err(misused()),
    });
    let path = texts.next().unwrap_or(Ok("$"))?.parse()?;
    Ok((path, parse_type(texts.next().unwrap_or(Ok("variant"))?)?))
}

/// The type that a name in an expression stands for. It takes Arrow's names, SQL's and [`DType`]'s own.
pub fn parse_type(text: &str) -> Result<DType> {
    let (name, parameters) = text.trim().split_once(['(', '[']).unwrap_or((text, ""));
    let parameters: Vec<_> =
        parameters.trim_end_matches([')', ']']).split_terminator(',').map(str::trim).collect();
    let name = name.trim().to_ascii_lowercase();
    let unit = |unit: &str| match unit {
        "s" => Some(TimeUnit::Second),
        "ms" => Some(TimeUnit::Millisecond),
        "us" => Some(TimeUnit::Microsecond),
        "ns" => Some(TimeUnit::Nanosecond),
        _ => None,
    };
    let timestamp =
        |name, zone: Option<&str>| Some(Temporal::Timestamp(unit(name)?, zone.map(Arc::from)).into());
    let dtype = match (name.as_str(), &parameters[..]) {
        ("variant", []) => Some(DType::new(Kind::Variant, false)),
        ("bool" | "boolean", []) => Some(DType::BOOL),
        ("string" | "utf8" | "text" | "varchar", []) => Some(DType::UTF8),
        ("binary", []) => Some(DType::BINARY),
        ("uuid", []) => Some(uuid_dtype()),
        ("int" | "integer" | "bigint", []) => Some(PType::I64.into()),
        ("float", []) => Some(PType::F32.into()),
        ("double", []) => Some(PType::F64.into()),
        ("decimal" | "decimal128" | "decimal256", [precision, scale]) => precision
            .parse()
            .ok()
            .zip(scale.parse().ok())
            .map(|(precision, scale)| DType::decimal(precision, scale))
            .transpose()?,
        ("date" | "date32", []) => Some(Temporal::Days.into()),
        ("date64", []) => Some(Temporal::DateMillis.into()),
        ("time", [] | [_]) => {
            unit(parameters.first().unwrap_or(&"us")).map(|unit| Temporal::Time(unit).into())
        }
        ("timestamp", [] | [_]) => timestamp(parameters.first().unwrap_or(&"us"), None),
        ("timestamptz", []) => timestamp("us", Some("UTC")),
        ("timestamp", [unit, zone]) => timestamp(unit, Some(zone.trim_start_matches("tz="))),
        (_, []) => {
            let short = name.replace("uint", "u").replace("int", "i").replace("float", "f");
            PType::ALL
                .into_iter()
                .find(|&ptype| ptype != PType::F16 && ptype.to_string() == short)
                .map(DType::from)
        }
        _ => None,
    };
    let Some(dtype) = dtype else {
        bail!(
            Invalid,
            "unknown type {text:?}; the types are bool, int8 to int64, uint8 to uint64, float32, float64, \
             decimal(P,S), string, binary, uuid, date, time, timestamp, timestamptz and variant"
        )
    };
    Ok(dtype.with_nullable(true))
}
