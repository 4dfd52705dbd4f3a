//! The `vtx` binary, run as a user runs it.

mod convert;
mod corpus;
mod failures;
mod reading;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const FLIGHTS: &str = include_str!("../../../testdata/flights.csv");

/// A folder to run commands in. It starts with `flights.csv`.
struct Folder(TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Outcome {
    /// The standard output of a success.
    #[track_caller]
    fn text(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        std::str::from_utf8(&self.stdout).unwrap()
    }

    /// Asserts a failure that says `expected` in one line.
    #[track_caller]
    fn fails(&self, status: i32, expected: &str) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        let is_one_line = self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1;
        assert!(is_one_line && self.stderr.contains(expected), "{}", self.stderr);
    }
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("flights.csv", FLIGHTS);
        folder
    }

    /// A folder that also has `flights.vortex`.
    fn with_vortex() -> Self {
        let folder = Self::new();
        folder.run("convert flights.csv flights.vortex").text();
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The arguments are split at spaces, except between backquotes.
    fn command(&self, line: &str) -> Command {
        let args = line.split('`').enumerate().flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        let mut command = Command::new(env!("CARGO_BIN_EXE_vtx"));
        command.args(args).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str) -> Outcome {
        self.pipe(b"", line)
    }

    fn pipe(&self, input: &[u8], line: &str) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        Outcome {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}
