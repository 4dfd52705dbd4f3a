//! FSST and OnPair.

use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use vortex_array::scheme::{Cascade, Input, Memory};
use vortex_array::wire::ArrayReader;
use vortex_array::{
    Array, BooleanBuffer, Buffer, ByteSource, DType, Editions, Error, Kind, Predicate, Registry, Result,
    conformance,
};
use vortex_btrblocks::Compressor;

const ENCODERS: [fn(&Array) -> Result<Array>; 2] = [vortex_fsst::encode, vortex_onpair::encode];

fn registry() -> Registry {
    let mut registry = Registry::default();
    vortex_fsst::register(&mut registry);
    vortex_onpair::register(&mut registry);
    registry
}

fn array(kind: Kind, rows: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Array {
    Array::from_strings(&DType::new(kind, false), rows.into_iter().collect()).unwrap()
}

/// Rows of words from a skewed vocabulary in three scripts.
fn text(rows: usize, words: Range<usize>) -> Array {
    let (mut random, letters) = (Rng::with_seed(1), "etaoinshrdluéñжд語".chars().collect::<Vec<_>>());
    let mut word =
        |_| (0..random.usize(2..9)).map(|_| letters[random.usize(..letters.len())]).collect::<String>();
    let vocabulary: Vec<_> = (0..300).map(&mut word).collect();
    let row = |_| {
        let row = (0..random.usize(words.clone()))
            .map(|_| vocabulary[random.usize(..300) * random.usize(..300) / 300].as_str());
        row.collect::<Vec<_>>().join(" ")
    };
    array(Kind::Utf8, (0..rows).map(row))
}

fn with_nulls(array: &Array) -> Array {
    array.with_validity(Some(BooleanBuffer::collect_bool(array.len(), |row| row % 7 > 1))).unwrap()
}

#[test]
fn conform() {
    let mut random = Rng::with_seed(2);
    // Zeros look like padding, and 255 like FSST's escape.
    let mut awkward = |_| {
        (0..random.usize(..40)).map(|_| [0, 0, 255, random.u8(..)][random.usize(..4)]).collect::<Vec<_>>()
    };
    let cases = [
        text(4200, 0..3),
        with_nulls(&text(300, 0..9)),
        text(200, 1..4).nullable(),
        text(12, 0..1500),
        array(Kind::Binary, (0..600).map(&mut awkward)),
        array(Kind::Utf8, ["", "", ""]),
        array(Kind::Utf8, [""; 0]),
    ];
    for (encode, plain) in ENCODERS.iter().flat_map(|encode| cases.iter().map(move |plain| (encode, plain))) {
        conformance::check(&registry(), &encode(plain).unwrap(), plain);
    }
}

#[test]
fn fsst_escapes_survive_the_edges_of_blocks() {
    let mut random = Rng::with_seed(3);
    // The table has no room for these rare bytes, and runs of an escaped 255 make each code depend on all before.
    let common = (0..3000).map(|_| (0..40).map(|_| random.u8(..100)).collect::<Vec<_>>());
    let mut plain: Vec<_> = common.collect();
    (0..20).for_each(|run| plain[run * 150].extend(std::iter::repeat_n(200 + run as u8, 9).chain([255; 3])));
    let plain = array(Kind::Binary, plain);
    let encoded = vortex_fsst::encode(&plain).unwrap();
    let codes = encoded.child(vortex_tokens::CODES).values::<u8>().unwrap();
    assert!(codes.windows(2).any(|pair| pair == [255, 255]));
    conformance::assert_same(&encoded, &plain);

    let escapes = array(Kind::Binary, (0..9000).map(|_| [random.u8(..), random.u8(..), random.u8(..)]));
    conformance::assert_same(&vortex_fsst::encode(&escapes).unwrap(), &escapes);
}

#[test]
fn old_editions_get_the_legacy_fsst_form_and_no_onpair() {
    let registry = registry();
    let old = registry.editions(&["core2025.10.0"]).unwrap();
    for plain in [text(200, 0..5), with_nulls(&text(200, 0..5))] {
        let encoded = vortex_fsst::encode(&plain).unwrap();
        assert_eq!(
            conformance::serialize(&encoded, &old).unwrap().0.ids()[..2],
            ["vortex.fsst", "vortex.varbin"]
        );
        conformance::check_wire(&registry, &old, &encoded, &plain);
        let refusal = conformance::serialize(&vortex_onpair::encode(&plain).unwrap(), &old).unwrap_err();
        assert!(refusal.to_string().contains("core2026.08.1"), "{refusal}");
    }
}

#[test]
fn onpair_dictionary_is_sorted_complete_and_padded() {
    let encoded = vortex_onpair::encode(&text(20_000, 1..6)).unwrap();
    let (bytes, offsets) = (encoded.buffer(0).read_all().unwrap(), encoded.child(3));
    let offsets = offsets.ints::<u32>(offsets.all()).unwrap();
    let tokens: Vec<_> = offsets.windows(2).map(|ends| &bytes[ends[0] as usize..ends[1] as usize]).collect();
    assert!(tokens.len() > 512 && tokens.is_sorted_by(|a, b| a < b));
    assert!((0..=255).all(|byte| tokens.contains(&&[byte][..])));
    assert!(bytes.len() >= offsets[tokens.len() - 1] as usize + 16);
}

#[test]
fn comparisons_on_codes_equal_comparisons_of_text() {
    let (plain, mut random) = (text(9000, 0..4), Rng::with_seed(4));
    let strings = plain.strings().unwrap();
    for encoded in ENCODERS.map(|encode| encode(&plain).unwrap()) {
        let mut answered = 0;
        for round in 0..40 {
            let mut bound = || {
                let row = strings.get(random.usize(..strings.len()));
                let bytes = [&row[..random.usize(..=row.len())], &[0][..random.usize(..2)]].concat();
                [Bound::Included(bytes.clone()), Bound::Excluded(bytes), Bound::Unbounded][random.usize(..3)]
                    .clone()
            };
            let equal = Bound::Included(strings.get(round).to_vec());
            let range = if round % 3 == 0 { (equal.clone(), equal) } else { (bound(), bound()) };
            let predicate = Predicate::Bytes(range.0.clone(), range.1.clone());
            if let Some(found) = encoded.encoding().test(&encoded, &predicate, encoded.all()).unwrap() {
                assert!(strings.iter().map(|row| range.contains(&row.to_vec())).eq(&found), "{predicate:?}");
                answered += 1;
            }
        }
        assert!(answered > 25, "{encoded:?} answered {answered}");
    }
}

struct Counting(Buffer, Arc<AtomicUsize>);

impl ByteSource for Counting {
    fn size(&self) -> usize {
        self.0.len()
    }

    fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        self.1.fetch_add(range.len(), Ordering::Relaxed);
        self.0.read(range)
    }
}

