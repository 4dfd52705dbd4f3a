//! Codes into an array of values.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::look_up::{StringTable, gather};
use super::{Chunked, Masked, Slice, Take};
use crate::efficiency::{Content, Kept, Parts, Reach, Tally};
use crate::scheme::cached;
use crate::simd::{append_bits, largest};
use crate::wire::Varints;
use crate::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Encoding, Op, Out, Physical, Predicate, Result, Rows,
    Wire, WireNode, bit_builder, both_valid, ensure, uniform_bits, with_width,
};

/// Children: the codes and the values. A row is null if its code or its value is.
#[derive(Debug)]
pub struct Dict {
    dictionary: Arc<Dictionary>,
}

/// The values of dictionary arrays, decoded once for all that share them.
#[derive(Debug)]
pub struct Dictionary {
    values: Array,
    is_pinned: bool,
    decoded: OnceLock<Array>,
    strings: OnceLock<StringTable>,
}

impl Dictionary {
    /// A dictionary that is only a way to store a column.
    pub fn new(values: Array) -> Arc<Self> {
        Self::build(values, false)
    }

    /// A dictionary whose order and unused values mean something, as Arrow's may; the compressor keeps it.
    pub fn pinned(values: Array) -> Arc<Self> {
        Self::build(values, true)
    }

    fn build(values: Array, is_pinned: bool) -> Arc<Self> {
        Arc::new(Self { values, is_pinned, decoded: OnceLock::new(), strings: OnceLock::new() })
    }

    /// The values.
    pub fn values(&self) -> &Array {
        &self.values
    }

    /// Whether the editions' oldest reader can look codes up in values of this type.
    pub fn is_readable(dtype: &crate::DType, editions: &Editions) -> bool {
        match dtype.kind() {
            crate::Kind::Decimal(..) if dtype.is_nullable() => editions.oldest_reader() > 36,
            _ => dtype.physical() != Physical::Nested || editions.oldest_reader() >= 84,
        }
    }

    /// `values` in a form that the editions' oldest reader takes: old ones fail on null codes into some encodings.
    pub fn readable_values(values: &Array, editions: &Editions) -> Result<Array> {
        match editions.oldest_reader() < 54 && values.dtype().is_nullable() {
            true => values.canonical(),
            false => Ok(values.clone()),
        }
    }

    /// Whether it was made by [`Self::pinned`].
    pub fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    /// The values, decoded one level.
    pub fn decoded(&self) -> Result<&Array> {
        cached(&self.decoded, || self.values.decode_level())
    }

    /// Whether both hold the same values in the same order.
    pub fn same_as(&self, other: &Self) -> Result<bool> {
        Ok(self.values.ptr_eq(&other.values) || self.values.same_rows(&other.values)?)
    }

    /// Whether to decode every value for the sake of this many rows. The bound also caps what a file can make us hold.
    fn is_worth_decoding(&self, rows: usize) -> bool {
        self.decoded.get().is_some()
            || self.values.len() <= rows.min(4096) * if rows < 1024 { 4 } else { 256 }
    }
}

fn gather_fixed<T: Pod>(values: &Array, codes: &[u32], out: Out) -> Result<()> {
    gather(values.bare().buffer(0).typed::<T>(0..values.len())?, codes, out.fixed()?);
    Ok(())
}

impl Dict {
    /// Codes are integers, and are checked as they are used. The type is the values', nullable if the codes are.
    pub fn try_new(codes: Array, dictionary: Arc<Dictionary>) -> Result<Array> {
        let values = dictionary.values.clone();
        codes.dtype().int_ptype()?;
        ensure!(u32::try_from(values.len()).is_ok(), TooLarge, "a dictionary of {} values", values.len());
        let dtype = values.dtype().with_nullable(values.dtype().is_nullable() || codes.dtype().is_nullable());
        Ok(Array::new(Self { dictionary }, dtype, codes.len(), vec![codes, values], vec![]))
    }

    /// The codes at `rows`, all within the values unless there are none.
    fn codes(this: &Array, rows: Rows) -> Result<BufferMut<u32>> {
        let (stored, count) = (this.child(0), this.child(1).len() as u32);
        let mut codes = stored.ints::<u32>(rows)?;
        if largest(&codes) >= count {
            let validity = stored.validity(rows)?;
            for (row, code) in codes.iter_mut().enumerate().filter(|(_, code)| **code >= count) {
                let is_null = validity.as_ref().is_some_and(|valid| !valid.value(row));
                ensure!(is_null, Corrupt, "code {code} is outside a dictionary of {count} values");
                *code = 0;
            }
        }
        Ok(codes)
    }

