//! Arrays end to end.

use std::ops::Range;

use crate::efficiency::{Content, Parts, Reach, Tally};
use crate::{
    Array, BooleanBuffer, DType, Editions, Encoding, Op, Out, PType, Predicate, Result, Rows, Wire, WireNode,
    bit_builder, ensure, err,
};

/// Two or more children, none of them empty, one after the other.
#[derive(Debug)]
pub struct Chunked {
    /// The first row of each child, then the length.
    starts: Vec<usize>,
}

impl Array {
    /// The rows of all `chunks`, which are of type `dtype`. Copies nothing.
    pub fn chunked(dtype: &DType, mut chunks: Vec<Self>) -> Result<Self> {
        chunks.iter().try_for_each(|chunk| chunk.expect(dtype, chunk.len()))?;
        if chunks.len() > 1 {
            chunks.retain(|chunk| !chunk.is_empty());
        }
        if chunks.len() < 2 {
            return Ok(chunks.pop().unwrap_or_else(|| Self::empty(dtype)));
        }
        let (mut starts, mut len) = (vec![0], 0usize);
        for chunk in &chunks {
            len = len.checked_add(chunk.len()).ok_or_else(|| err!(TooLarge, "too many rows"))?;
            starts.push(len);
        }
        Ok(Self::new(Chunked { starts }, dtype.clone(), len, chunks, vec![]))
    }
}

impl Chunked {
    /// Shorter chunks cost more as nodes than as values.
    pub(crate) const LEAST_WORTHWHILE_ROWS: usize = 64;

    /// Whether `array` is made of chunks that are too short.
    pub(crate) fn is_in_crumbs(array: &Array) -> bool {
        array.downcast::<Self>().is_some()
            && array.len() < Self::LEAST_WORTHWHILE_ROWS * array.children().len()
    }

    /// Calls `work` for each run of `rows` that lies in one child, with its rows there and its positions in `rows`.
    pub fn for_each_piece(
        &self,
        this: &Array,
        rows: Rows,
        mut work: impl FnMut(&Array, Rows, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        rows.for_each_run(&self.starts, |index, rows, positions| work(this.child(index), rows, positions))
    }

    /// Joins each piece's bits, all set where it has none.
    fn join_bits(
        &self,
        this: &Array,
        rows: Rows,
        bits_of: impl Fn(&Array, Rows) -> Result<Option<BooleanBuffer>>,
    ) -> Result<Option<BooleanBuffer>> {
        let mut joined = bit_builder(rows.len())?;
        self.for_each_piece(this, rows, |chunk, rows, _| {
            match bits_of(chunk, rows)? {
                Some(bits) => joined.append_buffer(&bits),
                None => joined.append_n(rows.len(), true),
            }
            Ok(())
        })?;
        Ok(Some(joined.build()))
    }
}

impl Encoding for Chunked {
    fn name(&self) -> &'static str {
        "chunked"
    }

    fn decode(&self, this: &Array, rows: Rows, mut out: Out) -> Result<()> {
        self.for_each_piece(this, rows, |chunk, rows, positions| {
            chunk.decode(rows, out.part(positions, this.dtype()))
        })
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        self.join_bits(this, rows, Array::validity)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        self.join_bits(this, rows, |chunk, rows| chunk.test(predicate, rows).map(Some))
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let starts: crate::Values<u64> = self.starts.iter().map(|&start| start as u64).collect();
        Ok(Some(Wire::new("vortex.chunked").children(&[starts.into()]).children(this.children())))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let mut pieces = Vec::new();
        let rows = match op {
            Op::Slice(rows) => rows.clone().into(),
            Op::Take(indices) if crate::simd::ascends(indices) => Rows::Indices(indices),
            Op::Take(_) => return Ok(None),
            Op::Map(function) => {
                pieces = this.children().iter().map(function).collect::<Result<_>>()?;
                Rows::Range(0, 0)
            }
        };
        self.for_each_piece(this, rows, |chunk, rows, _| chunk.select(rows).map(|piece| pieces.push(piece)))?;
        Array::chunked(&pieces[0].dtype().clone(), pieces).map(Some)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (sample, mut content) = (rows.range().is_none().then(|| rows.sample()), Content::default());
        // Scattered rows are passed on a run at a time, each run within one chunk.
        let runs = || rows.visits(|row| self.starts.partition_point(|&start| start <= row)).max(1);
        let read_len = if sample.is_some() { rows.len() / runs() } else { rows.read_len() };
        for (chunk, ends) in this.children().iter().zip(self.starts.windows(2)) {
            let within = |row: usize| row.clamp(ends[0], ends[1]) - ends[0];
            let reached: Reach = match &sample {
                None => (within(rows.get(0))..within(rows.get(0) + rows.len())).into(),
                Some(all) if all.len() == rows.len() => {
                    let here = all.iter().filter(|row| (ends[0]..ends[1]).contains(row));
                    here.map(|&row| within(row)).collect::<Vec<_>>().into()
                }
                Some(_) => Reach::anywhere(rows.scaled(this.len(), chunk.len()).len(), chunk.len()),
            };
            content = content + tally.visit(chunk, &reached.in_reads_of(read_len))?;
        }
        Ok(content)
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        if rows.len() < this.len() || Self::is_in_crumbs(this) {
            return Ok(None);
        }
        let chunks = this.children().iter().map(|chunk| parts.child(chunk));
        Array::chunked(this.dtype(), chunks.collect::<Result<_>>()?).map(Some)
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    let starts = node.child(0, &PType::U64.into(), node.child_count())?.values::<u64>()?;
    ensure!(
        starts[0] == 0 && crate::simd::ascends(&starts),
        Corrupt,
        "chunk offsets do not ascend from zero"
    );
    let chunks = (1..starts.len())
        .map(|index| node.child(index, node.dtype(), (starts[index] - starts[index - 1]) as usize));
    Array::chunked(node.dtype(), chunks.collect::<Result<_>>()?)
}
