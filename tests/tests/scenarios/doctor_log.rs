//! `doctor` fails a host whose audit log cannot be written.

use hookgate_tests::*;

use crate::connecting::with_own_mounts;

const LOG: &str = "~/.local/state/hookgate/audit.jsonl";

both!(a_log_that_is_no_file_fails_the_host, |w| {
    // The agents on the PATH of whoever runs the tests are not the subject here.
    let is_ok = if w.is_remote() { "/hosts/0/ok" } else { "/local/ok" };
    let doctor = || w.bare(["--json", "doctor"]).run();
    doctor().has(is_ok, true);
    assert_eq!(w.text(LOG), "");
    for obstacle in ["mkdir", "mkfifo", "ln -s /dev/full"] {
        w.remove(LOG);
        w.sh(&format!("{obstacle} {LOG}"));
        doctor().exits(1).has(is_ok, false).says("audit.jsonl cannot be written");
        w.write("file", "new").applied();
    }
});

#[test]
fn a_full_or_read_only_disk_fails_the_host() {
    let w = World::local();
    w.mkdir("~/.local/state/hookgate");
    for (trouble, cause) in [("cat /dev/zero >filler", "the disk is full"), ("mount -o remount,ro $PWD", "Read-only")] {
        let script = format!(
            "mount -t tmpfs -o size=64k none ~/.local/state/hookgate && cd ~/.local/state/hookgate || exit\n\
             : >audit.jsonl; {trouble}; cd; exec {} --json doctor",
            binary("hookgate").display()
        );
        let call = w.on_controller("sh").args(["-c", &format!(r#"{} sh -c "$0""#, with_own_mounts()), &script]);
        call.run().exits(1).has("/local/ok", false).says(cause);
    }
}
