use std::io::{BufRead, BufReader};

use crate::{FLIGHTS, Folder};

#[test]
fn a_missing_foreign_or_truncated_file_gives_one_line() {
    let folder = Folder::with_vortex();
    let whole = folder.read("flights.vortex");
    folder.write("cut.vortex", &whole[..whole.len() / 2]);
    folder.write("foreign.vortex", FLIGHTS);
    folder.write("empty.vortex", "");
    for (name, expected) in [
        ("missing.vortex", "missing.vortex: No such file"),
        ("foreign.vortex", "not a Vortex file"),
        ("empty.vortex", "not a Vortex file"),
        ("cut.vortex", "truncated"),
    ] {
        for line in ["cat {}", "inspect {}", "verify {}", "convert {} out.csv"] {
            folder.run(&line.replace("{}", name)).fails(1, expected);
        }
    }
    for name in ["a.parquet", "a.arrow", "a.arrows", "a.csv.gz", "a.ndjson.zst"] {
        folder.run(&format!("convert flights.vortex {name}")).text();
        folder.write(name, &folder.read(name)[..10_000]);
        folder.run(&format!("convert {name} out.vortex")).fails(1, &format!("{name}: "));
    }
    folder.write("foreign.csv", whole);
    folder.run("convert foreign.csv out.vortex").fails(1, "foreign.csv: ");
    folder.run("convert flights.csv no/such/folder.vortex").fails(1, "no/such/folder.vortex: No such file");
    assert!(!folder.names().iter().any(|name| name.starts_with("out") || name.starts_with('.')));
}

#[test]
fn bad_usage_exits_with_two() {
    let folder = Folder::with_vortex();
    for (line, expected) in [
        ("convert flights.csv out.xyz", "--to"),
        ("convert - out.vortex", "--from"),
        ("convert flights.csv out.parquet --compact", "Vortex output"),
        ("convert flights.csv out.vortex --variant v", "NDJSON"),
        ("convert flights.csv out.vortex --edition core1999", "core1999"),
        ("cat flights.vortex --where `dep_delay >`", "--where"),
    ] {
        folder.run(line).fails(2, expected);
    }
    for line in
        ["", "convert flights.csv", "cat flights.vortex --limit many", "convert a.csv b.csv --type a=blob"]
    {
        assert_eq!(folder.run(line).status, Some(2), "{line}");
    }
}

#[test]
fn a_source_that_fails_halfway_leaves_the_old_file() {
    let folder = Folder::new();
    folder.write("flights.csv", format!("{FLIGHTS}1,2,3\n"));
    for name in ["old.vortex", "old.parquet", "old.arrow", "old.csv", "old.ndjson.gz"] {
        folder.write(name, "old");
        let before = folder.names();
        folder
            .run(&format!("convert flights.csv {name} --force"))
            .fails(1, "line 5002: the row has 3 fields");
        assert_eq!((folder.read(name), folder.names()), (b"old".into(), before));
    }
}

/// The shell limits the size of files, so that the write dies partway: by a signal, or by an error if that is ignored.
#[cfg(unix)]
#[test]
fn a_killed_write_or_a_full_disk_leaves_the_old_file() {
    let folder = Folder::new();
    for name in ["old.vortex", "old.parquet", "old.csv"] {
        for (trap, status) in [("trap '' XFSZ", Some(1)), ("ulimit -c 0", None)] {
            folder.write(name, "old");
            let script = format!("{trap}; ulimit -f 16; exec \"$0\" convert flights.csv {name} --force");
            let mut shell = std::process::Command::new("sh");
            let output = shell
                .args(["-c", &script, env!("CARGO_BIN_EXE_vtx")])
                .current_dir(folder.path(""))
                .output()
                .unwrap();
            assert_eq!((output.status.code(), folder.read(name)), (status, b"old".into()), "{name}");
            let stderr = String::from_utf8(output.stderr).unwrap();
            assert!(
                status.is_none() || stderr.starts_with(&format!("error: {name}: File too large")),
                "{stderr}"
            );
        }
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with_vortex();
    for line in
        ["cat flights.vortex", "convert flights.vortex - --to ndjson", "convert flights.vortex - --to arrow"]
    {
        let mut child = folder.command(line).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_until(b'0', &mut Vec::new()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{line}");
    }
}

#[test]
fn verify_names_the_damaged_column_and_the_others_still_read() {
    let folder = Folder::with_vortex();
    assert!(folder.run("verify flights.vortex").text().contains("no damage found in 5,000 rows"));
    let file = vtx::open(folder.path("flights.vortex")).unwrap();
    let column = &file.layout().fields().unwrap()[file.schema().index_of("arr_time").unwrap()];
    let largest = file.byte_ranges(column).into_iter().max_by_key(|range| range.end - range.start).unwrap();
    let mut bytes = folder.read("flights.vortex");
    bytes[largest.start as usize + 100] ^= 1;
    folder.write("damaged.vortex", bytes);
    let outcome = folder.run("verify damaged.vortex");
    outcome.fails(1, "damaged in 1 place");
    assert!(outcome.stdout.starts_with(b"column 'arr_time', rows 0..5000"));
    folder.run("cat damaged.vortex").fails(1, "arr_time");
    assert_eq!(folder.run("cat damaged.vortex --columns dest --format csv").text().lines().count(), 5001);
}
