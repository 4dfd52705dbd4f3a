//! The frame of a file: the magic, the postscript and the footer.

use std::borrow::Cow;
use std::io::Write;
use std::sync::Arc;

use vortex_array::wire::flat::{self, Builder, Built, Flat, Table, slot, table};
use vortex_array::wire::{IdTable, Lowered};
use vortex_array::{BufferMut, Editions, Result, bail, ensure, err};

use crate::ReadAt;
use crate::checksum::{self, Checksums};
use crate::segment::Segments;

const MAGIC: [u8; 4] = *b"VTXF";
/// Our files open with the magic and a mark, so that damage cannot make one pass for a file without checksums.
pub(crate) const HEAD: [u8; 8] = *b"VTXFCRC1";
const VERSION: u16 = 1;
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

    fn to_table(self, builder: &mut Builder) -> Built {
        table(builder, |builder| {
            builder.push_slot(slot(0), self.position, 0);
            builder.push_slot(slot(1), self.len as u32, 0);
            builder.push_slot(slot(2), self.alignment_exponent, 0);
        })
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

/// Writes segments, and at last the tail that describes them.
pub(crate) struct SegmentWriter<W> {
    out: W,
    editions: Editions,
    /// Bytes not yet handed to `out`, which has been given `flushed`.
    pending: BufferMut<u8>,
    flushed: u64,
    spans: Vec<Span>,
    array_ids: IdTable,
    crcs: Vec<u8>,
}

/// Pending bytes are written once there are this many, while they are still in the cache.
const FLUSH_BYTES: usize = 256 << 10;

impl<W: Write> SegmentWriter<W> {
    pub fn new(out: W, editions: Editions) -> Self {
        let pending = BufferMut::from(&HEAD[..]);
        Self {
            out,
            editions,
            pending,
            flushed: 0,
            spans: Vec::new(),
            array_ids: IdTable::default(),
            crcs: Vec::new(),
        }
    }

    pub fn position(&self) -> u64 {
        self.flushed + self.pending.len() as u64
    }

    fn append(&mut self, bytes: &[u8]) -> Result<Span> {
        ensure!(u32::try_from(bytes.len()).is_ok(), TooLarge, "file metadata of more than 4 GiB");
        let span = Span { position: self.position(), len: bytes.len(), alignment_exponent: 0 };
        self.pending.extend_from_slice(bytes);
        Ok(span)
    }

    /// Writes the pending bytes, but for the last `kept`.
    fn flush_but(&mut self, kept: usize) -> Result<()> {
        let len = self.pending.len() - kept;
        self.out.write_all(&self.pending[..len])?;
        self.flushed += len as u64;
        self.pending.copy_within(len.., 0);
        self.pending.truncate(kept);
        Ok(())
    }

    /// Writes an array as a segment, and returns the segment's index.
    pub fn write(&mut self, array: &Lowered) -> Result<usize> {
        let (pieces, alignment) = array.serialize(&mut self.array_ids, &self.editions, true)?;
        let padding = self.position().next_multiple_of(alignment as u64) - self.position();
        self.pending.grow(padding as usize).fill(0);
        let (position, start) = (self.position(), self.pending.len());
        for piece in &pieces {
            self.pending.extend_from_slice(piece.read_all()?);
        }
        self.crcs.extend(checksum::of_pages(&self.pending[start..]));
        self.spans.push(Span {
            position,
            len: self.pending.len() - start,
            alignment_exponent: alignment.ilog2() as u8,
        });
        if self.pending.len() >= FLUSH_BYTES {
            // A part of a page would go to the disk twice.
            self.flush_but((self.position() % checksum::PAGE as u64) as usize)?;
        }
        Ok(self.spans.len() - 1)
    }

    fn footer(&self, layout_ids: &IdTable) -> Vec<u8> {
        flat::finish(|builder| {
            let [arrays, layouts] = [&self.array_ids, layout_ids].map(|ids| {
                let specs: Vec<_> = (ids.ids().iter())
                    .map(|id| {
                        let id = builder.create_string(id);
                        table(builder, |builder| builder.push_slot_always(slot(0), id))
                    })
                    .collect();
                builder.create_vector(&specs)
            });
            // Each struct is two words; the builder writes from the back.
            builder.start_vector::<u64>(2 * self.spans.len());
            for span in self.spans.iter().rev() {
                builder.push(span.len as u64 | u64::from(span.alignment_exponent) << 32);
                builder.push(span.position);
            }
            let segments = builder.end_vector::<u64>(self.spans.len());
            table(builder, |builder| {
                builder.push_slot_always(slot(0), arrays);
                builder.push_slot_always(slot(1), layouts);
                builder.push_slot_always(slot(2), segments);
            })
        })
    }

    /// Writes the checksums and the tail. Returns the sink and the size of the file.
    pub fn finish(mut self, parts: &Parts<Vec<u8>>, layout_ids: &IdTable) -> Result<(W, u64)> {
        let crcs = std::mem::take(&mut self.crcs);
        let root = checksum::root(self.append(&crcs)?.position, &crcs);
        self.flush_but(0)?;
        let root = self.append(&root)?;
        let mut metadata = vec![(checksum::KEY, root)];
        for (key, bytes) in &parts.metadata {
            metadata.push((key, self.append(bytes)?));
        }
        let (footer, mut spans) = (self.footer(layout_ids), Vec::new());
        for (index, bytes) in
            (0..).zip([Some(&parts.dtype), Some(&parts.layout), parts.statistics.as_ref(), Some(&footer)])
        {
            spans.extend(bytes.map(|bytes| self.append(bytes)).transpose()?.map(|span| (index, span)));
        }
        let postscript = flat::finish(|builder| {
            let entries: Vec<_> = (metadata.iter())
                .map(|(key, span)| {
                    let (key, span) = (builder.create_string(key), span.to_table(builder));
                    table(builder, |builder| {
                        builder.push_slot_always(slot(0), key);
                        builder.push_slot_always(slot(1), span);
                    })
                })
                .collect();
            let entries = builder.create_vector(&entries);
            let spans: Vec<_> = spans.iter().map(|(index, span)| (*index, span.to_table(builder))).collect();
            table(builder, |builder| {
                spans.into_iter().for_each(|(index, span)| builder.push_slot_always(slot(index), span));
                builder.push_slot_always(slot(4), entries);
            })
        });
        self.append(
            &[&postscript[..], &VERSION.to_le_bytes(), &(postscript.len() as u16).to_le_bytes(), &MAGIC]
                .concat(),
        )?;
        let seal = checksum::seal(&self.pending, root.len);
        self.pending[root.len - 4..root.len].copy_from_slice(&seal);
        self.flush_but(0)?;
        self.out.flush()?;
        Ok((self.out, self.flushed))
    }
}
