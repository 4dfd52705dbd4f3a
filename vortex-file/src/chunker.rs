//! Regrouping record batches of any size into the chunks that a file stores.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, RecordBatch, make_array};
use arrow_schema::{DataType, FieldRef};

use crate::zones::ZONE_ROWS;

/// The most rows in a chunk.
pub(crate) const CHUNK_ROWS: usize = 16 * ZONE_ROWS;
/// The most plain bytes in a chunk, over all its columns, unless one row is larger.
pub(crate) const CHUNK_BYTES: usize = 48 << 20;

/// One thread compresses all the elements of a chunk of lists, so such a column may fill only a part of a chunk.
const NESTED_WEIGHT: usize = 4;

/// The rows of one chunk.
#[derive(Default)]
pub(crate) struct Rows {
    pub batches: Vec<RecordBatch>,
    pub len: usize,
    /// The plain bytes of each column.
    pub column_bytes: Vec<usize>,
}

impl Rows {
    pub fn bytes(&self) -> usize {
        self.column_bytes.iter().sum()
    }

    /// The bytes of each column, with those of the first `len` rows of `batch`.
    fn with(&self, batch: &RecordBatch, len: usize) -> Vec<usize> {
        let held = self.column_bytes.iter().chain(std::iter::repeat(&0));
        batch
            .columns()
            .iter()
            .zip(held)
            .map(|(column, held)| held + plain_bytes(&column.slice(0, len)))
            .collect()
    }
}

/// What columns of these sizes count against [`CHUNK_BYTES`].
fn load(batch: &RecordBatch, column_bytes: &[usize]) -> usize {
    let nested =
        batch.columns().iter().zip(column_bytes).filter(|(column, _)| column.data_type().is_nested());
    nested.map(|(_, bytes)| bytes.saturating_mul(NESTED_WEIGHT)).fold(column_bytes.iter().sum(), usize::max)
}

#[derive(Default)]
pub(crate) struct Chunker {
    open: Rows,
}

impl Chunker {
    /// Takes rows from the start of `batch`, and returns a chunk if that filled one.
    pub fn take(&mut self, batch: &mut RecordBatch) -> Option<Rows> {
        let open = &mut self.open;
        if open
            .batches
            .last()
            .is_some_and(|last| !last.columns().iter().zip(batch.columns()).all(same_dictionaries))
        {
            return self.finish();
        }
        let mut len = batch.num_rows().min(CHUNK_ROWS - open.len);
        let (wanted, held, mut bytes) = (len, load(batch, &open.column_bytes), open.with(batch, len));
        while load(batch, &bytes) > CHUNK_BYTES && open.len + len > 1 && len > 0 {
            let added = load(batch, &bytes) - held;
            let fits = open.len + (len * CHUNK_BYTES.saturating_sub(held) / added.max(1)).min(len - 1);
            // Whole zones, or else whole blocks, leave no padding.
            let unit =
                [ZONE_ROWS, 1024].into_iter().find(|unit| fits / unit * unit >= open.len.max(1)).unwrap_or(1);
            len = (fits / unit * unit).max(1) - open.len.min(fits.max(1));
            bytes = open.with(batch, len);
        }
        open.batches.extend((len > 0).then(|| batch.slice(0, len)));
        (open.len, open.column_bytes) = (open.len + len, bytes);
        *batch = batch.slice(len, batch.num_rows() - len);
        if len < wanted || open.len == CHUNK_ROWS { self.finish() } else { None }
    }

    /// The rows taken since the last chunk, if there are any.
    pub fn finish(&mut self) -> Option<Rows> {
        Some(std::mem::take(&mut self.open)).filter(|rows| rows.len > 0)
    }
}

pub(crate) fn has_dictionary(data_type: &DataType) -> bool {
    use DataType::*;
    let within = |field: &FieldRef| has_dictionary(field.data_type());
    match data_type {
        Dictionary(..) => true,
        Struct(fields) => fields.iter().any(within),
        Union(members, _) => members.iter().any(|(_, member)| within(member)),
        List(child) | LargeList(child) | ListView(child) | LargeListView(child) => within(child),
        FixedSizeList(child, _) | Map(child, _) | RunEndEncoded(_, child) => within(child),
        _ => false,
    }
}

