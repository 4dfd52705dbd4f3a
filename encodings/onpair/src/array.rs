//! The node and its wire form.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use vortex_array::efficiency::{Content, Kept, Parts, Reach, Tally};
use vortex_array::scheme::cached;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Out, Predicate, Result, Rows, Wire,
    WireNode, ensure,
};
use vortex_tokens::{CODE_OFFSETS, CODES, Codebook, LENGTHS, Table};

/// The child that says where each token starts in the buffer, and where the last one ends.
const TOKEN_OFFSETS: usize = 3;
/// Looking up one token on its own costs about as much as putting this many in the table.
const LOOKUP_COST: usize = 16;

/// Children: the codes, code offsets and lengths of [`vortex_tokens`], then the tokens' offsets in the buffer.
#[derive(Debug)]
pub struct OnPair {
    table: OnceLock<Table>,
    /// The codes expanded so far; the first few do not repay reading the whole dictionary.
    lookups: AtomicUsize,
}

impl OnPair {
    pub(crate) fn try_new(dtype: &DType, token_bytes: Buffer, children: Vec<Array>) -> Result<Array> {
        children.iter().try_for_each(|child| child.dtype().int_ptype().map(drop))?;
        let tokens = children[TOKEN_OFFSETS].len() - 1;
        ensure!((1..=1 << 16).contains(&tokens), Corrupt, "a dictionary of {tokens} tokens");
        let encoding = Self { table: OnceLock::new(), lookups: AtomicUsize::new(0) };
        Ok(Array::new(encoding, dtype.clone(), children[LENGTHS].len(), children, vec![token_bytes]))
    }
}

/// A table of just the tokens of `codes`, in that order.
fn look_up(this: &Array, codes: &[u16]) -> Result<Table> {
    let offsets = this.child(TOKEN_OFFSETS);
    let codes: BufferMut<usize> = codes.iter().map(|&code| code.into()).collect();
    ensure!(
        codes.iter().all(|&code| code < offsets.len() - 1),
        Corrupt,
        "a code is past the end of its dictionary"
    );
    let (starts, ends) = offsets.offset_pairs(Rows::Indices(&codes))?;
    Table::try_new(codes.len(), |at| {
        let token = this.buffer(0).read(starts[at] as usize..ends[at] as usize)?;
        Ok((token, token.len()))
    })
}

impl Codebook for OnPair {
    fn table(&self, this: &Array) -> Result<&Table> {
        cached(&self.table, || {
            let (offsets, bytes) = (this.child(TOKEN_OFFSETS), this.buffer(0).read_all()?);
            let offsets = &*offsets.ints::<u32>(offsets.all())?;
            Table::try_new(offsets.len() - 1, |code| {
                let token = bytes.get(offsets[code] as usize..).unwrap_or_default();
                Ok((token, offsets[code + 1].wrapping_sub(offsets[code]) as usize))
            })
        })
    }

    fn expand(&self, this: &Array, codes: &mut [u16], _: &mut bool, out: &mut [u8]) -> Result<usize> {
        let allowance = this.child(TOKEN_OFFSETS).len() / LOOKUP_COST;
        if self.table.get().is_some()
            || self.lookups.fetch_add(codes.len(), Ordering::Relaxed) + codes.len() > allowance
        {
            return self.table(this)?.expand(codes, out);
        }
        let table = look_up(this, codes)?;
        codes.iter_mut().zip(0..).for_each(|(code, position)| *code = position);
        table.expand(codes, out)
    }
}

impl Encoding for OnPair {
    fn name(&self) -> &'static str {
        "onpair"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        vortex_tokens::decode(self, this, rows, out.bytes()?)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        vortex_tokens::test(self, this, predicate, rows)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let ptype = |child| this.child(child).dtype().int_ptype().map(|ptype| ptype as u64);
        let wire = Wire::new(crate::ID).varints(&[
            (1, ptype(LENGTHS)?),
            (3, this.child(TOKEN_OFFSETS).len() as u64 - 1),
            (4, this.child(CODES).len() as u64),
            (5, ptype(TOKEN_OFFSETS)?),
            (6, ptype(CODES)?),
            (7, ptype(CODE_OFFSETS)?),
        ]);
        let children = [TOKEN_OFFSETS, CODES, CODE_OFFSETS, LENGTHS].map(|child| this.child(child).clone());
        Ok(Some(wire.buffer(this.buffer(0).clone(), 8).children(&children).validity_last()))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        vortex_tokens::work(this, rows, tally)
    }

    fn keeps(&self, this: &Array, kept: &mut Kept) {
        kept.children(this);
        kept.table(&self.table, this.child(TOKEN_OFFSETS).len() * vortex_tokens::TABLE_BYTES_PER_TOKEN);
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let mut children = vortex_tokens::rebuild(this, rows, parts)?;
        if children[CODES].len() < this.child(TOKEN_OFFSETS).len() {
            // The dictionary would outweigh the text.
            return Ok(None);
        }
        children.push(parts.child(this.child(TOKEN_OFFSETS))?);
        Self::try_new(this.dtype(), parts.buffer(this.buffer(0))?, children).map(Some)
    }
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    node.expect_strings()?;
    let meta = Varints::parse(node.metadata())?;
    let child = |index, ptype_tag, len| node.child(index, &meta.ptype(ptype_tag)?.into(), len);
    let children = vec![
        child(1, 6, meta.size(4)?)?,
        child(2, 7, node.len() + 1)?,
        child(3, 1, node.len())?,
        child(0, 5, meta.size(3)? + 1)?,
    ];
    node.masked(OnPair::try_new(node.dtype(), node.buffer(0, 1)?, children)?, 4)
}
