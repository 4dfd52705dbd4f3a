//! The tree that says which segments hold which rows of which column.

use std::sync::Arc;

use vortex_array::wire::flat::{Builder, Built, Table, slot, table};
use vortex_array::wire::{IdTable, MAX_ROWS, Varints};
use vortex_array::{DType, Editions, Kind, Member, PType, Result, bail, ensure, err};

use crate::zones::{KnownShapes, ZoneColumns};

/// A zone map of more zones than this is not used, since pruning holds a bit for each.
const MAX_ZONES: usize = 1 << 24;

/// Some rows of one type, and where they are stored.
#[derive(Clone, Debug)]
pub struct Layout {
    /// How the children make up the rows.
    pub kind: LayoutKind,
    /// The type of the rows.
    pub dtype: DType,
    /// The number of rows.
    pub rows: usize,
    /// The children.
    pub children: Vec<Layout>,
}

/// The ways that a [`Layout`] can be made up.
#[derive(Clone, Debug)]
pub enum LayoutKind {
    /// One serialized array, in the segment of this index.
    Flat(usize),
    /// The children end to end, with the first row of each.
    Chunked(Vec<usize>),
    /// A child for each field, after the validity if the flag is set.
    Struct(bool),
    /// The values, and codes into them.
    Dict,
    /// The data, and a table of statistics with a row for each zone.
    Zoned(Arc<ZoneColumns>),
    /// The elements, the offsets, and the validity if the type is nullable.
    List,
}

impl Layout {
    pub(crate) fn flat(dtype: &DType, rows: usize, segment: usize) -> Self {
        Self { kind: LayoutKind::Flat(segment), dtype: dtype.clone(), rows, children: Vec::new() }
    }

    /// The children end to end; an only child stands for itself.
    pub(crate) fn chunked(dtype: &DType, mut children: Vec<Self>) -> Result<Self> {
        if children.len() == 1 {
            return Ok(children.remove(0));
        }
        let (mut starts, mut rows) = (Vec::with_capacity(children.len()), 0);
        for child in &children {
            starts.push(rows);
            rows += child.rows;
            ensure!(rows <= MAX_ROWS, Corrupt, "chunks of more than {MAX_ROWS} rows");
        }
        Ok(Self { kind: LayoutKind::Chunked(starts), dtype: dtype.clone(), rows, children })
    }