#[test]
fn a_point_read_asks_for_few_bytes() {
    let (registry, plain) = (registry(), text(30_000, 2..5));
    for encoded in ENCODERS.map(|encode| encode(&plain).unwrap()) {
        let (ids, bytes) = conformance::serialize(&encoded, &registry.all_editions().unwrap()).unwrap();
        let asked = Arc::new(AtomicUsize::new(0));
        let source = Buffer::lazy(Arc::new(Counting(Buffer::copy_of(&bytes), asked.clone())));
        let read = ArrayReader::new(&registry, ids.ids()).read(&source, plain.dtype(), plain.len()).unwrap();
        assert!(asked.swap(0, Ordering::Relaxed) < 600);
        conformance::assert_same(
            &read.take(&[12_345]).unwrap().canonical().unwrap(),
            &plain.take(&[12_345]).unwrap(),
        );
        assert!(asked.load(Ordering::Relaxed) < 5000, "{asked:?} of {}", bytes.len());
    }
}

#[test]
fn lengths_that_disagree_with_the_codes_are_an_error() {
    let (registry, plain) = (registry(), array(Kind::Utf8, (0..50).map(|_| "x".repeat(77))));
    for encoded in ENCODERS.map(|encode| encode(&plain).unwrap()) {
        let (ids, mut bytes) = conformance::serialize(&encoded, &registry.all_editions().unwrap()).unwrap();
        let lengths = bytes.windows(50).position(|window| window == [77; 50]).unwrap();
        for wrong in [0, 76, 78, 255] {
            bytes[lengths] = wrong;
            let read = ArrayReader::new(&registry, ids.ids())
                .read(&Buffer::copy_of(&bytes), plain.dtype(), 50)
                .unwrap();
            assert!(matches!(read.strings(), Err(Error::Corrupt(_))));
        }
    }
}

#[test]
fn the_compressor_picks_what_suits_the_strings() {
    let (mut registry, mut random) = (registry(), Rng::with_seed(5));
    vortex_fastlanes::register(&mut registry);
    let compressor = Compressor::new(&registry, registry.all_editions().unwrap(), false);
    let cases = [
        ("fsst", text(400, 2..6)),
        ("fsst", array(Kind::Utf8, (0..3000).map(|_| format!("{:032x}", random.u128(..))))),
        ("dict", array(Kind::Utf8, (0..9000).map(|_| ["standard", "express", "freight"][random.usize(..3)]))),
        ("varbin", array(Kind::Binary, (0..3000).map(|_| random.u128(..).to_le_bytes()))),
        ("onpair", text(9000, 3..7)),
    ];
    for (expected, plain) in cases {
        let compressed = compressor.compress(&plain).unwrap();
        assert_eq!(compressed.encoding().name(), expected, "{}", compressed.tree());
        conformance::assert_same(&compressed, &plain);
    }

    let plain = text(9000, 3..7);
    let compressed =
        Compressor::new(&registry, registry.editions(&["core"]).unwrap(), false).compress(&plain).unwrap();
    assert_eq!(compressed.child(vortex_tokens::CODE_OFFSETS).encoding().name(), "chunked");
    conformance::check_operations(&compressed, &plain, 0);
}

/// A cascade that only remembers.
struct Remembering(Editions, Memory);

impl Cascade for Remembering {
    fn editions(&self) -> &Editions {
        &self.0
    }

    fn is_compact(&self) -> bool {
        false
    }

    fn compress(&mut self, _: usize, child: &Array, _: &[&str]) -> Result<Array> {
        Ok(child.clone())
    }

    fn compress_with(&mut self, _: usize, child: &Input, _: &str) -> Result<Array> {
        child.array()
    }

    fn estimate(&mut self, child: &Array, _: &[&str]) -> Result<usize> {
        Ok(child.nbytes())
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.1
    }
}

#[test]
fn a_table_is_kept_until_the_text_changes() {
    let (registry, words) = (registry(), text(24_000, 3..7));
    let numbers = array(Kind::Utf8, (0..12_000u64).map(|row| format!("{0}-{0}", row * row * row)));
    let chunks = [words.slice(0..12_000).unwrap(), words.slice(12_000..24_000).unwrap(), numbers];
    for scheme in registry.schemes() {
        let mut cascade = Remembering(registry.all_editions().unwrap(), None);
        let [first, alike, different] = chunks.each_ref().map(|chunk| {
            let compressed = scheme.compress(&Input::new(chunk).unwrap(), &mut cascade).unwrap().unwrap();
            conformance::assert_same(&compressed, chunk);
            compressed.buffer(0).read_all().unwrap().to_vec()
        });
        assert!(first == alike && first != different, "{}", scheme.name());
    }
}
