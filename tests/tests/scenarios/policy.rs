//! The access table, presets, path rules, layers and broken settings.

use hookgate_tests::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const DECISIONS: [&str; 3] = ["allow", "ask", "deny"];

/// Each slot's table, its key, and an event that falls into it.
fn slots(w: &World) -> Vec<(String, &'static str, Value)> {
    let mut slots = Vec::new();
    for (row, path) in [
        ("internal.unprotected", "plain"),
        ("internal.protected", ".env"),
        ("external.unprotected", "../outside/plain"),
        ("external.protected", "../outside/.env"),
    ] {
        w.put(path, "old");
        for (key, op) in [("read", "read"), ("write", "write"), ("edit", "edit"), ("other", "delete")] {
            let event = json!({"op": op, "path": path, "content": "new", "edits": [{"old": "old", "new": "new"}]});
            slots.push((format!("files.access.{row}"), key, event));
        }
    }
    slots
}

#[track_caller]
fn decide(rpc: &mut Rpc, event: &Value) -> String {
    rpc.judge(event.clone(), "stop").unwrap()["decision"].as_str().unwrap().into()
}

/// The sixteen decisions: read, write, edit and other for each row of [`slots`].
fn table(w: &World, rpc: &mut Rpc) -> String {
    let decisions: Vec<String> = slots(w).iter().map(|(_, _, event)| decide(rpc, event)).collect();
    decisions.chunks(4).map(|row| row.join(" ")).collect::<Vec<_>>().join(", ")
}

const BALANCED: &str = "allow allow allow allow, ask ask ask ask, allow ask ask ask, deny deny deny deny";
const LOCKDOWN: &str = "allow ask ask ask, ask ask ask ask, ask deny deny deny, deny deny deny deny";
const READ_ONLY: &str = "allow deny deny deny, ask deny deny deny, allow deny deny deny, deny deny deny deny";

both!(each_preset_fills_the_table, |w| {
    let mut rpc = w.rpc();
    assert_eq!(table(w, &mut rpc), BALANCED);
    for (preset, expected) in [("lockdown", LOCKDOWN), ("read-only", READ_ONLY), ("balanced", BALANCED)] {
        w.account_policy(&format!("preset = '{preset}'"));
        assert_eq!(table(w, &mut rpc), expected, "{preset}");
    }
});

both!(each_of_the_sixteen_slots_takes_each_decision, |w| {
    let mut rpc = w.rpc();
    for index in 0..16 {
        for decision in DECISIONS {
            let (section, key, event) = slots(w).swap_remove(index);
            w.account_policy(&format!("[{section}]\n{key} = '{decision}'"));
            let verdict = rpc.judge(event.clone(), "commit").unwrap();
            assert_eq!(verdict["decision"], decision, "{section}.{key}: {verdict}");
            assert_eq!(verdict["rule"], format!("{}.{key}", section.replace("access.", "")));
            assert_eq!(verdict["source"], w.abs("~/.config/hookgate/policy.toml"));
            let untouched = std::fs::read(w.path(event["path"].as_str().unwrap())).is_ok_and(|bytes| bytes == b"old");
            let acted = if key == "read" { verdict["outcome"]["content"] == "old" } else { !untouched };
            assert_eq!(acted, decision == "allow", "{section}.{key}");
        }
    }
});

