//! The scheme for columns that are mostly null or mostly one value: patches over a constant.

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::simd::append_bits;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, Physical, Result, Scalar, bit_builder, both_valid, set_rows, with_width,
};

use crate::wire::is_sparse_type;
use crate::{Nulls, Patched, SPARSE_ID};

pub(crate) struct SparseScheme;

/// How many evenly spaced rows vote for the most common value.
const VOTERS: usize = 64;

/// The value of the majority of `VOTERS` rows, as the number of a row that holds it.
fn majority(len: usize, same: impl Fn(usize, usize) -> bool) -> Option<usize> {
    let voters = (0..len).step_by((len / VOTERS) | 1);
    let (leader, _) = voters.clone().fold((0, 0), |(leader, lead), row| match lead {
        0 => (row, 1),
        _ => (leader, if same(leader, row) { lead + 1 } else { lead - 1 }),
    });
    (2 * voters.clone().filter(|&row| same(leader, row)).count() > voters.len()).then_some(leader)
}

/// A value that most rows have, and which rows have it; nulls are ignored. Floats are equal when their bits are.
fn common_value(plain: &Array) -> Result<Option<(Scalar, BooleanBuffer)>> {
    let len = plain.len();
    let found = match plain.dtype().physical() {
        Physical::Fixed(width) => with_width!(width, T => {
            let values = plain.values::<T>()?;
            let (values, mut bits) = (&*values, bit_builder(0)?);
            majority(len, |a, b| values[a] == values[b]).map(|row| {
                let common = values[row];
                bits.reserve(len);
                append_bits(values, &mut bits, |value| value == common);
                (row, bits.build())
            })
        }),
        Physical::Bits => {
            let bits = plain.bits(plain.all())?;
            let common = if 2 * bits.count_set_bits() > len { bits } else { !&bits };
            common.set_indices().next().map(|row| (row, common.clone()))
        }
        Physical::Bytes => {
            let strings = plain.strings()?;
            majority(len, |a, b| strings.get(a) == strings.get(b)).map(|row| {
                let common = strings.get(row);
                (row, BooleanBuffer::collect_bool(len, |row| strings.get(row) == common))
            })
        }
        Physical::Nested => None,
    };
    found.map(|(row, bits)| Ok((plain.scalar_at(row)?, bits))).transpose()
}

/// The fill value and the rows that differ from it, if those are few enough to be worth a look.
fn split(input: &Input, cascade: &dyn Cascade) -> Result<Option<(Scalar, BooleanBuffer)>> {
    let (dtype, len) = (input.dtype(), input.len());
    if dtype.physical() == Physical::Nested || !is_sparse_type(dtype.kind(), cascade.editions()) {
        return Ok(None);
    }
    let split = match input.validity() {
        Some(valid) if 2 * input.null_count() >= len => Some((Scalar::Null, valid.clone())),
        valid => common_value(input.values())?
            .and_then(|(fill, same)| Some((fill, !&both_valid(Some(same), valid.cloned())?))),
    };
    let most = if dtype.physical() == Physical::Bits { len / 8 } else { len / 2 };
    Ok(split.filter(|(_, differs)| (1..=most).contains(&differs.count_set_bits())))
}

impl Scheme for SparseScheme {
    fn name(&self) -> &'static str {
        "sparse"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[SPARSE_ID]
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let Some((fill, differs)) = split(input, cascade)? else { return Ok(Estimate::Skip) };
        let bytes = fill.to_wire(input.dtype(), cascade.editions()).len()
            + Patched::overhead(differs.count_set_bits(), input.len(), cascade.editions());
        if bytes >= cascade.best_bytes() {
            return Ok(Estimate::Skip);
        }
        Ok(Estimate::Bytes(bytes + cascade.estimate(&input.array()?.filter(&differs)?, &[])?))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some((fill, differs)) = split(input, cascade)? else { return Ok(None) };
        let rows = set_rows(&differs);
        let values = input.array()?.take_shared(&rows)?;
        let rows: BufferMut<u32> = rows.iter().map(|&row| row as u32).collect();
        let (inner, editions) =
            (Array::constant(input.dtype(), fill, input.len())?, cascade.editions().clone());
        let compress_child = &mut |slot, child: &Array| {
            cascade.compress(slot, child, if slot == 0 { &[] } else { &["dictionary"] })
        };
        Patched::compress(inner, &rows, &values, Nulls::FromPatches, &editions, compress_child).map(Some)
    }
}
