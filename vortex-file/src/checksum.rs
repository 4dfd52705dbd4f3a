//! Page checksums, which the format lacks. They live where other readers do not look; `docs/files.md` has the layout.
//!
//! Each segment is cut into pages with a CRC-32 each. Those form a table, itself in pages whose CRCs are in the
//! root. The root's last field seals it together with the footer, the metadata and the postscript.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::memory::PagedBytes;
use vortex_array::{Result, ensure, err};

use crate::ReadAt;
use crate::container::Span;

/// The key of the metadata segment that holds the root.
pub(crate) const KEY: &str = "vtx.checksums";
pub(crate) const PAGE_SHIFT: u32 = 12;
pub(crate) const PAGE: usize = 1 << PAGE_SHIFT;

/// The CRC of each page of `bytes`, as it is stored.
pub(crate) fn of_pages(bytes: &[u8]) -> impl Iterator<Item = u8> {
    bytes.chunks(PAGE).flat_map(|page| crc32fast::hash(page).to_le_bytes())
}

/// The root of a table at `position`, with room for its seal.
pub(crate) fn root(position: u64, table: &[u8]) -> Vec<u8> {
    position.to_le_bytes().into_iter().chain(of_pages(table)).chain([0; 4]).collect()
}

/// The CRC of the file's tail, which follows the table, without the four bytes that end at `root_end`.
pub(crate) fn seal(tail: &[u8], root_end: usize) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&tail[..root_end - 4]);
    crc.update(&tail[root_end..]);
    crc.finalize().to_le_bytes()
}

/// An error unless the pages of `bytes`, which lie at `position` in the file, have the `expected` CRCs.
fn check_pages(bytes: &[u8], expected: &[u8], position: u64) -> Result<()> {
    for (index, page) in bytes.chunks(PAGE).enumerate() {
        let start = position + (index * PAGE) as u64;
        let matches =
            expected.get(4 * index..4 * index + 4) == Some(&crc32fast::hash(page).to_le_bytes()[..]);
        ensure!(
            matches,
            Corrupt,
            "bytes {start}..{} of the file fail their checksum",
            start + page.len() as u64
        );
    }
    Ok(())
}

/// A file's checksums. The table is read as it is needed.
pub(crate) struct Checksums {
    source: Arc<dyn ReadAt>,
    position: u64,
    table: PagedBytes,
    table_len: usize,
    table_crcs: Vec<u8>,
    /// The index in the table of each segment's first page.
    first_pages: Vec<usize>,
}

impl Checksums {
    /// Reads the root. The table must end where the sealed tail starts.
    pub fn new(source: Arc<dyn ReadAt>, root: &[u8], segments: &[Span], tail_start: u64) -> Result<Self> {
        let (position, rest) =
            root.split_first_chunk().ok_or_else(|| err!(Corrupt, "the checksums are cut short"))?;
        let (position, mut pages) = (u64::from_le_bytes(*position), 0);
        let mut first_page = |segment: &Span| {
            let first = pages;
            pages += segment.len.div_ceil(PAGE);
            first
        };
        let first_pages = segments.iter().map(&mut first_page).collect();
        ensure!(
            position.checked_add(4 * pages as u64) == Some(tail_start),
            Corrupt,
            "the checksums do not match the segments"
        );
        Ok(Self {
            source,
            position,
            table: PagedBytes::new(4 * pages, PAGE_SHIFT, false)?,
            table_len: 4 * pages,
            table_crcs: rest.to_vec(),
            first_pages,
        })
    }

    /// Where the pages of the table lie that check the bytes of a segment at these offsets.
    pub fn range_for(&self, segment: usize, offsets: &Range<usize>) -> Range<u64> {
        let entry = |page: usize| 4 * (self.first_pages[segment] + page);
        let end = entry(offsets.end.div_ceil(PAGE)).next_multiple_of(PAGE).min(self.table_len);
        self.position + (entry(offsets.start / PAGE) / PAGE * PAGE) as u64..self.position + end as u64
    }

    /// Checks whole pages of a segment: `bytes` start at `offset` in it, and at `position` in the file.
    pub fn check(&self, segment: usize, offset: usize, bytes: &[u8], position: u64) -> Result<()> {
        let first = self.first_pages[segment] + offset / PAGE;
        let expected =
            self.table.read(4 * first..4 * (first + bytes.len().div_ceil(PAGE)), 0, |at, table| {
                self.source.read_at(self.position + at as u64, table)?;
                check_pages(
                    table,
                    self.table_crcs.get(4 * (at / PAGE)..).unwrap_or_default(),
                    self.position + at as u64,
                )
            });
        check_pages(bytes, expected?, position)
    }
}
