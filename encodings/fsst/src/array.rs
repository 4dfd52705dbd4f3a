//! The node and its two wire forms.

use std::ops::Range;
use std::sync::OnceLock;

use vortex_array::arrays::{Masked, Plain, VarBin};
use vortex_array::efficiency::{Content, Kept, Parts, Reach, Tally};
use vortex_array::scheme::cached;
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BooleanBuffer, Buffer, BufferMut, DType, Editions, Encoding, Kind, Out, PType, Predicate, Result,
    Rows, Wire, WireNode, ensure, vectorized,
};
use vortex_tokens::{CODE_OFFSETS, CODES, Codebook, LENGTHS, MAX_TOKEN_LEN, Table};

pub(crate) const SYMBOL_BYTES: usize = 8;
/// The code that says that the next one is a byte of text.
const ESCAPE: u16 = 255;
/// In the table, the byte after an escape has the code `LITERAL + byte`.
const LITERAL: u16 = 256;
/// The first release of the reference implementation that takes the codes as a buffer.
const CODES_IN_BUFFER_SINCE: u32 = 59;

/// Each byte in order, padded so that a whole token can be copied from any.
static BYTES: [u8; 256 + MAX_TOKEN_LEN] = {
    let (mut bytes, mut byte) = ([0; 256 + MAX_TOKEN_LEN], 0);
    while byte < 256 {
        bytes[byte] = byte as u8;
        byte += 1;
    }
    bytes
};

/// Children: the codes, code offsets and lengths of [`vortex_tokens`]. Buffers: the symbols, and their lengths.
#[derive(Debug)]
pub struct Fsst {
    table: OnceLock<Table>,
}

impl Fsst {
    /// The codes among `children` are a plain array of bytes.
    pub(crate) fn try_new(
        dtype: &DType,
        symbols: Buffer,
        lengths: Buffer,
        children: Vec<Array>,
    ) -> Result<Array> {
        children.iter().try_for_each(|child| child.dtype().int_ptype().map(drop))?;
        let fits = lengths.len() <= ESCAPE.into() && symbols.len() == SYMBOL_BYTES * lengths.len();
        ensure!(fits, Corrupt, "{} symbols in {} bytes", lengths.len(), symbols.len());
        let len = children[LENGTHS].len();
        Ok(Array::new(Self { table: OnceLock::new() }, dtype.clone(), len, children, vec![symbols, lengths]))
    }
}

/// Adds [`LITERAL`] to each code that follows an escape, so that expanding needs no branch.
fn mark_literals(codes: &mut [u16], escaped: &mut bool) {
    if !*escaped && !vectorized!(codes.iter().fold(false, |any, &code| any | (code == ESCAPE))) {
        return;
    }
    let mut before = BufferMut::scratch(codes.len() + 1);
    before[0] = ESCAPE * u16::from(*escaped);
    before[1..].copy_from_slice(codes);
    // Only an escaped 255, which text never has, makes a code's meaning depend on more than the one before it.
    let pairs = before.iter().zip(&*codes);
    if vectorized!(pairs.fold(false, |any, (before, code)| any | (before & code == ESCAPE))) {
        for at in 1..before.len() {
            before[at] *= u16::from(before[at - 1] != ESCAPE);
        }
    }
    vectorized!(
        codes
            .iter_mut()
            .zip(&*before)
            .for_each(|(code, &before)| *code += LITERAL * u16::from(before == ESCAPE))
    );
    *escaped = before[codes.len()] == ESCAPE;
}

