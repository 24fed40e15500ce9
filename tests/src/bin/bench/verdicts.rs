//! Small calls: near, far, and as whole processes.

use std::cell::RefCell;
use std::time::Duration;

use hookgate_tests::*;

use crate::measure::*;

const DISTANCE: Duration = Duration::from_millis(20);

/// Twenty lines, all of which are reached. `#` stands for a number.
const SCRIPT_PART: &str = r##"build_#() {
    local name=$1 out="build/#"
    echo "Building $name in $(pwd)"
    if [ ! -d "$out" ]; then
        mkdir -p "$out"
    fi
    for file in src/*.py; do
        python3 -m py_compile "$file"
    done
    cp README.md "$out/"
    rm -f "$out/$name.tmp"
}
version=$(git describe --tags | sed 's/^v//')
case "$1" in
    web) build_# "$1" ;;
    *) echo "unknown target" >&2; exit 1 ;;
esac
grep -q ready build/app.js || echo "not ready"
"${CC:-cc}" -c "src/part#.c" -o "build/part#.o"
echo "$version" > "build/#/VERSION"
"##;

/// Grows whenever the process reaps a child, however brief.
fn page_faults_of_children(pid: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').nth(8).unwrap().parse().unwrap()
}

pub fn warm(w: &mut World) {
    let (mut rpc, helper) = (Pipe::to(&w.bare(["rpc"])), w.helpers()[0]);
    let before = page_faults_of_children(helper);
    for (path, decision) in [("build", "\"allow\""), ("src", "\"ask\"")] {
        let line = judge(&w.uri("."), json!({"op": "delete", "path": path}), "stop");
        let times = compare(4000, || rpc.ask(&line, decision), echo(w, "box", line.len()));
        row(&format!("warm remote verdict over `rpc`, `delete {path}`"), times, "echo", Target::None);
    }
    limit_row("processes that those started on the host", (page_faults_of_children(helper) - before).min(1.0), "", 0.0);
    figure_row("helper on disk", binary("hookgate-helper").metadata().unwrap().len() as f64 / 1e6, "MB");
    memory_row("helper, resident when idle", memory(helper, "VmRSS"), 10.0);
}

pub fn commands(w: &mut World) {
    let rpc = RefCell::new(Pipe::to(&w.bare(["rpc"])));
    let exec = |cwd: &str, command: &str, expected: &'static str| {
        let (line, rpc) = (judge(cwd, json!({"op": "exec", "command": command}), "stop"), &rpc);
        move || rpc.borrow_mut().ask(&line, expected)
    };
    let everyday = "cd src && grep -rn TODO . | head -20 && npm test 2>&1 | tail -5 > ../build/test.log";
    let times = compare(4000, exec(&w.uri("."), everyday, "\"allow\""), echo(w, "box", 250));
    row("an everyday command, judged remotely", times, "echo", Target::None);

    let here = w.controller.abs(".");
    let steps =
        |count: usize| (0..count).map(|n| format!("cat src/{n}.txt | sort > build/{n}.out\n")).collect::<String>();
    let times = compare(40, exec(&here, &steps(1000), "\"allow\""), exec(&here, &steps(100), "\"allow\""));
    row("a command of 1,000 steps", times, "100 steps", Target::AtMost(11.0));

    w.controller.script("release.sh", &(0..25).map(|n| SCRIPT_PART.replace('#', &n.to_string())).collect::<String>());
    let (with, without) =
        compare(200, exec(&here, "./release.sh web", "\"allow\""), exec(&here, "make web", "\"allow\""));
    limit_row("what following a script of 500 lines adds", (with - without).as_secs_f64() * 1e3, "ms", 5.0);

    let hostile = ["a|".repeat(10_000) + ")", "$(".repeat(100_000), "${a[".repeat(100_000), "x".repeat(2 << 20)];
    let slowest = hostile.iter().map(|command| exec(&here, command, "")()).max().unwrap();
    limit_row("slowest of four unparseable or oversized commands", slowest.as_secs_f64() * 1e3, "ms", 100.0);
}

pub fn at_a_distance(w: &mut World) {
    let _relay = Relay::start(w, "far", DISTANCE);
    let mut rpc = Pipe::to(&w.bare(["rpc"]));
    let (there, here) = (w.uri(".").replace("//box", "//far"), w.controller.uri("build/small"));
    w.controller.put("build/small", w.bytes("small"));
    for (name, event) in [
        ("read 4 KiB", json!({"op": "read", "path": "small"})),
        ("edit 4 KiB", json!({"op": "edit", "path": "small", "edits": [{"old": "two", "new": "six", "all": true}]})),
        ("write", json!({"op": "write", "path": "small", "content": "new"})),
        ("delete", json!({"op": "delete", "path": "small"})),
        ("exec `true`", json!({"op": "exec", "command": "true"})),
        ("copy 4 KiB there", json!({"op": "copy", "from": here, "to": "small"})),
        ("copy 4 KiB from there", json!({"op": "copy", "from": "small", "to": w.controller.uri("fetched/small")})),
    ] {
        let (line, content) = (judge(&there, event, "commit"), w.controller.bytes("build/small"));
        let operate = || {
            w.put("small", &content);
            let _ = std::fs::remove_file(w.controller.path("fetched/small"));
            rpc.ask(&line, "\"applied\"")
        };
        // Two round trips would show as 2.
        row(&format!("{name}, 20 ms away"), compare(20, operate, echo(w, "far", 250)), "echo", Target::AtMost(1.3));
    }
    first_call(w, "far", ", 20 ms away", Target::AtMost(1.0));
}

fn first_call(w: &World, host: &str, distance: &str, target: Target) {
    let check = w.bare(["-C", &w.uri(".").replace("//box", &format!("//{host}")), "check", "delete", "build"]);
    let cold = w.plain_ssh(["-oKexAlgorithms=curve25519-sha256", host, "true"]);
    let ours = || {
        w.bare(["host", "disconnect"]).run().ok();
        std::thread::sleep(Duration::from_millis(50));
        process(check.command(), "", 0)
    };
    row(
        &format!("first call, helper cached{distance}"),
        compare(20, ours, || process(cold.command(), "", 0)),
        "cold `ssh true`",
        target,
    );
}

pub fn whole_processes(w: &mut World) {
    let (_master, options) = control_master(w);
    let (check, plain) = (w.hookgate(["check", "delete", "build"]), w.plain_ssh(options).args(["box", "true"]));
    let times = compare(200, || process(check.command(), "", 0), || process(plain.command(), "", 0));
    row("whole `check` process, remote and warm", times, "`ssh true` by ControlMaster", Target::AtMost(0.33));
    first_call(w, "box", "", Target::AtMost(0.5));
}
