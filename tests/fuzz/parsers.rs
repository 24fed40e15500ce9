//! Feeds one of our parsers, chosen by `HOOKGATE_FUZZ`. Commands are judged and never run.
#![no_main]

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use hookgate_gateway::Place;
use hookgate_helper::Helper;
use hookgate_protocol::wire::Frame;
use hookgate_protocol::{Bytes, Cancel, Context, Event, Exec, Io, Judge, Part, Query, Service, TargetPath, Then, Topic};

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

/// The bytes become a file of secrets, whose kind the first byte picks, and also the output that is masked.
fn masking(bytes: &[u8]) {
    const FILES: [&str; 8] = [".env", "../.netrc", "../.pgpass", "../.aws/credentials", "../.kube/config", "../.docker/config.json", "a.key", "a.tfvars"];
    let Some((kind, content)) = bytes.split_first() else { return };
    let file = std::path::Path::new(FILES[usize::from(*kind) % FILES.len()]);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, content).unwrap();
    let topic = Topic::Mask { texts: vec![Bytes(content.into())], commands: Vec::new(), paths: Vec::new() };
    let context = Context { project: Some(TargetPath::in_home("proj")), mask: true, ..Context::default() };
    HELPER.query(Query { topic, context, route: Default::default() }, &mut Io::quiet(Cancel::default())).unwrap();
}

/// The text is the file that a command or a skill would run.
fn script(text: &str) {
    let Some((file, content)) = text.split_once(' ') else { return };
    let runner = match file {
        "a.py" => "python3 a.py",
        "a.js" => "node a.js",
        "a.sql" => "psql -f a.sql",
        "package.json" => "npm run a",
        "SKILL.md" => return hookgate::fuzzing::read_skill(content),
        _ => return,
    };
    std::fs::write(file, content).unwrap();
    command(runner);
    let inline = hookgate_protocol::text::shell_quote(content);
    command(&format!("python3 -c {inline}; node -e {inline}"));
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
        "masking" => masking(bytes),
        "scripts" => script(&text),
        "gate" => hookgate_helper::read_client_line(&text),
        other => panic!("no parser is named {other}"),
    }
});
