//! What masking costs.

use hookgate_tests::*;

use crate::measure::*;

const SOURCE_LINE: &str = "    let token = items.iter().map(|item| item.price * item.count).sum::<u64>(); // by key\n";

/// A log whose lines differ, with a known value in one of each ten thousand.
fn log(values: &[String], bytes: usize) -> String {
    let (mut text, mut number) = (String::new(), 0_usize);
    while text.len() < bytes {
        let id = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let user = if number % 10_000 == 0 { &values[number / 10_000 % values.len()] } else { "guest" };
        text += &format!(
            "2026-01-05T10:{:02}:07Z INFO GET /v1/orders/{number} 200 request={id:016x} user={user}\n",
            number % 60
        );
        number += 1;
    }
    text
}

pub fn output(w: &mut World) {
    let values = w.sh("head -c 24000 /dev/urandom | base64 -w 32").text();
    let values: Vec<String> = values.lines().map(String::from).collect();
    let variables: String =
        values.iter().enumerate().map(|(number, value)| format!("TOKEN_{number}={value}\n")).collect();
    for home in [&**w, &w.controller] {
        home.put(".env", &variables);
        home.put("build/log", log(&values, 64 << 20));
        home.put("build/source", SOURCE_LINE.repeat((64 << 20) / SOURCE_LINE.len()));
    }
    let (here, there) = (w.controller.abs("."), w.uri("."));
    let exec =
        |place: &str, options: &[&str], command: &str| w.bare(["-C", place]).args(options).args(["exec", command]);
    assert!(exec(&here, &["--mask"], "head -1 build/log").run().ok().text().contains("hookgate masked TOKEN_0"));
    for (place, way) in [(&there, "over SSH"), (&here, "on this machine")] {
        for (file, what) in [("log", "a log"), ("source", "code full of `token` and `key`")] {
            let [ours, theirs] =
                [&["--mask"][..], &[]].map(|options| exec(place, options, &format!("cat build/{file}")));
            let times = compare(11, || process(ours.command(), "", 0), || process(theirs.command(), "", 0));
            row(&format!("64 MiB of {what} {way}, masked for 1,000 values"), times, "unmasked", Target::AtMost(1.3));
        }
    }
    let [once, tenfold] =
        [1, 10].map(|times| peak_memory(&exec(&here, &["--mask"], &format!("cat{}", " build/log".repeat(times)))));
    memory_row("growth of the peak from 64 MiB of that to 640", tenfold.saturating_sub(once), 1.0);
}

pub fn hook(w: &mut World) {
    let released = std::env::var("HOOKGATE_RELEASED").expect("tests/bench builds the released version");
    w.controller.put(".env", "PORT=3000\nAPI_TOKEN=EXAMPLE7hQ2x9Lw4Zp\nDB_PASSWORD=correct-horse-battery\n");
    let plain = SOURCE_LINE.repeat(4096 / SOURCE_LINE.len());
    let time = |work: &str, output: &str, target: Target| {
        let event = json!({
            "hook_event_name": "PostToolUse", "session_id": "s", "cwd": w.controller.abs("."), "tool_name": "Bash",
            "tool_input": {"command": "cat notes"}, "tool_response": {"stdout": output, "stderr": ""},
        });
        let (ours, theirs, event) =
            (w.bare(["hook", "claude"]), w.on_controller(&released).args(["hook", "claude"]), event.to_string());
        assert_eq!(
            ours.clone().stdin(&event).run().ok().text().contains("hookgate masked"),
            output.contains("EXAMPLE")
        );
        let times = compare(200, || process(ours.command(), &event, 0), || process(theirs.command(), &event, 0));
        row(work, times, "version 0.1.0", target);
    };
    time("the hook after 4 KiB of output", &plain, Target::AtMost(2.0));
    time("the same with a secret in it", &format!("{plain}EXAMPLE7hQ2x9Lw4Zp\n"), Target::AtMost(2.0));
    w.controller
        .sh("for n in $(seq 1000); do mkdir -p lib/$n && (cd lib/$n && touch a.py b.py c.py d.py e.py); done")
        .ok();
    time("the same without one, in a project of 1,000 directories", &plain, Target::None);
}
