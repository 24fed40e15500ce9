//! Full disks, mounts, missing permissions and the host policy, each in a private mount namespace.

use hookgate_tests::*;

/// A client whose target-side process runs after `prelude`, as root of its own namespace but bound by file modes.
/// `None` where the kernel gives no such namespace.
pub(crate) fn rpc_after(w: &World, prelude: &str) -> Option<Rpc> {
    if Call::new("unshare").args(["-Urm", "true"]).run().status != 0 {
        eprintln!("skipped: this kernel gives no user namespaces");
        return None;
    }
    let program = binary(if w.is_remote() { "hookgate-helper" } else { "hookgate" });
    let inner =
        format!("set -e; cd {}\n{prelude}\nexec setpriv --bounding-set=-all {} \"$@\"", w.abs("."), program.display());
    w.script("~/inner", &inner);
    w.script("~/wrapper", &format!("exec unshare -Urm {} \"$@\"", w.abs("~/inner")));
    if w.is_remote() {
        let enrolment = format!("version = 1\n[hosts.box]\nhelper = '{}'\n", w.abs("~/wrapper"));
        w.controller.put("~/.config/hookgate/hosts.toml", enrolment);
        return Some(w.rpc());
    }
    let mut rpc = Rpc::start(w.on_controller(w.path("~/wrapper")).arg("rpc"));
    rpc.context = json!({"cwd": w.place("."), "project": w.place(".")});
    Some(rpc)
}

#[track_caller]
fn assert_fails(rpc: &mut Rpc, event: Value, effect: &str, words: &str) {
    let error = rpc.judge(event, "commit").unwrap_err();
    assert!(error["data"]["effect"] == effect && error["message"].as_str().unwrap().contains(words), "{error}");
}

fn outcome(rpc: &mut Rpc, event: Value) -> Value {
    rpc.judge(event, "commit").unwrap()["outcome"].take()
}

both!(a_full_disk_leaves_the_old_file_whole, |w| {
    w.repo(&[]);
    w.put("tree/big", "x".repeat(200_000));
    let prelude = "mkdir -p small; mount -t tmpfs -o size=64k none small; cd small; echo old > a; echo old > b; ln b c";
    let Some(mut rpc) = rpc_after(w, prelude) else { return };
    let big = "x".repeat(200_000);
    for event in [
        json!({"op": "write", "path": "small/a", "content": big}),
        json!({"op": "write", "path": "small/b", "content": big}),
        json!({"op": "write", "path": "small/new/file", "content": big}),
        json!({"op": "edit", "path": "small/a", "edits": [{"old": "old", "new": big}]}),
        json!({"op": "copy", "from": "tree", "to": "small/tree"}),
        json!({"op": "move", "from": "tree/big", "to": "small/a"}),
        json!({"op": "batch", "events": [{"op": "delete", "path": "tree"}, {"op": "write", "path": "small/a", "content": big}]}),
    ] {
        assert_fails(&mut rpc, event, "not-applied", "the disk is full");
    }
    assert!(w.exists("tree/big"));
    let listed = outcome(&mut rpc, json!({"op": "grep", "path": "small", "pattern": "^old$"}));
    assert_eq!(listed["matches"].as_array().unwrap().len(), 3);
    assert_eq!(outcome(&mut rpc, json!({"op": "list", "path": "small"}))["entries"].as_array().unwrap().len(), 3);
    assert_eq!(outcome(&mut rpc, json!({"op": "write", "path": "small/a", "content": "fits"}))["effect"], "applied");
});

