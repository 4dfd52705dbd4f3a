//! Splits Variants into typed columns and leftovers, and the compression scheme that does so for the writer.

use std::hash::BuildHasher;
use std::mem::discriminant;

use foldhash::fast::{FixedState, RandomState};
use hashbrown::HashTable;
use vortex_array::arrays::{Dict, Dictionary};
use vortex_array::scheme::{Cascade, Estimate, Input, Scheme};
use vortex_array::{
    Array, BooleanBuffer, BooleanBufferBuilder, BufferMut, BytesBuilder, DType, Kind, Result, Scalar, Stats,
    Strings, ensure, uniform_bits,
};

use crate::array::{PARQUET_VARIANT_ID, VARIANT_ID};
use crate::binary::{Encoder, Field, Kinds, List, Metadata, NULL_VALUE, Object, check_next_key};
use crate::infer::check_schema;
use crate::leaf::LeafBuilder;
use crate::tree::{Need, Query};
use crate::{ParquetVariant, Shredding, Variant};

/// Strings longer than this are not worth recording as bounds.
const MAX_BOUND_BYTES: usize = 128;

/// The same Variants, shredded into a tree of type `schema`, with only the leftovers in `core_storage`.
///
/// A value goes to a typed column only if it comes back from there unchanged.
pub fn shred(variants: &Array, schema: &DType) -> Result<Array> {
    check_schema(schema)?;
    shred_with(variants, Some(schema), &mut |_, column| Ok(column))
}

/// Takes a finished column, and a number that is the same for that column in every chunk.
type Compress<'a> = dyn FnMut(usize, Array) -> Result<Array> + 'a;

fn shred_with(variants: &Array, schema: Option<&DType>, compress: &mut Compress) -> Result<Array> {
    let query = Query::new(variants, &[], Need::Whole)?;
    let (mut root, mut metadata) = (Shredder::new(schema, (0, ""), variants.len())?, Distinct::default());
    let (mut merger, mut encoder, mut codes) =
        (Encoder::default(), Encoder::default(), BufferMut::with_capacity(0));
    query.for_each_row(variants, variants.all(), |place| {
        let (bytes, value) = match place {
            Some(place) => place.bytes(&mut merger).map(|(metadata, value)| (metadata, Some(value)))?,
            None => (Metadata::EMPTY, None),
        };
        codes.push(metadata.code(bytes)?);
        root.push(&Row { metadata: Metadata::read(bytes)?, bytes }, value, &mut encoder)
    })?;
    // Other readers expect the root's metadata to name the shredded fields too.
    let metadata = metadata.finish(codes, root.slot, compress)?;
    root.finish_root(variants, metadata, compress)
}

impl Scheme for Shredding {
    fn name(&self) -> &'static str {
        "variant"
    }

    fn wire_ids(&self) -> &'static [&'static str] {
        &[VARIANT_ID, PARQUET_VARIANT_ID]
    }

    fn keeps_nulls(&self) -> bool {
        true
    }

    /// Shredding is for reading paths, so it is chosen whatever its size.
    fn estimate(&self, input: &Input, _: &mut dyn Cascade) -> Result<Estimate> {
        Ok(if *input.dtype().kind() == Kind::Variant { Estimate::Bytes(0) } else { Estimate::Skip })
    }

    fn compress(&self, input: &Input, cascade: &mut dyn Cascade) -> Result<Option<Array>> {
        if *input.dtype().kind() != Kind::Variant {
            return Ok(None);
        }
        let schema = self.schema_for(&input.sample()?.array()?)?;
        let mut compress = |slot, column: Array| cascade.compress(slot, &column, &[]);
        shred_with(&input.array()?, schema.as_ref(), &mut compress).map(Some)
    }
}

/// The metadata of the row being shredded.
struct Row<'a> {
    metadata: Metadata<'a>,
    bytes: &'a [u8],
}

/// Numbers the distinct metadata of a column. Rows of one shape share theirs.
#[derive(Default)]
struct Distinct {
    values: BytesBuilder,
    codes: HashTable<u32>,
    hasher: RandomState,
}

