//! What takes the space in a file, found from its array trees and a small sample of its rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef};
use vortex_array::{Physical, Scalar};

use super::super::files::Vortex;
use super::super::text::size;
use crate::file::{Layout, LayoutKind};
use crate::{Array, File, Result};

/// The plain size of values of varying length comes from this many runs of this many rows.
const SAMPLE_RUNS: u64 = 8;
const SAMPLE_ROWS: u64 = 256;

pub(super) struct Report<'a> {
    pub(super) name: String,
    pub(super) rows: u64,
    pub(super) bytes: u64,
    pub(super) columns: Vec<Column<'a>>,
    pub(super) editions: Vec<&'static str>,
    pub(super) has_checksums: bool,
}

pub(super) struct Column<'a> {
    pub(super) field: FieldRef,
    pub(super) pieces: Vec<Piece<'a>>,
    /// The size of the values without compression.
    pub(super) plain_bytes: Option<u64>,
    pub(super) nulls: Option<u64>,
    pub(super) range: Option<[String; 2]>,
    pub(super) range_is_exact: bool,
}

/// One segment of the file.
pub(super) struct Piece<'a> {
    pub(super) layout: &'a Layout,
    pub(super) bytes: Range<u64>,
    pub(super) role: Role,
    first_row: usize,
    /// The encodings that lead to the largest buffer.
    pub(super) cascade: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Rows,
    /// The distinct values that the codes of several chunks share.
    Dictionary,
    Codes,
    ListElements,
    Statistics,
}

impl Piece<'_> {
    pub(super) fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub(super) fn describe(&self) -> String {
        let (rows, span) = (self.layout.rows, self.first_row..self.first_row + self.layout.rows);
        let what = match self.role {
            Role::Rows => format!("rows {span:?}"),
            Role::Codes => format!("dictionary codes of rows {span:?}"),
            Role::Dictionary => format!("a dictionary of {rows}"),
            Role::ListElements => format!("{rows} list elements"),
            Role::Statistics => "zone statistics".into(),
        };
        format!("{what}: {}", size(self.len()))
    }
}

impl Column<'_> {
    pub(super) fn bytes(&self) -> u64 {
        self.pieces.iter().map(Piece::len).sum()
    }

    pub(super) fn ratio(&self) -> Option<f64> {
        self.plain_bytes
            .filter(|&plain| plain > 0 && self.bytes() > 0)
            .map(|plain| plain as f64 / self.bytes() as f64)
    }

    /// Each cascade and its bytes, largest first.
    pub(super) fn cascades(&self) -> Vec<(String, u64)> {
        let mut bytes = BTreeMap::new();
        for piece in self.pieces.iter().filter(|piece| piece.role != Role::Statistics) {
            *bytes.entry(piece.cascade.join(" > ")).or_default() += piece.len();
        }
        let mut cascades = Vec::from_iter(bytes);
        cascades.sort_by_key(|&(_, bytes)| Reverse(bytes));
        cascades
    }
}

impl<'a> Report<'a> {
    pub(super) fn of(vortex: &'a Vortex) -> Result<Self> {
        let file = &vortex.file;
        let columns = file.schema().fields().iter().enumerate().map(|(index, field)| {
            let stats = file.column_stats(index)?;
            let bound = |value: Option<Scalar>| value_text(file, index, value?);
            let range = bound(stats.min).zip(bound(stats.max)).map(<[String; 2]>::from);
            let (plain_bytes, nulls) = (plain_bytes(file, index), stats.null_count);
            Ok(Column {
                field: field.clone(),
                pieces: Vec::new(),
                plain_bytes,
                nulls,
                range,
                range_is_exact: stats.exact,
            })
        });
        let mut walk = Walk { file, columns: columns.collect::<Result<_>>()?, shared: Vec::new() };
        walk.visit(file.layout(), None, Role::Rows, 0)?;
        let Walk { mut columns, shared, .. } = walk;
        if shared.iter().any(|piece| piece.role != Role::Statistics) {
            let field =
                Field::new("(stored together)", DataType::Struct(file.schema().fields().clone()), false)
                    .into();
            columns.push(Column {
                field,
                pieces: shared,
                plain_bytes: None,
                nulls: None,
                range: None,
                range_is_exact: false,
            });
        }
        let (name, editions) = (vortex.name.clone(), file.editions_needed()?);
        Ok(Self {
            name,
            rows: file.len(),
            bytes: file.size(),
            columns,
            editions,
            has_checksums: file.has_checksums(),
        })
    }

    pub(super) fn largest_first(&self) -> Vec<&Column<'a>> {
        let mut columns: Vec<_> = self.columns.iter().collect();
        columns.sort_by_cached_key(|column| Reverse(column.bytes()));
        columns
    }

    /// The bytes that belong to no column.
    pub(super) fn overhead(&self) -> u64 {
        self.bytes.saturating_sub(self.columns.iter().map(Column::bytes).sum())
    }

    pub(super) fn share(&self, bytes: u64) -> String {
        format!("{:.1}%", 100.0 * bytes as f64 / self.bytes as f64)
    }
}

