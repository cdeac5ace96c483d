//! The `rsinfer` command. docs/command.md describes it.

mod limits;

fn main() -> std::process::ExitCode {
    limits::report_as_errors();
    gstrsinfer::run_command()
}
