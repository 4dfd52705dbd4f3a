//! Ruling rows out by file statistics and zone maps, before any of their data is read.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;

use vortex_array::expr::{Bound, Node};
use vortex_array::{
    Array, BooleanBuffer, DType, Error, PType, Predicate, Result, Rows, Scalar, uniform_bits,
};

use crate::reader::{Dictionaries, Reader};
use crate::zones::Role;
use crate::{File, Layout, LayoutKind};

/// Row ranges that ascend and do not touch.
pub(crate) type Ranges = Vec<Range<usize>>;

/// The statistics of equal runs of a column's rows. Whatever is null or missing is unknown.
pub(crate) struct Zones {
    pub first_row: usize,
    pub rows: usize,
    pub zone_rows: usize,
    pub columns: Vec<(Role, Array)>,
}

/// What is asked of each value.
enum Question<'a> {
    Passes(&'a Predicate),
    Fails(&'a Predicate),
    IsValid,
    IsNull,
}

impl Zones {
    /// All the statistics of the field at `path`: the file's if it is a column, then its zone maps.
    pub fn of_field(file: &File, path: &[usize]) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        if let [column] = *path {
            found.push(Self::of_file(file, column)?);
        }
        let dictionaries = Dictionaries::default();
        Self::find(&Reader::new(&file.0, &dictionaries, false), file.layout(), path, 0, &mut found)?;
        Ok(found)
    }

    /// The zone maps beneath `layout`, whose first row is `first_row`, for the field at `path`.
    fn find(
        reader: &Reader,
        layout: &Layout,
        path: &[usize],
        first_row: usize,
        found: &mut Vec<Self>,
    ) -> Result<()> {
        match (&layout.kind, path.split_first()) {
            (LayoutKind::Zoned(shape), None) => {
                let count = layout.rows.div_ceil(shape.zone_rows);
                let table = reader.read(&layout.children[1], &[], Rows::Range(0, count))?;
                let column = |(index, (role, _)): (usize, &(Role, _))| match role {
                    Role::BoundedMax => {
                        let (cell, known) = (table.field(index)?, Predicate::Int(0, 0));
                        Ok((Role::Max, cell.field(0)?.mask(cell.field(1)?.test(&known, cell.all())?.into())?))
                    }
                    _ => Ok((*role, table.field(index)?)),
                };
                let columns = shape.columns.iter().enumerate().map(column).collect::<Result<_>>()?;
                found.push(Self { first_row, rows: layout.rows, zone_rows: shape.zone_rows, columns });
            }
            (LayoutKind::Zoned(_), _) => Self::find(reader, &layout.children[0], path, first_row, found)?,
            (LayoutKind::Struct(false), Some((&index, rest))) => {
                Self::find(reader, &layout.children[index], rest, first_row, found)?
            }
            (LayoutKind::Chunked(starts), _) => {
                for (child, start) in layout.children.iter().zip(starts) {
                    Self::find(reader, child, path, first_row + start, found)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The file's statistics of a column, as one zone.
    fn of_file(file: &File, column: usize) -> Result<Self> {
        let (stats, dtype) = (file.column_stats(column)?, file.0.root.field_at(column)?.dtype);
        let count = DType::from(PType::U64);
        let cells = [
            (Role::Min, &dtype, stats.min),
            (Role::Max, &dtype, stats.max),
            (Role::NullCount, &count, stats.null_count.map(Scalar::from)),
            (Role::NanCount, &count, stats.nan_count.map(Scalar::from)),
        ];
        let columns = cells.into_iter().filter_map(|(role, dtype, cell)| {
            Some(Array::constant(dtype, cell?, 1).map(|cell| (role, cell)))
        });
        let rows = file.len() as usize;
        Ok(Self { first_row: 0, rows, zone_rows: rows.max(1), columns: columns.collect::<Result<_>>()? })
    }

    fn count(&self) -> usize {
        self.rows.div_ceil(self.zone_rows)
    }

    pub fn column(&self, role: Role) -> Option<&Array> {
        self.columns.iter().find(|column| column.0 == role).map(|column| &column.1)
    }

    /// The zones whose cell is known and passes.
    fn known(&self, role: Role, predicate: Option<&Predicate>, rows: Rows) -> Result<BooleanBuffer> {
        let (Some(cells), Some(predicate)) = (self.column(role), predicate) else {
            return Ok(uniform_bits(false, rows.len()));
        };
        let passes = cells.test(predicate, rows)?;
        Ok(cells.validity(rows)?.map_or_else(|| passes.clone(), |valid| &passes & &valid))
    }

    /// The zones in which no row can answer yes.
    fn ruled_out(&self, question: &Question) -> Result<BooleanBuffer> {
        let (count, all) = (self.count(), Rows::Range(0, self.count()));
        let known = |role, predicate: Option<&Predicate>| self.known(role, predicate, all);
        let counts = |role, count: usize| known(role, Some(&Predicate::Int(count as i128, count as i128)));
        let is_last = BooleanBuffer::collect_bool(count, |zone| zone + 1 == count);
        let last_is_null = &is_last & &counts(Role::NullCount, self.rows - (count - 1) * self.zone_rows)?;
        let all_null = &counts(Role::NullCount, self.zone_rows)? | &last_is_null;
        // Bounds leave NaNs out, so they speak for a zone only if it has none or NaNs would answer no.
        let (by_bounds, nan_answers_yes) = match question {
            Question::IsNull => return counts(Role::NullCount, 0),
            Question::IsValid
            | Question::Passes(Predicate::Other(_))
            | Question::Fails(Predicate::Other(_)) => return Ok(all_null),
            Question::Passes(range) => {
                let [below, above] = outside(range);
                let apart = &known(Role::Max, below.as_ref())? | &known(Role::Min, above.as_ref())?;
                (apart, matches!(range, Predicate::Float { nan: true, .. }))
            }
            Question::Fails(range) => {
                let (numbers, nan_fails) = match **range {
                    Predicate::Float { low, high, nan } => (Predicate::Float { low, high, nan: false }, !nan),
                    _ => ((*range).clone(), false),
                };
                (&known(Role::Min, Some(&numbers))? & &known(Role::Max, Some(&numbers))?, nan_fails)
            }
        };
        Ok(&all_null | &if nan_answers_yes { &by_bounds & &counts(Role::NanCount, 0)? } else { by_bounds })
    }
}

/// The ranges of the values below and above `range`, where there are any.
fn outside(range: &Predicate) -> [Option<Predicate>; 2] {
    let beyond = |bound: &std::ops::Bound<Vec<u8>>| match bound.clone() {
        Included(bytes) => Some(Excluded(bytes)),
        Excluded(bytes) => Some(Included(bytes)),
        Unbounded => None,
    };
    match range {
        Predicate::Int(low, high) => [
            low.checked_sub(1).map(|below| Predicate::Int(i128::MIN, below)),
            high.checked_add(1).map(|above| Predicate::Int(above, i128::MAX)),
        ],
        &Predicate::Float { low, high, .. } => [
            (low > f64::NEG_INFINITY).then(|| Predicate::Float {
                low: f64::NEG_INFINITY,
                high: low.next_down(),
                nan: false,
            }),
            (high < f64::INFINITY).then(|| Predicate::Float {
                low: high.next_up(),
                high: f64::INFINITY,
                nan: false,
            }),
        ],
        Predicate::Bytes(low, high) => [
            beyond(low).map(|below| Predicate::Bytes(Unbounded, below)),
            beyond(high).map(|above| Predicate::Bytes(above, Unbounded)),
        ],
        Predicate::Other(_) => [None, None],
    }
}

/// The rows covered by at least `needed` of the sets of ranges.
fn covered(sets: Vec<Ranges>, needed: usize) -> Ranges {
    let mut edges: Vec<_> =
        sets.into_iter().flatten().flat_map(|range| [(range.start, false), (range.end, true)]).collect();
    edges.sort_unstable();
    let (mut ranges, mut depth) = (Ranges::new(), 0);
    for (row, is_end) in edges {
        depth += usize::from(!is_end);
        match (depth == needed, ranges.last_mut()) {
            (true, Some(open)) if is_end => open.end = row,
            (true, _) => ranges.push(row..row),
            _ => {}
        }
        depth -= usize::from(is_end);
    }
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// The rows at which some of the conditions cannot be true.
pub(crate) fn ruled_out_by_any(file: &File, conditions: &[Bound]) -> Result<Ranges> {
    Ok(covered(
        conditions.iter().map(|condition| ruled_out(file, condition, true)).collect::<Result<_>>()?,
        1,
    ))
}

/// The rows at which `condition` cannot be `wanted`.
fn ruled_out(file: &File, condition: &Bound, wanted: bool) -> Result<Ranges> {
    let (input, question) = match &condition.node {
        Node::Not(inner) => return ruled_out(file, inner, !wanted),
        Node::Junction(is_and, terms) => {
            let sets = terms.iter().map(|term| ruled_out(file, term, wanted)).collect::<Result<_>>()?;
            return Ok(covered(sets, if *is_and == wanted { 1 } else { terms.len() }));
        }
        Node::Test { input, predicate, hull } if wanted => {
            (input, Question::Passes(hull.as_ref().unwrap_or(predicate)))
        }
        Node::Test { input, predicate, .. } => (input, Question::Fails(predicate)),
        Node::IsNull(input) => (input, if wanted { Question::IsNull } else { Question::IsValid }),
        _ => return Ok(Ranges::new()),
    };
    let (Node::Column(path), false) = (&input.node, file.is_empty()) else { return Ok(Ranges::new()) };
    let place = |error: Error| error.at(format_args!("the statistics of column '{}'", input.field.name()));
    let (maps, mut sets) = (Zones::of_field(file, path).map_err(place)?, Vec::new());
    for zones in maps.iter().filter(|zones| zones.rows > 0) {
        let row = |zone: usize| zones.first_row + zones.rows.min(zone * zones.zone_rows);
        let ruled_out = zones.ruled_out(&question).map_err(place)?;
        sets.push(ruled_out.set_slices().map(|(first, end)| row(first)..row(end)).collect());
    }
    Ok(covered(sets, 1))
}
