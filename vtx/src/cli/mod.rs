//! The `vtx` command. It is a library module so that the Python package can ship the same command.

mod args;
mod cat;
mod convert;
mod failure;
mod files;
mod inspect;
mod progress;
#[cfg(feature = "sql")]
mod sql;
mod text;
mod verify;

use std::ffi::OsString;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};

use clap::{CommandFactory, Parser};

use self::args::{Cli, Command};
use self::failure::{Failure, Result};
use self::text::tell;

/// Runs the command line `args`, whose first item is the program's name, and returns the exit status: 0 done,
/// 1 failed, 2 bad usage. It replaces the process's panic hook.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    // Other crates' decoders panic on some damaged files. That is reported as any other error is, in one line.
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| execute(command)));
    let (status, message) = match outcome.unwrap_or_else(|panic| Err(Failure::of_panic(&*panic))) {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(Failure::Failed(message)) => (1, message),
        Err(Failure::Unwritable(error)) => (1, format!("standard output: {error}")),
        Err(Failure::Usage(message)) => (2, message),
    };
    tell(&format!("error: {message}"));
    status
}

fn execute(command: Command) -> Result<()> {
    match command {
        Command::Convert(args) => convert::run(&args),
        Command::Cat(args) => cat::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Verify { file } => verify::run(&file),
        #[cfg(feature = "sql")]
        Command::Sql { query, format } => sql::run(&query, format),
        #[cfg(not(feature = "sql"))]
        Command::Sql { .. } => {
            Err(Failure::Failed("this build has no SQL: install vtx with cargo and `--features sql`".into()))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vtx", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}
