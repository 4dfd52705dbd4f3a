//! The two Variant encodings and their wire forms.

use std::cell::RefCell;
use std::ops::Range;

use vortex_array::efficiency::Parts;
use vortex_array::wire::fields;
use vortex_array::{
    Array, BooleanBuffer, DType, Editions, Encoding, Kind, Out, Result, Rows, Wire, WireNode, ensure,
};

use crate::binary::{Kinds, MAX_DEPTH};
use crate::get::whole_values;
use crate::leaf::Type;
use crate::parquet_form;
use crate::tree::{Need, Query};

pub(crate) const VARIANT_ID: &str = "vortex.variant";
pub(crate) const PARQUET_VARIANT_ID: &str = "vortex.parquet.variant";

/// The field of `vortex.variant`'s metadata that holds [`Variant::leftovers`]. It is far from the fields that
/// the format defines, and other readers skip it.
const LEFTOVERS_TAG: u32 = 1000;

/// The canonical Variant. Its children are `core_storage`, a Variant array in any encoding that also gives the
/// nulls, and optionally `shredded`, a row-aligned tree of typed arrays.
///
/// `core_storage` may hold every original value, or only what `shredded` lacks. Slices, filters, takes and
/// masks stay lazy above the node, and reach just the children that are read.
#[derive(Debug)]
pub struct Variant {
    /// Set by the writer, as a promise: `core_storage` holds only leftovers, all of these kinds, and
    /// every node of `shredded` is null wherever its parent is.
    pub(crate) leftovers: Option<Kinds>,
}

/// Variant bytes as Parquet lays them out. Its children are `metadata`, `value` and optionally `typed_value`.
#[derive(Debug)]
pub struct ParquetVariant;

impl Variant {
    /// Checks the shape, and reads no rows; see [`crate::check_rows`].
    ///
    /// In `shredded`, an object is a struct, an array is a list, and a node that needs leftovers of its own is a
    /// Variant. A null field is one that the tree lacks.
    pub fn try_new(core_storage: Array, shredded: Option<Array>) -> Result<Array> {
        shredded.iter().try_for_each(|shredded| check_shape(shredded.dtype(), 0))?;
        Self { leftovers: None }.build(core_storage, shredded)
    }

    /// The type of `shredded` has passed [`check_shape`].
    pub(crate) fn build(self, core_storage: Array, shredded: Option<Array>) -> Result<Array> {
        let (dtype, len) = (core_storage.dtype().clone(), core_storage.len());
        expect_variant(&dtype)?;
        if let Some(shredded) = &shredded {
            ensure!(shredded.len() == len, Invalid, "{} shredded rows beside {len} Variants", shredded.len());
        }
        Ok(Array::new(self, dtype, len, [core_storage].into_iter().chain(shredded).collect(), vec![]))
    }
}

pub(crate) fn expect_variant(dtype: &DType) -> Result<()> {
    ensure!(*dtype.kind() == Kind::Variant, Invalid, "expected a Variant, found {dtype}");
    Ok(())
}

pub(crate) fn check_shape(dtype: &DType, depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, TooLarge, "a Variant is shredded past the depth limit of {MAX_DEPTH}");
    match dtype.kind() {
        Kind::Variant => Ok(()),
        Kind::List(element) => check_shape(element, depth + 1),
        Kind::Struct(fields) => {
            let mut names: Vec<_> = fields.iter().map(|field| &field.name).collect();
            names.sort_unstable();
            ensure!(names.is_sorted_by(|a, b| a < b), Invalid, "a shredded object repeats a key");
            fields.iter().try_for_each(|field| check_shape(&field.dtype, depth + 1))
        }
        _ => Type::of_shredded(dtype).map(drop),
    }
}

impl ParquetVariant {
    /// An array without null rows. Checks the shape, and reads no rows; see [`crate::check_rows`].
    pub fn try_new(
        dtype: &DType,
        metadata: Array,
        value: Option<Array>,
        typed_value: Option<Array>,
    ) -> Result<Array> {
        expect_variant(dtype)?;
        ensure!(
            value.is_some() || typed_value.is_some(),
            Invalid,
            "a Variant needs a value or a typed_value"
        );
        let len = metadata.len();
        let value = value.unwrap_or_else(|| Array::null(&DType::BINARY.with_nullable(true), len));
        metadata.expect(&DType::BINARY, len)?;
        value.expect(&DType::BINARY.with_nullable(value.dtype().is_nullable()), len)?;
        if let Some(typed) = &typed_value {
            typed.expect(typed.dtype(), len)?;
            parquet_form::check_shape(typed.dtype())?;
        }
        Ok(Array::new(
            Self,
            dtype.clone(),
            len,
            [metadata, value].into_iter().chain(typed_value).collect(),
            vec![],
        ))
    }
}

