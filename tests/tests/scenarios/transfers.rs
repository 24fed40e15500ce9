//! Copies and moves: on one host, across devices, and between hosts.

use std::os::unix::fs::MetadataExt;

use hookgate_tests::*;

fn plant_tree(home: &Home, root: &str) {
    home.sh(&format!(
        "mkdir -p {root}/empty {root}/deep/er; cd {root}; echo one > deep/er/file; : > blank; echo two > \"$(printf 'caf\\351 a')\"
         echo three > run; chmod 750 run; ln -s run link; ln -s /nowhere broken; seq 40 | xargs touch; touch -d 2020-01-01 run"
    ));
}

/// Names, kinds, modes, link targets and contents.
fn describe(home: &Home, root: &str) -> Vec<u8> {
    home.sh(&format!("cd {root}; find . -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {{}} + | sort"))
        .stdout
}

both!(files_trees_and_links_are_copied_and_moved_whole, |w| {
    w.repo(&[]);
    plant_tree(w, "tree");
    let original = describe(w, "tree");
    w.json(["copy", "tree", "new/copy"]).applied();
    w.json(["move", "new/copy", "newer/moved"]).applied();
    assert_eq!((describe(w, "tree"), describe(w, "newer/moved")), (original.clone(), original));
    assert!(w.names("new").is_empty());

    w.json(["copy", "tree/run", "run"]).applied();
    w.json(["copy", "tree/link", "link"]).applied();
    w.json(["move", "link", "renamed"]).applied();
    assert_eq!(
        (w.mode("run") & 0o707, w.text("renamed"), w.path("renamed").is_symlink()),
        (0o700, "three\n".into(), true)
    );
    w.json(["copy", "tree/deep/er/file", "run"]).applied();
    assert_eq!((w.mode("run") & 0o707, w.text("run")), (0o700, "one\n".into()));
    w.json(["move", "tree/blank", "run"]).applied();
    assert!(w.text("run").is_empty() && !w.exists("tree/blank"));
});

both!(a_transfer_that_makes_no_sense_changes_nothing, |w| {
    w.repo(&[]);
    w.sh("mkdir -p a/b other odd; echo x > a/b/file; echo y > file; ln file same; ln -s file alias; mkfifo odd/pipe");
    let before = describe(w, ".");
    for op in ["copy", "move"] {
        w.json([op, "missing", "new"]).fails("not-found");
        w.json([op, "file", "file"]).fails("failed").says("the source itself");
        w.json([op, "file", "same"]).fails("failed").says("the source itself");
        w.json([op, "a", "a/b/inside"]).fails("failed").says("one inside the other");
        w.json([op, "a/b", "a"]).fails("failed").says("one inside the other");
        w.json([op, "file", "other"]).fails("failed").says("add the file's name");
        w.json([op, "a", "other/"]).fails("failed").says("add the source's name");
        w.json([op, "alias", "file"]).fails("failed").says("what the source links to");
        w.json([op, "file", "backup/"]).fails("failed").says("add the file's name");
    }
    w.json(["copy", "/proc/version", "version"]).fails("failed").says("use read and write");
    w.json(["copy", "a", "other"]).fails("failed").says("exists already");
    w.json(["copy", "odd", "new/odd"]).fails("failed").says("FIFO");
    assert_eq!(describe(w, "."), before);
});

both!(both_ends_and_everything_inside_are_judged, |w| {
    w.repo(&[]);
    ["file", "config/.env", "keep/deep/pin.lock", "~/notes", "~/.ssh/id_rsa"].iter().for_each(|file| w.put(file, "x"));
    w.account_policy("[[rule]]\nid = 'pins'\npath = '*.lock'\non = ['write', 'delete']\ndecision = 'deny'");
    w.json(["copy", "../.ssh/id_rsa", "key"]).denies();
    w.json(["copy", "../.ssh", "keys"]).denies();
    w.json(["copy", "config", "../leak"]).asks().says("config/.env");
    w.json(["move", "config/.env", "plain"]).asks();
    w.json(["copy", "file", "../notes"]).asks();
    w.json(["move", "../notes", "notes"]).asks();
    for op in ["copy", "move"] {
        w.json([op, "keep", "elsewhere"]).denies().rule("pins").says("deep/pin.lock");
    }
    w.json(["delete", "keep"]).denies().rule("pins");
    assert_eq!(w.names("."), [".git", "config", "file", "keep"]);
    w.json(["copy", "file", "../fresh"]).applied();
});

both!(a_move_across_devices_keeps_modes_and_times, |w| {
    w.repo(&[]);
    let other = tempfile::tempdir_in("/dev/shm").unwrap();
    let there = other.path().join("tree").to_str().unwrap().to_owned();
    plant_tree(w, "tree");
    let (original, time) = (describe(w, "tree"), w.path("tree/run").metadata().unwrap().mtime());
    w.json(["move", "tree", &there]).applied();
    assert_eq!((describe(w, &there), w.exists("tree")), (original, false));
    w.hookgate(["move", &format!("{there}/run"), "run"]).answer("y").ok();
    assert_eq!((w.mode("run"), w.path("run").metadata().unwrap().mtime()), (0o750, time));
    assert!(!w.exists(format!("{there}/run")));
});

