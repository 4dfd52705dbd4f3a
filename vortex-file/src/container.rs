//! The frame of a file: the magic, the postscript and the footer.

use std::borrow::Cow;
use std::sync::Arc;

use vortex_array::wire::flat::{Flat, Table};
use vortex_array::{Result, bail, ensure, err};

use crate::ReadAt;
use crate::checksum::{self, Checksums};
use crate::segment::Segments;

pub(crate) const MAGIC: [u8; 4] = *b"VTXF";
/// Our files open with the magic and a mark, so that damage cannot make one pass for a file without checksums.
pub(crate) const HEAD: [u8; 8] = *b"VTXFCRC1";
pub(crate) const VERSION: u16 = 1;
/// How many of a file's last bytes are read first. The postscript always lies in them.
pub const TAIL_BYTES: u64 = 65_535;

/// Where a segment lies in the file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub position: u64,
    pub len: usize,
    pub alignment_exponent: u8,
}

impl Span {
    pub fn end(&self) -> u64 {
        self.position + self.len as u64
    }

    fn within(position: u64, len: u32, file_size: u64) -> Result<Self> {
        let fits = position.checked_add(len.into()).is_some_and(|end| end <= file_size);
        ensure!(fits, Corrupt, "a segment of {len} bytes at {position} lies past the end of the file");
        Ok(Self { position, len: len as usize, alignment_exponent: 0 })
    }
}

/// The parts of a file that describe its data.
pub(crate) struct Parts<Bytes> {
    pub dtype: Bytes,
    pub layout: Bytes,
    pub statistics: Option<Bytes>,
    pub metadata: Vec<(String, Bytes)>,
}

/// An opened file, before its type and layout are parsed.
pub(crate) struct Container {
    pub parts: Parts<Vec<u8>>,
    pub array_ids: Vec<String>,
    pub layout_ids: Vec<String>,
    pub segments: Segments,
    pub fingerprint: u32,
}

/// The end of a file, held in memory.
struct Tail<'a> {
    source: &'a dyn ReadAt,
    start: u64,
    bytes: Vec<u8>,
}

impl Tail<'_> {
    /// Makes the tail reach back to `start`.
    fn extend_to(&mut self, start: u64) -> Result<()> {
        if start < self.start {
            let mut bytes = vec![0; (self.start - start) as usize];
            self.source.read_at(start, &mut bytes)?;
            bytes.extend_from_slice(&self.bytes);
            (self.start, self.bytes) = (start, bytes);
        }
        Ok(())
    }

    fn get(&self, span: Span) -> Result<Cow<'_, [u8]>> {
        if let Some(at) = span.position.checked_sub(self.start) {
            return Ok(self.bytes[at as usize..][..span.len].into());
        }
        let mut bytes = vec![0; span.len];
        self.source.read_at(span.position, &mut bytes).map(|()| bytes.into())
    }

    /// The eight bytes that open the file.
    fn head(&self) -> Result<Vec<u8>> {
        Ok(self.get(Span::within(0, self.source.size().min(8) as u32, u64::MAX)?)?.into_owned())
    }

    /// The spans that the postscript names, and the footer's.
    fn postscript(&self) -> Result<(Parts<Span>, Span)> {
        let Some((rest, [version_0, version_1, len_0, len_1, b'V', b'T', b'X', b'F'])) =
            self.bytes.split_last_chunk()
        else {
            match self.head()?.starts_with(&MAGIC) {
                true => bail!(
                    Corrupt,
                    "the file is truncated or its end is damaged: it starts as a Vortex file but does not end as one"
                ),
                false => bail!(Corrupt, "not a Vortex file"),
            }
        };
        let version = u16::from_le_bytes([*version_0, *version_1]);
        ensure!(
            version == VERSION,
            Corrupt,
            "the file claims format version {version}, and only {VERSION} exists"
        );
        let start = rest.len().checked_sub(u16::from_le_bytes([*len_0, *len_1]).into());
        let flat =
            Flat::new(&rest[start.ok_or_else(|| err!(Corrupt, "the postscript is longer than the file"))?..]);
        let parse = || {
            let (root, span) = (flat.root()?, |table: Table| {
                Span::within(table.number(0)?, table.number(1)?, self.source.size())
            });
            let entry = |entry: Result<Table>| {
                entry.and_then(|entry| Ok((entry.string(0)?.to_owned(), span(entry.table(1)?)?)))
            };
            let metadata = root.items(4)?.tables().map(entry).collect::<Result<Vec<_>>>()?;
            ensure!(metadata.len() <= 16, Corrupt, "more than 16 metadata segments");
            let statistics = root.find_table(2)?.map(span).transpose()?;
            Ok((
                Parts { dtype: span(root.table(0)?)?, layout: span(root.table(1)?)?, statistics, metadata },
                span(root.table(3)?)?,
            ))
        };
        parse().map_err(|error: vortex_array::Error| match error {
            vortex_array::Error::TooLarge(why) => err!(Corrupt, "postscript: {why}"),
            other => other.at("postscript"),
        })
    }
}

