//! Decodes the part of a Variant array that a query needs, a block of rows at a time.

use vortex_array::arrays::{Chunked, Constant, Masked, Slice, Struct, Take};
use vortex_array::simd::largest;
use vortex_array::{
    Array, BooleanBuffer, BufferMut, DType, Kind, Result, Rows, Strings, Values, ensure, err,
};

use crate::array::expect_variant;
use crate::binary::Kinds;
use crate::leaf::{Leaf, Type};
use crate::parquet_form::unwrap_groups;
use crate::path::Finder;
use crate::place::{Place, Raw};
use crate::{ParquetVariant, Step, Variant, cast};

/// What is wanted of the value at the end of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    /// All of it.
    Whole,
    /// Its type, and nothing inside it.
    Type,
    /// Its value, if that is a scalar that casts to this.
    Scalar(Type),
}

/// A path, and what is wanted at its end.
#[derive(Clone, Copy)]
pub(crate) struct Query<'p> {
    pub(crate) steps: &'p [Step],
    pub(crate) need: Need,
}

/// Some decoded rows of one node of a shredded tree.
pub(crate) struct Node {
    pub(crate) valid: Option<BooleanBuffer>,
    pub(crate) content: Content,
}

pub(crate) enum Content {
    Leaf(Leaf),
    /// The fields that were needed, in the order of their keys.
    Object(Vec<(String, Node)>),
    List(Values<u32>, Box<Node>),
    Variant {
        raw: Option<RawColumn>,
        typed: Option<Box<Node>>,
        leftovers: Option<Kinds>,
    },
    /// Values that the query does not look into, and the name of their type.
    Unread(&'static str),
}

/// The bytes of `core_storage`.
pub(crate) struct RawColumn {
    metadata: Strings,
    /// Which metadata each row has, if they share.
    codes: Option<BufferMut<u32>>,
    values: Strings,
    valid: Option<BooleanBuffer>,
}

/// Calls `work` with the node beneath any masks, slices and takes, and with where `rows` are in it.
pub(crate) fn peel<R>(array: &Array, rows: Rows, work: impl FnOnce(&Array, Rows) -> Result<R>) -> Result<R> {
    let array = array.loaded()?;
    if array.downcast::<Masked>().is_some() {
        peel(array.child(0), rows, work)
    } else if let Some(slice) = array.downcast::<Slice>() {
        rows.shifted(slice.start() as isize, |rows| peel(array.child(0), rows, work))
    } else if let Some(indices) = array.downcast::<Take>().map(Take::indices) {
        match rows {
            Rows::Range(start, end) => peel(array.child(0), Rows::Indices(&indices[start..end]), work),
            Rows::Indices(rows) => {
                let rows: BufferMut<_> = rows.iter().map(|&row| indices[row]).collect();
                peel(array.child(0), Rows::Indices(&rows), work)
            }
        }
    } else {
        work(array, rows)
    }
}

/// Calls `work` with the fields of a struct, and with where `rows` are in them.
pub(crate) fn with_fields<R>(
    array: &Array,
    rows: Rows,
    work: impl FnOnce(&[Array], Rows) -> Result<R>,
) -> Result<R> {
    peel(array, rows, |node, rows| match node.downcast::<Struct>() {
        Some(_) => work(node.children(), rows),
        None => work(&node.select(rows)?.nested()?.children, Rows::Range(0, rows.len())),
    })
}

/// Calls `work` for each run of `rows` that lies in one chunk. Nulls from above the chunks are not passed on.
pub(crate) fn for_each_chunk(
    array: &Array,
    rows: Rows,
    work: &mut dyn FnMut(&Array, Rows) -> Result<()>,
) -> Result<()> {
    peel(array, rows, |node, rows| match node.downcast::<Chunked>() {
        Some(chunked) => {
            chunked.for_each_piece(node, rows, |chunk, rows, _| for_each_chunk(chunk, rows, work))
        }
        None => work(node, rows),
    })
}

/// Constant children let a small file claim lists of any length.
pub(crate) fn check_element_count(count: usize) -> Result<()> {
    ensure!(count <= 1 << 27, TooLarge, "shredded lists of {count} elements are too many at once");
    Ok(())
}

impl<'p> Query<'p> {
    pub(crate) fn new(variants: &Array, steps: &'p [Step], need: Need) -> Result<Self> {
        expect_variant(variants.dtype()).map(|()| Self { steps, need })
    }

