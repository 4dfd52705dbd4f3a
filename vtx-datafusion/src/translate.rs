//! From DataFusion's expressions to ours, wherever the two give the same answers.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    self, BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use vortex_array::expr::{Comparison, Expr, Literal, MAX_DEPTH, col};
use vortex_array::{Temporal, i256};

use crate::functions::VariantFunction;

pub(crate) type Physical = Arc<dyn PhysicalExpr>;

pub(crate) struct Translator<'a> {
    pub schema: &'a Schema,
    /// Whether a column of floats is known to have no NaN. DataFusion orders NaNs by their bits, and we do not.
    pub lacks_nan: &'a dyn Fn(usize) -> bool,
}

impl Translator<'_> {
    /// A column, a field of one, or a path in a Variant.
    pub fn value(&self, expr: &Physical) -> Option<Expr> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return Some(col(self.schema.fields().get(column.index())?.name()));
        }
        let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
        let (input, constants) = call.args().split_first()?;
        let (value, constants) =
            (self.value(input)?, constants.iter().map(text).collect::<Option<Vec<_>>>()?);
        if call.fun().inner().downcast_ref::<VariantFunction>().is_some_and(VariantFunction::never_fails) {
            let arguments = [value].into_iter().chain(constants.into_iter().map(Expr::from));
            return Some(Expr::Call(call.name().into(), arguments.collect()));
        }
        call.fun().inner().downcast_ref::<GetFieldFunc>()?;
        let field = |(value, parent): (Expr, DataType), name: &str| {
            let DataType::Struct(fields) = parent else { return None };
            Some((value.field(name), fields.find(name)?.1.data_type().clone()))
        };
        let start = (value, input.data_type(self.schema).ok()?);
        constants.into_iter().try_fold(start, field).map(|(value, _)| value)
    }

    /// A value that both sides order alike.
    fn ordered(&self, expr: &Physical) -> Option<Expr> {
        let data_type = match expr.data_type(self.schema).ok()? {
            DataType::Dictionary(_, values) => *values,
            other => other,
        };
        let is_ordered = match data_type {
            DataType::Float32 | DataType::Float64 => (self.lacks_nan)(expr.downcast_ref::<Column>()?.index()),
            DataType::Float16 | DataType::Interval(_) => false,
            DataType::Boolean | DataType::Binary | DataType::LargeBinary | DataType::BinaryView => true,
            other => other.is_primitive() || other.is_string(),
        };
        is_ordered.then(|| self.value(expr))?
    }

    fn operand(&self, expr: &Physical) -> Option<Expr> {
        constant(expr).map_or_else(|| self.ordered(expr), |value| literal(value).map(Expr::Literal))
    }

    pub fn condition(&self, expr: &Physical) -> Option<Expr> {
        self.nested_condition(expr, 0)
    }

    fn nested_condition(&self, expr: &Physical, depth: usize) -> Option<Expr> {
        let inner = |expr| (depth < MAX_DEPTH / 2).then(|| self.nested_condition(expr, depth + 1))?;
        let negated = |is_negated, expr: Expr| if is_negated { !expr } else { expr };
        if let Some(binary) = expr.downcast_ref::<BinaryExpr>() {
            let comparison = match binary.op() {
                Operator::And => return Some(inner(binary.left())? & inner(binary.right())?),
                Operator::Or => return Some(inner(binary.left())? | inner(binary.right())?),
                Operator::Eq => Comparison::Equal,
                Operator::NotEq => Comparison::NotEqual,
                Operator::Lt => Comparison::Less,
                Operator::LtEq => Comparison::LessOrEqual,
                Operator::Gt => Comparison::Greater,
                Operator::GtEq => Comparison::GreaterOrEqual,
                _ => return None,
            };
            Some(self.operand(binary.left())?.compare(comparison, self.operand(binary.right())?))
        } else if let Some(not) = expr.downcast_ref::<NotExpr>() {
            Some(!inner(not.arg())?)
        } else if let Some(test) = expr.downcast_ref::<IsNullExpr>() {
            self.is_null(test.arg())
        } else if let Some(test) = expr.downcast_ref::<IsNotNullExpr>() {
            Some(!self.is_null(test.arg())?)
        } else if let Some(list) = expr.downcast_ref::<InListExpr>().filter(|list| !list.is_empty()) {
            let values =
                list.list().iter().map(|value| literal(constant(value)?)).collect::<Option<Vec<_>>>()?;
            Some(negated(list.negated(), self.ordered(list.expr())?.is_in(values)))
        } else if let Some(like) = expr.downcast_ref::<LikeExpr>().filter(|like| !like.case_insensitive()) {
            // DataFusion takes a last backslash as itself, and we refuse it.
            let pattern = text(like.pattern()).filter(|pattern| !pattern.ends_with('\\'))?;
            Some(negated(like.negated(), self.ordered(like.expr())?.like(pattern)))
        } else {
            (expr.data_type(self.schema).ok()? == DataType::Boolean).then(|| self.operand(expr))?
        }
    }

    fn is_null(&self, expr: &Physical) -> Option<Expr> {
        // A union keeps its nulls in its members.
        let is_union = matches!(expr.data_type(self.schema).ok()?, DataType::Union(..));
        self.value(expr).filter(|_| !is_union).map(Expr::is_null)
    }
}

