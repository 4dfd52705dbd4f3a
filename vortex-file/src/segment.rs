//! A file's segments, as buffers that fetch and check their pages on first use.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use vortex_array::memory::PagedBytes;
use vortex_array::{Buffer, ByteSource, Result, err};

use crate::ReadAt;
use crate::checksum::{Checksums, PAGE_SHIFT};
use crate::container::{HEAD, Span, check_unmarked};

/// How far a dense read fetches beyond what it needs: enough to repay a system call, and little enough to be
/// still in the cache when it is decoded.
const READ_AHEAD: usize = 128 << 10;
/// The same for a remote file: enough to repay a request.
const REMOTE_READ_AHEAD: usize = 2 << 20;
/// A dense read takes a segment of up to this many bytes in one call, and not one for each buffer.
const SMALL_SEGMENT: usize = 64 << 10;

pub(crate) struct Segments {
    pub source: Arc<dyn ReadAt>,
    pub spans: Vec<Span>,
    pub checksums: Option<Checksums>,
    pub is_head_unchecked: AtomicBool,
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
        if self.is_head_unchecked.load(Relaxed) {
            let mut head = [0; HEAD.len()];
            self.source.read_at(0, &mut head).and_then(|()| check_unmarked(&head))?;
            self.is_head_unchecked.store(false, Relaxed);
        }
        let span = self.span(index)?;
        let bytes = PagedBytes::new(span.len, PAGE_SHIFT, is_dense)?;
        let distance = if self.source.is_remote() { REMOTE_READ_AHEAD } else { READ_AHEAD };
        let segment =
            Segment { segments: self.clone(), index, span, bytes, read_ahead: is_dense.then_some(distance) };
        if is_dense && span.len <= SMALL_SEGMENT {
            segment.read(0..span.len)?;
        }
        Ok(Buffer::lazy(Arc::new(segment)))
    }
}

struct Segment {
    segments: Arc<Segments>,
    index: usize,
    span: Span,
    bytes: PagedBytes,
    read_ahead: Option<usize>,
}

impl ByteSource for Segment {
    fn size(&self) -> usize {
        self.span.len
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.read_ahead(range, 0)
    }

    fn read_ahead(&self, range: Range<usize>, limit: usize) -> Result<&[u8]> {
        let ahead = self.read_ahead.map_or(0, |distance| limit.min(range.end + distance));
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
