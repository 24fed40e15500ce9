//! Asking the `git` program, in a way that runs nothing the repository configures.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Output, Stdio};

fn output<A: AsRef<OsStr>>(root: &Path, arguments: &[A]) -> Result<Output, String> {
    let mut git = Command::new("git");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    git.args(["--no-optional-locks", "--literal-pathspecs"])
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "protocol.allow=never"])
        .args(arguments)
        .current_dir(root)
        .env("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))
        .env("GIT_NO_LAZY_FETCH", "1")
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run git: {error}"))
}

pub(super) fn run<A: AsRef<OsStr>>(root: &Path, arguments: &[A]) -> Result<Vec<u8>, String> {
    printed(output(root, arguments)?)
}

/// For a command whose status 1 means that there is no such thing.
pub(super) fn look_up(root: &Path, arguments: &[&str]) -> Result<Option<String>, String> {
    let output = output(root, arguments)?;
    if output.status.code() == Some(1) { Ok(None) } else { Ok(Some(String::from_utf8_lossy(&printed(output)?).into())) }
}

fn printed(output: Output) -> Result<Vec<u8>, String> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(String::from_utf8_lossy(&output.stderr)
        .lines()
        .next()
        .unwrap_or("git failed")
        .trim_start_matches("fatal: ")
        .into())
}

pub(super) fn text(root: &Path, arguments: &[&str]) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&run(root, arguments)?).trim_end().into())
}

pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// Each index entry's name and mode.
pub(super) fn staged(root: &Path) -> Result<Vec<(Vec<u8>, u32)>, String> {
    let entry = |record: &[u8]| {
        let mode = u32::from_str_radix(str::from_utf8(record.get(..6)?).ok()?, 8).ok()?;
        Some((record.get(memchr::memchr(b'\t', record)? + 1..)?.to_vec(), mode))
    };
    let listing = run(root, &["ls-files", "--stage", "-z"])?;
    records(&listing).map(entry).collect::<Option<_>>().ok_or_else(|| "git listed the index in an unknown form".into())
}

pub(super) fn committed(root: &Path, relative: &Path) -> Result<usize, String> {
    if look_up(root, &["rev-parse", "--verify", "--quiet", "HEAD"])?.is_none() {
        return Ok(0);
    }
    let mut arguments = ["ls-tree", "-r", "-z", "--name-only", "HEAD", "--"].map(OsStr::new).to_vec();
    arguments.extend(Some(relative.as_os_str()).filter(|path| !path.is_empty()));
    Ok(records(&run(root, &arguments)?).count())
}

/// `git status` runs clean filters, so it is refused where the repository itself defines one.
pub(super) fn status(root: &Path, ignored: bool) -> Result<Vec<u8>, String> {
    let filters = look_up(root, &["config", "--show-scope", "--get-regexp", r"^filter\."])?.unwrap_or_default();
    if filters.lines().any(|line| line.starts_with("local") || line.starts_with("worktree")) {
        return Err("the repository defines filters, which judging does not run".into());
    }
    let ignored = if ignored { "--ignored=traditional" } else { "--ignored=no" };
    run(
        root,
        &[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--ignore-submodules=all",
            "--untracked-files=normal",
            ignored,
        ],
    )
}
