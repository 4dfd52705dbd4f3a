//! The compression scheme of an encoding that trains a table of tokens.

use std::marker::PhantomData;
use std::sync::Arc;

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::stats::min_max;
use vortex_array::{
    Array, BufferMut, DType, Editions, Kind, Result, Rows, Strings, ensure, parallel, vectorized,
};

use crate::{CODE_OFFSETS, CODES, LENGTHS, sample};

/// A table is kept until a chunk takes this many times the codes per byte that its own chunk took.
const DRIFT: f64 = 1.05;
/// The best table size follows the text's, so a table is not kept for text this many times larger or smaller.
const SIZE_DRIFT: usize = 4;
/// Bytes that need more bits of code than this are left as they are.
const MOST_BITS_PER_BYTE: f64 = 7.6;
/// Code offsets are cut into about this many pieces: each costs time whenever the node is read.
const MOST_PIECES: usize = 16;
/// About what the nodes of one piece take in a file.
const PIECE_BYTES: usize = 160;
/// The cascade's slots for the pieces, and for the offsets of the tokens.
const OFFSET_PIECES: usize = 3;
const TOKEN_OFFSETS: usize = 4;

/// The least text that one thread codes at a time, and the most tasks that a text is cut into for each thread.
const TASK_BYTES: usize = 24 << 10;
const TASKS_PER_THREAD: usize = 4;

/// Rows as codes.
pub struct Coded {
    /// The codes of all rows, as plain unsigned integers.
    pub codes: Array,
    /// Where each row starts among the codes, and where the last one ends, as plain unsigned integers.
    pub offsets: Array,
}

/// A trained table that turns text into codes.
pub trait Coder: Sized + Send + Sync + 'static {
    /// The scheme's name.
    const NAME: &'static str;
    /// The encoding's wire ID, alone.
    const WIRE_IDS: &'static [&'static str];
    /// Less text than this does not repay training and storing a table.
    const LEAST_TEXT_BYTES: usize;
    /// Whether the codes are a child on the wire, which the cascade can compress.
    const CASCADES_CODES: bool;

    /// The fewest codes for each byte of `text` at which this encoding could be the best that the editions have.
    fn least_codes_per_byte(text: &Strings, editions: &Editions) -> f64;

    /// Learns a table from `text`.
    fn train(text: &Strings) -> Result<Self>;

    /// For an estimate: a table that is much cheaper to learn than [`Self::train`]'s, and what share of its
    /// codes' size the real one is expected to need.
    fn sketch(_text: &Strings) -> Result<Option<(Self, f64)>> {
        Ok(None)
    }

    /// The bytes that the table takes in a file.
    fn table_bytes(&self) -> usize;

    /// Codes each row on its own.
    fn code(&self, text: &Strings) -> Result<Coded>;

    /// Where each token starts among the table's bytes, if the node has that as a fourth child.
    fn token_offsets(&self) -> Result<Option<Array>> {
        Ok(None)
    }

    /// The node, given its children.
    fn assemble(&self, dtype: &DType, children: Vec<Array>) -> Result<Array>;
}

/// Rows are coded on their own, so one long column of text can use every thread.
pub fn code_in_parallel(coder: &impl Coder, text: &Strings) -> Result<Coded> {
    let tasks = (text.span().len() / TASK_BYTES).min(TASKS_PER_THREAD * parallel::threads());
    if tasks < 2 || parallel::threads() < 2 {
        return coder.code(text);
    }
    let (task_rows, len) = (text.len().div_ceil(tasks), text.len());
    let pieces = parallel::map((0..len).step_by(task_rows), |start| {
        coder.code(&text.slice(start..len.min(start + task_rows)).trimmed())
    })?;
    let (mut offsets, mut base) = (BufferMut::<u32>::filled(0, 1), 0);
    offsets.reserve(len);
    for piece in &pieces {
        let ends = offsets.grow(piece.offsets.len() - 1);
        piece.offsets.decode_as(Rows::Range(1, piece.offsets.len()), ends)?;
        // Text is under 2 GiB and a byte takes at most two codes, so the offsets fit.
        vectorized!(ends.iter_mut().for_each(|end| *end += base));
        base += piece.codes.len() as u32;
    }
    let dtype = pieces[0].codes.dtype().clone();
    let codes = Array::chunked(&dtype, pieces.into_iter().map(|piece| piece.codes).collect())?;
    Ok(Coded { codes: codes.decode_level()?, offsets: offsets.into() })
}

