//! Compressing the chunks of one column, in parallel, with one plan, shared dictionaries and zone statistics.

use std::ops::Range;
use std::sync::Arc;

use vortex_array::arrays::Dictionary;
use vortex_array::scheme::{Cascade, Input};
use vortex_array::stats::min_max;
use vortex_array::{Array, BooleanBuffer, Physical, Result, Stats, parallel, set_rows};

use crate::Compressor;
use crate::cascade::Plan;
use crate::dictionary::{Coded, Shared, code_or_recall, compress_coded, shared_codes};
use crate::intern::has_long_runs;

/// The statistics of a zone this large are worth a task of their own.
const LARGE_ZONE_BYTES: usize = 256 << 10;

/// One compressed chunk of a column.
pub struct Chunk {
    /// The values of the dictionary that the chunks before this one shared, if this one is not among them.
    pub closed_dictionary: Option<Array>,
    /// The rows, or their codes if `is_codes`.
    pub array: Array,
    /// Whether `array` holds codes into the dictionary that is closed next.
    pub is_codes: bool,
    /// The statistics of each zone, or part of a zone, that the chunk covers, with its number of rows.
    pub zones: Vec<(usize, Stats)>,
}

/// The dictionary that the latest chunks have codes into.
enum Open {
    Shared(Shared),
    Pinned(Arc<Dictionary>),
}

/// A chunk before its place among the column's dictionaries is known.
enum Draft {
    Done(Array),
    Coded(Coded),
    Pinned(Array, Arc<Dictionary>),
}

/// Compresses a column wave by wave. The result does not depend on the number of threads.
pub struct ColumnCompressor {
    compressor: Arc<Compressor>,
    zone_rows: usize,
    rows: usize,
    plan: Option<Plan>,
    codes_plan: Option<Plan>,
    open: Option<Open>,
}

/// Runs `work` on the items in parallel, each with a copy of the plan, and keeps the last copy. While there is
/// no plan the first item goes alone, so that the others need not search.
fn with_plan<T: Send, R: Send>(
    plan: &mut Option<Plan>,
    items: Vec<T>,
    work: impl Fn(T, &mut Plan) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let (mut items, mut results) = (items.into_iter(), Vec::new());
    if plan.is_none()
        && let Some(first) = items.next()
    {
        results.push(work(first, plan.insert(Plan::default()))?);
    }
    let known = plan.clone().unwrap_or_default();
    let rest = parallel::map(items, |item| {
        let mut plan = known.clone();
        work(item, &mut plan).map(|result| (result, plan))
    });
    for (result, learnt) in rest? {
        results.push(result);
        *plan = Some(learnt);
    }
    Ok(results)
}

impl ColumnCompressor {
    /// A compressor that gathers statistics for zones of `zone_rows`.
    pub fn new(compressor: Arc<Compressor>, zone_rows: usize) -> Self {
        Self { compressor, zone_rows, rows: 0, plan: None, codes_plan: None, open: None }
    }

    /// Compresses the next chunks, none of them empty. `is_whole` says that they are all that the column has.
    pub fn compress(&mut self, chunks: Vec<Array>, is_whole: bool) -> Result<Vec<Chunk>> {
        let shares = !is_whole || chunks.len() > 1;
        let mut jobs = Vec::new();
        for chunk in chunks {
            let first_end = self.zone_rows - self.rows % self.zone_rows;
            let starts = [0].into_iter().chain((first_end..chunk.len()).step_by(self.zone_rows));
            let ends = (first_end..).step_by(self.zone_rows).map(|end| end.min(chunk.len()));
            self.rows += chunk.len();
            jobs.push((starts.zip(ends).map(|(start, end)| start..end).collect::<Vec<_>>(), chunk));
        }
        let compressor = self.compressor.clone();
        let drafts = with_plan(&mut self.plan, jobs, |(zones, chunk), plan| {
            draft(&compressor, &chunk, &zones, shares, plan)
        })?;

        let mut jobs = Vec::new();
        for (draft, zones) in drafts {
            let (closed_dictionary, mapping) = self.assign(&draft)?;
            jobs.push((draft, mapping, self.open.is_some(), closed_dictionary, zones));
        }
        with_plan(&mut self.codes_plan, jobs, |(draft, mapping, is_codes, closed_dictionary, zones), plan| {
            let array = match draft {
                Draft::Done(array) => array,
                Draft::Coded(coded) if !is_codes => {
                    compress_coded(&coded, &mut compressor.place(plan, "dictionary", 1))?
                }
                Draft::Coded(coded) => compressor.place(plan, "dictionary", 1).compress(
                    2,
                    &shared_codes(&coded, mapping.as_deref()),
                    &[],
                )?,
                Draft::Pinned(codes, _) => {
                    compressor.place(plan, "dictionary", 1).compress(3, &codes, &[])?
                }
            };
            Ok(Chunk { closed_dictionary, array, is_codes, zones })
        })
    }

    /// Lets the chunk join the open dictionary, with the mapping of its codes, or else closes that one.
    fn assign(&mut self, draft: &Draft) -> Result<(Option<Array>, Option<Vec<u16>>)> {
        match (draft, &mut self.open) {
            (Draft::Coded(coded), Some(Open::Shared(shared))) => {
                if let Some(mapping) = shared.join(coded)? {
                    return Ok((None, Some(mapping)));
                }
            }
            (Draft::Pinned(_, dictionary), Some(Open::Pinned(open))) if open.same_as(dictionary)? => {
                return Ok((None, None));
            }
            _ => {}
        }
        let closed = self.close_dictionary()?;
        self.open = match draft {
            Draft::Done(_) => None,
            Draft::Coded(coded) => Shared::start(coded).map(Open::Shared),
            Draft::Pinned(_, dictionary) => Some(Open::Pinned(dictionary.clone())),
        };
        Ok((closed, None))
    }

