//! Reading, listing, searching, writing and editing.

use std::os::unix::fs::MetadataExt;

use hookgate_tests::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn noise(length: usize) -> Vec<u8> {
    (0..length as u64).map(|at| (at.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 33) as u8).collect()
}

fn paths(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["path"].as_str().unwrap()).collect()
}

both!(what_is_written_is_read_back_exactly, |w| {
    for content in [Vec::new(), b"\xff\0no newline\r".to_vec(), noise(2 << 20)] {
        w.write("new/parents/file", &content).applied().has("/size", content.len());
        assert!(w.bytes("new/parents/file") == content);
        w.run(["read", "new/parents/file"]).ok().prints(&content);
    }
    assert_eq!(w.names("new/parents"), ["file"]);
});

both!(a_read_takes_ranges_of_lines_or_bytes, |w| {
    w.put("a", "one\ntwo\r\nthree\nfour");
    let mut rpc = w.rpc();
    for (mut event, content, truncated) in [
        (json!({"line": 2, "lines": 2}), "two\r\nthree\n", true),
        (json!({"line": 4, "lines": 9}), "four", false),
        (json!({"line": 9}), "", false),
        (json!({"byte": 4, "bytes": 3}), "two", true),
        (json!({"byte": 15, "bytes": 4}), "four", false),
        (json!({"byte": 99}), "", false),
    ] {
        (event["op"], event["path"]) = ("read".into(), "a".into());
        let outcome = rpc.judge(event.clone(), "commit").unwrap()["outcome"].take();
        assert_eq!((&outcome["content"], &outcome["truncated"]), (&json!(content), &json!(truncated)), "{event}");
    }
});

both!(the_wrong_kind_of_object_gets_a_clear_error, |w| {
    w.put("directory/file", "x");
    w.symlink("loop", "loop");
    w.sh("mkfifo pipe");
    w.json(["read", "missing"]).fails("not-found");
    w.json(["read", "directory"]).fails("failed").says("it is a directory");
    w.json(["read", "pipe"]).fails("failed").says("special file");
    w.json(["grep", "x", "pipe"]).fails("failed").says("special file");
    w.json(["read", "loop"]).fails("failed").says("symbolic links");
    w.json(["list", "directory/file"]).fails("failed").says("takes a directory");
    w.json(["grep", "(", "."]).exits(2).says("regular expression");
    w.json(["find", "[", "."]).exits(2).says("glob");
    w.json(["edit", "missing", "--old", "a", "--new", "b"]).fails("not-found");
    w.write("directory", "x").fails("failed").says("is a directory");
    w.write("pipe", "x").fails("failed");
    w.write("directory/file/below", "x").fails("failed").says("Not a directory");
    w.write("fresh/", "x").fails("failed").says("slash");
    assert_eq!(w.names("."), ["directory", "loop", "pipe"]);
});

both!(a_listing_is_sorted_and_tells_kinds, |w| {
    w.put(".env", "SECRET");
    w.mkdir("b");
    w.symlink("a", "b");
    let entries = json!([{"path": ".env", "kind": "file", "size": 6}, {"path": "a", "kind": "symlink"}, {"path": "b", "kind": "directory"}]);
    w.json(["list", "."]).applied().has("/entries", entries).has("/truncated", false);
});

both!(searches_honour_ignore_files_and_leave_out_secrets, |w| {
    w.put(".gitignore", "build/\n");
    w.repo(&[]);
    for file in ["src/a.rs", "src/deep/b.rs", ".hidden/c.rs", "build/d.rs", ".git/e.rs"] {
        w.put(file, "first\r\na needle\r\n");
    }
    w.put("binary", "needle\0");
    w.put("src/.env", "needle=hunter2");
    w.put("~/outside/f.rs", "needle");
    w.symlink("src/secret", ".env");
    w.symlink("out", "../outside");
    let found = w.json(["grep", "need.e$|=", "."]).applied().has("/skipped", 1).never_says("hunter2").json();
    assert_eq!(paths(&found["matches"]), [".hidden/c.rs", "src/a.rs", "src/deep/b.rs"]);
    assert_eq!(found["matches"][1], json!({"path": "src/a.rs", "line": 2, "text": "a needle"}));
    w.json(["grep", "needle", "src/secret"]).asks().never_says("hunter2");
    w.json(["grep", "needle", "build"]).applied().has("/matches/0/path", "d.rs");
    for (glob, expected) in [
        ("*.rs", &[".hidden/c.rs", "src/a.rs", "src/deep/b.rs"][..]),
        ("src/*.rs", &["src/a.rs"]),
        ("./src/**/b.*", &["src/deep/b.rs"]),
        ("deep", &["src/deep"]),
        (".env", &["src/.env"]),
    ] {
        assert_eq!(paths(&w.json(["find", glob, "."]).applied().json()["entries"]), expected, "{glob}");
    }
});