impl Codebook for Fsst {
    fn table(&self, this: &Array) -> Result<&Table> {
        cached(&self.table, || {
            let (stored, lengths) = (this.buffer(0).read_all()?, this.buffer(1).read_all()?);
            let usable = |&len: &u8| (1..=SYMBOL_BYTES).contains(&len.into());
            ensure!(lengths.iter().all(usable), Corrupt, "a symbol is not 1 to {SYMBOL_BYTES} bytes long");
            let mut symbols = [0; LITERAL as usize * SYMBOL_BYTES + MAX_TOKEN_LEN];
            symbols[..stored.len()].copy_from_slice(stored);
            Table::try_new(2 * usize::from(LITERAL), |code| match code.checked_sub(LITERAL.into()) {
                Some(byte) => Ok((&BYTES[byte..], 1)),
                None => Ok((&symbols[SYMBOL_BYTES * code..], lengths.get(code).map_or(0, |&len| len.into()))),
            })
        })
    }

    fn expand(&self, this: &Array, codes: &mut [u16], escaped: &mut bool, out: &mut [u8]) -> Result<usize> {
        mark_literals(codes, escaped);
        self.table(this)?.expand(codes, out)
    }
}

impl Encoding for Fsst {
    fn name(&self) -> &'static str {
        "fsst"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        vortex_tokens::decode(self, this, rows, out.bytes()?)
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        vortex_tokens::test(self, this, predicate, rows)
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let [offsets, lengths] = [CODE_OFFSETS, LENGTHS].map(|child| this.child(child).clone());
        let codes = this.child(CODES).buffer(0).clone();
        let wire = Wire::new(crate::ID).varints(&[(1, lengths.dtype().int_ptype()? as u64)]);
        let wire = wire.buffer(this.buffer(0).clone(), SYMBOL_BYTES).buffer(this.buffer(1).clone(), 1);
        Ok(Some(if editions.oldest_reader() < CODES_IN_BUFFER_SINCE {
            let codes = VarBin::try_new(&binary_like(this.dtype()), codes, offsets)?;
            wire.children(&[codes, lengths]).nulls_from(0)
        } else {
            let wire = wire.varints(&[(2, offsets.dtype().int_ptype()? as u64)]);
            wire.buffer(codes, 1).children(&[lengths, offsets]).validity_last()
        }))
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        vortex_tokens::work(this, rows, tally)
    }

    fn keeps(&self, this: &Array, kept: &mut Kept) {
        kept.children(this);
        kept.table(&self.table, 2 * usize::from(LITERAL) * vortex_tokens::TABLE_BYTES_PER_TOKEN);
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let (symbols, lengths) = (parts.buffer(this.buffer(0))?, parts.buffer(this.buffer(1))?);
        Self::try_new(this.dtype(), symbols, lengths, vortex_tokens::rebuild(this, rows, parts)?).map(Some)
    }
}

fn binary_like(dtype: &DType) -> DType {
    DType::new(Kind::Binary, dtype.is_nullable())
}

pub(crate) fn read(node: &WireNode) -> Result<Array> {
    node.expect_strings()?;
    let meta = Varints::parse(node.metadata())?;
    let build = |codes: Buffer, offsets: Array, lengths_child: usize| {
        let lengths = node.child(lengths_child, &meta.ptype(1)?.into(), node.len())?;
        let children = vec![Plain::try_new(&PType::U8.into(), codes)?, offsets, lengths];
        Fsst::try_new(node.dtype(), node.buffer(0, 1)?, node.buffer(1, 1)?, children)
    };
    if node.buffer_count() != 2 {
        let offsets = node.child(1, &meta.ptype(2)?.into(), node.len() + 1)?;
        return node.masked(build(node.buffer(2, 1)?, offsets, 0)?, 2);
    }
    node.expect_children(2)?;
    let child = node.child(0, &binary_like(node.dtype()), node.len())?;
    let (codes, mask) = match child.downcast::<Masked>() {
        Some(_) => (child.child(0), child.children().get(1)),
        None => (&child, None),
    };
    ensure!(codes.downcast::<VarBin>().is_some(), Corrupt, "its codes are not vortex.varbin");
    let array = build(codes.buffer(0).clone(), codes.child(0).clone(), 1)?;
    mask.map_or(Ok(array.clone()), |mask| array.mask(mask.clone()))
}
