use arrow_array::StringArray;
use arrow_array::cast::AsArray;
use vtx_formats::{Format, ReadOptions};

use crate::{Table, read, read_all, refusal, typed};

fn ndjson(bytes: impl AsRef<[u8]>) -> Table {
    read(Format::Ndjson, bytes)
}

#[test]
fn keys_become_columns() {
    let table = ndjson(concat!(
        "\u{feff}{\"id\": 1, \"user\": {\"name\": \"\\u00e9\\n\", \"tags\": [\"a\", null]}}\r\n\n",
        "{\"ok\":true,\"id\":2,\"user\":null,\"x\":[[1.5],[],[NaN]]}",
    ));
    assert_eq!(table.types(), "int64 struct<name: string, tags: list<string>> bool list<list<float64>>");
    let expected = [
        r#"{"id":1,"user":{"name":"é\n","tags":["a",null]},"ok":null,"x":null}"#,
        r#"{"id":2,"user":null,"ok":true,"x":[[1.5],[],["NaN"]]}"#,
    ];
    assert_eq!(table.json().lines().collect::<Vec<_>>(), expected);
}

#[test]
fn escapes_are_read_in_any_mix() {
    let long = "é".repeat(40);
    let written = [r#"\""#, r"\\", r"\/", r"\n", r"\r", r"\t", r"\b", r"\u00e9", r"\ud83d\ude00", "a", &long];
    let meant = ["\"", "\\", "/", "\n", "\r", "\t", "\x08", "é", "😀", "a", &long];
    let mut random = fastrand::Rng::with_seed(7);
    let rows: Vec<Vec<_>> =
        (0..500).map(|row| (0..row % 7).map(|_| random.usize(..meant.len())).collect()).collect();
    let spell = |row: &[usize], pieces: &[&str]| row.iter().map(|&piece| pieces[piece]).collect::<String>();
    let table = ndjson(
        rows.iter().map(|row| format!("{{\"s\":\"{}\"}}\n", spell(row, &written))).collect::<String>(),
    );
    let expected = StringArray::from_iter_values(rows.iter().map(|row| spell(row, &meant)));
    assert_eq!(table.batch["s"].as_string::<i32>(), &expected);
}

#[test]
fn a_conflict_makes_a_variant_however_late() {
    let deep = format!("{}1{}", "[".repeat(100), "]".repeat(100));
    for (early, late, expected) in [
        ("1", "2.5", "float64"),
        ("null", "2", "int64"),
        ("{}", "{\"k\":1}", "struct<k: int64>"),
        ("1", "\"one\"", "variant"),
        ("0.5", "9007199254740993", "variant"),
        ("1", "18446744073709551615", "variant"),
        ("0.5", "0.12345678901234567890123", "variant"),
        ("{\"k\":1}", "{\"k\":[1]}", "variant"),
        ("[1]", "[true]", "variant"),
        ("{}", "{}", "variant"),
        ("null", &deep, "variant"),
    ] {
        let line = |value| format!("{{\"a\":{value},\"b\":\"{}\"}}\n", "x".repeat(200));
        let table = ndjson(line(early).repeat(2000) + &line(late));
        assert_eq!(table.types(), format!("{expected} string"), "{late}");
        assert_eq!(table.batch.num_rows(), 2001);
        assert!(table.json().ends_with(&line(late)), "{late}");
    }
}

#[test]
fn keys_that_are_data_do_not_become_columns() {
    let nested: String = (0..1000).map(|key| format!("{{\"a\":{{\"k{key}\":1}}}}\n")).collect();
    let table = ndjson(&nested);
    assert_eq!((table.types(), table.json()), ("variant".into(), nested));
    let top: String = (0..30_000).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    assert!(refusal(Format::Ndjson, top, &ReadOptions::default()).contains("--variant"));
}

#[test]
fn sparse_keys_span_several_batches() {
    let lines: String = (0..9000).map(|row| format!("{{\"k{}\":true}}\n", row % 1000)).collect();
    let batch = ndjson(lines).batch;
    assert_eq!((batch.num_rows(), batch.num_columns()), (9000, 1000));
    assert!(batch.columns().iter().all(|column| column.null_count() == 9000 - 9));
}

#[test]
fn options_keep_lines_whole_or_set_types() {
    let whole = ReadOptions { variant: Some("v".into()), ..Default::default() };
    let table = read_all(Format::Ndjson, &[b"{\"a\":1}\n[2]\nnull\n"], &whole).unwrap();
    assert_eq!(
        (table.types(), table.json()),
        ("variant".into(), "{\"v\":{\"a\":1}}\n{\"v\":[2]}\n{\"v\":null}\n".into())
    );
    assert_eq!(table.batch["v"].null_count(), 0);
    let table = read_all(Format::Ndjson, &[b"{\"t\":\"2024-01-02\"}\n{}"], &typed("t", "date")).unwrap();
    assert_eq!(
        (table.types(), table.json()),
        ("date".into(), "{\"t\":\"2024-01-02\"}\n{\"t\":null}\n".into())
    );
    assert!(
        refusal(Format::Ndjson, "{}\n{\"t\":\"soon\"}", &typed("t", "date"))
            .starts_with("in: line 2: \"soon\"")
    );
}

#[test]
fn a_fault_names_its_line() {
    let rows = "{\"a\":1,\"s\":\"text\",\"v\":1}\n{\"a\":2,\"s\":\"text\",\"v\":[]}\n".repeat(6000);
    let too_deep = format!("{{\"v\":{}}}", "[".repeat(50_000) + &"]".repeat(50_000));
    for (last, expected) in [
        ("{\"a\":1,}", "expected a key"),
        ("{\"a\":01}", "invalid JSON"),
        ("{\"a\":1} {", "more text"),
        ("{\"a\":1", "one whole JSON object"),
        ("{\"a\":1,\"a\":2}", "repeat"),
        ("{\"a\":null,\"a\":2}", "repeat"),
        ("{\"v\":{\"k\":1,\"k\":2}}", "repeat"),
        ("{\"a\":1e999}", "range of a double"),
        ("{\"s\":\"\\q\"}", "escape"),
        ("[{\"a\":1}]", "--variant"),
        (&too_deep, "depth limit"),
    ] {
        let error = refusal(Format::Ndjson, format!("{rows}{last}\n"), &ReadOptions::default());
        assert!(error.starts_with("in: line 12001: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn damaged_lines_are_read_as_the_variant_parser_reads_them() {
    let mut random = fastrand::Rng::with_seed(6);
    let line = r#"{"a":-12.5e3,"b":[{"c":"x\"é"},null],"d":{"e":true}}"#;
    let whole = ReadOptions { variant: Some("v".into()), ..Default::default() };
    for _ in 0..1000 {
        let mut damaged: Vec<char> = line.chars().collect();
        let at = random.usize(1..damaged.len());
        match random.choice("{}[]\",:\\ 0-.eé\t".chars().collect::<Vec<_>>()).filter(|_| random.bool()) {
            Some(character) => damaged[at] = character,
            None => _ = damaged.remove(at),
        }
        let damaged = String::from_iter(damaged);
        let is_read = |options| read_all(Format::Ndjson, &[damaged.as_bytes()], options).is_ok();
        assert_eq!(is_read(&ReadOptions::default()), is_read(&whole), "{damaged}");
    }
}
