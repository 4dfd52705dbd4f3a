//! Checking an expression against a schema.

use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, FieldRef};

use super::range::{Domain, intersect, value_type};
use super::{Comparison, Expr, Literal, MAX_DEPTH, compare, like};
use crate::arrow::field_of;
use crate::{Array, DType, Kind, Predicate, Registry, Result, Strings, bail, ensure, err};

/// Checks the arguments of a plugin's function and prepares it. Constants arrive as [`Node::Literal`].
pub type Function = fn(&[Bound]) -> Result<Call>;

/// Computes a function from the arrays of its arguments that are not constants.
pub type Kernel = Arc<dyn Fn(&[Array]) -> Result<Array> + Send + Sync>;

/// A function that is ready to run. It is only given rows that earlier conditions have let through.
pub struct Call {
    /// The type of the result.
    pub dtype: DType,
    /// The computation.
    pub kernel: Kernel,
}

/// An expression that has been checked against a schema.
#[derive(Clone)]
pub struct Bound {
    /// The Arrow field of the result.
    pub field: FieldRef,
    /// The type of the result.
    pub dtype: DType,
    /// What it computes.
    pub node: Node,
}

/// The operations of a [`Bound`] expression.
#[derive(Clone)]
pub enum Node {
    /// The field at this path of indices from the root.
    Column(Vec<usize>),
    /// A field of a computed struct.
    Field(Box<Bound>, usize),
    /// A constant.
    Literal(Literal),
    /// A test of one value; null for null.
    Test {
        /// The value.
        input: Box<Bound>,
        /// The test.
        predicate: Predicate,
        /// A range that holds every value that passes, when the test is not one itself.
        hull: Option<Predicate>,
    },
    /// A comparison of two computed values.
    Compare(Comparison, Box<[Bound; 2]>),
    /// With `true`, whether all terms are true; with `false`, whether any is.
    Junction(bool, Vec<Bound>),
    /// The opposite.
    Not(Box<Bound>),
    /// Whether the value is null.
    IsNull(Box<Bound>),
    /// A plugin's function, and its arguments that are not constants.
    Call(Kernel, Vec<Bound>),
}

/// A test may evaluate its operand several times, as `BETWEEN` and `IS TRUE` do, so each level multiplies the work.
const MAX_TEST_DEPTH: usize = 5;

/// The most constants of an `IN` that are tested one by one, on encoded data, rather than as a set.
const MOST_SEPARATE_TESTS: usize = 4;

impl Bound {
    /// The whole of the rows that a [`super::Scope`] holds, of this Arrow field and type.
    pub fn root(field: FieldRef, dtype: DType) -> Self {
        Self { field, dtype, node: Node::Column(Vec::new()) }
    }

    /// Checks `expr`, whose columns are the fields of this struct.
    pub fn bind(&self, expr: &Expr, registry: &Registry) -> Result<Self> {
        Binder { root: self, registry }.bind(expr, 0, 0)
    }

    /// As [`Self::bind`], for an expression that must be true or false.
    pub fn bind_condition(&self, expr: &Expr, registry: &Registry) -> Result<Self> {
        self.bind(expr, registry)?.into_condition()
    }

    fn new(name: &str, dtype: DType, node: Node) -> Self {
        Self { field: field_of(name, &dtype).into(), dtype, node }
    }

    fn boolean(node: Node) -> Self {
        Self::new("condition", DType::BOOL.with_nullable(true), node)
    }

    fn unknown() -> Self {
        Self::boolean(Node::Literal(Literal::Null))
    }

    fn test(&self, (predicate, hull): (Predicate, Option<Predicate>)) -> Self {
        Self::boolean(Node::Test { input: self.clone().into(), predicate, hull })
    }

    /// The form in which its values are compared: a UUID, stored as a list, becomes its 16 bytes.
    fn comparable(self) -> Self {
        if !matches!(self.dtype.kind(), Kind::Extension(ext) if ext.id == "vortex.uuid") {
            return self;
        }
        let dtype = DType::BINARY.with_nullable(self.dtype.is_nullable());
        let kernel = |inputs: &[Array]| {
            let (ids, dtype) = (&inputs[0], DType::BINARY.with_nullable(inputs[0].dtype().is_nullable()));
            let offsets = (0..=ids.len()).map(|row| (16 * row) as u32).collect();
            let bytes = Strings::try_new(offsets, ids.nested()?.children[0].values()?)?;
            Array::from_strings(&dtype, bytes)?.with_validity(ids.validity(ids.all())?)
        };
        Self { field: self.field.clone(), dtype, node: Node::Call(Arc::new(kernel), vec![self]) }
    }

    fn negated(self) -> Self {
        Self::boolean(Node::Not(self.into()))
    }

