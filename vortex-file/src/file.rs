//! An open file.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use vortex_array::arrow::{field_of, holds};
use vortex_array::expr::Bound;
use vortex_array::wire::ArrayReader;
use vortex_array::wire::flat::Flat;
use vortex_array::{Array, DType, Field, Kind, Member, Registry, Result, Rows, Stats, bail, ensure};

use crate::container::Container;
use crate::metadata::{self, ENTRIES_KEY, SCHEMA_KEY};
use crate::reader::{Dictionaries, Reader};
use crate::segment::Segments;
use crate::{Layout, LayoutKind, LocalFile, Metadata, MetadataValue, ReadAt, Scan};

/// An open Vortex file. Opening reads only its end. Cheap to clone, and safe to share between threads.
#[derive(Clone)]
pub struct File(pub(crate) Arc<Opened>);

pub(crate) struct Opened {
    pub registry: Arc<Registry>,
    pub arrays: ArrayReader,
    pub segments: Arc<Segments>,
    pub layout: Layout,
    /// The rows as a struct of the columns, for expressions to bind to.
    pub root: Bound,
    schema: SchemaRef,
    statistics: Option<Vec<u8>>,
    metadata: Metadata,
    fingerprint: u32,
}

/// The Arrow schema of a file that stores none.
pub(crate) fn default_schema(dtype: &DType) -> Schema {
    let field = |field: &Field| field_of(&field.name, &field.dtype);
    Schema::new(dtype.fields().unwrap_or_default().iter().map(field).collect::<Vec<_>>())
}

fn check_extensions(dtype: &DType, registry: &Registry) -> Result<()> {
    match dtype.kind() {
        Kind::Extension(ext) if !registry.knows(Member::Type, &ext.id) => {
            bail!(
                Unsupported,
                "unknown extension type '{}': no plugin is registered for it",
                ext.id.escape_debug()
            )
        }
        Kind::Extension(ext) => check_extensions(&ext.storage, registry),
        _ => dtype.children().try_for_each(|child| check_extensions(child, registry)),
    }
}

impl File {
    /// Opens a local file. Errors name the path.
    pub fn open(path: impl AsRef<Path>, registry: Arc<Registry>) -> Result<Self> {
        let path = path.as_ref();
        let opened = LocalFile::open(path).and_then(|file| Self::from_source(Arc::new(file), registry));
        opened.map_err(|error| error.at(path.display()))
    }

    /// Opens a file held anywhere, such as a `Vec<u8>`.
    pub fn from_source(source: Arc<dyn ReadAt>, registry: Arc<Registry>) -> Result<Self> {
        let Container { parts, array_ids, layout_ids, segments, fingerprint } = Container::open(source)?;
        let dtype = DType::from_flatbuffer(&parts.dtype).map_err(|error| error.at("the file's type"))?;
        check_extensions(&dtype, &registry)?;
        let mut layout =
            Layout::parse(Flat::new(&parts.layout).root()?, &dtype, &layout_ids, &Default::default())?;
        if dtype.is_nullable() || !matches!(dtype.kind(), Kind::Struct(_)) {
            let dtype = DType::structure([Field::new("value", dtype.clone())]);
            layout =
                Layout { kind: LayoutKind::Struct(false), dtype, rows: layout.rows, children: vec![layout] };
        }
        let (mut stored_schema, mut entries) = (None, Metadata::new());
        for (key, bytes) in parts.metadata {
            match key.as_str() {
                SCHEMA_KEY => stored_schema = Some(metadata::decode_schema(&bytes)?),
                ENTRIES_KEY => entries.extend(metadata::decode_entries(&bytes)?),
                _ => entries.extend([(key, MetadataValue::Bytes(bytes))]),
            }
        }
        let is_stored = stored_schema.is_some();
        let schema = stored_schema.unwrap_or_else(|| default_schema(&layout.dtype));
        let root = ArrowField::new("the file", DataType::Struct(schema.fields().clone()), false);
        ensure!(
            !is_stored || holds(&layout.dtype, &root),
            Corrupt,
            "the stored Arrow schema does not match the file's type"
        );
        Ok(Self(Arc::new(Opened {
            arrays: ArrayReader::new(&registry, array_ids),
            registry,
            segments: segments.into(),
            root: Bound::root(root.into(), layout.dtype.clone()),
            layout,
            schema: schema.into(),
            // Those of a nullable struct are of its fields, which are not columns here.
            statistics: parts
                .statistics
                .filter(|_| !(dtype.is_nullable() && matches!(dtype.kind(), Kind::Struct(_)))),
            metadata: entries,
            fingerprint,
        })))
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.0.layout.rows as u64
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the file in bytes.
    pub fn size(&self) -> u64 {
        self.0.segments.source.size()
    }

    /// A checksum of the file's end, by which workers that each open a path can tell that they see one file. If the
    /// file has checksums, it depends on all of its data.
    pub fn fingerprint(&self) -> u32 {
        self.0.fingerprint
    }

    /// Whether reading it waits for a network.
    pub fn is_remote(&self) -> bool {
        self.0.segments.source.is_remote()
    }

    /// The Arrow schema. A file whose root is not a struct, or is a nullable one, has one column, named `value`.
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    /// The struct of the columns' types.
    pub fn dtype(&self) -> &DType {
        &self.0.layout.dtype
    }

    /// The user's own entries, and any metadata segment that another program wrote.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// Whether the file carries checksums, as those written by vtx do. If so, every read checks them.
    pub fn has_checksums(&self) -> bool {
        self.0.segments.checksums.is_some()
    }

    /// The registry that reads the file.
    pub fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }

