//! Secrets stay out of what a model is shown, and a mark never takes a secret's place.

mod agents;
mod hosts;
mod settings;

use hookgate_tests::*;

use crate::agent_events::native_hook;
use crate::agent_mcp::Client;

pub(crate) const TOKEN: &str = "EXAMPLE7hQ2x9Lw4Zp";
/// Only knowing it gives it away.
pub(crate) const PASSWORD: &str = "correct-horse-battery";

/// A project with two secrets in `.env`, of which `config.txt` repeats one.
pub(crate) fn plant(home: &Home) {
    let url = format!("postgres://app:{PASSWORD}@db/shop");
    home.put(".env", format!("# local\nPORT=3000\nNODE_ENV=production\nAPI_TOKEN={TOKEN}\nDATABASE_URL={url}\n"));
    home.put("config.txt", format!("port 3000\nlogin {PASSWORD}\nmode production\n"));
}

#[track_caller]
pub(crate) fn assert_masked(text: &str, label: &str) {
    assert!(text.contains(&format!("[hookgate masked {label} #")), "{text}");
    assert!(!text.contains("7hQ2x9") && !text.contains("horse"), "{text}");
}

fn mark_in(text: &str) -> &str {
    let start = text.find("[hookgate masked").unwrap();
    &text[start..=start + text[start..].find(']').unwrap()]
}

fn project(w: &World) -> Client {
    w.repo(&["README.md"]);
    plant(w);
    Client::of(w.hookgate(["mcp"]))
}