/// Hands each segment to its column.
struct Walk<'a> {
    file: &'a File,
    columns: Vec<Column<'a>>,
    /// The segments that hold several columns.
    shared: Vec<Piece<'a>>,
}

impl<'a> Walk<'a> {
    fn visit(
        &mut self,
        layout: &'a Layout,
        column: Option<usize>,
        role: Role,
        first_row: usize,
    ) -> Result<()> {
        let special = |special| if role == Role::Rows { special } else { role };
        for (index, child) in layout.children.iter().enumerate() {
            match (&layout.kind, index) {
                (LayoutKind::Chunked(starts), _) => {
                    self.visit(child, column, role, first_row + starts[index])
                }
                (&LayoutKind::Struct(has_validity), _) if column.is_none() && role == Role::Rows => {
                    self.visit(child, index.checked_sub(has_validity.into()), role, first_row)
                }
                (LayoutKind::Zoned(_), 1) => self.visit(child, column, Role::Statistics, 0),
                (LayoutKind::Dict, 0) => self.visit(child, column, special(Role::Dictionary), 0),
                (LayoutKind::Dict, _) => self.visit(child, column, special(Role::Codes), first_row),
                (LayoutKind::List, 0) => self.visit(child, column, special(Role::ListElements), 0),
                _ => self.visit(child, column, role, first_row),
            }?;
        }
        if let LayoutKind::Flat(_) = layout.kind {
            let mut cascade =
                Vec::from_iter(matches!(role, Role::Dictionary | Role::Codes).then_some("dict"));
            if role != Role::Statistics {
                add_cascade(&self.file.array(layout)?, &mut cascade);
            }
            let bytes = self.file.byte_ranges(layout).pop().unwrap_or_default();
            let pieces = column
                .and_then(|column| self.columns.get_mut(column))
                .map_or(&mut self.shared, |column| &mut column.pieces);
            pieces.push(Piece { layout, bytes, role, first_row, cascade });
        }
        Ok(())
    }
}

/// Follows the child that holds the most bytes, leaving out the nodes that compress nothing.
fn add_cascade(array: &Array, cascade: &mut Vec<&'static str>) {
    let own_bytes: usize = array.buffers().iter().map(vortex_array::Buffer::len).sum();
    let largest = array
        .children()
        .iter()
        .rev()
        .max_by_key(|child| child.nbytes())
        .filter(|child| child.nbytes() > own_bytes);
    let name = array.encoding().name();
    let is_wrapper =
        largest.is_some() && matches!(name, "masked" | "relabel" | "widen" | "slice" | "bounded");
    if !is_wrapper && (name != "plain" || cascade.is_empty()) {
        cascade.push(name);
    }
    largest.inspect(|child| add_cascade(child, cascade));
}

fn value_text(file: &File, column: usize, value: Scalar) -> Option<String> {
    let field = file.schema().field(column);
    let array = Array::constant(&file.dtype().fields()?[column].dtype, value, 1).ok()?;
    vtx_formats::value_text(field, &array.to_arrow_as(field.data_type()).ok()?, 0).ok()
}

/// `None` if the sample cannot be read, which need not hide the rest of the report.
fn plain_bytes(file: &File, column: usize) -> Option<u64> {
    let (field, rows) = (&file.dtype().fields()?[column], file.len());
    if let Physical::Fixed(width) = field.dtype.physical() {
        return rows.checked_mul(width as u64);
    }
    let stride = rows.div_ceil(SAMPLE_RUNS).max(1);
    let starts = (0..rows).step_by(stride as usize);
    let sample = starts.flat_map(|start| start..rows.min(start + stride.min(SAMPLE_ROWS)));
    let scan = file.scan().columns([file.schema().field(column).name()]).take(sample);
    let (mut sampled_bytes, mut sampled_rows) = (0, 0);
    for batch in scan.collect().ok()? {
        sampled_bytes += arrow_bytes(batch.column(0))?;
        sampled_rows += batch.num_rows();
    }
    Some((sampled_bytes as f64 / sampled_rows.max(1) as f64 * rows as f64) as u64)
}

/// The bytes of an array's values, without any sharing between them.
fn arrow_bytes(array: &ArrayRef) -> Option<usize> {
    let plain = match array.data_type() {
        DataType::Dictionary(_, values) => values,
        DataType::RunEndEncoded(_, values) => values.data_type(),
        DataType::Utf8View => &DataType::Utf8,
        DataType::BinaryView => &DataType::Binary,
        _ => return array.to_data().get_slice_memory_size().ok(),
    };
    arrow_bytes(&arrow_cast::cast(array, plain).ok()?)
}
