//! The walk that sums what a read must decode, and finds the canonical size on its way back.

use std::ops::Add;

use foldhash::HashMap;

use super::Reach;
use super::reach::SAMPLES;
use crate::arrays::Plain;
use crate::decode::{DENSE_FROM, is_dense};
use crate::{Array, BLOCK_ROWS, DType, Kind, Physical, Result, Rows};

/// The most that sampling offsets from all over a node may decode; past it, neighbouring ones are sampled.
const CHEAP_BYTES: f64 = 65536.0;

/// What the type and the number of some rows do not tell about their canonical size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Content {
    /// The bytes of the strings, or the canonical bytes of the fields or elements.
    pub bytes: f64,
    /// Whether there is a validity bitmap.
    pub has_nulls: bool,
}

impl Content {
    /// This many bytes, and no nulls.
    pub fn of(bytes: f64) -> Self {
        Self { bytes, has_nulls: false }
    }

    /// The content of `count` rows, given this of `sampled` such rows.
    pub fn scaled(self, sampled: usize, count: usize) -> Self {
        Self { bytes: self.bytes * count as f64 / sampled.max(1) as f64, ..self }
    }

    /// The canonical bytes of `count` rows of `dtype` with this content.
    pub fn canonical(self, dtype: &DType, count: usize) -> f64 {
        let bitmap = count.div_ceil(8) as f64;
        let own = match dtype.storage().kind() {
            _ if count == 0 => return 0.0,
            Kind::Null => return 0.0,
            Kind::Bool => bitmap,
            Kind::Utf8 | Kind::Binary | Kind::List(_) | Kind::Map(..) => 4.0 * (count as f64 + 1.0),
            _ => count as f64 * dtype.width() as f64,
        };
        own + self.bytes + if self.has_nulls { bitmap } else { 0.0 }
    }
}

/// Whether the size of a row of this type depends on its value.
fn has_content(dtype: &DType) -> bool {
    matches!(dtype.physical(), Physical::Bytes | Physical::Nested)
}

impl Add for Content {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, has_nulls: self.has_nulls || other.has_nulls }
    }
}

/// The bytes that a read decodes, which each [`crate::Encoding::work`] adds to.
pub struct Tally {
    decoded: f64,
    /// How often the current node is read over; zero while only its content is asked for.
    passes: f64,
    /// What is counted already of each shared part, by its address.
    shared: HashMap<usize, f64>,
}

impl Tally {
    fn new() -> Self {
        Self { decoded: 0.0, passes: 1.0, shared: HashMap::default() }
    }

    /// The decoded and the canonical bytes of a whole array.
    pub(super) fn measure(array: &Array) -> Result<(u64, u64)> {
        let mut tally = Self::new();
        let canonical = tally.field(array, &(0..array.len()).into())?.bytes;
        Ok((tally.decoded.round() as u64, canonical.round() as u64))
    }

    /// Counts bytes that the node itself produces.
    pub fn produce(&mut self, bytes: f64) {
        self.decoded += self.passes * bytes;
    }

    /// Counts bytes that `owner` produces and then caches, so that all its readers together cost at most `total`.
    pub fn produce_cached<T>(&mut self, owner: &T, bytes: f64, total: f64) {
        let counted = self.shared.entry(std::ptr::from_ref(owner) as usize).or_default();
        let more = (self.passes.min(1.0) * bytes).min(total - *counted);
        *counted += more;
        self.decoded += more;
    }

    /// Counts a read of `rows` of `array`, and gives their content.
    pub fn visit(&mut self, array: &Array, rows: &Reach) -> Result<Content> {
        let (dtype, count) = (array.dtype(), rows.len());
        if count == 0 || array.is_empty() {
            return Ok(Content::default());
        }
        let is_fixed = matches!(dtype.physical(), Physical::Fixed(_));
        if is_fixed
            && rows.read_len() >= DENSE_FROM
            && rows.range().is_none()
            && array.downcast::<Plain>().is_none()
        {
            // A block of rows that lie close together is picked from a decode of all that they span.
            let block = rows.read_len().min(BLOCK_ROWS);
            let (span, ascends) = rows.part((count - block) / 2..(count + block) / 2).span();
            let span = span.min(array.len());
            if is_dense(block, span) && ascends {
                let spanned = (count as f64 / block as f64 * span as f64) as usize;
                return self.visit_run(array, rows.get(0), spanned, spanned);
            } else if is_dense(block, span) {
                let spanned = (count / block).saturating_mul(span);
                let whole_blocks =
                    self.visit_run(array, rows.get(0).saturating_sub(span / 2), spanned, spanned)?;
                return Ok(whole_blocks + self.visit(array, &rows.part(count - count % block..count))?);
            }
        }
        let content = array.encoding().work(array, rows, self)?;
        Ok(Content {
            bytes: if has_content(dtype) { content.bytes } else { 0.0 },
            has_nulls: content.has_nulls && dtype.is_nullable(),
        })
    }

    /// As [`Self::visit`], for a field or the elements of a nested array: all their bytes are its content.
    pub fn field(&mut self, array: &Array, rows: &Reach) -> Result<Content> {
        Ok(Content::of(self.visit(array, rows)?.canonical(array.dtype(), rows.len())))
    }

