//! Finds the longest token at many positions at once.
//!
//! A match is a binary search over the sixteen lengths: four probes of a hash table that holds each token,
//! and each prefix that the search passes on its way to a token. The probes do not branch, so the hashing of
//! all positions vectorizes and their loads overlap. They compare hashes only; the winner is then checked
//! against the text, and the rare impostor is settled by searching the sorted tokens.

use std::hint::select_unpredictable as select;

use bytemuck::Zeroable;

use crate::token::{MAX_LEN, Token};

/// The most positions that are matched at once.
pub(crate) const LANES: usize = 64;
/// Lanes are worked on in multiples of this, a whole vector at every SIMD level.
const GROUP: usize = 16;
/// A slot holds a prefix's number in its low bits and the prefix's hash in the others.
const PREFIX_BITS: u32 = 17;
/// The most tokens in a matcher; each brings up to four prefixes.
pub(crate) const MAX_TOKENS: usize = 1 << PREFIX_BITS >> 2;

/// Bytes at which a search can end, with the longest token that they start with.
#[derive(Clone, Copy, Debug)]
struct Prefix {
    bytes: [u8; MAX_LEN],
    /// The token's code in the low half, then a byte each for the token's length and the prefix's.
    outcome: u32,
}

impl Prefix {
    fn new(prefix: Token, code: usize, token_len: usize) -> Self {
        Self { bytes: prefix.padded(), outcome: (code | token_len << 16 | prefix.len() << 24) as u32 }
    }
}

/// For each length, ones in that many bytes.
static KEPT_BYTES: [[u8; MAX_LEN]; 32] = {
    let (mut masks, mut len) = ([[0; MAX_LEN]; 32], 1);
    while len <= MAX_LEN {
        masks[len] = (u128::MAX >> (8 * (MAX_LEN - len))).to_le_bytes();
        len += 1;
    }
    masks
};

/// The searches in progress, one a lane.
#[derive(Zeroable)]
#[repr(align(64))]
pub(crate) struct Searches {
    /// The next bytes of the text.
    pub(crate) window: [[u8; MAX_LEN]; LANES],
    /// How many bytes are left in the row, at least one.
    pub(crate) left: [u32; LANES],
    /// The longest token that the window starts with, once it is searched.
    pub(crate) code: [u16; LANES],
    pub(crate) token_len: [u32; LANES],
    /// After each probe, the longest prefix found so far under the length that it was found at. Updating one array
    /// in place would compile to masked stores, which are slow on AMD's processors.
    best: [[u32; LANES]; 5],
    /// What [`split`] gives.
    words: [[u32; LANES]; 4],
    states: [[u32; LANES]; 4],
    hash: [u32; LANES],
    entry: [u32; LANES],
}

#[inline(always)]
fn mix(state: u32, word: u32) -> u32 {
    let mixed = (state ^ word).wrapping_mul(0x9E37_79B1);
    mixed ^ mixed >> 15
}

/// The four words of a window, and the hash state before each.
#[inline(always)]
fn split(seed: u32, window: [u8; MAX_LEN]) -> ([u32; 4], [u32; 4]) {
    let words = bytemuck::cast::<_, [u32; 4]>(window);
    let first = mix(seed, words[0]);
    let second = mix(first, words[1]);
    (words, [seed, first, second, mix(second, words[2])])
}

/// The hash of `len` bytes, from the word that they end in and the state before it.
#[inline(always)]
fn hash(state: u32, word: u32, len: u32) -> u32 {
    mix(state.wrapping_add(len << 24 | len << 11), word & u32::MAX >> ((8 * len).wrapping_neg() % 32))
}

/// A table without collisions: each bucket of hashes has a pilot that sends them to slots of their own.
#[derive(Debug)]
struct Table {
    seed: u32,
    pilots: Vec<u32>,
    slots: Vec<u32>,
    shift: u32,
}

#[inline(always)]
fn slot_of(hash: u32, pilot: u32, shift: u32) -> usize {
    (hash.wrapping_add(pilot).wrapping_mul(pilot) >> shift) as usize
}

impl Table {
    /// The slot of each hash.
    #[inline(always)]
    fn look_up(&self, hashes: &[u32], found: &mut [u32]) {
        // In this form the compiler sees that no index needs a bounds check.
        let [last_pilot, last_slot] = [&self.pilots, &self.slots].map(|table| (table.len() - 1) as u32);
        let (pilots, slots) = (&self.pilots[..=last_pilot as usize], &self.slots[..=last_slot as usize]);
        for (found, hashes) in found.as_chunks_mut::<GROUP>().0.iter_mut().zip(hashes.as_chunks::<GROUP>().0)
        {
            for (found, &hash) in found.iter_mut().zip(hashes) {
                let slot = slot_of(hash, pilots[(hash & last_pilot) as usize], self.shift);
                *found = slots[(slot as u32 & last_slot) as usize];
            }
        }
    }

