use serde_json::{Value, json};

use crate::{FLIGHTS, Folder};

#[test]
fn cat_selects_rows_and_columns() {
    let folder = Folder::with_vortex();
    let cat = |options: &str| folder.run(&format!("cat flights.vortex {options}"));
    assert_eq!(
        cat("--columns flight,dest --rows 7,3,7 --format csv").text(),
        "flight,dest\n5708,IAD\n725,BQN\n5708,IAD\n"
    );
    let table =
        ["carrier  flight", "string    int64", "───────  ──────", "UA         1545", "UA         1714"];
    assert_eq!(cat("--columns carrier,flight --limit 2").text().lines().collect::<Vec<_>>(), table);
    assert_eq!(cat("--columns flight --limit 0 --format csv").text(), "flight\n");

    let rows = FLIGHTS.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let late = rows.filter(|row| row[9] == "UA" && row[5].parse().is_ok_and(|delay: i64| delay >= 60));
    let expected: String = late.map(|row| format!("{{\"flight\":{}}}\n", row[10])).collect();
    assert!(!expected.is_empty());
    assert_eq!(
        cat("--where `carrier = 'UA' AND dep_delay >= 60` --columns flight --format ndjson").text(),
        expected
    );

    cat("--columns carier").fails(1, "carrier");
    cat("--rows 5000").fails(1, "row 5000");
    cat("--where `carrier > 5`").fails(1, "flights.vortex: ");
}

#[test]
fn a_file_url_is_a_path() {
    let folder = Folder::new();
    let url = |name| format!("file://{}", folder.path(name).display());
    let convert = format!("convert `{}` `{}`", url("flights.csv"), url("a%20b.vortex"));
    folder.run(&convert).text();
    folder.run(&convert).fails(1, "a b.vortex exists");
    assert_eq!(
        folder.run(&format!("cat `{}` -c flight -n 1 --format csv", url("a%20b.vortex"))).text(),
        "flight\n1545\n"
    );
    assert_eq!(vtx::open(url("a%20b.vortex")).unwrap().len(), 5000);
    assert!(matches!(vtx::open("file://elsewhere/a.vortex"), Err(vtx::Error::Unsupported(_))));
}

#[test]
fn inspect_accounts_for_every_byte() {
    let folder = Folder::with_vortex();
    let report: Value = serde_json::from_str(folder.run("inspect flights.vortex --json").text()).unwrap();
    let size = folder.read("flights.vortex").len() as u64;
    assert_eq!(
        [&report["rows"], &report["bytes"], &report["checksums"]],
        [&json!(5000), &json!(size), &json!(true)]
    );
    let columns = report["columns"].as_array().unwrap();
    let in_columns: u64 = columns.iter().map(|column| column["bytes"].as_u64().unwrap()).sum();
    assert!(in_columns > size / 10 * 9 && in_columns + report["footer_bytes"].as_u64().unwrap() == size);

    let delays: Vec<i64> = FLIGHTS.lines().filter_map(|line| line.split(',').nth(5)?.parse().ok()).collect();
    let found = ["name", "type", "nulls", "min", "max", "plain_bytes"].map(|key| &columns[5][key]);
    let expected =
        json!(["dep_delay", "int64", 5000 - delays.len(), delays.iter().min(), delays.iter().max(), 40_000]);
    assert_eq!(json!(found), expected);

    let screen = folder.run("inspect flights.vortex");
    assert!(
        screen.text().lines().count() < 30 && screen.text().contains("checksums: yes"),
        "{}",
        screen.text()
    );
    let trees = folder.run("inspect flights.vortex --tree");
    assert!(trees.text().contains("rows 0..5000") && trees.text().contains("bitpacked"), "{}", trees.text());
}

#[test]
fn names_and_values_stay_text() {
    let folder = Folder::new();
    let text = "\"><script>\x1b[2J\u{202e}";
    let quoted = format!("\"{}\"", text.replace('"', "\"\""));
    folder.write("a.csv", format!("{quoted},plain name\n{quoted},1\n"));
    let summary = folder.run("convert a.csv a.vortex").stderr;
    let error = folder.run("cat a.vortex --columns script").stderr;
    let shown = ["cat a.vortex", "inspect a.vortex", "inspect a.vortex --tree"]
        .map(|line| folder.run(line).text().to_string());
    assert!(shown.iter().chain([&summary]).all(|output| output.contains("<script>")));
    assert!(shown.iter().chain([&summary, &error]).all(|output| !output.contains(['\x1b', '\u{202e}'])));
    folder.run("inspect a.vortex --html a.html").text();
    let page = String::from_utf8(folder.read("a.html")).unwrap();
    assert!(page.contains("&quot;&gt;&lt;script&gt;") && !page.contains("<script"));
    assert_eq!(folder.run("cat a.vortex --format csv").text().as_bytes(), folder.read("a.csv"));
    assert_eq!(folder.run("cat a.vortex --format csv --columns `plain name`").text(), "plain name\n1\n");
}

#[test]
fn help_has_examples_and_completions_have_the_options() {
    let folder = Folder::new();
    for command in ["", "convert", "cat", "inspect", "verify", "completions"] {
        assert!(
            folder.run(&format!("{command} --help")).text().contains(&format!("\n  vtx {command}")),
            "{command}"
        );
    }
    for shell in ["bash", "zsh", "fish"] {
        assert!(folder.run(&format!("completions {shell}")).text().contains("decimal-mark"), "{shell}");
    }
}
