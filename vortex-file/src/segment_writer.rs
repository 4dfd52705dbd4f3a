//! Writing a file's frame: segments with their checksums, then the footer and the postscript.

use std::io::Write;

use vortex_array::wire::flat::{self, Builder, Built, slot, table};
use vortex_array::wire::{IdTable, Lowered};
use vortex_array::{BufferMut, Editions, Result, ensure};

use crate::checksum;
use crate::container::{HEAD, MAGIC, Parts, Span, VERSION};

impl Span {
    fn to_table(self, builder: &mut Builder) -> Built {
        table(builder, |builder| {
            builder.push_slot(slot(0), self.position, 0);
            builder.push_slot(slot(1), self.len as u32, 0);
            builder.push_slot(slot(2), self.alignment_exponent, 0);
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
const PAGE: u64 = checksum::PAGE as u64;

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

    /// Notes the checksums of the pending bytes between two positions, and returns the second.
    fn sum_pages(&mut self, start: u64, end: u64) -> u64 {
        let bytes = &self.pending[(start - self.flushed) as usize..(end - self.flushed) as usize];
        self.crcs.extend(checksum::of_pages(bytes));
        end
    }

    /// Writes an array as a segment, and returns the segment's index.
    pub fn write(&mut self, array: &Lowered) -> Result<usize> {
        let (pieces, alignment) = array.serialize(&mut self.array_ids, &self.editions, true)?;
        let padding = self.position().next_multiple_of(alignment as u64) - self.position();
        self.pending.grow(padding as usize).fill(0);
        // The bytes before `summed` have their checksums.
        let (position, mut summed) = (self.position(), self.position());
        for piece in &pieces {
            for bytes in piece.read_all()?.chunks(FLUSH_BYTES) {
                self.pending.extend_from_slice(bytes);
                if self.pending.len() >= FLUSH_BYTES {
                    summed = self.sum_pages(summed, self.position() - (self.position() - summed) % PAGE);
                    // A part of a page would go to the disk twice.
                    self.flush_but((self.position() - summed / PAGE * PAGE) as usize)?;
                }
            }
        }
        let len = (self.sum_pages(summed, self.position()) - position) as usize;
        self.spans.push(Span { position, len, alignment_exponent: alignment.ilog2() as u8 });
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
