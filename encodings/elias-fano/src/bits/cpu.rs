//! Selecting a bit within a word, for which x86 has an instruction.

use fearless_simd::Simd;

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::_pdep_u64;

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn deposit(_token: Avx2, bits: u64, mask: u64) -> u64 {
            _pdep_u64(bits, mask)
        }
    );
}

/// The position of the set bit that has `rank` (below 64) set bits under it, or 64 if there is none.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn select_in_word<S: Simd>(simd: S, word: u64, rank: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(token) = simd.level().as_avx2() {
        return x86::deposit(token, 1 << rank, word).trailing_zeros() as usize;
    }
    const EACH_BYTE: u64 = u64::MAX / 255;
    let pairs = word - ((word >> 1) & (0x55 * EACH_BYTE));
    let nibbles = (pairs & (0x33 * EACH_BYTE)) + ((pairs >> 2) & (0x33 * EACH_BYTE));
    let running = ((nibbles + (nibbles >> 4)) & (0x0f * EACH_BYTE)).wrapping_mul(EACH_BYTE);
    // A byte keeps its top bit when its running count is above the rank.
    let above = ((running | (0x80 * EACH_BYTE)) - (rank as u64 + 1) * EACH_BYTE) & (0x80 * EACH_BYTE);
    if above == 0 {
        return 64;
    }
    let shift = above.trailing_zeros() as usize - 7;
    let rank = rank - usize::from(((running << 8) >> shift) as u8);
    let byte = usize::from((word >> shift) as u8);
    shift + rank + usize::from(super::scan::CLEAR_BITS_BELOW[byte][rank])
}
