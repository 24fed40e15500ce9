//! The executable that runs on each host.

fn main() -> std::process::ExitCode {
    hookgate_target::helper_main()
}
