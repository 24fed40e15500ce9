//! The output of an agent's own tool.

use hookgate_tests::*;

use super::hosts::two_hosts;
use super::{PASSWORD, TOKEN, assert_masked, mark_in, plant};
use crate::agent_events::{held_id, shell, tool};

fn project() -> World {
    let w = World::local();
    w.repo(&["README.md"]);
    plant(&w);
    w
}

fn event(w: &World, agent: &str, name: &str, command: &str) -> Value {
    let tool = if agent == "gemini" { "run_shell_command" } else { "Bash" };
    json!({
        "hook_event_name": name, "session_id": "s", "cwd": w.controller.abs("."),
        "tool_name": tool, "tool_input": {"command": command},
    })
}

/// What the hook prints after a command that gave `output`.
fn after(w: &World, agent: &str, command: &str, output: &str) -> Output {
    let mut event = event(w, agent, if agent == "gemini" { "AfterTool" } else { "PostToolUse" }, command);
    event["tool_response"] = match agent {
        "claude" => json!({"stdout": output, "stderr": "", "interrupted": false}),
        "gemini" => json!({"llmContent": output, "returnDisplay": output}),
        _ => output.into(),
    };
    w.bare(["hook", agent]).stdin(event.to_string()).run().ok()
}

#[test]
fn each_agent_gets_its_own_form_and_silence_without_a_secret() {
    let w = project();
    let output = format!("using {TOKEN}\n");
    let reply = after(&w, "claude", "make", &output).has("/hookSpecificOutput/updatedToolOutput/interrupted", false);
    assert_masked(reply.json()["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap(), "API_TOKEN in .env");
    assert_masked(&after(&w, "codex", "make", &output).has("/decision", "block").text(), "API_TOKEN in .env");
    assert_masked(&after(&w, "gemini", "make", &output).has("/decision", "deny").text(), "API_TOKEN in .env");
    for agent in ["claude", "codex", "gemini"] {
        after(&w, agent, "make", "port 3000 in production at 3f786850e387550fdab836ed7e6dc881de23001b").prints("");
    }
}

#[test]
fn a_secret_in_output_that_cannot_be_replaced_is_reported() {
    let w = project();
    let mut failed = event(&w, "claude", "PostToolUseFailure", "make");
    failed["error"] = format!("Exit code 2\nusing {TOKEN}").into();
    let reply = w.bare(["hook", "claude"]).stdin(failed.to_string()).run().ok().never_says(TOKEN).json();
    assert!(reply["systemMessage"].as_str().unwrap().contains("API_TOKEN in .env"), "{reply}");
}

#[test]
fn secrets_are_looked_for_beside_what_an_agents_own_search_reads() {
    let w = project();
    w.put("~/other/.env", "DB_PASS=staple-gun-orange\n");
    let mut search = event(&w, "claude", "PostToolUse", "");
    (search["tool_name"], search["tool_input"]) = ("Grep".into(), json!({"pattern": "DB", "path": "../other"}));
    search["tool_response"] = json!({"mode": "content", "content": ".env:DB_PASS=staple-gun-orange"});
    assert_masked(&w.bare(["hook", "claude"]).stdin(search.to_string()).run().ok().text(), "DB_PASS in ~/other/.env");
}

#[test]
fn every_text_of_a_structured_result_is_masked() {
    let w = project();
    let mut event = event(&w, "claude", "PostToolUse", "");
    event["tool_name"] = "mcp__cloud__describe".into();
    let setting = json!({"Name": "DB_PASSWORD", "Value": "EXAMPLE3Fg6Hj9Kl2Mn"});
    event["tool_response"] = json!([{TOKEN: "a"}, {"type": TOKEN}, {"type": "image", "caption": TOKEN}, setting]);
    w.bare(["hook", "claude"]).stdin(event.to_string()).run().ok().says("updatedToolOutput").never_says("EXAMPLE");
}

#[test]
fn only_the_call_that_was_approved_shows_the_real_values() {
    let w = project();
    let (output, before) = (w.text(".env"), || w.bare(["hook", "codex"]).stdin(event(&w, "codex", "PreToolUse", "cat .env").to_string()).run());
    let id = held_id(&before().text()).unwrap();
    assert_masked(&after(&w, "codex", "cat .env", &output).text(), "API_TOKEN in .env");
    w.bare(["approve", &id]).answer("y").ok();
    before().prints("");
    after(&w, "codex", "cat .env", &output).prints("");
    assert_masked(&after(&w, "codex", "cat .env", &output).text(), "API_TOKEN in .env");
}

#[test]
fn where_output_may_get_past_the_hook_printing_a_secret_asks() {
    let w = project();
    let command = "source .env && echo $API_TOKEN";
    shell(&w, "claude", command).asks("would print the secret API_TOKEN");
    shell(&w, "bharatcode", command).asks("would print the secret API_TOKEN");
    shell(&w, "codex", command).passes();
    tool(&w, "bharatcode", "grep", json!({"pattern": "TOKEN", "path": "."})).asks("API_TOKEN");
    tool(&w, "bharatcode", "grep", json!({"pattern": "PORT", "path": "."})).passes();
    tool(&w, "claude", "Grep", json!({"pattern": "TOKEN", "path": "."})).passes();
}

#[test]
fn an_agents_own_tools_cannot_write_a_mark() {
    let w = project();
    let shown = w.run(["--mask", "read", "config.txt"]).text();
    tool(&w, "claude", "Write", json!({"file_path": "config.txt", "content": shown})).denies("real value's place");
    tool(&w, "claude", "NotebookEdit", json!({"notebook_path": "a.ipynb", "new_source": shown})).denies("real value's place");
    let patch = format!("*** Begin Patch\n*** Update File: config.txt\n@@\n-port 3000\n+port 1\n login {}\n*** End Patch", mark_in(&shown));
    tool(&w, "codex", "apply_patch", json!({"command": patch})).denies("real value's place");
    tool(&w, "claude", "mcp__files__save", json!({"text": shown})).denies("real value's place");
    tool(&w, "claude", "TodoWrite", json!({"todos": [shown]})).passes();
}

#[test]
fn the_host_that_ssh_reached_masks_for_itself_or_the_output_is_withheld() {
    let w = two_hosts();
    let output = format!("staple-gun-orange {PASSWORD}");
    let reply = after(&w, "codex", "ssh box 'cat proj/config.txt'", &output).text();
    assert_masked(&reply, "LOCAL_SECRET in .env");
    assert_masked(&reply, "DATABASE_URL in .env");
    after(&w, "codex", "ssh stranger uptime", "up 3 days").prints("");

    w.bare(["host", "disconnect"]).run().ok();
    let unreachable = w.root.join("closed");
    std::fs::write(&unreachable, "Host box\n  ProxyCommand false\n").unwrap();
    let mut event = event(&w, "codex", "PostToolUse", "ssh box 'cat proj/config.txt'");
    event["tool_response"] = output.into();
    let hook = w.bare(["hook", "codex"]).env("HOOKGATE_SSH_CONFIG", unreachable);
    hook.stdin(event.to_string()).run().ok().says("withheld").never_says(PASSWORD);
}
