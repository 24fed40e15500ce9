//! What the file tools give an agent besides the act itself.

use hookgate_tests::*;

use crate::agent_mcp::Client;
use crate::secrets::{PASSWORD, plant};

both!(several_edits_are_one_change_and_the_result_shows_their_lines, |w| {
    plant(w);
    w.put("list", format!("one\ntwo\nkey {PASSWORD}\n{}nine\n", "-\n".repeat(9)));
    let mut mcp = Client::of(w.hookgate(["mcp"]));
    let edits = |second| json!({"path": "list", "edits": [{"old": "two", "new": "2"}, {"old": second, "new": "9"}]});
    mcp.fails("edit", edits("ten"), "not-applied");
    assert!(w.text("list").contains("two"));
    let result = mcp.ok("edit", edits("nine"));
    assert!(result.contains("@@ -1,4 +1,4 @@\n one\n-two\n+2\n key [hookgate masked") && result.contains("-nine\n+9"), "{result}");
    mcp.fails("edit", json!({"path": "list", "old": "2"}), "needs the argument `new`");
    mcp.fails("edit", json!({"path": "list", "old": "2", "new": "", "edits": [{"old": "9", "new": ""}]}), "either");
    w.json(["edit", "list", "--old", "one", "--new", "1", "--old", "9\n", "--new", "IX\n"]).has("/replacements", 2);
    w.run(["edit", "list", "--old", "1", "--new", "I", "--old", "2"]).exits(2);

    w.account_policy("[[rule]]\nid = 'unread'\npath = 'list'\non = ['read']\ndecision = 'ask'");
    assert!(!mcp.ok("edit", json!({"path": "list", "old": "IX", "new": "nine"})).contains("@@"));
});

both!(grep_gives_context_and_says_when_it_left_out_ignored_files, |w| {
    plant(w);
    w.repo(&[]);
    w.put("d/a", format!("1\n2\nneedle\n{PASSWORD}\n5\n6\nneedle\n8\n"));
    let mut mcp = Client::of(w.hookgate(["mcp"]));
    let mut grep = |more: Value| {
        let mut arguments = json!({"pattern": "needle", "path": "d"});
        arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        mcp.ok("grep", arguments)
    };
    let first = grep(json!({"context": 1, "limit": 1}));
    assert!(first.starts_with("a-2-2\na:3:needle\na-4-[hookgate masked") && first.ends_with("offset=1]"), "{first}");
    assert_eq!(grep(json!({"context": 1, "offset": 1})), "a-6-6\na:7:needle\na-8-8\n");
    w.put(".gitignore", "*.log\n");
    w.put("d/deep/b.log", "needle\n");
    assert!(grep(json!({})).ends_with("includeIgnored searches them]") && !grep(json!({"glob": "a"})).contains("gnored"));
    assert_eq!(grep(json!({"includeIgnored": true})), "a:3:needle\na:7:needle\ndeep/b.log:1:needle\n");
    w.run(["grep", "^8", "d", "--context", "1"]).ok().prints("a-7-needle\na:8:8\n").says("--include-ignored");
});

both!(an_image_is_read_as_an_image, |w| {
    w.put("shot.png", [b"\x89PNG\r\n\x1a\n\0".as_slice(), &[7; 100_000]].concat());
    w.put("text.png", "only text\n");
    w.put("huge.png", [b"\x89PNG\r\n\x1a\n\0".as_slice(), &[7; 4_000_000]].concat());
    let mut mcp = Client::of(w.hookgate(["mcp"]));
    let block = &mcp.result("read", json!({"path": "shot.png"}), false)["content"][0];
    assert!(block["type"] == "image" && block["mimeType"] == "image/png" && block["data"].as_str().unwrap().len() == 133_348);
    assert_eq!(mcp.ok("read", json!({"path": "text.png"})), "only text\n");
    assert!(mcp.ok("read", json!({"path": "huge.png"})).contains("an image of 4000009 bytes"));
});

both!(a_write_over_what_the_session_has_not_seen_says_so, |w| {
    w.repo(&["a"]);
    let mut mcp = Client::of(w.hookgate(["mcp"]));
    let write = |mcp: &mut Client, content: &str| mcp.ok("write", json!({"path": "a", "content": content}));
    mcp.ok("read", json!({"path": "a"}));
    w.sh("touch -d yesterday a");
    assert!(!write(&mut mcp, "first").contains("Warning") && !write(&mut mcp, "second").contains("Warning"));

    w.put("a", "second, and a colleague's");
    w.bare(["host", "disconnect"]).run().ok();
    mcp.ok("edit", json!({"path": "a", "old": "second", "new": "third"}));
    let result = write(&mut mcp, "fourth");
    assert!(result.contains("had changed since this session read it") && result.contains(" undo "), "{result}");
    mcp.ok("undo", json!({}));
    assert_eq!(w.text("a"), "third, and a colleague's");
});

both!(a_command_that_only_moves_a_tracked_directory_within_its_worktree_asks_nothing, |w| {
    w.repo(&["src/a", "docs/b"]);
    for command in ["mv src lib", "mv src docs/", "mkdir x && mv src docs x"] {
        w.check(["exec", command]).allows();
    }
    for command in ["mv src ../away", "mv src lib && rm -r lib", "mv src lib; rm -r lib/*", "mv src lib; git clean -fd", "mv src .git/x"] {
        w.check(["exec", command]).asks();
    }
});
