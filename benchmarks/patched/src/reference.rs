//! The jobs on the reference implementation, with interior patches and with its lane layout.

use std::hint::black_box;

use reference_alp::{ALP, ALPArrayOwnedExt, alp_encode};
use reference_array::arrays::{BoolArray, ConstantArray, Patched, PrimitiveArray};
use reference_array::builtins::ArrayBuiltins;
use reference_array::patches::Patches;
use reference_array::scalar::Scalar;
use reference_array::scalar_fn::fns::operators::Operator;
use reference_array::{ArrayRef, ExecutionCtx, IntoArray, VortexSessionExecute, array_session};
use reference_fastlanes::{BitPacked, BitPackedArrayExt};

use crate::{Column, Contender, Result, WIDTH};

pub struct Reference {
    array: ArrayRef,
    threshold: Scalar,
    context: ExecutionCtx,
}

impl Reference {
    /// The column with interior patches, and in the lane layout.
    pub fn both_forms(column: &Column) -> Result<[Self; 2]> {
        let session = array_session();
        reference_fastlanes::initialize(&session);
        reference_alp::initialize(&session);
        let context = &mut session.create_execution_ctx();
        let (interior, bare, patches, threshold): (ArrayRef, ArrayRef, Option<Patches>, Scalar) = match column
        {
            Column::Integers { values, threshold } => {
                let plain = PrimitiveArray::from_iter(values.iter().copied()).into_array();
                let packed = BitPacked::encode(&plain, WIDTH as u8, context)?;
                let (buffer, ptype) = (packed.packed().clone(), plain.dtype().as_ptype());
                let bare =
                    BitPacked::try_new(buffer, ptype, plain.validity()?, None, WIDTH as u8, plain.len(), 0)?;
                (packed.clone().into_array(), bare.into_array(), packed.patches(), (*threshold).into())
            }
            Column::Floats { values, threshold } => {
                let plain = PrimitiveArray::from_iter(values.iter().copied());
                let (integers, exponents, patches) = alp_encode(plain.as_view(), None, context)?.into_parts();
                let integers = BitPacked::encode(&integers, WIDTH as u8, context)?.into_array();
                let interior = ALP::try_new(integers.clone(), exponents, patches.clone())?;
                let bare = ALP::try_new(integers, exponents, None)?;
                (interior.into_array(), bare.into_array(), patches, (*threshold).into())
            }
        };
        let lanes =
            Patched::from_array_and_patches(bare, &patches.ok_or("no patches")?, context)?.into_array();
        Ok([interior, lanes].map(|array| Self {
            array,
            threshold: threshold.clone(),
            context: session.create_execution_ctx(),
        }))
    }
}

impl Contender for Reference {
    fn decode(&mut self) -> Result<()> {
        black_box(self.array.clone().execute::<PrimitiveArray>(&mut self.context)?);
        Ok(())
    }

    fn count_below_threshold(&mut self) -> Result<usize> {
        let constant = ConstantArray::new(self.threshold.clone(), self.array.len()).into_array();
        let bits = self.array.binary(constant, Operator::Lt)?.execute::<BoolArray>(&mut self.context)?;
        Ok(bits.into_bit_buffer().true_count())
    }

    fn take(&mut self, rows: &[usize]) -> Result<()> {
        let rows = PrimitiveArray::from_iter(rows.iter().map(|&row| row as u64)).into_array();
        black_box(self.array.take(rows)?.execute::<PrimitiveArray>(&mut self.context)?);
        Ok(())
    }

    fn point_read(&mut self, row: usize) -> Result<()> {
        black_box(self.array.execute_scalar(row, &mut self.context)?);
        Ok(())
    }

    fn slice(&mut self, start: usize) -> Result<()> {
        black_box(self.array.slice(start..self.array.len())?);
        Ok(())
    }
}