both!(a_removal_stays_on_its_filesystem_and_reports_what_it_did, |w| {
    w.repo(&[]);
    w.sh("mkdir -p build/mounted stuck/locked frozen/inside ../tmp/job/shut; touch stuck/locked/a frozen/inside/a
          for name in a b c d e f g h i j k l m n o p; do touch stuck/$name; done; chmod 555 stuck/locked frozen; chmod 0 ../tmp/job/shut");
    let Some(mut rpc) = rpc_after(w, "mount -t tmpfs none build/mounted; echo x > build/mounted/kept") else { return };
    let delete = |path| json!({"op": "delete", "path": path});
    assert_fails(&mut rpc, delete("build/mounted"), "not-applied", "mount point");
    assert_fails(&mut rpc, delete("build"), "not-applied", "another filesystem");
    assert_eq!(outcome(&mut rpc, json!({"op": "read", "path": "build/mounted/kept"}))["content"], "x\n");
    assert_fails(&mut rpc, delete("frozen/inside"), "not-applied", "Permission denied");
    assert!(w.exists("frozen/inside/a"));
    let error = rpc.judge(delete("stuck"), "commit").unwrap_err();
    assert_eq!(error["data"]["effect"], if w.names("stuck").len() < 17 { "unknown" } else { "not-applied" });
    assert_eq!(outcome(&mut rpc, delete("../tmp/job"))["effect"], "applied");
});

both!(permissions_are_respected_and_worked_round_only_where_an_editor_would, |w| {
    w.sh("mkdir closed shut; for file in closed/a fixed hidden real mounted shut/a; do echo old > $file; done
          chmod 555 closed; chmod 444 fixed; chmod 0 hidden shut");
    let Some(mut rpc) = rpc_after(w, "mount --bind real mounted") else { return };
    let write = |path| json!({"op": "write", "path": path, "content": "new"});
    assert_fails(&mut rpc, write("fixed"), "not-applied", "Permission denied");
    assert_fails(&mut rpc, write("closed/new"), "not-applied", "Permission denied");
    assert_fails(&mut rpc, json!({"op": "read", "path": "hidden"}), "not-applied", "Permission denied");
    assert_eq!(outcome(&mut rpc, json!({"op": "grep", "path": ".", "pattern": "old"}))["skipped"], 2);
    outcome(&mut rpc, write("closed/a"));
    outcome(&mut rpc, write("mounted"));
    assert_eq!(["fixed", "closed/a", "real"].map(|path| w.text(path)), ["old\n", "new", "new"]);
    assert_eq!(w.names("."), ["closed", "fixed", "hidden", "mounted", "real", "shut"]);
});

both!(what_cannot_be_read_is_never_taken_for_absent, |w| {
    w.repo(&["src/a"]);
    w.account_policy("");
    let Some(mut rpc) = rpc_after(w, "") else { return };
    for (unreadable, rule) in
        [(".git/index", "delete.git-failed"), (".git", "delete.git-failed"), ("~/.config/hookgate", "settings.broken")]
    {
        let mode = w.mode(unreadable);
        w.chmod(unreadable, 0);
        let verdict = rpc.judge(json!({"op": "delete", "path": "src"}), "stop");
        w.chmod(unreadable, mode);
        // Locally that folder also holds the enrolled hosts, so the call may fail before any verdict.
        assert!(
            verdict.as_ref().map_or(!w.is_remote() && rule == "settings.broken", |verdict| verdict["rule"] == rule),
            "{unreadable}: {verdict:?}"
        );
    }
});

both!(the_host_policy_is_a_floor_under_every_other_layer, |w| {
    w.repo(&["a", "frozen"]);
    let hook = |id| format!("[[hook]]\nid = '{id}'\nevent = 'before-edit'\nrun = 'echo {id} >> ~/order'\n");
    let host_policy = format!(
        "[files.access.internal.unprotected]\nwrite = 'ask'\n[files.access.external.protected]\nread = 'allow'
         [[rule]]\nid = 'frozen'\npath = 'frozen'\ndecision = 'deny'
         [[hook]]\nid = 'broken'\nevent = 'before-delete'\nrun = 'false'\non_error = 'allow'\n{}",
        hook("host")
    );
    w.put("~/etc/hookgate/policy.toml", host_policy);
    w.chmod("~/etc/hookgate/policy.toml", 0o644);
    w.account_policy(&format!(
        "[[rule]]\nid = 'frozen'\npath = '**'\non = ['write', 'edit']\ndecision = 'allow'\n{}",
        hook("account")
    ));
    w.project_policy(&hook("project"));
    w.trust();
    let Some(mut rpc) = rpc_after(w, "mount --bind ../etc /etc") else { return };
    rpc.context["access"] = json!({"internal": {"unprotected": {"write": "allow"}}});
    let mut decide = |event| {
        let verdict = rpc.judge(event, "stop").unwrap();
        format!("{} {}", verdict["decision"].as_str().unwrap(), verdict["source"].as_str().unwrap())
    };
    let write = |path| json!({"op": "write", "path": path, "content": "x"});
    assert_eq!(decide(write("a")), "ask /etc/hookgate/policy.toml");
    assert_eq!(w.text("~/order"), "host\naccount\nproject\n");
    assert_eq!(decide(write("frozen")), "deny /etc/hookgate/policy.toml");
    assert_eq!(decide(json!({"op": "delete", "path": "a"})), "deny /etc/hookgate/policy.toml");
    assert_eq!(decide(json!({"op": "read", "path": "../.ssh/id_rsa"})), "deny preset balanced");
    assert!(decide(json!({"op": "read", "path": "a"})).starts_with("allow"));
    w.chmod("~/etc/hookgate/policy.toml", 0o666);
    assert_eq!(decide(json!({"op": "read", "path": "a"})), "deny /etc/hookgate/policy.toml");
});
