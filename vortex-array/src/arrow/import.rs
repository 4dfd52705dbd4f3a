//! From Arrow.

use arrow_array::cast::AsArray;
use arrow_array::{Array as _, ArrayRef, OffsetSizeTrait, make_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, IntervalUnit};

use super::VARIANT_EXTENSION;
use crate::arrays::{Dict, Dictionary, ListView, Plain, Views, Widen};
use crate::{
    Array, Buffer, BufferMut, DType, Kind, MAX_HEAP_BYTES, PType, Registry, Result, Strings, Values, bail,
    both_valid, ensure, err, with_int,
};

impl Array {
    /// The rows of an Arrow array, as the `dtype` that [`super::dtype_of`] gives for its field.
    pub fn from_arrow(registry: &Registry, array: &ArrayRef, dtype: &DType) -> Result<Self> {
        check_nulls(array, dtype, None)?;
        import(registry, array, dtype, None)
    }
}

/// `live` marks the rows that no null parent hides; only those must respect a non-nullable type.
fn import(
    registry: &Registry,
    array: &ArrayRef,
    dtype: &DType,
    live: Option<&BooleanBuffer>,
) -> Result<Array> {
    if let (Kind::Variant, Some(importer)) = (dtype.kind(), registry.importer(VARIANT_EXTENSION)) {
        return importer(registry, array, dtype, live);
    }
    if array.is_empty() && !matches!(array.data_type(), DataType::Dictionary(..))
        || *dtype.kind() == Kind::Null
    {
        return Ok(Array::null(dtype, array.len()));
    }
    let mut validity =
        array.nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| nulls.inner().clone());
    let live = both_valid(live.cloned(), validity.clone());
    if !dtype.is_nullable() {
        validity = None;
    }
    Importer { registry, array, data: array.to_data(), dtype, live }.import(validity)
}

struct Importer<'a> {
    registry: &'a Registry,
    array: &'a ArrayRef,
    data: ArrayData,
    dtype: &'a DType,
    live: Option<BooleanBuffer>,
}

fn check_nulls(array: &ArrayRef, dtype: &DType, live: Option<&BooleanBuffer>) -> Result<()> {
    let nulls = (!dtype.is_nullable() && !matches!(array.data_type(), DataType::Union(..)))
        .then(|| array.logical_nulls());
    let exposed =
        |nulls: NullBuffer| live.map_or(nulls.null_count() > 0, |live| (live & &!nulls.inner()).has_true());
    ensure!(
        !nulls.flatten().is_some_and(exposed),
        Invalid,
        "a field that is declared non-nullable holds nulls"
    );
    Ok(())
}

