//! The search over schemes, and the plan that remembers its outcome.

use std::sync::Arc;

use vortex_array::scheme::{Cascade, Estimate, Input, Memory, NODE_BYTES, Scheme};
use vortex_array::{Array, BooleanBuffer, Editions, Physical, Registry, Result};

use crate::dictionary::{self, DictionaryScheme};
use crate::structural::{self, StorageScheme};

/// How many schemes may be stacked, not counting those that a parent asks for by name.
const MAX_DEPTH: usize = 4;
/// Up to this many bytes of strings, a child is taken to shrink by a third.
const LITTLE_TEXT: usize = 16 << 10;
/// A plan is made anew once a chunk's ratio is this far from the one that it was made for.
const DRIFT: f64 = 0.12;
/// A plan is made anew after this many chunks anyway: its ratio can hold while another scheme gets better.
const MAX_REUSES: u32 = 48;

/// Compresses arrays with the registered schemes that the editions allow.
#[derive(Clone)]
pub struct Compressor {
    schemes: Vec<Arc<dyn Scheme>>,
    editions: Editions,
    compact: bool,
}

/// What was learnt at one place in a column's tree.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    choice: Option<Choice>,
    /// Distinct values over rows, when a shared dictionary was chosen.
    distinct_share: Option<f64>,
    memories: Vec<(&'static str, Memory)>,
    children: Vec<((&'static str, usize), Plan)>,
}

#[derive(Clone, Copy)]
struct Choice {
    /// The index of the scheme, or `None` to stay plain.
    scheme: Option<usize>,
    /// Compressed bytes over plain bytes, once the scheme has run.
    ratio: Option<f64>,
    reuses: u32,
}

fn entry<K: PartialEq + Copy, V: Default>(entries: &mut Vec<(K, V)>, key: K) -> &mut V {
    let index = entries.iter().position(|entry| entry.0 == key).unwrap_or_else(|| {
        entries.push((key, V::default()));
        entries.len() - 1
    });
    &mut entries[index].1
}

/// The compressor at one place in the tree, as the scheme that runs there sees it.
pub(crate) struct Place<'a> {
    compressor: &'a Compressor,
    plan: &'a mut Plan,
    scheme: &'static str,
    depth: usize,
    best_bytes: usize,
}

impl Compressor {
    /// With `compact`, schemes that are slow to decode are used too.
    pub fn new(registry: &Registry, editions: Editions, compact: bool) -> Self {
        let own: [Arc<dyn Scheme>; 2] = [Arc::new(StorageScheme), Arc::new(DictionaryScheme)];
        let mut schemes = [&own, registry.schemes()].concat();
        schemes.retain(|scheme| {
            scheme.wire_ids().iter().all(|id| editions.allows_array(id))
                && (compact || !scheme.is_compact_only())
        });
        Self { schemes, editions, compact }
    }

    /// The editions that the results can be written under.
    pub fn editions(&self) -> &Editions {
        &self.editions
    }

    /// The same rows, of the same type, compressed.
    pub fn compress(&self, array: &Array) -> Result<Array> {
        self.compress_array(array, &mut Plan::default(), 0, &[])
    }

    pub(crate) fn place<'a>(&'a self, plan: &'a mut Plan, scheme: &'static str, depth: usize) -> Place<'a> {
        Place { compressor: self, plan, scheme, depth, best_bytes: usize::MAX }
    }

    pub(crate) fn compress_array(
        &self,
        array: &Array,
        plan: &mut Plan,
        depth: usize,
        exclude: &[&str],
    ) -> Result<Array> {
        match structural::keep_pinned(array, &mut self.place(plan, "pinned", 0))? {
            Some(dictionary) => Ok(dictionary),
            None => self.compress_input(&Input::new(array)?, plan, depth, exclude),
        }
    }

    pub(crate) fn compress_input(
        &self,
        input: &Input,
        plan: &mut Plan,
        depth: usize,
        exclude: &[&str],
    ) -> Result<Array> {
        if let Some(constant) = self.as_constant(input, plan)? {
            return Ok(constant);
        }
        let ratio_of = |array: &Array| array.nbytes() as f64 / plain_bytes(input).max(1) as f64;
        let grew = |scheme: Option<usize>, array: &Array| {
            scheme.is_some() && array.nbytes() > plain_bytes(input).saturating_add(input.len() / 8 + 1)
        };
        let mut reused = None;
        if let Some(Choice { scheme, ratio, reuses }) =
            plan.choice.filter(|choice| choice.reuses < MAX_REUSES)
            && let Some(array) = self.run(scheme, input, plan, depth)?
        {
            let ratio = ratio.unwrap_or(ratio_of(&array));
            // A few bytes either way are no drift, however small the result.
            if (ratio_of(&array) - ratio).abs() <= DRIFT * ratio + 256.0 / plain_bytes(input).max(1) as f64
                && !grew(scheme, &array)
            {
                self.remember(plan, Choice { scheme, ratio: Some(ratio), reuses: reuses + 1 });
                return Ok(array);
            }
            reused = Some((scheme, array));
        }
        let mut best: Option<(Option<usize>, Array)> = None;
        for (expected, scheme) in self.rank(input, plan, depth, exclude, None)? {
            // Estimates can be far off. For the smallest file, a result that another scheme expects to beat is tested.
            let may_win = |best: &Array| self.compact && expected < best.nbytes() - best.nbytes() / 16;
            if best.as_ref().is_some_and(|best| !may_win(&best.1)) {
                break;
            }
            let array = match reused.take_if(|reused| reused.0 == scheme) {
                Some((_, array)) => Some(array),
                None => self.run(scheme, input, plan, depth)?,
            };
            let results = array.filter(|array| !grew(scheme, array)).map(|array| (scheme, array));
            best = best.into_iter().chain(results).min_by_key(|result| result.1.nbytes());
        }
        let Some((scheme, array)) = best else { return input.array() };
        self.remember(plan, Choice { scheme, ratio: Some(ratio_of(&array)), reuses: 0 });
        Ok(array)
    }

    /// Records the choice, and forgets what the schemes that lost had kept.
    fn remember(&self, plan: &mut Plan, choice: Choice) {
        plan.memories
            .retain(|memory| choice.scheme.is_some_and(|index| self.schemes[index].name() == memory.0));
        plan.choice = Some(choice);
    }

    /// Whether the plan is a dictionary, making the plan if there is none. The caller then builds the dictionary,
    /// so that chunks can share it.
    pub(crate) fn prefers_dictionary(&self, input: &Input, plan: &mut Plan) -> Result<bool> {
        if input.null_count() == input.len() || is_constant(input)? {
            return Ok(false);
        }
        if plan.choice.is_none_or(|choice| choice.reuses >= MAX_REUSES) {
            let scheme = self.rank(input, plan, 0, &[], None)?[0].1;
            plan.choice = Some(Choice { scheme, ratio: None, reuses: 0 });
        }
        Ok(plan
            .choice
            .and_then(|choice| choice.scheme)
            .is_some_and(|index| self.schemes[index].name() == "dictionary"))
    }

    /// Whether a dictionary of `distinct` values is still about as good as when it was chosen.
    pub(crate) fn keeps_dictionary(&self, input: &Input, distinct: usize, plan: &mut Plan) -> bool {
        let share = distinct as f64 / input.len() as f64;
        let keeps = share <= 2.0 * *plan.distinct_share.get_or_insert(share) + 0.01;
        match &mut plan.choice {
            Some(choice) if keeps => choice.reuses += 1,
            _ => (plan.choice, plan.distinct_share) = (None, None),
        }
        keeps
    }

    /// The input as a constant, under its nulls, if all its values are one.
    fn as_constant(&self, input: &Input, plan: &mut Plan) -> Result<Option<Array>> {
        if input.null_count() == input.len() {
            return Ok(Some(Array::null(input.dtype(), input.len())));
        }
        if !is_constant(input)? || (input.null_count() > 0 && !self.editions.allows_array("vortex.masked")) {
            return Ok(None);
        }
        let constant = Array::constant(input.dtype(), input.values().scalar_at(0)?, input.len())?;
        self.mask(constant, input.validity(), plan).map(Some)
    }

    pub(crate) fn mask(
        &self,
        array: Array,
        validity: Option<&BooleanBuffer>,
        plan: &mut Plan,
    ) -> Result<Array> {
        let Some(valid) = validity else { return Ok(array) };
        array.mask(self.place(plan, "validity", 0).compress(0, &valid.clone().into(), &[])?)
    }

    fn run(
        &self,
        scheme: Option<usize>,
        input: &Input,
        plan: &mut Plan,
        depth: usize,
    ) -> Result<Option<Array>> {
        let Some(scheme) = scheme.map(|index| &self.schemes[index]) else {
            let plain = structural::compress_children(input.values(), &mut self.place(plan, "plain", 0))?;
            return self.mask(plain, input.validity(), plan).map(Some);
        };
        let Some(array) = scheme.compress(input, &mut self.place(plan, scheme.name(), depth + 1))? else {
            return Ok(None);
        };
        array
            .expect(input.dtype(), input.len())
            .map_err(|error| error.at(format!("scheme {}", scheme.name())))?;
        self.mask(array, input.validity().filter(|_| !scheme.keeps_nulls()), plan).map(Some)
    }

    /// The expected bytes of the schemes that apply and of staying plain, smallest first. `to_beat` is given for
    /// the child of a scheme that is itself only being estimated: what needs that many bytes may be missing.
    fn rank(
        &self,
        input: &Input,
        plan: &mut Plan,
        depth: usize,
        exclude: &[&str],
        to_beat: Option<usize>,
    ) -> Result<Vec<(usize, Option<usize>)>> {
        let mask_bytes = match input.validity() {
            Some(valid) => self.place(plan, "validity", 0).estimate(&valid.clone().into(), &[])? + NODE_BYTES,
            None => 0,
        };
        let mut ranking = vec![(plain_bytes(input).saturating_add(mask_bytes), None)];
        if depth >= MAX_DEPTH
            || (plain_bytes(input) <= NODE_BYTES && input.dtype().storage() == input.dtype())
        {
            return Ok(ranking);
        }
        // For strings a good dictionary spares training a table; for numbers the others may spare building one.
        let mut schemes: Vec<_> = self.schemes.iter().enumerate().collect();
        schemes.retain(|(_, scheme)| !exclude.contains(&scheme.name()));
        schemes.sort_by_key(|(_, scheme)| input.ptype().is_some() && scheme.name() == "dictionary");
        for (index, scheme) in schemes {
            // Under `compact` the runners-up are tried too, so each needs its estimate.
            let best_bytes = match self.compact {
                true => usize::MAX,
                false => {
                    ranking.iter().fold(to_beat.unwrap_or(usize::MAX), |best, ranked| best.min(ranked.0))
                }
            };
            let mut place = Place { best_bytes, ..self.place(plan, scheme.name(), depth + 1) };
            let is_guess = to_beat.is_some() && !self.compact && input.len() > 4 * Input::SAMPLE_ROWS;
            let estimate = match is_guess && scheme.name() == "dictionary" {
                true => dictionary::guess(input, &mut place)?,
                false => scheme.estimate(input, &mut place)?,
            };
            let bytes = match estimate {
                Estimate::Skip => continue,
                Estimate::Bytes(bytes) => bytes,
                Estimate::Sample => {
                    let (sample, trial) = (input.sample()?, &mut Plan::default());
                    let Some(array) =
                        scheme.compress(sample, &mut self.place(trial, scheme.name(), depth + 1))?
                    else {
                        continue;
                    };
                    array.nbytes() * input.len() / sample.len()
                }
            };
            ranking.push((
                bytes.saturating_add(NODE_BYTES + if scheme.keeps_nulls() { 0 } else { mask_bytes }),
                Some(index),
            ));
        }
        ranking.sort_by_key(|&(bytes, _)| bytes);
        Ok(ranking)
    }
}

