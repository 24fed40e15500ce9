//! The release packages, installed outside the checkout as a user would install them. `tests/slow` builds them.

use std::path::PathBuf;

use hookgate_tests::*;

fn package(name: &str) -> PathBuf {
    let directory = PathBuf::from(std::env::var_os("HOOKGATE_TEST_PACKAGES").unwrap());
    directory.join(name.replace("VERSION", env!("CARGO_PKG_VERSION")))
}

/// A host like this machine, and one that says it is arm64. The kernel hands arm64 programs to QEMU.
fn fleet() -> (World, Home) {
    let mut w = World::ssh();
    let arm = w.add_host("arm", SshdBuilder::default().env("PATH", "{home}/bin:/usr/local/bin:/usr/bin:/bin"));
    arm.script("~/bin/uname", "case $1 in -s) echo Linux;; *) echo aarch64;; esac");
    (w, arm)
}

fn serves_both_platforms(w: &World, arm: &Home, program: &str) {
    for (home, processor) in [(&**w, "X86-64"), (arm, "AArch64")] {
        home.repo(&["src/a"]);
        home.put("notes", "precious");
        let run = |arguments: &[&str]| w.on_controller(program).args(["-C", &home.uri(".")]).args(arguments).run();
        let first = run(&["-v", "delete", "src"]).exits(3).says("hookgate-helper.xz (");
        let size = first.stderr.split(".xz (").nth(1).unwrap().split(' ').next().unwrap().parse::<u64>();
        assert!(size.unwrap() < 5_000_000);
        home.sh("readelf -hl ~/.cache/hookgate/helpers/helper-*").says(processor).never_says("INTERP");
        run(&["exec", "rm notes; exit 7"]).exits(7);
        run(&["undo"]).ok();
        assert_eq!(home.text("notes"), "precious");
    }
}

#[test]
#[ignore = "it needs the packages, which `tests/slow` builds"]
fn the_archive_serves_both_linux_platforms() {
    let (w, arm) = fleet();
    w.controller.mkdir("~/.local");
    w.controller.sh(&format!("tar -xzf {} -C ~/.local --strip-components 1", package("hookgate-VERSION-linux-x86_64.tar.gz").display()));
    w.controller.sh("~/.local/bin/hookgate-helper --version");
    serves_both_platforms(&w, &arm, &w.controller.abs("~/.local/bin/hookgate"));
}

#[test]
#[ignore = "it needs the packages, which `tests/slow` builds"]
fn npm_installs_a_launcher_and_hooks_get_the_native_program() {
    let (w, arm) = fleet();
    let install = |name| w.on_controller("npm").args(["install", "--global", "--offline", "--prefix", &w.controller.abs("~/npm")]).arg(package(name)).run().ok();
    let launcher = w.controller.abs("~/npm/bin/hookgate");
    install("hookgate-VERSION.tgz");
    w.on_controller(&launcher).arg("--version").run().exits(1).says("hookgate-linux-x64 is missing");
    install("hookgate-linux-x64-VERSION.tgz");
    serves_both_platforms(&w, &arm, &launcher);

    let path = format!("{}:{}", w.controller.abs("~/npm/bin"), std::env::var("PATH").unwrap());
    w.on_controller(&launcher).args(["install", "claude"]).env("PATH", path).run().ok();
    assert!(w.controller.text("~/.claude/settings.json").contains("hookgate-linux-x64/bin/hookgate hook claude"));
    w.on_controller(&launcher).arg("doctor").run().says("claude (Claude Code): guarded");
}

#[test]
#[ignore = "it needs the packages, which `tests/slow` builds"]
fn after_cargo_install_the_command_in_the_error_gets_the_helper() {
    let (w, arm) = fleet();
    arm.put("greeting", "hello\n");
    let read = || w.bare(["read", &arm.uri("greeting")]).run();
    read().exits(5).says("`hookgate helper add linux-aarch64`");
    w.bare(["helper", "add", "linux-aarch64", "--from"]).arg(package("hookgate-linux-x64-VERSION.tgz")).run().ok();
    read().ok().prints("hello\n");
}
