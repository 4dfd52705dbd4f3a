//! From sorted integers to an Elias-Fano array.

use vortex_array::arrays::Relabel;
use vortex_array::stats::fill_nulls;
use vortex_array::{Array, Buffer, BufferMut, DType, PType, Result, Scalar, Stats, with_unsigned};
use vortex_fastlanes::BitPacked;
use vortex_fastlanes_kernels::{BLOCK, Word, packed_len};

use crate::codes::Codes;
use crate::sorted::{Geometry, Integer, split};
use crate::{EliasFano, Unary};

impl EliasFano {
    /// Encodes integers of any type, dates and timestamps included, at the least size.
    /// `None` for any other type, or if the values that are not null decrease anywhere.
    pub fn encode(array: &Array) -> Result<Option<Array>> {
        let Some(ptype) = array.dtype().ptype().filter(|ptype| ptype.is_int()) else { return Ok(None) };
        let validity = array.validity(array.all())?;
        let encoded = with_unsigned!(ptype, T => match &validity {
            None => encode_bits(ptype, &array.values::<T>()?),
            Some(valid) => {
                let mut values = array.ints::<T>(array.all())?;
                if valid.has_true() { fill_nulls(&mut values, valid) } else { values.fill(0) }
                encode_bits(ptype, &values)
            }
        });
        let Some(encoded) = encoded? else { return Ok(None) };
        let stats = encoded.stats().filter(|_| validity.is_none()).cloned();
        let encoded = Relabel::around(array.dtype(), |plain| match validity {
            None if plain.is_nullable() => Ok(encoded.nullable()),
            _ => encoded.with_validity(validity),
        })?;
        Ok(Some(stats.into_iter().fold(encoded, Array::with_stats)))
    }
}

/// Encodes values of `ptype`, given as the unsigned integers of the same bits.
fn encode_bits<T: Integer + Word>(ptype: PType, values: &[T]) -> Result<Option<Array>> {
    let least = ptype.bounds().0;
    let number = |bits: &T| least + i128::from(bits.above(T::wrap(least)));
    let (min, max) = (values.first().map(number), values.last().map(number));
    let base = min.unwrap_or(0);
    let range = u64::try_from(max.unwrap_or(0) - base).ok();
    let Some(geometry) = range.and_then(|range| Geometry::smallest(values.len(), range, T::WIDTH)) else {
        return Ok(None);
    };
    let Geometry { len, lower_bits, buckets } = geometry;
    let (mut upper, mut packed) =
        (Codes::blank(geometry.upper_bits()), BufferMut::scratch(packed_len(len, lower_bits)));
    if !split(values, geometry, &mut upper, &mut packed) {
        return Ok(None);
    }
    let upper = Unary::wrap(Codes::trusted(upper, buckets, len)?, &PType::U64.into());

    let (unsigned, packed_rows) = (DType::from(T::PTYPE), packed_rows(geometry, size_of::<T>()));
    let packed = Buffer::from(packed);
    // `split` packed each block while it was in cache; packing no rows only names the width.
    let width = BitPacked::pack(&Array::from_slice::<T>(&[]), lower_bits, 0)?;
    let width = *width.downcast::<BitPacked>().expect("packing gives a bit-packed array");
    let blocks = packed.slice(0..packed_len(packed_rows, lower_bits))?;
    let mut lower = Array::new(width, unsigned.clone(), packed_rows, vec![], vec![blocks]);
    if packed_rows < len {
        let low = |value: &T| T::wrap((value.above(values[0]) & ((1 << lower_bits) - 1)).into());
        let tail = Array::from_values(&unsigned, values[packed_rows..].iter().map(low).collect())?;
        lower = Array::chunked(&unsigned, vec![lower, tail])?;
    }
    let (min, max) = (min.map(Scalar::Int), max.map(Scalar::Int));
    let stats = Stats { min, max, exact: true, is_sorted: Some(true), ..Stats::default() };
    Ok(Some(EliasFano::new(geometry, base, Some(packed)).over(&ptype.into(), upper, lower).with_stats(stats)))
}

/// The rows whose low bits are bit-packed. That pads to whole blocks, so where the padding would be a noticeable
/// part of the array, and plain values of `width` bytes are smaller, the rows after the last whole block stay plain.
fn packed_rows(geometry: Geometry, width: usize) -> usize {
    let Geometry { len, lower_bits, .. } = geometry;
    let padding = (len.next_multiple_of(BLOCK) - len) * lower_bits;
    let is_noticeable = 128 * padding > len * lower_bits + geometry.upper_bits();
    let tail = len % BLOCK;
    if is_noticeable && tail * width < packed_len(tail, lower_bits) { len - tail } else { len }
}

/// The bytes of the array's buffers.
pub(crate) fn nbytes(geometry: Geometry, width: usize) -> usize {
    let packed = packed_rows(geometry, width);
    geometry.upper_bits().div_ceil(8)
        + packed_len(packed, geometry.lower_bits)
        + (geometry.len - packed) * width
}
