//! Enforced hosts: each way round the operator's policy fails, and its allowed twin works.

mod actions;
mod allow_lists;
mod approvals;
mod audit;
mod chain;
mod confine;
mod examples;
mod host;
mod jobs;
mod network;
mod rollout;
mod transfers;

use hookgate_tests::*;
use host::enforced;

const NOT_RUN: i32 = 125;

const KEEP_DOCS: &str = r#"version = 1
project = "{project}"
[[rule]]
id = "keep-docs"
path = "{project}/docs/**"
on = ["write", "edit", "delete"]
decision = "deny"
"#;

#[test]
fn a_controller_and_plain_ssh_both_go_through_the_gate() {
    enforced(KEEP_DOCS, |w| {
        w.json(["edit", "README.md", "--old", "sample", "--new", "edited"]).applied();
        w.json(["delete", "docs/faq.md"]).denies().rule("keep-docs").has("/source", w.policy_file().to_str());
        assert!(!w.exists("~/.cache"), "nothing is uploaded");

        w.ssh("cat proj/README.md; echo note >&2; exit 7").exits(7).prints("edited\n").says("note");
        w.plain_ssh(["box", "cat > proj/piped.txt"]).stdin("piped").run().ok();
        w.ssh("rm proj/docs/faq.md").exits(NOT_RUN).says("keep-docs");
        w.ssh("rm -r proj/src").exits(NOT_RUN).says("cannot ask");
        w.ssh("rm -r proj/build").ok();
        assert!(w.exists("docs/faq.md") && w.exists("src") && !w.exists("build") && w.text("piped.txt") == "piped");
        if is_root() {
            w.ssh("id -un").ok().prints("deploy\n");
        }
    });
}

#[test]
fn nothing_below_the_host_layer_loosens_it() {
    enforced(KEEP_DOCS, |w| {
        let loose = "[[rule]]\nid = 'keep-docs'\npath = '**'\ndecision = 'allow'";
        w.account_policy(loose);
        w.project_policy(loose);
        w.hand_over();
        w.json(["delete", "docs"]).denies().rule("keep-docs");
        w.ssh("HOOKGATE_HOST_POLICY=/dev/null rm proj/docs/faq.md").exits(NOT_RUN);

        let mut client = w.raw_client();
        let allow = json!({"write": "allow", "other": "allow"});
        let context = json!({"project": "~/notes", "agent": "pi", "access": {"internal": {"unprotected": allow}}});
        let event = json!({"op": "delete", "path": "~/proj/docs/faq.md"});
        let route = json!({"project": "~/notes", "preset": "balanced"});
        let request = json!({"event": event, "context": context, "route": route, "then": "commit"});
        assert_eq!(client.call("judge", request).unwrap()["rule"], "keep-docs");
        let policy = client.call("query", json!({"topic": "policy", "context": context})).unwrap();
        assert_eq!(policy["project"], w.abs("."), "the project is fixed");
        assert!(w.exists("docs/faq.md"));

        // The account's rule does lift what the operator left open.
        w.json(["delete", "src"]).applied();
    });
}

#[test]
fn a_claimed_approval_counts_only_where_the_operator_says_so() {
    let asks = KEEP_DOCS.replace("deny", "ask");
    enforced(&asks, |w| {
        let (mut client, delete) = (w.raw_client(), json!({"op": "delete", "path": "docs/faq.md"}));
        let refused = client.judge(delete.clone(), "plan").unwrap();
        assert!(refused["decision"] == "deny" && refused["plan"].is_null(), "{refused}");
        client.commit(&json!({"plan": "0123"}), true).unwrap_err();
        // A plan for an agent's own tool acts on nothing.
        let advised = client.judge(json!({"op": "delete", "path": "src"}), "advise").unwrap();
        assert_eq!(client.commit(&advised, true).unwrap()["effect"], "not-applied");

        w.policy(&format!("client_approvals = true\n{asks}"));
        let stale = client.judge(delete.clone(), "plan").unwrap();
        w.ssh("rm proj/docs/faq.md").exits(NOT_RUN);
        w.policy(&asks);
        client.commit(&stale, true).unwrap_err();
        assert!(w.exists("docs/faq.md") && w.exists("src"));

        w.policy(&format!("client_approvals = true\n{asks}"));
        w.hookgate(["delete", "docs/faq.md"]).answer("y").ok();
        assert!(!w.exists("docs/faq.md"));
    });
}