fn constant(expr: &Physical) -> Option<&ScalarValue> {
    expr.downcast_ref::<expressions::Literal>().map(expressions::Literal::value)
}

fn text(expr: &Physical) -> Option<&str> {
    constant(expr)?.try_as_str()?
}

fn literal(value: &ScalarValue) -> Option<Literal> {
    use ScalarValue::*;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let nanos = |count: i64, unit| i128::from(count) * i128::from(Temporal::Time(unit).unit_nanos());
    let moment = |count, unit, zone: &Option<Arc<str>>| match zone {
        Some(zone) if !zone.is_empty() => Literal::Instant(nanos(count, unit)),
        _ => Literal::Local(nanos(count, unit)),
    };
    let time = |count, unit| nanos(count, unit).try_into().ok().map(Literal::Time);
    let number = |digits: i128, scale: i8| Literal::Number(i256::from_i128(digits), scale.into());
    Some(match value {
        _ if value.is_null() => Literal::Null,
        Dictionary(_, value) => return literal(value),
        &Boolean(Some(value)) => Literal::Bool(value),
        &Int8(Some(value)) => number(value.into(), 0),
        &Int16(Some(value)) => number(value.into(), 0),
        &Int32(Some(value)) => number(value.into(), 0),
        &Int64(Some(value)) => number(value.into(), 0),
        &UInt8(Some(value)) => number(value.into(), 0),
        &UInt16(Some(value)) => number(value.into(), 0),
        &UInt32(Some(value)) => number(value.into(), 0),
        &UInt64(Some(value)) => number(value.into(), 0),
        &Float32(Some(value)) if !value.is_nan() => Literal::Float(value.into()),
        &Float64(Some(value)) if !value.is_nan() => Literal::Float(value),
        &Decimal32(Some(digits), _, scale) => number(digits.into(), scale),
        &Decimal64(Some(digits), _, scale) => number(digits.into(), scale),
        &Decimal128(Some(digits), _, scale) => number(digits, scale),
        &Decimal256(Some(digits), _, scale) => Literal::Number(digits, scale.into()),
        Utf8(Some(text)) | LargeUtf8(Some(text)) | Utf8View(Some(text)) => Literal::Text(text.clone()),
        Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes)) => {
            Literal::Bytes(bytes.clone())
        }
        &Date32(Some(days)) => Literal::date(days),
        &Date64(Some(count)) => moment(count, Millisecond, &None),
        TimestampSecond(Some(count), zone) => moment(*count, Second, zone),
        TimestampMillisecond(Some(count), zone) => moment(*count, Millisecond, zone),
        TimestampMicrosecond(Some(count), zone) => moment(*count, Microsecond, zone),
        TimestampNanosecond(Some(count), zone) => moment(*count, Nanosecond, zone),
        &Time32Second(Some(count)) => time(count.into(), Second)?,
        &Time32Millisecond(Some(count)) => time(count.into(), Millisecond)?,
        &Time64Microsecond(Some(count)) => time(count, Microsecond)?,
        &Time64Nanosecond(Some(count)) => time(count, Nanosecond)?,
        &DurationSecond(Some(count)) => Literal::Duration(nanos(count, Second)),
        &DurationMillisecond(Some(count)) => Literal::Duration(nanos(count, Millisecond)),
        &DurationMicrosecond(Some(count)) => Literal::Duration(nanos(count, Microsecond)),
        &DurationNanosecond(Some(count)) => Literal::Duration(nanos(count, Nanosecond)),
        _ => return None,
    })
}
