//! To Arrow.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, StructArray, UnionArray, make_array};
use arrow_buffer::{Buffer as ArrowBuffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{DataType, IntervalUnit, UnionFields, UnionMode};

use crate::arrays::{Dict, Dictionary};
use crate::{
    Array, BooleanBuffer, BufferMut, DType, Editions, Int, Kind, Nested, PType, Physical, Result, Strings,
    Values, Wide, bail, ensure, err, set_rows, vectorized, with_int, with_width,
};

impl Array {
    /// The rows as an Arrow array of the type that [`super::field_of`] gives.
    pub fn to_arrow(&self) -> Result<ArrayRef> {
        self.to_arrow_as(super::field_of("", self.dtype()).data_type())
    }

    /// The rows as an Arrow array of `target`, a type that [`super::dtype_of`] maps to this array's.
    pub fn to_arrow_as(&self, target: &DataType) -> Result<ArrayRef> {
        match target {
            DataType::Null => return Ok(Arc::new(NullArray::new(self.len()))),
            DataType::Dictionary(key, values) => return self.export_dictionary(target, key, values),
            DataType::RunEndEncoded(ends, values) => {
                return self.export_runs(target, ends.data_type(), values.data_type());
            }
            DataType::Union(members, mode) => return self.export_union(members, *mode),
            _ => {}
        }
        let nulls = self.validity(self.all())?.map(NullBuffer::new);
        let data = ArrayData::builder(target.clone()).len(self.len()).nulls(nulls.clone());
        let data = match (target, self.dtype().physical()) {
            (DataType::Boolean, Physical::Bits) => {
                return Ok(Arc::new(arrow_array::BooleanArray::new(self.bits(self.all())?, nulls)));
            }
            (DataType::FixedSizeBinary(size), _) => data.add_buffer(self.export_fixed_size_binary(*size as usize, &nulls)?),
            (_, Physical::Bytes) => return self.export_strings(target, data),
            (DataType::Struct(fields), Physical::Nested) => {
                let children = self.nested()?.children;
                let children = children.iter().zip(fields).map(|(child, field)| child.to_arrow_as(field.data_type()));
                let children = children.collect::<Result<_>>()?;
                return Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), children, nulls, self.len())?));
            }
            (DataType::Interval(IntervalUnit::DayTime | IntervalUnit::MonthDayNano), Physical::Nested) => {
                data.add_buffer(self.export_interval()?)
            }
            (_, Physical::Nested) => self.export_list(target, data)?,
            (_, Physical::Fixed(width)) => data.add_buffer(match target.primitive_width() {
                Some(wanted) if wanted == width => with_width!(width, T => self.values::<T>()?.into_arrow()),
                Some(wanted) if width == 16 => {
                    let digits = self.values::<i128>()?;
                    let digits = digits.iter().map(|&digits| -> Wide { [digits as u128, (digits >> 127) as u128] });
                    with_width!(wanted, T => digits.map(|bits| bytemuck::cast_slice::<u128, T>(&bits)[0]).collect::<Values<T>>().into_arrow())
                }
                _ => return Err(self.mismatch(target)),
            }),
            _ => return Err(self.mismatch(target)),
        };
        Ok(make_array(data.build()?))
    }

    fn mismatch(&self, target: &DataType) -> crate::Error {
        err!(Invalid, "values of type {} cannot become Arrow's {target}", self.dtype())
    }

    fn export_strings(&self, target: &DataType, data: ArrayDataBuilder) -> Result<ArrayRef> {
        let wants_text = matches!(target, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
        let checked = |strings: Strings| {
            if strings.is_text() || !wants_text { Ok(strings) } else { Err(self.mismatch(target)) }
        };
        let buffers = match target {
            DataType::Utf8 | DataType::Binary | DataType::LargeUtf8 | DataType::LargeBinary => {
                let strings = checked(self.strings()?)?;
                let is_large = matches!(target, DataType::LargeUtf8 | DataType::LargeBinary);
                vec![export_offsets(strings.offsets(), is_large), strings.heap().clone().into_arrow()]
            }
            DataType::Utf8View | DataType::BinaryView => match self.as_dictionary()? {
                Some((codes, dictionary)) if self.may_share_heap(&dictionary)? => {
                    let strings = checked(dictionary.decoded()?.strings()?)?;
                    let table =
                        Dictionary::new(Array::from_values(&DType::decimal(38, 0)?, views(&strings))?);
                    vec![
                        Dict::try_new(codes, table)?.values::<u128>()?.into_arrow(),
                        strings.heap().clone().into_arrow(),
                    ]
                }
                _ => {
                    let strings = checked(self.strings()?)?;
                    vec![views(&strings).into_arrow(), strings.heap().clone().into_arrow()]
                }
            },
            _ => return Err(self.mismatch(target)),
        };
        // SAFETY: `Strings` guarantees one ascending offset within its heap of under 2 GiB for each row and one
        // more, `checked` that text is UTF-8, and `views` derives from such offsets.
        Ok(make_array(unsafe { data.buffers(buffers).build_unchecked() }))
    }

    /// Whether views may point into the dictionary's own heap: only if that keeps little alive beyond the rows.
    fn may_share_heap(&self, dictionary: &Dictionary) -> Result<bool> {
        if dictionary.values().len() > self.len() {
            return Ok(false);
        }
        let held = dictionary.decoded()?.footprint()?.retained;
        Ok(held <= (size_of::<u128>() * self.len()) as u64
            || held <= self.footprint()?.canonical.saturating_mul(2))
    }

    fn export_fixed_size_binary(&self, size: usize, nulls: &Option<NullBuffer>) -> Result<ArrowBuffer> {
        if let Kind::FixedSizeList(..) = self.dtype().storage().kind() {
            return Ok(self.nested()?.children[0].values::<u8>()?.into_arrow());
        }
        let (strings, mut bytes) =
            (self.strings()?, BufferMut::<u8>::try_scratch(self.len().saturating_mul(size))?);
        for (row, value) in strings.iter().enumerate() {
            let slot = &mut bytes[row * size..][..size];
            match value.len() == size {
                true => slot.copy_from_slice(value),
                false if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => slot.fill(0),
                false => bail!(Corrupt, "a value of {} bytes in a column of {size}", value.len()),
            }
        }
        Ok(bytes.freeze().into_arrow())
    }

    fn export_interval(&self) -> Result<ArrowBuffer> {
        let width: usize = self.dtype().children().map(DType::width).sum();
        let (mut bytes, mut start) = (BufferMut::<u8>::try_scratch(self.len() * width)?, 0);
        for part in self.nested()?.children {
            let (size, values) = (part.dtype().width(), part.ints::<i64>(part.all())?);
            for (row, value) in bytes.chunks_mut(width).zip(values.iter()) {
                row[start..start + size].copy_from_slice(&value.to_le_bytes()[..size]);
            }
            start += size;
        }
        Ok(bytes.freeze().into_arrow())
    }

    fn export_list(&self, target: &DataType, data: ArrayDataBuilder) -> Result<ArrayDataBuilder> {
        let Nested { mut children, offsets } = self.nested()?;
        let is_large = matches!(target, DataType::LargeList(_) | DataType::LargeListView(_));
        let (element, buffers) = match (target, offsets) {
            (DataType::FixedSizeList(element, _), None) => (element, vec![]),
            (DataType::FixedSizeList(element, size), Some(offsets)) => {
                // Stored as lists, for an edition without the type. A null row may have lost its elements.
                let (size, filler) = (*size as usize, children[0].len());
                let padded = Array::chunked(
                    children[0].dtype(),
                    vec![children[0].clone(), Array::null(children[0].dtype(), 1)],
                )?;
                let mut rows = BufferMut::try_scratch(self.len().saturating_mul(size))?;
                for (at, row) in rows.iter_mut().enumerate() {
                    let index = offsets[at / size] as usize + at % size;
                    *row = if index < offsets[at / size + 1] as usize { index } else { filler };
                }
                children[0] = padded.take_shared(&rows.freeze())?;
                (element, vec![])
            }
            (
                DataType::List(element) | DataType::LargeList(element) | DataType::Map(element, _),
                Some(offsets),
            ) => (element, vec![export_offsets(&offsets, is_large)]),
            (DataType::ListView(element) | DataType::LargeListView(element), Some(offsets)) => {
                let sizes = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
                (
                    element,
                    vec![
                        export_offsets(&offsets.slice(0..self.len()), is_large),
                        export_offsets(&sizes, is_large),
                    ],
                )
            }
            _ => return Err(self.mismatch(target)),
        };
        Ok(data.buffers(buffers).add_child_data(children[0].to_arrow_as(element.data_type())?.to_data()))
    }

    fn export_union(&self, members: &UnionFields, mode: UnionMode) -> Result<ArrayRef> {
        let children = self.nested()?.children;
        let Some((ids, stored)) = children.split_first() else {
            bail!(Corrupt, "a union without its type IDs")
        };
        let mut ids = ids.ints::<i8>(ids.all())?.to_vec();
        // Under a null parent the ID is arbitrary, but Arrow wants a declared one.
        let (declared, first) = (
            |id| members.iter().any(|member| member.0 == id),
            members.iter().next().map_or(0, |member| member.0),
        );
        ids.iter_mut().filter(|id| !declared(**id)).for_each(|id| *id = first);
        let (mut offsets, mut exported) = (vec![0; ids.len()], Vec::new());
        for ((id, member), mut stored) in members.iter().zip(stored.iter().cloned()) {
            if mode == UnionMode::Dense {
                let chosen = BooleanBuffer::collect_bool(ids.len(), |row| ids[row] == id);
                chosen.set_indices().zip(0..).for_each(|(row, offset)| offsets[row] = offset);
                stored = stored.filter(&chosen)?;
            }
            exported.push(stored.to_arrow_as(member.data_type())?);
        }
        let offsets = (mode == UnionMode::Dense).then(|| offsets.into());
        Ok(Arc::new(UnionArray::try_new(members.clone(), ids.into(), offsets, exported)?))
    }

    fn export_runs(&self, target: &DataType, ends: &DataType, values: &DataType) -> Result<ArrayRef> {
        let plain = self.decode_level()?;
        let mut starts = plain.changes()?;
        if let Some(valid) = plain.validity(plain.all())? {
            starts = &(&starts & &valid) | &Array::from(valid).changes()?;
        }
        let starts: Vec<usize> = (0..self.len().min(1)).chain(set_rows(&starts).iter().copied()).collect();
        let run_ends = starts.iter().skip(1).copied().chain((!self.is_empty()).then_some(self.len()));
        let run_ends = export_positions(
            &run_ends.map(|end| end as u64).collect::<Values<_>>().into(),
            ends,
            self.len(),
        )?;
        let children = vec![run_ends.build()?, plain.take(&starts)?.to_arrow_as(values)?.to_data()];
        Ok(make_array(ArrayData::builder(target.clone()).len(self.len()).child_data(children).build()?))
    }

    fn export_dictionary(
        &self,
        target: &DataType,
        key: &DataType,
        value_type: &DataType,
    ) -> Result<ArrayRef> {
        let (codes, values) = match self.as_dictionary()? {
            Some((codes, dictionary)) => (codes, dictionary.decoded()?.clone()),
            None => self.distinct_in_order()?,
        };
        let keys = export_positions(&codes, key, values.len().saturating_sub(1))?.data_type(target.clone());
        Ok(make_array(keys.add_child_data(values.to_arrow_as(value_type)?.to_data()).build()?))
    }

    /// Codes and values for rows that do not come from one dictionary.
    fn distinct_in_order(&self) -> Result<(Self, Self)> {
        let (plain, editions): (_, Editions) =
            (self.canonical()?, crate::Registry::default().all_editions()?);
        let (mut seen, mut firsts, mut codes) =
            (HashMap::new(), Vec::new(), BufferMut::with_capacity(self.len()));
        for row in 0..self.len() {
            let value = plain.scalar_at(row)?;
            let mut first_seen = || {
                firsts.push(row);
                firsts.len() as u32 - 1
            };
            let key = (!value.is_null()).then(|| value.to_wire(self.dtype(), &editions));
            codes.push(key.map_or(0, |key| *seen.entry(key).or_insert_with(&mut first_seen)));
        }
        Ok((Self::from(codes).with_validity(plain.validity(plain.all())?)?, plain.take(&firsts)?))
    }
}

