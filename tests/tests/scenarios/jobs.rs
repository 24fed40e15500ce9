//! Jobs: starting, listing, reading, feeding and ending them.

mod input;
mod links;

use hookgate_tests::*;
use rustix::process::Signal;

use crate::agent_events::native_hook;
use crate::agent_mcp::Client;
use crate::secrets::{PASSWORD, TOKEN, plant};

const SPOOL: &str = "~/.local/state/hookgate/job-spool/v1";

fn start(w: &World, arguments: &[&str]) -> String {
    w.json([&["job", "start"], arguments].concat()).ok().json()["job"].as_str().unwrap().into()
}

fn await_output(w: &World, id: &str, text: &str) {
    eventually(&format!("the job prints {text:?}"), || w.run(["job", "output", id]).ok().text().contains(text));
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z"))
}

both!(a_job_runs_by_itself_and_is_collected_later, |w| {
    let id = start(w, &["echo one; echo two >&2; until [ -e go ]; do sleep 0.02; done; printf three; exit 7"]);
    await_output(w, &id, "one\ntwo\n");
    w.json(["job", "list"]).has("/jobs/0/id", id.as_str()).has("/jobs/0/state", "running").has("/jobs/0/cwd", w.place("."));
    w.run(["--timeout", "0.1", "job", "wait", &id]).exits(124).says("still running");
    let mut follower = w.hookgate(["job", "output", &id, "--follow", "--from", "4"]).spawn();
    assert_eq!(follower.line(), "two");
    w.put("go", "");
    assert!(follower.wait().ok().text().ends_with("three"));
    w.run(["job", "wait", &id]).exits(7).prints("");
    w.json(["job", "output", &id, "--from", "8"]).has("/content", "three").has("/next", 13).has("/status", 7);
    w.run(["job", "output", &id, "--from", "18446744073709551615"]).ok().prints("");
    w.run(["job", "list"]).ok().says("exited 7");
    w.run(["job", "wait", "nothing"]).exits(125).says("has no job nothing");
    w.run(["job", "output", "../x"]).exits(2);
});

both!(stopping_ends_the_whole_group_and_a_timeout_does_too, |w| {
    let id = start(w, &["(trap '' TERM; echo $BASHPID > stubborn; exec sleep 900) & timeout 900 sleep 900 & echo $! > other; wait"]);
    eventually("both have started", || ["stubborn", "other"].iter().all(|it| w.exists(it) && !w.text(it).is_empty()));
    w.run(["job", "stop", &id]).ok();
    eventually("both have ended", || !is_alive(&w.text("stubborn")) && !is_alive(&w.text("other")));
    w.run(["job", "wait", &id]).exits(143).says("was stopped");
    w.run(["job", "stop", &id]).ok();
    let late = start(w, &["--timeout", "0.2", "sleep", "900"]);
    w.run(["job", "wait", &late]).exits(124).says("timed out");
});

both!(a_job_whose_watcher_is_killed_says_that_it_died, |w| {
    let id = start(w, &["echo $PPID $$; sleep 900"]);
    await_output(w, &id, "\n");
    let printed = w.run(["job", "output", &id]).text();
    let (watcher, shell) = printed.split_once(' ').unwrap();
    signal(watcher.parse().unwrap(), Signal::KILL);
    w.run(["job", "wait", &id]).exits(255).says("died with its host");
    w.run(["job", "output", &id]).ok().prints(&printed);
    eventually("the command has ended", || !is_alive(shell));
});

