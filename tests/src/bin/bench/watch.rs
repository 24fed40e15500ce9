//! Real work, watched against unwatched. Each piece must also give the same result both ways.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use hookgate_tests::*;

use crate::measure::*;

const PYTHON_TESTS: &str = "\
import os, pathlib, shutil, sqlite3, tempfile, unittest
class Files(unittest.TestCase): pass
def case(self):
    with tempfile.TemporaryDirectory() as top:
        pathlib.Path(top, 'a').write_text(str(sum(range(100_000))))
        shutil.copy(os.path.join(top, 'a'), 'result')
        with sqlite3.connect(os.path.join(top, 'db')) as db:
            db.executescript('pragma synchronous = off; create table t (a); insert into t values (1)')
        self.assertEqual(pathlib.Path('result').read_text(), '4999950000')
for number in range(300): setattr(Files, f'test_{number}', case)
";

/// What is timed, what makes ready for it, and what prints its result.
struct Piece<'a> {
    name: &'a str,
    before: &'a str,
    work: &'a str,
    result: &'a str,
    most: Option<f64>,
}

fn starting(w: &World) {
    let [watched, unwatched] = [true, false].map(|watches| {
        let project = w.controller.abs(format!("~/{watches}"));
        w.controller
            .put(format!("{project}/.hookgate/policy.toml"), format!("version = 1\ncommands.watch = {watches}"));
        let (mut rpc, line) =
            (Pipe::to(&w.bare(["rpc"])), judge(&project, json!({"op": "exec", "command": "true"}), "commit"));
        move || rpc.ask(&line, "\"status\":0")
    });
    let (with, without) = compare(200, watched, unwatched);
    limit_row(
        "time added to the start of a command by the watch",
        with.saturating_sub(without).as_secs_f64() * 1e3,
        "ms",
        3.0,
    );
}

pub fn real_work(w: &mut World) {
    starting(w);
    let (home, source) = (&w.controller, repository("").display().to_string());
    home.put("test_files.py", PYTHON_TESTS);
    home.sh(&format!(
        "cp {source}/tests/node/package*.json .; git clone -q --no-local {source} ~/origin; echo target >> .gitignore"
    ));
    let shell = |script: &str| {
        let of_user = ["HOME", "CARGO_HOME", "RUSTUP_HOME"].map(|name| std::env::var(name).unwrap_or_default());
        let or_default =
            |value: &str, name: &str| if value.is_empty() { format!("{}/{name}", of_user[0]) } else { value.into() };
        let call = w.on_controller("bash").args(["-ec", script]).env("npm_config_cache", or_default("", ".npm"));
        call.env("CARGO_HOME", or_default(&of_user[1], ".cargo")).env("RUSTUP_HOME", or_default(&of_user[2], ".rustup"))
    };
    let piece = |name, before, work, result, most| Piece { name, before, work, result, most };
    let files = "mkdir ~/many; cd ~/many; mkdir $(seq 100); for n in $(seq 10000); do echo $n $RANDOM$RANDOM > $((n % 100 + 1))/$n; done; sync";
    for Piece { name, before, work, result, most } in [
        piece(
            "`cargo build` of one crate and its dependencies",
            "cd ~/origin; rm -rf target",
            "cd ~/origin; cargo build -q --offline -p hookgate-config",
            "cd ~/origin; ls target/debug/*.rlib",
            Some(1.15),
        ),
        piece("300 Python tests that use files", "true", "/usr/bin/python3 -m unittest -q", "cat result", Some(1.15)),
        piece(
            "`grep -r`",
            "true",
            "grep -rc fn ~/origin/target > /tmp/found-$PPID; rm /tmp/found-$PPID",
            "true",
            Some(1.15),
        ),
        piece(
            "`git clone`",
            "rm -rf ~/clone",
            "git clone -q --no-local ~/origin ~/clone",
            "cd ~/clone; git fsck; git status -s; git ls-files",
            Some(1.5),
        ),
        piece("`git gc`", "true", "git -C ~/clone gc -q --prune=now", "cd ~/clone; git fsck; git count-objects", None),
        piece(
            "`npm ci`",
            "rm -rf node_modules; sync",
            "npm ci --offline --ignore-scripts --no-audit --no-fund",
            "find node_modules -printf '%p %m %s\\n' -type f | grep -v ' 755 ' | sort",
            Some(1.5),
        ),
        piece("`rm -rf` of 10,000 files, all kept", files, "rm -rf ~/many", "ls ~", Some(3.5)),
    ] {
        let results = RefCell::new(BTreeSet::new());
        let run = |call: Call| -> Duration {
            shell(&format!("rm -rf ~/.local/state/hookgate/undo-store; {before}")).run().ok();
            let took = process(call.command(), "", 0);
            results.borrow_mut().insert(shell(result).run().ok().text());
            took
        };
        let rounds = if name.contains("cargo") || name.contains("npm") { 1 } else { 5 };
        let times =
            compare(rounds, || run(shell(work).under(binary("hookgate"), &["watch", "--"])), || run(shell(work)));
        assert_eq!(results.borrow().len(), 1, "{name} gives another result under the watch");
        row(&format!("{name}, watched"), times, "unwatched", most.map_or(Target::None, Target::AtMost));
    }
}