    fn into_condition(self) -> Result<Self> {
        match (self.dtype.kind(), &self.node) {
            (Kind::Null, _) => Ok(Self::unknown()),
            (Kind::Bool, Node::Column(_)) => Ok(self.test((Predicate::Int(1, 1), None))),
            (Kind::Bool, _) => Ok(self),
            _ => bail!(
                Invalid,
                "'{}' is of type {}, where a condition must be a bool",
                self.field.name(),
                self.type_name()
            ),
        }
    }

    /// The Arrow fields of this struct.
    fn arrow_fields(&self) -> Result<&[FieldRef]> {
        match (value_type(self.field.data_type()), self.dtype.storage().kind()) {
            (DataType::Struct(fields), Kind::Struct(_)) => Ok(fields),
            _ => {
                bail!(Invalid, "'{}' is of type {}, which has no fields", self.field.name(), self.type_name())
            }
        }
    }

    /// The field of this struct at `index`.
    pub fn field_at(&self, index: usize) -> Result<Self> {
        let found =
            self.arrow_fields()?.get(index).zip(self.dtype.fields().and_then(|fields| fields.get(index)));
        let (field, stored) =
            found.ok_or_else(|| err!(Invalid, "'{}' has no field {index}", self.field.name()))?;
        let is_masked = self.dtype.is_nullable();
        let field =
            if is_masked { Arc::new(ArrowField::clone(field).with_nullable(true)) } else { field.clone() };
        let node = match &self.node {
            Node::Column(path) => Node::Column([path, &[index][..]].concat()),
            _ => Node::Field(self.clone().into(), index),
        };
        Ok(Self { field, dtype: stored.dtype.with_nullable(is_masked || stored.dtype.is_nullable()), node })
    }

    fn field_named(&self, name: &str, noun: &str) -> Result<Self> {
        let fields = self.arrow_fields()?;
        let mut found = (0..fields.len()).filter(|&index| fields[index].name() == name);
        match (found.next(), found.next()) {
            (Some(index), None) => self.field_at(index),
            (Some(_), Some(_)) => bail!(Invalid, "more than one {noun} is named '{name}'"),
            (None, _) => {
                let mut near: Vec<_> = fields.iter().map(|field| field.name()).collect();
                near.sort_by_cached_key(|other| {
                    strsim::damerau_levenshtein(&other.to_lowercase(), &name.to_lowercase())
                });
                let near: Vec<_> =
                    near.iter().take(3).map(|name| format!("'{}'", name.escape_debug())).collect();
                bail!(Invalid, "no {noun} is named '{name}'; the nearest names are [{}]", near.join(", "))
            }
        }
    }

    fn compared_with(&self, operator: Comparison, literal: &Literal) -> Result<Self> {
        if *literal == Literal::Null || *self.dtype.kind() == Kind::Null {
            return Ok(Self::unknown());
        }
        let test = self.test((self.range(operator, literal)?, None));
        Ok(if operator == Comparison::NotEqual { test.negated() } else { test })
    }

    fn like(&self, pattern: &str) -> Result<Self> {
        let kind = self.dtype.storage().kind();
        if *kind == Kind::Null {
            return Ok(Self::unknown());
        }
        let (name, type_name) = (self.field.name(), self.type_name());
        ensure!(
            self.domain() == Domain::Bytes,
            Invalid,
            "LIKE needs a string, but '{name}' is of type {type_name}"
        );
        Ok(self.test(like::predicate(pattern, *kind == Kind::Utf8)?))
    }

    /// Whether evaluating it runs a plugin's function, which may fail on rows that it was not meant to see.
    pub fn calls_functions(&self) -> bool {
        matches!(self.node, Node::Call(..)) || self.inputs().iter().any(Self::calls_functions)
    }

    /// The expressions that it is computed from.
    pub fn inputs(&self) -> &[Self] {
        match &self.node {
            Node::Column(_) | Node::Literal(_) => &[],
            Node::Field(input, _) | Node::Test { input, .. } | Node::Not(input) | Node::IsNull(input) => {
                std::slice::from_ref(input)
            }
            Node::Compare(_, sides) => &sides[..],
            Node::Junction(_, terms) | Node::Call(_, terms) => terms,
        }
    }