both!(balanced_asks_only_where_something_could_be_lost_or_leaked, |w| {
    w.repo(&["a"]);
    let mut rpc = w.rpc();
    let secrets =
        ".env .env.local sub/.env.production prod.env id_ed25519 tls/server.key private.pem .aws/credentials .netrc";
    let harmless =
        ".env.example .env.sample .env.local.template example.env env.rs id_rsa.pub cert.pem keys.md .environment";
    let outside =
        "../.ssh/deploy ../.aws/credentials ../.npmrc ../.docker/config.json ../.kube/config ../.codex/auth.json";
    for (paths, decision) in
        [(secrets, "ask"), (harmless, "allow"), (outside, "deny"), ("../.ssh/config ../.ssh/known_hosts", "allow")]
    {
        for path in paths.split(' ') {
            w.put(path, "x");
            assert_eq!(decide(&mut rpc, &json!({"op": "read", "path": path})), decision, "{path}");
        }
    }
    w.symlink("innocent", ".env");
    w.symlink("key", "../.ssh/deploy");
    w.symlink("sub/.env", "../a");
    w.symlink("out", "../notes");
    ["~/notes/old", "~/tmp/old"].iter().for_each(|file| w.put(file, "x"));
    for (op, path, decision) in [
        ("read", "innocent", "ask"),
        ("read", "sub/.env", "ask"),
        ("read", "key", "deny"),
        ("list", "../.ssh", "allow"),
        ("read", ".git/config", "allow"),
        ("write", ".git/config", "ask"),
        ("write", ".git/hooks/pre-commit", "ask"),
        ("write", ".gitignore", "allow"),
        ("write", "out/old", "ask"),
        ("write", "out/new", "allow"),
        ("write", "../tmp/old", "allow"),
        ("delete", "../tmp/old", "allow"),
        ("write", "../proj-other/.env", "deny"),
    ] {
        assert_eq!(decide(&mut rpc, &json!({"op": op, "path": path, "content": "x"})), decision, "{op} {path}");
    }
});

both!(protected_patterns_add_and_exempt, |w| {
    ["secrets/.deep/a", ".env.test", ".env"].iter().for_each(|file| w.put(file, "x"));
    w.account_policy("[files]\nprotected = ['**/secrets/**', '!.env.test']");
    w.check(["read", "secrets/.deep/a"]).asks().says("**/secrets/**");
    w.check(["read", ".env"]).asks();
    w.check(["read", ".env.test"]).allows();
});

both!(path_rules_deny_ask_and_exempt_but_lift_no_protection, |w| {
    w.repo(&["web/pnpm-lock.yaml", "gen/a", "private/a", ".env"]);
    w.symlink("alias", "web/pnpm-lock.yaml");
    w.symlink("gen/link", "../.env");
    w.account_policy(
        "[[rule]]\nid = 'lockfile'\npath = '**/pnpm-lock.yaml'\non = ['write', 'edit', 'delete']\ndecision = 'deny'\nreason = 'Use pnpm'
         [[rule]]\nid = 'generated'\npath = 'gen/**'\ndecision = 'allow'
         [[rule]]\nid = 'private'\npath = 'private/**'\non = ['read']\ndecision = 'ask'",
    );
    w.write("alias", "x").denies().rule("lockfile").says("Use pnpm");
    w.json(["delete", "web"]).denies().rule("lockfile");
    w.run(["read", "web/pnpm-lock.yaml"]).ok().prints("sample\n");
    w.check(["list", "private"]).asks().rule("private");
    w.json(["grep", "sample", "."]).applied().has("/skipped", 2).never_says("private/a");
    w.check(["read", "gen/link"]).asks();
    w.json(["delete", "gen"]).applied().rule("generated");

    w.account_policy("[[rule]]\nid = 'all'\npath = '**'\ndecision = 'allow'");
    w.check(["read", ".env"]).allows();
    w.check(["delete", ".git"]).denies();
    w.check(["delete", "."]).denies();
    w.write(".hookgate/policy.toml", "").asks();
});

