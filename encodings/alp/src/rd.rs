//! ALP-RD ("real doubles"): each float cut in two, with a small dictionary for the left parts.

use std::ops::Range;

use prost::Message;
use vortex_array::efficiency::Parts;
use vortex_array::scheme::Input;
use vortex_array::{
    Array, BufferMut, DType, Editions, Encoding, Int, Op, Out, PType, Result, Rows, Wire, WireNode, ensure,
    match_type, vectorized, with_unsigned,
};
use vortex_patched::{Interior, Patched};

use crate::alp::Encoded;
use crate::float::is_float;
use crate::split::{MAX_CODES, Split};

pub(crate) const ID: &str = "vortex.alprd";
const PATCHES_TAG: u32 = 5;

/// Children: the left parts, with the nulls, and the right parts. The left parts are looked up from codes,
/// under patches for those that have none.
#[derive(Debug)]
pub struct AlpRd {
    right_width: usize,
}

/// The left parts that its one child's codes stand for. Unlike a general dictionary it fits a register.
#[derive(Clone, Copy, Debug)]
struct LeftParts {
    table: [u16; MAX_CODES],
    count: usize,
}

#[derive(Message)]
struct Metadata {
    #[prost(uint32, tag = "1")]
    right_width: u32,
    #[prost(uint32, tag = "2")]
    count: u32,
    #[prost(uint32, repeated, tag = "3")]
    dictionary: Vec<u32>,
    #[prost(uint32, tag = "4")]
    left_ptype: u32,
}

impl LeftParts {
    fn over(self, codes: Array) -> Array {
        Array::new(self, codes.dtype().clone(), codes.len(), vec![codes], vec![])
    }

    /// Comparisons vectorize where an indexed load would not. A code under a null or a patch may be anything.
    fn look_up<T: Int>(self, codes: &mut [T]) {
        vectorized!({
            let table = self.table.map(Int::cast::<T>);
            for slot in codes {
                let pick =
                    |found, code: usize| if *slot == T::wrap(code as i128) { table[code] } else { found };
                *slot = (1..MAX_CODES).fold(table[0], pick);
            }
        });
    }
}

impl Encoding for LeftParts {
    fn name(&self) -> &'static str {
        "leftparts"
    }

    fn decode(&self, this: &Array, rows: Rows, mut out: Out) -> Result<()> {
        this.child(0).decode(rows, out.reborrow())?;
        with_unsigned!(this.dtype(), T => self.look_up::<T>(out.fixed()?));
        Ok(())
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        Ok(Some(self.over(this.child(0).apply(op)?)))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(*self, this, rows)
    }
}

/// The left parts for `codes` into a dictionary of at most [`MAX_CODES`].
pub(crate) fn left_parts(codes: Array, dictionary: &[u16]) -> Array {
    let table = std::array::from_fn(|code| dictionary.get(code).copied().unwrap_or(0));
    LeftParts { table, count: dictionary.len() }.over(codes)
}

impl AlpRd {
    /// An array of `f32` or `f64` over plain parts.
    pub fn encode(array: &Array) -> Result<Array> {
        ensure!(is_float(array.dtype()), Invalid, "ALP-RD cannot hold {}", array.dtype());
        let input = Input::new(array)?;
        let (split, left, right) = Self::cut(&input, None)?;
        let left = left.patch(left_parts(left.fitted.clone(), &split.dictionary))?;
        Self::over(array.dtype(), left, right, split.right_width).with_validity(input.validity().cloned())
    }

    /// A good cut of the input's floats, `known` if that is one, the codes of their left parts, and their right parts.
    pub(crate) fn cut(input: &Input, known: Option<&Split>) -> Result<(Split, Encoded, Array)> {
        match_type!(input.dtype().width(), T => {
            let values = &*input.values().values::<T>()?;
            let split = known.filter(|known| known.still_suits(values)).cloned().unwrap_or_else(|| Split::search(values));
            let (codes, rights, missed) = split.encode(values);
            let left = Encoded::new(input, codes.freeze(), missed, |row| (values[row] >> split.right_width) as u16)?;
            Ok((split, left, rights.into()))
        }; 4 => u32, _ => u64)
    }

