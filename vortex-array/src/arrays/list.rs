//! Lists: with offsets, with offsets and sizes, and of a fixed size. The first child holds the elements.

use super::Chunked;
use crate::efficiency::{Content, Reach, Tally};
use crate::wire::Varints;
use crate::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Kind, Op, Out, Result, Rows, Wire, WireNode,
    bail, ensure,
};

/// Children: the elements, and one more offset than there are rows.
#[derive(Debug)]
pub struct List;

/// Children: the elements, and each row's offset and size. Rows may overlap and be in any order.
#[derive(Debug)]
pub struct ListView;

/// One child: the same number of elements for each row.
#[derive(Debug)]
pub struct FixedSizeList {
    size: usize,
}

fn check_elements(dtype: &DType, elements: &Array) -> Result<()> {
    let fits = matches!(dtype.kind(), Kind::List(element) if **element == *elements.dtype());
    ensure!(fits, Corrupt, "{dtype} is not a list of {}", elements.dtype());
    Ok(())
}

impl List {
    /// Offsets may be compressed, and are checked as they are used.
    pub fn try_new(dtype: &DType, elements: Array, offsets: Array) -> Result<Array> {
        check_elements(dtype, &elements)?;
        offsets.dtype().int_ptype()?;
        ensure!(!offsets.is_empty(), Corrupt, "a list array without offsets");
        Ok(Array::new(Self, dtype.clone(), offsets.len() - 1, vec![elements, offsets], vec![]))
    }
}

impl ListView {
    /// Offsets and sizes may be compressed, and are checked as they are used.
    pub fn try_new(dtype: &DType, elements: Array, offsets: Array, sizes: Array) -> Result<Array> {
        check_elements(dtype, &elements)?;
        offsets.dtype().int_ptype().and(sizes.dtype().int_ptype())?;
        ensure!(offsets.len() == sizes.len(), Corrupt, "list offsets and sizes differ in number");
        Ok(Array::new(Self, dtype.clone(), sizes.len(), vec![elements, offsets, sizes], vec![]))
    }

    /// The plain offsets and sizes of lists that lie back to back.
    pub fn offsets_and_sizes(offsets: &crate::Values<u32>) -> (Array, Array) {
        let sizes: BufferMut<u32> = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
        (offsets.slice(0..sizes.len()).into(), sizes.into())
    }
}

impl FixedSizeList {
    pub(super) fn try_new(dtype: &DType, len: usize, elements: Array) -> Result<Array> {
        let Kind::FixedSizeList(element, size) = dtype.kind() else {
            bail!(Corrupt, "{dtype} is not of a fixed size")
        };
        elements.expect(element, len.saturating_mul(*size as usize))?;
        Ok(Array::new(Self { size: *size as usize }, dtype.clone(), len, vec![elements], vec![]))
    }
}

/// The elements from each start to its end, back to back.
fn gather(elements: &Array, starts: &[u64], ends: &[u64]) -> Result<Array> {
    let in_bounds = starts.iter().zip(ends).all(|(start, end)| start <= end && *end <= elements.len() as u64);
    ensure!(in_bounds, Corrupt, "a list lies outside its {} elements", elements.len());
    if starts[1..] == ends[..ends.len() - 1] {
        return elements.slice(starts[0] as usize..ends[ends.len() - 1] as usize);
    }
    let ranges = starts.iter().zip(ends).map(|(&start, &end)| start as usize..end as usize);
    let total = ranges.clone().fold(0, |total, range| range.len().saturating_add(total));
    if total / ranges.len() >= Chunked::LEAST_WORTHWHILE_ROWS {
        return Array::chunked(
            elements.dtype(),
            ranges.map(|range| elements.slice(range)).collect::<Result<_>>()?,
        );
    }
    let mut indices = BufferMut::try_scratch(total)?;
    indices.iter_mut().zip(ranges.flatten()).for_each(|(slot, index)| *slot = index);
    elements.take_shared(&indices.freeze())
}

fn push_lists(elements: &Array, starts: &[u64], ends: &[u64], out: Out) -> Result<()> {
    let (elements, mut total) = (gather(elements, starts, ends)?, 0);
    let ends = starts.iter().zip(ends).map(|(start, end)| {
        total += (end - start) as usize;
        total
    });
    out.nested()?.push_lists(ends, elements)
}