    /// Asks a question of the values, and gives each row its value's answer; `None` stands for all set.
    fn look_up(
        &self,
        this: &Array,
        rows: Rows,
        ask: impl Fn(&Array, Rows) -> Result<Option<BooleanBuffer>>,
    ) -> Result<Option<BooleanBuffer>> {
        let values = self.dictionary.decoded.get().unwrap_or(this.child(1));
        if values.len() > 16 * rows.len() {
            return ask(values, Rows::Indices(&as_indices(&Self::codes(this, rows)?)));
        }
        let Some(answers) = ask(values, values.all())? else { return Ok(None) };
        for (wanted, inverted) in [(answers.clone(), false), (!&answers, true)] {
            let mut runs = wanted.set_slices();
            let passed = match (runs.next(), runs.next()) {
                (None, _) => uniform_bits(false, rows.len()),
                (Some((first, end)), None) => {
                    this.child(0).test(&Predicate::Int(first as i128, end as i128 - 1), rows)?
                }
                _ => continue,
            };
            return Ok(Some(if inverted { !&passed } else { passed }));
        }
        let (answers, mut bits) = (answers.iter().collect::<Vec<_>>(), bit_builder(rows.len())?);
        for block in rows.blocks() {
            append_bits(&Self::codes(this, rows.part(block))?, &mut bits, |code| answers[code as usize]);
        }
        Ok(Some(bits.build()))
    }
}

fn as_indices(codes: &[u32]) -> BufferMut<usize> {
    codes.iter().map(|&code| code as usize).collect()
}

/// The codes that occur, ascending. Each code becomes its position among them.
fn renumber(codes: &mut [u32], count: usize) -> BufferMut<usize> {
    if count > 16 * codes.len() {
        let mut used = as_indices(codes).to_vec();
        used.sort_unstable();
        used.dedup();
        codes
            .iter_mut()
            .for_each(|code| *code = used.partition_point(|&other| other < *code as usize) as u32);
        return used[..].into();
    }
    let mut positions = BufferMut::filled(0u32, count);
    codes.iter().for_each(|&code| positions[code as usize] = 1);
    let used: BufferMut<usize> = (0..count).filter(|&code| positions[code] == 1).collect();
    used.iter().zip(0..).for_each(|(&code, position)| positions[code] = position);
    codes.iter_mut().for_each(|code| *code = positions[*code as usize]);
    used
}

impl Encoding for Dict {
    fn name(&self) -> &'static str {
        "dict"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        let (codes, dictionary, physical) =
            (Self::codes(this, rows)?, &self.dictionary, this.dtype().physical());
        if dictionary.values.is_empty() {
            return Array::null(this.dtype(), rows.len()).decode(Rows::Range(0, rows.len()), out);
        }
        match physical {
            Physical::Fixed(width) if dictionary.is_worth_decoding(rows.len()) => {
                with_width!(width, T => gather_fixed::<T>(dictionary.decoded()?, &codes, out))
            }
            Physical::Bytes if dictionary.is_worth_decoding(rows.len()) => {
                let table = || Ok(StringTable::new(dictionary.decoded()?.strings()?));
                cached(&dictionary.strings, table)?.append(&codes, out.bytes()?)
            }
            _ => dictionary.values.decode(Rows::Indices(&as_indices(&codes)), out),
        }
    }

    fn validity(&self, this: &Array, rows: Rows) -> Result<Option<BooleanBuffer>> {
        let has_null_values = this.child(1).dtype().is_nullable();
        let of_values = if has_null_values { self.look_up(this, rows, Array::validity)? } else { None };
        Ok(both_valid(this.child(0).validity(rows)?, of_values))
    }

    fn test(&self, this: &Array, predicate: &Predicate, rows: Rows) -> Result<Option<BooleanBuffer>> {
        self.look_up(this, rows, |values, rows| values.test(predicate, rows).map(Some))
    }

    fn write(&self, this: &Array, editions: &Editions) -> Result<Option<Wire>> {
        if !Dictionary::is_readable(this.dtype(), editions) {
            return Ok(None);
        }
        let mut values = Dictionary::readable_values(this.child(1), editions)?;
        let mut codes = this.child(0).clone();
        let mut fields = vec![(1, values.len() as u64), (2, codes.dtype().int_ptype()? as u64)];
        if this.dtype().is_nullable() {
            values = values.nullable();
            // Old readers take the codes to be as nullable as the array.
            if editions.oldest_reader() < 54 {
                codes = codes.nullable();
            }
        }
        // Saying so even when the type does keeps the form valid under a parent that changes the nullability.
        if editions.oldest_reader() >= 54 {
            fields.push((3, codes.dtype().is_nullable().into()));
        }
        Ok(Some(Wire::new("vortex.dict").varints(&fields).children(&[codes, values])))
    }

    fn push(&self, this: &Array, op: &Op) -> Result<Option<Array>> {
        match op {
            Op::Map(function) => {
                Self::try_new(this.child(0).clone(), Dictionary::new(function(this.child(1))?))
            }
            _ => Self::try_new(this.child(0).apply(op)?, self.dictionary.clone()),
        }
        .map(Some)
    }

    fn work(&self, this: &Array, rows: &Reach, tally: &mut Tally) -> Result<Content> {
        let (dictionary, count, physical) = (&*self.dictionary, rows.len(), this.dtype().physical());
        let values = dictionary.decoded.get().unwrap_or(&dictionary.values);
        let mut content = tally.visit(this.child(0), rows)?;
        if values.is_empty() {
            return Ok(content);
        }
        let sample = || {
            let sample = Tally::sample(this.child(0), this.len(), rows)?;
            Ok::<_, crate::Error>(as_indices(&Self::codes(this, Rows::Indices(&sample))?).to_vec())
        };
        if matches!(physical, Physical::Bytes | Physical::Nested) {
            // Values count as often as they occur, which only the codes tell.
            let picked = Reach::from(sample()?);
            content = content + tally.content(values, &picked)?.scaled(picked.len(), count);
            if !tally.is_counting() {
                return Ok(content);
            }
        }
        let is_whole = match physical {
            Physical::Bits | Physical::Nested => false,
            _ if values.is_plain() => values.len() <= count,
            _ => dictionary.is_worth_decoding(count),
        };
        let of_values = match is_whole {
            true => tally.visit_shared(dictionary, values)?,
            false if values.is_plain() && physical != Physical::Bytes => {
                tally.visit(values, &Reach::anywhere(count, values.len()))?
            }
            false => tally.visit(values, &Reach::like(sample()?, count))?,
        };
        Ok(content + Content { bytes: 0.0, ..of_values })
    }

    fn keeps(&self, this: &Array, kept: &mut Kept) {
        kept.children(this);
        self.dictionary.decoded.get().inspect(|decoded| kept.array(decoded));
        self.dictionary.strings.get().inspect(|table| kept.bytes(*table, table.own_bytes()));
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        let (stored, values) = (this.child(0).slice(rows.clone())?, this.child(1));
        if values.is_empty() {
            return Ok(Some(Array::null(this.dtype(), rows.len())));
        }
        let mut codes = Self::codes(this, rows.into())?;
        let used = renumber(&mut codes, values.len());
        let (codes, values) = match used.len() == values.len() {
            true => (stored, values.clone()),
            false => {
                let codes = Array::from(codes).narrowed()?.with_validity(stored.validity(stored.all())?)?;
                (
                    if stored.dtype().is_nullable() { codes.nullable() } else { codes },
                    values.take(&used)?.decode_level()?,
                )
            }
        };
        let dictionary = Dictionary::build(parts.child(&values)?, self.dictionary.is_pinned);
        let rebuilt = Self::try_new(parts.child(&codes)?, dictionary.clone())?;
        // Its figures should show what its first read will cache.
        if !dictionary.is_pinned
            && this.dtype().physical() != Physical::Nested
            && dictionary.is_worth_decoding(rebuilt.len())
        {
            dictionary.decoded()?;
            rebuilt.slice(0..1)?.decode_level()?;
        }
        Ok(Some(rebuilt))
    }
}

