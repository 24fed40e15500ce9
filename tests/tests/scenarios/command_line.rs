//! Usage, enrolment, `doctor` and `log`.

use std::net::TcpListener;

use hookgate_tests::*;

const HOSTS: &str = "~/.config/hookgate/hosts.toml";

#[test]
fn bad_usage_exits_2_with_one_error_and_removes_nothing() {
    let w = World::local();
    w.put("file", "x");
    for (arguments, cause) in [
        (&["delete", "ssh://me:secret@box/file"][..], "password"),
        (&["-C", "ssh://box/x?y", "delete", "file"], "query"),
        (&["delete", ""], "empty"),
        (&["delete", "file", "--yes"], "--yes"),
        (&["--timeout", "0", "delete", "file"], "positive"),
        (&["host", "add", "--", "-oProxyCommand=x"], "cannot start with"),
        (&["host", "add", "box", "--project", "relative"], "absolute"),
    ] {
        w.bare(["--json"])
            .args(arguments)
            .run()
            .exits(2)
            .has("/error/code", "invalid")
            .says(cause)
            .never_says("secret");
        w.bare(arguments).run().exits(2).prints("").says(cause);
    }
    assert!(w.exists("file") && !w.exists(HOSTS));
    w.json(["delete", "file"]).applied();
}

#[test]
fn help_completions_and_the_man_page_are_there() {
    let w = World::local();
    for command in ["", "read", "delete", "exec", "check", "rpc", "doctor", "log", "trust", "host add", "policy show"] {
        w.bare(command.split_whitespace()).arg("--help").run().ok().says("Example");
    }
    w.bare(["completions", "zsh"]).run().ok().says("#compdef hookgate");
    w.bare(["man"]).run().ok().says(".TH hookgate");
}

#[test]
fn enrolment_keeps_comments_and_earlier_settings() {
    let w = World::local();
    w.bare(["--json", "host", "list"]).run().ok().has("/hosts", json!([]));
    w.put(HOSTS, "\u{feff}version = 1\r\n# The shop.\r\n[hosts.shop]\r\nproject = \"/srv/shop\" # not /var\r\n");
    w.bare(["host", "add", "me@db:2222", "--project", "~/a \"b\"", "--preset", "read-only"]).run().ok();
    w.bare(["host", "add", "shop", "--transport", "system"]).run().ok();
    let listing = w
        .bare(["--json", "host", "list"])
        .run()
        .has("/hosts/0/name", "me@db:2222")
        .has("/hosts/0/project", "~/a \"b\"");
    listing.has("/hosts/1/project", "/srv/shop").has("/hosts/1/transport", "system");
    assert!(w.text(HOSTS).contains("# The shop.") && w.text(HOSTS).contains("# not /var"));
    w.bare(["host", "remove", "me@db:2222"]).run().ok();
    w.bare(["host", "remove", "me@db:2222"]).run().exits(1).says("not enrolled");
    w.bare(["host", "list"]).run().ok().prints("shop  project=/srv/shop  transport=system\n");

    let broken = "version = 1\n[hosts.shop]\nprojet = \"/srv\"\n";
    w.put(HOSTS, broken);
    w.bare(["host", "add", "other"]).run().exits(1).says("hosts.toml:3").says("did you mean `project`");
    assert_eq!(w.text(HOSTS), broken);
}

#[test]
fn hosts_added_at_the_same_moment_are_all_kept() {
    let w = World::local();
    let adding: Vec<Running> = (0..12).map(|n| w.bare(["host", "add", &format!("web{n}")]).spawn()).collect();
    adding.into_iter().for_each(|call| drop(call.wait().ok()));
    assert_eq!(w.bare(["host", "list"]).run().text().lines().count(), 12);
}

#[test]
fn adding_a_host_at_a_terminal_settles_its_key_for_the_agents() {
    let w = World::ssh_with(SshdBuilder::default().unknown());
    w.bare(["host", "add", "box", "--project", &w.abs(".")]).answer("y").ok().says("its helper answers");
    w.bare(["host", "disconnect"]).run().ok();
    w.bare(["doctor", "box"]).run().ok();
}

