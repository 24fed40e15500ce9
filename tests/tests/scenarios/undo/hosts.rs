//! Changes that span hosts.

use super::*;

fn on_two_hosts(scenario: impl FnOnce(&mut World, Home)) {
    unprivileged(|| {
        let mut w = World::ssh();
        let other = w.add_host("other", SshdBuilder::default());
        for home in [&w.controller, &*w, &other] {
            home.repo(&[]);
            home.put("dir/a", home.host.as_deref().unwrap_or("local"));
        }
        ["box", "other"].iter().for_each(|host| w.enrol(host));
        scenario(&mut w, other);
    });
}

#[test]
fn a_move_between_hosts_is_one_change_from_wherever_it_is_undone() {
    on_two_hosts(|w, other| {
        let before = [snapshot(w, "."), snapshot(&other, ".")];
        for (cwd, to) in [(w.controller.abs("."), "moved"), (w.uri("."), "moved/deeper"), (other.uri("."), "moved")] {
            let id = change_of(w.bare(["--json", "move", &w.uri("dir"), &other.uri(to)]).run().applied());
            let listed = w.bare(["--json", "changes", "box", "other"]).run().has("/changes/0/id", &*id).json();
            assert!(listed["changes"][0]["hosts"].as_array().unwrap().len() == 2 && listed["changes"][1]["id"] != id);
            w.bare(["-C", &cwd, "undo"]).run().ok();
            assert_as_before(w, ".", &before[0]);
            assert_as_before(&other, ".", &before[1]);
        }
    });
}

#[test]
fn a_command_that_touches_three_hosts_is_one_change() {
    on_two_hosts(|w, other| {
        let command = "rm dir/a; ssh box 'rm ~/proj/dir/a'; ssh other 'echo > ~/proj/dir/a'";
        ToolUse::new(w, "Bash", json!({"command": command})).run();
        w.bare(["--json", "changes"]).run().has("/changes/0/hosts", json!(["local", "box", "other"]));
        w.bare(["diff"]).run().ok().says("# on other").says("-box").says("-local");

        other.account_policy("preset = 'read-only'");
        w.bare(["--json", "undo"]).run().denies();
        assert!(!w.exists("dir/a") && !w.controller.exists("dir/a"));
        other.account_policy("");
        w.run(["undo"]).ok();
        assert_eq!([&w.controller, &**w, &other].map(|home| home.text("dir/a")), ["local", "box", "other"]);
    });
}

#[test]
fn what_scp_and_rsync_replace_comes_back() {
    on_two_hosts(|w, _| {
        w.put("dir/only-there", "x");
        let before = [snapshot(w, "."), snapshot(&w.controller, ".")];
        w.controller.script("~/bin/scp", &format!("exec /usr/bin/scp -F {} \"$@\"", w.ssh_config().display()));
        let there = format!("box:{}", w.abs("dir"));
        for command in [format!("scp dir/a {there}/a"), format!("rsync -aI --delete dir/ {there}/"), format!("scp {there}/a dir/a")] {
            ToolUse::new(w, "Bash", json!({"command": command})).run();
            assert_eq!(w.text("dir/a"), w.controller.text("dir/a"), "{command}");
            w.bare(["undo"]).run().ok();
            assert_as_before(w, ".", &before[0]);
            assert_as_before(&w.controller, ".", &before[1]);
        }
    });
}

#[test]
fn half_of_a_change_is_not_undone_while_a_host_is_away() {
    on_two_hosts(|w, _| {
        w.bare(["move", &w.uri("dir"), "fetched"]).run().ok();
        w.bare(["host", "disconnect"]).run().ok();
        w.hosts[0].stop();
        w.bare(["changes"]).run().ok().says("fetched").says("box");
        w.bare(["undo"]).run().exits(5);
        assert!(w.controller.exists("fetched/a"));
        w.hosts[0].restart();
        w.bare(["undo"]).run().ok();
        assert!(w.exists("dir/a") && !w.controller.exists("fetched"));
    });
}

#[test]
fn a_part_of_a_change_leaves_the_rest_to_be_undone() {
    on_two_hosts(|w, _| {
        ToolUse::new(w, "Bash", json!({"command": "rm dir/a; ssh box 'rm ~/proj/dir/a'"})).run();
        w.bare(["undo", "--path", "dir/a"]).run().ok().says("on box is left out");
        w.bare(["undo"]).run().ok();
        assert!(w.exists("dir/a"));

        w.bare(["move", "dir/a", &w.uri("moved")]).run().ok();
        w.bare(["undo", "--path", &w.uri("moved")]).run().exits(1).says("undo it whole");
        assert!(w.exists("moved"));
    });
}

#[test]
fn a_host_that_is_away_does_not_hold_up_what_is_none_of_its_business() {
    on_two_hosts(|w, _| {
        w.bare(["delete", "dir"]).run().ok();
        w.bare(["delete", &w.uri("dir")]).run().ok();
        w.bare(["undo"]).run().ok();
        w.bare(["host", "disconnect"]).run().ok();
        w.hosts[0].stop();
        w.bare(["undo"]).run().ok();
        assert!(w.controller.exists("dir/a"));
    });
}
