use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use vtx_formats::{Compression, DateOrder, DecimalMark, Format, ReadOptions};

use crate::{Table, read, read_all, refusal, text, typed};

const PLAIN: &str =
    "id,name,price,day\n1,José,1234.5,2024-01-15\n2,\"Smith, J\",2.25,2024-02-20\n3,,-3,2024-03-25\n";

fn csv(bytes: impl AsRef<[u8]>) -> Table {
    read(Format::Csv, bytes)
}

fn with(bytes: &str, options: &ReadOptions) -> Table {
    read_all(Format::Csv, &[bytes.as_bytes()], options).unwrap()
}

/// The type of a column with these cells, and its values as JSON.
fn column(cells: &[&str], options: &ReadOptions) -> (String, String) {
    let rows: String = cells.iter().map(|cell| format!("{cell}\n")).collect();
    let options = ReadOptions { delimiter: Some(b'|'), header: Some(true), ..options.clone() };
    let table = with(&format!("a\n{rows}"), &options);
    let values: Vec<_> = table.json().lines().map(|line| line[5..line.len() - 1].to_string()).collect();
    (table.types(), values.join(" "))
}

#[test]
fn the_ways_that_people_save_a_table_read_the_same() {
    let expected = csv(PLAIN);
    assert_eq!(expected.types(), "int64 string float64 date");
    assert_eq!(
        expected.json().lines().nth(1),
        Some(r#"{"id":2,"name":"Smith, J","price":2.25,"day":"2024-02-20"}"#)
    );
    let delimited = |by: &str| PLAIN.replace(", ", "\0").replace(',', by).replace('\0', ", ");
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{PLAIN}").encode_utf16().flat_map(bytes).collect();
    let compressed = |compression: Compression| {
        let mut out = Vec::new();
        compression.compress(&mut out, |out| Ok(out.write_all(PLAIN.as_bytes())?)).unwrap();
        out
    };
    let texts = [
        format!("\u{feff}{PLAIN}"),
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', "\r\r\n"),
        PLAIN.replace('\n', "\n  \n"),
        PLAIN.replace('\n', ",\n"),
        PLAIN.trim_end().into(),
        format!("\n\n{PLAIN}\n,,,\n,,,\n\n"),
        format!("Sales report\n{PLAIN}"),
        format!("Sales report,,,\n,,,\n{PLAIN}"),
        format!("Item,,Sale,\n{PLAIN}"),
        format!("Account,1234\nFrom,2024\n\n{PLAIN}"),
        format!("# Exported today, by hand\n# Source: none\n{PLAIN}"),
        format!("sep=;\n{}", delimited(";")),
        delimited(";"),
        delimited("\t"),
        delimited("|"),
        delimited(", "),
        delimited(";").replace("1234.5", "1.234,5").replace("2.25", "2,25"),
        PLAIN.replace("1234.5", "\"1,234.5\"").replace("-3", "\u{2212}3"),
        PLAIN.replace("2024-01-15", "15 Jan 2024").replace("2024-02-20", "\"February 20, 2024\""),
        PLAIN.replace("2024-01-15", "15/01/2024").replace("2024-02-20", "20.2.2024"),
        PLAIN.replace("2024-01-15", "1/15/2024").replace("2024-02-20", "2024/02/20"),
    ];
    let others = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        PLAIN.chars().map(|latin| latin as u8).collect(),
        compressed(Compression::Gzip),
        compressed(Compression::Zstd),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(others) {
        assert_eq!(csv(&bytes).batch, expected.batch, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn inference_loses_nothing() {
    let cases: &[(&[&str], &str, &str)] = &[
        (&["1", " -20 ", "NA", "", "123456789"], "int64", "1 -20 null null 123456789"),
        (
            &["9223372036854775807", "-9223372036854775808"],
            "int64",
            "9223372036854775807 -9223372036854775808",
        ),
        (&["00501", "10001"], "string", r#""00501" "10001""#),
        (&["-05", "1000000"], "string", r#""-05" "1000000""#),
        (&["1", "12345678901234567890"], "string", r#""1" "12345678901234567890""#),
        (&["1", "10000000000000000000"], "string", r#""1" "10000000000000000000""#),
        (&["+4930123456"], "string", r#""+4930123456""#),
        (&["555 123 456"], "string", r#""555 123 456""#),
        (&["192.168.100.200"], "string", r#""192.168.100.200""#),
        (
            &["1", "2.5", "-0", ".5", "1e3", "NaN", "-inf"],
            "float64",
            r#"1.0 2.5 -0.0 0.5 1000.0 "NaN" "-Infinity""#,
        ),
        (&["0.30000000000000004", "1.000000000000000056e-01"], "float64", "0.30000000000000004 0.1"),
        (&["9007199254740993", "0.5"], "decimal(38,1)", "9007199254740993.0 0.5"),
        (&["0.12345678901234567890123"], "decimal(38,23)", "0.12345678901234567890123"),
        (&["1e999"], "string", r#""1e999""#),
        (&["1e-999"], "string", r#""1e-999""#),
        (&["1,234,567", "12"], "int64", "1234567 12"),
        (&["1,234", "5,678"], "string", r#""1,234" "5,678""#),
        (&["TRUE", "false", "NULL", "True"], "bool", "true false null true"),
        (&["DE", "NA"], "string", r#""DE" "NA""#),
        (&["01/02/2024", "03/04/2024"], "string", r#""01/02/2024" "03/04/2024""#),
        (&["01/02/2024", "13/04/2024"], "date", r#""2024-02-01" "2024-04-13""#),
        (&["13/02/2024", "02/13/2024"], "string", r#""13/02/2024" "02/13/2024""#),
        (&["31/01/24"], "string", r#""31/01/24""#),
        (&["2023-02-29"], "string", r#""2023-02-29""#),
        (
            &["2024-01-31", "1/31/2024 12:05 AM"],
            "timestamp[us]",
            r#""2024-01-31T00:00:00" "2024-01-31T00:05:00""#,
        ),
        (&["1969-12-31 23:59:59.5"], "timestamp[us]", r#""1969-12-31T23:59:59.500""#),
        (&["2024-01-31T10:00:00.123456789"], "timestamp[ns]", r#""2024-01-31T10:00:00.123456789""#),
        (&["2024-01-31T01:00:00+02:00"], "timestamp[us, UTC]", r#""2024-01-30T23:00:00Z""#),
        (&["2024-01-31 10:00Z", "2024-01-31 10:00"], "string", r#""2024-01-31 10:00Z" "2024-01-31 10:00""#),
        (&["10:30:00"], "time[us]", r#""10:30:00""#),
        (&["1:30"], "string", r#""1:30""#),
    ];
    for &(cells, name, values) in cases {
        assert_eq!(column(cells, &ReadOptions::default()), (name.into(), values.into()), "{cells:?}");
    }
}

#[test]
fn an_ambiguous_column_stays_text_until_an_option_decides() {
    let file = "day;amount\n01/02/2024;1.234\n";
    let table = csv(file);
    assert_eq!(table.types(), "string string");
    assert!(
        table.notes.contains("--date-order") && table.notes.contains("--decimal-mark"),
        "{}",
        table.notes
    );
    let options =
        |order, mark| ReadOptions { date_order: Some(order), decimal_mark: Some(mark), ..Default::default() };
    let european = with(file, &options(DateOrder::DayFirst, DecimalMark::Comma));
    assert_eq!(european.json(), "{\"day\":\"2024-02-01\",\"amount\":1234}\n");
    let american = with(file, &options(DateOrder::MonthFirst, DecimalMark::Point));
    assert_eq!(american.json(), "{\"day\":\"2024-01-02\",\"amount\":1.234}\n");
    assert_eq!(csv("a;b\n1.234;0,5\n").json(), "{\"a\":1234,\"b\":0.5}\n");
    assert_eq!(csv("a,b\n\"1,2\",x\n").types(), "string string");
}

#[test]
fn a_note_names_the_value_that_makes_numbers_text() {
    assert_eq!(
        csv("id,n\n1,5\n2,6\nTotal,11\n").notes,
        "column \"id\" is text because of the value \"Total\""
    );
    assert_eq!(csv("id,n\n,kg\n1,5\n2,6\n").notes, "column \"n\" is text because of the value \"kg\"");
    assert_eq!(csv("id,n\n1,x\n2,y\n3,7\n").notes, "");
}

#[test]
fn quotes_keep_text_from_being_null_unless_every_field_has_them() {
    let options = ReadOptions { nulls: vec!["NA".into()], ..Default::default() };
    let nulls = |file| with(file, &options).batch["code"].null_count();
    assert_eq!(nulls("\"code\"\n\"DE\"\n\"NA\"\nNA\n"), 1);
    assert_eq!(nulls("\"code\"\n\"DE\"\n\"NA\"\n\"NA\"\n"), 2);
}

#[test]
fn a_type_that_changes_late_widens() {
    for (early, late, expected) in [
        ("7", "0.5", "float64"),
        ("7", "007", "string"),
        ("7", "\"1,234\"", "string"),
        ("", "7", "int64"),
        ("NA", "true", "bool"),
        ("01/02/2024", "01/13/2024", "date"),
        ("2024-01-02", "2024-01-02 03:04", "timestamp[us]"),
    ] {
        let padding = "x".repeat(200);
        let table = csv(format!("a,b\n{}{late},y\n", format!("{early},{padding}\n").repeat(2000)));
        assert_eq!((table.types(), table.batch.num_rows()), (format!("{expected} string"), 2001), "{late}");
    }
}

#[test]
fn options_override_what_is_detected() {
    let options = ReadOptions {
        delimiter: Some(b':'),
        header: Some(false),
        nulls: vec!["-1".into()],
        ..Default::default()
    };
    assert_eq!(
        with("x:-1\n-1:2\n", &options).json(),
        "{\"column_1\":\"x\",\"column_2\":null}\n{\"column_1\":null,\"column_2\":2}\n"
    );
    let escaped = ReadOptions { escape: Some(b'\\'), ..Default::default() };
    assert_eq!(with("a,b\n\"x \\\"y\\\", z\",1\n", &escaped).json(), "{\"a\":\"x \\\"y\\\", z\",\"b\":1}\n");
    let skipping = ReadOptions { skip_lines: Some(2), ..Default::default() };
    assert_eq!(with("x,y\r\nz,w\r\na,b\r\n1,2\r\n", &skipping).json(), "{\"a\":1,\"b\":2}\n");
    assert_eq!(column(&["1", "2"], &typed("a", "string")).1, r#""1" "2""#);
    assert_eq!(column(&["007", "NA"], &typed("a", "uint8")), ("uint8".into(), "7 null".into()));
    assert_eq!(column(&["1,5"], &typed("a", "decimal(5,2)")).1, "1.50");
    assert_eq!(column(&["{\"k\": [1]}"], &typed("a", "variant")), ("variant".into(), "{\"k\":[1]}".into()));
    assert_eq!(column(&["31/01/2024"], &typed("a", "timestamp")).1, r#""2024-01-31T00:00:00""#);
    assert_eq!(column(&["10:30"], &typed("a", "time")).1, r#""10:30:00""#);
    assert!(refusal(Format::Csv, "a\n10:30\n1030\n", &typed("a", "time")).starts_with("in: line 3: "));
    assert!(refusal(Format::Csv, "a\ninf\n1e50\n", &typed("a", "float32")).starts_with("in: line 3: "));
    let error = refusal(Format::Csv, "a\n1\n300\n", &typed("a", "uint8"));
    assert_eq!(error, "in: line 3: \"300\" in column \"a\" is not a valid uint8");
    assert!(refusal(Format::Csv, "a\n1\n", &typed("b", "int")).contains("\"b\""));
}

#[test]
fn any_number_of_lines_can_be_skipped() {
    let skipping = |lines| ReadOptions { skip_lines: Some(lines), ..Default::default() };
    for end in ["\n", "\r\n", "\r"] {
        let file = format!("{}a;b{end}1;2{end}", format!("a, \"note{end}").repeat(50_000));
        let table = read_all(Format::Csv, &[file.as_bytes()], &skipping(50_000)).unwrap();
        assert_eq!(table.json(), "{\"a\":1,\"b\":2}\n");
        assert!(refusal(Format::Csv, file.clone() + "3", &skipping(50_000)).starts_with("in: line 50003: "));
        assert_eq!(refusal(Format::Csv, file, &skipping(usize::MAX)), "in: the file has no rows");
    }
}

#[test]
fn the_header_is_told_from_values() {
    let names = |file| {
        csv(file)
            .batch
            .schema()
            .fields()
            .iter()
            .map(|field| field.name().as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names("1,x\n2,y\n"), "column_1 column_2");
    assert_eq!(names("country,2019,2020\nPeru,1,2\n"), "country 2019 2020");
    assert_eq!(names("#,name\n1,x\n"), "# name");
    assert_eq!(names(",a,a\n0,1,2\n"), "column_1 a a_3");
    assert_eq!(names("a,,\n0,1,2\n"), "a column_2 column_3");
    assert_eq!(names("full name\nAda Lovelace\nAlan Turing\n"), "full name");
    assert_eq!(csv("a,b\n").batch.num_rows(), 0);
}

#[test]
fn a_fault_names_its_line() {
    let options = ReadOptions::default();
    let rows = "1,\"two\nlines\"\n".repeat(30_000);
    for (last, expected) in [
        (&b"1,2,3\n"[..], "the row has 3 fields where the table has 2"),
        (b"1\n", "the row has 1 field where"),
        (b"1,\"open\n", "a quote is never closed"),
        (b"1,\xff\n", "the text is not UTF-8"),
    ] {
        let error = refusal(Format::Csv, [b"a,b\n", rows.as_bytes(), last].concat(), &options);
        assert!(error.starts_with(&format!("in: line 60002: {expected}")), "{error}");
    }
    assert!(refusal(Format::Csv, "a,b\n1,2,3\n4,5,6\n", &options).contains("line 2"));
    assert_eq!(refusal(Format::Csv, "", &options), "in: the file has no rows");
    assert!(refusal(Format::Csv, "a\0,\0b\0\n\0", &options).contains("UTF-16"));
}

#[test]
fn quotes_within_a_value_are_text() {
    let table = csv("size,who\n5\" pipe,\"Weird Al\" Yankovic\n");
    assert_eq!(table.json(), "{\"size\":\"5\\\" pipe\",\"who\":\"\\\"Weird Al\\\" Yankovic\"}\n");
}

#[test]
fn several_inputs_share_their_types() {
    let options = ReadOptions::default();
    let table = read_all(Format::Csv, &[b"a,b\n1,x\n", b"a;b\n2.5;y\n"], &options).unwrap();
    assert_eq!(table.json(), "{\"a\":1.0,\"b\":\"x\"}\n{\"a\":2.5,\"b\":\"y\"}\n");
    assert!(read_all(Format::Csv, &[b"a,b\n1,x\n", b"a,c\n1,x\n"], &options).is_err());
}

#[test]
fn random_tables_come_back_equal() {
    let mut random = fastrand::Rng::with_seed(8);
    let pieces =
        ["a", "é", " ", ",", ";", "\"", "\n", "\r\n", "\r", "\t", "NA", "7", "\\", "a longer run of text"];
    // The large table spans several blocks.
    for rows in (1..40).chain([20_000]) {
        let mut strings = || -> ArrayRef {
            let mut value =
                |_| (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let values: Vec<_> = (0..rows).map(&mut value).collect();
            let values = values.into_iter().map(|value| (random.u8(..4) > 0).then_some(value));
            Arc::new(StringArray::from_iter([Some("text".into())].into_iter().chain(values)))
        };
        let (first, last) = (strings(), strings());
        let ints =
            (0..=rows).map(|row| (row == 0 || random.bool()).then(|| random.i64(..) >> random.u32(..64)));
        let ints: ArrayRef = Arc::new(Int64Array::from_iter(ints.collect::<Vec<_>>()));
        let floats = (0..=rows)
            .map(|row| (row == 0 || random.bool()).then(|| random.f64() * 10f64.powi(random.i32(-25..25))));
        let floats: ArrayRef = Arc::new(Float64Array::from_iter(floats.collect::<Vec<_>>()));
        let columns = [("a", first), ("b", ints), ("c", floats), ("d", last)];
        let batch =
            RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
                .unwrap();
        for format in [Format::Csv, Format::Tsv] {
            assert!(read(format, text(format, &batch)).batch == batch, "{rows} rows of {format:?}");
        }
    }
}

#[test]
fn numbers_parse_as_the_standard_library_parses_them() {
    let mut random = fastrand::Rng::with_seed(9);
    let ints: Vec<i64> = (0..5000).map(|_| random.i64(..) >> random.u32(..64)).collect();
    let floats: Vec<String> =
        (0..5000).map(|_| format!("{:.*}", random.usize(1..20), random.f64() * 1e3 - 500.0)).collect();
    let rows: String = ints.iter().zip(&floats).map(|(int, float)| format!("{int},{float}\n")).collect();
    let batch = csv(format!("a,b\n{rows}")).batch;
    assert_eq!(batch["a"].as_primitive::<Int64Type>().values(), &ints[..]);
    let floats: Vec<f64> = floats.iter().map(|float| float.parse().unwrap()).collect();
    assert_eq!(batch["b"].as_primitive::<Float64Type>().values(), &floats[..]);
}

#[test]
fn dates_agree_with_the_calendar() {
    let days: Vec<i32> =
        (-719_528..=2_932_896).step_by(997).chain(-26_000..-25_000).chain(10_900..11_400).collect();
    let rows: String =
        days.iter().map(|&day| format!("{}\n", chrono::NaiveDate::from_epoch_days(day).unwrap())).collect();
    assert_eq!(csv(format!("a\n{rows}")).batch["a"].as_primitive::<Date32Type>().values(), &days[..]);
}

#[test]
fn random_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(10);
    let pieces =
        [",", ", ", "\"", "\n", "\r", " ", "1", "-", ".", "é", "#", "\\", "2024-01-02", ":", "e", "sep=,\n"];
    for _ in 0..1500 {
        let file: String = (0..random.usize(..24)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let options = ReadOptions { escape: random.bool().then_some(b'\\'), ..Default::default() };
        if let Err(error) = read_all(Format::Csv, &[file.as_bytes()], &options) {
            let error = error.to_string();
            assert!(
                error.starts_with("in: line ") || error == "in: the file has no rows",
                "{file:?}: {error}"
            );
        }
    }
}
