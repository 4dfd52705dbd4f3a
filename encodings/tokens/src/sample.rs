//! Samples of text to train on.

use vortex_array::{BufferMut, Strings};

/// A sample is made of runs of about this many bytes.
const RUN_BYTES: usize = 256;

/// About `bytes` bytes from all over `text`, or all of it. Short rows are kept whole and long ones are cut.
/// Each `seed` gives a different sample.
///
/// ```
/// let text: vortex_array::Strings = (0..100_000).map(|row| format!("row {row}")).collect();
/// let sample = vortex_tokens::sample(&text, 4096, 0);
/// assert!((4096..4200).contains(&sample.span().len()) && sample.iter().all(|row| row.starts_with(b"row ")));
/// ```
pub fn sample(text: &Strings, bytes: usize, seed: u64) -> Strings {
    let (span, offsets, heap) = (text.span(), &**text.offsets(), &**text.heap());
    let runs = bytes.div_ceil(RUN_BYTES).max(1);
    if runs * RUN_BYTES >= span.len() {
        return text.clone();
    }
    let (stride, mut random) = (span.len() / runs, fastrand::Rng::with_seed(seed));
    let (mut kept, mut ends) = (BufferMut::with_capacity(bytes + 3 * RUN_BYTES), BufferMut::filled(0, 1));
    for run in 0..runs {
        let spot = span.start + run * stride + random.u32(..=(stride - RUN_BYTES) as u32) as usize;
        let row = offsets.partition_point(|&offset| offset as usize <= spot) - 1;
        let start = if spot - (offsets[row] as usize) < RUN_BYTES { offsets[row] as usize } else { spot };
        let mut end = start;
        for &row_end in &offsets[row + 1..] {
            if kept.len() + end - start >= (run + 1) * RUN_BYTES {
                break;
            }
            if row_end as usize > end {
                end = (row_end as usize).min(end + 2 * RUN_BYTES);
                ends.push((kept.len() + end - start) as u32);
            }
        }
        kept.extend_from_slice(&heap[start..end]);
    }
    Strings::try_new(ends.freeze(), kept.freeze()).expect("the ends ascend within the bytes")
}
