//! A child that is read from the wire when it is first used, so that a wide tree costs only its used parts.

use std::fmt;
use std::sync::OnceLock;

use crate::scheme::cached;
use crate::{Array, BooleanBuffer, DType, Encoding, Op, Out, Predicate, Result, Rows};

type Read = dyn Fn(&DType, usize) -> Result<Array> + Send + Sync;

/// Stands for the array that [`Array::loaded`] gives.
pub struct Deferred {
    read: Box<Read>,
    array: OnceLock<Array>,
}

impl Deferred {
    pub(crate) fn wrap(
        dtype: &DType,
        len: usize,
        read: impl Fn(&DType, usize) -> Result<Array> + Send + Sync + 'static,
    ) -> Array {
        Array::new(Self { read: Box::new(read), array: OnceLock::new() }, dtype.clone(), len, vec![], vec![])
    }
}

impl fmt::Debug for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Deferred").field(&self.array).finish()
    }
}

impl Array {
    /// The node itself, or the one that it stands for if it came from [`crate::WireNode::deferred_child`].
    pub fn loaded(&self) -> Result<&Self> {
        match self.downcast::<Deferred>() {
            Some(Deferred { read, array }) => cached(array, || read(self.dtype(), self.len())),
            None => Ok(self),
        }
    }
}

impl Encoding for Deferred {
    fn name(&self) -> &'static str {
        "deferred"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        this.loaded()?.decode(rows, out)
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.loaded()?.validity(rows)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.loaded()?.test(predicate, rows).map(Some)
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        this.loaded()?.apply(op).map(Some)
    }
}