/// A chunk has one dictionary for each dictionary column, so that its order comes back.
fn same_dictionaries((a, b): (&ArrayRef, &ArrayRef)) -> bool {
    if !has_dictionary(a.data_type()) {
        return true;
    }
    let (a, b) = (a.to_data(), b.to_data());
    let mut children = a.child_data().iter().zip(b.child_data());
    match a.data_type() {
        DataType::Dictionary(..) => children.all(|(a, b)| a.ptr_eq(b) || a == b),
        _ => children.all(|(a, b)| same_dictionaries((&make_array(a.clone()), &make_array(b.clone())))),
    }
}

/// About the bytes of the rows once they are decoded; buffers that they merely share do not count.
fn plain_bytes(array: &ArrayRef) -> usize {
    fn span<O: OffsetSizeTrait>(offsets: &[O]) -> (usize, usize) {
        let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
        (first, last.saturating_sub(first))
    }
    let len = array.len();
    let within = |values: &ArrayRef, (start, count): (usize, usize)| {
        let start = start.min(values.len());
        4 * len + plain_bytes(&values.slice(start, count.min(values.len() - start)))
    };
    let spread = |values: &ArrayRef, count: usize| {
        let sample = values.slice(0, values.len().min(1024));
        4 * len + count.saturating_mul(plain_bytes(&sample) / sample.len().max(1))
    };
    let views = |views: &[u128], data: &[_]| {
        let held = data.iter().map(arrow_buffer::Buffer::len).sum::<usize>();
        // Few views can stand for many bytes, but a sample tells when they do.
        let sampled = views.iter().step_by(61).map(|&view| view as u32 as usize).sum::<usize>() * 61;
        16 * len
            + if held.max(sampled) < CHUNK_BYTES / 4 {
                sampled
            } else {
                views.iter().map(|&view| view as u32 as usize).sum()
            }
    };
    match array.data_type() {
        DataType::Utf8 => 4 * len + span(array.as_string::<i32>().offsets()).1,
        DataType::LargeUtf8 => 4 * len + span(array.as_string::<i64>().offsets()).1,
        DataType::Binary => 4 * len + span(array.as_binary::<i32>().offsets()).1,
        DataType::LargeBinary => 4 * len + span(array.as_binary::<i64>().offsets()).1,
        DataType::Utf8View => views(array.as_string_view().views(), array.as_string_view().data_buffers()),
        DataType::BinaryView => views(array.as_binary_view().views(), array.as_binary_view().data_buffers()),
        DataType::FixedSizeBinary(size) => len * *size as usize,
        DataType::List(_) => within(array.as_list::<i32>().values(), span(array.as_list::<i32>().offsets())),
        DataType::LargeList(_) => {
            within(array.as_list::<i64>().values(), span(array.as_list::<i64>().offsets()))
        }
        DataType::Map(..) => within(
            &(std::sync::Arc::new(array.as_map().entries().clone()) as _),
            span(array.as_map().offsets()),
        ),
        DataType::FixedSizeList(..) => plain_bytes(array.as_fixed_size_list().values()),
        DataType::ListView(_) => spread(
            array.as_list_view::<i32>().values(),
            array.as_list_view::<i32>().sizes().iter().map(|&size| size as usize).sum(),
        ),
        DataType::LargeListView(_) => spread(
            array.as_list_view::<i64>().values(),
            array.as_list_view::<i64>().sizes().iter().map(|&size| size as usize).sum(),
        ),
        DataType::Struct(_) => array.as_struct().columns().iter().map(plain_bytes).sum(),
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) | DataType::Union(..) => {
            array.to_data().child_data().iter().map(|values| spread(&make_array(values.clone()), len)).sum()
        }
        other => len * other.primitive_width().unwrap_or(1),
    }
}
