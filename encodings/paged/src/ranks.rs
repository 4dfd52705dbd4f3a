//! From rows to their positions among the valid rows.

use vortex_array::{Array, BooleanBuffer, BufferMut, Result, Rows, ensure};

/// One count is kept for this many rows.
const STRIDE: usize = 512;

#[derive(Debug)]
pub(crate) struct Ranks {
    validity: BooleanBuffer,
    /// The valid rows before each multiple of [`STRIDE`].
    counts: Vec<usize>,
}

impl Ranks {
    /// Checks that `mask` has a valid row for each of the stored values.
    pub(crate) fn try_new(mask: &Array, stored: usize) -> Result<Self> {
        let (validity, mut total) = (mask.bits(mask.all())?, 0);
        let count = |start| {
            let valid = validity.slice(start, STRIDE.min(mask.len() - start)).count_set_bits();
            total += valid;
            total - valid
        };
        let counts = (0..=mask.len()).step_by(STRIDE).map(count).collect();
        ensure!(total == stored, Corrupt, "pages hold {stored} values for {total} valid rows");
        Ok(Self { validity, counts })
    }

    pub(crate) fn validity(&self) -> &BooleanBuffer {
        &self.validity
    }

    /// The number of valid rows before `row`.
    pub(crate) fn before(&self, row: usize) -> usize {
        let start = self.validity.offset() + row - row % STRIDE;
        self.counts[row / STRIDE] + self.validity.inner().count_set_bits_offset(start, row % STRIDE)
    }

    /// The position of each of `rows`, whose validity is `valid`; `None` if they are all null.
    /// A null row repeats a valid neighbour, so that it needs no page of its own.
    pub(crate) fn positions(&self, rows: Rows, valid: &BooleanBuffer) -> Option<BufferMut<usize>> {
        let first = self.before(rows.get(valid.set_indices().next()?));
        let (mut position, mut seen) = (first, 0);
        Some(match rows {
            Rows::Range(..) => {
                let next = |is_valid| {
                    seen += usize::from(is_valid);
                    first + seen.saturating_sub(1)
                };
                valid.iter().map(next).collect()
            }
            Rows::Indices(indices) => {
                let next = |(&row, is_valid)| {
                    position = if is_valid { self.before(row) } else { position };
                    position
                };
                indices.iter().zip(valid).map(next).collect()
            }
        })
    }
}