fn children(coder: &impl Coder, text: &Strings) -> Result<Vec<Array>> {
    let Coded { codes, offsets } = code_in_parallel(coder, text)?;
    let rows = [codes, offsets.narrowed()?, Array::from(text.lengths()).narrowed()?];
    Ok(rows.into_iter().chain(coder.token_offsets()?).collect())
}

fn is_strings(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Utf8 | Kind::Binary)
}

/// Trains a table on an array of text or bytes and encodes it, leaving the children plain.
pub fn encode<C: Coder>(array: &Array) -> Result<Array> {
    ensure!(is_strings(array.dtype()), Invalid, "{} cannot hold {}", C::NAME, array.dtype());
    let input = Input::new(array)?;
    let text = input.values().strings()?;
    let coder = C::train(&text)?;
    coder.assemble(array.dtype(), children(&coder, &text)?)?.with_validity(input.validity().cloned())
}

/// How a table does on a sample of some text.
#[derive(Clone, Copy)]
struct Fit {
    codes_per_byte: f64,
    code_bits: usize,
    text_bytes: usize,
}

fn bits_for(value: usize) -> usize {
    (usize::BITS - value.leading_zeros()) as usize
}

impl Fit {
    fn measure<C: Coder>(coder: &C, text: &Strings) -> Result<Self> {
        let text_bytes = text.span().len();
        let sample = sample(text, (text_bytes / 32).clamp(8 << 10, 96 << 10), u64::MAX);
        let codes = coder.code(&sample)?.codes;
        let largest = vortex_array::simd::largest(&codes.ints::<u16>(codes.all())?);
        let code_bits = if C::CASCADES_CODES { bits_for(largest.into()) } else { 8 * codes.dtype().width() };
        Ok(Self {
            codes_per_byte: codes.len() as f64 / sample.span().len().max(1) as f64,
            code_bits,
            text_bytes,
        })
    }

    /// Whether the codes are enough smaller than the text to be worth decoding.
    fn pays(self) -> bool {
        self.codes_per_byte * self.code_bits as f64 <= MOST_BITS_PER_BYTE
    }

    /// The bytes of the three children, once bit-packed.
    fn packed_bytes(self, text: &Strings) -> usize {
        let codes = (self.codes_per_byte * self.text_bytes as f64) as usize;
        let (shortest, longest) = min_max(&text.lengths()).unwrap_or_default();
        let offset_bits = bits_for(codes / text.len().div_ceil(piece_rows(text.len())).max(1));
        (codes * self.code_bits + text.len() * (offset_bits + bits_for((longest - shortest) as usize))) / 8
    }
}

/// A table with how it did on its own chunk, and how it does on this one.
type Trained<C> = (Arc<(C, Fit)>, Fit);

/// The [`Scheme`] that compresses strings with a `C`, which it keeps for as long as it suits the column.
pub struct TokenScheme<C>(PhantomData<C>);

impl<C> Default for TokenScheme<C> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<C: Coder> TokenScheme<C> {
    /// The input's text, if the scheme is worth trying on it.
    fn text(input: &Input) -> Result<Option<Strings>> {
        let text = is_strings(input.dtype()).then(|| input.values().strings()).transpose()?;
        Ok(text.filter(|text| text.span().len() >= C::LEAST_TEXT_BYTES))
    }

    /// The column's table, if it still suits `text`, and how it does on it.
    fn kept(text: &Strings, cascade: &mut dyn Cascade) -> Result<Option<Trained<C>>> {
        let kept = cascade.memory().clone().and_then(|memory| memory.downcast::<(C, Fit)>().ok());
        let alike =
            |size: usize| (size / SIZE_DRIFT..size.saturating_mul(SIZE_DRIFT)).contains(&text.span().len());
        let Some(kept) = kept.filter(|kept| alike(kept.1.text_bytes)) else { return Ok(None) };
        let fit = Fit::measure(&kept.0, text)?;
        Ok((fit.codes_per_byte <= DRIFT * kept.1.codes_per_byte).then_some((kept, fit)))
    }

    /// A new table for the column.
    fn train(text: &Strings, cascade: &mut dyn Cascade) -> Result<Trained<C>> {
        let coder = C::train(text)?;
        let fit = Fit::measure(&coder, text)?;
        let trained = Arc::new((coder, fit));
        *cascade.memory() = Some(trained.clone());
        Ok((trained, fit))
    }
}

