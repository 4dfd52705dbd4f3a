//! Bad bytes give an error, never a panic, a hang or an exhausted stack.

use vortex_variant::binary::Metadata;
use vortex_variant::{VariantBuilder, check_rows, shred, to_json};

use super::*;

fn one_row(metadata: &[u8], value: &[u8]) -> Array {
    let mut builder = VariantBuilder::default();
    builder.push(metadata, value).unwrap();
    builder.finish().unwrap()
}

/// Lists `depth` deep, where each has `count` elements that all start at the same byte.
fn nested_lists(depth: usize, count: u8) -> Array {
    let header_size = 2 + 4 * (usize::from(count) + 1);
    let header = |level: usize| {
        [
            &[0b1111, count][..],
            &vec![0; 4 * usize::from(count)],
            &((level * header_size + 1) as u32).to_le_bytes(),
        ]
        .concat()
    };
    one_row(Metadata::EMPTY, &(0..depth).rev().flat_map(header).chain([0]).collect::<Vec<_>>())
}

#[test]
fn deep_and_overlapping_lists_are_refused() {
    assert_eq!(json(&nested_lists(3, 1)), ["[[[null]]]"]);
    for (rows, reason) in
        [(nested_lists(50_000, 1), "depth limit"), (nested_lists(200, 2), "members overlap")]
    {
        assert!(check_rows(&rows).unwrap_err().to_string().contains(reason));
        assert!(to_json(&rows).unwrap_err().to_string().contains(reason));
    }
}

#[test]
fn the_check_names_the_fault() {
    let keys = b"\x01\x02\x00\x01\x02ab";
    for (metadata, value, reason) in [
        (&b"\x02\x00\x00"[..], &b"\x00"[..], "version"),
        (b"\x01\x05\x00", b"\x00", "past the end"),
        (keys, b"", "empty"),
        (keys, b"\x18\x01", "past the end"),
        (keys, b"\x54", "type is unknown"),
        (keys, b"\x05\xff", "UTF-8"),
        (keys, b"\x20\x27\x01\x00\x00\x00", "38 digits"),
        (keys, b"\x02\x01\x02\x00\x01\x00", "not in the metadata"),
        (keys, b"\x02\x02\x01\x00\x00\x01\x02\x00\x00", "out of order"),
        (keys, b"\x02\x02\x00\x00\x00\x01\x02\x00\x00", "repeated"),
    ] {
        let error = check_rows(&one_row(metadata, value)).unwrap_err().to_string();
        assert!(error.contains("row 0") && error.contains(reason), "{value:?}: {error}");
    }
}

#[test]
fn damaged_rows_that_pass_the_check_read_the_same_shredded() {
    let row = variants(&[r#"{"a":[1,"text",{"b":1.50}],"b":{"a":300,"c":0.5},"c":null}"#])
        .nested()
        .unwrap()
        .children;
    let intact = [0, 1].map(|part| row[part].strings().unwrap().get(0).to_vec());
    let schema = object([("a", DType::list(int64())), ("b", object([("a", int64())]))]);
    let (mut rng, mut passed) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..3000 {
        let mut parts = intact.clone();
        let part = &mut parts[usize::from(rng.u8(..4) > 0)];
        let at = rng.usize(..part.len());
        part[at] ^= 1 << rng.u8(..8);
        let rows = one_row(&parts[0], &parts[1]);
        let read = |rows: &Array| {
            let leaf = vortex_variant::get(rows, &"$.b.a".parse()?, Some(&int64()));
            Ok::<_, vortex_array::Error>((texts(&to_json(rows)?), scalars(&leaf?)))
        };
        let (plain, shredded) = (read(&rows), shred(&rows, &schema).and_then(|rows| read(&rows)));
        if check_rows(&rows).is_ok() {
            assert_eq!(plain.ok(), shredded.ok());
            passed += 1;
        }
    }
    assert!((100..2900).contains(&passed));
}

#[test]
fn bad_json_names_its_line() {
    let lines = Array::from_strings(&DType::UTF8, ["1", r#"{"a":1,"a":2}"#].iter().collect()).unwrap();
    let error = vortex_variant::from_json(&lines).unwrap_err().to_string();
    assert_eq!(error, "line 2: invalid JSON at byte 14: an object repeats a key");
}