both!(every_kind_of_result_is_masked, |w| {
    let mut client = project(w);
    let read = client.ok("read", json!({"path": "config.txt"}));
    assert_masked(&read, "DATABASE_URL in .env");
    assert!(read.contains("port 3000") && read.contains("mode production"), "{read}");
    assert_masked(&client.ok("grep", json!({"path": ".", "pattern": "login"})), "DATABASE_URL in .env");
    for printer in [
        "echo $API_TOKEN",
        "echo $API_TOKEN >&2",
        "printf %s ${API_TOKEN:0:8}; sleep 0.1; echo ${API_TOKEN:8}",
        "echo \"$(seq 20) $API_TOKEN\" | base64",
    ] {
        let command = format!("source .env; {printer}");
        assert_masked(&client.ok("exec", json!({"command": command})), "API_TOKEN in .env");
    }
    w.account_policy(&native_hook(w, "tell", "after-edit", r#"printf '{"feedback": "%s"}' "$(grep login config.txt)""#));
    assert_masked(&client.ok("write", json!({"path": "new", "content": "x"})), "DATABASE_URL in .env");
});

both!(a_value_is_known_as_soon_as_it_is_saved, |w| {
    let mut client = project(w);
    w.put("notes", "staple-gun-orange\n");
    assert!(client.ok("read", json!({"path": "notes"})).contains("staple-gun-orange"));
    w.put("api/.env.local", "\u{feff}DB_PASS = \"staple-gun-orange\"\r\n");
    assert_masked(&client.ok("read", json!({"path": "notes"})), "DB_PASS in api/.env.local");
    w.remove("api");
    w.put("~/.netrc", "machine a login me password staple-gun-orange\n");
    assert_masked(&client.ok("read", json!({"path": "notes"})), "password in ~/.netrc");
    w.put(".env.example", "DB_PASS=staple-gun-orange\n");
    assert!(client.ok("read", json!({"path": "notes"})).contains("staple-gun-orange"));
});

both!(unprivileged a_value_stays_known_for_as_long_as_undo_keeps_its_file, |w| {
    let mut client = project(w);
    w.opaque_script("rotate", "echo DB_PASS=staple-gun-orange > .env");
    let rotated = w.json(["exec", "./rotate"]).ok().json();
    assert_masked(&client.ok("read", json!({"path": "config.txt"})), "DATABASE_URL in an earlier .env");
    w.opaque_script("clean", "cat .env > /dev/null; rm .env; echo staple-gun-orange");
    w.run(["--mask", "exec", "./clean"]).ok().never_says("staple-gun");
    w.put("notes", "staple-gun-orange\n");
    w.run(["--mask", "read", "notes"]).ok().says("DB_PASS in an earlier .env");

    w.run(["changes", "--forget", rotated["change"].as_str().unwrap()]).ok();
    w.run(["--mask", "read", "config.txt"]).ok().says(PASSWORD);
    assert_eq!(w.names("~/.local/state/hookgate/undo-store/v1/secrets").len(), 1);
});

both!(unprivileged earlier_copies_only_add_masks_and_unchanged_ones_crowd_out_none, |w| {
    w.repo(&["README.md"]);
    w.put(".env", "DB=Harbor-lights-22\n");
    w.put("api/.env", "PASS=gun-orange\n");
    w.put("notes", "Harbor-lights-22 and gun-orange\n");
    w.sh("for n in $(seq 40); do mkdir s$n; echo PASSWORD=a-much-longer-password-$n > s$n/.env; done");
    w.opaque_script("clean", "rm api/.env");
    w.run(["exec", "./clean"]).ok();
    w.put(".env", "DB_PASSWORD=Harbor-lights-22\n");
    w.run(["--mask", "read", "notes"]).ok().says("DB_PASSWORD in .env").says("PASS in an earlier api/.env");
});

both!(secrets_are_looked_for_where_a_command_goes, |w| {
    let mut client = project(w);
    w.put("~/other/.env", "DB_PASS=staple-gun-orange\n");
    w.opaque_script("~/other/show", "cat .env");
    assert_masked(&client.ok("exec", json!({"command": "cd ../other && ./show"})), "DB_PASS in ~/other/.env");
});

both!(a_search_shows_no_line_of_a_private_key, |w| {
    let mut client = project(w);
    w.sh("ssh-keygen -q -t ed25519 -N '' -f deploy").ok();
    let found = client.ok("grep", json!({"path": "deploy", "pattern": "^[^-]{70}$"}));
    assert!(found.lines().count() >= 4 && found.lines().all(|line| line.contains("masked private-key")), "{found}");
});

both!(the_command_line_is_exact_unless_asked, |w| {
    project(w);
    w.run(["read", "config.txt"]).ok().prints(w.text("config.txt"));
    w.run(["exec", "cat config.txt"]).ok().prints(w.text("config.txt"));
    assert!(w.rpc().judge(json!({"op": "read", "path": "config.txt"}), "commit").unwrap().to_string().contains(PASSWORD));
    for arguments in [&["read", "config.txt"][..], &["exec", "cat config.txt"], &["read", "config.txt", "--byte-offset", "22"]] {
        assert_masked(&w.run([&["--mask"], arguments].concat()).ok().text(), "DATABASE_URL in .env");
    }
    w.write("config.txt", "port 1\n").ok();
    assert_masked(&w.run(["--mask", "diff"]).ok().text(), "DATABASE_URL in .env");
    let bytes: Vec<u8> = (0..300_000_u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    w.put("blob", &bytes);
    w.run(["--mask", "exec", "cat blob"]).ok().prints(&bytes);
});

both!(an_approved_read_shows_the_real_values, |w| {
    project(w);
    w.hookgate(["--mask", "read", ".env"]).answer("y").ok().says(TOKEN);
    w.hookgate(["--mask", "exec", "cat .env"]).answer("y").ok().says(TOKEN);
    // These questions are about something else.
    w.hookgate(["--mask", "exec", "cp .env copy; cat config.txt"]).answer("y").ok().never_says(PASSWORD);
    w.hookgate(["--mask", "exec", "cat config.txt; echo A=1 >> .env"]).answer("y").ok().never_says(PASSWORD);
});

both!(a_mark_never_takes_the_place_of_a_secret, |w| {
    let mut client = project(w);
    let (before, shown) = (w.text("config.txt"), w.run(["--mask", "read", "config.txt"]).text());
    let (mark, advice) = (mark_in(&shown), "edit only the text around it");
    client.fails("write", json!({"path": "config.txt", "content": shown}), advice);
    client.fails("write", json!({"path": "copy.txt", "content": shown}), advice);
    client.fails("edit", json!({"path": "config.txt", "old": format!("login {mark}"), "new": "x"}), advice);
    client.fails("edit", json!({"path": "config.txt", "old": "3000", "new": mark}), advice);
    client.fails("exec", json!({"command": format!("echo 'login {mark}' > config.txt")}), advice);
    w.write("config.txt", &shown).says(advice);
    w.write("config.txt", "x".repeat(9_000_000) + &shown).says(advice);
    assert!(w.text("config.txt") == before && !w.exists("copy.txt"));

    client.ok("edit", json!({"path": "config.txt", "old": "3000", "new": "4000"}));
    assert_eq!(w.text("config.txt"), before.replace("3000", "4000"));
    client.ok("write", json!({"path": "guide", "content": "A mark reads [hookgate masked NAME in FILE #000000]."}));
    w.put("saved-chat", &shown);
    client.ok("write", json!({"path": "saved-chat", "content": format!("{shown}more\n")}));
});

both!(the_audit_log_knows_the_same_shapes, |w| {
    project(w);
    w.check(["exec", "deploy hvs.EXAMPLE7q2W9z4Rt6Yb3Nk8Vd5 && rm -rf .git"]).denies();
    w.run(["log"]).ok().says("deploy ***").never_says("EXAMPLE7q2");
});
