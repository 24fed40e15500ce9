//! No command loses its output and reports success.

use std::process::Stdio;

use hookgate_tests::*;

/// Runs the call with each kind of stdout that takes nothing.
#[track_caller]
fn fails_to_print(call: &Call, input: &str, status: i32) {
    let (_, closed_pipe) = std::io::pipe().unwrap();
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let read_only = std::fs::File::open("/dev/null").unwrap();
    for stdout in [Stdio::from(full), read_only.into(), closed_pipe.into()] {
        let (stdin, mut feed) = std::io::pipe().unwrap();
        std::io::Write::write_all(&mut feed, input.as_bytes()).unwrap();
        drop(feed);
        let mut command = call.command();
        let output = command.stdin(stdin).stdout(stdout).output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr).matches("cannot write the output").count();
        assert_eq!((output.status.code(), complaints), (Some(status), 1), "{command:?}: {output:?}");
    }
}

both!(an_operation_fails_and_says_why, |w| {
    w.repo(&["small"]);
    w.put("large", vec![b'x'; 4 << 20]);
    let plain = ["read small", "read large", "list .", "grep sample .", "check read small", "log", "policy show"];
    for line in plain.into_iter().chain(["--json read small", "--json log"]) {
        w.run(line.split(' ')).ok();
        fails_to_print(&w.hookgate(line.split(' ')), "", 1);
    }
    for command in ["cat small", "cat large"] {
        fails_to_print(&w.hookgate(["exec", command]), "", 255);
    }
    for command in ["true", "exit 3"] {
        fails_to_print(&w.hookgate(["--json", "exec", command]), "", 255);
    }
    let redirected = ["-c", r#""$0" -C "$1" exec 'echo lost >&2' 2>/dev/full"#];
    w.on_controller("sh").args(redirected).arg(binary("hookgate")).arg(w.place(".")).run().exits(255);
});

#[test]
fn so_does_every_other_command() {
    let w = World::local();
    for line in ["man", "completions bash", "host list", "approve", "policy schema", "install pi --dry-run"] {
        fails_to_print(&w.bare(line.split(' ')), "", 1);
    }
    w.on_controller("sh").args(["-c", r#""$0" --help >/dev/full"#]).arg(binary("hookgate")).run().exits(1);
    fails_to_print(&w.bare(["hook", "claude"]), "{", 2);
    fails_to_print(&w.bare(["rpc"]), "{\n", 1);
    fails_to_print(&w.bare(["mcp"]), "{\n", 1);
}
