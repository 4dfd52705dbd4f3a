//! A stored string of unary codes: its checks and its index, each made once and shared by all slices.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{Level, dispatch};
use vortex_array::scheme::cached;
use vortex_array::{Array, BLOCK_ROWS, Buffer, BufferMut, Result, ensure, vectorized};

use crate::bits::{Bits, MAX_BITS, SelectIndex, Selector, ZERO, place_ones};

/// `zeros` codes, each some ones and a closing zero, from bit `offset` of a buffer on.
#[derive(Debug)]
pub(crate) struct Codes {
    pub buffer: Buffer,
    pub offset: usize,
    pub zeros: usize,
    pub ones: usize,
    /// The greatest value that a code may have.
    max: u64,
    checked: OnceLock<()>,
    /// For reading codes, and for reading the string as Elias-Fano's upper half.
    indexes: [OnceLock<SelectIndex>; 2],
}

impl Codes {
    /// Checks all that can be checked without reading the buffer.
    pub fn try_new(buffer: Buffer, offset: usize, zeros: usize, ones: usize, max: u64) -> Result<Self> {
        ensure!(offset < 8, Corrupt, "a bit offset of {offset}");
        let (len, held) = (zeros.saturating_add(ones), (8 * buffer.len()).saturating_sub(offset));
        ensure!(len <= held, Corrupt, "{zeros} values that add up to {ones} do not fit {held} bits");
        ensure!(len <= MAX_BITS, TooLarge, "a unary string of {len} bits passes the limit of {MAX_BITS}");
        let buffer = buffer.slice(0..buffer.len().min((offset + len).div_ceil(8)))?;
        let offset = if len == 0 { 0 } else { offset };
        Ok(Self { buffer, offset, zeros, ones, max, checked: OnceLock::new(), indexes: Default::default() })
    }

    /// Zeroed words for [`place_ones`] to write `len` bits to.
    pub fn blank(len: usize) -> BufferMut<u64> {
        BufferMut::filled(0, len / 64 + 2)
    }

    /// Wraps a string that this crate wrote, and so need not check.
    pub fn trusted(words: BufferMut<u64>, zeros: usize, ones: usize) -> Result<Self> {
        Ok(Self { checked: ().into(), ..Self::try_new(words.into(), 0, zeros, ones, u64::MAX)? })
    }

    /// The sum of unsigned integers, unless their codes would take more than `limit` bits.
    pub fn sum_within(values: &Array, limit: usize) -> Result<Option<usize>> {
        let Some(room) = limit.min(MAX_BITS).checked_sub(values.len()) else { return Ok(None) };
        let (mut sum, mut block) = (0, BufferMut::<u64>::scratch(BLOCK_ROWS));
        for rows in values.all().blocks() {
            let block = &mut block[..rows.len()];
            values.decode_as(rows.into(), block)?;
            sum += vectorized!(block.iter().fold(0, |sum, &value| sum + value.min(1 << 32)));
            if sum > room as u64 {
                return Ok(None);
            }
        }
        Ok(Some(sum as usize))
    }

    /// Encodes unsigned integers, given their [`Self::sum_within`].
    pub fn encode(values: &Array, sum: usize) -> Result<Self> {
        let (mut words, mut running) = (Self::blank(values.len() + sum), 0);
        for rows in values.all().blocks() {
            let mut sums = values.ints::<u32>(rows.clone().into())?;
            for value in sums.iter_mut() {
                running += *value;
                *value = running;
            }
            place_ones(Level::new(), &mut words, rows.start, &sums);
        }
        // What was placed are the closing bits, which must be zeros.
        let (whole, rest) = words.split_at_mut((values.len() + sum) / 64);
        whole.iter_mut().for_each(|word| *word = !*word);
        rest[0] ^= ((1u64 << ((values.len() + sum) % 64)) - 1).to_le();
        Self::trusted(words, values.len(), sum)
    }

    /// The string, once it has passed its checks. No kernel can go wrong on one that has.
    pub fn bits(&self) -> Result<Bits<'_>> {
        let bits = Bits::new(self.buffer.read_all()?, self.offset, self.zeros + self.ones);
        cached(&self.checked, || {
            let (ones, max) = (bits.count_ones(Level::new()), self.max);
            ensure!(ones == self.ones, Corrupt, "a unary string has {ones} ones where {} belong", self.ones);
            ensure!(!bits.ends_in_one(), Corrupt, "a unary string lacks its closing zero");
            let fits = ones as u64 <= max || !bits.has_run_above(max as usize);
            ensure!(fits, Corrupt, "a unary value is above {max}, the greatest of its type");
            Ok(())
        })?;
        Ok(bits)
    }

    /// The string with the index for a reader to whom each bit of the kind `value_bit` is a value.
    pub fn selector(&self, value_bit: bool) -> Result<Selector<'_>> {
        let bits = self.bits()?;
        let index = &self.indexes[usize::from(value_bit)];
        Ok(index.get_or_init(|| SelectIndex::new(Level::new(), bits, self.ones, value_bit)).over(bits))
    }

    /// The bytes of the indexes built so far.
    pub fn index_bytes(&self) -> usize {
        self.indexes.iter().filter_map(OnceLock::get).map(SelectIndex::nbytes).sum()
    }

    /// The sum of the first `count` values.
    pub fn sum_before(&self, count: usize) -> Result<usize> {
        if count == 0 || count == self.zeros {
            return Ok(if count == 0 { 0 } else { self.ones });
        }
        let selector = self.selector(ZERO)?;
        Ok(dispatch!(Level::new(), simd => selector.others_before::<_, ZERO>(simd, count - 1)))
    }

    /// The string of just these codes, in the same memory.
    pub fn trimmed(&self, codes: Range<usize>) -> Result<Self> {
        let ones = self.sum_before(codes.start)?..self.sum_before(codes.end)?;
        let start = self.offset + codes.start + ones.start;
        let buffer = self.buffer.slice(start / 8..self.buffer.len())?;
        Self::try_new(buffer, start % 8, codes.len(), ones.len(), self.max)
    }
}