both!(a_broken_file_denies_and_names_its_line_and_fix, |w| {
    w.put("a", "x");
    let rule = "[[rule]]\nid = 'r'\npath = 'a'\ndecision = 'ask'\n";
    let hook = "[[hook]]\nid = 'h'\nevent = 'before-read'\nrun = 'true'\n";
    for (toml, line, words) in [
        ("\npresett = 'lockdown'", 3, "did you mean `preset`?"),
        ("preset = 'readonly'", 2, "did you mean `read-only`?"),
        ("[files]\nprotected = '.env'", 3, "expected type"),
        ("[files]\nprotected = ['[']", 3, "not a valid glob"),
        ("[files.access.internal.unprotected]\nwrite = 'no'", 3, "`allow`"),
        ("preset = 'lockdown", 2, "syntax"),
        ("[[rule]]\nid = 'r'\npath = 'a'", 2, "add `decision`"),
        (&format!("{rule}{rule}"), 6, "its own id"),
        (&format!("{hook}{hook}"), 6, "its own id"),
        (&format!("{hook}timeout = 0"), 2, "seconds"),
        ("\n[confine]\nwrite = []", 3, "/etc/hookgate/policy.toml"),
    ] {
        w.project_policy(toml);
        w.json(["read", "a"]).denies().rule("settings.broken").says(&format!("policy.toml:{line}: ")).says(words);
    }
    w.run(["policy", "validate"]).exits(1).says("policy.toml:3").says("Fix");
    for (content, words) in [("version = 2".into(), "upgrade hookgate"), ("#".repeat((1 << 20) + 1), "1 MiB")] {
        w.put(".hookgate/policy.toml", content);
        w.json(["delete", "a"]).denies().says(words);
    }
    for replacement in ["mkfifo policy.toml", "ln -s nowhere policy.toml"] {
        w.sh(&format!("cd .hookgate; rm policy.toml; {replacement}"));
        w.json(["delete", "a"]).denies();
    }
    w.remove(".hookgate");
    w.json(["delete", "a"]).applied();
});

both!(settings_from_other_editors_read_like_clean_ones, |w| {
    w.put("a", "x");
    let toml = "version = 1\r\n# Köln\r\n[[rule]]\r\nid = 'r'\r\npath = 'a'\r\ndecision = 'ask'";
    let json = "// mine\r\n{\"lockdown\": {/* all */ \"fileAccess\": {\"internal\": {\"unprotected\": {\"read\": \"warn\",}}}},}";
    for (file, text) in [(".hookgate/policy.toml", toml), (".pi/settings.json", json)] {
        let marked = format!("\u{feff}{text}");
        for bytes in
            [text.into(), marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()]
        {
            w.put(file, bytes);
            w.check(["read", "a"]).asks();
        }
        w.remove(file);
    }
});

