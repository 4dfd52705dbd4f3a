//! Checking a whole file: every checksum, every value, and the statistics against the data.

use std::fmt;
use std::ops::Range;

use arrow_schema::FieldRef;
use vortex_array::{Array, Error, Kind, Result, Rows, Scalar, Stats, ensure, parallel};

use crate::chunker::CHUNK_ROWS;
use crate::prune::Zones;
use crate::reader::{Dictionaries, Reader, dtype_at};
use crate::scan::chunk_starts;
use crate::zones::Role;
use crate::{File, Layout, LayoutKind};

/// One damaged place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The column; `None` for bytes that belong to none.
    pub column: Option<String>,
    /// The rows that are affected; all of them for damage to statistics that cannot be read.
    pub rows: Range<u64>,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.column {
            Some(column) => write!(f, "column '{column}', rows {:?}: {}", self.rows, self.problem),
            None => f.write_str(&self.problem),
        }
    }
}

impl File {
    /// Reads everything and lists the damage. Without checksums ([`Self::has_checksums`]), changed values that
    /// still fit the structure and the statistics go unnoticed.
    pub fn verify(&self) -> Result<Vec<Damage>> {
        let columns = self.schema().fields().iter().enumerate();
        let found = parallel::run(true, || {
            parallel::map(columns, |(index, field)| self.verify_column(index, field))
        })?;
        let mut found = found.concat();
        found.extend(damage(None, 0..0, self.verify_filler())?);
        self.0.segments.source.check_unchanged().map(|()| found)
    }

    fn verify_column(&self, index: usize, field: &FieldRef) -> Result<Vec<Damage>> {
        let (rows, dictionaries, name) =
            (self.layout().rows, Dictionaries::default(), Some(field.name().as_str()));
        let mut maps = Vec::new();
        let read_maps = self.find_zone_maps(&mut vec![index], &mut maps);
        let mut found =
            Vec::from_iter(damage(name, 0..rows, read_maps.map_err(|error| error.at("its statistics")))?);
        let cuts: Vec<_> =
            [0].into_iter().chain(chunk_starts(self.layout(), &[index])).chain([rows]).collect();
        let parts = cuts.windows(2).flat_map(|cut| {
            (cut[0]..cut[1]).step_by(CHUNK_ROWS).map(|start| start..cut[1].min(start + CHUNK_ROWS))
        });
        let mut claims: Vec<_> =
            maps.iter().map(|(path, zones)| (path, zones, Stats::of_no_rows())).collect();
        for part in parts {
            dictionaries.sweep();
            let reader = Reader::new(&self.0, &dictionaries, true);
            let checked = self.read_segments(self.layout(), Some(index), part.clone()).and_then(|()| {
                in_halves(part.clone().into(), &|rows| {
                    let array = reader.read(self.layout(), &[index], rows)?;
                    verify_nodes(&array)?;
                    self.registry().checks().iter().try_for_each(|check| check(&array))?;
                    array.to_arrow_as(field.data_type()).map(drop)
                })?;
                claims.iter_mut().try_for_each(|(path, zones, open)| {
                    self.verify_zones(&reader, path, zones, part.clone(), open)
                })
            });
            if checked.is_err() {
                // The zones that this part leaves open can no longer be counted.
                claims.iter_mut().for_each(|claim| claim.2 = Stats::default());
            }
            found.extend(damage(name, part, checked)?);
        }
        Ok(found)
    }

    /// The zone maps of the field at `path` and of the fields beneath it, and the file's statistics of a column.
    fn find_zone_maps(&self, path: &mut Vec<usize>, found: &mut Vec<(Vec<usize>, Zones)>) -> Result<()> {
        found.extend(Zones::of_field(self, path)?.into_iter().map(|zones| (path.clone(), zones)));
        if let Kind::Struct(fields) = dtype_at(self.dtype(), path).kind() {
            for index in 0..fields.len() {
                path.push(index);
                self.find_zone_maps(path, found)?;
                path.pop();
            }
        }
        Ok(())
    }

