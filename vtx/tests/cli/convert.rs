use crate::{FLIGHTS, Folder};

#[test]
fn flights_come_back_byte_for_byte() {
    let folder = Folder::new();
    let outcome = folder.run("convert flights.csv flights.vortex --null NA");
    assert_eq!(outcome.text(), "");
    let summary: Vec<_> = outcome.stderr.split_whitespace().collect();
    for expected in
        ["5,000 rows, 19 columns", "dep_time int64", "carrier string", "time_hour timestamp[us, UTC]"]
    {
        assert!(summary.join(" ").contains(expected), "{}", outcome.stderr);
    }
    assert!(folder.read("flights.vortex").len() < FLIGHTS.len() / 4);
    assert!(folder.run("convert flights.vortex - --to csv --null NA").text() == FLIGHTS);
}

#[test]
fn every_format_comes_back_equal() {
    let folder = Folder::with_vortex();
    let expected = folder.run("cat flights.vortex --format ndjson");
    for name in ["a.parquet", "a.arrow", "a.arrows", "a.CSV", "a.tsv.gz", "a.ndjson.zst", "a.vortex"] {
        folder.run(&format!("convert flights.vortex {name}")).text();
        assert_eq!(folder.run(&format!("convert {name} back.vortex --force --quiet")).stderr, "");
        assert!(folder.run("cat back.vortex --format ndjson").text() == expected.text(), "{name}");
    }
}

#[test]
fn standard_input_and_output_work() {
    let folder = Folder::new();
    let mut bytes = folder.pipe(b"a;b\n1;x\n", "convert - - --from csv --to vortex").stdout;
    for format in ["parquet", "arrow-stream", "ndjson", "vortex"] {
        bytes = folder.pipe(&bytes, &format!("convert - - --to {format}")).stdout;
    }
    assert_eq!(folder.pipe(&bytes, "cat - --format csv").text(), "a,b\n1,x\n");
    assert_eq!(folder.names(), ["flights.csv"]);
}

#[test]
fn several_inputs_follow_one_another() {
    let folder = Folder::new();
    folder.write("1.csv", "a\n1\n");
    folder.write("2.csv", "a\n2.5\n");
    folder.write("3.ndjson", "{\"a\":3.5}\n");
    folder.run("convert 1.csv 2.csv a.vortex").text();
    assert_eq!(
        folder.run("convert a.vortex 3.ndjson a.vortex - --to csv").text(),
        "a\n1.0\n2.5\n3.5\n1.0\n2.5\n"
    );
    folder
        .run("convert a.vortex flights.csv b.vortex")
        .fails(1, "flights.csv: it has 19 columns, but a.vortex has 1");
}

#[test]
fn a_type_that_changes_late_widens_in_a_file_and_in_a_pipe() {
    let folder = Folder::new();
    let rows = format!("zip,note\n{}00501,last\n", format!("10001,{}\n", "x".repeat(100)).repeat(5000));
    folder.write("late.csv", &rows);
    folder.run("convert late.csv late.vortex").text();
    assert!(folder.run("cat late.vortex --format csv").text() == rows);
    assert!(folder.run("convert late.csv - --to csv").text() == rows);
    assert_eq!(folder.names(), ["flights.csv", "late.csv", "late.vortex"]);
}

#[test]
fn json_of_mixed_types_is_variant_through_parquet_too() {
    let folder = Folder::new();
    let lines = "{\"id\":1,\"v\":{\"a\":{\"b\":7}}}\n{\"id\":2,\"v\":\"text\"}\n{\"id\":3,\"v\":null}\n";
    folder.write("events.ndjson", lines);
    assert!(folder.run("convert events.ndjson a.vortex").stderr.contains("variant"));
    folder.run("convert a.vortex a.parquet").text();
    folder.run("convert a.parquet b.vortex").text();
    assert_eq!(folder.run("cat b.vortex --format ndjson").text(), lines);
    folder.run("convert events.ndjson whole.vortex --variant v").text();
    let query = "cat whole.vortex --format csv --columns `variant_get(v, '$.v.a.b', 'int64') AS b` \
                 --where `variant_get(v, '$.id', 'int64') = 1`";
    assert_eq!(folder.run(query).text(), "b\n7\n");
}

#[test]
fn a_file_is_replaced_only_by_force_and_may_be_its_own_input() {
    let folder = Folder::with_vortex();
    let (old, rows) = (folder.read("flights.vortex"), folder.run("cat flights.vortex"));
    folder.run("convert flights.vortex flights.vortex --compact").fails(1, "--force");
    assert!(folder.read("flights.vortex") == old);
    folder.run("convert flights.vortex flights.vortex --compact --force").text();
    assert!(folder.read("flights.vortex").len() < old.len());
    assert!(folder.run("cat flights.vortex").text() == rows.text());
    folder.run("convert flights.csv flights.csv --force --type flight=string").text();
    assert_eq!(folder.read("flights.csv").iter().filter(|&&byte| byte == b'\n').count(), 5001);
}

#[test]
fn an_edition_limits_what_the_file_needs() {
    let folder = Folder::new();
    folder.run("convert flights.csv old.vortex --edition core2025.05.0").text();
    assert!(folder.run("inspect old.vortex").text().contains("editions needed: core2025.05.0\n"));
}
