//! The executable that people and agents run.

fn main() -> std::process::ExitCode {
    hookgate::main()
}
