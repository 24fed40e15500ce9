//! What a user stored in a released format opens whole. The files in `data/stored-v1` are never edited.

use hookgate_tests::*;

fn stored(name: &str) -> String {
    std::fs::read_to_string(repository("tests/data/stored-v1").join(name)).unwrap()
}

#[test]
fn policies() {
    let w = World::local();
    w.repo(&[]);
    w.put("~/.config/hookgate/policy.toml", stored("policy.toml"));
    w.run(["policy", "validate"]).ok();
    w.check(["exec", "systemctl restart nginx"]).denies().rule("no-restarts");
    w.write("a", "x").asks();
    w.put("host.toml", stored("host-policy.toml"));
    w.run(["policy", "validate", "host.toml"]).ok().says("host.toml");
}

#[test]
fn hosts() {
    let w = World::local();
    w.put("~/.config/hookgate/hosts.toml", stored("hosts.toml"));
    let full = json!({
        "name": "deploy@full:2222", "project": "~/app", "preset": "read-only",
        "helper": "/usr/bin/hookgate-helper", "transport": "system",
    });
    w.json(["host", "list"]).has("/hosts/0", full).has("/hosts/1/name", "plain");
}

#[test]
fn trust_records() {
    let w = World::local();
    w.repo(&[".env"]);
    w.put(".hookgate/policy.toml", stored("project-policy.toml"));
    w.check(["read", ".env"]).asks();
    w.put("~/.local/state/hookgate/trust.json", stored("trust.json").replace("PROJECT", &w.abs(".")));
    w.check(["read", ".env"]).allows();
}

#[test]
fn audit_logs() {
    let w = World::local();
    w.put("~/.local/state/hookgate/audit.jsonl", stored("audit.jsonl"));
    let mut shown = w.json(["log"]).ok().json();
    for (index, line) in stored("audit.jsonl").lines().enumerate() {
        shown["records"][index].as_object_mut().unwrap().remove("host");
        assert_eq!(shown["records"][index], serde_json::from_str::<Value>(line).unwrap());
    }
}