    /// A scan of every row and column, to be narrowed.
    pub fn scan(&self) -> Scan {
        Scan::new(self.clone())
    }

    /// What the file records about a whole column; every field is unknown if it records nothing.
    pub fn column_stats(&self, column: usize) -> Result<Stats> {
        let field = self.dtype().fields().and_then(|fields| fields.get(column));
        let (Some(bytes), Some(field)) = (&self.0.statistics, field) else {
            return Ok(Stats::default());
        };
        let flat = Flat::new(bytes);
        Stats::from_table(flat.root()?.items(0)?.table(column)?, &field.dtype)
            .map_err(|error| error.at("the file's statistics"))
    }

    /// How the rows are laid out.
    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// The bytes of the segments beneath one of this file's layouts.
    pub fn stored_bytes(&self, layout: &Layout) -> u64 {
        self.byte_ranges(layout).iter().map(|range| range.end - range.start).sum()
    }

    /// Where the segments beneath one of this file's layouts lie.
    pub fn byte_ranges(&self, layout: &Layout) -> Vec<std::ops::Range<u64>> {
        let span = |layout: &Layout| {
            if let LayoutKind::Flat(index) = layout.kind { self.0.segments.span(index).ok() } else { None }
        };
        layout.descendants().into_iter().filter_map(span).map(|span| span.position..span.end()).collect()
    }

    /// The rows of one of this file's layouts, as they are encoded. Reads the array trees and none of the data.
    pub fn array(&self, layout: &Layout) -> Result<Array> {
        Reader::new(&self.0, &Dictionaries::default(), false).read(layout, &[], Rows::Range(0, layout.rows))
    }

    /// The oldest editions that hold every layout, encoding and type that the file uses. Reads the array trees.
    pub fn editions_needed(&self) -> Result<Vec<&'static str>> {
        let mut ids = HashSet::new();
        let mut dtypes = vec![self.dtype()];
        while let Some(dtype) = dtypes.pop() {
            if let Kind::Extension(extension) = dtype.kind() {
                ids.insert((Member::Type, extension.id.as_str()));
            }
            dtypes.extend(dtype.children());
        }
        for layout in self.layout().descendants() {
            ids.insert((Member::Layout, layout.id()));
            if let LayoutKind::Flat(index) = layout.kind {
                let arrays = self.0.arrays.ids_in(&self.0.segments.open(index, false)?)?;
                ids.extend(arrays.into_iter().map(|id| (Member::Array, id)));
            }
        }
        Ok(self.0.registry.editions_needed(ids))
    }

    /// The wire IDs that the footer lists for arrays. Some writers list more than they use.
    pub fn array_ids(&self) -> impl Iterator<Item = &str> {
        self.0.arrays.ids()
    }
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "File({} rows of {})", self.len(), self.dtype())
    }
}
