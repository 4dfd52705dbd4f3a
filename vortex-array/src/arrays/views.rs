//! Strings as Arrow's 16-byte views.

use super::{Plain, Relabel};
use crate::efficiency::{Content, Reach, Tally};
use crate::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Encoding, Op, Out, Physical, Result, Rows, WireNode,
    ensure, vectorized,
};

/// Children: the views, and a validity if there are nulls, since a view under a null may point anywhere.
/// Buffers: the bytes that long views point into. Written as `vortex.varbin`, which is smaller.
#[derive(Debug)]
pub struct Views;

const INLINE_BYTES: usize = 12;

impl Views {
    /// An array of text or bytes; views are checked as they are used.
    pub fn try_new(
        dtype: &DType,
        views: Buffer,
        data: Vec<Buffer>,
        validity: Option<Array>,
    ) -> Result<Array> {
        ensure!(dtype.physical() == Physical::Bytes, Corrupt, "{dtype} cannot be held as strings");
        let views = Plain::try_new(&DType::decimal(38, 0)?, views)?;
        validity.iter().try_for_each(|validity| validity.expect(&DType::BOOL, views.len()))?;
        let (len, children) = (views.len(), [views].into_iter().chain(validity).collect());
        Relabel::around(dtype, |dtype| Ok(Array::new(Self, dtype.clone(), len, children, data)))
    }
}

impl Encoding for Views {
    fn name(&self) -> &'static str {
        "views"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let mut copied;
        let views = match (rows, this.validity(rows)?) {
            (Rows::Range(start, end), None) => this.child(0).buffer(0).typed::<[u32; 4]>(start..end)?,
            (_, validity) => {
                copied = BufferMut::<[u32; 4]>::scratch(rows.len());
                this.child(0).decode_into(rows, &mut copied)?;
                validity.iter().for_each(|valid| (!valid).set_indices().for_each(|row| copied[row] = [0; 4]));
                &copied
            }
        };
        let total = vectorized!(views.iter().map(|view| view[0] as usize).sum());
        let longest_data = this.buffers().iter().map(Buffer::len).max().unwrap_or(0).max(INLINE_BYTES);
        ensure!(
            total <= longest_data.saturating_mul(rows.len()),
            Corrupt,
            "a string view is longer than its bytes"
        );
        out.bytes()?.extend_with(rows.len(), total, |heap, ends| {
            let mut at = 0;
            for (view, end) in views.iter().zip(ends) {
                let len = view[0] as usize;
                if len <= INLINE_BYTES {
                    heap[at..at + INLINE_BYTES].copy_from_slice(bytemuck::cast_slice(&view[1..]));
                } else {
                    let (data, start) = (this.buffers().get(view[2] as usize), view[3] as usize);
                    let data =
                        data.ok_or_else(|| crate::err!(Corrupt, "a string view names a missing buffer"))?;
                    match data.resident().and_then(|bytes| bytes.get(start..start + 64)) {
                        Some(word) if len <= 64 => heap[at..at + 64].copy_from_slice(word),
                        _ => heap[at..at + len].copy_from_slice(data.read(start..start + len)?),
                    }
                }
                at += len;
                *end = at as u32;
            }
            Ok(())
        })
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        this.children().get(1).map(|validity| validity.bits(rows)).transpose()
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let children = this.children().iter().map(|child| child.apply(op)).collect::<Result<_>>()?;
        Ok(Some(Array::new(Self, this.dtype().clone(), rows.len(), children, this.buffers().to_vec())))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let sample = rows.sample();
        let (mut views, validity) =
            (BufferMut::<[u32; 4]>::scratch(sample.len()), this.validity(Rows::Indices(&sample))?);
        this.child(0).decode_into(Rows::Indices(&sample), &mut views)?;
        validity.iter().for_each(|valid| (!valid).set_indices().for_each(|row| views[row] = [0; 4]));
        let bytes_from = |least: usize| {
            let lengths = views.iter().map(|view| view[0]).filter(|&len| len as usize >= least);
            Content::of(lengths.map(f64::from).sum()).scaled(sample.len(), rows.len())
        };
        tally.visit(this.child(0), rows)?;
        tally.produce(bytes_from(INLINE_BYTES + 1).bytes);
        Ok(bytes_from(0) + tally.validity(this.children().get(1), rows)?)
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    node.expect_strings()?;
    let last = node.buffer_count().saturating_sub(1);
    let data = (0..last).map(|index| node.buffer(index, 1)).collect::<Result<_>>()?;
    Views::try_new(node.dtype(), node.buffer(last, 1)?, data, node.validity(0)?)
}
