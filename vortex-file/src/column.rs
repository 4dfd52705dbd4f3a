//! Writing one column: the tree of structs that splits it, and the layouts that its chunks end up in.

use std::io::Write;
use std::sync::Arc;

use vortex_array::wire::Lowered;
use vortex_array::{Array, DType, Kind, Physical, Result, Stats, parallel, uniform_bits};
use vortex_btrblocks::{ColumnCompressor, Compressor};

use crate::segment_writer::SegmentWriter;
use crate::zones::{ZONE_ROWS, ZoneColumns, shortened, tell_rows_apart};
use crate::{Layout, LayoutKind};

/// What a column's compressor hands to its [`Store`].
pub(crate) enum Piece {
    /// Rows of the column.
    Rows(Segment),
    /// Codes into the next dictionary.
    Codes(Segment),
    /// The values of the codes since the last dictionary.
    Dictionary(Segment),
    /// The zone table, which comes last.
    Zones(Segment, ZoneColumns),
    /// The pieces of each child of a struct.
    Children(Vec<Vec<Piece>>),
}

pub(crate) struct Segment {
    dtype: DType,
    rows: usize,
    array: Lowered,
}

/// Compresses a column. Its [`Store`] writes the result, so that one can work while the other waits for the disk.
pub(crate) enum Encoder {
    Leaf(Box<Leaf>),
    /// A struct's validity, if it is nullable, and its fields.
    Struct(bool, Vec<Encoder>),
}

pub(crate) struct Leaf {
    dtype: DType,
    compressor: Arc<Compressor>,
    chunks: ColumnCompressor,
    /// Zone maps say nothing of a parent's nulls, so columns beneath a nullable struct have none.
    has_zones: bool,
    zones: Vec<Stats>,
    /// The rows and the statistics of the zone that is not yet full.
    open_zone: (usize, Stats),
    total: Stats,
}

impl Encoder {
    pub fn new(dtype: &DType, compressor: &Arc<Compressor>, has_zones: bool) -> Self {
        // Old readers know no struct layout with a validity.
        if matches!(dtype.kind(), Kind::Struct(_))
            && (!dtype.is_nullable() || compressor.editions().oldest_reader() > 54)
        {
            let (is_nullable, child) = (dtype.is_nullable(), |child| {
                Self::new(child, compressor, has_zones && !dtype.is_nullable())
            });
            return Self::Struct(
                is_nullable,
                is_nullable.then_some(&DType::BOOL).into_iter().chain(dtype.children()).map(child).collect(),
            );
        }
        Self::Leaf(Box::new(Leaf {
            dtype: dtype.clone(),
            compressor: compressor.clone(),
            chunks: ColumnCompressor::new(compressor.clone(), ZONE_ROWS),
            has_zones: has_zones && dtype.physical() != Physical::Nested && *dtype.kind() != Kind::Null,
            zones: Vec::new(),
            open_zone: (0, Stats::of_no_rows()),
            total: Stats::of_no_rows(),
        }))
    }

    /// Compresses the next chunks; after the last, adds what is still open.
    pub fn encode(&mut self, chunks: Vec<Array>, is_first: bool, is_last: bool) -> Result<Vec<Piece>> {
        let (is_nullable, children) = match self {
            Self::Leaf(leaf) => return leaf.encode(chunks, is_first, is_last),
            Self::Struct(is_nullable, children) => (*is_nullable, children),
        };
        let mut columns = vec![Vec::new(); children.len()];
        for chunk in chunks {
            let validity = is_nullable.then(|| chunk.validity(chunk.all())).transpose()?;
            let validity =
                validity.map(|valid| Array::from(valid.unwrap_or_else(|| uniform_bits(true, chunk.len()))));
            columns
                .iter_mut()
                .zip(validity.into_iter().chain(chunk.nested()?.children))
                .for_each(|(column, child)| column.push(child));
        }
        let pieces = parallel::map(children.iter_mut().zip(columns), |(child, chunks)| {
            child.encode(chunks, is_first, is_last)
        });
        Ok(vec![Piece::Children(pieces?)])
    }

    /// The statistics of the whole column.
    pub fn stats(&self) -> Stats {
        match self {
            // The reference refuses a file whose bounds are not times that it can show.
            Self::Leaf(leaf) if !leaf.bounds_are_safe() => {
                Stats { min: None, max: None, ..leaf.total.clone() }
            }
            Self::Leaf(leaf) => shortened(leaf.total.clone(), &leaf.dtype),
            Self::Struct(..) => Stats::default(),
        }
    }
}

impl Leaf {
    fn segment(&self, array: &Array) -> Result<Segment> {
        Ok(Segment {
            dtype: array.dtype().clone(),
            rows: array.len(),
            array: Lowered::new(array, self.compressor.editions())?,
        })
    }