impl Array {
    /// The codes and the dictionary, if every row comes from one. Codes carry the nulls of any mask above them.
    pub fn as_dictionary(&self) -> Result<Option<(Self, Arc<Dictionary>)>> {
        if let Some(dict) = self.downcast::<Dict>() {
            return Ok(Some((self.child(0).clone(), dict.dictionary.clone())));
        }
        let sources = match self.downcast::<Chunked>() {
            Some(_) => self.children(),
            None if self.downcast::<Masked>().is_some() => &self.children()[..1],
            None if self.downcast::<Slice>().is_some() || self.downcast::<Take>().is_some() => {
                self.children()
            }
            None => return Ok(None),
        };
        let (mut found, mut all_codes) = (None::<Arc<Dictionary>>, Vec::new());
        for source in sources {
            let Some((codes, dictionary)) = source.as_dictionary()? else { return Ok(None) };
            if !found.get_or_insert_with(|| dictionary.clone()).same_as(&dictionary)? {
                return Ok(None);
            }
            all_codes.push(codes);
        }
        if all_codes.iter().any(|codes| codes.dtype() != all_codes[0].dtype()) {
            let widen = |codes: &Self| Ok(codes.cast_ints(crate::PType::U32)?.nullable());
            all_codes = all_codes.iter().map(widen).collect::<Result<_>>()?;
        }
        // The node asks for its sources in order, and is rebuilt over their codes.
        let next = std::cell::RefCell::new(all_codes.into_iter());
        let codes = self.map_beneath(&|_| {
            next.borrow_mut().next().ok_or_else(|| crate::err!(Invalid, "too few codes"))
        })?;
        Ok(codes.zip(found))
    }
}

pub(super) fn read(node: &WireNode) -> Result<Array> {
    let meta = Varints::parse(node.metadata())?;
    node.expect_children(2)?;
    let nullable_codes = meta.find(3).map_or(node.dtype().is_nullable(), |flag| flag != 0);
    let codes = node.child(0, &DType::from(meta.ptype(2)?).with_nullable(nullable_codes), node.len())?;
    Dict::try_new(codes, Dictionary::new(node.child(1, node.dtype(), meta.size(1)?)?))
}
