//! Learns a dictionary. Each round tokenizes a fresh sample, then keeps the tokens, and the pairs of
//! neighbouring tokens, that save the most bytes. Codes get a bit wider whenever that pays.

use vortex_array::simd::largest;
use vortex_array::{Result, Strings};
use vortex_tokens::{Coded, code_in_parallel, sample};

use crate::matcher::Matcher;
use crate::token::Token;
use crate::tokenize::Tokenized;

pub(crate) const LEAST_BITS: u32 = 9;
/// Larger dictionaries fall out of the second-level cache.
const MOST_BITS: u32 = 14;
/// Training takes time in proportion to the dictionary, so it is usually at most this many times the root of the text's size.
const TOKENS_PER_ROOT_BYTE: usize = 4;

/// Tokens can only double in length each round, so the first rounds say nothing of the best width.
const WARM_UP_ROUNDS: usize = 2;

/// Pairs overlap each other and the tokens that they replace, so they promise this much more than they save.
const OVERSTATEMENT: f32 = 1.3;
/// Past the usual width, one more bit must promise this many times its cost.
const LARGE_SAVING: f32 = 1.65;

/// The share of a full sample that most rounds take.
const SMALL_SAMPLE: f32 = 0.55;

/// How hard to train.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    most_bits: u32,
    least_rounds: usize,
    /// A full sample has about this many codes for each token of the dictionary.
    codes_per_token: f32,
}

impl Effort {
    pub(crate) const FULL: Self = Self { most_bits: MOST_BITS, least_rounds: 5, codes_per_token: 20.0 };
    /// Enough to tell whether the text suits, in about half a millisecond.
    pub(crate) const SKETCH: Self = Self { most_bits: LEAST_BITS, least_rounds: 4, codes_per_token: 14.0 };
}

/// A token with the bytes that it is expected to save over the whole text.
type Candidate = (f32, Token);

/// Calls `visit` with each pair of codes that are neighbours within a row at least twice, and how often.
fn count_pairs(sample: &Tokenized, counts: &[u32], mut visit: impl FnMut(usize, usize, u32)) {
    let none = counts.len();
    let mut successors: Vec<u16> = sample.codes.iter().skip(1).copied().chain([0]).collect();
    sample.offsets.iter().filter(|&&end| end > 0).for_each(|&end| successors[end as usize - 1] = none as u16);

    // Grouping the successors by the code before them needs no hash table and stays in the cache.
    let starts =
        counts.iter().scan(0, |total, &count| Some(std::mem::replace(total, *total + count as usize)));
    let (mut ends, mut grouped) = (starts.collect::<Vec<_>>(), vec![0; successors.len()]);
    for (&code, successor) in sample.codes.iter().zip(successors) {
        grouped[ends[usize::from(code)]] = successor;
        ends[usize::from(code)] += 1;
    }
    let (mut seen, mut repeated) = (vec![0; none + 1], vec![0; none + 2]);
    for (first, (&count, &end)) in counts.iter().zip(&ends).enumerate().filter(|(_, (count, _))| **count > 1)
    {
        let group = grouped[end - count as usize..end].iter().map(|&second| usize::from(second));
        let mut found = 0;
        for second in group.clone() {
            seen[second] += 1;
            repeated[found] = second;
            found += usize::from(seen[second] == 2);
        }
        repeated[..found]
            .iter()
            .filter(|&&second| second != none)
            .for_each(|&second| visit(first, second, seen[second]));
        group.for_each(|second| seen[second] = 0);
    }
}

/// The tokens, and with `pairs` their pairs, that save more than their place in the dictionary costs.
/// A code of the sample stands for `code_bytes` of output.
fn candidates(tokens: &[Token], sample: &Tokenized, code_bytes: f32, pairs: bool) -> Vec<Candidate> {
    let mut candidates = Vec::with_capacity(3 * tokens.len());
    let mut offer = |token: Token, uses: f32| {
        let saving = uses * code_bytes - (token.len() + size_of::<u16>()) as f32;
        if saving > 0.0 && token.len() > 1 {
            candidates.push((saving, token));
        }
    };
    let mut counts = vec![0; tokens.len()];
    sample.codes.iter().for_each(|&code| counts[usize::from(code)] += 1);
    // A token has proved itself on earlier samples, while a pair may be this sample's luck.
    tokens
        .iter()
        .zip(&counts)
        .filter(|(_, count)| **count > 0)
        .for_each(|(&token, &count)| offer(token, count as f32 + 0.5));
    if pairs {
        count_pairs(sample, &counts, |first, second, count| {
            tokens[first].join(tokens[second]).into_iter().for_each(|pair| offer(pair, count as f32 - 0.5));
        });
    }
    candidates
}

