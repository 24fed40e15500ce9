//! Many files, events, hosts and records.

use std::cell::RefCell;
use std::io::Write;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use hookgate_tests::*;

use crate::agents::claude_event;
use crate::measure::*;

/// A repository whose index and commit hold 100,000 files. Only those in `d7` are checked out.
fn make_large(home: &Home, directory: &str) {
    home.sh(&format!(
        "mkdir -p {directory} && cd {directory} && git init -q && blob=$(echo x | git hash-object -w --stdin)
        awk -v blob=$blob 'BEGIN {{ for (n = 0; n < 100000; n++) printf \"100644 %s\\td%d/part%d/file%d.c\\n\", blob, n % 2000, n % 7, n }}' |
            git update-index --add --index-info
        git commit -qm Large && git checkout -q -- d7 && mkdir build && echo x >build/out"
    ));
}

pub fn large_repository(w: &mut World) {
    make_large(w, "~/large");
    w.sh("mkdir ~/tiny && cd ~/tiny && cp -r ../large/d7 ../large/build . && git init -q && git add d7 && git commit -qm Tiny");
    // What was written a moment ago is not cached yet.
    std::thread::sleep(Duration::from_secs(1));
    let rpc = RefCell::new(Pipe::to(&w.bare(["rpc"])));
    for (path, decision) in [("build", "\"allow\""), ("d7", "\"ask\"")] {
        let [large, tiny] =
            ["~/large", "~/tiny"].map(|cwd| judge(&w.uri(cwd), json!({"op": "delete", "path": path}), "stop"));
        let times = compare(1000, || rpc.borrow_mut().ask(&large, decision), || rpc.borrow_mut().ask(&tiny, decision));
        row(
            &format!("warm verdict among 100,000 files, `delete {path}`"),
            times,
            "a tiny repository",
            Target::AtMost(1.5),
        );
    }

    w.controller.remove(".");
    w.controller.mkdir(".");
    make_large(&w.controller, ".");
    let (hook, git) = (w.bare(["hook", "claude"]), w.on_controller("git").arg("ls-files"));
    for (command, answer) in [("rm -rf build", ""), ("rm -rf d7", "tracked")] {
        let event = claude_event(w, command);
        hook.clone().stdin(&event).run().ok().says(answer);
        let times = compare(20, || process(hook.command(), &event, 0), || process(git.command(), "", 0));
        row(&format!("whole `hook claude` process there, `{command}`"), times, "`git ls-files`", Target::AtMost(1.0));
    }
}

pub fn memory_over_time(w: &mut World) {
    let mut rpc = Pipe::to(&w.bare(["rpc"]));
    let pids = [rpc.child.id(), w.keepers()[0], w.helpers()[0]];
    let mut resident_after = |events: std::ops::Range<usize>| {
        for number in events {
            let (event, then) = match number % 3 {
                0 => (json!({"op": "read", "path": "small"}), "commit"),
                1 => (json!({"op": "exec", "command": format!("rm -rf build/{number}")}), "stop"),
                _ => (json!({"op": "delete", "path": "src"}), "plan"),
            };
            rpc.ask(&judge(&w.uri("."), event, then), "decision");
        }
        pids.map(|pid| memory(pid, "VmRSS")).iter().sum::<u64>()
    };
    let (early, late) = (resident_after(0..10_000), resident_after(10_000..110_000));
    memory_row("growth of `rpc`, keeper and helper over 100,000 events", late.saturating_sub(early), 2.0);
}

pub fn fleet(w: &mut World) {
    for server in 1..4 {
        w.add_host(&format!("server{server}"), SshdBuilder::default());
    }
    let names: Vec<String> = (0..100).map(|number| format!("web{number}")).collect();
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = w.hosts.iter().map(|host| host.port).cycle();
    let mut config: String =
        names.iter().zip(ports).map(|(name, port)| format!("Host {name}\nPort {port}\n")).collect();
    config += &format!("Host dead\nPort {}\nConnectTimeout 30\n", dead.local_addr().unwrap().port());
    config += &std::fs::read_to_string(w.ssh_config()).unwrap().replace("Host box", "Host box dead web*");
    std::fs::write(w.ssh_config(), config).unwrap();

    let (doctor, xargs) =
        (w.bare(["doctor"]).args(&names), w.on_controller("xargs").args(["-P16", "-I@", "ssh", "-F"]));
    let xargs = |options: &[&str]| xargs.clone().arg(w.ssh_config()).args(options).args(["@", "true"]).command();
    let disconnect = || drop(w.bare(["host", "disconnect"]).run().ok());
    let ours = || {
        disconnect();
        process(doctor.command(), "", 0)
    };
    let times = compare(3, ours, || process(xargs(&[]), &names.join("\n"), 0));
    row("`doctor`, 100 hosts, none connected", times, "`xargs -P16 ssh true`", Target::AtMost(1.0));
    let alike = compare(3, ours, || process(xargs(&["-oKexAlgorithms=curve25519-sha256"]), &names.join("\n"), 0));
    row("the same", alike, "that with the same key exchange", Target::None);
    disconnect();
    memory_row("its peak, with the keeper's", peak_memory(&doctor) + memory(w.keepers()[0], "VmHWM"), 150.0);

    disconnect();
    let (began, mut with_dead) = (Instant::now(), w.bare(["doctor", "dead"]).args(&names).spawn());
    assert!(names.iter().all(|_| with_dead.line().contains(" ok ")));
    row("the same 100 answers beside a dead host", (began.elapsed(), times.0), "without it", Target::AtMost(1.5));
}

pub fn long_log(w: &mut World) {
    let path = w.path("~/.local/state/hookgate/audit.jsonl");
    let record = format!("{}\n", std::fs::read_to_string(&path).unwrap().lines().next().unwrap());
    let peak_with = |records: usize| {
        let mut file = std::io::BufWriter::new(std::fs::File::create(&path).unwrap());
        (0..records).for_each(|_| file.write_all(record.as_bytes()).unwrap());
        drop(file);
        let own = peak_memory(&w.bare(["log", "box"]));
        w.keepers().into_iter().chain(w.helpers()).map(|pid| memory(pid, "VmHWM")).fold(own, u64::max)
    };
    let (few, many) = (peak_with(100_000), peak_with(1_000_000));
    memory_row("largest process, `log` of 100,000 records", few, 32.0);
    memory_row("the same, 1,000,000 records", many, 32.0);
}