both!(pis_lockdown_block_works_unchanged, |w| {
    let mut rpc = w.rpc();
    w.put("~/.pi/agent/settings.json", r#"{"theme": "dark"}"#);
    assert_eq!(table(w, &mut rpc), BALANCED);
    w.put("~/.pi/agent/settings.json", r#"{"theme": "dark", "lockdown": {"customTools": {}}}"#);
    assert_eq!(table(w, &mut rpc), LOCKDOWN);
    w.put("node_modules/.bin/x", "x");
    w.check(["read", "node_modules/.bin/x"]).asks();
    w.check(["exec", "ls"]).denies();

    let global = json!({"lockdown": {
        "customTools": {"fetch": "allow", "deploy": "block"},
        "protectedPatterns": ["**/*.secret"],
        "fileAccess": {"internal": {"unprotected": {"write": "allow", "read": "allow"}}},
    }});
    w.put("~/.pi/agent/settings.json", global.to_string());
    w.check(["read", ".env"]).allows();
    w.write("a.secret", "x").asks();
    w.write("plain", "new").applied();
    for blank in [String::new(), " \n\t".into(), " ".repeat(2 << 20)] {
        w.write("plain", blank).denies().rule("files.empty-write");
    }
    assert_eq!(w.text("plain"), "new");
    for (agent, tool, decision) in [("pi", "fetch", "allow"), ("pi", "deploy", "deny"), ("claude", "deploy", "allow")] {
        (rpc.context["agent"], rpc.context["tool"]) = (agent.into(), json!({"name": tool}));
        assert_eq!(rpc.judge(json!({"op": "tool"}), "advise").unwrap()["decision"], decision, "{agent} {tool}");
    }
    assert_eq!(
        rpc.judge(json!({"op": "write", "path": "plain", "content": ""}), "advise").unwrap()["decision"],
        "allow"
    );

    // The project's block stands in for the global one, and is never merged with it.
    w.put(".pi/settings.json", r#"{"lockdown": {"fileAccess": {"internal": {"unprotected": {"edit": "allow"}}}}}"#);
    w.check(["edit", "plain", "--old", "new", "--new", "x"]).asks();
    w.trust();
    assert_eq!(table(w, &mut w.rpc()), LOCKDOWN.replacen("allow ask ask", "allow ask allow", 1));
});

both!(a_session_overrides_the_account_and_the_project, |w| {
    w.account_policy("[files.access.internal.unprotected]\nwrite = 'deny'");
    let (mut rpc, write) = (w.rpc(), json!({"op": "write", "path": "a", "content": "x"}));
    rpc.context["access"] = json!({"internal": {"unprotected": {"write": "allow"}}});
    assert_eq!(rpc.judge(write.clone(), "stop").unwrap()["source"], "session");
    assert_eq!(decide(&mut rpc, &write), "allow");
    assert_eq!(decide(&mut w.rpc(), &write), "deny");
});

#[test]
fn an_enrolled_preset_only_tightens_and_the_controllers_policy_stays_at_home() {
    let w = World::ssh();
    w.controller.account_policy("preset = 'read-only'");
    assert_eq!(
        table(&w, &mut {
            w.enrol("box");
            w.rpc()
        }),
        BALANCED
    );
    w.controller.put("~/.config/hookgate/hosts.toml", "[hosts.box]\npreset = 'read-only'");
    assert_eq!(table(&w, &mut w.rpc()), READ_ONLY);
    w.controller.put("~/.config/hookgate/hosts.toml", "[hosts.box]\npreset = 'balanced'");
    w.account_policy("preset = 'lockdown'");
    assert_eq!(table(&w, &mut w.rpc()), LOCKDOWN);
}

#[test]
fn init_writes_a_sound_policy_and_never_overwrites_one() {
    let w = World::local();
    w.repo(&[]);
    w.run(["policy", "init"]).ok();
    w.run(["policy", "validate"]).ok().says("policy.toml");
    w.run(["policy", "init"]).exits(1).says("exists");
}

both!(the_policy_commands_show_and_check_a_policy, |w| {
    w.repo(&[]);
    assert!(w.run(["policy", "schema"]).ok().json()["properties"]["rule"].is_object());

    let rule = "[[rule]]\nid = 'pins'\npath = '*.lock'\ndecision = 'deny'\nmatches = ['a/b.lock']";
    w.account_policy("[files.access.external.unprotected]\nread = 'ask'");
    w.project_policy(&format!("{rule}\nignores = ['b.rs']"));

    w.run(["policy", "validate"]).ok();
    let shown = w.run(["policy", "show"]).ok().says("pins").says(&w.abs(".hookgate/policy.toml")).text();
    let line = shown.lines().find(|line| line.contains("external.unprotected.read")).unwrap();
    assert!(line.contains("ask") && line.contains(".config/hookgate/policy.toml"), "{line}");
    w.project_policy(&format!("{rule}\nignores = ['Cargo.lock']"));
    w.run(["policy", "validate"]).exits(1).says("policy.toml:2").says("Cargo.lock");
});

fn any_policy() -> impl Strategy<Value = String> {
    use prop::sample::select;
    let pattern = || select(&["**", "plain", ".env", "**/outside/**", "dir/**", "~/tmp/**"][..]);
    let row = select(&["internal.protected", "internal.unprotected", "external.protected", "external.unprotected"][..]);
    let slots = prop::collection::btree_map(
        (row, select(&["read", "write", "edit", "other"][..])),
        select(&DECISIONS[..]),
        0..5,
    );
    let rules = prop::collection::btree_map(0..3, (pattern(), select(&DECISIONS[..])), 0..3);
    let preset = select(&["", "", "preset = 'balanced'", "preset = 'lockdown'", "preset = 'read-only'"][..]);
    let roots = select(&["", "temporary.paths = ['~/outside']", "temporary.mode = 'replace'"][..]);
    (preset, roots, select(&["", "!"][..]), pattern(), slots, rules).prop_map(
        |(preset, roots, not, protected, slots, rules)| {
            let mut toml = format!("{preset}\n{roots}\nfiles.protected = ['{not}{protected}']\n");
            toml.extend(
                slots.iter().map(|((row, key), decision)| format!("files.access.{row}.{key} = '{decision}'\n")),
            );
            toml.extend(rules.iter().map(|(id, (path, decision))| {
                format!("[[rule]]\nid = '{id}'\npath = '{path}'\ndecision = '{decision}'\n")
            }));
            toml
        },
    )
}

#[test]
fn a_floor_never_loosens_a_verdict() {
    let w = World::local();
    w.repo(&["dir/a"]);
    ["~/tmp/dir/a", "~/outside/dir/a"].iter().for_each(|file| w.put(file, "x"));
    let mut events: Vec<Value> = slots(&w).into_iter().map(|(_, _, event)| event).collect();
    events.extend(["dir", "../tmp/dir", "../outside/dir", ".git"].map(|path| json!({"op": "delete", "path": path})));
    let rpc = std::cell::RefCell::new(w.rpc());
    let strictness = || {
        let rank = |event| {
            let verdict = rpc.borrow_mut().judge(Value::clone(event), "stop").unwrap();
            assert_ne!(verdict["rule"], "settings.broken", "{verdict}");
            DECISIONS.iter().position(|decision| verdict["decision"] == *decision).unwrap()
        };
        events.iter().map(rank).collect::<Vec<_>>()
    };
    let config = Config { cases: 40, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() };
    let property = |(account, floor): (String, String)| {
        w.account_policy(&account);
        w.project_policy(&floor);
        let with_floor = strictness();
        w.remove(".hookgate");
        prop_assert!(strictness().iter().zip(&with_floor).all(|(without, with)| with >= without));
        Ok(())
    };
    TestRunner::new(config).run(&(any_policy(), any_policy()), property).unwrap();
}

#[test]
fn a_pattern_that_could_never_match_is_an_error() {
    let w = World::local();
    w.repo(&[]);
    for (policy, fix) in [
        ("[[rule]]\nid = 'a'\npath = '../uploads/**'\ndecision = 'deny'", "start the pattern"),
        ("[files]\nprotected = ['$HOME/keys/**']", "start the pattern"),
        ("[[hook]]\nid = 'a'\nevent = 'before-edit'\nmatch = '*.ts|*.js'\nrun = 'true'", "{a,b}"),
    ] {
        w.account_policy(policy);
        w.run(["policy", "validate"]).exits(1).says(fix);
    }
    w.account_policy("[[hook]]\nid = 'a'\nevent = 'before-tool'\nmatch = 'edit|write'\nrun = 'true'");
    w.run(["policy", "validate"]).ok();
}

both!(a_policy_is_validated_before_it_is_installed, |w| {
    w.repo(&[]);
    w.put("draft.toml", "version = 1\n[confine]\nwrite = ['/srv/app']");
    w.run(["policy", "validate", "draft.toml"]).ok().says("draft.toml");
    w.put("draft.toml", "version = 1\ngarbage [[");
    w.run(["policy", "validate", "draft.toml"]).exits(1).says("draft.toml:2");
    w.put(".env", "TOKEN=hunter2 [[");
    w.run(["policy", "validate", ".env"]).exits(2).never_says("hunter2");
    w.run(["policy", "validate", "missing.toml"]).exits(2).says("does not exist");
});
