//! `vortex.zstd_buffers`, which becomes the node that it wraps, over buffers that decompress on first use.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use prost::Message;
use vortex_array::scheme::cached;
use vortex_array::{Array, Buffer, BufferMut, ByteSource, Result, WireNode, ensure};

use crate::frame;

/// The fields that say nothing new of the inner node, its alignments and children's types, are left out.
#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    inner_id: String,
    #[prost(bytes = "vec", tag = "2")]
    inner_metadata: Vec<u8>,
    #[prost(uint64, repeated, tag = "3")]
    sizes: Vec<u64>,
    #[prost(uint32, optional, tag = "7")]
    inner_child_count: Option<u32>,
}

struct Compressed {
    frame: Buffer,
    size: usize,
    content: OnceLock<BufferMut<u8>>,
}

impl ByteSource for Compressed {
    fn size(&self) -> usize {
        self.size
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        Ok(&cached(&self.content, || frame::decompress(&self.frame, self.size, &[]))?[range])
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let meta = Metadata::decode(node.metadata())?;
    ensure!(
        meta.sizes.len() == node.buffer_count(),
        Corrupt,
        "{} sizes for {} buffers",
        meta.sizes.len(),
        node.buffer_count()
    );
    let lazy = |(index, &size)| {
        let frame = node.buffer(index, 1)?;
        let size = frame::checked_size(&frame, size)?;
        Ok(Buffer::lazy(Arc::new(Compressed { frame, size, content: OnceLock::new() })))
    };
    let buffers = meta.sizes.iter().enumerate().map(lazy).collect::<Result<Vec<_>>>()?;
    let children = meta.inner_child_count.map_or(node.child_count(), |count| count as usize);
    node.unwrap_as(&meta.inner_id, &meta.inner_metadata, &buffers, children)
}