    /// `None` if this seed crowds a bucket.
    fn build(prefixes: &[Prefix], seed: u32) -> Option<Self> {
        let size = (2 * prefixes.len()).next_power_of_two();
        let shift = 32 - size.ilog2();
        let hash_of = |prefix: &Prefix| {
            let ((words, states), len) = (split(seed, prefix.bytes), prefix.outcome >> 24);
            let last = (len as usize - 1) / 4 % 4;
            hash(states[last], words[last], len)
        };
        let hashes: Vec<u32> = prefixes.iter().map(hash_of).collect();

        // Until it is chosen, a pilot is the head of its bucket's list. Single bytes are never probed for.
        let (mut pilots, mut next) = (vec![0; size / 4], vec![0; prefixes.len()]);
        for prefix in 256..prefixes.len() {
            next[prefix] =
                std::mem::replace(&mut pilots[hashes[prefix] as usize % (size / 4)], prefix as u32);
        }
        let (mut slots, mut bucket) = (vec![0; size], Vec::<(u32, u32)>::new());
        for pilot in &mut pilots {
            bucket.clear();
            while *pilot != 0 {
                let hash = hashes[*pilot as usize];
                // Of two prefixes with one hash, the second is an impostor's case.
                if bucket.iter().all(|member| member.0 != hash) {
                    bucket.push((hash, *pilot));
                }
                *pilot = next[*pilot as usize];
            }
            let mut candidates = (1..1 << 14).map(|attempt: u32| attempt.wrapping_mul(0x9E37_79B1) | 1);
            *pilot = candidates.find(|&pilot| place(&bucket, pilot, shift, &mut slots))?;
        }
        Some(Self { seed, pilots, slots, shift })
    }
}

/// Gives each (hash, prefix) a free slot, or changes nothing.
fn place(bucket: &[(u32, u32)], pilot: u32, shift: u32, slots: &mut [u32]) -> bool {
    for (placed, &(hash, prefix)) in bucket.iter().enumerate() {
        let slot = &mut slots[slot_of(hash, pilot, shift)];
        if *slot != 0 {
            bucket[..placed].iter().for_each(|member| slots[slot_of(member.0, pilot, shift)] = 0);
            return false;
        }
        *slot = hash >> PREFIX_BITS << PREFIX_BITS | prefix;
    }
    true
}

/// The 256 single bytes in order, then every longer prefix at which the search for some token succeeds.
fn prefixes_of(tokens: &[Token]) -> Vec<Prefix> {
    let single = |byte| Prefix::new(Token::new(&[byte]), 0, 1);
    let mut prefixes: Vec<_> = (0..=u8::MAX).map(single).collect();
    prefixes.reserve(2 * tokens.len());
    // For each length of the current token: the longest token within it, and whether it is listed.
    let (mut longest, mut listed) = ([(0, 0); MAX_LEN + 1], 0u32);
    let mut previous = tokens[tokens.len() - 1];
    for (code, &token) in tokens.iter().enumerate() {
        let shared = token.common_prefix_len(std::mem::replace(&mut previous, token));
        listed &= (2 << shared) - 1;
        let inherited = longest[shared];
        longest[shared..token.len()].fill(inherited);
        longest[token.len()] = (code, token.len());
        if token.len() == 1 {
            prefixes[usize::from(token.padded()[0])] = Prefix::new(token, code, 1);
        }
        // A search reaches length n + 1 by adding the bits of n from the highest down.
        let mut len = token.len();
        while len > 1 && listed >> len & 1 == 0 {
            listed |= 1 << len;
            prefixes.push(Prefix::new(token.prefix(len), longest[len].0, longest[len].1));
            len = ((len - 1) & (len - 2)) + 1;
        }
    }
    prefixes
}

/// A sorted dictionary that holds every single byte, indexed for matching.
#[derive(Debug)]
pub(crate) struct Matcher {
    tokens: Vec<Token>,
    prefixes: Vec<Prefix>,
    table: Table,
}

impl Matcher {
    /// Indexes the single bytes and these longer tokens.
    pub(crate) fn new(longer: impl IntoIterator<Item = Token>) -> Self {
        let mut tokens: Vec<_> = (0..=u8::MAX).map(|byte| Token::new(&[byte])).chain(longer).collect();
        tokens.sort_unstable_by_key(|token| token.head());
        tokens.chunk_by_mut(|a, b| a.head() == b.head()).for_each(<[_]>::sort_unstable);
        tokens.dedup();
        assert!(tokens.len() <= MAX_TOKENS);
        let prefixes = prefixes_of(&tokens);
        let table = (0..).find_map(|seed| Table::build(&prefixes, mix(0, seed))).expect("an endless search");
        Self { tokens, prefixes, table }
    }

