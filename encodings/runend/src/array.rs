//! The array and its wire form.

use std::ops::Range;

use bytemuck::Pod;
use vortex_array::efficiency::{Content, Parts, Reach, Tally};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, BytesBuilder, Editions, Encoding, Kind, Op, Out, Physical, Predicate,
    Result, Rows, Wire, WireNode, ensure, select_bits, with_width,
};

use crate::ends::{Ends, Runs, WINDOW};
use crate::expand::{expand, expand_bits};

/// Children: where each run ends, and its value. A row is null if its run's value is.
#[derive(Debug)]
pub struct RunEnd {
    /// The position of row zero among the ends.
    offset: usize,
}

/// Whether indices lie so close that expanding all the rows between them beats a search for each.
fn is_dense(rows: Rows) -> bool {
    rows.len() >= 16 && rows.span().len() <= 16 * rows.len()
}

impl RunEnd {
    /// The `len` rows from position `offset` on. `ends` are unsigned integers that ascend strictly, which is
    /// checked as they are used.
    pub fn try_new(ends: Array, values: Array, offset: usize, len: usize) -> Result<Array> {
        let is_unsigned = matches!(ends.dtype().kind(), Kind::Primitive(ptype) if ptype.is_unsigned());
        ensure!(is_unsigned && !ends.dtype().is_nullable(), Corrupt, "run ends of type {}", ends.dtype());
        ensure!(ends.len() == values.len(), Corrupt, "{} run ends for {} values", ends.len(), values.len());
        ensure!(offset.checked_add(len).is_some(), Corrupt, "an offset of {offset}");
        Ok(Array::new(Self { offset }, values.dtype().clone(), len, vec![ends, values], vec![]))
    }

    fn ends<'a>(&self, this: &'a Array) -> Ends<'a> {
        Ends::new(this.child(0), self.offset, this.len())
    }

    /// The run of each row.
    fn run_numbers(&self, this: &Array, rows: Rows) -> Result<BufferMut<usize>> {
        if let (Rows::Indices(indices), false) = (rows, is_dense(rows)) {
            return self.ends(this).runs_of(indices);
        }
        let span = rows.span();
        let Runs { numbers, ends } = self.ends(this).runs_in(span.clone())?;
        let mut all = BufferMut::try_scratch(span.len())?;
        expand(&numbers.collect::<BufferMut<_>>(), &ends, &mut all);
        Ok(match rows {
            Rows::Range(..) => all,
            Rows::Indices(indices) => indices.iter().map(|row| all[row - span.start]).collect(),
        })
    }

    /// Asks a question once of each run's value, and gives each row its run's answer.
    fn spread(
        &self,
        this: &Array,
        rows: Rows,
        ask: impl Fn(&Array, Rows) -> Result<Option<BooleanBuffer>>,
    ) -> Result<Option<BooleanBuffer>> {
        if let (Rows::Indices(indices), false) = (rows, is_dense(rows)) {
            return ask(this.child(1), Rows::Indices(&self.ends(this).runs_of(indices)?));
        }
        let span = rows.span();
        let Runs { numbers, ends } = self.ends(this).runs_in(span.clone())?;
        let answers = ask(this.child(1), numbers.into())?.map(|answers| expand_bits(&answers, &ends));
        Ok(answers.map(|all| rows.shifted(-(span.start as isize), |rows| select_bits(&all, rows))))
    }
}

fn decode_fixed<T: Pod>(values: &Array, runs: Runs, out: &mut [T]) -> Result<()> {
    let mut decoded = BufferMut::<T>::scratch(runs.ends.len());
    values.decode_into(runs.numbers.into(), &mut decoded)?;
    expand(&decoded, &runs.ends, out);
    Ok(())
}

fn decode_bytes(values: &Array, runs: Runs, len: usize, out: &mut BytesBuilder) -> Result<()> {
    let mut decoded = BytesBuilder::with_capacity(runs.ends.len(), 0);
    values.decode(runs.numbers.into(), Out::Bytes(&mut decoded))?;
    // Padding lets the last value be copied with whole words too.
    decoded.push(&[0; 32])?;
    let (offsets, heap) = decoded.parts();
    if len >= BytesBuilder::LONG_RUN * runs.ends.len() {
        let mut start = 0;
        return offsets.windows(2).zip(runs.ends.iter()).try_for_each(|(span, &end)| {
            out.repeat(
                &heap[span[0] as usize..span[1] as usize],
                (end - std::mem::replace(&mut start, end)) as usize,
            )
        });
    }
    let sizes: BufferMut<u32> = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
    let [mut starts, mut lengths] = [(); 2].map(|()| BufferMut::scratch(len));
    expand(offsets, &runs.ends, &mut starts);
    expand(&sizes, &runs.ends, &mut lengths);
    out.gather(heap, &starts, &lengths)
}