both!(unprivileged a_job_is_judged_kept_and_logged_as_a_command_is, |w| {
    w.repo(&["src/a"]);
    w.put("notes", "precious");
    w.account_policy(&native_hook(w, "told", "after-tool", r#"echo '{"feedback": "well done"}'"#));
    w.json(["job", "start", "rm -r src"]).asks().rule("delete.tracked");
    w.json(["job", "start", "rm -rf .git"]).denies();
    assert!(w.exists("src/a") && w.json(["job", "list"]).json()["jobs"] == json!([]));

    w.opaque_script("spoil", "until [ -e go ]; do sleep 0.02; done; rm notes");
    let id = start(w, &["./spoil"]);
    w.write("go", "").ok();
    let waited = w.run(["job", "wait", &id]).ok().says("removed or emptied 1 file").says("well done");
    let change = w.json(["job", "wait", &id]).json()["change"].as_str().unwrap().to_owned();
    waited.says(&change);
    w.run(["undo", &change]).ok();
    assert_eq!(w.text("notes"), "precious");
    let records = w.json(["log"]).json()["records"].as_array().unwrap().clone();
    let own = Vec::from_iter(records.iter().filter(|record| record["job"] == id).map(|it| (&it["kind"], &it["status"])));
    assert_eq!(own, [(&json!("verdict"), &Value::Null), (&json!("effect"), &json!(0))]);

    let approved = w.hookgate(["job", "start", "rm -r src"]).answer("y").ok().text();
    w.run(["job", "wait", approved.trim()]).ok();
    assert!(!w.exists("src"));
});

both!(an_agent_gets_a_jobs_output_masked_however_it_pages, |w| {
    plant(w);
    let id = start(w, &["cat config.txt"]);
    w.run(["job", "wait", &id]).ok();
    w.run(["job", "output", &id]).says(PASSWORD);
    let size = w.text("config.txt").len();
    let mut rpc = w.rpc();
    let mut pages = String::new();
    for from in (0..size).step_by(5) {
        let request = json!({"topic": "job", "id": id, "from": from, "bytes": 5, "context": {"mask": true, "cwd": w.place("~")}});
        pages += rpc.call("query", request).unwrap()["content"].as_str().unwrap();
    }
    assert!(pages.contains("hookgate masked") && !pages.contains(&PASSWORD[2..7]) && !pages.contains(TOKEN), "{pages}");
    w.check(["exec", &format!("cat {SPOOL}/{id}/output-0")]).denies();
});

#[test]
fn output_that_came_from_another_host_is_masked_by_that_host() {
    let w = World::ssh();
    w.enrol("box");
    plant(&w);
    let command = &format!("ssh box cat {}", w.abs("config.txt"));
    w.controller.script("~/bin/ssh", &format!("exec /usr/bin/ssh -F {} \"$@\"", w.ssh_config().display()));
    let path = format!("{}:/usr/bin:/bin", w.controller.abs("~/bin"));
    let id = w.bare(["job", "start", command]).env("PATH", path).run().ok().text();
    w.bare(["--mask", "job", "output", id.trim(), "--follow"]).run().ok().says("hookgate masked").never_says(PASSWORD);
}

#[test]
fn the_spool_keeps_the_start_and_the_end_and_a_follower_misses_nothing() {
    let w = World::local();
    let flood = "until [ -e go ]; do sleep 0.02; done; echo first; head -c 100M /dev/zero; echo last";
    let id = start(&w, &[&format!("echo ready; {flood}")]);
    let follow = format!("{} job output {id} --follow | (read ready; touch go; sleep 1; wc -c)", binary("hookgate").display());
    assert_eq!(w.sh(&follow).text().trim(), ((100 << 20) + 11).to_string());
    let kept = w.run(["job", "output", &id]).ok().says("is no longer kept");
    assert!(kept.stdout.starts_with(b"ready\nfirst\n") && kept.stdout.ends_with(b"last\n") && kept.stdout.len() < 66 << 20);

    w.sh(&format!("touch -d '8 days ago' {SPOOL}/{id} {SPOOL}/.tidied"));
    w.run(["job", "wait", &start(&w, &["true"])]).ok();
    assert!(!w.exists(format!("{SPOOL}/{id}")));
}

both!(an_agent_has_one_tool_for_jobs_and_can_page_what_was_cut, |w| {
    let mut mcp = Client::of(w.bare(["mcp"]));
    let cwd = w.place(".");
    assert_eq!(mcp.ok("exec", json!({"command": "wc -l", "stdin": "a\nb\n", "cwd": cwd})), "2\n[exit status 0]");
    mcp.fails("exec", json!({"command": "bash", "stdin": "rm -rf ~", "cwd": cwd}), "delete.root");

    let started = mcp.ok("exec", json!({"command": "tr a-z A-Z; exit 2", "background": true, "cwd": cwd}));
    let id = started.strip_prefix("Started job ").unwrap();
    assert!(mcp.ok("job", json!({"action": "list", "cwd": cwd})).contains("running"));
    assert!(mcp.ok("job", json!({"action": "wait", "id": id, "timeout": 0.05})).contains("still running"));
    mcp.ok("job", json!({"action": "input", "id": id, "input": "quiet\n", "close": true}));
    assert!(mcp.fails("job", json!({"action": "wait", "id": id}), "exited with status 2").starts_with("QUIET\n"));
    mcp.fails("job", json!({"action": "kill", "id": id}), "list, output, wait, input or stop");

    let cut = mcp.ok("exec", json!({"command": "seq 30000", "cwd": cwd}));
    let id = cut.split_once("id=").unwrap().1.split_once(']').unwrap().0;
    let (mut whole, mut from) = (String::new(), Some(0));
    while let Some(position) = from {
        let page = mcp.ok("job", json!({"action": "output", "id": id, "from": position}));
        let (text, remarks) = page.split_once("[bytes ").unwrap();
        from = remarks.split_once("from=").map(|(_, rest)| rest.split_once(']').unwrap().0.parse::<usize>().unwrap());
        whole += &text[..from.map_or(text.len(), |next| next - position)];
    }
    assert_eq!(whole, String::from_iter((1..=30000).map(|number| format!("{number}\n"))));
    assert!(!mcp.ok("job", json!({"action": "list", "cwd": cwd})).contains("seq"));
});

both!(a_job_lasts_as_long_as_its_children, |w| {
    let id = start(w, &["(until [ -e go ]; do sleep 0.02; done; echo late; exec sleep 900) & echo $! > child; exit 4"]);
    eventually("the shell has ended", || w.exists("child") && !w.text("child").is_empty());
    w.put("go", "");
    await_output(w, &id, "late");
    w.run(["changes"]).ok().says("is still running");
    w.run(["job", "stop", &id]).ok();
    assert!(!is_alive(&w.text("child")));
});

both!(unprivileged undo_waits_for_the_newest_job_and_takes_its_id, |w| {
    w.fixture();
    w.write("README.md", "earlier").applied();
    w.opaque_script("tidy", "rm drafts/idea.txt; echo removed; until [ -e go ]; do sleep 0.02; done");
    let id = start(w, &["./tidy"]);
    await_output(w, &id, "removed");
    for words in [vec!["undo"], vec!["undo", &id]] {
        w.run(words).exits(1).says(&format!("the job {id}")).says("still making");
    }
    w.run(["undo", "--path", "src"]).exits(1).says("no such change");
    assert_eq!(w.text("README.md"), "earlier");
    w.write("docs/faq.md", "later").applied();
    w.run(["undo"]).ok().says("faq.md");
    w.put("go", "");
    w.run(["job", "wait", &id]).ok();
    w.run(["undo", &id]).ok();
    assert!(w.exists("drafts/idea.txt") && w.text("README.md") == "earlier");
});

both!(unprivileged undo_waits_for_a_watched_job_that_has_paused, |w| {
    w.fixture();
    w.put("~/.config/hookgate/policy.toml", "commands.watch = true");
    let id = start(w, &["rm drafts/idea.txt; until [ -e go ]; do sleep 0.02; done"]);
    eventually("the watcher has recorded the removal", || w.run(["changes"]).text().contains(&id));
    w.run(["undo"]).exits(1).says("still making");
    assert!(!w.exists("drafts/idea.txt"));
    w.put("go", "");
    w.run(["job", "wait", &id]).ok();
    w.run(["undo"]).ok();
    assert!(w.exists("drafts/idea.txt"));
});

#[test]
fn undo_in_a_local_project_waits_for_its_job_on_a_host() {
    unprivileged(|| {
        let w = &World::ssh();
        w.fixture();
        w.enrol("box");
        let mut mcp = Client::of(w.bare(["mcp"]));
        w.bare(["write", "notes"]).stdin("earlier").run().ok();
        let command = "rm drafts/idea.txt; echo removed; until [ -e go ]; do sleep 0.02; done";
        let started = mcp.ok("exec", json!({"command": command, "background": true, "cwd": w.place(".")}));
        let id = started.strip_prefix("Started job ").unwrap();
        await_output(w, id, "removed");
        for arguments in [json!({}), json!({"id": id})] {
            mcp.fails("undo", arguments, "still making");
        }
        w.put("go", "");
        w.run(["job", "wait", id]).ok();
        mcp.ok("undo", json!({}));
        assert!(w.exists("drafts/idea.txt") && w.controller.text("notes") == "earlier");
    });
}

both!(no_secret_shows_in_the_spool_in_half_a_line_or_once_it_has_been_replaced, |w| {
    plant(w);
    let (half, rest) = PASSWORD.split_at(PASSWORD.len() - 2);
    w.opaque_script("show", &format!("printf 'is {half}'; until [ -e go ]; do sleep 0.02; done; echo '{rest}'"));
    let id = start(w, &["./show"]);
    await_output(w, &id, half);
    w.run(["--mask", "job", "output", &id]).ok().never_says(&half[half.len() - 5..]);
    w.put("go", "");
    w.run(["job", "wait", &id]).ok();
    w.sh("rm .env");
    w.run(["--mask", "job", "output", &id]).ok().says("hookgate masked").never_says(half);
    w.sh(&format!("! grep -rF '{half}' {SPOOL}"));
});