/// Moves the best `count` candidates to the front, and returns them and the rest.
fn split_best(candidates: &mut [Candidate], count: usize) -> (&mut [Candidate], &mut [Candidate]) {
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
    }
    candidates.split_at_mut(count.min(candidates.len()))
}

/// The widest codes that are ordinarily worth the time to train for.
pub(crate) fn usual_bits(text: &Strings) -> u32 {
    (TOKENS_PER_ROOT_BYTE * text.span().len().isqrt()).max(1).ilog2().clamp(LEAST_BITS, MOST_BITS)
}

/// Learns the tokens that make `text` smallest, dictionary included, and whether wider codes would have paid.
pub(crate) fn train(text: &Strings, effort: Effort) -> Result<(Matcher, bool)> {
    let usual_bits = usual_bits(text);
    let text_bytes = text.span().len();

    let (mut matcher, mut wider_pays, mut singles) = (Matcher::new([]), false, 0);
    let (mut bits, mut bytes_per_code, mut round, mut settled) = (LEAST_BITS, 1.0, 0, 0);
    loop {
        // A small sample is enough to show that wider codes pay, but it takes a full one to show that they do not.
        // Training ends once that has kept the width too.
        let is_last = settled > 1 && round >= effort.least_rounds;
        let share = if settled == 1 { 1.0 } else { SMALL_SAMPLE };
        let wanted =
            matcher.tokens().len().min(1 << bits) as f32 * effort.codes_per_token * share * bytes_per_code;
        let sample = sample(text, (wanted as usize).min((text_bytes / 3).max(16 << 10)), round as u64);
        // Single bytes above any in the samples sort last, so their codes need not fit the width.
        singles = singles.max(usize::from(largest(&sample.heap()[sample.span()])) + 1);
        let room = |bits: u32| (1 << bits) - singles;
        let saved_by_bit = |candidates: &mut [Candidate], bit: u32| -> f32 {
            let added = split_best(split_best(candidates, room(bit)).0, room(bit - 1)).1;
            added.iter().map(|candidate| candidate.0).sum()
        };
        let Coded { codes, offsets } = code_in_parallel(&matcher, &sample)?;
        let tokenized = Tokenized { codes: codes.values()?, offsets: offsets.values()? };
        let sample_bytes = sample.span().len().max(1) as f32;
        bytes_per_code = sample_bytes / tokenized.codes.len().max(1) as f32;
        let code_bytes = text_bytes as f32 / sample_bytes * bits as f32 / 8.0;
        let mut candidates = candidates(matcher.tokens(), &tokenized, code_bytes, !is_last);

        let cost_of_bit = text_bytes as f32 / bytes_per_code / 8.0;
        let keep = if is_last {
            room(bits - u32::from(saved_by_bit(&mut candidates, bits) < cost_of_bit))
        } else {
            if round >= WARM_UP_ROUNDS {
                let margin = if bits < usual_bits { OVERSTATEMENT } else { LARGE_SAVING };
                wider_pays = saved_by_bit(&mut candidates, bits + 1) > margin * cost_of_bit;
                if wider_pays && bits < effort.most_bits {
                    let leaps = bits + 2 <= usual_bits.min(effort.most_bits)
                        && saved_by_bit(&mut candidates, bits + 2) > cost_of_bit;
                    (bits, settled) = (bits + 1 + u32::from(leaps), 0)
                } else {
                    settled += 1
                }
            }
            // Some of these will turn out to be of no use next to the others.
            room(bits) * 5 / 4
        };
        matcher = Matcher::new(split_best(&mut candidates, keep).0.iter().map(|candidate| candidate.1));
        if is_last {
            return Ok((matcher, wider_pays));
        }
        round += 1;
    }
}
