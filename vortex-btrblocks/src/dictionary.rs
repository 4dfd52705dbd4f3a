//! Dictionary coding: as a scheme within one chunk, and shared by the chunks of a column.

use std::sync::Arc;

use vortex_array::arrays::{Dict, Dictionary};
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Kind, PType, Physical, Result, Values, set_rows, vectorized,
    with_int,
};

use crate::intern::{Interned, count_distinct, intern};

/// Strings are sorted up to this many; sorted values turn a range of values into a range of codes.
const MAX_SORTED_STRINGS: usize = 1024;
/// Floats are sorted up to this many. Unlike integers, they compress no better in order.
const MAX_SORTED_FLOATS: usize = 8192;

/// Rows as codes into their distinct values. A null, if there is one, is the last value.
pub(crate) struct Coded {
    pub codes: Values<u32>,
    pub values: Array,
    /// The values that are not null ascend.
    pub is_sorted: bool,
}

impl Coded {
    /// `None` if more than two thirds of the values are distinct.
    pub fn new(input: &Input) -> Result<Option<Self>> {
        let valid_rows = input.len() - input.null_count();
        if let Some(valid) = input.validity().filter(|_| (1..input.len() / 2).contains(&valid_rows)) {
            return Self::of_few(input, &set_rows(valid));
        }
        let Some(Interned { mut codes, mut rows }) = intern(input, most_distinct(input))? else {
            return Ok(None);
        };
        let order = sorted_order(&input.values().take(&rows)?)?;
        if let Some(order) = order.as_ref().filter(|order| !order.is_sorted()) {
            let mut rank = vec![0; order.len()];
            order.iter().zip(0..).for_each(|(&code, position)| rank[code] = position);
            codes.iter_mut().for_each(|code| *code = rank[*code as usize]);
            rows = order.iter().map(|&code| rows[code]).collect();
        }
        let values = match input.validity() {
            Some(valid) => {
                let (codes, null_code) = (&mut *codes, rows.len());
                (!valid).set_indices().for_each(|row| codes[row] = null_code as u32);
                with_null(input.values(), rows)?
            }
            None => input.values().take(&rows)?.decode_level()?,
        };
        Ok(Some(Self { codes: codes.freeze(), values, is_sorted: order.is_some() }))
    }

    /// As [`Self::new`], looking only at the `valid` rows of an input that is mostly null.
    fn of_few(input: &Input, valid: &Values<usize>) -> Result<Option<Self>> {
        let present = Input::from_plain(input.values().take_shared(valid)?.decode_level()?, None);
        let Some(Self { codes: found, values, is_sorted }) = Self::new(&present)? else { return Ok(None) };
        let (null_code, mut codes) = (values.len(), BufferMut::filled(values.len() as u32, input.len()));
        valid.iter().zip(found.iter()).for_each(|(&row, &code)| codes[row] = code);
        let values = with_null(&values, (0..null_code).collect())?;
        Ok(Some(Self { codes: codes.freeze(), values, is_sorted }))
    }

    /// The codes in the narrowest type that holds them.
    fn narrow_codes(&self) -> Result<Array> {
        Array::from(self.codes.clone()).cast_ints(PType::U32.narrowest(0, self.values.len() as i128 - 1))
    }
}

fn most_distinct(input: &Input) -> usize {
    (input.len() - input.null_count()) * 2 / 3 + 1
}

/// The values at `rows`, of which there is at least one, and then a null.
fn with_null(values: &Array, mut rows: Vec<usize>) -> Result<Array> {
    rows.extend(rows.last().copied());
    let validity = BooleanBuffer::collect_bool(rows.len(), |code| code + 1 < rows.len());
    values.take(&rows)?.decode_level()?.with_validity(Some(validity))
}

/// The positions of the values in ascending order, where sorting is worth its time.
fn sorted_order(values: &Array) -> Result<Option<Vec<usize>>> {
    let mut order: Vec<_> = (0..values.len()).collect();
    match (values.dtype().ptype(), values.dtype().physical()) {
        (Some(ptype), _) if ptype.is_int() || values.len() <= MAX_SORTED_FLOATS => {
            // As signed integers, the bits of negative floats run backwards.
            let keys = with_int!(ptype, T => values.values::<T>()?.iter().map(|&bits| bits.into()).collect::<Vec<i128>>());
            let sign = if ptype.is_int() { i128::MAX } else { 1 << (8 * ptype.width() - 1) };
            // Each position rides in the low bits of its key, so that the sort compares in place.
            let keys = keys.into_iter().map(|key| if key >= sign { sign - 1 - key } else { key });
            let mut keyed: Vec<i128> = keys.zip(0..).map(|(key, at)| key << 32 | at).collect();
            keyed.sort_unstable();
            order = keyed.into_iter().map(|keyed| keyed as u32 as usize).collect();
        }
        (_, Physical::Bytes) if values.len() <= MAX_SORTED_STRINGS => {
            let strings = values.strings()?;
            order.sort_unstable_by_key(|&at| strings.get(at));
        }
        _ => return Ok(None),
    }
    Ok(Some(order))
}