/// Compresses code offsets. Where the cascade can only pack them at the width of the last, it gets them in
/// pieces, which each span less.
fn compress_offsets(offsets: &Array, cascade: &mut dyn Cascade) -> Result<Array> {
    let whole = cascade.compress(CODE_OFFSETS, offsets, &["dictionary"])?;
    let (rows, piece_rows) = (offsets.len() - 1, piece_rows(offsets.len() - 1));
    let count = rows.div_ceil(piece_rows);
    let bits = bits_for(offsets.index_at(rows)? / count.max(1));
    if rows * bits / 8 + count * PIECE_BYTES >= whole.nbytes() {
        return Ok(whole);
    }
    let piece = |start| {
        let piece = offsets.slice(start..offsets.len().min(start + piece_rows))?;
        cascade.compress(OFFSET_PIECES, &piece, &["dictionary"])
    };
    let pieces = (0..offsets.len()).step_by(piece_rows).map(piece).collect::<Result<_>>()?;
    let pieces = Array::chunked(offsets.dtype(), pieces)?;
    Ok(if pieces.nbytes() + count * PIECE_BYTES < whole.nbytes() { pieces } else { whole })
}

fn piece_rows(rows: usize) -> usize {
    (rows / MOST_PIECES).next_multiple_of(1024).max(2048)
}

impl<C: Coder> Scheme for TokenScheme<C> {
    fn name(&self) -> &'static str {
        C::NAME
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        C::WIRE_IDS
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let Some(text) = Self::text(input)? else { return Ok(Estimate::Skip) };
        // A row takes a code however short it is.
        let (text_bytes, rows) = (text.span().len(), text.lengths().iter().filter(|&&len| len > 0).count());
        let codes_per_byte =
            C::least_codes_per_byte(&text, cascade.editions()).max(rows as f64 / text_bytes as f64);
        if (Fit { codes_per_byte, code_bits: 8, text_bytes }).packed_bytes(&text) >= cascade.best_bytes() {
            return Ok(Estimate::Skip);
        }
        let (trained, fit) = match Self::kept(&text, cascade)? {
            Some(kept) => kept,
            None if !cascade.is_compact()
                && let Some((sketch, gain)) = C::sketch(&text)? =>
            {
                let fit = Fit::measure(&sketch, &text)?;
                let fit = Fit { codes_per_byte: gain * fit.codes_per_byte, ..fit };
                let bytes = sketch.table_bytes() + fit.packed_bytes(&text);
                return Ok(if fit.pays() { Estimate::Bytes(bytes) } else { Estimate::Skip });
            }
            None => Self::train(&text, cascade)?,
        };
        if !fit.pays() {
            return Ok(Estimate::Skip);
        }
        let mut bytes = trained.0.table_bytes();
        if !cascade.is_compact() {
            return Ok(Estimate::Bytes(bytes + fit.packed_bytes(&text)));
        }
        // Entropy coders follow no formula.
        for (slot, child) in children(&trained.0, &text)?[..=LENGTHS].iter().enumerate() {
            bytes += if slot > 0 || C::CASCADES_CODES {
                cascade.estimate(child, &["dictionary"])?
            } else {
                child.nbytes()
            };
        }
        Ok(Estimate::Bytes(bytes))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(text) = Self::text(input)? else { return Ok(None) };
        let (trained, fit) = Self::kept(&text, cascade)?.map_or_else(|| Self::train(&text, cascade), Ok)?;
        if !fit.pays() {
            return Ok(None);
        }
        let mut children = children(&trained.0, &text)?;
        if C::CASCADES_CODES {
            children[CODES] = cascade.compress(CODES, &children[CODES], &["dictionary"])?;
        }
        children[CODE_OFFSETS] = compress_offsets(&children[CODE_OFFSETS], cascade)?;
        children[LENGTHS] = cascade.compress(LENGTHS, &children[LENGTHS], &[])?;
        // Two bytes for each token are about as few as there can be.
        if let Some(offsets) = children.get_mut(LENGTHS + 1).filter(|offsets| offsets.dtype().width() > 2) {
            *offsets = cascade.compress(TOKEN_OFFSETS, offsets, &["dictionary"])?;
        }
        trained.0.assemble(input.dtype(), children).map(Some)
    }
}
