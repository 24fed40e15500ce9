//! A disk that ignores case, as a Mac's does. This one even gives a file a new number under each spelling.

use hookgate_tests::*;

struct Mount<'w>(&'w World);

impl Drop for Mount<'_> {
    fn drop(&mut self) {
        self.0.program("umount").args(["--lazy", &self.0.abs(".")]).dir("/").run();
    }
}

both!(any_spelling_is_the_real_thing, |w| {
    w.sh("truncate -s 32M ~/disk && mkfs.exfat ~/disk");
    if w.program("mount").args(["-t", "exfat-fuse", "-o", "loop", "../disk", "."]).run().status != 0 {
        return eprintln!("skipped: this account cannot mount an image");
    }
    let _mount = Mount(w);
    w.repo(&["src/main.py", "docs/2026/a.md", "Notes.md"]);
    w.put(".env", "TOKEN=1");
    w.put("build/out", "x");
    for (command, rule) in [
        ("rm -rf SRC", "delete.tracked"),
        ("cd DOCS && rm -r 2026", "delete.tracked"),
        ("cat .ENV", "files.internal.protected.read"),
        ("rm -rf .GIT", "delete.git-control"),
        ("echo x > .Git/hooks/new", "files.git-control"),
    ] {
        w.check(["exec", command]).rule(rule);
    }
    w.json(["delete", "Src"]).exits(3);
    w.json(["read", ".Env"]).exits(3).never_says("TOKEN");
    assert!(w.exists("src/main.py"));
    w.json(["delete", "BUILD"]).applied();
    w.write("NOTES.MD", "new").applied();
    assert_eq!(w.names("."), [".env", ".git", "Notes.md", "docs", "src"]);
});