fn decode_merged(this: &Array, rows: Rows, out: Out) -> Result<()> {
    let merged = whole_values(&Query::new(this, &[], Need::Whole)?, this, rows)?;
    merged.decode(merged.all(), out)
}

impl Encoding for Variant {
    fn name(&self) -> &'static str {
        "variant"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        match this.children() {
            [core_storage] => core_storage.decode(rows, out),
            _ => decode_merged(this, rows, out),
        }
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let mut wire = Wire::new(VARIANT_ID).children(this.children());
        if let Some(shredded) = this.children().get(1) {
            // Other readers refuse a value that is in both children, which only the writer's promise rules out.
            let Some(Kinds(kinds)) = self.leftovers else { return Ok(None) };
            wire = wire.message(1, &shredded.dtype().to_proto()).varints(&[(LEFTOVERS_TAG, kinds)]);
        }
        Ok(Some(wire.nulls_from(0)))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self { ..*self }, this, rows)
    }
}

impl Encoding for ParquetVariant {
    fn name(&self) -> &'static str {
        "parquet_variant"
    }

    fn decode(&self, this: &Array, rows: Rows, out: Out) -> Result<()> {
        match this.children() {
            [metadata, value] if !value.dtype().is_nullable() => {
                out.nested()?.push_children([metadata.select(rows), value.select(rows)])
            }
            _ => decode_merged(this, rows, out),
        }
    }

    fn validity(&self, _: &Array, _: Rows) -> Result<Option<BooleanBuffer>> {
        Ok(None)
    }

    fn write(&self, this: &Array, _: &Editions) -> Result<Option<Wire>> {
        let [_, value] = this.children() else { return Ok(None) };
        let wire = Wire::new(PARQUET_VARIANT_ID).varints(&[(1, 1), (3, value.dtype().is_nullable().into())]);
        Ok(Some(wire.children(this.children()).validity_slot(0)))
    }

    fn rebuild(&self, this: &Array, rows: Range<usize>, parts: &Parts) -> Result<Option<Array>> {
        parts.aligned(Self, this, rows)
    }
}

/// Parses and checks the type of a shredded tree. The chunks of a column mostly repeat theirs, and parsing it each
/// time would be a large part of reading one path, so each thread remembers the last few.
fn read_shredded_dtype(message: &[u8]) -> Result<DType> {
    const REMEMBERED: usize = 8;
    thread_local!(static RECENT: RefCell<Vec<(Vec<u8>, DType)>> = const { RefCell::new(Vec::new()) });
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, dtype)) = recent.iter().find(|(known, _)| known == message) {
            return Ok(dtype.clone());
        }
        let dtype = DType::from_proto(message)?;
        check_shape(&dtype, 0).map_err(crate::corrupt)?;
        recent.truncate(REMEMBERED - 1);
        recent.insert(0, (message.to_vec(), dtype.clone()));
        Ok(dtype)
    })
}

pub(crate) fn read_variant(node: &WireNode) -> Result<Array> {
    let (mut shredded_dtype, mut leftovers) = (None, None);
    for field in fields(node.metadata()) {
        match field? {
            (1, _, message) => shredded_dtype = Some(read_shredded_dtype(message)?),
            (LEFTOVERS_TAG, kinds, _) => leftovers = Some(Kinds(kinds)),
            _ => {}
        }
    }
    node.expect_children(1 + usize::from(shredded_dtype.is_some()))?;
    let shredded =
        shredded_dtype.map(|dtype| node.keeping_stats().child(1, &dtype, node.len())).transpose()?;
    Variant { leftovers }.build(node.child(0, node.dtype(), node.len())?, shredded).map_err(crate::corrupt)
}

pub(crate) fn read_parquet_variant(node: &WireNode) -> Result<Array> {
    let (mut has_value, mut typed_dtype, mut value_is_nullable) = (false, None, false);
    for field in fields(node.metadata()) {
        match field? {
            (1, flag, _) => has_value = flag != 0,
            (2, _, message) => typed_dtype = Some(DType::from_proto(message)?),
            (3, flag, _) => value_is_nullable = flag != 0,
            _ => {}
        }
    }
    let parts = 1 + usize::from(has_value) + usize::from(typed_dtype.is_some());
    let first = usize::from(node.child_count() > parts && node.dtype().is_nullable());
    node.expect_children(first + parts)?;
    let child = |index, dtype: &DType| node.deferred_child(index, dtype, node.len());
    let value =
        has_value.then(|| child(first + 1, &DType::BINARY.with_nullable(value_is_nullable))).transpose()?;
    let typed = typed_dtype.map(|dtype| child(first + parts - 1, &dtype)).transpose()?;
    let array = ParquetVariant::try_new(node.dtype(), child(first, &DType::BINARY)?, value, typed);
    let array = array.map_err(crate::corrupt)?;
    if first == 0 { Ok(array) } else { array.mask(node.child(0, &DType::BOOL, node.len())?) }
}