fn three_hosts() -> (World, [Home; 3]) {
    let mut w = World::ssh();
    let homes = [w.controller.clone(), Home::clone(&w), w.add_host("far", SshdBuilder::default())];
    ["box", "far"].iter().for_each(|alias| w.enrol(alias));
    homes.iter().for_each(|home| home.repo(&["src/a"]));
    (w, homes)
}

#[test]
fn objects_travel_between_any_two_hosts() {
    let (w, [here, near, far]) = three_hosts();
    plant_tree(&here, "tree");
    let original = describe(&here, "tree");
    for (from, to) in [(&here, &near), (&near, &far), (&far, &here)] {
        let transfer = |op, source, result| w.bare(["--json", op, &from.uri(source), &to.uri(result)]).run().applied();
        transfer("copy", "tree", "new/copy");
        transfer("copy", "tree/run", "single");
        transfer("copy", "tree/broken", "link");
        transfer("move", "tree", "tree");
        assert_eq!((describe(to, "new/copy"), describe(to, "tree")), (original.clone(), original.clone()));
        assert!(!from.exists("tree") && to.text("single") == "three\n" && to.path("link").is_symlink());
    }
}

#[test]
fn each_host_judges_its_own_end_and_a_refusal_keeps_the_source() {
    let (w, [_, near, far]) = three_hosts();
    let transfer = |op, source, result| w.bare(["--json", op, &near.uri(source), &far.uri(result)]);
    near.put("build/a.key.txt", "x");
    near.put("~/.aws/credentials", "x");
    far.account_policy("[[rule]]\nid = 'closed'\npath = 'closed/**'\ndecision = 'deny'");
    transfer("move", "build", "closed/build").run().denies().rule("closed");
    transfer("move", "src", "lib").run().asks().says("on box");
    transfer("move", "build", "src").run().asks().says("on far");
    transfer("copy", "~/.aws/credentials", "keys").run().denies();
    transfer("move", "src/a", "src/a/below").run().exits(1);
    assert!(near.exists("build/a.key.txt") && near.exists("src/a"));
    assert_eq!(far.names("."), [".git", "src"]);

    let mut moving = transfer("move", "src", "lib").terminal();
    moving.await_dialog();
    near.put("src/a", "written meanwhile");
    moving.type_keys("y\n");
    moving.wait().fails("changed");
    transfer("move", "src", "lib").answer("y").applied();
    assert!(!near.exists("src") && far.text("lib/a") == "written meanwhile");

    far.account_policy("[[hook]]\nid = 'scan'\nevent = 'before-edit'\nrun = '! grep -q meanwhile'");
    near.put("one", "written meanwhile");
    near.put("two", "harmless");
    transfer("move", "one", "one").run().denies().rule("hook.scan");
    transfer("move", "two", "two").run().applied();
    assert!(near.exists("one") && !far.exists("one") && far.text("two") == "harmless");
}

both!(a_move_says_that_it_replaces_and_a_link_brings_no_settings, |w| {
    w.repo(&["src/a"]);
    w.sh("mkdir -p new/inner; echo {} > new/settings.json; ln -s new link; chmod 555 new");
    w.check(["move", "new", "src"]).asks().says("would be replaced");
    w.json(["move", "link", ".claude"]).asks().rule("self.protect");
    w.check(["exec", "ln -s new .claude"]).asks().rule("self.protect");
    assert!(!w.exists(".claude"));
    w.json(["move", "link", ".other"]).applied();
    w.json(["copy", "new", "deep/er/copy"]).applied();
    assert_eq!(w.mode("deep/er/copy") & 0o777, 0o555);
    w.sh("chmod 755 new deep/er/copy");
});

#[test]
fn a_transfer_between_hosts_leaves_its_source_alone_and_names_it_first() {
    let w = World::ssh();
    w.repo(&[]);
    w.controller.repo(&[]);
    let content = "var x;\n".repeat(300_000);
    w.controller.put("a.ts", &content);
    w.controller.account_policy("[[hook]]\nid = 'format'\nevent = 'after-tool'\nmatch = '*.ts'\nrun = 'echo >> a.ts'");
    w.account_policy("[[hook]]\nid = 'look'\nevent = 'before-edit'\nrun = 'grep -q \"var x\"'");
    w.put("~/notes/a.ts", "old");
    let (from, to) = (w.controller.abs("a.ts"), w.uri("~/notes/a.ts"));
    w.bare(["--json", "check", "copy", &from, &to]).run().asks().has("/resources/0/path", &*from);
    assert_eq!(w.controller.text("a.ts"), content);
    w.bare(["move", &from, &to]).answer("y").ok().says(&format!("moved {from} to {to}"));
    assert!(w.text("~/notes/a.ts") == content && !w.controller.exists("a.ts"));
}
