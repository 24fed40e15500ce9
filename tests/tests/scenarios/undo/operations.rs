//! hookgate's own operations, and what `undo` promises.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

fn odd_tree(w: &World) {
    w.sh("mkdir -p notes/empty notes/deep/er; echo one > notes/a; echo two > notes/deep/er/b; : > notes/blank
          ln -s ../nowhere/ notes/link; chmod 751 notes/a notes/deep; chmod 400 notes/deep/er/b; touch -d 2001-02-03 notes/a");
    w.put(OsStr::from_bytes(b"notes/-odd\n\xff %41*"), b"\0\xff");
}

both!(unprivileged every_operation_comes_back_whole, |w| {
    w.repo(&["tracked"]);
    odd_tree(w);
    let before = snapshot(w, ".");
    for arguments in [
        &["delete", "notes"][..],
        &["delete", "notes/a"],
        &["delete", "notes/link"],
        &["delete", "tracked"],
        &["edit", "notes/a", "--old", "one", "--new", "other"],
        &["move", "notes", "new/place"],
        &["move", "notes/a", "tracked"],
        &["copy", "notes/a", "tracked"],
        &["copy", "notes", "new/copy"],
        &["exec", "rm -rf notes"],
        &["exec", "echo new > tracked; mkdir made; mv notes/a made/a; echo more >> notes/blank"],
    ] {
        let id = change_of(w.json(arguments).applied());
        assert_ne!(snapshot(w, "."), before);
        w.json(["undo"]).applied().has("/undo/changes/0", id).has("/undo/left", json!([]));
        assert_as_before(w, ".", &before);
    }
});

both!(unprivileged a_deletion_on_one_filesystem_is_a_rename, |w| {
    w.repo(&[]);
    odd_tree(w);
    let inode = || w.path("notes/a").metadata().unwrap().ino();
    let before = inode();
    w.run(["delete", "notes"]).ok();
    w.run(["undo"]).ok().says("restored");
    assert_eq!(inode(), before);
});

both!(unprivileged undo_walks_back_and_can_itself_be_undone, |w| {
    w.repo(&[]);
    w.put("a", "first");
    w.write("a", "second").applied();
    w.write("a", "third").applied();
    let undo = change_of(w.json(["undo"]).applied());
    assert_eq!(w.text("a"), "second");
    w.json(["undo", &undo]).applied();
    assert_eq!(w.text("a"), "third");
    for expected in ["second", "first"] {
        w.json(["undo"]).applied();
        assert_eq!(w.text("a"), expected);
    }
    w.json(["undo"]).fails("not-found");
    assert_eq!(w.text("a"), "first");
});

both!(unprivileged a_path_that_changed_since_is_left_alone_and_named, |w| {
    w.repo(&[]);
    w.sh("echo old > a; echo old > b; echo old > c");
    w.run(["exec", "echo new | tee a b created; rm c"]).ok();
    w.sh("echo mine > a; echo mine > c; echo mine > created; touch b");
    let output = w.run(["undo"]).exits(1);
    for name in ["a", "c", "created"] {
        assert!(output.text().contains(&format!("left {} alone: it has changed since", w.place(name))), "{output:?}");
        assert_eq!(w.text(name), "mine\n");
    }
    assert_eq!(w.text("b"), "old\n");
});

both!(unprivileged only_what_the_event_is_known_to_have_created_is_removed, |w| {
    w.repo(&[]);
    w.put("a", "old");
    w.opaque_script("~/tool", "echo new > a; echo made > unknown");
    w.run(["exec", "~/tool"]).ok();
    w.json(["undo"]).applied();
    assert_eq!([w.text("a"), w.text("unknown")], ["old", "made\n"]);

    w.write("new/file", "x").applied();
    w.put("new/mine", "x");
    w.run(["undo"]).exits(1).says("not known to have made");
    assert_eq!(w.names("new"), ["mine"]);
});

both!(unprivileged undo_never_writes_through_a_link, |w| {
    w.repo(&[]);
    w.sh("mkdir dir ../other; echo old > dir/a; echo precious > b; echo old > c");
    let through_directory = change_of(w.json(["delete", "dir/a"]));
    w.sh("rmdir dir; ln -s ../other dir");
    w.run(["undo", &through_directory]).exits(1);
    assert!(!w.exists("~/other/a"));

    w.run(["exec", "ln -f b c"]).ok();
    w.run(["undo"]).ok();
    assert_eq!([w.text("b"), w.text("c")], ["precious\n", "old\n"]);
});

both!(unprivileged putting_back_needs_no_question_but_denials_bind, |w| {
    w.repo(&[]);
    w.put(".env", "TOKEN=1");
    w.hookgate(["delete", ".env"]).answer("y").ok().says("this can be undone");
    w.json(["undo"]).applied();
    assert_eq!(w.text(".env"), "TOKEN=1");

    w.put("frozen", "old");
    w.run(["delete", "frozen"]).ok();
    let hook = "[[hook]]\nid = 'no'\nevent = 'before-edit'\nrun = 'grep -q old && exit 2'";
    for policy in ["[[rule]]\nid = 'frozen'\npath = 'frozen'\ndecision = 'deny'", "preset = 'read-only'", hook] {
        w.account_policy(policy);
        w.json(["undo"]).denies();
        assert!(!w.exists("frozen"));
    }
    w.account_policy("");
    w.json(["undo"]).applied();
    assert_eq!(w.text("frozen"), "old");
});

both!(unprivileged a_part_can_be_taken_back_tried_or_written_elsewhere, |w| {
    w.repo(&[]);
    w.sh("mkdir docs; echo a > docs/a; echo b > docs/b; echo TOKEN=1 > docs/.env");
    let id = change_of(w.json(["delete", "docs"]));
    w.write("later", "x").applied();
    w.run(["undo", &id, "--dry-run"]).ok().says("would restore");
    assert!(!w.exists("docs"));

    w.json(["undo", &id, "--to", "old"]).asks().says(".env");
    assert!(!w.exists("old"));
    w.json(["undo", &id, "--to", "old", "--path", "docs/b"]).applied();
    assert_eq!(w.names("old/docs"), ["b"]);

    w.json(["undo", "--path", "docs/a"]).applied();
    assert!(w.names("docs") == ["a"] && w.exists("later"));
    w.json(["undo", &id]).applied();
    assert_eq!(w.names("docs"), [".env", "a", "b"]);
});

both!(unprivileged the_store_is_private_and_closed_to_agents, |w| {
    w.repo(&[]);
    w.put("a", "precious");
    let id = change_of(w.json(["delete", "a"]));
    assert_eq!(w.mode(STORE), 0o700);
    let object = format!("{STORE}/v1/objects/{}", w.names(format!("{STORE}/v1/objects"))[0]);
    w.json(["read", &w.abs(&object)]).denies().never_says("precious");
    w.json(["grep", "precious", &w.abs("~/.local")]).has("/matches", json!([]));
    for command in [format!("cat {object}"), format!("rm -r {STORE}"), format!("hookgate changes --session --forget {id}")] {
        w.check(["exec", &command]).denies();
    }
    for command in ["hookgate changes", "hookgate diff --session", "hookgate undo"] {
        w.check(["exec", command]).allows();
    }
    assert!(w.rpc().call("query", json!({"topic": "forget", "id": id})).is_err());
    assert!(store_holds(w, "precious"));
    w.run(["changes", "--forget", &id]).ok();
    assert!(!store_holds(w, "precious") && changes(w).is_empty());
});

both!(unprivileged an_undo_that_can_do_nothing_is_not_passed_over, |w| {
    w.repo(&[]);
    w.put("a", "first");
    w.write("older", "x").applied();
    w.write("a", "second").applied();
    w.put("a", "mine");
    for _ in 0..2 {
        w.run(["undo"]).exits(1).says("--to DIR");
    }
    w.run(["undo", "--to", "old"]).ok();
    assert_eq!([w.text("a"), w.text("old/a"), w.text("older")], ["mine", "first", "x"]);
});

both!(unprivileged undo_carries_nothing_out_from_under_a_denial, |w| {
    w.repo(&[]);
    w.put("open/a", "x");
    w.account_policy("[[rule]]\nid = 'vault'\npath = 'vault/**'\non = ['read']\ndecision = 'deny'");
    w.run(["move", "open", "vault"]).ok();
    w.put("vault/key", "x");
    w.json(["undo"]).denies();
    assert!(!w.exists("open"));

    w.account_policy("[[hook]]\nid = 'no'\nevent = 'before-read'\nrun = 'exit 2'");
    w.run(["delete", "vault/key"]).ok();
    w.json(["undo", "--to", "out"]).denies();
    w.json(["undo"]).applied();
    assert!(!w.exists("out") && w.exists("vault/key"));
});
