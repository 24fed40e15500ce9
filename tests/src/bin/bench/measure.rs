//! Timing, and the rows of the table.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use hookgate_tests::{Call, Value, World, json, memory};

/// A process that answers each line with a line.
pub struct Pipe {
    pub child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    pub answer: String,
}

impl Pipe {
    pub fn to(call: &Call) -> Self {
        let mut child =
            call.command().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        Self { child, input, output, answer: String::new() }
    }

    pub fn send(&mut self, line: &str) {
        self.input.write_all(line.as_bytes()).unwrap();
    }

    /// The answer must hold `expected`, so that no error is ever timed.
    pub fn ask(&mut self, line: &str, expected: &str) -> Duration {
        self.answer.clear();
        let began = Instant::now();
        self.send(line);
        self.output.read_line(&mut self.answer).unwrap();
        let took = began.elapsed();
        assert!(self.answer.contains(expected), "expected {expected:?} for {line:.200}, got {:.500}", self.answer);
        took
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn request(method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
}

pub fn judge(cwd: &str, event: Value, then: &str) -> String {
    request("judge", json!({"event": event, "context": {"cwd": cwd}, "then": then}))
}

/// The floor: a line of this length through `ssh host cat` and back.
pub fn echo(w: &World, host: &str, length: usize) -> impl FnMut() -> Duration + use<> {
    let (mut pipe, line) = (Pipe::to(&w.plain_ssh([host, "cat"])), "x".repeat(length) + "\n");
    move || pipe.ask(&line, "x")
}

/// Holds a ControlMaster connection open, and gives the options that use it.
pub fn control_master(w: &World) -> (Pipe, [String; 2]) {
    let options = ["-S".into(), w.root.join("master").to_str().unwrap().to_owned()];
    let mut master = Pipe::to(&w.plain_ssh(&options).args(["-M", "box", "cat"]));
    master.ask("x\n", "x");
    (master, options)
}

/// A whole process, from its start to the end of its output.
pub fn process(mut command: Command, input: &str, status: i32) -> Duration {
    let began = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let took = began.elapsed();
    assert_eq!(output.status.code(), Some(status), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    took
}

/// Runs a process to its end, and gives its peak resident memory in KiB.
pub fn peak_memory(call: &Call) -> u64 {
    let mut child = call.command().stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    loop {
        std::thread::sleep(Duration::from_millis(2));
        peak = peak.max(memory(child.id(), "VmHWM"));
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success());
            return peak;
        }
    }
}

/// The medians of `rounds` runs each. The two take turns in short spells, so that noise falls on both alike.
pub fn compare(
    rounds: usize,
    mut ours: impl FnMut() -> Duration,
    mut theirs: impl FnMut() -> Duration,
) -> (Duration, Duration) {
    let (spell, mut times) = (rounds.div_ceil(20), [Vec::new(), Vec::new()]);
    ours();
    theirs();
    while times[0].len() < rounds {
        times[0].extend((0..spell).map(|_| ours()));
        times[1].extend((0..spell).map(|_| theirs()));
    }
    let median = |mut times: Vec<Duration>| *times.select_nth_unstable(rounds / 2).1;
    times.map(median).into()
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}

fn show(time: Duration) -> String {
    let milliseconds = time.as_secs_f64() * 1e3;
    format!("{milliseconds:.*} ms", if milliseconds < 1.0 { 3 } else { usize::from(milliseconds < 100.0) })
}

pub enum Target {
    AtMost(f64),
    TimesAsFast(f64),
    None,
}

pub fn row(work: &str, (ours, theirs): (Duration, Duration), peer: &str, target: Target) {
    let ratio = ours.div_duration_f64(theirs);
    let judged = match target {
        Target::AtMost(most) => format!("{ratio:.2} | at most {most} | {}", verdict(ratio <= most)),
        Target::TimesAsFast(least) => {
            format!("{:.2} times as fast | {least} | {}", 1.0 / ratio, verdict(1.0 / ratio >= least))
        }
        Target::None => format!("{ratio:.2} | |"),
    };
    println!("| {work} | {} | {}, {peer} | {judged} |", show(ours), show(theirs));
}

/// A figure with no target.
pub fn figure_row(work: &str, figure: f64, unit: &str) {
    println!("| {work} | {figure:.2} {unit} | | | | |");
}

/// A figure with a fixed limit.
pub fn limit_row(work: &str, figure: f64, unit: &str, most: f64) {
    println!(
        "| {work} | {} {unit} | | | at most {most} | {} |",
        (figure * 100.0).round() / 100.0,
        verdict(figure <= most)
    );
}

pub fn memory_row(work: &str, kib: u64, most_mib: f64) {
    limit_row(work, (kib as f64 / 102.4).round() / 10.0, "MiB", most_mib);
}
