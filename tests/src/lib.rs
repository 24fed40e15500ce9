//! Drives the real `hookgate` binaries, a real OpenSSH sshd on loopback and real Git repositories.
//!
//! ```ignore
//! use hookgate_tests::*;
//!
//! both!(tracked_directory_asks, |w| {                  // two tests: `::local` and `::ssh`
//!     w.fixture();
//!     w.run(["check", "delete", "src"]);               // an `Output`
//!     w.check(["delete", "src"]).asks().rule("delete.tracked");
//!     w.hookgate(["delete", "src"]).answer("y").ok();  // on a terminal, answering the dialog
//!     assert!(!w.exists("src"));
//! });
//! ```
//!
//! | Item | Gives |
//! |---|---|
//! | [`World`] | A scratch directory outside every temporary root, with a private controller [`Home`] and, for [`World::ssh`], an sshd and a second home reached as `box`. It dereferences to the home of the *target* account |
//! | [`Home`] | Files, scripts, policies, Git and the fixture. Relative paths start at `~/proj`; `~/x` starts at the home |
//! | [`Call`] | One run of a program with a cleared environment and no terminal: `stdin`, `env`, `dir`, then `run`, `spawn`, `terminal` or `answer` |
//! | [`Output`] | `status`, `stdout`, `stderr`, `json()` and chainable assertions |
//! | [`Running`] | A live process: its pipes, its terminal's screen, `wait` |
//! | [`Rpc`] | A client of `hookgate rpc`, or of any server of JSON-RPC lines |
//! | [`SshdBuilder`], [`Sshd`] | More hosts, or a host with other settings: [`World::add_host`], [`World::ssh_with`] |
//!
//! `box` is not enrolled until [`World::enrol`]; `both!` enrols it, with the project `~/proj`, and caches its helper.
//! The binaries are those beside the test executable's directory, or in `HOOKGATE_TEST_BINARIES`.
//! With `HOOKGATE_TEST_KEEP` set, scratch directories are left in `/var/tmp`.

mod call;
mod home;
mod output;
mod processes;
mod relay;
mod rpc;
mod running;
mod sshd;
mod unprivileged;
mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use call::Call;
pub use home::Home;
pub use output::Output;
pub use processes::{memory, signal};
pub use relay::Relay;
pub use rpc::Rpc;
pub use running::Running;
pub use serde_json::{Value, json};
pub use sshd::{Sshd, SshdBuilder, keygen};
pub use unprivileged::unprivileged;
pub use world::World;

/// How long anything is awaited before a test fails. It ends hangs and measures nothing.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Runs one scenario as the tests `NAME::local` and `NAME::ssh`. With `unprivileged` first, it never runs as root.
#[macro_export]
macro_rules! both {
    ($name:ident, |$world:ident| $body:expr) => {
        $crate::both!(@run |test: fn()| test(), $name, |$world| $body);
    };
    (unprivileged $name:ident, |$world:ident| $body:expr) => {
        $crate::both!(@run $crate::unprivileged, $name, |$world| $body);
    };
    (@run $run:expr, $name:ident, |$world:ident| $body:expr) => {
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            fn scenario($world: &$crate::World) {
                $body;
            }

            #[test]
            fn local() {
                ($run)(|| scenario(&$crate::World::local()));
            }

            #[test]
            fn ssh() {
                ($run)(|| {
                    let world = $crate::World::ssh();
                    world.enrol("box");
                    world.cache_helper();
                    scenario(&world);
                });
            }
        }
    };
}

/// The path of `hookgate` or `hookgate-helper`.
pub fn binary(name: &str) -> PathBuf {
    let directory = std::env::var_os("HOOKGATE_TEST_BINARIES").map(PathBuf::from).unwrap_or_else(|| {
        let executable = std::env::current_exe().unwrap();
        let directory = executable.parent().unwrap();
        if directory.join(name).exists() { directory } else { directory.parent().unwrap() }.into()
    });
    let path = directory.join(name);
    assert!(path.exists(), "{} is missing; run `cargo build --workspace` first", path.display());
    path.canonicalize().unwrap()
}

/// A path in this repository.
pub fn repository(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(relative)
}

/// Polls until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_micros(500), Duration::from_millis(20)));
    }
}

/// False for a zombie too, since nobody may be left to reap it.
pub fn is_running(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with('Z'))
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The name of the account that runs the tests.
pub fn user() -> String {
    Call::new("id").args(["-un"]).run().ok().text().trim().into()
}
