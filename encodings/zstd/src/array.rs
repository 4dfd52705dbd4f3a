//! The `vortex.zstd` node and its wire form.

use std::ops::Range;

use prost::Message;
use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Kind, Out, Result, Rows, Wire,
    WireNode, ensure, err,
};
use vortex_paged::{Page, Pages};

use crate::frame;

/// Each string in a frame follows its length, a `u32`.
pub(crate) const LENGTH_BYTES: usize = size_of::<u32>();

#[derive(Message)]
pub(crate) struct Metadata {
    #[prost(uint32, tag = "1")]
    pub(crate) dictionary_size: u32,
    #[prost(message, repeated, tag = "2")]
    pub(crate) frames: Vec<Frame>,
}

#[derive(Message)]
pub(crate) struct Frame {
    #[prost(uint64, tag = "1")]
    pub(crate) size: u64,
    #[prost(uint64, tag = "2")]
    pub(crate) count: u64,
}

/// Buffers: the zstd dictionary if there is one, then the frames. Child: the validity, if there are nulls.
#[derive(Debug)]
pub(crate) struct Zstd {
    meta: Metadata,
    pages: Pages,
}

pub(crate) fn can_hold(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Primitive(_) | Kind::Utf8 | Kind::Binary)
}

/// Whether the oldest reader of the editions gets such an array right: 0.42 missizes strings among nulls.
pub(crate) fn is_readable(editions: &Editions, dtype: &DType, has_nulls: bool) -> bool {
    editions.oldest_reader() > 42 || dtype.ptype().is_some() || !has_nulls
}

impl Zstd {
    pub(crate) fn try_new(
        dtype: &DType,
        len: usize,
        meta: Metadata,
        buffers: Vec<Buffer>,
        validity: Option<Array>,
    ) -> Result<Array> {
        ensure!(can_hold(dtype), Corrupt, "it cannot hold {dtype}");
        let first = usize::from(meta.dictionary_size > 0);
        ensure!(
            buffers.len() == first + meta.frames.len(),
            Corrupt,
            "{} buffers for {} frames",
            buffers.len(),
            meta.frames.len()
        );
        for (Frame { size, count }, buffer) in meta.frames.iter().zip(&buffers[first..]) {
            frame::checked_size(buffer, *size)?;
            let fits = match dtype.ptype() {
                Some(ptype) => count.checked_mul(ptype.width() as u64) == Some(*size),
                None => *count <= size / LENGTH_BYTES as u64,
            };
            ensure!(fits, Corrupt, "a frame of {size} bytes cannot hold {count} values of {dtype}");
        }
        let pages = Pages::try_new(meta.frames.iter().map(|frame| frame.count), len, validity.is_some())?;
        Ok(Array::new(Self { meta, pages }, dtype.clone(), len, validity.into_iter().collect(), buffers))
    }

    fn load(&self, this: &Array, index: usize) -> Result<Page> {
        let (dictionary, frames) = this.buffers().split_at(usize::from(self.meta.dictionary_size > 0));
        let dictionary = dictionary.first().map_or(Ok(&[][..]), Buffer::read_all)?;
        let bytes = frame::decompress(&frames[index], self.meta.frames[index].size as usize, dictionary)?;
        if this.dtype().ptype().is_some() {
            Ok(bytes.into())
        } else {
            find_strings(bytes, self.pages.count(index))
        }
    }
}

fn find_strings(bytes: BufferMut<u8>, count: usize) -> Result<Page> {
    let misfit = || err!(Corrupt, "a zstd frame does not hold its {count} strings");
    let (mut starts, mut lengths) = (BufferMut::try_scratch(count)?, BufferMut::try_scratch(count)?);
    let (content, mut end) = (&*bytes, 0usize);
    for (start, len) in starts.iter_mut().zip(&mut *lengths) {
        *len = u32::from_le_bytes(*content.get(end..).and_then(<[u8]>::first_chunk).ok_or_else(misfit)?);
        *start = (end + LENGTH_BYTES) as u32;
        end = (end + LENGTH_BYTES).saturating_add(*len as usize);
    }
    if end == content.len() { Ok(Page { bytes, starts, lengths }) } else { Err(misfit()) }
}

impl Encoding for Zstd {
    fn name(&self) -> &'static str {
        "zstd"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        self.pages.decode(this, rows, out, &|frame| self.load(this, frame))
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        vortex_paged::validity(this, rows)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(crate::ID).metadata(&self.meta.encode_to_vec()).children(this.children());
        let wire = this.buffers().iter().fold(wire, |wire, buffer| wire.buffer(buffer.clone(), 1));
        Ok(is_readable(editions, this.dtype(), !this.children().is_empty()).then_some(wire))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        self.pages.work(this, rows, tally, &|frame| self.meta.frames[frame].size as f64)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let (dictionary, frames) = this.buffers().split_at(usize::from(self.meta.dictionary_size > 0));
        self.pages.rebuild(this, rows, parts, &|kept, len, validity| {
            let buffers = dictionary.iter().chain(&frames[kept.clone()]).map(|buffer| parts.buffer(buffer));
            let frames = self.meta.frames[kept].iter().map(|frame| Frame { ..*frame }).collect();
            let meta = Metadata { frames, ..self.meta };
            Self::try_new(this.dtype(), len, meta, buffers.collect::<Result<_>>()?, validity)
        })
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let (mut meta, validity) = (Metadata::decode(node.metadata())?, node.validity(0)?);
    // Early writers did not count a frame's values.
    match (node.dtype().ptype(), &mut meta.frames[..]) {
        (Some(ptype), frames) => {
            let uncounted = frames.iter_mut().filter(|frame| frame.count == 0);
            uncounted.for_each(|frame| frame.count = frame.size / ptype.width() as u64);
        }
        (None, [only @ Frame { count: 0, .. }]) => {
            let valid = validity.as_ref().map(|mask| mask.bits(mask.all())).transpose()?;
            only.count = valid.map_or(node.len(), |valid| valid.count_set_bits()) as u64;
        }
        _ => {}
    }
    let buffers = (0..node.buffer_count()).map(|index| node.buffer(index, 1)).collect::<Result<_>>()?;
    Zstd::try_new(node.dtype(), node.len(), meta, buffers, validity)
}