both!(long_results_are_cut_and_pages_follow_on, |w| {
    (0..120).for_each(|file| w.put(format!("{file:03}"), "hit\n".repeat(10)));
    w.put("wide", "w".repeat(100_000));
    assert_eq!(w.json(["grep", "hit", "."]).has("/truncated", true).json()["matches"].as_array().unwrap().len(), 1000);
    assert!(w.json(["grep", "w", "wide"]).ok().stdout.len() < 2000);
    let mut rpc = w.rpc();
    for (event, results, expected) in [
        (
            json!({"op": "grep", "path": ".", "pattern": "HIT", "ignoreCase": true, "offset": 999, "limit": 2}),
            "matches",
            ["099", "100"],
        ),
        (json!({"op": "find", "path": ".", "glob": "*", "offset": 7, "limit": 2}), "entries", ["007", "008"]),
        (json!({"op": "list", "path": ".", "offset": 7, "limit": 2}), "entries", ["007", "008"]),
    ] {
        let outcome = rpc.judge(event, "commit").unwrap()["outcome"].take();
        assert_eq!((paths(&outcome[results]), &outcome["truncated"]), (expected.into(), &json!(true)));
    }
});

both!(an_edit_leaves_every_other_byte, |w| {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for (before, old, new, after) in [
        (&b"lock=NAME"[..], "NAME", "/run/job.$$", &b"lock=/run/job.$$"[..]),
        (b"a.b axb", "a.b", r"$0 \1 &", br"$0 \1 & axb"),
        (b"red\r\nblue\r\n", "red\nblue", "red\ngreen", b"red\r\ngreen\r\n"),
        (b"a\nred\r\nblue\nz\r", "red\nblue", "red\ngreen", b"a\nred\r\ngreen\nz\r"),
        ("\u{feff}size=1\ncity=Köln\n".as_bytes(), "size=1", "size=2", "\u{feff}size=2\ncity=Köln\n".as_bytes()),
        (b"K\xf6ln=1\0", "1", "", b"K\xf6ln=\0"),
        (&utf16("\u{feff}a=1\r\nb=ö\r\n"), "1\nb", "2\nc", &utf16("\u{feff}a=2\r\nc=ö\r\n")),
    ] {
        for all in [&[][..], &["--all"]] {
            w.put("file", before);
            w.hookgate(["--json", "edit", "file", "--old", old, "--new", new]).args(all).run().applied();
            assert_eq!(w.bytes("file"), after, "{old}");
        }
    }
});

