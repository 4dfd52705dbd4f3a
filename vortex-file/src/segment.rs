//! A file's segments, as buffers that fetch and check their pages on first use.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::memory::PagedBytes;
use vortex_array::{Buffer, ByteSource, Result, err};

use crate::ReadAt;
use crate::checksum::{Checksums, PAGE_SHIFT};
use crate::container::Span;

/// How far a dense read fetches beyond what it needs: enough to repay a system call, and little enough to be
/// still in the cache when it is decoded.
const READ_AHEAD: usize = 128 << 10;

pub(crate) struct Segments {
    pub source: Arc<dyn ReadAt>,
    pub spans: Vec<Span>,
    pub checksums: Option<Checksums>,
}

impl Segments {
    pub fn span(&self, index: usize) -> Result<Span> {
        self.spans
            .get(index)
            .copied()
            .ok_or_else(|| err!(Corrupt, "segment {index} is not among the file's {}", self.spans.len()))
    }

    /// One segment, none of it read yet. `is_dense` says that most of each buffer that is touched will be wanted.
    pub fn open(self: &Arc<Self>, index: usize, is_dense: bool) -> Result<Buffer> {
        let span = self.span(index)?;
        let bytes = PagedBytes::new(span.len, PAGE_SHIFT)?;
        Ok(Buffer::lazy(Arc::new(Segment { segments: self.clone(), index, span, bytes, is_dense })))
    }
}

struct Segment {
    segments: Arc<Segments>,
    index: usize,
    span: Span,
    bytes: PagedBytes,
    is_dense: bool,
}

impl ByteSource for Segment {
    fn size(&self) -> usize {
        self.span.len
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.read_ahead(range, 0)
    }

    fn read_ahead(&self, range: Range<usize>, limit: usize) -> Result<&[u8]> {
        let ahead = if self.is_dense { limit.min(range.end + READ_AHEAD) } else { 0 };
        self.bytes.read(range, ahead, |offset, pages| {
            let position = self.span.position + offset as u64;
            self.segments.source.read_at(position, pages)?;
            self.segments
                .checksums
                .iter()
                .try_for_each(|checksums| checksums.check(self.index, offset, pages, position))
        })
    }
}
