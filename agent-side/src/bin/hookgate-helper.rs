//! The executable that runs on each host.

fn main() -> std::process::ExitCode {
    hookgate_helper::helper_main()
}