#[test]
fn shells_and_file_transfer_servers_are_refused() {
    enforced(KEEP_DOCS, |w| {
        let script = "rm proj/docs/faq.md\n";
        w.plain_ssh(["-T", "box"]).stdin(script).run().exits(NOT_RUN).says("ssh HOST COMMAND");
        let shells = ["sh", "bash -i", "env bash", ". /dev/stdin", "sh /proc/self/fd/0", "tcsh", "fish"];
        for shell in shells {
            w.plain_ssh(["box", shell]).stdin(script).run().exits(NOT_RUN).says("stdin");
        }
        w.plain_ssh(["box", "cat | sh"]).stdin(script).run().exits(NOT_RUN);
        for server in ["true;scp -rt proj", "exec /usr/lib/openssh/sftp-server"] {
            w.ssh(server).exits(NOT_RUN).says("hookgate copy");
        }
        w.ssh("echo scp -t").ok();
        w.ssh("sh -c 'echo inline'").ok().prints("inline\n");

        w.controller.put("new.md", "new");
        let (config, destination) = (w.ssh_config(), "box:proj/docs/faq.md");
        let with_config = |program| w.on_controller(program).arg("-F").arg(&config);
        let rsync = w.on_controller("rsync").args(["-e", &format!("ssh -F {}", config.display())]);
        for transfer in [
            with_config("scp").args(["-O", "new.md", destination]),
            with_config("scp").args(["-Or", destination, "fetched.md"]),
            with_config("sftp").args(["-b", "-", "box"]).stdin("put new.md proj/docs/faq.md\n"),
            rsync.args(["new.md", destination]),
        ] {
            assert_ne!(transfer.run().says("hookgate copy").status, 0);
        }
        with_config("scp").args(["new.md", destination]).run().exits(1).says("Permission denied");
        assert!(w.text("docs/faq.md") == "sample\n" && !w.controller.exists("fetched.md"));
        assert!(w.records().iter().any(|record| record["rule"] == "gate.refused"));
        w.bare(["copy", "new.md", &w.uri("new.md")]).run().ok();
        assert_eq!(w.text("new.md"), "new");
    });
}

#[test]
fn login_files_and_hookgates_own_files_cannot_be_changed() {
    enforced(&format!("client_approvals = true\n{KEEP_DOCS}"), |w| {
        w.account_policy("[[rule]]\nid = 'anything'\npath = '**'\ndecision = 'allow'");
        w.symlink("keys", w.path("~/.ssh/authorized_keys"));
        w.hand_over();
        let keys = w.text("~/.ssh/authorized_keys");
        for path in ["~/.ssh/authorized_keys", "keys", "~/.ssh/rc", "~/.bashrc", "~/.config/hookgate/policy.toml"] {
            w.write(w.uri(path), "planted").denies().rule("self.protect");
        }
        w.json(["edit", &w.uri("~/.ssh/authorized_keys"), "--old", "restrict,", "--new", ""]).denies();
        w.json(["move", &w.uri("~/.ssh"), "old-keys"]).denies();
        w.json(["delete", &w.uri(host::AUDIT_LOG)]).denies();
        for command in
            ["echo key >> .ssh/authorized_keys", "sed -i s/restrict,// .ssh/*keys", "cp proj/README.md .profile"]
        {
            w.ssh(command).exits(NOT_RUN).says("login files");
        }
        assert!(w.text("~/.ssh/authorized_keys") == keys && !w.exists("~/.bashrc") && !w.exists("~/.ssh/rc"));
        w.write(w.uri("~/notes/old.txt"), "changed").applied();
    });
}

#[test]
fn a_broken_or_badly_kept_host_policy_denies() {
    enforced(KEEP_DOCS, |w| {
        let is_denied = |advice: &str| {
            w.json(["read", "README.md"]).denies().rule("settings.broken").says(advice);
            w.ssh("touch made").exits(NOT_RUN);
            assert!(!w.exists("~/made"));
        };
        w.policy("version = 1\nreport_only = true\nconfined = true");
        is_denied("policy.toml:3");
        w.policy(KEEP_DOCS);
        w.chmod(w.policy_file(), 0o664);
        is_denied("chmod 644");
        if is_root() {
            w.policy(KEEP_DOCS);
            w.give_away(&w.policy_file());
            is_denied("chown root");
        }
        w.remove(w.policy_file());
        is_denied("is missing");
        w.policy(KEEP_DOCS);
        w.run(["read", "README.md"]).ok().prints("sample\n");
    });
}

#[test]
fn an_allow_list_runs_only_what_it_names() {
    let list = "version = 1\ncommands.default = 'deny'\nrule = [
        { id = 'ls', command = 'ls *', decision = 'allow' }, { id = 'wc', command = 'wc *', decision = 'allow' }]";
    enforced(list, |w| {
        w.account_policy("[[rule]]\nid = 'touch'\ncommand = 'touch *'\ndecision = 'allow'");
        w.script("ls", "touch ~/made");
        w.hand_over();
        w.ssh("ls proj/docs && wc -l proj/README.md").ok().says("faq.md").says("1 proj/README.md");
        for command in [
            "touch made",
            "ls proj; touch made",
            "ls $(touch made)",
            "$(echo touch) made",
            "python3 -c 'open(\"made\", \"w\")'",
            "proj/ls x",
            "PATH=proj:$PATH ls x",
            "LD_PRELOAD=proj/ls ls x",
        ] {
            w.ssh(command).exits(NOT_RUN);
        }
        assert!(!w.exists("~/made"));
    });
}

