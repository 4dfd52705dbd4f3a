//! The scheme that ends most cascades: bit-packing, with a reference value and patches where they pay.

use vortex_array::scheme::{Cascade, Estimate, Input, NODE_BYTES, Scheme};
use vortex_array::{Array, BufferMut, Editions, Int, PType, Result, with_unsigned};
use vortex_fastlanes_kernels::{Word, packed_len};
use vortex_patched::{Nulls, Patched};

use crate::grid::bit_width;
use crate::{BitPacked, FrameOfReference, bitpacked, frame};

/// How many values are looked at to choose a width: a few, which settle it for evenly spread ones, then more.
const SAMPLES: [usize; 2] = [128, 2048];

pub(crate) struct PackScheme;

/// The least and the greatest integer that is not null; zeros if there is none.
pub(crate) fn bounds(array: &Array) -> Result<(i128, i128)> {
    array.dtype().int_ptype()?;
    let stats = array.compute_stats()?;
    Ok([stats.min, stats.max].map(|bound| bound.and_then(|bound| bound.as_int()).unwrap_or(0)).into())
}

/// The bytes of `len` integers of up to `width` bits, packed or plain, whichever is smaller.
fn packed_or_plain(len: usize, width: usize, ptype: PType) -> usize {
    packed_len(len, width).min(len * ptype.width())
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    reference: i128,
    width: usize,
    /// The width that would need no patches.
    full_width: usize,
    bytes: usize,
}

/// How many distances above `reference` need each number of bits, judging by about `sample` of them.
fn count_widths<T: Word + Int>(values: &[T], reference: i128, sample: usize) -> [usize; 65] {
    // Each sampled row lies at another place within its stride, so that no period in the data is missed.
    let (stride, reference) = ((values.len() / sample).max(1), T::wrap(reference));
    let mut counts = [[0u32; 65]; 2];
    for (step, values) in values.chunks_exact(stride).enumerate() {
        let place = ((u64::from((step as u32).wrapping_mul(0x9E37_79B9)) * stride as u64) >> 32) as usize;
        counts[step % 2][T::WIDTH - values[place].wrapping_sub(&reference).leading_zeros() as usize] += 1;
    }
    std::array::from_fn(|width| (counts[0][width] + counts[1][width]) as usize * stride)
}

impl Plan {
    fn choose(input: &Input, editions: &Editions) -> Result<Option<Self>> {
        let (Some(ptype), Some((min, max))) = (input.ptype(), input.int_bounds()?) else { return Ok(None) };
        // The reference's filters take packed distances to be never negative, even in a signed type.
        if max - min > ptype.bounds().1 {
            return Ok(None);
        }
        let mut best = Self::above(input, ptype, min, max, editions)?;
        // A reference value is a node more, which a small one may not pay for.
        if min > 0 && bit_width(max) == best.full_width {
            best =
                std::cmp::min_by_key(Self::above(input, ptype, 0, max, editions)?, best, |plan| plan.bytes);
        }
        Ok((best.bytes < input.len() * ptype.width()).then_some(best))
    }

    /// The cheapest plan with this reference value.
    fn above(input: &Input, ptype: PType, reference: i128, max: i128, editions: &Editions) -> Result<Self> {
        let (len, full_width) = (input.len(), bit_width(max - reference));
        let frame_bytes = if reference == 0 { 0 } else { NODE_BYTES };
        let unpatched = Self {
            reference,
            width: full_width,
            full_width,
            bytes: frame_bytes + packed_len(len, full_width),
        };
        let mut best = unpatched;
        for sample in SAMPLES {
            let counts =
                with_unsigned!(ptype, T => count_widths::<T>(&input.values().values()?, reference, sample));
            // Patches slow every read, so they must save a thirty-second, and each pays half a byte besides.
            let (mut to_beat, mut wider) = (unpatched.bytes - unpatched.bytes / 32, 0);
            best = unpatched;
            for width in (0..full_width).rev() {
                wider += counts[width + 1];
                // Patches for most rows never pay.
                if wider > len - len / 3 {
                    break;
                }
                let patches = wider.max(len / sample / 2).max(1);
                let patch_bytes =
                    Patched::overhead(patches, len, editions) + packed_or_plain(patches, full_width, ptype);
                let bytes = frame_bytes + packed_len(len, width) + patch_bytes;
                if bytes + patches / 2 < to_beat {
                    (to_beat, best) = (bytes + patches / 2, Self { width, bytes, ..best });
                }
            }
            let is_clear = best.width == full_width && counts[full_width] > len / 8;
            if is_clear || len < 2 * sample {
                break;
            }
        }
        Ok(best)
    }

    /// The rows that do not fit, and their distances above the reference.
    fn outliers<T: Word + Int>(&self, input: &Input) -> Result<(Vec<u32>, Array)> {
        let (values, reference, mut rows) =
            (input.values().values::<T>()?, T::wrap(self.reference), Vec::new());
        let values = &*values;
        if self.width < self.full_width {
            T::find_outliers(values, self.width, reference, &mut rows);
        }
        if let Some(valid) = input.validity() {
            rows.retain(|&row| valid.value(row as usize));
        }
        let distances: BufferMut<T> =
            rows.iter().map(|&row| values[row as usize].wrapping_sub(&reference)).collect();
        Ok((rows, Array::from_values(input.dtype(), distances.freeze())?))
    }
}

/// Packs patch positions and values if that makes them smaller. They are too few to search other schemes for.
fn pack_patch_child(child: &Array) -> Result<Array> {
    let width = bit_width(Input::new(child)?.int_bounds()?.map_or(0, |(_, max)| max));
    if packed_len(child.len(), width) < child.nbytes() {
        BitPacked::pack(child, width, 0)
    } else {
        Ok(child.clone())
    }
}

impl Scheme for PackScheme {
    fn name(&self) -> &'static str {
        "bitpacked"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[bitpacked::ID, frame::ID]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        Ok(Plan::choose(input, cascade.editions())?
            .map_or(Estimate::Skip, |plan| Estimate::Bytes(plan.bytes)))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(plan) = Plan::choose(input, cascade.editions())? else { return Ok(None) };
        let (rows, distances) = with_unsigned!(input.dtype(), T => plan.outliers::<T>(input))?;
        let packed = BitPacked::pack(input.values(), plan.width, plan.reference)?;
        let compress_child = &mut |_, child: &Array| pack_patch_child(child);
        let mut best = Patched::compress(
            packed,
            &rows,
            &distances,
            Nulls::FromInner,
            cascade.editions(),
            compress_child,
        )?;
        // The sample can miss outliers that come in bursts.
        if best.nbytes() > packed_len(input.len(), plan.full_width) {
            best = BitPacked::pack(input.values(), plan.full_width, plan.reference)?;
        }
        Ok(Some(FrameOfReference::over(best, plan.reference)))
    }
}
