//! One account's home directory, seen straight from the disk.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::{Call, Output};

const GIT_SETTINGS: &str = "\
[user]\nname = Fixture\nemail = fixture@example.invalid\n[init]\ndefaultBranch = main\n\
[gc]\nauto = 0\n[maintenance]\nauto = false\n[protocol \"file\"]\nallow = always\n";

/// In every method a relative path starts at `~/proj`, and `~/` starts at the home.
#[derive(Clone)]
pub struct Home {
    pub home: PathBuf,
    /// The SSH alias that reaches it; `None` for the controller's.
    pub host: Option<String>,
}

impl Home {
    pub(crate) fn create(home: PathBuf, host: Option<&str>) -> Self {
        let this = Self { home, host: host.map(String::from) };
        this.mkdir(".");
        this.put("~/.gitconfig", GIT_SETTINGS);
        this
    }

    pub fn is_remote(&self) -> bool {
        self.host.is_some()
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let joined =
            path.strip_prefix("~").map_or_else(|_| self.home.join("proj").join(path), |rest| self.home.join(rest));
        joined.components().collect()
    }

    /// The absolute path as text.
    pub fn abs(&self, path: impl AsRef<Path>) -> String {
        self.path(path).to_str().unwrap().into()
    }

    /// The canonical `ssh://` or `file://` URI.
    pub fn uri(&self, path: impl AsRef<Path>) -> String {
        let mut uri = self.host.as_ref().map_or_else(|| "file://".into(), |host| format!("ssh://{host}"));
        for &byte in self.path(path).as_os_str().as_bytes() {
            match byte {
                _ if byte.is_ascii_alphanumeric() || b"/.-_~".contains(&byte) => uri.push(byte.into()),
                _ => uri.push_str(&format!("%{byte:02X}")),
            }
        }
        uri
    }

    /// The place as hookgate reports it: a URI on another host, a plain path on the controller.
    pub fn place(&self, path: impl AsRef<Path>) -> String {
        if self.is_remote() { self.uri(path) } else { self.abs(path) }
    }

    fn with_parents(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub fn mkdir(&self, path: impl AsRef<Path>) {
        fs::create_dir_all(self.path(path)).unwrap();
    }

    /// Writes a file, making its parents.
    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::write(self.with_parents(path), content).unwrap();
    }

    /// Writes an executable `sh` script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        self.executable(path, format!("#!/bin/sh\n{body}\n"));
    }

    /// The same, in a form whose effects no analysis can foresee.
    pub fn opaque_script(&self, path: impl AsRef<Path>, body: &str) {
        self.script(path, &format!("\"$(echo hs | rev)\" <<'END'\n{body}\nEND"));
    }

    /// Written by a child, since a descriptor that another test's fork inherits would make the file "busy".
    pub fn executable(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let write = Call::new("sh").args(["-c", r#"cat >"$0" && chmod 755 "$0""#]);
        write.arg(self.with_parents(path)).stdin(content).run().ok();
    }

    /// `target` is stored as it is given.
    pub fn symlink(&self, link: impl AsRef<Path>, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.with_parents(link)).unwrap();
    }

    pub fn chmod(&self, path: impl AsRef<Path>, mode: u32) {
        fs::set_permissions(self.path(path), Permissions::from_mode(mode)).unwrap();
    }

    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        fs::symlink_metadata(self.path(path)).unwrap().permissions().mode() & 0o7777
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        let path = self.path(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    /// True for a broken link too.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        fs::symlink_metadata(self.path(path)).is_ok()
    }

    #[track_caller]
    pub fn bytes(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(path);
        match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    #[track_caller]
    pub fn text(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    /// The sorted names in a directory.
    pub fn names(&self, path: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    /// Writes the account's policy. `version = 1` is put first, on a line of its own.
    pub fn account_policy(&self, toml: &str) {
        self.put("~/.config/hookgate/policy.toml", format!("version = 1\n{toml}\n"));
    }

    /// Writes the policy of `~/proj` in the same way, without trusting it.
    pub fn project_policy(&self, toml: &str) {
        self.put(".hookgate/policy.toml", format!("version = 1\n{toml}\n"));
    }

    /// Any program, run directly in `~/proj` with this home.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Call {
        Call::new(program).env("HOME", &self.home).env("GIT_CONFIG_NOSYSTEM", "1").dir(self.path("."))
    }

    /// Runs a script in `~/proj`, unguarded. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.program("sh").args(["-ec", script]).run().ok()
    }

    #[track_caller]
    pub fn git(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Output {
        self.program("git").args(args).run().ok()
    }

    /// Makes `~/proj` a repository whose one commit holds these files, each reading `sample`.
    pub fn repo(&self, files: &[&str]) {
        files.iter().for_each(|file| self.put(file, "sample\n"));
        self.sh("git init -q --template= && git add -A && git commit -q --allow-empty -m First");
    }

    /// Builds the tree of `make-fixture.sh`, in its remote variant on another host.
    pub fn fixture(&self) {
        let variant = if self.is_remote() { "remote" } else { "local" };
        let script = self.program("sh").arg("-s").arg(&self.home).arg(variant);
        script.stdin(include_str!("make-fixture.sh")).run().ok();
    }
}