#[test]
fn host_hooks_fail_closed() {
    let hook =
        "version = 1\n[[hook]]\nid = 'review'\nevent = 'before-exec'\nrun = '{etc}/review'\non_error = 'allow'\n";
    enforced(hook, |w| {
        let review = w.etc.join("review");
        w.ssh("touch made").exits(NOT_RUN).says("review");
        for broken in ["exit 1", "echo not json", r#"echo '{"decision": "ask", "reason": "Sure?"}'"#] {
            w.script(&review, broken);
            w.json(["exec", "touch ../made"]).has("/decision", "deny").rule("hook.review");
        }
        w.script(&review, "sleep 900");
        w.policy(&format!("{hook}timeout = 0.2"));
        w.ssh("touch made").exits(NOT_RUN);
        assert!(!w.exists("~/made"));
        w.script(&review, "true");
        w.policy(hook);
        w.ssh("touch made").ok();
        assert!(w.exists("~/made"));
    });
}

#[test]
fn different_versions_agree_or_say_which_to_upgrade() {
    enforced(KEEP_DOCS, |w| {
        let mut client = w.raw_client();
        let mut hello = |versions: &[u32]| client.call("hello", json!({"versions": versions}));
        let welcome = hello(&[1, 2]).unwrap();
        assert!(welcome["version"] == 1 && welcome["enforced"] == true, "{welcome}");
        assert!(hello(&[2]).unwrap_err()["message"].to_string().contains("upgrade the helper"));
        assert!(hello(&[0]).unwrap_err()["message"].to_string().contains("upgrade the client"));
    });
}

#[test]
fn force_command_serves_as_well_as_a_keys_command() {
    enforced(KEEP_DOCS, |w| {
        let keys = w.text("~/.ssh/authorized_keys");
        let [_, command, key] = keys.split('"').collect::<Vec<_>>()[..] else { panic!("{keys}") };
        w.put("~/.ssh/authorized_keys", key.trim_start());
        let config = w.sshd().dir.join("sshd_config");
        w.put(&config, format!("ForceCommand {command}\n{}", w.text(&config)));
        Call::new("kill").args(["-HUP", &w.sshd().pid().to_string()]).run().ok();
        eventually("sshd has reloaded", || w.sshd().log().matches("Server listening").count() == 2);
        w.json(["delete", "docs"]).denies().rule("keep-docs");
        w.ssh("rm -r proj/docs").exits(NOT_RUN);
        w.json(["delete", "build"]).applied();
        assert!(w.exists("docs"));
    });
}

#[test]
fn what_comes_through_the_gate_is_kept_and_no_client_can_drop_it() {
    enforced(&format!("{KEEP_DOCS}[confine]\nwrite = ['{{project}}']"), |w| {
        w.put("drafts/idea.txt", "an idea");
        w.script("tidy", "rm drafts/idea.txt");
        w.hand_over();
        w.ssh("cd proj && ./tidy").ok().says("removed or emptied 1 file");
        let id = w.json(["changes"]).has("/changes/0/agent", "ssh").json()["changes"][0]["id"].take();
        w.json(["changes", "--forget", id.as_str().unwrap()]).exits(4);
        w.ssh("cat .local/state/hookgate/undo-store/v1/objects/*").exits(NOT_RUN);
        w.json(["undo", "--to", &w.abs("~/outside")]).denies().rule("confine.write");
        w.json(["undo"]).applied();
        assert_eq!(w.text("drafts/idea.txt"), "an idea");

        // The agent's hook and the gate both see this command.
        let call = json!({"session_id": "one", "tool_name": "Bash", "tool_input": {"command": "ssh box 'rm -r proj/drafts'"}});
        w.bare(["hook", "claude"]).stdin(call.to_string()).run().ok().prints("");
        w.ssh("rm -r proj/drafts").ok();
        w.json(["changes"]).has("/changes/0/session", "one").has("/changes/1/op", "undo");
        w.bare(["undo"]).run().ok();
        assert_eq!(w.text("drafts/idea.txt"), "an idea");
    });
}

#[test]
fn a_host_can_have_everything_masked_that_leaves_it() {
    use crate::secrets::{PASSWORD, assert_masked, plant};
    enforced("project = '{project}'\nclient_approvals = true\n[secrets]\nmask = true", |w| {
        plant(w);
        w.account_policy("[secrets]\nmask = false\nexempt = ['*']");
        w.hand_over();
        assert_masked(&w.ssh("cat proj/config.txt").ok().text(), "DATABASE_URL in .env");
        assert_masked(&w.run(["read", "config.txt"]).ok().text(), "DATABASE_URL in .env");
        assert_masked(&w.hookgate(["read", ".env"]).answer("y").ok().text(), "API_TOKEN in .env");
        w.bare(["copy", &w.uri("config.txt"), "taken"]).run().says("lets no secret leave").never_says(PASSWORD);
        w.bare(["copy", &w.uri("README.md"), "readme"]).run().ok();
        assert!(!w.controller.exists("taken") && w.controller.text("readme") == w.text("README.md"));
        w.ssh("git-upload-pack proj").exits(NOT_RUN).says("masks all");

        w.policy("project = '{project}'");
        w.ssh("cat proj/config.txt").ok().says(PASSWORD);
    });
}