impl Importer<'_> {
    /// Buffer `index` from the array's first row on, as `count` values of `width` bytes.
    fn buffer(&self, index: usize, width: usize, count: usize) -> Result<Buffer> {
        let start = self.data.offset() * width;
        Buffer::from(self.data.buffers()[index].clone()).slice(start..start + count * width)
    }

    fn ints(&self, index: usize, ptype: PType, count: usize) -> Result<Array> {
        Plain::try_new(&ptype.into(), self.buffer(index, ptype.width(), count)?)
    }

    fn child(&self, array: &ArrayRef, dtype: &DType, live: Option<&BooleanBuffer>) -> Result<Array> {
        check_nulls(array, dtype, live)?;
        import(self.registry, array, dtype, live)
    }

    fn element(&self) -> Result<&DType> {
        self.dtype
            .element()
            .ok_or_else(|| err!(Invalid, "{} cannot hold {}", self.dtype, self.data.data_type()))
    }

    fn import(&self, validity: Option<BooleanBuffer>) -> Result<Array> {
        let (dtype, len) = (self.dtype, self.data.len());
        let values = match self.data.data_type() {
            DataType::Boolean => Array::from_bits(dtype, self.array.as_boolean().values().clone())?,
            DataType::Utf8 | DataType::Binary => {
                let strings = Strings::try_new(self.buffer(0, 4, len + 1)?.load()?, self.heap(1)?)?;
                Array::from_strings(dtype, strings)?
            }
            DataType::LargeUtf8 | DataType::LargeBinary => {
                large_strings(dtype, &self.buffer(0, 8, len + 1)?.load::<u64>()?, &self.heap(1)?)?
            }
            DataType::Utf8View | DataType::BinaryView => {
                let data = self.data.buffers()[1..].iter().cloned().map(Buffer::from).collect();
                return Views::try_new(dtype, self.buffer(0, 16, len)?, data, validity.map(Array::from));
            }
            DataType::FixedSizeBinary(size) => self.fixed_size_binary(*size as usize)?,
            DataType::Interval(IntervalUnit::DayTime | IntervalUnit::MonthDayNano) => self.interval()?,
            DataType::List(_) | DataType::Map(..) => self.list::<i32>(PType::I32)?,
            DataType::LargeList(_) => self.list::<i64>(PType::I64)?,
            DataType::ListView(_) => self.list_view(PType::I32)?,
            DataType::LargeListView(_) => self.list_view(PType::I64)?,
            DataType::FixedSizeList(_, size) => {
                let size = *size as usize;
                let live = self.live.clone().map(|live| NullBuffer::new(live).expand(size).into_inner());
                let elements = self.array.as_fixed_size_list().values().slice(0, len * size);
                self.even_lists(self.child(&elements, self.element()?, live.as_ref())?, size)?
            }
            DataType::Struct(_) => {
                let fields = self.array.as_struct().columns().iter().zip(dtype.children());
                let fields = fields.map(|(field, dtype)| self.child(field, dtype, self.live.as_ref()));
                Array::from_children(dtype, len, fields.collect::<Result<_>>()?, None)?
            }
            DataType::Union(..) => self.union()?,
            DataType::Dictionary(key, _) => return self.dictionary(key, validity),
            DataType::RunEndEncoded(ends, _) => self.runs(ends.data_type())?,
            other => {
                let width =
                    other.primitive_width().ok_or_else(|| err!(Invalid, "{other} cannot be stored"))?;
                let stored = match (width == dtype.width(), width) {
                    (true, _) => dtype.clone(),
                    (_, 4) => PType::I32.into(),
                    (_, 8) => PType::I64.into(),
                    _ => DType::decimal(76, 0)?,
                };
                let values =
                    Plain::try_new(&stored.with_nullable(dtype.is_nullable()), self.buffer(0, width, len)?)?;
                if width == dtype.width() { values } else { Widen::try_new(dtype, values)? }
            }
        };
        values.with_validity(validity)
    }

    fn heap(&self, index: usize) -> Result<Values<u8>> {
        Values::from_arrow(self.data.buffers()[index].clone())
    }

    fn even_lists(&self, elements: Array, size: usize) -> Result<Array> {
        let is_fixed = matches!(self.dtype.storage().kind(), Kind::FixedSizeList(..));
        let offsets = (!is_fixed)
            .then(|| (0..=self.data.len()).map(|row| (row * size) as u64).collect::<Values<_>>().into());
        Array::from_children(self.dtype, self.data.len(), vec![elements], offsets)
    }

    fn fixed_size_binary(&self, size: usize) -> Result<Array> {
        let bytes = self.buffer(0, size, self.data.len())?;
        if self.dtype.element().is_some() {
            return self.even_lists(Plain::try_new(&PType::U8.into(), bytes)?, size);
        }
        let offsets: BufferMut<u64> = (0..=self.data.len()).map(|row| (row * size) as u64).collect();
        large_strings(self.dtype, &offsets, &bytes.load()?)
    }

    fn interval(&self) -> Result<Array> {
        let width = self.dtype.children().map(DType::width).sum();
        let (bytes, mut start) = (self.buffer(0, width, self.data.len())?.load::<u8>()?, 0);
        let parts = self.dtype.children().map(|dtype| {
            start += dtype.width();
            let part = bytes.chunks(width).flat_map(|row| &row[start - dtype.width()..start]);
            Plain::try_new(dtype, part.copied().collect::<BufferMut<u8>>().into())
        });
        Array::from_children(self.dtype, self.data.len(), parts.collect::<Result<_>>()?, None)
    }

    fn list<O: OffsetSizeTrait + crate::Int>(&self, ptype: PType) -> Result<Array> {
        let offsets = self.ints(0, ptype, self.data.len() + 1)?.values::<O>()?;
        let (first, last) = (offsets[0], offsets[self.data.len()]);
        let elements = make_array(self.data.child_data()[0].clone());
        ensure!(
            first <= last && last.index() <= elements.len(),
            Invalid,
            "list offsets lie outside their elements"
        );
        let elements = elements.slice(first.index(), (last - first).index());
        let offsets = if first.index() == 0 {
            offsets
        } else {
            offsets.iter().map(|end| end.wrapping_sub(&first)).collect()
        };
        let elements = self.child(&elements, self.element()?, None)?;
        Array::from_children(self.dtype, self.data.len(), vec![elements], Some(offsets.into()))
    }

    fn list_view(&self, ptype: PType) -> Result<Array> {
        let elements = self.child(&make_array(self.data.child_data()[0].clone()), self.element()?, None)?;
        ListView::try_new(
            self.dtype,
            elements,
            self.ints(0, ptype, self.data.len())?,
            self.ints(1, ptype, self.data.len())?,
        )
    }

    fn union(&self) -> Result<Array> {
        let (union, len) = (self.array.as_union(), self.data.len());
        let mut children = vec![Array::from_slice(union.type_ids())];
        for ((id, _), dtype) in union.fields().iter().zip(self.dtype.children().skip(1)) {
            let chosen = BooleanBuffer::collect_bool(len, |row| union.type_ids()[row] == id);
            let member = import(self.registry, union.child(id), dtype, None)?;
            let rows: Vec<_> =
                (0..len).map(|row| if chosen.value(row) { union.value_offset(row) } else { 0 }).collect();
            children.push(if chosen.has_true() {
                member.take(&rows)?.mask(chosen.into())?
            } else {
                Array::null(dtype, len)
            });
        }
        Array::from_children(self.dtype, len, children, None)
    }

    fn dictionary(&self, key: &DataType, validity: Option<BooleanBuffer>) -> Result<Array> {
        let values = import(self.registry, self.array.as_any_dictionary().values(), self.dtype, None)?;
        let width = key.primitive_width().unwrap_or(1);
        let codes = self.ints(0, PType::ALL[width.ilog2() as usize], self.data.len())?;
        if let (None, Some(live)) = (&validity, &self.live) {
            // Non-nullable, but under a null parent, where a code may be anything.
            let mut codes = codes.ints::<u32>(codes.all())?;
            (!live).set_indices().for_each(|row| codes[row] = 0);
            let values = if values.is_empty() { Array::null(self.dtype, 1) } else { values };
            return Dict::try_new(codes.into(), Dictionary::pinned(values));
        }
        Dict::try_new(codes.with_validity(validity)?, Dictionary::pinned(values))
    }

    fn runs(&self, ends: &DataType) -> Result<Array> {
        let [stored, values] = self.data.child_data() else {
            bail!(Invalid, "a run-end array without its two children")
        };
        let ptype = PType::ALL[ends.primitive_width().unwrap_or(1).ilog2() as usize];
        let (mut rows, first) = (BufferMut::try_scratch(self.data.len())?, self.data.offset());
        rows.truncate(0);
        with_int!(ptype, T => for (run, end) in stored.buffer::<T>(0)[..stored.len()].iter().enumerate() {
            let end = crate::Int::index(*end).saturating_sub(first).min(self.data.len());
            rows.extend(std::iter::repeat_n(run, end.saturating_sub(rows.len())));
        });
        ensure!(rows.len() == self.data.len(), Invalid, "the runs of a run-end array stop short");
        import(self.registry, &make_array(values.clone()), self.dtype, None)?.take_shared(&rows.freeze())
    }
}

/// Strings under 64-bit offsets, in pieces that 32-bit ones can hold.
fn large_strings(dtype: &DType, offsets: &[u64], heap: &Values<u8>) -> Result<Array> {
    let (rows, first, last) = (offsets.len() - 1, offsets[0], offsets[offsets.len() - 1]);
    ensure!(first <= last && last <= heap.len() as u64, Invalid, "string offsets lie outside their bytes");
    if last - first > MAX_HEAP_BYTES as u64 {
        ensure!(rows > 1, TooLarge, "a value of {} bytes passes the limit of 2 GiB", last - first);
        let halves =
            [&offsets[..=rows / 2], &offsets[rows / 2..]].map(|half| large_strings(dtype, half, heap));
        return Array::chunked(dtype, halves.into_iter().collect::<Result<_>>()?);
    }
    let offsets = crate::vectorized!(
        offsets.iter().map(|end| end.wrapping_sub(first) as u32).collect::<BufferMut<_>>()
    );
    Array::from_strings(dtype, Strings::try_new(offsets.freeze(), heap.slice(first as usize..last as usize))?)
}
