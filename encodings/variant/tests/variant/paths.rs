//! The path grammar.

use vortex_variant::{Path, Step};

use super::*;

#[test]
fn paths_parse_and_print() {
    let key = |key: &str| Step::Key(key.into());
    for (text, steps) in [
        ("$", vec![]),
        ("$.a.B_1[0][12]", vec![key("a"), key("B_1"), Step::Index(0), Step::Index(12)]),
        ("$.größe", vec![key("größe")]),
        (r#"$['a.b'][ "" ]['0']"#, vec![key("a.b"), key(""), key("0")]),
        (r#"$['it\'s "x"']["\"\n\u00e9\ud83d\ude00\\"]"#, vec![key("it's \"x\""), key("\"\né😀\\")]),
    ] {
        let path: Path = text.parse().unwrap();
        assert_eq!(path.0, steps);
        assert_eq!(path.to_string().parse::<Path>().unwrap(), path);
    }
}

#[test]
fn errors_point_at_the_position() {
    for (text, expected) in [
        ("", "position 1: a path starts"),
        ("a.b", "position 1: a path starts"),
        ("$.é[-1]", "position 5: negative"),
        ("$.a[*]", "position 5: wildcards"),
        ("$.*", "position 3: wildcards"),
        ("$..a", "position 3: '..'"),
        ("$.", "position 3: expected a name"),
        ("$.1", "position 3: expected a name"),
        ("$.a-b", "position 4: expected '.'"),
        ("$[01]", "position 3: an index has no leading zeros"),
        ("$[1:2]", "position 4: expected ']'"),
        ("$[99999999999999999999]", "position 3: the index is too large"),
        ("$['a", "position 5: a string is not closed"),
        (r#"$['\"']"#, "position 4: a string has an invalid escape"),
    ] {
        let error = text.parse::<Path>().unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn a_dotted_path_is_not_one_key() {
    let rows = variants(&[r#"{"a": {"b": 1}, "a.b": 2, "A": {"b": 3}}"#]);
    for (path, expected) in
        [("$.a.b", "1"), ("$['a.b']", "2"), ("$.A.b", "3"), ("$.a[18446744073709551615]", "NULL")]
    {
        assert_eq!(json(&get(&rows, path, None)), [expected]);
    }
}