    /// Adds the path of each column that it reads.
    pub fn columns<'a>(&'a self, paths: &mut Vec<&'a [usize]>) {
        if let Node::Column(path) = &self.node {
            paths.push(path);
        }
        self.inputs().iter().for_each(|input| input.columns(paths));
    }

    /// A guess at the cost of a row, to run cheap terms first.
    fn cost(&self) -> usize {
        let own = match &self.node {
            Node::Test { predicate: Predicate::Other(_), .. } | Node::Compare(..) => 8,
            Node::Test { predicate: Predicate::Bytes(..), .. } => 2,
            _ => 1,
        };
        own + self.inputs().iter().map(Self::cost).sum::<usize>()
    }

    /// Folds this test into `other` if both are ranges of one column.
    fn narrows(&self, other: &mut Self) -> bool {
        if let (Node::Test { input, predicate, .. }, Node::Test { input: same, predicate: range, .. }) =
            (&self.node, &mut other.node)
            && matches!((&input.node, &same.node), (Node::Column(a), Node::Column(b)) if a == b)
            && let Some(both) = intersect(predicate, range)
        {
            *range = both;
            return true;
        }
        false
    }

    fn junction(is_and: bool, terms: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut kept: Vec<Self> = Vec::new();
        for term in terms {
            let term = term?.into_condition()?;
            if !(is_and && kept.iter_mut().any(|other| term.narrows(other))) {
                kept.push(term);
            }
        }
        // Functions stay last and in their given order, since the terms before them may be their guards.
        kept.sort_by_cached_key(|term| if term.calls_functions() { usize::MAX } else { term.cost() });
        Ok(if kept.len() == 1 { kept.remove(0) } else { Self::boolean(Node::Junction(is_and, kept)) })
    }
}

struct Binder<'a> {
    root: &'a Bound,
    registry: &'a Registry,
}

impl Binder<'_> {
    /// `tests` counts the comparisons and other tests that `expr` lies within.
    fn bind(&self, expr: &Expr, depth: usize, tests: usize) -> Result<Bound> {
        ensure!(depth <= MAX_DEPTH, TooLarge, "an expression nested more than {MAX_DEPTH} deep");
        let is_test = matches!(expr, Expr::Compare(..) | Expr::IsNull(_) | Expr::In(..) | Expr::Like(..));
        let tests = tests + usize::from(is_test);
        ensure!(
            tests <= MAX_TEST_DEPTH,
            TooLarge,
            "tests of the results of tests, more than {MAX_TEST_DEPTH} deep"
        );
        let bind = |expr: &Expr| self.bind(expr, depth + 1, tests);
        match expr {
            Expr::Column(name) => self.root.field_named(name, "column"),
            Expr::Field(parent, name) => bind(parent)?.field_named(name, "field"),
            Expr::Literal(literal) => {
                Ok(Bound::new(&literal.to_string(), literal.typed().0, Node::Literal(literal.clone())))
            }
            Expr::Compare(operator, left, right) => {
                comparison(*operator, bind(left)?.comparable(), bind(right)?.comparable())
            }
            Expr::And(terms) => Bound::junction(true, terms.iter().map(bind)),
            Expr::Or(terms) => Bound::junction(false, terms.iter().map(bind)),
            Expr::Not(inner) => Ok(bind(inner)?.into_condition()?.negated()),
            Expr::IsNull(inner) => {
                Ok(Bound::new("condition", DType::BOOL, Node::IsNull(bind(inner)?.into())))
            }
            Expr::In(inner, literals) => membership(&bind(inner)?.comparable(), literals),
            Expr::Like(inner, pattern) => bind(inner)?.like(pattern),
            Expr::Call(name, arguments) => {
                let function = self.registry.function(&name.to_lowercase());
                let function = function.ok_or_else(|| err!(Invalid, "no function is named '{name}'"))?;
                let mut arguments = arguments.iter().map(bind).collect::<Result<Vec<_>>>()?;
                let Call { dtype, kernel } = function(&arguments).map_err(|error| error.at(name))?;
                arguments.retain(|argument| !matches!(argument.node, Node::Literal(_)));
                Ok(Bound::new(name, dtype, Node::Call(kernel, arguments)))
            }
        }
    }
}

fn comparison(operator: Comparison, left: Bound, right: Bound) -> Result<Bound> {
    match (&left.node, &right.node) {
        (_, Node::Literal(literal)) => left.compared_with(operator, literal),
        (Node::Literal(literal), _) => right.compared_with(operator.swapped(), literal),
        _ if [&left, &right].iter().any(|side| *side.dtype.kind() == Kind::Null) => Ok(Bound::unknown()),
        _ => compare::check(&left, &right)
            .map(|()| Bound::boolean(Node::Compare(operator, [left, right].into()))),
    }
}

fn membership(input: &Bound, literals: &[Literal]) -> Result<Bound> {
    let values: Vec<_> = literals.iter().filter(|literal| **literal != Literal::Null).collect();
    let null = (values.len() < literals.len()).then(|| Ok(Bound::unknown()));
    if values.len() <= MOST_SEPARATE_TESTS || *input.dtype.kind() == Kind::Null {
        return Bound::junction(
            false,
            values.iter().map(|value| input.compared_with(Comparison::Equal, value)).chain(null),
        );
    }
    Bound::junction(false, [Ok(input.test(input.among(&values)?))].into_iter().chain(null))
}