    fn bounds_are_safe(&self) -> bool {
        const DAY: i128 = 86_400_000_000_000;
        let Some(temporal) = self.dtype.temporal() else { return true };
        let safe = if matches!(temporal, vortex_array::Temporal::Time(_)) {
            0..DAY
        } else {
            -4_370_000 * DAY..2_932_895 * DAY
        };
        let bounds = self.total.min.iter().chain(&self.total.max).filter_map(|bound| bound.as_int());
        bounds.into_iter().all(|bound| safe.contains(&(bound * i128::from(temporal.unit_nanos()))))
    }

    fn close_zone(&mut self) {
        let (_, stats) = std::mem::replace(&mut self.open_zone, (0, Stats::of_no_rows()));
        self.total = std::mem::take(&mut self.total).merge(&stats);
        self.zones.extend(self.has_zones.then(|| shortened(stats, &self.dtype)));
    }

    fn encode(&mut self, chunks: Vec<Array>, is_first: bool, is_last: bool) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for chunk in self.chunks.compress(chunks, is_first && is_last)? {
            pieces.extend(
                chunk
                    .closed_dictionary
                    .map(|values| self.segment(&values))
                    .transpose()?
                    .map(Piece::Dictionary),
            );
            pieces.push(match chunk.is_codes {
                // Old readers take the codes to be as nullable as the values.
                true if self.dtype.is_nullable() && self.compressor.editions().oldest_reader() <= 54 => {
                    Piece::Codes(self.segment(&chunk.array.nullable())?)
                }
                true => Piece::Codes(self.segment(&chunk.array)?),
                false => Piece::Rows(self.segment(&chunk.array)?),
            });
            for (rows, stats) in chunk.zones {
                self.open_zone = (self.open_zone.0 + rows, stats.merge(&self.open_zone.1));
                if self.open_zone.0 == ZONE_ROWS {
                    self.close_zone();
                }
            }
        }
        if is_last {
            let values = self.chunks.close_dictionary()?;
            pieces.extend(values.map(|values| self.segment(&values)).transpose()?.map(Piece::Dictionary));
            if self.open_zone.0 > 0 {
                self.close_zone();
            }
            if tell_rows_apart(&self.zones) && self.bounds_are_safe() {
                let columns = ZoneColumns::for_writing(&self.dtype, self.compressor.editions());
                pieces.push(Piece::Zones(
                    self.segment(&self.compressor.compress(&columns.table(&self.zones)?)?)?,
                    columns,
                ));
            }
        }
        Ok(pieces)
    }
}

/// Writes a column's pieces and builds its layout.
#[derive(Default)]
pub(crate) struct Store {
    chunks: Vec<Layout>,
    codes: Vec<Layout>,
    zones: Option<(Layout, ZoneColumns)>,
    children: Option<Vec<Store>>,
}

impl Store {
    pub fn of_children(children: Vec<Self>) -> Self {
        Self { children: Some(children), ..Self::default() }
    }

    pub fn write(&mut self, pieces: Vec<Piece>, out: &mut SegmentWriter<impl Write>) -> Result<()> {
        for piece in pieces {
            let mut flat = |segment: Segment| {
                out.write(&segment.array).map(|index| Layout::flat(&segment.dtype, segment.rows, index))
            };
            match piece {
                Piece::Rows(segment) => self.chunks.push(flat(segment)?),
                Piece::Codes(segment) => self.codes.push(flat(segment)?),
                Piece::Dictionary(segment) => {
                    let codes =
                        Layout::chunked(&self.codes[0].dtype.clone(), std::mem::take(&mut self.codes))?;
                    let (dtype, rows) = (segment.dtype.clone(), codes.rows);
                    self.chunks.push(Layout {
                        kind: LayoutKind::Dict,
                        dtype,
                        rows,
                        children: vec![flat(segment)?, codes],
                    });
                }
                Piece::Zones(segment, columns) => self.zones = Some((flat(segment)?, columns)),
                Piece::Children(pieces) => {
                    let children =
                        self.children.get_or_insert_with(|| pieces.iter().map(|_| Self::default()).collect());
                    children
                        .iter_mut()
                        .zip(pieces)
                        .try_for_each(|(child, pieces)| child.write(pieces, out))?;
                }
            }
        }
        Ok(())
    }

    pub fn into_layout(self, dtype: &DType, rows: usize) -> Result<Layout> {
        let (kind, children) = match (self.children, self.zones) {
            (Some(children), _) => {
                let dtypes = dtype.is_nullable().then_some(&DType::BOOL).into_iter().chain(dtype.children());
                let children =
                    children.into_iter().zip(dtypes).map(|(child, dtype)| child.into_layout(dtype, rows));
                (LayoutKind::Struct(dtype.is_nullable()), children.collect::<Result<_>>()?)
            }
            (_, Some((table, columns))) => {
                (LayoutKind::Zoned(columns.into()), vec![Layout::chunked(dtype, self.chunks)?, table])
            }
            _ => return Layout::chunked(dtype, self.chunks),
        };
        Ok(Layout { kind, dtype: dtype.clone(), rows, children })
    }
}
