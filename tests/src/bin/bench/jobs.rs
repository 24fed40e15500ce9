//! What jobs cost.

use std::time::Duration;

use hookgate_tests::*;

use crate::measure::*;

pub fn calls(w: &mut World) {
    let _relay = Relay::start(w, "far", Duration::from_millis(20));
    let (cwd, mut rpc) = (format!("ssh://far{}", w.abs(".")), Pipe::to(&w.bare(["rpc"])));
    let mut floor = echo(w, "far", 200);
    let start = |command: &str| judge(&cwd, json!({"op": "exec", "command": command, "background": true}), "commit");
    let mut started = |command: &str| {
        rpc.ask(&start(command), "applied");
        serde_json::from_str::<Value>(&rpc.answer).unwrap()["result"]["outcome"]["job"].clone()
    };
    let (running, ended) = (started("cat"), started("seq 100"));
    let query = |mut fields: Value| {
        fields["context"] = json!({"cwd": cwd});
        request("query", fields)
    };
    let stop = judge(&cwd, json!({"op": "job-stop", "job": running}), "commit");
    for (work, line, expected) in [
        ("list", query(json!({"topic": "jobs"})), "running"),
        ("output", query(json!({"topic": "job", "id": ended})), "100"),
        ("wait", query(json!({"topic": "job", "id": ended, "wait": true, "bytes": 0})), "exited"),
        ("input", judge(&cwd, json!({"op": "job-input", "job": running, "input": "line\n"}), "commit"), "applied"),
        ("stop", stop, "applied"),
        ("start", start("true"), "applied"),
    ] {
        let times = compare(40, || rpc.ask(&line, expected), &mut floor);
        row(&format!("`job {work}`, 20 ms away"), times, "echo", Target::AtMost(1.3));
    }
}

pub fn flood(w: &mut World) {
    let command = "echo $PPID > watcher; until [ -e go ]; do sleep 0.01; done; head -c 1G /dev/zero; touch done; read";
    let id = w.run(["job", "start", command]).ok().text();
    let peak = std::thread::scope(|scope| {
        let follower = scope.spawn(|| peak_memory(&w.hookgate(["job", "output", id.trim(), "--follow"])));
        std::thread::sleep(Duration::from_millis(200));
        w.put("go", "");
        eventually("the job has printed it all", || w.exists("done"));
        let watcher = memory(w.text("watcher").trim().parse().unwrap(), "VmHWM");
        w.run(["job", "stop", id.trim()]).ok();
        follower.join().unwrap().max(watcher)
    });
    let others = w.keepers().into_iter().chain(w.helpers()).map(|pid| memory(pid, "VmHWM"));
    memory_row("largest process while a job prints 1 GiB and is followed", others.fold(peak, u64::max), 32.0);
}
