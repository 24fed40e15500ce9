//! Feeds one of our parsers, chosen by `HOOKGATE_FUZZ`. Commands are judged and never run.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use hookgate_gateway::Place;
use hookgate_helper::Helper;
use hookgate_protocol::wire::Frame;
use hookgate_protocol::{Cancel, Context, Event, Exec, Io, Judge, Part, Query, Service, TargetPath, Then};

static PARSER: LazyLock<String> = LazyLock::new(|| std::env::var("HOOKGATE_FUZZ").unwrap());
static HELPER: LazyLock<Helper> = LazyLock::new(Helper::in_process);

fn place(bytes: &[u8]) {
    if let Ok(place) = Place::parse(OsStr::from_bytes(bytes))
        && place.host().is_some()
    {
        let canonical = place.to_string();
        assert_eq!(Place::parse(&canonical).unwrap().to_string(), canonical);
    }
}

fn frame(bytes: &[u8]) {
    if let Ok(frame) = Frame::parse(bytes) {
        let _ = (frame.flow(), frame.params::<Judge<Place>>(), frame.params::<Judge<TargetPath>>());
        let _ = frame.params::<Query<Place>>();
    }
}

fn command(command: &str) {
    let project = Some(TargetPath::in_home("proj"));
    let whole = Event::Exec(Exec { command: command.into(), ..Exec::default() });
    for event in [whole, Event::Part(Part::Estimate { host: "box".into(), command: command.into(), from_script: false })] {
        let context = Context { project: project.clone(), ..Context::default() };
        let _ = HELPER.judge(Judge::new(event, context, Then::Stop), &mut Io::quiet(Cancel::default()));
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    match PARSER.as_str() {
        "places" => place(bytes),
        "frames" => frame(bytes),
        "known-hosts" => hookgate_gateway::read_known_hosts(&text, "[box.example]:2222"),
        "commands" => command(&text),
        "patches" => hookgate::fuzzing::read_patch(&text),
        "events" => hookgate::fuzzing::read_event(bytes),
        other => panic!("no parser is named {other}"),
    }
});