    /// Reads every byte of the segments that `rows` depend on, since decoding them need not.
    fn read_segments(&self, layout: &Layout, column: Option<usize>, rows: Range<usize>) -> Result<()> {
        let whole = |child: &Layout| self.read_segments(child, column, 0..child.rows);
        match (&layout.kind, layout.fields().zip(column)) {
            (_, Some((fields, index))) => self.read_segments(&fields[index], None, rows),
            // A segment is read with the part that holds its first row.
            (LayoutKind::Flat(index), _) if rows.start == 0 => {
                self.0.segments.open(*index, true)?.read_all().map(drop)
            }
            (LayoutKind::Chunked(starts), _) => Rows::from(rows).for_each_run(starts, |index, rows, _| {
                self.read_segments(&layout.children[index], column, rows.span())
            }),
            (LayoutKind::Struct(_), _) => {
                layout.children.iter().try_for_each(|child| self.read_segments(child, None, rows.clone()))
            }
            (LayoutKind::Dict | LayoutKind::Zoned(_), _) => {
                let (data, side) = if let LayoutKind::Dict = layout.kind { (1, 0) } else { (0, 1) };
                self.read_segments(&layout.children[data], column, rows.clone())?;
                if rows.start == 0 { whole(&layout.children[side]) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    /// Compares the zones that `part` reaches with the data. `open` carries a zone from part to part.
    fn verify_zones(
        &self,
        reader: &Reader,
        path: &[usize],
        zones: &Zones,
        part: Range<usize>,
        open: &mut Stats,
    ) -> Result<()> {
        let (mut row, end) = (part.start.max(zones.first_row), part.end.min(zones.first_row + zones.rows));
        while row < end {
            let zone = (row - zones.first_row) / zones.zone_rows;
            let zone_end = zones.first_row + zones.rows.min((zone + 1) * zones.zone_rows);
            let rows = Rows::Range(row, zone_end.min(end));
            for found in in_halves(rows, &|rows| reader.read(self.layout(), path, rows)?.compute_stats())? {
                *open = found.merge(open);
            }
            row += rows.len();
            if row == zone_end {
                let cell = |role| zones.column(role).map(|cells| cells.scalar_at(zone)).transpose();
                let count = |role| {
                    cell(role).map(|cell| cell.and_then(|cell| cell.as_int()).map(|count| count as u64))
                };
                let (null_count, nan_count) = (count(Role::NullCount)?, count(Role::NanCount)?);
                let claimed = Stats {
                    min: cell(Role::Min)?,
                    max: cell(Role::Max)?,
                    null_count,
                    nan_count,
                    ..Stats::default()
                };
                compare(&claimed, &std::mem::replace(open, Stats::of_no_rows()))?;
            }
        }
        Ok(())
    }

    /// In a file with checksums, the bytes that no checksum covers have known values.
    fn verify_filler(&self) -> Result<()> {
        let segments = &self.0.segments;
        if !self.has_checksums() {
            return Ok(());
        }
        let (mut end, mut expected) = (0, &crate::container::HEAD[..]);
        for span in segments
            .spans
            .iter()
            .map(|span| span.position..span.end())
            .chain(segments.spans.is_empty().then_some(8..8))
        {
            let mut filler = vec![0; span.start.saturating_sub(end).min(128) as usize];
            segments.source.read_at(end, &mut filler)?;
            let is_intact =
                filler.strip_prefix(expected).is_some_and(|padding| padding.iter().all(|&byte| byte == 0));
            ensure!(
                is_intact,
                Corrupt,
                "bytes {end}..{} of the file, which hold no data, have changed",
                span.start
            );
            (end, expected) = (span.end, &[]);
        }
        Ok(())
    }
}

/// Reads `rows` at once, or in pieces if they are too much for that.
fn in_halves<T: Clone>(rows: Rows, read: &dyn Fn(Rows) -> Result<T>) -> Result<Vec<T>> {
    match read(rows) {
        Err(Error::TooLarge(_)) if rows.len() > 1 => {
            let first = in_halves(rows.part(0..rows.len() / 2), read)?;
            Ok([first, in_halves(rows.part(rows.len() / 2..rows.len()), read)?].concat())
        }
        batch => Ok(vec![batch?]),
    }
}

/// A failed check as damage; an error that says nothing about the file stays an error.
fn damage(column: Option<&str>, rows: Range<usize>, checked: Result<()>) -> Result<Option<Damage>> {
    let problem = match checked {
        Ok(()) => return Ok(None),
        Err(Error::Io(error)) => return Err(error.into()),
        Err(Error::Corrupt(problem)) => problem,
        Err(other) => other.to_string(),
    };
    Ok(Some(Damage { column: column.map(str::to_owned), rows: rows.start as u64..rows.end as u64, problem }))
}

/// Compares any statistics that a node carries with its rows.
fn verify_nodes(array: &Array) -> Result<()> {
    if let Some(claimed) = array.stats() {
        compare(claimed, &array.compute_stats()?)?;
    }
    array.children().iter().try_for_each(verify_nodes)
}

/// An error if statistics that were stored contradict those that were found.
fn compare(claimed: &Stats, found: &Stats) -> Result<()> {
    let is_below = |a: &Option<Scalar>, b: &Option<Scalar>| match (a, b) {
        (Some(a), Some(b)) if !a.is_null() && !b.is_null() => match a.as_float().zip(b.as_float()) {
            Some((a, b)) => a < b,
            None => a.total_cmp(b).is_lt(),
        },
        _ => false,
    };
    ensure!(!is_below(&found.min, &claimed.min), Corrupt, "a value lies below the recorded minimum");
    ensure!(!is_below(&claimed.max, &found.max), Corrupt, "a value lies above the recorded maximum");
    // Without a null count, some of the rows could not be read and no count is complete.
    let nan_count = found.null_count.and(found.nan_count);
    for (name, claimed, found) in
        [("nulls", claimed.null_count, found.null_count), ("NaNs", claimed.nan_count, nan_count)]
    {
        if let Some((claimed, found)) = claimed.zip(found) {
            ensure!(claimed == found, Corrupt, "there are {found} {name} where {claimed} are recorded");
        }
    }
    Ok(())
}