/// Integers of at most `largest`, as Arrow's integer type `target`.
fn export_positions(positions: &Array, target: &DataType, largest: usize) -> Result<ArrayDataBuilder> {
    let ptype = PType::ALL[target.primitive_width().unwrap_or(1).min(8).ilog2() as usize];
    let ptype = if target.is_signed_integer() { ptype.signed() } else { ptype };
    ensure!(largest as i128 <= ptype.bounds().1, TooLarge, "position {largest} does not fit {target}");
    let buffer =
        with_int!(ptype.unsigned(), T => positions.ints::<T>(positions.all())?.freeze().into_arrow());
    let nulls = positions.validity(positions.all())?.map(NullBuffer::new);
    Ok(ArrayData::builder(target.clone()).len(positions.len()).nulls(nulls).add_buffer(buffer))
}

fn export_offsets(offsets: &Values<u32>, is_large: bool) -> ArrowBuffer {
    match is_large {
        true => vectorized!(offsets.iter().map(|offset| offset.cast::<u64>()).collect::<BufferMut<_>>())
            .freeze()
            .into_arrow(),
        false => offsets.clone().into_arrow(),
    }
}

/// Arrow's views of the strings, the long ones pointing into the heap as buffer zero.
fn views(strings: &Strings) -> Values<u128> {
    let heap = &**strings.heap();
    let view = |ends: &[u32]| {
        let (start, len) = (ends[0] as usize, ends[1] - ends[0]);
        let word = heap[start..].first_chunk().copied();
        let word =
            word.unwrap_or_else(|| std::array::from_fn(|at| heap.get(start + at).map_or(0, |&byte| byte)));
        let kept = u128::from_le_bytes(word) & INLINE_MASKS[if len <= 12 { len as usize } else { 4 }];
        u128::from(len) | kept << 32 | u128::from(if len <= 12 { 0 } else { ends[0] }) << 96
    };
    strings.offsets().windows(2).map(view).collect()
}

/// The first 0 to 12 bytes of a word.
const INLINE_MASKS: [u128; 13] = {
    let (mut masks, mut len) = ([0; 13], 0);
    while len < 13 {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};
