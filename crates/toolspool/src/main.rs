//! The `toolspool` binary.

fn main() -> std::process::ExitCode {
    toolspool_cli::main()
}
