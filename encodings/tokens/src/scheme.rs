//! The compression scheme of an encoding that trains a table of tokens.

use std::marker::PhantomData;
use std::sync::Arc;

use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::stats::min_max;
use vortex_array::{Array, DType, Kind, Result, Strings, ensure};

use crate::sample;

/// A table is kept until a chunk takes this many times the codes per byte that its own chunk took.
const DRIFT: f64 = 1.05;
/// The best table size follows the text's, so a table is not kept for text this many times larger or smaller.
const SIZE_DRIFT: usize = 4;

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

    /// Learns a table from `text`.
    fn train(text: &Strings) -> Self;

    /// The bytes that the table takes in a file.
    fn table_bytes(&self) -> usize;

    /// Codes each row on its own.
    fn code(&self, text: &Strings) -> Result<Coded>;

    /// The node, given its first three children.
    fn assemble(&self, dtype: &DType, children: Vec<Array>) -> Result<Array>;
}

fn children(coder: &impl Coder, text: &Strings) -> Result<Vec<Array>> {
    let Coded { codes, offsets } = coder.code(text)?;
    Ok(vec![codes, offsets.narrowed()?, Array::from(text.lengths()).narrowed()?])
}

fn is_strings(dtype: &DType) -> bool {
    matches!(dtype.kind(), Kind::Utf8 | Kind::Binary)
}

/// Trains a table on an array of text or bytes and encodes it, leaving the children plain.
pub fn encode<C: Coder>(array: &Array) -> Result<Array> {
    ensure!(is_strings(array.dtype()), Invalid, "{} cannot hold {}", C::NAME, array.dtype());
    let input = Input::new(array)?;
    let text = input.values().strings()?;
    let coder = C::train(&text);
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
        let sample = sample(text, (text_bytes / 16).clamp(8 << 10, 96 << 10), u64::MAX);
        let codes = coder.code(&sample)?.codes;
        let largest = vortex_array::simd::largest(&codes.ints::<u16>(codes.all())?);
        let code_bits = if C::CASCADES_CODES { bits_for(largest.into()) } else { 8 * codes.dtype().width() };
        Ok(Self {
            codes_per_byte: codes.len() as f64 / sample.span().len().max(1) as f64,
            code_bits,
            text_bytes,
        })
    }

    /// The bytes of the three children, once bit-packed.
    fn packed_bytes(self, text: &Strings) -> usize {
        let codes = (self.codes_per_byte * self.text_bytes as f64) as usize;
        let (shortest, longest) = min_max(&text.lengths()).unwrap_or_default();
        (codes * self.code_bits + text.len() * (bits_for(codes) + bits_for((longest - shortest) as usize)))
            / 8
    }
}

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

    /// The column's table if it still suits, or else a new one, and how it does on `text`.
    fn trained(text: &Strings, cascade: &mut dyn Cascade) -> Result<(Arc<(C, Fit)>, Fit)> {
        if let Some(kept) = cascade.memory().clone().and_then(|memory| memory.downcast::<(C, Fit)>().ok())
            && (kept.1.text_bytes / SIZE_DRIFT..kept.1.text_bytes.saturating_mul(SIZE_DRIFT))
                .contains(&text.span().len())
            && let fit = Fit::measure(&kept.0, text)?
            && fit.codes_per_byte <= DRIFT * kept.1.codes_per_byte
        {
            return Ok((kept, fit));
        }
        let coder = C::train(text);
        let fit = Fit::measure(&coder, text)?;
        let trained = Arc::new((coder, fit));
        *cascade.memory() = Some(trained.clone());
        Ok((trained, fit))
    }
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
        let (trained, fit) = Self::trained(&text, cascade)?;
        let mut bytes = trained.0.table_bytes();
        if !cascade.is_compact() {
            return Ok(Estimate::Bytes(bytes + fit.packed_bytes(&text)));
        }
        // Entropy coders follow no formula.
        for (slot, child) in children(&trained.0, &text)?.iter().enumerate() {
            bytes +=
                if slot > 0 || C::CASCADES_CODES { cascade.estimate(child, &[])? } else { child.nbytes() };
        }
        Ok(Estimate::Bytes(bytes))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(text) = Self::text(input)? else { return Ok(None) };
        let (trained, _) = Self::trained(&text, cascade)?;
        let mut children = children(&trained.0, &text)?;
        for (slot, child) in children.iter_mut().enumerate().skip(usize::from(!C::CASCADES_CODES)) {
            *child = cascade.compress(slot, child, &[])?;
        }
        trained.0.assemble(input.dtype(), children).map(Some)
    }
}
