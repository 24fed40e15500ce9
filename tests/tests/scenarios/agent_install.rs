//! `install`, `uninstall`, and what `doctor` says about agents.

use hookgate_tests::*;

use crate::agent_events::{Reply, command};

const CLAUDE: &str = "~/.claude/settings.json";
const CODEX_HOOKS: &str = "~/.codex/hooks.json";
const CODEX_CONFIG: &str = "~/.codex/config.toml";
const GEMINI: &str = "~/.gemini/settings.json";
const BHARAT: &str = "~/.config/bharatcode/config.json";
const OPENCLAW: &str = "~/.openclaw/openclaw.json";
const PI: &str = "~/.pi/agent/settings.json";

const OWN_HOOKS: &str = r#"{
    "hooks": {
        "PreToolUse": [
            {"matcher": "Bash", "hooks": [{"type": "command", "command": "my-guard"}]}
        ]
    },
    "big": 12345678901234567890123
}
"#;

/// Each agent, with settings as a person might keep them.
const SETTINGS: [(&str, &[(&str, &str)]); 7] = [
    (
        "claude",
        &[
            (CLAUDE, OWN_HOOKS),
            ("~/.claude.json", "{\n  \"mcpServers\": {\n    \"other\": {\"command\": \"x\"}\n  }\n}"),
        ],
    ),
    (
        "codex",
        &[
            (CODEX_HOOKS, OWN_HOOKS),
            (CODEX_CONFIG, "# mine\r\nmodel = \"m\"  # why\r\n\r\n[mcp_servers.other]\r\ncommand = \"x\"\r\n"),
        ],
    ),
    ("gemini", &[(GEMINI, "{\r\n\t// my theme\r\n\t\"theme\": \"K\\u00f6ln\" /* dark */\r\n}\r\n")]),
    ("bharatcode", &[(BHARAT, "{\n  \"hooks\": [\n    {\"event\": \"PreToolUse\", \"command\": \"mine\"}\n  ]\n}\n")]),
    ("copilot", &[("~/.copilot/mcp-config.json", "{\n  \"mcpServers\": {\n    \"other\": {\"command\": \"x\"}\n  }\n}\n")]),
    ("openclaw", &[(OPENCLAW, "// mine\n{\n  plugins: {\n    allow: ['other'],\n  },\n  gateway: {port: 0x10},\n}\n")]),
    ("pi", &[(PI, "{\n  \"packages\": [\"npm:other\"]\n}\n")]),
];

/// With no agent's program on the PATH.
fn alone(w: &World, arguments: &[&str]) -> Output {
    let path = format!("PATH={}", w.abs("~/no-programs"));
    w.on_controller("env").arg(path).arg(binary("hookgate")).args(arguments).run()
}

fn doctor(w: &World) -> Output {
    alone(w, &["doctor"])
}

fn settings(w: &World, file: &str) -> Value {
    serde_json::from_str(&w.text(file)).unwrap()
}

fn edit(w: &World, file: &str, change: impl FnOnce(&mut Value)) {
    let mut value = settings(w, file);
    change(&mut value);
    w.put(file, value.to_string());
}

#[test]
fn installing_is_idempotent_and_uninstalling_restores_every_byte() {
    for (agent, files) in SETTINGS {
        let w = World::local();
        files.iter().for_each(|(file, text)| w.put(file, text));
        w.chmod(files[0].0, 0o640);
        let texts = || files.iter().map(|(file, _)| w.text(file)).collect::<Vec<_>>();
        let original = texts();

        w.bare(["uninstall", agent]).run().ok().says("not installed");
        w.bare(["install", agent, "--dry-run"]).run().ok().says("would write").says("\n+");
        assert_eq!(texts(), original);
        assert!(!w.exists("~/.local/share/hookgate"));
        doctor(&w).exits(1).says(&format!("hookgate install {agent}"));

        w.bare(["install", agent]).run().ok().never_says("Not guarded");
        let installed = texts();
        assert!(installed.iter().all(|text| text.contains("hookgate")), "{installed:?}");
        doctor(&w).ok().says(agent).never_says("hookgate install");
        w.bare(["--json", "install", agent]).run().ok().has("/changes", json!([]));
        w.bare(["uninstall", agent, "--dry-run"]).run().ok().says("\n-");
        assert_eq!(texts(), installed);

        w.bare(["uninstall", agent]).run().ok();
        assert_eq!(texts(), original);
        assert_eq!(w.mode(files[0].0), 0o640);
        assert!(!w.exists("~/.local/share/hookgate/pi") && !w.exists("~/.node_modules/hookgate"));
    }
}