impl Distinct {
    fn code(&mut self, metadata: &[u8]) -> Result<u32> {
        let (offsets, heap) = self.values.parts();
        let get = |code: &u32| &heap[offsets[*code as usize] as usize..offsets[*code as usize + 1] as usize];
        let (hash, next) = (self.hasher.hash_one(metadata), self.codes.len() as u32);
        let entry =
            self.codes.entry(hash, |code| get(code) == metadata, |code| self.hasher.hash_one(get(code)));
        let code = *entry.or_insert(next).get();
        if code == next {
            self.values.push(metadata)?;
        }
        Ok(code)
    }

    fn finish(self, codes: BufferMut<u32>, slot: usize, compress: &mut Compress) -> Result<Array> {
        let values = self.values.finish();
        if values.len() <= 1 {
            return Array::constant(
                &DType::BINARY,
                values.iter().next().unwrap_or_default().into(),
                codes.len(),
            );
        }
        let codes = compress(slot + part::CODES, Array::from(codes).narrowed()?)?;
        let values = compress(slot + part::METADATA, Array::from_strings(&DType::BINARY, values)?)?;
        Dict::try_new(codes, Dictionary::new(values))
    }
}

/// What is added to a path's slot to tell its columns apart.
mod part {
    pub const TYPED: usize = 0;
    pub const LEFTOVERS: usize = 1;
    pub const CODES: usize = 2;
    pub const METADATA: usize = 3;
    pub const VALIDITY: usize = 4;
    pub const PRESENCE: usize = 5;
    pub const COUNT: usize = 8;
}

/// The columns of one path.
struct Shredder {
    slot: usize,
    len: usize,
    typed: Typed,
    leftovers: Leftovers,
}

enum Typed {
    None,
    Leaf(LeafBuilder),
    /// The fields are in the order of their keys.
    Object(BooleanBufferBuilder, Vec<(String, Shredder)>),
    List(BooleanBufferBuilder, BufferMut<u32>, Box<Shredder>),
}

/// The rows that did not go wholly into the typed column.
#[derive(Default)]
struct Leftovers {
    /// Each one's row, and the code of its metadata.
    rows: Vec<(usize, u32)>,
    values: BytesBuilder,
    metadata: Distinct,
    kinds: Kinds,
}

impl Shredder {
    /// `place` is the parent's slot and the key beneath it.
    fn new(schema: Option<&DType>, place: (usize, &str), rows: usize) -> Result<Self> {
        // The compressor remembers a plan for each slot, so a path keeps its slot when its siblings change.
        let kind = schema.map(|schema| {
            (discriminant(schema.kind()), schema.children().next().is_none().then_some(schema))
        });
        let slot = FixedState::default().hash_one((place, kind)) as usize / part::COUNT * part::COUNT;
        let child = |key: &str, dtype: &DType| Self::new(Some(dtype), (slot, key), rows);
        let typed = match schema.map(|schema| (schema, schema.kind())) {
            None => Typed::None,
            Some((_, Kind::Struct(fields))) => {
                let fields =
                    fields.iter().map(|field| Ok((field.name.clone(), child(&field.name, &field.dtype)?)));
                let mut fields = fields.collect::<Result<Vec<_>>>()?;
                fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                Typed::Object(BooleanBufferBuilder::new(rows), fields)
            }
            Some((_, Kind::List(element))) => Typed::List(
                BooleanBufferBuilder::new(rows),
                BufferMut::filled(0, 1),
                child("", element)?.into(),
            ),
            Some((leaf, _)) => Typed::Leaf(LeafBuilder::new(leaf, rows)?),
        };
        Ok(Self { slot, len: 0, typed, leftovers: Leftovers::default() })
    }