#[test]
fn an_enrolled_project_and_preset_hold_wherever_the_caller_stands() {
    let w = World::ssh();
    w.repo(&["src/main.c"]);
    w.put("build/out", "x");
    let delete = |path: &str| w.bare(["--json", "check", "delete", &w.uri(path)]).run();
    delete("build").asks();
    w.enrol("box");
    delete("build").allows();
    delete("src").asks().rule("delete.tracked");
    w.hookgate_in("~", ["--json", "check", "delete", "proj"]).run().denies();
    w.bare(["host", "add", "box", "--preset", "read-only"]).run().ok();
    delete("build").denies();
    w.bare(["--json", "check", "delete", &w.uri("build").replacen("//box", &format!("//{}@box", user()), 1)])
        .run()
        .denies();
}

#[test]
fn doctor_shows_each_host_as_it_answers() {
    let mut w = World::ssh();
    w.add_host("broken", SshdBuilder::default()).account_policy("presett = 1");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    w.add_host("silent", SshdBuilder::default().client_config(format!("Port {}", silent.local_addr().unwrap().port())));
    w.enrol("box");
    w.bare(["doctor"])
        .run()
        .says("this machine")
        .says("box           ok")
        .says("not enforced, not confined, no host policy");
    w.bare(["--json", "doctor", "box"])
        .run()
        .ok()
        .has("/hosts/0/version", env!("CARGO_PKG_VERSION"))
        .has("/hosts/0/enforced", false);
    w.bare(["doctor", "broken"]).run().exits(1).says("policy.toml:2");

    let mut doctor = w.bare(["doctor", "silent", "box"]).spawn();
    assert!(doctor.line().starts_with("box"));
    drop(silent);
    doctor.wait().exits(5).says("cannot reach silent");
}

#[test]
fn log_merges_hosts_by_time_and_filters() {
    let mut w = World::ssh();
    let other = w.add_host("other", SshdBuilder::default());
    let project = |home: &Home| w.bare(["-C", &home.uri(".")]);
    project(&w).args(["check", "delete", "."]).run().exits(4);
    project(&other).args(["write", "second"]).stdin("x").run().ok();
    project(&w).args(["check", "write", "third\x1b[2J"]).stdin("x").run().ok();
    let summary = |filter: &[&str]| -> Vec<String> {
        let answer = w.bare(["--json", "log", "box", "other"]).args(filter).run().ok().json();
        let records = answer["records"].as_array().unwrap().iter();
        records.map(|record| ["host", "kind", "op"].map(|key| record[key].as_str().unwrap()).join(" ")).collect()
    };
    assert_eq!(
        summary(&["--since", "1h"]),
        ["box verdict delete", "other verdict write", "other effect write", "box verdict write"]
    );
    assert_eq!(summary(&["--decision", "deny"]), ["box verdict delete"]);
    assert_eq!(summary(&["--rule", "delete.*"]), ["box verdict delete"]);
    assert!(
        summary(&["--until", "2020-01-01"]).is_empty() && summary(&["--since", "2999-01-01T00:00:00+01:00"]).is_empty()
    );
    w.bare(["log", "box"]).run().ok().says("TIME").says("third").never_says("\x1b");
    w.bare(["log", "--since", "teatime"]).run().exits(2);

    w.hosts[1].stop();
    w.bare(["--json", "log", "box", "other"])
        .run()
        .exits(5)
        .has("/records/0/host", "box")
        .has("/errors/0/host", "other");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let w = World::local();
    w.repo(&["a"]);
    for arguments in ["list .", "read a", "--json read a"] {
        let line = format!("{} {arguments} >/dev/full", binary("hookgate").display());
        w.on_controller("sh").args(["-c", &line]).run().exits(1).says("cannot write the output");
    }
}

#[test]
fn an_absurd_host_name_is_an_ordinary_error() {
    World::local().bare(["doctor", &"a ".repeat(40_000)]).run().exits(2).says("is not a host");
}
