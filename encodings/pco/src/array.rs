//! The node and its wire form.

use std::ops::Range;
use std::sync::OnceLock;

use prost::Message;
use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::scheme::cached;
use vortex_array::{
    Array, BooleanBuffer, Buffer, DType, Editions, Encoding, Kind, Out, PType, Result, Rows, Wire, WireNode,
    ensure, err,
};
use vortex_paged::{Page, Pages};

use crate::chunk::{self, Chunk, MAX_CHUNK_VALUES};

#[derive(Message)]
pub(crate) struct Metadata {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) header: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) chunks: Vec<ChunkInfo>,
}

#[derive(Message)]
pub(crate) struct ChunkInfo {
    #[prost(message, repeated, tag = "1")]
    pub(crate) pages: Vec<PageInfo>,
}

#[derive(Message)]
pub(crate) struct PageInfo {
    #[prost(uint32, tag = "1")]
    pub(crate) count: u32,
}

/// Buffers: each chunk's metadata, then the pages. Child: the validity, if there are nulls.
#[derive(Debug)]
pub(crate) struct Pco {
    ptype: PType,
    meta: Metadata,
    /// The page that each chunk ends before, and its metadata once it is parsed.
    chunks: Vec<(usize, OnceLock<Box<dyn Chunk>>)>,
    pages: Pages,
}

/// The number type, if pco can hold it.
pub(crate) fn ptype_of(dtype: &DType) -> Option<PType> {
    if let Kind::Primitive(ptype) = dtype.kind() { (ptype.width() > 1).then_some(*ptype) } else { None }
}

/// Whether the oldest reader of the editions knows pco's format 4, the only one that the crate writes.
pub(crate) fn is_readable(editions: &Editions) -> bool {
    editions.oldest_reader() > 54
}

impl Pco {
    pub(crate) fn try_new(
        dtype: &DType,
        len: usize,
        meta: Metadata,
        buffers: Vec<Buffer>,
        validity: Option<Array>,
    ) -> Result<Array> {
        let ptype = ptype_of(dtype).ok_or_else(|| err!(Corrupt, "it cannot hold {dtype}"))?;
        let counts = meta.chunks.iter().flat_map(|chunk| &chunk.pages).map(|page| u64::from(page.count));
        let needed = meta.chunks.len() + counts.clone().count();
        ensure!(buffers.len() == needed, Corrupt, "{} buffers where {needed} belong", buffers.len());
        let usable = |count| (1..=MAX_CHUNK_VALUES as u64).contains(&count);
        ensure!(counts.clone().all(usable), Corrupt, "a page does not hold 1 to {MAX_CHUNK_VALUES} values");
        let pages = Pages::try_new(counts, len, validity.is_some())?;
        let chunks = meta.chunks.iter().scan(0, |end, chunk| {
            *end += chunk.pages.len();
            Some((*end, OnceLock::new()))
        });
        let encoding = Self { ptype, chunks: chunks.collect(), meta, pages };
        Ok(Array::new(encoding, dtype.clone(), len, validity.into_iter().collect(), buffers))
    }

    fn chunk_of(&self, page: usize) -> usize {
        self.chunks.partition_point(|chunk| chunk.0 <= page)
    }

    fn load(&self, this: &Array, page: usize) -> Result<Page> {
        let index = self.chunk_of(page);
        let parse = || chunk::parse(self.ptype, &self.meta.header, this.buffer(index).read_all()?);
        let bytes = this.buffer(self.chunks.len() + page).read_all()?;
        cached(&self.chunks[index].1, parse)?.decode(bytes, self.pages.count(page)).map(Page::from)
    }
}

impl Encoding for Pco {
    fn name(&self) -> &'static str {
        "pco"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        self.pages.decode(this, rows, out, &|page| self.load(this, page))
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        vortex_paged::validity(this, rows)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let wire = Wire::new(crate::ID).metadata(&self.meta.encode_to_vec()).children(this.children());
        let wire = this.buffers().iter().fold(wire, |wire, buffer| wire.buffer(buffer.clone(), 1));
        Ok(is_readable(editions).then_some(wire))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        self.pages.work(this, rows, tally, &|page| (self.pages.count(page) * self.ptype.width()) as f64)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        self.pages.rebuild(this, rows, parts, &|kept, len, validity| {
            let chunks = self.chunk_of(kept.start)..self.chunk_of(kept.end - 1) + 1;
            let mut infos: Vec<_> = chunks.clone().map(|_| ChunkInfo::default()).collect();
            for page in kept.clone() {
                infos[self.chunk_of(page) - chunks.start]
                    .pages
                    .push(PageInfo { count: self.pages.count(page) as u32 });
            }
            let buffers = chunks.chain(kept.map(|page| self.chunks.len() + page));
            let buffers = buffers.map(|index| parts.buffer(this.buffer(index))).collect::<Result<_>>()?;
            Self::try_new(
                this.dtype(),
                len,
                Metadata { header: self.meta.header.clone(), chunks: infos },
                buffers,
                validity,
            )
        })
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let buffers = (0..node.buffer_count()).map(|index| node.buffer(index, 1)).collect::<Result<_>>()?;
    Pco::try_new(node.dtype(), node.len(), Metadata::decode(node.metadata())?, buffers, node.validity(0)?)
}