    /// Appends a value's exact bytes, or the lack of a value.
    fn push(&mut self, row: &Row, value: Option<&[u8]>, encoder: &mut Encoder) -> Result<()> {
        let leftover = match &mut self.typed {
            Typed::None => value,
            Typed::Leaf(column) => {
                if column.push_raw(value.unwrap_or(NULL_VALUE), false)? {
                    None
                } else {
                    value
                }
            }
            Typed::Object(valid, fields) => {
                let object = value.map(Object::try_read).transpose()?.flatten();
                valid.append(object.is_some());
                let others = Self::push_fields(fields, row, object, encoder)?;
                if others.is_empty() {
                    value.filter(|_| object.is_none())
                } else {
                    Some(encoder.object_of(&others)?)
                }
            }
            Typed::List(valid, offsets, elements) => {
                let list = value.map(List::try_read).transpose()?.flatten();
                valid.append(list.is_some());
                for element in list.into_iter().flat_map(List::iter) {
                    elements.push(row, Some(element?), encoder)?;
                }
                ensure!(
                    elements.len <= i32::MAX as usize,
                    TooLarge,
                    "lists of over 2^31 elements in one batch"
                );
                offsets.push(elements.len as u32);
                value.filter(|_| list.is_none())
            }
        };
        self.len += 1;
        leftover.map_or(Ok(()), |value| self.leftovers.push(self.len - 1, row, value))
    }

    /// Gives each shredded field its value, and returns the object's other fields.
    fn push_fields<'a>(
        shredded: &mut [(String, Self)],
        row: &Row<'a>,
        object: Option<Object<'a>>,
        encoder: &mut Encoder,
    ) -> Result<Vec<Field<'a>>> {
        let (mut next, mut others, mut previous) = (0, Vec::new(), None);
        if let Some(object) = object {
            for field in object.fields(&row.metadata) {
                let field = field?;
                let column = loop {
                    match shredded.get_mut(next) {
                        Some((key, column)) if key.as_bytes() == field.key => break Some(column),
                        Some((key, column)) if key.as_bytes() < field.key => {
                            column.push(row, None, encoder)?
                        }
                        _ => break None,
                    }
                    next += 1;
                };
                if let Some(column) = column {
                    column.push(row, Some(field.value), encoder)?;
                    next += 1;
                } else {
                    // Out of order, a leftover could be a shredded field.
                    check_next_key(previous, field.key)?;
                    others.push(field);
                }
                previous = Some(field.key);
            }
        }
        shredded[next..].iter_mut().try_for_each(|(_, column)| column.push(row, None, encoder))?;
        Ok(others)
    }

    fn finish_root(self, variants: &Array, metadata: Array, compress: &mut Compress) -> Result<Array> {
        let (kinds, valid) = (self.leftovers.kinds, variants.validity(variants.all())?);
        let values = compress(self.slot + part::LEFTOVERS, self.leftovers.into_values(self.len)?)?;
        let core_storage = ParquetVariant::try_new(variants.dtype(), metadata, Some(values), None)?;
        let core_storage = mask(core_storage, valid, self.slot + part::PRESENCE, compress)?;
        let shredded = self.typed.finish(self.slot, self.len, compress)?.map(|(shredded, _)| shredded);
        Variant { leftovers: Some(kinds) }.build(core_storage, shredded)
    }

    /// The typed subtree, inside a Variant if there are leftovers.
    fn finish(mut self, compress: &mut Compress) -> Result<Array> {
        let typed = self.typed.finish(self.slot, self.len, compress)?;
        let (shredded, is_typed) = typed.expect("every path beneath the root has a type");
        if self.leftovers.rows.is_empty() {
            return Ok(shredded);
        }
        let mut codes = BufferMut::filled(self.leftovers.metadata.code(Metadata::EMPTY)?, self.len);
        self.leftovers.rows.iter().for_each(|&(row, code)| codes[row] = code);
        let metadata = std::mem::take(&mut self.leftovers.metadata).finish(codes, self.slot, compress)?;
        let (kinds, present) = (self.leftovers.kinds, &is_typed | &self.leftovers.bits(self.len));
        let values = compress(self.slot + part::LEFTOVERS, self.leftovers.into_values(self.len)?)?;
        let core_storage =
            ParquetVariant::try_new(&DType::new(Kind::Variant, true), metadata, Some(values), None)?;
        let core_storage = mask(core_storage, Some(present), self.slot + part::PRESENCE, compress)?;
        Variant { leftovers: Some(kinds) }.build(core_storage, Some(shredded))
    }
}

