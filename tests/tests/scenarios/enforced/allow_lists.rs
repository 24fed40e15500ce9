//! An allow-list means what it says, and a rule holds for its twins.

use hookgate_tests::*;

use super::NOT_RUN;
use super::host::enforced;

fn rule(id: &str, kind: &str, pattern: &str, decision: &str) -> String {
    format!("[[rule]]\nid = '{id}'\n{kind} = '{pattern}'\ndecision = '{decision}'\n")
}

#[test]
fn nothing_rides_along_with_an_allowed_command() {
    let rules = [
        rule("logs", "command", "cat logs/*", "allow"),
        rule("root", "command", "sudo uptime", "allow"),
        rule("own", "command", "./check", "allow"),
        rule("out", "path", "build/out", "allow"),
    ];
    enforced(&format!("version = 1\nproject = '{{project}}'\n[commands]\ndefault = 'deny'\n{}", rules.concat()), |w| {
        w.script("check", "true");
        w.hand_over();
        for allowed in ["cat logs/app.log", "cat logs/app.log >/dev/null 2>&1", "cat logs/app.log > build/out"] {
            w.check(["exec", allowed]).allows();
        }
        w.check(["exec", "sudo uptime"]).allows().rule("root");
        for (refused, rule) in [
            ("sudo cat logs/app.log", "commands.default"),
            ("cat logs/../README.md", "commands.default"),
            ("cat logs/.?/README.md", "commands.default"),
            ("cat logs/app.log > /dev/tcp/127.0.0.1/0", "commands.redirection"),
            ("cat logs/app.log > README.md", "commands.redirection"),
            ("{ cat logs/app.log; } >> new", "commands.redirection"),
        ] {
            w.json(["exec", refused]).exits(NOT_RUN).rule(rule);
        }
        assert!(w.text("README.md") == "sample\n" && !w.exists("new"));
        if is_root() {
            w.json(["exec", "./check"]).exits(NOT_RUN).rule("commands.rewritable");
        }
    });
}

#[test]
fn a_twin_is_stopped_too_and_no_mode_locks_the_account_out() {
    let rules = rule("restarts", "command", "systemctl restart *", "deny") + &rule("built", "path", "build/**", "deny");
    enforced(&format!("version = 1\nproject = '{{project}}'\n{rules}"), |w| {
        w.check(["exec", "sudo service nginx restart"]).denies().rule("restarts");
        w.check(["exec", "service nginx status"]).allows();
        w.json(["exec", "git stash -a"]).exits(NOT_RUN).rule("built");
        w.check(["exec", "git stash -u"]).allows();
        assert!(w.exists("build"));

        let mode = w.mode("~");
        w.ssh("chmod g+w ~").exits(NOT_RUN).says("sshd refuses");
        w.ssh("chmod g+w proj").ok();
        w.opaque_script("open-up", "chmod 777 ~");
        w.ssh("proj/open-up").ok().says("has been put back");
        assert_eq!(w.mode("~"), mode);
    });
}