    /// The compressed values of the open dictionary, if there is one. Call it after the last chunk.
    pub fn close_dictionary(&mut self) -> Result<Option<Array>> {
        let values = match self.open.take() {
            None => return Ok(None),
            Some(Open::Shared(shared)) => shared.values,
            Some(Open::Pinned(dictionary)) => dictionary.values().decode_level()?,
        };
        let values = self.compressor.compress_array(&values, &mut Plan::default(), 1, &["dictionary"])?;
        Dictionary::readable_values(&values, self.compressor.editions()).map(Some)
    }
}

fn draft(
    compressor: &Compressor,
    chunk: &Array,
    zones: &[Range<usize>],
    shares: bool,
    plan: &mut Plan,
) -> Result<(Draft, Vec<(usize, Stats)>)> {
    let is_readable = Dictionary::is_readable(chunk.dtype(), compressor.editions());
    if let Some((codes, dictionary)) = chunk.as_dictionary()?.filter(|found| found.1.is_pinned())
        && is_readable
    {
        let zones = zones.iter().map(|zone| Ok((zone.len(), chunk.slice(zone.clone())?.compute_stats()?)));
        let codes =
            codes.cast_ints(vortex_array::PType::U32.narrowest(0, dictionary.values().len() as i128))?;
        let codes = if chunk.dtype().is_nullable() { codes.nullable() } else { codes };
        return Ok((Draft::Pinned(codes, dictionary), zones.collect::<Result<_>>()?));
    }
    let mut input = Input::new(chunk)?;
    // The bounds of numbers are wanted by both the zones and the schemes; those of strings may come from codes.
    let mut stats = None;
    if input.dtype().physical() != Physical::Bytes {
        let found = zone_stats(&input, zones, None)?;
        input = input.with_stats(found.iter().fold(Stats::of_no_rows(), |all, zone| all.merge(&zone.1)));
        stats = Some(found);
    }
    let coded = match shares && is_readable && compressor.prefers_dictionary(&input, plan)? {
        true => code_or_recall(&input, &mut compressor.place(plan, "dictionary", 1))?,
        false => None,
    };
    let stats = stats.map_or_else(|| zone_stats(&input, zones, coded.as_ref()), Ok)?;
    match coded.filter(|coded| compressor.keeps_dictionary(&input, coded.values.len(), plan)) {
        Some(coded) => Ok((Draft::Coded(coded), stats)),
        None => Ok((Draft::Done(compressor.compress_input(&input, plan, 0, &[])?), stats)),
    }
}

fn zone_stats(input: &Input, zones: &[Range<usize>], coded: Option<&Coded>) -> Result<Vec<(usize, Stats)>> {
    let in_runs = coded.is_none() && input.dtype().physical() == Physical::Bytes && has_long_runs(input)?;
    let stats_of = |zone: Range<usize>| {
        let valid = input
            .validity()
            .map(|valid| valid.slice(zone.start, zone.len()))
            .filter(|valid| valid.has_false());
        let values = input.values().slice(zone.clone())?;
        let stats = match (coded.filter(|coded| coded.is_sorted), &valid) {
            (Some(coded), None) => {
                let (min, max) = min_max(&coded.codes[zone.clone()]).unwrap_or_default();
                let [min, max] = [min, max].map(|code| coded.values.scalar_at(code as usize));
                Stats { min: Some(min?), max: Some(max?), ..Stats::of_no_rows() }
            }
            (_, None) if in_runs => {
                let changes = input.changes()?.slice(zone.start, zone.len());
                values.take(&[&[0], &*set_rows(&changes)].concat())?.stats_ignoring_nulls()?
            }
            (_, None) => values.stats_ignoring_nulls()?,
            (_, Some(valid)) => stats_of_valid(&values, valid)?,
        };
        let null_count = valid.map_or(0, |valid| zone.len() - valid.count_set_bits());
        Ok((zone.len(), Stats { null_count: Some(null_count as u64), ..stats }))
    };
    match input.values().nbytes() / zones.len() >= LARGE_ZONE_BYTES {
        true => parallel::map(zones.iter().cloned(), stats_of),
        false => zones.iter().cloned().map(stats_of).collect(),
    }
}

/// The statistics of the `valid` rows among some of an [`Input`]'s values.
fn stats_of_valid(values: &Array, valid: &BooleanBuffer) -> Result<Stats> {
    let first = valid.set_indices().next().unwrap_or(valid.len());
    let filled = match values.dtype().physical() {
        Physical::Nested => return Ok(Stats::of_no_rows()),
        // A null number repeats its neighbour, so only those that come first hold a value from elsewhere.
        Physical::Fixed(_) => Some(values.slice(first..valid.len())?),
        Physical::Bits if first < valid.len() => {
            let bits = values.bits(values.all())?;
            Some(if bits.value(first) { &bits | &!valid } else { &bits & valid }.into())
        }
        _ => None,
    };
    match filled.map(|filled| filled.stats_ignoring_nulls()).transpose()? {
        Some(stats) if stats.nan_count.unwrap_or(0) == 0 => Ok(stats),
        _ => values.filter(valid)?.stats_ignoring_nulls(),
    }
}