fn mask(array: Array, valid: Option<BooleanBuffer>, slot: usize, compress: &mut Compress) -> Result<Array> {
    match valid.filter(BooleanBuffer::has_false) {
        Some(valid) => array.mask(compress(slot, valid.into())?),
        None => Ok(array),
    }
}

impl Typed {
    /// The nullable array, and which of its rows are valid.
    fn finish(
        self,
        slot: usize,
        len: usize,
        compress: &mut Compress,
    ) -> Result<Option<(Array, BooleanBuffer)>> {
        let (dtype, children, offsets, valid) = match self {
            Self::None => return Ok(None),
            Self::Leaf(column) => {
                let column = column.finish()?;
                let valid = column.validity(column.all())?.unwrap_or_else(|| uniform_bits(true, len));
                let stats = bounds(&column)?;
                return Ok(Some((compress(slot + part::TYPED, column)?.with_stats(stats), valid)));
            }
            Self::Object(valid, fields) => {
                let (keys, columns): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
                let columns =
                    columns.into_iter().map(|column| column.finish(compress)).collect::<Result<Vec<_>>>()?;
                let fields = keys
                    .into_iter()
                    .zip(&columns)
                    .map(|(key, column)| vortex_array::Field::new(key, column.dtype().clone()));
                (DType::structure(fields), columns, None, valid.build())
            }
            Self::List(valid, offsets, elements) => {
                let (elements, offsets) = (elements.finish(compress)?, Array::from(offsets).narrowed()?);
                let offsets = compress(slot + part::TYPED, offsets)?;
                (DType::list(elements.dtype().clone()), vec![elements], Some(offsets), valid.build())
            }
        };
        let array = Array::from_children(&dtype.with_nullable(true), len, children, offsets)?;
        Ok(Some((mask(array, Some(valid.clone()), slot + part::VALIDITY, compress)?, valid)))
    }
}

fn bounds(column: &Array) -> Result<Stats> {
    let stats = column.compute_stats()?;
    let is_short = |bound: &Scalar| !matches!(bound, Scalar::Bytes(bytes) if bytes.len() > MAX_BOUND_BYTES);
    Ok(Stats { min: stats.min.filter(is_short), max: stats.max.filter(is_short), ..stats })
}

impl Leftovers {
    fn push(&mut self, position: usize, row: &Row, value: &[u8]) -> Result<()> {
        let kind = Kinds::of(value);
        self.kinds.0 |= kind.0;
        let metadata = if kind.may_have_keys() { row.bytes } else { Metadata::EMPTY };
        self.rows.push((position, self.metadata.code(metadata)?));
        self.values.push(value)
    }

    fn bits(&self, len: usize) -> BooleanBuffer {
        let mut bits = BooleanBufferBuilder::new(len);
        bits.append_n(len, false);
        self.rows.iter().for_each(|&(row, _)| bits.set_bit(row, true));
        bits.build()
    }

    /// The column of `len` rows, null where there is no leftover.
    fn into_values(self, len: usize) -> Result<Array> {
        let (dtype, valid) = (DType::BINARY.with_nullable(true), self.bits(len));
        if self.rows.is_empty() {
            return Ok(Array::null(&dtype, len));
        }
        let (packed, mut taken) = (self.values.finish(), 0);
        let ends = valid.iter().map(|is_leftover| {
            taken += usize::from(is_leftover);
            packed.offsets()[taken]
        });
        let spread = Strings::try_new([0].into_iter().chain(ends).collect(), packed.heap().clone())?;
        Array::from_strings(&dtype, spread)?.with_validity(valid.has_false().then_some(valid))
    }
}
