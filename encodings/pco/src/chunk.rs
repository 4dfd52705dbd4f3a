//! The `pco` crate's decoder, kept from panicking and from allocating what its input merely claims.

use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytemuck::Pod;
use pco::DecompressorScratch;
use pco::data_types::Number;
use pco::errors::PcoResult;
use pco::metadata::DeltaEncoding;
use pco::wrapped::{ChunkDecompressor, FileDecompressor};
use vortex_array::{BufferMut, PType, Result, ensure, err};

/// The most values in a chunk.
pub(crate) const MAX_CHUNK_VALUES: usize = 1 << 18;
/// The mode, in a chunk's first four bits, that lists distinct values after a 25-bit count of them.
const DICTIONARY_MODE: u32 = 4;

thread_local!(static SCRATCH: RefCell<DecompressorScratch> = RefCell::default());

/// A chunk's parsed metadata.
pub(crate) trait Chunk: Debug + Send + Sync {
    /// The bytes of the `count` values of one of its pages.
    fn decode(&self, page: &[u8], count: usize) -> Result<BufferMut<u8>>;
}

fn guarded<T>(work: impl FnOnce() -> PcoResult<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| err!(Corrupt, "pco: {}", error.message)),
        Err(_) => Err(err!(Corrupt, "pco: the data is inconsistent")),
    }
}

pub(crate) fn parse(ptype: PType, header: &[u8], meta: &[u8]) -> Result<Box<dyn Chunk>> {
    let start = meta.first_chunk().map_or(0, |&start| u32::from_le_bytes(start));
    let distinct = if start % 16 == DICTIONARY_MODE { (start >> 4) as usize % (1 << 25) } else { 0 };
    ensure!(
        distinct * ptype.width() <= meta.len(),
        Corrupt,
        "pco: {distinct} values in {} bytes",
        meta.len()
    );
    let file = guarded(|| FileDecompressor::new(header))?.0;
    with_number!(ptype, T => {
        let chunk = guarded(|| file.chunk_decompressor::<T, _>(meta))?.0;
        if let DeltaEncoding::Lookback { config, .. } = &chunk.meta().delta_encoding {
            let window = config.window_n_log;
            ensure!(window <= MAX_CHUNK_VALUES.ilog2(), Corrupt, "pco: a window of 2^{window} values");
        }
        Ok(Box::new(chunk))
    })
}

impl<T: Number + Pod> Chunk for ChunkDecompressor<T> {
    fn decode(&self, page: &[u8], count: usize) -> Result<BufferMut<u8>> {
        let mut bytes = BufferMut::try_scratch(count * size_of::<T>())?;
        let values = bytemuck::cast_slice_mut(&mut bytes);
        let progress = SCRATCH.with_borrow_mut(|scratch| {
            guarded(|| self.page_decompressor_with_scratch(page, count, scratch)?.read(values))
        })?;
        ensure!(progress.n_processed == count, Corrupt, "pco: a page ends before its {count} values");
        Ok(bytes)
    }
}
