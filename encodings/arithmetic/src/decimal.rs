//! Decimals as machine integers. Those that fit one are the core's [`Widen`]; wider ones have several parts.

use std::ops::Range;

use prost::Message;
use vortex_array::arrays::Widen;
use vortex_array::efficiency::Parts;
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::wire::Varints;
use vortex_array::{
    Array, BufferMut, DType, Editions, Encoding, Int, Kind, Out, PType, Result, Rows, Scalar, Wire, WireNode,
    bail, ensure, vectorized, with_unsigned,
};

pub(crate) const PARTS_ID: &str = "vortex.decimal_byte_parts.v2";

/// Children: the 64-bit words of the unscaled digits, most significant first, each of any integer type.
/// The first is signed and has the nulls.
#[derive(Debug)]
pub struct DecimalParts;

#[derive(Message)]
struct PartTypes {
    #[prost(uint32, tag = "1")]
    highest: u32,
    #[prost(uint32, repeated, tag = "2")]
    lower: Vec<u32>,
}

impl DecimalParts {
    /// Decimals from one to four parts.
    pub fn try_new(dtype: &DType, parts: Vec<Array>) -> Result<Array> {
        ensure!(matches!(dtype.kind(), Kind::Decimal(..)), Corrupt, "{dtype} is not a decimal type");
        ensure!((1..=4).contains(&parts.len()), Corrupt, "a decimal in {} parts", parts.len());
        for (index, part) in parts.iter().enumerate() {
            let ptype = part.dtype().int_ptype()?;
            let expected = match index {
                0 => DType::from(ptype.signed()).with_nullable(dtype.is_nullable()),
                _ => ptype.unsigned().into(),
            };
            part.expect(&expected, parts[0].len())?;
        }
        match &parts[..] {
            [only] => Widen::try_new(dtype, only.clone()),
            _ => Ok(Array::new(Self, dtype.clone(), parts[0].len(), parts, vec![])),
        }
    }
}

impl Encoding for DecimalParts {
    fn name(&self) -> &'static str {
        "decimalparts"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (out, words, parts) = (out.fixed::<i64>()?, this.dtype().width() / 8, this.children());
        for word in 0..words {
            // Words above the highest part repeat its sign.
            let (part, shift) = (parts.len() - 1).checked_sub(word).map_or((0, 63), |part| (part, 0));
            let values = parts[part].ints::<i64>(rows)?;
            out.chunks_exact_mut(words).zip(&*values).for_each(|(slot, value)| slot[word] = value >> shift);
        }
        Ok(())
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        let ptypes = this.children().iter().map(|part| Ok(part.dtype().int_ptype()? as u32));
        let mut lower = ptypes.collect::<Result<Vec<_>>>()?;
        let metadata = PartTypes { highest: lower.remove(0), lower }.encode_to_vec();
        let wire = Wire::new(PARTS_ID).metadata(&metadata).children(this.children()).nulls_from(0);
        Ok(editions.allows_array(PARTS_ID).then_some(wire))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

pub(crate) fn read_parts(node: &WireNode) -> Result<Array> {
    let PartTypes { highest, lower } = PartTypes::decode(node.metadata())?;
    node.expect_children(1 + lower.len())?;
    let mut parts = vec![node.child(0, &node.like(PType::from_wire(highest)?), node.len())?];
    for ptype in lower {
        parts.push(node.child(parts.len(), &PType::from_wire(ptype)?.into(), node.len())?);
    }
    DecimalParts::try_new(node.dtype(), parts)
}

pub(crate) fn read_widen(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    node.expect_children(1)?;
    let narrow = match (node.dtype().kind(), meta.find(1), meta.find(2)) {
        (Kind::Primitive(_), Some(_), _) => Kind::Primitive(meta.ptype(1)?),
        (&Kind::Decimal(_, scale), _, Some(precision @ 1..=76)) => Kind::Decimal(precision as u8, scale),
        _ => bail!(Corrupt, "no narrower type is given for {}", node.dtype()),
    };
    Widen::try_new(node.dtype(), node.child(0, &DType::new(narrow, node.dtype().is_nullable()), node.len())?)
}

pub(crate) struct DecimalScheme;

/// What an integer type must hold to stand for the input, if that is decimals and 64 bits are enough.
fn digit_bounds(input: &Input, editions: &Editions) -> Result<Option<(i128, i128)>> {
    let Kind::Decimal(precision, _) = *input.dtype().kind() else { return Ok(None) };
    let stats = input.stats()?;
    let [Some(min), Some(max)] =
        [&stats.min, &stats.max].map(|bound| bound.as_ref().and_then(Scalar::as_int))
    else {
        return Ok(None);
    };
    // The first reader wants a type that holds every value of the precision.
    let reach = if editions.oldest_reader() <= 36 { 10i128.saturating_pow(precision.into()) - 1 } else { 0 };
    let (min, max) = (min.min(-reach), max.max(reach));
    Ok((i64::try_from(min).is_ok() && i64::try_from(max).is_ok()).then_some((min, max)))
}

fn low_words<T: Int, const WORDS: usize>(words: &[u64]) -> BufferMut<T> {
    vectorized!(words.as_chunks::<WORDS>().0.iter().map(|value| value[0].cast()).collect())
}

fn digits(decimals: &Array, ptype: PType) -> Result<Array> {
    let (dtype, wide) =
        (DType::from(ptype).with_nullable(decimals.dtype().is_nullable()), decimals.dtype().width() > 16);
    let bytes = match wide {
        true => decimals.values::<vortex_array::Wide>()?.into_arrow(),
        false => decimals.values::<u128>()?.into_arrow(),
    };
    with_unsigned!(ptype, T => {
        let narrow = if wide { low_words::<T, 4> } else { low_words::<T, 2> };
        Array::from_values(&dtype, narrow(bytes.typed_data()).freeze())
    })
}

impl Scheme for DecimalScheme {
    fn name(&self) -> &'static str {
        "decimal"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &["vortex.decimal_byte_parts"]
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        // What suits the decimals suits their digits as well, so this has only to beat staying plain: a search
        // among the schemes for the digits would be repeated when they are compressed.
        let bits =
            digit_bounds(input, cascade.editions())?.map(|(min, max)| (max - min).max(1).ilog2() as usize);
        Ok(bits.map_or(Estimate::Skip, |bits| Estimate::Bytes(input.len() * bits / 8)))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some((min, max)) = digit_bounds(input, cascade.editions())? else { return Ok(None) };
        let ptype = PType::I64.narrowest(min, max);
        Widen::try_new(input.dtype(), cascade.compress(0, &digits(input.values(), ptype)?, &[])?).map(Some)
    }
}