    /// The wire ID.
    pub fn id(&self) -> &'static str {
        match &self.kind {
            LayoutKind::Flat(_) => "vortex.flat",
            LayoutKind::Chunked(_) => "vortex.chunked",
            LayoutKind::Struct(_) => "vortex.struct",
            LayoutKind::Dict => "vortex.dict",
            LayoutKind::Zoned(columns) => columns.layout_id(),
            LayoutKind::List => "vortex.list",
        }
    }

    /// This layout and all beneath it, parents first.
    pub fn descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::descendants)).collect()
    }

    /// The layouts of the fields, if this is a struct layout.
    pub fn fields(&self) -> Option<&[Self]> {
        if let LayoutKind::Struct(has_validity) = self.kind {
            Some(&self.children[has_validity.into()..])
        } else {
            None
        }
    }

    /// Parses the layout of `dtype`; `ids` is the footer's table of layout IDs.
    pub(crate) fn parse(node: Table, dtype: &DType, ids: &[String], shapes: &KnownShapes) -> Result<Self> {
        let id = ids
            .get(usize::from(node.number::<u16>(0)?))
            .ok_or_else(|| err!(Corrupt, "a layout's ID is not in the footer"))?;
        let (rows, metadata, tables) = (node.number::<u64>(1)?, node.bytes(2)?, node.items(3)?);
        ensure!(rows <= MAX_ROWS as u64, Corrupt, "a layout of {rows} rows");
        let (rows, child) =
            (rows as usize, |index, dtype: &DType| Self::parse(tables.table(index)?, dtype, ids, shapes));
        let sized = |index, dtype: &DType, wanted| {
            let child = child(index, dtype)?;
            ensure!(
                child.rows == wanted,
                Corrupt,
                "a child of a {id} layout has {} rows where {wanted} belong",
                child.rows
            );
            Ok(child)
        };
        let (kind, children) = match (id.as_str(), dtype.kind()) {
            ("vortex.flat", _) => {
                let segment = node
                    .vector(4)?
                    .first()
                    .ok_or_else(|| err!(Corrupt, "a flat layout without a segment"))?;
                (LayoutKind::Flat(u32::from_le_bytes(*segment) as usize), Vec::new())
            }
            ("vortex.chunked", _) => {
                let chunked = Self::chunked(
                    dtype,
                    (0..tables.count()).map(|index| child(index, dtype)).collect::<Result<_>>()?,
                )?;
                ensure!(
                    chunked.rows == rows,
                    Corrupt,
                    "chunks of {} rows in a layout of {rows}",
                    chunked.rows
                );
                return Ok(chunked);
            }
            ("vortex.struct", Kind::Struct(fields)) => {
                // The oldest files have no validity child, whatever the type.
                let has_validity = dtype.is_nullable() && tables.count() > fields.len();
                let dtypes: Vec<_> =
                    has_validity.then_some(&DType::BOOL).into_iter().chain(dtype.children()).collect();
                ensure!(
                    tables.count() == dtypes.len(),
                    Corrupt,
                    "a struct layout has {} children for {dtype}",
                    tables.count()
                );
                let children = dtypes.into_iter().enumerate().map(|(index, dtype)| sized(index, dtype, rows));
                (LayoutKind::Struct(has_validity), children.collect::<Result<_>>()?)
            }
            ("vortex.dict", _) => {
                let meta = Varints::parse(metadata)?;
                let nullable_codes = meta.find(2).is_none_or(|flag| flag != 0) && dtype.is_nullable();
                let codes = DType::from(meta.ptype(1)?).with_nullable(nullable_codes);
                (LayoutKind::Dict, vec![child(0, dtype)?, sized(1, &codes, rows)?])
            }
            ("vortex.zoned" | "vortex.stats", _) => {
                let data = sized(0, dtype, rows)?;
                let Some((columns, table)) = shapes.parse(id, metadata, dtype)? else { return Ok(data) };
                let table = child(1, &table)?;
                if rows.div_ceil(columns.zone_rows) > table.rows.min(MAX_ZONES) {
                    return Ok(data);
                }
                (LayoutKind::Zoned(columns), vec![data, table])
            }
            ("vortex.list", Kind::List(element)) => {
                let mut children = vec![
                    child(0, element)?,
                    sized(1, &Varints::parse(metadata)?.ptype(1)?.into(), rows + 1)?,
                ];
                children.extend(dtype.is_nullable().then(|| sized(2, &DType::BOOL, rows)).transpose()?);
                (LayoutKind::List, children)
            }
            ("vortex.indexed", _) => return sized(0, dtype, rows),
            ("vortex.struct" | "vortex.list", _) => bail!(Corrupt, "a {id} layout cannot hold {dtype}"),
            _ => bail!(Unsupported, "unknown layout '{}'", id.escape_debug()),
        };
        Ok(Self { kind, dtype: dtype.clone(), rows, children })
    }

    pub(crate) fn to_table(&self, builder: &mut Builder, ids: &mut IdTable, editions: &Editions) -> Built {
        debug_assert!(editions.allows(Member::Layout, self.id()));
        let children: Vec<_> =
            self.children.iter().map(|child| child.to_table(builder, ids, editions)).collect();
        let metadata = match &self.kind {
            LayoutKind::Dict => {
                let codes = &self.children[1].dtype;
                let fields =
                    [(1, codes.ptype().unwrap_or(PType::U32) as u64), (2, codes.is_nullable().into())];
                // Old readers take the codes to be as nullable as the values.
                Varints::encode(&fields[..if editions.oldest_reader() <= 54 { 1 } else { 2 }])
            }
            LayoutKind::Zoned(columns) => columns.metadata(),
            _ => Vec::new(),
        };
        let metadata = (!metadata.is_empty()).then(|| builder.create_vector(&metadata));
        let (index, contents) = match self.kind {
            LayoutKind::Flat(segment) => (4, builder.create_vector(&[segment as u32]).as_union_value()),
            _ => (3, builder.create_vector(&children).as_union_value()),
        };
        table(builder, |builder| {
            builder.push_slot(slot(1), self.rows as u64, 0);
            metadata.inspect(|&metadata| builder.push_slot_always(slot(2), metadata));
            builder.push_slot_always(slot(index), contents);
            builder.push_slot(slot(0), ids.index(self.id()), 0);
        })
    }
}
