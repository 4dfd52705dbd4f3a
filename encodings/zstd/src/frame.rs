//! Decompressing one frame whose size is untrusted.

use std::cell::RefCell;

use vortex_array::{Buffer, BufferMut, MAX_BUFFER_BYTES, Result, ensure, err};
use zstd::zstd_safe::{DCtx, get_error_name};

/// The smallest zstd block takes 4 bytes, and the largest holds 128 KiB.
const MAX_RATIO: u64 = 32 << 10;

thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::new(DCtx::create()));

/// `size`, if a frame as long as `frame` can hold that much. Reads nothing.
pub(crate) fn checked_size(frame: &Buffer, size: u64) -> Result<usize> {
    ensure!(
        size <= MAX_RATIO * frame.len() as u64,
        Corrupt,
        "a frame of {} bytes cannot hold {size}",
        frame.len()
    );
    ensure!(size <= MAX_BUFFER_BYTES as u64, TooLarge, "a frame of {size} bytes passes the limit of 4 GiB");
    Ok(size as usize)
}

/// The content of `frame`, which must be exactly `size` bytes.
pub(crate) fn decompress(frame: &Buffer, size: usize, dictionary: &[u8]) -> Result<BufferMut<u8>> {
    let (frame, mut content) = (frame.read_all()?, BufferMut::try_scratch(size)?);
    let written =
        CONTEXT.with_borrow_mut(|context| context.decompress_using_dict(&mut *content, frame, dictionary));
    let written = written.map_err(|code| err!(Corrupt, "zstd: {}", get_error_name(code)))?;
    ensure!(written == size, Corrupt, "a zstd frame holds {written} bytes where {size} belong");
    Ok(content)
}
