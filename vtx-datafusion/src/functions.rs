//! The registry's Variant functions, as DataFusion's.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, internal_err, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};
use vortex_array::arrow::dtype_of;
use vortex_array::expr::{Bound, Expr, col};
use vortex_array::{Array, Registry};

use crate::external;

const STRICT: &str = "variant_get_strict";

/// `variant_get`, `variant_get_strict`, `variant_exists` and `variant_typeof`, if the registry has them. They take any
/// Arrow Variant column; on a Vortex file they run inside the scan, and read only their path.
pub fn variant_functions(registry: &Arc<Registry>) -> Vec<ScalarUDF> {
    let names = ["variant_get", STRICT, "variant_exists", "variant_typeof"].into_iter();
    let signature = || Signature::variadic_any(Volatility::Immutable);
    let function = |name| VariantFunction { name, registry: registry.clone(), signature: signature() }.into();
    names.filter(|name| registry.function(name).is_some()).map(function).collect()
}

pub(crate) struct VariantFunction {
    name: &'static str,
    registry: Arc<Registry>,
    signature: Signature,
}

impl VariantFunction {
    /// Whether it may run on rows that a later filter would have dropped.
    pub fn never_fails(&self) -> bool {
        self.name != STRICT
    }

    /// A struct with the input as its only field, and the call on that.
    fn bind(&self, inputs: &[FieldRef], constants: &[Option<&ScalarValue>]) -> Result<(Bound, Bound)> {
        let misused = || plan_datafusion_err!("{} takes a Variant, and then constant strings", self.name);
        let input = Field::clone(inputs.first().ok_or_else(misused)?).with_name("variant");
        let texts = constants.iter().skip(1).map(|&value| Some(value?.try_as_str()??.into()));
        let arguments =
            [Some(col("variant"))].into_iter().chain(texts).collect::<Option<_>>().ok_or_else(misused)?;
        let bind = || {
            let field = Field::new_struct("", vec![input], false);
            let dtype = dtype_of(&field, &self.registry.all_editions()?)?;
            let root = Bound::root(field.into(), dtype);
            root.bind(&Expr::Call(self.name.into(), arguments), &self.registry).map(|call| (root, call))
        };
        bind().map_err(external)
    }
}

impl ScalarUDFImpl for VariantFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its arguments' values", self.name)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(self.bind(call.arg_fields, call.scalar_arguments)?.1.field)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let constants: Vec<_> = (call.args.iter())
            .map(|value| if let ColumnarValue::Scalar(constant) = value { Some(constant) } else { None })
            .collect();
        let (root, bound) = self.bind(&call.arg_fields, &constants)?;
        let input = call.args[0].to_array(call.number_rows)?;
        let evaluate = || {
            let variants = Array::from_arrow(&self.registry, &input, &root.field_at(0)?.dtype)?;
            let rows = Array::from_children(&root.dtype, variants.len(), vec![variants], None)?;
            bound.evaluate(&rows, rows.all())?.to_arrow_as(bound.field.data_type())
        };
        evaluate().map(ColumnarValue::Array).map_err(external)
    }

    fn placement(&self, arguments: &[ExpressionPlacement]) -> ExpressionPlacement {
        match arguments.first() {
            Some(ExpressionPlacement::Column | ExpressionPlacement::MoveTowardsLeafNodes)
                if self.never_fails() =>
            {
                ExpressionPlacement::MoveTowardsLeafNodes
            }
            _ => ExpressionPlacement::KeepInPlace,
        }
    }
}

impl fmt::Debug for VariantFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for VariantFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for VariantFunction {}

impl Hash for VariantFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