    /// The tokens, in the order of their codes.
    pub(crate) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Finds the longest token for each of the first `lanes` lanes.
    #[inline(always)]
    pub(crate) fn search(&self, searches: &mut Searches, lanes: usize) {
        let Searches { window, best, words, states, .. } = searches;
        for lane in 0..LANES {
            let parts = split(self.table.seed, window[lane]);
            for word in 0..4 {
                (words[word][lane], states[word][lane]) = (parts.0[word], parts.1[word]);
            }
            best[0][lane] = 1 << PREFIX_BITS | parts.0[0] & 0xFF;
        }
        let groups = lanes.div_ceil(GROUP).min(LANES / GROUP) * GROUP;
        self.probe::<8>(searches, groups);
        self.probe::<4>(searches, groups);
        self.probe::<2>(searches, groups);
        self.probe::<1>(searches, groups);
        self.settle(searches, lanes);
    }

    /// Tries a prefix `STEP` bytes longer than the best.
    #[inline(always)]
    fn probe<const STEP: u32>(&self, searches: &mut Searches, lanes: usize) {
        let Searches { left, best, words, states, hash: hashes, entry, .. } = searches;
        let Ok([best, better]) = best.get_disjoint_mut([3, 4].map(|at| at - STEP.ilog2() as usize)) else {
            return;
        };
        // The steps before this one have added multiples of twice its length to 1.
        let last_byte_of = |best: u32| (best >> PREFIX_BITS).wrapping_sub(1) & (16 - 2 * STEP) | STEP;
        for lane in 0..lanes {
            let last_byte = last_byte_of(best[lane]);
            let last = |of: &[[u32; LANES]; 4]| {
                let pair = |first: usize| select(last_byte & 4 == 0, of[first][lane], of[first + 1][lane]);
                select(last_byte & 8 == 0, pair(0), pair(2))
            };
            hashes[lane] = hash(last(states), last(words), last_byte + 1);
        }
        self.table.look_up(&hashes[..lanes], &mut entry[..lanes]);
        for lane in 0..lanes {
            let (len, prefix) = (last_byte_of(best[lane]) + 1, entry[lane] % (1 << PREFIX_BITS));
            let found = ((entry[lane] ^ hashes[lane]) >> PREFIX_BITS == 0) & (len <= left[lane]);
            better[lane] = select(found, len << PREFIX_BITS | prefix, best[lane]);
        }
    }

    /// Fills in the token that each search found, after checking its prefix against the text.
    #[inline(always)]
    fn settle(&self, searches: &mut Searches, lanes: usize) {
        let Searches { window, left, code, token_len, best: [.., best], entry: outcome, .. } = searches;
        let prefixes = &self.prefixes[..];
        let prefix_of = |best: u32| &prefixes[best as usize % (1 << PREFIX_BITS)];
        let (mut wrong_bytes, mut wrong_len) = ([0; MAX_LEN], 0);
        for ((&best, window), outcome) in best.iter().zip(&*window).zip(&mut *outcome).take(lanes) {
            let (prefix, mask) = (prefix_of(best), &KEPT_BYTES[(best >> PREFIX_BITS) as usize % 32]);
            wrong_bytes =
                std::array::from_fn(|at| wrong_bytes[at] | window[at] & mask[at] ^ prefix.bytes[at]);
            *outcome = prefix.outcome;
        }
        for lane in 0..LANES {
            wrong_len |=
                select((lane as u32) < lanes as u32, best[lane] >> PREFIX_BITS ^ outcome[lane] >> 24, 0);
            (code[lane], token_len[lane]) = (outcome[lane] as u16, outcome[lane] >> 16 & 0xFF);
        }
        if wrong_len != 0 || wrong_bytes != [0; MAX_LEN] {
            for lane in 0..lanes {
                let (prefix, len) = (prefix_of(best[lane]), (best[lane] >> PREFIX_BITS) as usize);
                if prefix.outcome as usize >> 24 != len || prefix.bytes[..len] != window[lane][..len] {
                    code[lane] = self.search_sorted(&window[lane][..MAX_LEN.min(left[lane] as usize)]);
                    token_len[lane] = self.tokens[usize::from(code[lane])].len() as u32;
                }
            }
        }
    }

    /// The longest token that `bytes` start with, found without hashing.
    #[cold]
    pub(crate) fn search_sorted(&self, bytes: &[u8]) -> u16 {
        let mut wanted = Token::new(bytes);
        loop {
            let code = self.tokens.partition_point(|&token| token <= wanted) - 1;
            let shared = wanted.common_prefix_len(self.tokens[code]);
            if shared == self.tokens[code].len() {
                return code as u16;
            }
            wanted = wanted.prefix(shared);
        }
    }
}