/// About how many values are distinct, and a row of the sample for each that it has; `None` unless a dictionary is
/// allowed and could be the best.
fn few_distinct(input: &Input, cascade: &dyn Cascade) -> Result<Option<(usize, Vec<usize>)>> {
    let suits = match input.dtype().kind() {
        Kind::Primitive(_) | Kind::Utf8 | Kind::Binary => true,
        // Decimals that fit 64 bits become integers first.
        Kind::Decimal(..) => [&input.stats()?.min, &input.stats()?.max]
            .iter()
            .any(|bound| bound.as_ref().and_then(|bound| i64::try_from(bound.as_int()?).ok()).is_none()),
        _ => false,
    };
    if !suits || !Dictionary::is_readable(input.dtype(), cascade.editions()) {
        return Ok(None);
    }
    let sample = input.sample()?;
    let Some(Interned { codes, rows }) = intern(sample, usize::MAX)? else { return Ok(None) };
    // Chao's estimate of the unseen values, from those seen once and twice. A run counts as one sighting.
    let mut sightings = vec![0usize; rows.len()];
    codes.chunk_by(|a, b| a == b).for_each(|run| sightings[run[0] as usize] += 1);
    let [once, twice] = [1, 2].map(|times| sightings.iter().filter(|&&seen| seen == times).count());
    let unseen =
        if sample.len() == input.len() { 0 } else { once * once.saturating_sub(1) / (2 * twice + 2) };
    let (distinct, runs) =
        (rows.len() + unseen, sightings.iter().sum::<usize>() * input.len() / sample.len());
    let span = input.int_bounds()?.map(|(min, max)| (max - min).min(1 << 62) as usize + 1);
    // Codes that are mostly small pack to less than their width.
    let may_win = |distinct: usize| {
        span.is_none_or(|span| bits(distinct) < bits(span))
            && runs * bits(distinct) / 10 + distinct < cascade.best_bytes()
    };
    let distinct = distinct.min(runs);
    if !may_win(distinct) || distinct == runs && runs >= input.len() / 2 {
        return Ok(None);
    }
    // A few common values hide from a sample how many rare ones there are.
    let distinct = if unseen > input.len() / 32 { count_distinct(input)? } else { distinct };
    Ok((may_win(distinct) && distinct <= most_distinct(input)).then_some((distinct, rows)))
}

/// The bits of a code among `count` values.
fn bits(count: usize) -> usize {
    count.next_power_of_two().ilog2() as usize
}

/// Stores each distinct value once.
pub(crate) struct DictionaryScheme;

/// What `estimate` leaves for `compress`: the input, and its codes.
type Trial = (Array, Coded);

impl Scheme for DictionaryScheme {
    fn name(&self) -> &'static str {
        "dictionary"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &["vortex.dict"]
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    fn estimate(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
        let is_wanted = few_distinct(input, cascade)?.is_some();
        let Some(coded) = is_wanted.then(|| Coded::new(input)).transpose()?.flatten() else {
            return Ok(Estimate::Skip);
        };
        // An estimate for strings trains a table, which is not worth it where the dictionary is sure to win.
        let is_clear = input.ptype().is_none()
            && 4 * coded.values.nbytes() < input.values().nbytes()
            && !cascade.is_compact();
        let values =
            if is_clear { coded.values.nbytes() * 2 / 3 } else { cascade.estimate(&coded.values, &[])? };
        let bytes = cascade.estimate(&coded.narrow_codes()?, &[])? + values;
        *cascade.memory() = Some(Arc::new((input.values().clone(), coded) as Trial));
        Ok(weighed(bytes, input))
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        let Some(coded) = code_or_recall(input, cascade)? else { return Ok(None) };
        compress_coded(&coded, cascade).map(Some)
    }
}

