//! Chooses what to shred.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use vortex_array::{Array, DType, Field, Kind, Result, bail};

use crate::array::check_shape;
use crate::binary::{Metadata, Value, text};
use crate::leaf::{Type, natural_dtype};
use crate::tree::{Need, Query};

/// How the writer shreds Variant columns. Registering one as a scheme replaces the default.
#[derive(Clone, Debug)]
pub struct Shredding {
    /// The share of sampled rows that must have a path for it to be shredded.
    pub min_share: f64,
    /// The most paths to shred, those of objects and lists included; the commonest are kept. Zero shreds nothing.
    pub max_paths: usize,
    /// The most objects and lists above a shredded value.
    pub max_depth: usize,
    /// The tree to shred into, instead of one that is inferred: a struct for an object, a list for an array.
    pub schema: Option<DType>,
}

impl Default for Shredding {
    fn default() -> Self {
        Self { min_share: 0.1, max_paths: 256, max_depth: 8, schema: None }
    }
}

/// What the sample holds at one path. All the elements of a list share a path.
#[derive(Default)]
struct Seen {
    rows: usize,
    last_row: usize,
    scalars: Vec<(DType, usize)>,
    has_wide_decimal: bool,
    objects: usize,
    lists: usize,
    fields: BTreeMap<String, Seen>,
    element: Option<Box<Seen>>,
    is_chosen: bool,
}

impl Shredding {
    /// The tree that the writer would shred these rows into; `None` if nothing is worth shredding.
    pub fn schema_for(&self, sample: &Array) -> Result<Option<DType>> {
        if let Some(schema) = &self.schema {
            return check_schema(schema).map(|()| Some(schema.clone()));
        }
        let (mut root, mut rows, mut encoder) = (Seen::default(), 0, Default::default());
        Query::new(sample, &[], Need::Whole)?.for_each_row(sample, sample.all(), |place| {
            let Some(place) = place else { return Ok(()) };
            let (metadata, value) = place.bytes(&mut encoder)?;
            rows += 1;
            root.add(&Metadata::read(metadata)?, value, rows, self.max_depth)
        })?;
        // A path is no commoner than its parent, so always taking the commonest candidate keeps a tree.
        let (mut candidates, mut found) = (BTreeMap::from([((Reverse(rows), 0), &mut root)]), 0);
        for _ in 0..self.max_paths {
            let Some((_, seen)) = candidates.pop_first() else { break };
            seen.is_chosen = true;
            for child in seen.children().filter(|child| child.rows as f64 / rows as f64 >= self.min_share) {
                found += 1;
                candidates.insert((Reverse(child.rows), found), child);
            }
        }
        Ok(root.schema())
    }
}

/// An error unless the writer can shred into this tree. Readers take more.
pub(crate) fn check_schema(schema: &DType) -> Result<()> {
    check_shape(schema, 0).and_then(|()| check_writable(schema))
}

fn check_writable(schema: &DType) -> Result<()> {
    match schema.kind() {
        Kind::Struct(fields) if fields.is_empty() => bail!(Invalid, "a shredded object needs a field"),
        Kind::Struct(_) | Kind::List(_) => schema.children().try_for_each(check_writable),
        // Parquet, and so the readers that export to it, have no unsigned shredded types.
        Kind::Primitive(ptype) if ptype.is_unsigned() => {
            bail!(Invalid, "a Variant cannot be shredded as {ptype}")
        }
        _ => Type::of_shredded(schema).map(drop),
    }
}

impl Seen {
    fn add(&mut self, metadata: &Metadata, value: &[u8], row: usize, levels: usize) -> Result<()> {
        self.rows += usize::from(std::mem::replace(&mut self.last_row, row) != row);
        match Value::read(value)? {
            Value::Object(object) => {
                self.objects += 1;
                for field in object.fields(metadata).take_while(|_| levels > 0) {
                    let field = field?;
                    let seen = match self.fields.get_mut(text(field.key)?) {
                        Some(seen) => seen,
                        None => self.fields.entry(text(field.key)?.to_owned()).or_default(),
                    };
                    seen.add(metadata, field.value, row, levels - 1)?;
                }
            }
            Value::List(list) => {
                self.lists += 1;
                for element in list.iter().take_while(|_| levels > 0) {
                    self.element.get_or_insert_default().add(metadata, element?, row, levels - 1)?;
                }
            }
            scalar => {
                let Some(dtype) = natural_dtype(&scalar) else { return Ok(()) };
                self.has_wide_decimal |=
                    matches!(scalar, Value::Decimal { unscaled, .. } if unscaled.abs() >= 10i128.pow(18));
                match self.scalars.iter_mut().find(|(known, _)| *known == dtype) {
                    Some((_, count)) => *count += 1,
                    None => self.scalars.push((dtype, 1)),
                }
            }
        }
        Ok(())
    }

    fn commonest_scalar(&self) -> Option<&DType> {
        let (dtype, count) = self.scalars.iter().max_by_key(|(_, count)| count)?;
        (*count > self.objects.max(self.lists)).then_some(dtype)
    }

    /// The paths beneath this one under its dominant type.
    fn children(&mut self) -> impl Iterator<Item = &mut Self> {
        let is_nested = self.commonest_scalar().is_none();
        let is_object = self.objects >= self.lists;
        let fields = self.fields.values_mut().filter(move |_| is_nested && is_object);
        fields.chain(self.element.as_deref_mut().filter(|_| is_nested && !is_object))
    }

    fn schema(&self) -> Option<DType> {
        match self.commonest_scalar().map(|dtype| (dtype, dtype.kind())) {
            _ if !self.is_chosen => None,
            Some((_, &Kind::Decimal(_, scale @ ..=18))) if !self.has_wide_decimal => {
                DType::decimal(18, scale).ok()
            }
            Some((dtype, _)) => Some(dtype.clone()),
            None if self.lists > self.objects => self.element.as_ref()?.schema().map(DType::list),
            None => {
                let fields: Vec<_> = self
                    .fields
                    .iter()
                    .filter_map(|(key, seen)| Some(Field::new(key, seen.schema()?)))
                    .collect();
                (!fields.is_empty()).then(|| DType::structure(fields))
            }
        }
    }
}
