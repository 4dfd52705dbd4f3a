//! Strings back to back, with offsets.

use super::Relabel;
use crate::efficiency::{Content, Reach, Tally};
use crate::simd::ascends;
use crate::wire::Varints;
use crate::{
    Array, Buffer, BufferMut, DType, Editions, Encoding, Op, Out, Physical, Result, Rows, Strings, Wire,
    WireNode, ensure, vectorized,
};

/// A heap of bytes, and a child of one more offset than there are rows.
#[derive(Debug)]
pub struct VarBin {
    /// The same parts, when they are plain and have been checked.
    decoded: Option<Strings>,
}

impl VarBin {
    /// An array of text or bytes whose offsets may be compressed; they are checked as they are used.
    pub fn try_new(dtype: &DType, heap: Buffer, offsets: Array) -> Result<Array> {
        Self::build(dtype, heap, offsets, None)
    }

    fn build(dtype: &DType, heap: Buffer, offsets: Array, decoded: Option<Strings>) -> Result<Array> {
        offsets.dtype().int_ptype()?;
        ensure!(
            dtype.physical() == Physical::Bytes && !offsets.is_empty(),
            Corrupt,
            "{dtype} cannot be held as strings"
        );
        let len = offsets.len() - 1;
        Relabel::around(dtype, |dtype| {
            Ok(Array::new(Self { decoded }, dtype.clone(), len, vec![offsets], vec![heap]))
        })
    }

    pub(crate) fn decoded(&self) -> Option<&Strings> {
        self.decoded.as_ref()
    }
}

impl Array {
    /// An array of text or bytes, without nulls.
    pub fn from_strings(dtype: &DType, strings: Strings) -> Result<Self> {
        VarBin::build(dtype, strings.heap().clone().into(), strings.offsets().clone().into(), Some(strings))
    }

    /// Where the `rows` of a string or list start and end, given this array of one more offset than rows.
    pub fn offset_pairs(&self, rows: Rows) -> Result<(BufferMut<u64>, BufferMut<u64>)> {
        let (starts, ends) = (self.ints::<u64>(rows)?, rows.shifted(1, |rows| self.ints::<u64>(rows))?);
        let ordered =
            vectorized!(starts.iter().zip(&*ends).fold(true, |all, (start, end)| all & (start <= end)));
        ensure!(ordered, Corrupt, "offsets do not ascend");
        Ok((starts, ends))
    }
}

impl Encoding for VarBin {
    fn name(&self) -> &'static str {
        "varbin"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (out, heap) = (out.bytes()?, this.buffer(0));
        match (rows, &self.decoded) {
            (Rows::Range(start, end), _) => {
                let offsets = this.child(0).ints::<u64>(Rows::Range(start, end + 1))?;
                ensure!(ascends(&offsets), Corrupt, "string offsets do not ascend");
                let (first, offsets) = (offsets[0], &offsets[1..]);
                let bytes = heap.read(first as usize..offsets[rows.len() - 1] as usize)?;
                out.extend_with(rows.len(), bytes.len(), |heap, ends| {
                    heap[..bytes.len()].copy_from_slice(bytes);
                    vectorized!(
                        ends.iter_mut().zip(offsets).for_each(|(end, offset)| *end = (offset - first) as u32)
                    );
                    Ok(())
                })
            }
            (Rows::Indices(indices), Some(strings)) => {
                let offsets = &**strings.offsets();
                let starts: BufferMut<u32> = indices.iter().map(|&row| offsets[row]).collect();
                let lengths: BufferMut<u32> =
                    indices.iter().map(|&row| offsets[row + 1] - offsets[row]).collect();
                out.gather(strings.heap(), &starts, &lengths)
            }
            (Rows::Indices(_), None) => {
                let (starts, ends) = this.child(0).offset_pairs(rows)?;
                starts
                    .iter()
                    .zip(&*ends)
                    .try_for_each(|(&start, &end)| out.push(heap.read(start as usize..end as usize)?))
            }
        }
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        if let Some(strings) =
            self.decoded.as_ref().filter(|strings| strings.span().len() < strings.heap().len())
        {
            let trimmed = Array::from_strings(this.dtype(), strings.trimmed())?;
            return Ok(Some(wire(&trimmed)?));
        }
        wire(this).map(Some)
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let decoded = self.decoded.as_ref().map(|strings| strings.slice(rows.clone()));
        let offsets = this.child(0).slice(rows.start..rows.end + 1)?;
        Self::build(this.dtype(), this.buffer(0).clone(), offsets, decoded).map(Some)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let bytes = Tally::owned_items(this.child(0), rows, this.buffer(0).len())?.len() as f64;
        tally.offsets(this.child(0), rows)?;
        tally.produce(bytes);
        Ok(Content::of(bytes))
    }
}

fn wire(this: &Array) -> Result<Wire> {
    let wire = Wire::new("vortex.varbin").varints(&[(1, this.child(0).dtype().int_ptype()? as u64)]);
    Ok(wire.buffer(this.buffer(0).clone(), 1).children(this.children()).validity_last())
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    node.expect_strings()?;
    let offsets = node.child(0, &Varints::parse(node.metadata())?.ptype(1)?.into(), node.len() + 1)?;
    node.masked(VarBin::try_new(node.dtype(), node.buffer(0, 1)?, offsets)?, 1)
}