/// A lookup for each row is slower to decode than arithmetic, and faster than any other way with strings.
fn weighed(bytes: usize, input: &Input) -> Estimate {
    Estimate::Bytes(if input.ptype().is_some() { bytes + bytes / 32 } else { bytes - bytes / 16 })
}

/// The scheme's estimate without building the dictionary, for an input that is only being sized up.
pub(crate) fn guess(input: &Input, cascade: &mut dyn Cascade) -> Result<Estimate> {
    let Some((distinct, seen)) = few_distinct(input, cascade)? else { return Ok(Estimate::Skip) };
    let values = input.sample()?.values().take(&seen)?.decode_level()?;
    let value_bytes = cascade.estimate(&values, &[])? * distinct / values.len();
    Ok(weighed(input.len() * bits(distinct) / 8 + value_bytes, input))
}

/// The codes of `input`, taken from the estimate if one has just been made.
pub(crate) fn code_or_recall(input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Coded>> {
    let trial = cascade.memory().take().and_then(|memory| Arc::into_inner(memory.downcast::<Trial>().ok()?));
    match trial.filter(|trial| trial.0.ptr_eq(input.values())) {
        Some((_, coded)) => Ok(Some(coded)),
        None => Coded::new(input),
    }
}

pub(crate) fn compress_coded(coded: &Coded, cascade: &mut dyn Cascade) -> Result<Array> {
    let codes = cascade.compress(0, &coded.narrow_codes()?, &[])?;
    Dict::try_new(codes, Dictionary::new(cascade.compress(1, &coded.values, &[])?))
}

/// A dictionary that grows as chunks of a column join it. Its codes are `u16`.
pub(crate) struct Shared {
    pub values: Array,
}

/// A point read may have to fetch this much for a shared dictionary.
const MAX_SHARED_BYTES: usize = 4 << 20;

impl Shared {
    /// A dictionary of the chunk's values, if `u16` codes can reach them all.
    pub fn start(chunk: &Coded) -> Option<Self> {
        (chunk.values.len() <= usize::from(u16::MAX)).then(|| Self { values: chunk.values.clone() })
    }

    /// Adds the chunk's values and gives their codes here; `None` if the chunk is better off on its own.
    pub fn join(&mut self, chunk: &Coded) -> Result<Option<Vec<u16>>> {
        let (dtype, known): (DType, _) = (self.values.dtype().clone(), self.values.len());
        let both = Array::chunked(&dtype, vec![self.values.clone(), chunk.values.clone()])?;
        let input = Input::new(&both)?;
        let Some(Interned { mut codes, rows }) = intern(&input, usize::MAX)? else { return Ok(None) };
        input
            .validity()
            .inspect(|valid| (!*valid).set_indices().for_each(|row| codes[row] = rows.len() as u32));

        let (mut shared_code, mut kept) = (vec![None; rows.len() + 1], (0..known).collect::<Vec<_>>());
        (0..known).rev().for_each(|at| shared_code[codes[at] as usize] = Some(at));
        let mut admit = |at: usize| {
            *shared_code[codes[at] as usize].get_or_insert_with(|| {
                kept.push(at);
                kept.len() - 1
            })
        };
        let mapping: Vec<_> = (known..both.len()).map(&mut admit).collect();

        let (own, bytes) = (chunk.values.len(), chunk.values.nbytes());
        let saved = bytes * (own + known - kept.len()) / own / 2 + 256;
        let widened = chunk.codes.len() * (bits(kept.len()) - bits(own).min(bits(kept.len()))) / 8;
        if saved < widened
            || kept.len() > usize::from(u16::MAX)
            || (kept.len() > known && self.values.nbytes() > MAX_SHARED_BYTES)
        {
            return Ok(None);
        }
        if kept.len() > known {
            self.values = both.take(&kept)?.decode_level()?;
        }
        Ok(Some(mapping.into_iter().map(|code| code as u16).collect()))
    }
}

/// The chunk's codes in a shared dictionary; without a `mapping` they are the same numbers.
pub(crate) fn shared_codes(chunk: &Coded, mapping: Option<&[u16]>) -> Array {
    let codes = chunk.codes.iter();
    match mapping.filter(|mapping| !mapping.iter().zip(0..).all(|(&to, from)| to == from)) {
        Some(mapping) => codes.map(|&code| mapping[code as usize]).collect::<BufferMut<_>>().into(),
        None => vectorized!(codes.map(|&code| code as u16).collect::<BufferMut<_>>()).into(),
    }
}
