//! Input to a job, and how it is judged.

use super::*;

fn give(w: &World, id: &str, input: &str) -> Output {
    w.hookgate(["--json", "job", "input", id]).stdin(input).run()
}

both!(unprivileged input_to_a_shell_is_judged_where_that_shell_has_got_to, |w| {
    w.repo(&["src/a", "docs/b"]);
    w.sh("mkdir -p scratch/src; echo unsaved > scratch/src/c");
    let id = start(w, &["bash"]);
    give(w, &id, "rm -r src\n").asks().rule("delete.tracked");
    give(w, &id, "cd scratch; victim=../docs\n").ok();
    give(w, &id, "rm -r $victim\n").asks().rule("delete.tracked");
    give(w, &id, "rm -r").ok();
    give(w, &id, " ../src\n").asks().rule("delete.tracked");
    give(w, &id, " src; echo removed\n").ok();
    await_output(w, &id, "removed");
    assert!(w.exists("src/a") && w.exists("docs/b") && !w.exists("scratch/src"));

    w.hookgate(["job", "input", &id, "--close"]).stdin("").run().ok();
    w.run(["job", "wait", &id]).ok();
    give(w, &id, "echo late\n").exits(1).says("it has ended");
    w.run(["undo"]).ok();
    assert_eq!(w.text("scratch/src/c"), "unsaved\n");
});

both!(a_question_about_earlier_input_or_the_jobs_own_command_is_not_put_again, |w| {
    w.repo(&["src/a"]);
    w.account_policy("[[rule]]\nid = 'dates'\ncommand = 'date *'\ndecision = 'ask'");
    let id = w.hookgate(["job", "start", "date; bash"]).answer("y").ok().text();
    let id = id.trim();
    give(w, id, "echo harmless\n").ok();
    give(w, id, "date -u\n").asks().rule("dates");
    w.hookgate(["job", "input", id]).stdin("date -u\n").answer("y").ok();
    give(w, id, "echo harmless again\n").ok();
    give(w, id, "date -u\n").asks();
    w.run(["job", "stop", id]).ok();
});

both!(input_to_an_interpreter_is_judged_and_other_input_is_neither_judged_nor_logged, |w| {
    w.repo(&["src/a"]);
    w.account_policy(&native_hook(w, "see", "before-exec", "cat >> ~/seen"));
    let node = start(w, &["node"]);
    give(w, &node, "require('fs').rmSync('src', {recursive: true})\n").asks().rule("delete.tracked");
    let (reader, shell) = (start(w, &["read word; echo got ${#word}"]), start(w, &["sh"]));
    give(w, &reader, "rm -r src hunter2\n").ok();
    give(w, &shell, "echo from-input; exit\n").ok();
    await_output(w, &reader, "got 17");
    w.run(["job", "stop", &node]).ok();
    w.run(["log"]).says("echo from-input").never_says("hunter2");
    assert!(w.exists("src/a") && w.text("~/seen").contains("echo from-input") && !w.text("~/seen").contains("hunter2"));
});

both!(a_job_can_have_a_terminal, |w| {
    w.repo(&["src/a"]);
    let id = start(w, &["--tty", "printf 'Name? '; read name </dev/tty; [ -t 1 ] && echo hello $name; cat"]);
    await_output(w, &id, "Name? ");
    w.hookgate(["job", "input", &id, "--close"]).stdin("world\n").run().ok();
    w.run(["job", "output", &id, "--follow"]).ok().says("hello world");

    let shell = start(w, &["--tty", "bash --norc"]);
    give(w, &shell, "echo x\x15rm -r src\r").asks();
    give(w, &shell, "echo $((6 * 7)); sleep 900\r").ok();
    await_output(w, &shell, "42");
    eventually("Ctrl-C ends the command", || give(w, &shell, "\x03").ok().status == 0 && w.run(["job", "output", &shell]).text().contains("^C"));
    w.run(["job", "stop", &shell]).ok();
    assert!(w.exists("src/a"));
});

both!(unprivileged input_is_judged_where_the_shell_really_is_and_a_block_may_come_in_pieces, |w| {
    w.repo(&["src/a"]);
    let id = start(w, &["bash"]);
    give(w, &id, "cd out; mkdir out; echo made\n").ok();
    await_output(w, &id, "made");
    give(w, &id, "rm -r src\n").asks().rule("delete.tracked");
    give(w, &id, "for n in 1 2; do if true; then\n").ok();
    give(w, &id, "rm -r src; fi\n").asks().rule("delete.tracked");
    give(w, &id, "echo n$n; fi; done; exit\n").ok();
    w.run(["job", "output", &id, "--follow"]).ok().says("n1\nn2");
    assert!(w.exists("src/a"));
});

#[test]
fn input_that_reaches_another_host_is_masked_by_it_and_a_typed_password_is_not_logged() {
    let w = World::ssh();
    w.enrol("box");
    plant(&w);
    w.controller.script("~/bin/ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", w.ssh_config().display()));
    let path = format!("{}:/usr/bin:/bin", w.controller.abs("~/bin"));
    let id = w.bare(["job", "start", "--tty", "bash --norc"]).env("PATH", path).run().ok().text();
    let type_in = |line: &str| w.bare(["job", "input", id.trim()]).stdin(format!("{line}\n")).run().ok();
    let mut follower = w.bare(["--mask", "job", "output", id.trim(), "--follow"]).spawn();
    type_in("read -sp $'Pass\\x77ord:\\n' word");
    while !follower.line().contains("Password:") {}
    type_in("hunter2");
    type_in(&format!("ssh box cat {}; exit", w.abs("config.txt")));
    follower.wait().ok().says("hookgate masked").never_says(PASSWORD);
    w.bare(["log"]).run().says("read -sp").never_says("hunter2");
}
