//! Evaluating a bound expression, only at the rows that matter.

use super::{Bound, Literal, Node, compare};
use crate::{Array, BooleanBuffer, BooleanBufferBuilder, BufferMut, Result, Rows, both_valid, uniform_bits};

/// The rows that an expression reads.
pub trait Scope {
    /// `rows` of the field at `path`, null wherever a struct above it is. It may stay compressed.
    fn column(&self, path: &[usize], rows: Rows) -> Result<Array>;
}

impl Scope for Array {
    fn column(&self, path: &[usize], rows: Rows) -> Result<Array> {
        path.iter().try_fold(self.select(rows)?, |parent, &index| parent.field(index))
    }
}

/// Later terms look only at the undecided rows once at most one in this many is left; above that, testing
/// whole blocks of encoded data is faster.
const SPARSE: usize = 32;

impl Bound {
    /// The value at each of `rows`. Columns stay lazy.
    pub fn evaluate(&self, scope: &dyn Scope, rows: Rows) -> Result<Array> {
        match &self.node {
            Node::Column(path) => scope.column(path, rows),
            Node::Field(parent, index) => parent.evaluate(scope, rows)?.field(*index),
            Node::Literal(Literal::Null) => Ok(Array::null(&self.dtype, rows.len())),
            Node::Literal(literal) => Array::constant(&self.dtype, literal.typed().1, rows.len()),
            Node::Call(kernel, arguments) => {
                let result = kernel(
                    &arguments
                        .iter()
                        .map(|argument| argument.evaluate(scope, rows))
                        .collect::<Result<Vec<_>>>()?,
                )?;
                result.expect(&self.dtype, rows.len()).map(|()| result)
            }
            Node::IsNull(_) => Ok(self.is(true, scope, rows)?.into()),
            _ => {
                let holds = self.is(true, scope, rows)?;
                let known = &holds | &self.is(false, scope, rows)?;
                Array::from(holds).mask(known.into())
            }
        }
    }

    /// For each of `rows`, whether this condition is `wanted`; a null is neither true nor false.
    pub fn is(&self, wanted: bool, scope: &dyn Scope, rows: Rows) -> Result<BooleanBuffer> {
        let (holds, validity) = match &self.node {
            Node::Not(inner) => return inner.is(!wanted, scope, rows),
            Node::Junction(is_and, terms) => return combine(terms, wanted, *is_and == wanted, scope, rows),
            Node::IsNull(input) => {
                let values = input.evaluate(scope, rows)?;
                (
                    values
                        .validity(values.all())?
                        .map_or_else(|| uniform_bits(false, rows.len()), |valid| !&valid),
                    None,
                )
            }
            Node::Test { input, predicate, .. } => {
                let values = input.evaluate(scope, rows)?;
                let holds = values.test(predicate, values.all())?;
                // Nulls only take matches away, so a chunk without any need not be read for them.
                let any_match = if wanted { holds.has_true() } else { holds.has_false() };
                (holds, if any_match { values.validity(values.all())? } else { None })
            }
            Node::Compare(operator, sides) => {
                let (a, b) = (sides[0].evaluate(scope, rows)?, sides[1].evaluate(scope, rows)?);
                (
                    compare::rows(*operator, (&sides[0], &a), (&sides[1], &b))?,
                    both_valid(a.validity(a.all())?, b.validity(b.all())?),
                )
            }
            _ => {
                let values = self.evaluate(scope, rows)?;
                (values.bits(values.all())?, values.validity(values.all())?)
            }
        };
        let matches = if wanted { holds } else { !&holds };
        Ok(validity.map_or_else(|| matches.clone(), |valid| &matches & &valid))
    }
}

/// The rows at which all terms are `wanted` if `needs_all`, or else any is.
fn combine(
    terms: &[Bound],
    wanted: bool,
    needs_all: bool,
    scope: &dyn Scope,
    rows: Rows,
) -> Result<BooleanBuffer> {
    let mut undecided = uniform_bits(true, rows.len());
    for term in terms {
        let count = undecided.count_set_bits();
        let stays_open =
            |rows| term.is(wanted, scope, rows).map(|bits| if needs_all { bits } else { !&bits });
        if count == 0 {
            break;
        } else if count == rows.len() || (count * SPARSE > rows.len() && !term.calls_functions()) {
            undecided = &undecided & &stays_open(rows)?;
        } else {
            let positions = crate::set_rows(&undecided);
            let indices: BufferMut<usize> = positions.iter().map(|&position| rows.get(position)).collect();
            let mut still = BooleanBufferBuilder::new(rows.len());
            still.advance(rows.len());
            stays_open(Rows::Indices(&indices))?
                .set_indices()
                .for_each(|at| still.set_bit(positions[at], true));
            undecided = still.build();
        }
    }
    Ok(if needs_all { undecided } else { !&undecided })
}