both!(an_edit_of_random_bytes_changes_only_its_own, |w| {
    let rpc = std::cell::RefCell::new(w.rpc());
    let bytes = || prop::collection::vec(prop::sample::select(&b"ab \t\r\n\xef\xbb\xbf\xe4\0"[..]), 0..40);
    let config = Config { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    let property = |(parts, new): (Vec<Vec<u8>>, String)| {
        w.put("file", parts.join(&b"<old>"[..]));
        let event = json!({"op": "edit", "path": "file", "edits": [{"old": "<old>", "new": new, "all": true}]});
        let outcome = rpc.borrow_mut().judge(event, "commit").unwrap()["outcome"].take();
        prop_assert_eq!(&outcome["replacements"], &json!(parts.len() - 1));
        prop_assert_eq!(w.bytes("file"), parts.join(new.as_bytes()));
        Ok(())
    };
    TestRunner::new(config).run(&(prop::collection::vec(bytes(), 2..5), "[a-z$&\\\\ é]{0,9}"), property).unwrap();
});

both!(text_that_does_not_match_once_is_refused_with_a_hint, |w| {
    let content = "x = 1\n\tif ready {\nx = 1\n";
    w.put("a", content);
    let edit = |old| w.json(["edit", "a", "--old", old, "--new", "y"]);
    edit("x = 1").fails("no-match").says("2 times (lines 1, 3)");
    edit("    if ready {").fails("no-match").says("line 2 differs only in whitespace");
    edit("absent").fails("no-match").says("matches nowhere");
    edit("").says("empty");
    assert_eq!(w.text("a"), content);
    w.json(["edit", "a", "--old", "x = 1", "--new", "y", "--all"]).applied().has("/replacements", 2);
});

both!(an_unapproved_edit_tells_nothing_about_a_secret, |w| {
    w.put(".env", "A=1\nTOKEN=hunter2\n");
    for guess in ["TOKEN=h", "TOKEN=x"] {
        w.json(["edit", ".env", "--old", guess, "--new", "y"]).asks().never_says("hunter2");
        w.check(["edit", ".env", "--old", guess, "--new", "y"]).asks().never_says("hunter2");
    }
    for args in
        [&["write", ".env"][..], &["check", "write", ".env"], &["copy", ".env", "a"], &["check", "move", ".env", "a"]]
    {
        w.hookgate(args).stdin("A=2\n").run().exits(3).never_says("hunter2");
    }
    w.hookgate(["--json", "edit", ".env", "--old", "TOKEN=x", "--new", "y"]).answer("y").fails("no-match");
});

both!(a_file_keeps_its_mode_owner_attributes_and_links, |w| {
    let change = |path| {
        w.json(["edit", path, "--old", "one", "--new", "two"]).applied();
        w.write(path, "three").applied();
    };
    for (path, mode) in [("deploy.sh", 0o750), ("token.txt", 0o600), ("setuid", 0o6755)] {
        w.put(path, "one");
        if is_root() {
            std::os::unix::fs::chown(w.path(path), Some(12345), Some(54321)).unwrap();
        }
        w.chmod(path, mode);
        let tagged = rustix::fs::setxattr(w.path(path), "user.tag", b"kept", rustix::fs::XattrFlags::empty()).is_ok();
        let before = w.path(path).metadata().unwrap();
        change(path);
        let (after, mut tag) = (w.path(path).metadata().unwrap(), [0; 4]);
        assert_eq!((w.mode(path), after.uid(), after.gid()), (mode, before.uid(), before.gid()));
        assert_eq!(rustix::fs::getxattr(w.path(path), "user.tag", &mut tag[..]).is_ok() && tag == *b"kept", tagged);
    }
    w.sh("echo one and more > first; ln first second; echo one > real; ln -s real link; ln -s later dangling");
    change("first");
    change("link");
    w.write("dangling", "three").applied();
    assert_eq!(["second", "real", "later"].map(|path| w.text(path)), ["three"; 3]);
    assert!(w.path("link").is_symlink() && w.path("dangling").is_symlink());
});

both!(an_interrupted_write_leaves_the_old_file_and_nothing_else, |w| {
    w.put("fixtures.json", "old");
    w.chmod("fixtures.json", 0o600);
    let mut writing = w.hookgate(["write", "fixtures.json"]).spawn();
    writing.send(noise(40 << 20));
    assert!(w.names(".").iter().all(|name| w.mode(name) == 0o600));
    drop(writing);
    w.run(["read", "fixtures.json"]).ok().prints("old");
    eventually("the staged copy is gone", || w.names(".") == ["fixtures.json"]);
});

both!(a_dialog_shows_the_diff_and_a_file_changed_meanwhile_is_refused, |w| {
    w.put("~/notes", "same\nold\n");
    let mut running = w.hookgate(["--json", "edit", "../notes", "--old", "old", "--new", "new\x1b[2J"]).terminal();
    let dialog = running.await_dialog();
    assert!(dialog.contains("-old") && dialog.contains("+new") && !dialog.contains("\x1b[2J"), "{dialog}");
    w.put("~/notes", "same\nold\ntheirs\n");
    running.type_keys("y\n");
    running.wait().fails("changed");
    assert_eq!(w.text("~/notes"), "same\nold\ntheirs\n");
    w.hookgate(["write", "../notes"]).stdin("written\n").answer("y").ok().says("-theirs").says("+written");
    assert_eq!(w.text("~/notes"), "written\n");
});

both!(a_batch_is_one_plan, |w| {
    ["a", "b", "gone", "from", "locked"].iter().for_each(|file| w.put(file, "one"));
    w.account_policy("[[rule]]\nid = 'lock'\npath = 'locked'\ndecision = 'deny'");
    let edit = |path, old, new| json!({"op": "edit", "path": path, "edits": [{"old": old, "new": new}]});
    let mut rpc = w.rpc();
    let mut batch_ending_with = |last: Value| {
        let events = json!([
            edit("a", "one", "two"),
            {"op": "write", "path": "new/c", "content": "made"},
            {"op": "delete", "path": "gone"},
            {"op": "move", "from": "from", "to": "new/to"},
            edit("a", "two", "three"),
            last,
        ]);
        rpc.judge(json!({"op": "batch", "events": events}), "commit")
    };
    assert_eq!(batch_ending_with(edit("locked", "one", "two")).unwrap()["decision"], "deny");
    assert_eq!(batch_ending_with(edit("b", "absent", "two")).unwrap_err()["data"]["code"], "no-match");
    assert_eq!(batch_ending_with(json!({"op": "delete", "path": "new"})).unwrap_err()["data"]["code"], "invalid");
    assert_eq!((w.text("a"), w.names(".").len(), w.exists("new")), ("one".into(), 5, false));
    assert_eq!(batch_ending_with(edit("b", "one", "two")).unwrap()["outcome"]["replacements"], 3);
    assert_eq!(["a", "b", "new/c", "new/to"].map(|path| w.text(path)), ["three", "two", "made", "one"]);
    assert_eq!(w.names("."), ["a", "b", "locked", "new"]);

    let many: Value =
        (0..1200).map(|file| json!({"op": "write", "path": format!("many/{file}"), "content": "x"})).collect();
    assert_eq!(rpc.judge(json!({"op": "batch", "events": many}), "commit").unwrap()["outcome"]["size"], 1200);
});

both!(a_file_over_the_limit_streams_but_is_not_edited_or_shown_to_a_hook, |w| {
    let size = (32 << 20) + 1;
    std::fs::File::create(w.path("big")).unwrap().set_len(size).unwrap();
    w.json(["edit", "big", "--old", "a", "--new", "b"]).fails("limit").says("32 MiB");
    assert_eq!(w.run(["read", "big"]).ok().stdout.len() as u64, size);
    w.json(["copy", "big", "copy"]).applied().has("/size", size);
    w.account_policy("[[hook]]\nid = 'look'\nevent = 'before-edit'\nrun = 'true'");
    w.json(["copy", "big", "other"]).asks().says("32 MiB");
    w.write("other", vec![0; size as usize]).asks().says("32 MiB");
    assert!(!w.exists("other"));
    w.write("other", noise(1 << 20)).applied();
});

both!(edits_of_one_file_sent_together_all_land, |w| {
    w.repo(&[]);
    let lines = |value: u8| (0..20).map(|key| format!("k{key:02}={value}\n")).collect::<String>();
    w.put("settings", lines(0));
    let mut rpc = w.rpc();
    let send = |key| {
        let edits = json!([{"old": format!("k{key:02}=0"), "new": format!("k{key:02}=1")}]);
        let event = json!({"op": "edit", "path": "settings", "edits": edits});
        rpc.send("judge", json!({"event": event, "context": rpc.context, "then": "commit"}))
    };
    for id in (0..20).map(send).collect::<Vec<_>>() {
        assert_eq!(rpc.reply(id).unwrap()["outcome"]["effect"], "applied");
    }
    assert_eq!(w.text("settings"), lines(1));
});

#[test]
fn an_edit_that_races_another_process_is_made_or_refused_and_never_lost() {
    let w = World::local();
    w.repo(&[]);
    w.put("settings", (0..24).map(|key| format!("k{key:02}=0\n")).collect::<String>());
    let edit = |key| w.hookgate(["edit", "settings", "--old", &format!("k{key:02}=0"), "--new", "done"]).spawn();
    let running: Vec<_> = (0..24).map(edit).collect();
    let made = running.into_iter().map(Running::wait).filter(|output| output.status == 0).count();
    assert_eq!(w.text("settings").matches("done").count(), made);
}