    /// Counts `count` consecutive rows from about `start`, asked for `each` at a time. More rows than the array
    /// has are further passes over it.
    pub fn visit_run(&mut self, array: &Array, start: usize, count: usize, each: usize) -> Result<Content> {
        let len = count.min(array.len());
        let (start, passes) = (start.min(array.len() - len), count as f64 / len.max(1) as f64);
        let rows = Reach::from(start..start + len).in_reads_of(each);
        self.visit_over(self.passes * passes, array, &rows)
    }

    /// Counts a read of all of `array`, once however many nodes share `owner`.
    pub fn visit_shared<T>(&mut self, owner: &T, array: &Array) -> Result<Content> {
        let is_first =
            self.is_counting() && self.shared.insert(std::ptr::from_ref(owner) as usize, 0.0).is_none();
        self.visit_over(is_first.into(), array, &(0..array.len()).into())
    }

    /// The content of `rows`, counting nothing.
    pub fn content(&mut self, array: &Array, rows: &Reach) -> Result<Content> {
        self.visit_over(0.0, array, rows)
    }

    /// False beneath [`Self::content`], where visits that add nothing to the content can be left out.
    pub fn is_counting(&self) -> bool {
        self.passes > 0.0
    }

    fn visit_over(&mut self, passes: f64, array: &Array, rows: &Reach) -> Result<Content> {
        let outer = std::mem::replace(&mut self.passes, passes);
        let content = self.visit(array, rows);
        self.passes = outer;
        content
    }

    /// Counts a read of a node's validity child, if it has one.
    pub fn validity(&mut self, mask: Option<&Array>, rows: &Reach) -> Result<Content> {
        let visited = mask.map(|mask| self.visit(mask, rows)).transpose()?;
        Ok(Content { bytes: 0.0, has_nulls: visited.is_some() })
    }

    /// Counts a node that makes `rows` from no other array.
    pub fn leaf(&mut self, this: &Array, rows: &Reach, content: Content) -> Content {
        self.produce(content.canonical(this.dtype(), rows.len()));
        content
    }

    /// What [`crate::Encoding::work`] does by default: `rows` reach the same share of each child and buffer.
    pub fn in_proportion(&mut self, this: &Array, rows: &Reach) -> Result<Content> {
        let dtype = this.dtype();
        let stored = this.buffers().iter().map(|buffer| buffer.len() as f64).sum();
        let mut content = Content::of(stored).scaled(this.len(), rows.len());
        if this.children().is_empty() {
            return Ok(self.leaf(this, rows, if has_content(dtype) { content } else { Content::default() }));
        }
        self.produce(content.bytes);
        for child in this.children() {
            let reached = rows.scaled(this.len(), child.len());
            let is_alike = child.dtype().storage().kind() == dtype.storage().kind();
            content = content
                + match dtype.physical() {
                    _ if is_alike => self.visit(child, &reached)?.scaled(reached.len(), rows.len()),
                    Physical::Bytes | Physical::Nested => self.field(child, &reached)?,
                    Physical::Fixed(_) | Physical::Bits => self.visit(child, &reached)?,
                };
        }
        Ok(content)
    }

    /// A few of the `rows` of a node of `len`, at which its integer child `ints` is cheap to read.
    pub fn sample(ints: &Array, len: usize, rows: &Reach) -> Result<Vec<usize>> {
        let (sample, mut cost) = (rows.sample(), Self::new());
        cost.visit(ints, &sample.clone().into())?;
        if cost.decoded <= CHEAP_BYTES {
            return Ok(sample);
        }
        let start = rows.get(rows.len() / 2).min(len.saturating_sub(SAMPLES));
        Ok((start..len.min(start + SAMPLES)).collect())
    }

    /// The items, of `total`, that `rows` own according to an array of one more offset than there are rows.
    pub fn owned_items(offsets: &Array, rows: &Reach, total: usize) -> Result<Reach> {
        if let Some(rows) = rows.range() {
            let end = offsets.index_at(rows.end)?.min(total);
            return Ok((offsets.index_at(rows.start)?.min(end)..end).into());
        }
        let len = offsets.len() - 1;
        let sample = Self::sample(offsets, len, rows)?;
        let (starts, ends) = offsets.offset_pairs(Rows::Indices(&sample))?;
        let sizes = starts.iter().zip(&*ends).map(|(start, end)| (end - start).min(total as u64) as f64);
        Ok(rows.spread(len, total, Self::extrapolate(sizes.sum(), sample.len(), rows)))
    }

    /// The number of items in all `rows`, given `items` in `sampled` of them.
    pub fn extrapolate(items: f64, sampled: usize, rows: &Reach) -> usize {
        (Content::of(items).scaled(sampled, rows.len()).bytes.round() as usize).min(crate::wire::MAX_ROWS)
    }

    /// Counts a read of the offsets at which `rows` start and end.
    pub fn offsets(&mut self, offsets: &Array, rows: &Reach) -> Result<()> {
        match rows.range() {
            Some(rows) => self.visit(offsets, &(rows.start..rows.end + 1).into()),
            None => self.visit_over(2.0 * self.passes, offsets, rows),
        }
        .map(drop)
    }
}
