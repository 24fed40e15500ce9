//! Scenarios that really destroy files never run as root.

use std::io::Write;

use crate::{Call, binary, is_root};

const UID: &str = "61235";

/// Takes a scratch directory, the directories of the binaries and of the test, then the test's own command line.
const AS_TESTER: &str = r#"set -e
mkdir "$1/bin" "$1/test"
mount --bind "$2" "$1/bin"
mount --bind "$3" "$1/test"
mount --bind "$1/passwd" /etc/passwd
cd "$1"
shift 3
exec "$@""#;

/// For root, runs the current test again in a mount namespace where an account exists for it.
pub fn unprivileged(scenario: impl FnOnce()) {
    if !is_root() {
        return scenario();
    }
    let test = std::thread::current().name().unwrap().to_owned();
    if Call::new("unshare").args(["-m", "true"]).run().status != 0 {
        // Not eprintln, which the test runner would hide.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: as root it needs a private mount namespace");
        return;
    }
    let scratch = tempfile::Builder::new().prefix("hg-").tempdir_in("/var/tmp").unwrap();
    let (root, program) = (scratch.path(), std::env::current_exe().unwrap());
    Call::new("chmod").arg("755").arg(root).run().ok();
    let accounts =
        format!("tester:*:{UID}:{UID}::/nonexistent:/bin/bash\n") + &std::fs::read_to_string("/etc/passwd").unwrap();
    std::fs::write(root.join("passwd"), accounts).unwrap();
    let call = Call::new("unshare").args(["-m", "sh", "-c", AS_TESTER, "sh"]);
    let call = call.args([root, binary("hookgate").parent().unwrap(), program.parent().unwrap()]);
    let call = call.args(["setpriv", "--reuid", UID, "--regid", UID, "--clear-groups"]);
    let call = call.arg(root.join("test").join(program.file_name().unwrap())).args(["--exact", &test]);
    let output = call.env("HOOKGATE_TEST_BINARIES", root.join("bin")).command().output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}