/// An error if a file whose postscript names no checksums opens with our mark.
pub(crate) fn check_unmarked(head: &[u8]) -> Result<()> {
    ensure!(head != HEAD, Corrupt, "postscript: the file's checksums are missing from it");
    Ok(())
}

impl Container {
    /// Reads the end of the file, in at most two requests, and checks it.
    pub fn open(source: Arc<dyn ReadAt>) -> Result<Self> {
        let size = source.size();
        let mut tail = Tail { source: &*source, start: size, bytes: Vec::new() };
        tail.extend_to(size.saturating_sub(TAIL_BYTES))?;
        let (spans, footer) = tail.postscript()?;
        let root = spans.metadata.iter().find(|entry| entry.0 == checksum::KEY).map(|entry| entry.1);
        // Our own metadata is part of the sealed tail; another writer's may lie anywhere.
        let metadata = spans.metadata.iter().map(|entry| entry.1).filter(|_| root.is_some());
        let all = [spans.dtype, spans.layout, footer].into_iter().chain(spans.statistics).chain(metadata);
        let tail_start = all.map(|span| span.position).fold(size - 8, u64::min);
        tail.extend_to(tail_start)?;
        // A third request would slow the opening of a remote file; its first read can ask instead.
        let is_head_unchecked = root.is_none() && source.is_remote() && tail.start + TAIL_BYTES < size;
        let sealed = &tail.bytes[(tail_start - tail.start) as usize..];
        let root_end = root.filter(|root| root.len >= 12).map(|root| (root.end() - tail_start) as usize);
        let seal = checksum::seal(sealed, root_end.unwrap_or(4));
        match root {
            Some(_) => {
                let is_whole = root_end.is_some_and(|end| sealed[end - 4..end] == seal);
                ensure!(is_whole, Corrupt, "the footer (bytes {tail_start}..{size}) fails its checksum");
            }
            None if is_head_unchecked => {}
            None => check_unmarked(&tail.head()?)?,
        }

        let footer = tail.get(footer)?;
        let footer = Flat::new(&footer);
        let footer = footer.root()?;
        let ids = |slot| {
            footer
                .items(slot)?
                .tables()
                .map(|spec| Ok(spec?.string(0)?.to_owned()))
                .collect::<Result<Vec<_>>>()
        };
        let segment = |spec: &[u8; 16]| {
            ensure!(spec[13..] == [0; 3], Unsupported, "a segment is compressed or encrypted");
            Span::within(
                bytemuck::pod_read_unaligned(&spec[..8]),
                bytemuck::pod_read_unaligned(&spec[8..12]),
                size,
            )
        };
        let segments = footer.vector(2)?.iter().map(segment).collect::<Result<Vec<_>>>()?;
        let checksums = root
            .map(|root| Checksums::new(source.clone(), &tail.get(root)?, &segments, tail_start))
            .transpose()?;
        let bytes = |span| tail.get(span).map(Cow::into_owned);
        let metadata = spans.metadata.into_iter().filter(|entry| entry.0 != checksum::KEY);
        let parts = Parts {
            dtype: bytes(spans.dtype)?,
            layout: bytes(spans.layout)?,
            statistics: spans.statistics.map(bytes).transpose()?,
            metadata: metadata.map(|(key, span)| Ok((key, bytes(span)?))).collect::<Result<_>>()?,
        };
        let (source, is_head_unchecked) = (source.clone(), is_head_unchecked.into());
        let segments = Segments { source, spans: segments, checksums, is_head_unchecked };
        Ok(Self {
            parts,
            array_ids: ids(0)?,
            layout_ids: ids(1)?,
            segments,
            fingerprint: u32::from_le_bytes(seal),
        })
    }
}