/// The bytes of the values as they are. Nested values have no such size: any scheme that takes them wins.
fn plain_bytes(input: &Input) -> usize {
    match input.dtype().physical() {
        Physical::Nested => usize::MAX,
        _ => input.values().nbytes(),
    }
}

fn is_constant(input: &Input) -> Result<bool> {
    // A column that varies nearly always shows it early.
    let starts_constant =
        || input.values().slice(0..input.len().min(32))?.changes().map(|changes| !changes.has_true());
    Ok(input.dtype().physical() != Physical::Nested && starts_constant()? && input.order()?.runs == 1)
}

impl Place<'_> {
    fn child_plan(&mut self, slot: usize) -> &mut Plan {
        entry(&mut self.plan.children, (self.scheme, slot))
    }

    /// A scheme is not applied to its own child, except that a nested type's children start afresh.
    fn excluded<'a>(&self, child: &Array, others: &[&'a str]) -> Vec<&'a str> {
        let own = (child.dtype().physical() != Physical::Nested).then_some(self.scheme);
        others.iter().copied().chain(own).collect()
    }
}

impl Cascade for Place<'_> {
    fn editions(&self) -> &Editions {
        &self.compressor.editions
    }

    fn is_compact(&self) -> bool {
        self.compressor.compact
    }

    fn best_bytes(&self) -> usize {
        self.best_bytes
    }

    fn compress(&mut self, slot: usize, child: &Array, exclude: &[&str]) -> Result<Array> {
        let (compressor, depth, exclude) = (self.compressor, self.depth, self.excluded(child, exclude));
        compressor.compress_array(child, self.child_plan(slot), depth, &exclude)
    }

    fn compress_with(&mut self, slot: usize, child: &Input, scheme: &str) -> Result<Array> {
        let (compressor, depth) = (self.compressor, self.depth);
        let index = compressor.schemes.iter().position(|known| known.name() == scheme);
        compressor.run(index, child, self.child_plan(slot), depth)?.map_or_else(|| child.array(), Ok)
    }

    fn estimate(&mut self, child: &Array, exclude: &[&str]) -> Result<usize> {
        let (input, exclude) = (Input::new(child)?, self.excluded(child, exclude));
        if input.null_count() == input.len() || (input.null_count() == 0 && is_constant(&input)?) {
            return Ok(0);
        }
        // Training a table on a little text would take longer than all the rest.
        if input.dtype().physical() == Physical::Bytes
            && plain_bytes(&input) < LITTLE_TEXT
            && !self.is_compact()
        {
            return Ok(plain_bytes(&input) * 2 / 3);
        }
        Ok(self.compressor.rank(&input, &mut Plan::default(), self.depth, &exclude, Some(self.best_bytes))?
            [0]
        .0)
    }

    fn memory(&mut self) -> &mut Memory {
        entry(&mut self.plan.memories, self.scheme)
    }
}