    /// The same query, one step further down.
    pub(crate) fn rest(self) -> Self {
        Self { steps: self.steps.get(1..).unwrap_or_default(), ..self }
    }

    /// Calls `work` for each of `rows` with the value at the path; `None` if it is missing or the row is null.
    pub(crate) fn for_each_row(
        self,
        variants: &Array,
        rows: Rows,
        mut work: impl FnMut(Option<Place>) -> Result<()>,
    ) -> Result<()> {
        let mut finder = Finder::new(self.steps);
        self.for_each_block(variants, rows, &mut |root, len| {
            (0..len).try_for_each(|row| work(Place::find(root, row, &mut finder)?))
        })
    }

    /// Calls `work` with the decoded tree of each block of `rows`, and with the block's length.
    pub(crate) fn for_each_block(
        self,
        variants: &Array,
        rows: Rows,
        work: &mut dyn FnMut(&Node, usize) -> Result<()>,
    ) -> Result<()> {
        let (valid, mut done) = (variants.validity(rows)?, 0);
        for_each_chunk(variants, rows, &mut |chunk, rows| {
            rows.blocks().try_for_each(|block| {
                let valid = valid.as_ref().map(|valid| valid.slice(done, block.len()));
                done += block.len();
                work(
                    &Node { valid, content: self.load_variant(chunk, rows.part(block.clone()))? },
                    block.len(),
                )
            })
        })
    }

    /// Whether leftovers of these `kinds`, beside a shredded tree of type `shredded`, can bear on the answer.
    pub(crate) fn needs_leftovers(self, kinds: Kinds, shredded: &DType) -> bool {
        kinds.meets(match (self.steps.first(), self.need, shredded.kind()) {
            (Some(step), _, Kind::Struct(fields)) if fields.iter().any(|field| step.is_key(&field.name)) => {
                Kinds(0)
            }
            (Some(Step::Key(_)), ..) => Kinds::OBJECT,
            (Some(Step::Index(_)), ..) => Kinds::LIST,
            (None, Need::Scalar(target), _) => cast::sources(target),
            (None, ..) => kinds,
        })
    }

    fn load(self, array: &Array, rows: Rows) -> Result<Node> {
        let looks_inside = |is_list| match self.steps.first() {
            Some(step) => matches!(step, Step::Index(_)) == is_list,
            None => self.need == Need::Whole,
        };
        let content = match array.dtype().kind() {
            Kind::Variant => peel(array, rows, |node, rows| self.load_variant(node, rows))?,
            Kind::Struct(fields) if looks_inside(false) => with_fields(array, rows, |children, rows| {
                let mut loaded = (fields.iter().zip(children))
                    .filter(|(field, _)| self.steps.first().is_none_or(|step| step.is_key(&field.name)))
                    .map(|(field, child)| Ok((field.name.clone(), self.rest().load(child, rows)?)))
                    .collect::<Result<Vec<_>>>()?;
                loaded.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                Ok(Content::Object(loaded))
            })?,
            Kind::List(_) if looks_inside(true) => {
                let lists = array.select(rows)?.nested()?;
                let (elements, offsets) = (&lists.children[0], lists.offsets);
                check_element_count(elements.len())?;
                let offsets = offsets.ok_or_else(|| err!(Corrupt, "a list without offsets"))?;
                Content::List(offsets, self.rest().load(elements, elements.all())?.into())
            }
            Kind::Struct(_) => Content::Unread("object"),
            Kind::List(_) => Content::Unread("array"),
            _ if self.steps.is_empty() => Content::Leaf(Leaf::load(&array.loaded()?.select(rows)?)?),
            _ => Content::Unread("scalar"),
        };
        Ok(Node { valid: array.validity(rows)?, content })
    }

