//! Each kernel, at each instruction set that this machine has, against a `Vec<bool>`.

use fastrand::Rng;
use fearless_simd::{Level, dispatch};

use super::*;

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// Alternating runs, from single bits to longer than a batch can span.
fn models() -> Vec<Vec<bool>> {
    let mut rng = Rng::with_seed(5);
    let mut models = vec![vec![], vec![true], vec![false], vec![true; 700], vec![false; 700]];
    for (runs, ones, zeros) in [(9, 3, 3), (3000, 2, 4), (200, 90, 2), (200, 2, 400), (4, 5000, 200_000)] {
        let mut model = Vec::new();
        for _ in 0..runs {
            model.extend(vec![true; rng.usize(..=ones)]);
            model.extend(vec![false; rng.usize(..=zeros)]);
        }
        models.push(model.iter().map(|bit| !bit).collect());
        models.push(model);
    }
    models
}

/// Calls `check` on each model, stored at some offset among junk.
fn for_each_string(check: impl Fn(Level, Bits, &[bool])) {
    let mut rng = Rng::with_seed(7);
    for (model, level) in
        models().iter().flat_map(|model| levels().into_iter().map(move |level| (model, level)))
    {
        let offset = rng.usize(..20);
        let mut bytes: Vec<u8> = (0..model.len() / 8 + 5).map(|_| rng.u8(..)).collect();
        for (position, &bit) in (offset..).zip(model) {
            bytes[position / 8] &= !(1 << (position % 8));
            bytes[position / 8] |= u8::from(bit) << (position % 8);
        }
        check(level, Bits::new(&bytes, offset, model.len()), model);
    }
}

fn others_before(model: &[bool], kind: bool) -> Vec<u32> {
    let positions = (0..).zip(model).filter(|(_, bit)| **bit == kind);
    positions.zip(0..).map(|((position, _), rank)| position - rank).collect()
}

#[test]
fn checks_see_only_the_string() {
    for_each_string(|level, bits, model| {
        assert_eq!(bits.count_ones(level), others_before(model, ONE).len());
        assert_eq!(bits.ends_in_one(), model.last() == Some(&true));
        let longest = model.split(|bit| !bit).map(<[bool]>::len).max().unwrap();
        assert!(!bits.has_run_above(longest.max(64)));
        assert_eq!(bits.has_run_above(longest.max(65) - 1), longest > 64);
    });
}

#[test]
fn select_finds_every_bit() {
    fn check<const BIT: bool>(level: Level, selector: Selector, model: &[bool]) {
        let expected = others_before(model, BIT);
        let ranks: Vec<usize> = (0..expected.len()).rev().step_by(1 + expected.len() / 9000).collect();
        let mut found = vec![0; ranks.len()];
        selector.others_before_each::<BIT>(level, &ranks, &mut found);
        assert!(ranks.iter().map(|&rank| expected[rank]).eq(found));
    }
    for_each_string(|level, bits, model| {
        for value_bit in [ZERO, ONE] {
            let index = SelectIndex::new(level, bits, bits.count_ones(level), value_bit);
            let values = model.iter().filter(|&&bit| bit == value_bit).count();
            assert!(values < 128 || 8 * index.nbytes() <= values * 3 / 2);
            check::<ONE>(level, index.over(bits), model);
            check::<ZERO>(level, index.over(bits), model);
        }
    });
}

#[test]
fn select_in_word_reports_a_missing_bit() {
    for level in levels() {
        let select = |word, rank| dispatch!(level, simd => cpu::select_in_word(simd, word, rank));
        assert_eq!(
            [select(0, 0), select(0b1010, 1), select(0b1010, 2), select(u64::MAX, 63)],
            [64, 3, 64, 63]
        );
    }
}

#[test]
fn scans_resume_anywhere() {
    fn check<const BIT: bool>(level: Level, bits: Bits, model: &[bool]) {
        let expected = others_before(model, BIT);
        let first = expected.len() / 3;
        let mut scanner =
            Scanner::<BIT>::new(level, bits, first, expected.get(first).map_or(0, |&n| n as usize));
        let (mut found, mut rng) = (expected[..first].to_vec(), Rng::with_seed(1));
        while found.len() < expected.len() {
            let (base, counts) = scanner.next_batch(rng.usize(1..2000).min(expected.len() - found.len()));
            found.extend(counts.iter().map(|&count| base.wrapping_add(count.into()) as u32));
        }
        assert_eq!(found, expected);
    }
    for_each_string(|level, bits, model| {
        check::<ONE>(level, bits, model);
        check::<ZERO>(level, bits, model);
    });
}

#[test]
fn writing_sets_the_right_bits() {
    for_each_string(|level, _, model| {
        let mut words = vec![0; model.len() / 64 + 2];
        for (i, counts) in others_before(model, ONE).chunks(100).enumerate() {
            place_ones(level, &mut words, 100 * i, counts);
        }
        let written =
            (0..64 * words.len()).map(|position| (words[position / 64] >> (position % 64)) & 1 == 1);
        assert!(written.eq(model.iter().copied().chain(std::iter::repeat(false)).take(64 * words.len())));
    });
}
