//! Compressing rows into frames.

use std::ops::Range;

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{Array, Buffer, BufferMut, Result, ensure};
use zstd::bulk::Compressor;

use crate::array::{Frame, LENGTH_BYTES, Metadata, Zstd, can_hold, is_readable};

const LEVEL: i32 = 6;
/// A frame ends with the value that brings it to this size. A point read decompresses one frame.
const FRAME_BYTES: usize = 512 << 10;
/// Less than this does not repay a frame's header and entropy tables.
const LEAST_BYTES: usize = 128;

/// The valid rows of an input as frames hold them, and the bytes and the number of values of each frame.
struct Content {
    bytes: Buffer,
    frames: Vec<(Range<usize>, usize)>,
}

impl Content {
    fn new(input: &Input) -> Result<Self> {
        let rows = vortex_paged::valid_rows(input)?;
        if let Some(ptype) = input.ptype() {
            let bytes: Buffer = vortex_array::with_unsigned!(ptype, T => rows.values::<T>()?.into());
            let spans = (0..bytes.len())
                .step_by(FRAME_BYTES)
                .map(|start| start..bytes.len().min(start + FRAME_BYTES));
            let frames = spans.map(|span| (span.clone(), span.len() / ptype.width())).collect();
            return Ok(Self { bytes, frames });
        }
        let strings = rows.strings()?;
        let mut bytes = BufferMut::<u8>::with_capacity(strings.span().len() + LENGTH_BYTES * strings.len());
        let (mut frames, mut start, mut count) = (Vec::new(), 0, 0);
        for (row, string) in strings.iter().enumerate() {
            bytes.extend_from_slice(&(string.len() as u32).to_le_bytes());
            bytes.extend_from_slice(string);
            count += 1;
            if bytes.len() - start >= FRAME_BYTES || row + 1 == strings.len() {
                frames.push((start..bytes.len(), count));
                (start, count) = (bytes.len(), 0);
            }
        }
        Ok(Self { bytes: bytes.into(), frames })
    }
}

fn compress(input: &Input, validity: Option<Array>) -> Result<Array> {
    let (content, mut compressor) = (Content::new(input)?, Compressor::new(LEVEL)?);
    let (mut meta, mut buffers) = (Metadata::default(), Vec::new());
    for (span, count) in content.frames {
        meta.frames.push(Frame { size: span.len() as u64, count: count as u64 });
        buffers.push(Buffer::copy_of(&compressor.compress(content.bytes.read(span)?)?));
    }
    Zstd::try_new(input.dtype(), input.len(), meta, buffers, validity)
}

/// Compresses an array of numbers, text or bytes.
pub fn encode(array: &Array) -> Result<Array> {
    ensure!(can_hold(array.dtype()), Invalid, "zstd cannot hold {}", array.dtype());
    let input = Input::new(array)?;
    compress(&input, input.validity().cloned().map(Array::from))
}

pub(crate) struct ZstdScheme;

fn applies(input: &Input, cascade: &dyn Cascade) -> bool {
    can_hold(input.dtype())
        && is_readable(cascade.editions(), input.dtype(), input.null_count() > 0)
        && input.values().nbytes() >= LEAST_BYTES
}

impl Scheme for ZstdScheme {
    fn name(&self) -> &'static str {
        "zstd"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[crate::ID]
    }

    fn is_compact_only(&self) -> bool {
        true
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    /// Compresses one whole frame: a sample of short runs would hide the repeats that zstd lives on.
    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        if !applies(input, cascade) {
            return Ok(Estimate::Skip);
        }
        let Content { bytes, frames } = Content::new(input)?;
        let Some((middle, _)) = frames.get(frames.len().saturating_sub(1) / 2) else {
            return Ok(Estimate::Skip);
        };
        let compressed = Compressor::new(LEVEL)?.compress(bytes.read(middle.clone())?)?.len();
        let validity = input.validity().map_or(0, |valid| valid.len() / 8);
        Ok(Estimate::Bytes(
            (compressed as f64 / middle.len() as f64 * bytes.len() as f64) as usize + validity,
        ))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if !applies(input, cascade) {
            return Ok(None);
        }
        let validity =
            input.validity().map(|valid| cascade.compress(0, &valid.clone().into(), &[])).transpose()?;
        compress(input, validity).map(Some)
    }
}