    fn load_variant(self, node: &Array, rows: Rows) -> Result<Content> {
        let (raw, typed, leftovers) = match (node.downcast::<Variant>(), node.children()) {
            (Some(_), [core_storage]) => {
                return peel(core_storage, rows, |node, rows| self.load_variant(node, rows));
            }
            (Some(&Variant { leftovers }), [core_storage, shredded]) => {
                let is_needed = leftovers.is_none_or(|kinds| self.needs_leftovers(kinds, shredded.dtype()));
                let raw = if is_needed { RawColumn::load(core_storage, rows)? } else { None };
                (raw, Some(self.load(shredded, rows)?), leftovers)
            }
            (_, [metadata, value, typed]) if node.downcast::<ParquetVariant>().is_some() => {
                let metadata = metadata.select(rows)?;
                let shredded = unwrap_groups(&typed.select(rows)?, &metadata, self.steps)?;
                (
                    RawColumn::new(&metadata, &value.select(rows)?)?,
                    Some(self.load(&shredded, shredded.all())?),
                    None,
                )
            }
            _ => (RawColumn::load(node, rows)?, None, None),
        };
        Ok(Content::Variant { raw, typed: typed.map(Box::new), leftovers })
    }
}

/// The metadata and the values that `core_storage` holds, where a null value is one that only a shredded tree
/// has. `None` if it has to be decoded to get them.
pub(crate) fn stored_parts(core_storage: &Array, rows: Rows) -> Result<Option<[Array; 2]>> {
    let (mut metadata, mut values) = (Vec::new(), Vec::new());
    let mut is_stored = true;
    for_each_chunk(core_storage, rows, &mut |node, rows| {
        let parts = match node.children() {
            [metadata, value] if node.downcast::<ParquetVariant>().is_some() => {
                Some([metadata.loaded()?.select(rows)?, value.loaded()?.select(rows)?.nullable()])
            }
            [inner] if node.downcast::<Variant>().is_some() => stored_parts(inner, rows)?,
            _ => None,
        };
        is_stored &= parts.is_some();
        if let Some([own_metadata, own_values]) = parts {
            metadata.push(own_metadata);
            values.push(own_values);
        }
        Ok(())
    })?;
    let join = || {
        Ok([
            Array::chunked(&DType::BINARY, metadata)?,
            Array::chunked(&DType::BINARY.with_nullable(true), values)?,
        ])
    };
    is_stored.then(join).transpose()
}

impl RawColumn {
    fn load(core_storage: &Array, rows: Rows) -> Result<Option<Self>> {
        if let Some([metadata, values]) = stored_parts(core_storage, rows)? {
            return Self::new(&metadata, &values);
        }
        match &core_storage.select(rows)?.nested()?.children[..] {
            [metadata, values] if [metadata.len(), values.len()] == [rows.len(); 2] => {
                Self::new(metadata, values)
            }
            _ => Err(err!(Unsupported, "{core_storage:?} does not decode to a Variant's metadata and value")),
        }
    }

    /// `None` if no row has a value.
    fn new(metadata: &Array, values: &Array) -> Result<Option<Self>> {
        let valid = values.validity(values.all())?;
        if values.is_empty() || valid.as_ref().is_some_and(|valid| !valid.has_true()) {
            return Ok(None);
        }
        let (metadata, codes) = match metadata.as_dictionary()? {
            Some((codes, shared)) if shared.values().len() <= 4 * codes.len() => {
                (shared.decoded()?.strings()?, Some(codes.ints(codes.all())?))
            }
            _ if metadata.downcast::<Constant>().is_some() => {
                (metadata.slice(0..1)?.strings()?, Some(BufferMut::filled(0, metadata.len())))
            }
            _ => (metadata.strings()?, None),
        };
        let in_bounds = codes.as_ref().is_none_or(|codes| (largest(codes) as usize) < metadata.len());
        ensure!(in_bounds, Corrupt, "a code is outside a dictionary of {} values", metadata.len());
        Ok(Some(Self { metadata, codes, values: values.strings()?, valid }))
    }

    #[inline]
    fn value(&self, row: usize) -> Option<&[u8]> {
        self.valid.as_ref().is_none_or(|valid| valid.value(row)).then(|| self.values.get(row))
    }

    /// Whether the row is empty, as those of a non-nullable Variant beneath a null struct may be.
    pub(crate) fn is_filler(&self, row: usize) -> bool {
        self.value(row).is_some_and(<[u8]>::is_empty)
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<Raw<'_>> {
        let value = self.value(row).filter(|value| !value.is_empty())?;
        Some(Raw {
            metadata: self.metadata.get(self.codes.as_ref().map_or(row, |codes| codes[row] as usize)),
            value,
        })
    }
}
