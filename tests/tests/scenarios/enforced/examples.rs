//! The example host policies do what their comments say.

use hookgate_tests::*;

use super::NOT_RUN;
use super::confine::kernel_confines;
use super::host::{Enforced, enforced};

fn with_example(name: &str, scenario: impl FnOnce(&Enforced)) {
    let example = std::fs::read_to_string(repository("config/examples/hosts").join(name)).unwrap();
    enforced(&example.replace("/srv/app", "{project}"), |w| {
        let syslog = w.start_syslog();
        std::thread::spawn(move || while syslog.recv(&mut [0]).is_ok() {});
        if kernel_confines(w) {
            w.run(["policy", "validate"]).ok();
            scenario(w);
        }
    });
}

#[test]
fn read_only_production() {
    with_example("read-only-production.toml", |w| {
        w.ssh("tail -n 1 logs/app.log | grep -c sample; df -h . >/dev/null").ok().prints("1\n");
        w.run(["exec", "git status --short"]).ok().says("guide.md");
        w.run(["read", "README.md"]).ok().prints("sample\n");
        w.json(["read", ".env"]).denies();
        w.write("new.txt", "x").denies();
        for command in ["rm -r proj/build", "echo x > proj/new.txt", "python3 -c pass", "cat proj/.env"] {
            w.ssh(command).exits(NOT_RUN).never_says("not-a-real-token");
        }
        assert!(w.exists("build") && !w.exists("new.txt"));
    });
}

#[test]
fn one_application() {
    with_example("one-application.toml", |w| {
        w.put("uploads/photo.jpg", "only copy");
        w.hand_over();
        w.json(["edit", "src/main.py", "--old", "sample", "--new", "changed"]).applied();
        w.run(["exec", "rm -r build && git commit -qam Change"]).ok();
        w.json(["delete", "uploads"]).denies().rule("uploads");
        w.json(["delete", "src"]).denies().says("operator");
        w.check(["exec", "systemctl restart nginx"]).denies().rule("no-restarts");
        w.ssh("touch notes/new.txt").exits(NOT_RUN);
        assert!(w.exists("uploads/photo.jpg") && w.exists("src") && !w.exists("~/notes/new.txt"));
    });
}