impl Encoding for RunEnd {
    fn name(&self) -> &'static str {
        "runend"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (values, runs) = (this.child(1), || self.ends(this).runs_in(rows.span()));
        match (this.dtype().physical(), rows) {
            (Physical::Fixed(width), Rows::Range(..)) => {
                with_width!(width, T => decode_fixed::<T>(values, runs()?, out.fixed()?))
            }
            (Physical::Bytes, Rows::Range(..)) => decode_bytes(values, runs()?, rows.len(), out.bytes()?),
            (Physical::Bits, _) => {
                let out = out.bits()?;
                let bits = self.spread(this, rows, |values, runs| values.bits(runs).map(Some))?;
                bits.inspect(|bits| out.append_buffer(bits));
                Ok(())
            }
            _ => values.decode(Rows::Indices(&self.run_numbers(this, rows)?), out),
        }
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        // Most nullable columns have no nulls, which the values can tell without a look at the ends.
        let values = this.child(1);
        if values.len() <= rows.len() && values.validity(values.all())?.is_none() {
            return Ok(None);
        }
        self.spread(this, rows, Array::validity)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        self.spread(this, rows, |values, runs| values.test(predicate, runs).map(Some))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        if this.is_empty() || !crate::scheme::is_readable(this.dtype(), editions) {
            return Ok(None);
        }
        let ends = this.child(0);
        let fields = [(1, ends.dtype().int_ptype()? as u64), (2, ends.len() as u64), (3, self.offset as u64)];
        let wire = Wire::new(crate::ID).varints(&fields).children(this.children());
        if editions.allows_array("vortex.masked") {
            return Ok(Some(wire));
        }
        // Nulls from above can then only become runs of their own.
        let (this, editions) = (this.clone(), editions.clone());
        Ok(Some(wire.on_mask(move |_, mask| {
            let runs = Self::encode(&this.mask(mask)?)?;
            runs.encoding().write(&runs, &editions)
        })))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let (ends, values) = (this.child(0).clone(), this.child(1));
        match op {
            Op::Map(function) => Self::try_new(ends, function(values)?, self.offset, this.len()).map(Some),
            _ => Ok(None),
        }
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (ends, values, blocks) = (
            this.child(0),
            this.child(1),
            rows.len().div_ceil(rows.read_len().min(vortex_array::BLOCK_ROWS)),
        );
        let runs: Reach = match rows.range() {
            Some(_) if rows.len() == this.len() => (0..ends.len()).into(),
            Some(rows) => self.ends(this).numbers_in(rows)?.into(),
            None => rows.spread(this.len(), ends.len(), rows.len()),
        };
        // Each block of rows finds its own way into the ends, a window at a time.
        let windows = match runs.range() {
            Some(_) => runs.len() / WINDOW + blocks,
            None => runs.visits(|run| run / WINDOW).min(blocks * ends.len().div_ceil(WINDOW)),
        };
        let first = if runs.is_empty() { 0 } else { runs.get(0) / WINDOW * WINDOW };
        tally.visit_run(ends, first, windows * WINDOW.min(ends.len()), WINDOW)?;
        Ok(tally
            .visit(values, &runs.clone().in_reads_of(runs.len().div_ceil(blocks)))?
            .scaled(runs.len(), rows.len()))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let runs = self.ends(this).numbers_in(rows.clone())?;
        let (ends, values) = (parts.rows(this.child(0), runs.clone())?, parts.rows(this.child(1), runs)?);
        Self::try_new(ends, values, self.offset + rows.start, rows.len()).map(Some)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    node.expect_children(2)?;
    let ends = node.child(0, &meta.ptype(1)?.into(), meta.size(2)?)?;
    RunEnd::try_new(ends, node.child(1, node.dtype(), meta.size(2)?)?, meta.size(3)?, node.len())
}