/// The metadata of both lists of varying size: the element count, then the type of each further child.
fn wire(id: &'static str, this: &Array) -> Result<Option<Wire>> {
    let mut fields = vec![(1, this.child(0).len() as u64)];
    for (tag, child) in (2..).zip(&this.children()[1..]) {
        fields.push((tag, child.dtype().int_ptype()? as u64));
    }
    Ok(Some(Wire::new(id).varints(&fields).children(this.children()).validity_last()))
}

impl Encoding for List {
    fn name(&self) -> &'static str {
        "list"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (starts, ends) = this.child(1).offset_pairs(rows)?;
        push_lists(this.child(0), &starts, &ends, out)
    }

    fn validity(&self, _: &Array, _: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        wire("vortex.list", this)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        tally.offsets(this.child(1), rows)?;
        tally.field(this.child(0), &Tally::owned_items(this.child(1), rows, this.child(0).len())?)
    }
}

impl Encoding for ListView {
    fn name(&self) -> &'static str {
        "listview"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (starts, mut ends) = (this.child(1).ints::<u64>(rows)?, this.child(2).ints::<u64>(rows)?);
        ends.iter_mut().zip(&*starts).for_each(|(size, start)| *size = size.saturating_add(*start));
        push_lists(this.child(0), &starts, &ends, out)
    }

    fn validity(&self, _: &Array, _: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        if editions.allows_array("vortex.listview") { wire("vortex.listview", this) } else { Ok(None) }
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (elements, sizes) = (this.child(0), this.child(2));
        let sample = Tally::sample(sizes, this.len(), rows)?;
        let sampled = sizes.ints::<u64>(Rows::Indices(&sample))?;
        let sampled = sampled.iter().map(|&size| size.min(elements.len() as u64) as f64).sum();
        let count = Tally::extrapolate(sampled, sample.len(), rows);
        tally.visit(this.child(1), rows)?;
        tally.visit(sizes, rows)?;
        tally.field(elements, &rows.spread(this.len(), elements.len(), count))
    }
}

impl Encoding for FixedSizeList {
    fn name(&self) -> &'static str {
        "fixed_size_list"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let elements = match rows {
            Rows::Range(start, end) => this.child(0).slice(start * self.size..end * self.size),
            Rows::Indices(indices) => {
                let bounds = |shift| {
                    indices.iter().map(|row| ((row + shift) * self.size) as u64).collect::<BufferMut<_>>()
                };
                gather(this.child(0), &bounds(0), &bounds(1))
            }
        };
        out.nested()?.push_children([elements])
    }

    fn validity(&self, _: &Array, _: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        Ok(Some(Wire::new("vortex.fixed_size_list").children(this.children()).validity_last()))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(rows) = op else { return Ok(None) };
        let elements = this.child(0).slice(rows.start * self.size..rows.end * self.size)?;
        Self::try_new(this.dtype(), rows.len(), elements).map(Some)
    }
}

fn read_elements(node: &WireNode, len: usize) -> Result<Array> {
    let element =
        node.dtype().element().ok_or_else(|| crate::err!(Corrupt, "{} is not a list type", node.dtype()))?;
    node.child(0, element, len)
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    let offsets = node.child(1, &meta.ptype(2)?.into(), node.len() + 1)?;
    node.masked(List::try_new(node.dtype(), read_elements(node, meta.size(1)?)?, offsets)?, 2)
}

pub(super) fn read_view(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    let offsets = node.child(1, &meta.ptype(2)?.into(), node.len())?;
    let sizes = node.child(2, &meta.ptype(3)?.into(), node.len())?;
    node.masked(ListView::try_new(node.dtype(), read_elements(node, meta.size(1)?)?, offsets, sizes)?, 3)
}

pub(super) fn read_fixed_size(node: &WireNode) -> Result<Array> {
    let size = if let Kind::FixedSizeList(_, size) = node.dtype().kind() { *size as usize } else { 0 };
    let elements = read_elements(node, node.len().saturating_mul(size))?;
    node.masked(FixedSizeList::try_new(node.dtype(), node.len(), elements)?, 1)
}