    pub(crate) fn over(dtype: &DType, left: Array, right: Array, right_width: usize) -> Array {
        Array::new(Self { right_width }, dtype.clone(), left.len(), vec![left, right], vec![])
    }

    fn join<T: Int>(&self, lefts: &[u16], rights: &mut [T]) {
        let shift = self.right_width;
        vectorized!(
            rights
                .iter_mut()
                .zip(lefts)
                .for_each(move |(bits, left)| *bits = *bits | left.cast::<T>() << shift)
        );
    }
}

impl Encoding for AlpRd {
    fn name(&self) -> &'static str {
        "alprd"
    }

    fn decode(&self, this: &Array, rows: Rows, mut out: Out) -> Result<()> {
        let lefts: BufferMut<u16> = this.child(0).ints(rows)?;
        this.child(1).decode(rows, out.reborrow())?;
        match_type!(this.dtype().width(), T => self.join::<T>(&lefts, out.fixed()?); 4 => u32, _ => u64);
        Ok(())
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let (left, right) = (this.child(0), this.child(1));
        let (coded, patches) = match left.downcast::<Patched>() {
            Some(patched) => (left.child(Patched::INNER), patched.interior(left)?),
            None => (left, None),
        };
        let Some(&LeftParts { table, count }) = coded.downcast() else { return Ok(None) };
        let left_ptype = left.dtype().int_ptype()?;
        let metadata = Metadata {
            right_width: self.right_width as u32,
            count: count as u32,
            dictionary: table[..count].iter().map(|&left| left.into()).collect(),
            left_ptype: left_ptype as u32,
        };
        let wire = Wire::new(ID).metadata(&metadata.encode_to_vec()).nulls_from(0);
        let wire = wire.children(&[coded.child(0).clone(), right.clone()]);
        let Some(patches) = patches else { return Ok(Some(wire)) };
        // On the wire the patch values are never nullable.
        let [rows, values] = patches.children;
        let values = with_unsigned!(left_ptype, T => values.values::<T>()?.into());
        Ok(Some(wire.message(PATCHES_TAG, &patches.message).children(&[rows, values])))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        let Op::Slice(_) = op else { return Ok(None) };
        Ok(Some(Self::over(
            this.dtype(),
            this.child(0).apply(op)?,
            this.child(1).apply(op)?,
            self.right_width,
        )))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self { ..*self }, this, rows)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    ensure!(is_float(node.dtype()), Corrupt, "it cannot hold {}", node.dtype());
    let (meta, ptype) = (Metadata::decode(node.metadata())?, node.ptype()?);
    let (right_width, count) = (meta.right_width as usize, meta.count as usize);
    let left_ptype = PType::from_wire(meta.left_ptype)?;
    ensure!(right_width < 8 * ptype.width(), Corrupt, "right parts of {right_width} bits in {ptype}");
    ensure!(count <= meta.dictionary.len().min(MAX_CODES), Corrupt, "a dictionary of {count} left parts");
    ensure!(left_ptype.is_unsigned(), Corrupt, "left parts of type {left_ptype}");
    let dictionary: Vec<_> = meta.dictionary[..count].iter().map(|&left| left as u16).collect();
    let mut left = left_parts(node.child(0, &node.like(left_ptype), node.len())?, &dictionary);
    match Interior::parse(node.metadata(), PATCHES_TAG)? {
        Some(patches) => left = patches.apply(left, node, 2)?,
        None => node.expect_children(2)?,
    }
    Ok(AlpRd::over(node.dtype(), left, node.child(1, &ptype.unsigned().into(), node.len())?, right_width))
}
