//! The `vtx` command.

fn main() -> std::process::ExitCode {
    vtx::cli::run(std::env::args_os()).into()
}