#[test]
fn an_empty_home_needs_only_install() {
    let w = World::local();
    for (agent, _) in SETTINGS {
        w.bare(["install", agent]).run().ok();
    }
    doctor(&w).ok().never_says("hookgate install");
    for file in [CLAUDE, CODEX_HOOKS] {
        assert_eq!(settings(&w, file)["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], "block");
    }
    let shipped = std::fs::read(repository("agent-side/pi/src/api.ts")).unwrap();
    assert_eq!(w.bytes("~/.node_modules/hookgate/src/api.ts"), shipped);
    w.put("~/.local/share/hookgate/pi/src/stale.ts", "");
    doctor(&w).exits(1).says("hookgate install pi");
    w.bare(["install", "pi"]).run().ok();
    assert!(!w.exists("~/.local/share/hookgate/pi/src/stale.ts"));
}

#[test]
fn a_file_that_cannot_be_parsed_stops_every_change() {
    let w = World::local();
    for (agent, file, text, problem) in [
        ("claude", "~/.claude.json", "{\n\"a\": 1,\n\"b\": }", ".claude.json:3"),
        ("claude", CLAUDE, "[]", "JSON object"),
        ("claude", CLAUDE, r#"{"hooks": []}"#, "`hooks` is not an object"),
        ("gemini", GEMINI, r#"{"hooks": {"BeforeTool": "x"}}"#, "`hooks.BeforeTool` is not a list"),
        ("gemini", GEMINI, r#"{"hooks": {}, "hooks": {"AfterTool": []}}"#, "twice"),
        ("gemini", GEMINI, &"[".repeat(100_000), "cannot be parsed"),
        ("codex", CODEX_CONFIG, "model = \n", "config.toml:1"),
        ("codex", CODEX_CONFIG, "mcp_servers = 1\n", "not a table"),
        ("bharatcode", BHARAT, "{\"a\": 1,}", "config.json:1"),
        ("pi", PI, "{\0\"\0", "UTF-8"),
    ] {
        w.put(file, text);
        w.bare(["install", agent]).run().exits(1).says(problem).says("untouched");
        assert_eq!(w.text(file), text);
        w.remove(file);
        assert_eq!(w.sh("find ~ -type f").text().trim(), w.abs("~/.gitconfig"));
    }
}

#[test]
fn linked_settings_and_other_directories_are_followed() {
    let w = World::local();
    w.put("~/dotfiles/gemini.json", "{}");
    w.symlink(GEMINI, w.path("~/dotfiles/gemini.json"));
    w.bare(["install", "gemini"]).run().ok();
    assert!(w.path(GEMINI).is_symlink() && w.text("~/dotfiles/gemini.json").contains("hook gemini"));
    w.bare(["install", "claude"]).env("CLAUDE_CONFIG_DIR", w.path("~/a")).run().ok();
    w.bare(["install", "codex"]).env("CODEX_HOME", w.path("~/b")).run().ok();
    assert_eq!([w.names("~/a"), w.names("~/b")], [[".claude.json", "settings.json"], ["config.toml", "hooks.json"]]);
}

#[test]
fn a_moved_program_fails_closed_until_it_is_installed_again() {
    let w = World::local();
    let old = w.path("~/it's old/hookgate");
    w.mkdir("~/it's old");
    w.program("cp").arg(binary("hookgate")).arg(&old).run().ok();
    for (agent, file, pointer) in
        [("gemini", GEMINI, "/hooks/BeforeTool/0/hooks/0/command"), ("bharatcode", BHARAT, "/hooks/0/command")]
    {
        let as_agent = || {
            let line = settings(&w, file).pointer(pointer).unwrap().as_str().unwrap().to_owned();
            Reply::of(agent, w.program("sh").args(["-c", &line]).stdin(command(&w, agent, "ls").to_string()).run())
        };
        w.chmod(&old, 0o755);
        w.on_controller(&old).args(["install", agent]).run().ok();
        as_agent().passes();
        w.chmod(&old, 0o644);
        as_agent().denies("hookgate did not run");
        doctor(&w).exits(1).says(&format!("hookgate install {agent}"));
        w.bare(["install", agent]).run().ok();
        as_agent().passes();
        assert!(!w.text(file).contains("old"));
    }
}

#[test]
fn the_users_own_codex_hooks_stay_trusted() {
    let w = World::local();
    w.bare(["install", "codex"]).run().ok();
    let own = json!({"hooks": [{"type": "command", "command": "mine"}]});
    edit(&w, CODEX_HOOKS, |hooks| hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(own));
    let record =
        |place| format!("[hooks.state.\"{}:pre_tool_use:{place}:0\"]\ntrusted_hash = \"mine\"\n", w.abs(CODEX_HOOKS));
    w.put(CODEX_CONFIG, w.text(CODEX_CONFIG) + &record(1));
    w.bare(["uninstall", "codex"]).run().ok();
    assert_eq!(w.text(CODEX_CONFIG).trim(), record(0).trim());
    w.bare(["install", "codex"]).run().ok();
    assert!(w.text(CODEX_CONFIG).contains(&record(0)));
    doctor(&w).ok();
}

#[test]
fn doctor_names_the_agent_that_is_not_guarded() {
    let w = World::local();
    w.bare(["install", "claude"]).run().ok();
    w.script("~/no-programs/codex", "true");
    doctor(&w).exits(1).says("hookgate install codex").never_says("hookgate install claude");
    w.bare(["install", "codex"]).run().ok();
    doctor(&w).ok();
}

#[test]
fn doctor_finds_a_guard_that_is_registered_but_idle() {
    type Spoiler<'a> = &'a dyn Fn(&World);
    let cases: [(&str, Spoiler, &str); 13] = [
        ("claude", &|w| edit(w, CLAUDE, |all| all["hooks"]["PreToolUse"][0]["hooks"][0]["if"] = "Bash(rm *)".into()), "some tools only"),
        ("codex", &|w| w.put(".codex/config.toml", "[features]\nhooks = false\n"), "turns all hooks off"),
        ("gemini", &|w| w.put("~/.gemini/trustedFolders.json", json!({w.abs("."): "DO_NOT_TRUST"}).to_string()), "is not trusted"),
        ("pi", &|w| w.put(".pi/settings.json", r#"{"packages": [{"source": "~/.local/share/hookgate/pi", "extensions": []}]}"#), "leaves out"),
        (
            "claude",
            &|w| edit(w, CLAUDE, |all| all["hooks"]["PreToolUse"][0]["matcher"] = "Bash".into()),
            "some tools only",
        ),
        (
            "claude",
            &|w| w.put(CLAUDE, w.text(CLAUDE).replace("hook claude", "hook claude >/dev/null")),
            "printed nothing",
        ),
        ("claude", &|w| w.put(".claude/settings.local.json", r#"{"disableAllHooks": true}"#), "disableAllHooks"),
        (
            "claude",
            &|w| edit(w, "~/.claude.json", |all| all["mcpServers"]["hookgate"]["command"] = "/gone".into()),
            "MCP server",
        ),
        ("codex", &|w| w.put(CODEX_HOOKS, w.text(CODEX_HOOKS).replace("\"timeout\": 30", "\"timeout\": 31")), "trust"),
        (
            "codex",
            &|w| w.put(CODEX_CONFIG, w.text(CODEX_CONFIG) + "[features]\nhooks = false\n"),
            "turns all hooks off",
        ),
        ("codex", &|w| w.put(CODEX_HOOKS, format!("// note\n{}", w.text(CODEX_HOOKS))), "remove its comments"),
        (
            "gemini",
            &|w| edit(w, GEMINI, |all| all["hooksConfig"] = json!({"disabled": ["hookgate"]})),
            "hooksConfig.disabled",
        ),
        (
            "bharatcode",
            &|w| w.put(".bharatcode.json", r#"{"hooks": [{"event": "PostToolUse", "command": "x"}]}"#),
            "replace hookgate's",
        ),
    ];
    for (agent, spoil, problem) in cases {
        let w = World::local();
        w.bare(["install", agent]).run().ok();
        spoil(&w);
        doctor(&w).exits(1).says(problem);
    }
}

#[test]
fn whatever_install_writes_is_guarded() {
    let w = World::local();
    let help = w.bare(["install", "--help"]).run().ok().text();
    let agents = help.split_once("[possible values: ").unwrap().1.split_once(']').unwrap().0;
    let moved = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME"];
    for variables in [&[][..], &moved] {
        let run = |args: &[&str]| {
            let call = w.bare(["--json"]).args(args).stdin("x");
            variables.iter().fold(call, |call, name| call.env(name, w.path("~/moved").join(name))).run()
        };
        for agent in agents.split(", ") {
            let changes = run(&["install", agent, "--dry-run"]).ok().json()["changes"].take();
            assert_ne!(changes, json!([]), "{agent}");
            for change in changes.as_array().unwrap() {
                let verdict = run(&["check", "write", change["path"].as_str().unwrap()]);
                // OpenClaw's settings also hold its keys.
                if verdict.json()["rule"] != "files.external.protected.write" {
                    verdict.asks().says("settings that guard agents");
                }
            }
        }
    }
}

#[test]
fn without_a_name_every_agent_that_is_found_is_set_up() {
    let w = World::local();
    alone(&w, &["install"]).exits(1).says("no agent was found").says("opencode");
    ["~/.copilot", "~/.config/opencode"].iter().for_each(|directory| w.mkdir(directory));
    w.put(CLAUDE, "{");
    alone(&w, &["install"]).exits(1).says("Claude Code is not set up").says("in OpenCode").says("in GitHub Copilot CLI");
    w.put(CLAUDE, "{}");
    alone(&w, &["--json", "install"]).ok().has("/agents/0/agent", "claude").has("/agents/2/changes", json!([])).has("/errors", json!([]));
    doctor(&w).ok().says("opencode (OpenCode): guarded").never_says("Codex");
    assert!(!w.exists("~/.codex") && !w.exists("~/.openclaw"));

    w.put("~/.config/opencode/plugins/hookgate.js", "");
    w.put("~/.copilot/settings.json", r#"{"disableAllHooks": true}"#);
    w.put(OPENCLAW, "{plugins: {deny: ['hookgate']}}");
    doctor(&w).exits(1).says("hookgate install opencode").says("disableAllHooks").says("plugins.deny");
    for agent in ["opencode", "copilot"] {
        w.bare(["uninstall", agent]).run().ok();
    }
    assert!(w.names("~/.config/opencode/plugins").is_empty() && w.names("~/.copilot/hooks").is_empty());
    assert!(!w.exists("~/.local/share/hookgate/opencode"));
}
