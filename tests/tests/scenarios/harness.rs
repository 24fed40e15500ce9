//! The harness itself: other tests mean little if these fail.

use hookgate_tests::*;

#[test]
fn the_remote_account_has_its_own_home_and_fixture() {
    let w = World::ssh();
    w.fixture();
    w.controller.fixture();
    w.plain_ssh(["box", "cd ~/proj && pwd && git ls-files gen"]).run().ok().prints(w.abs(".") + "\ngen/a.txt\n");
    w.controller.git(["ls-files", "gen"]).prints("");
}

#[test]
fn a_terminal_is_there_only_when_asked_for() {
    let dialog = Call::new("sh").args(["-ec", "printf 'Go? [y/N] ' >/dev/tty; read -r a </dev/tty; echo $a; cat"]);
    dialog.clone().stdin("piped").answer("y").ok().prints("y\npiped").says("Go?");
    assert_ne!(dialog.run().status, 0);
}
