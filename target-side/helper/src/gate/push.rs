//! An inbound `git push`. Git runs with a `pre-receive` hook of ours, which tells the gate what the push would do.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hookgate_config::disk::make_private_directory;
use hookgate_judge::Confinement;
use hookgate_protocol::text::{lines, shell_quote};
use hookgate_protocol::{Code, Event, Exec, Failure, TargetPath};
use hookgate_shell::Follow;
use rustix::fs::Access;

use crate::pipeline::{Helper, Stake, Transfer};
use crate::prepare::transfer::Use;
use crate::{process, sys};

/// Besides `pre-receive`, the hooks that a push can run.
const OTHER_HOOKS: [&str; 7] = [
    "update",
    "proc-receive",
    "post-receive",
    "post-update",
    "push-to-checkout",
    "reference-transaction",
    "pre-auto-gc",
];
/// Only here are the new commits known and not yet accepted. `$here` is the directory of this script.
/// A symbolic ref is judged under both of its names.
const PRE_RECEIVE: &str = r#"updates=$(cat)
{ printf '%s\n' "$updates" | while read -r old new name; do
    if git --no-replace-objects merge-base --is-ancestor "$old" "$new" 2>/dev/null; then way=forward; else way=other; fi
    for ref in "$name" $(git symbolic-ref --quiet "$name"); do printf '%s\n' "$way $old $new $ref"; done
done; echo end; } >"$here/updates"
read -r answer <"$here/answer"
[ "$answer" = allow ] || exit 1
[ -x "$own/pre-receive" ] || exit 0
printf '%s\n' "$updates" | "$own/pre-receive"
"#;

/// The repository, as the client names it.
pub(super) fn repository_in(command: &str) -> Option<String> {
    let rest = command.strip_prefix("git-receive-pack ").or_else(|| command.strip_prefix("git receive-pack "))?;
    <[String; 1]>::try_from(shlex::split(rest)?).ok().map(|[path]| path)
}

/// The command that would send one of the hook's lines from here.
pub(super) fn as_outbound(repository: &str, update: &str) -> Option<String> {
    let [way, old, new, name] = <[&str; 4]>::try_from(Vec::from_iter(update.splitn(4, ' '))).ok()?;
    let is_nothing = |id: &str| id.bytes().all(|digit| digit == b'0');
    let (name, start) = (shell_quote(name), format!("git -C {} push", shell_quote(repository)));
    Some(match () {
        () if is_nothing(new) => format!("{start} --delete origin {name}"),
        () if is_nothing(old) || way == "forward" && !name.contains("refs/tags/") => {
            format!("{start} origin {new}:{name}")
        }
        () => format!("{start} --force origin {new}:{name}"),
    })
}

fn write_hook(directory: &Path, name: &str, own: &Path, body: &str) -> io::Result<()> {
    let [here, own] = [directory, own].map(|path| shell_quote(&path.to_string_lossy()).into_owned());
    // The repository's own hooks must not hand our setting on to the Git commands that they run.
    let script = format!("#!/bin/sh\nunset GIT_CONFIG_PARAMETERS\nhere={here} own={own}\n{body}\n");
    let hook = directory.join(name);
    fs::write(&hook, script)?;
    fs::set_permissions(&hook, Permissions::from_mode(0o700))?;
    // Git would pass over a hook on a filesystem that runs nothing.
    Ok(rustix::fs::access(hook, Access::EXEC_OK)?)
}

/// Ours, and one for each of the repository's own. Gives the two pipes.
fn write_hooks(directory: &Path, own: &Path) -> io::Result<[File; 2]> {
    write_hook(directory, "pre-receive", own, PRE_RECEIVE)?;
    for name in OTHER_HOOKS.into_iter().filter(|name| rustix::fs::access(own.join(name), Access::EXEC_OK).is_ok()) {
        write_hook(directory, name, own, &format!("exec \"$own/{name}\" \"$@\""))?;
    }
    // Open at both ends, so that neither side waits for the other to open it.
    let pipe = |name| {
        sys::make_named_pipe(&directory.join(name))
            .and_then(|()| File::options().read(true).write(true).open(directory.join(name)))
    };
    Ok([pipe("updates")?, pipe("answer")?])
}

fn own_hooks(repository: &Path, confinement: Option<&Confinement>) -> io::Result<PathBuf> {
    let mut command = Command::new("git");
    command
        .args(["rev-parse", "--absolute-git-dir", "--git-path", "hooks"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    // From the Git directory, as a push runs its hooks.
    let inner = Some(repository.join(".git")).filter(|inner| inner.is_dir());
    let printed =
        process::spawn(command.current_dir(inner.as_deref().unwrap_or(repository)), confinement)?.wait_with_output()?;
    let printed = String::from_utf8_lossy(&printed.stdout);
    let (git_directory, hooks) =
        printed.trim_end().split_once('\n').ok_or_else(|| io::Error::other("it is no Git repository"))?;
    Ok(Path::new(git_directory).join(hooks))
}

/// Answers the hook, if it asks before Git has ended.
fn judge_updates(updates: &File, mut answer: &File, repository: &Path, transfer: &Transfer) -> io::Result<()> {
    let mut commands = Vec::new();
    for line in BufReader::new(updates).split(b'\n') {
        match String::from_utf8_lossy(&line?).as_ref() {
            "end" => break,
            line => commands.push(as_outbound(&repository.to_string_lossy(), line).ok_or(io::ErrorKind::InvalidData)?),
        }
    }
    if commands.is_empty() {
        return Ok(());
    }
    let event = Event::Exec(Exec { command: commands.join("\n"), ..Exec::default() });
    let uses = Vec::from_iter(commands.into_iter().map(|command| Use::Push(repository.into(), command)));
    match transfer.clear(event, &uses, Stake::Covered) {
        Ok(_) => writeln!(answer, "allow"),
        Err(failure) => writeln!(io::stderr(), "hookgate: {}", lines(&failure.message)).and(writeln!(answer, "deny")),
    }
}

fn receive(repository: &Path, transfer: &Transfer) -> io::Result<u8> {
    let scope = transfer.scope();
    make_private_directory(&scope.dirs.state)?;
    let hooks = tempfile::Builder::new().prefix("push-").tempdir_in(&scope.dirs.state)?;
    let mut confinement = scope.host.confinement().cloned();
    let [updates, answer] = write_hooks(hooks.path(), &own_hooks(repository, confinement.as_ref())?)?;
    if let Some(confinement) = &mut confinement {
        confinement.write.push(hooks.path().join("updates"));
        confinement.read.iter_mut().for_each(|read| read.push(hooks.path().into()));
    }
    let mut command = Command::new("git");
    // The reflog keeps what an approved forced push abandons.
    command
        .args(["-c", "core.logAllRefUpdates=always", "-c"])
        .arg(format!("core.hooksPath={}", hooks.path().display()));
    let mut git = process::spawn(
        command.arg("receive-pack").arg(repository).env_remove("SSH_ORIGINAL_COMMAND"),
        confinement.as_ref(),
    )?;
    std::thread::scope(|threads| {
        let waiter = std::thread::Builder::new().spawn_scoped(threads, || {
            let status = git.wait();
            writeln!(&updates, "end").and(status)
        })?;
        if judge_updates(&updates, &answer, repository, transfer).is_err() {
            writeln!(&answer, "deny")?;
        }
        let status = waiter.join().map_err(|_| io::Error::other("waiting for Git failed"))??;
        Ok(process::shell_status(status))
    })
}

pub(super) fn serve(helper: &Helper, given: &str) -> Result<u8, Failure> {
    let transfer = Transfer::new(helper, "push")?;
    let (scope, given) = (transfer.scope(), given.strip_prefix("~/").unwrap_or(given));
    // Git itself tries the name with this ending too.
    let is_repository =
        |name: &String| [".git", "HEAD"].iter().any(|sign| scope.dirs.home.join(name).join(sign).exists());
    let found = [given.to_owned(), format!("{given}.git")].into_iter().find(is_repository);
    let repository = scope.open(&TargetPath::plain(found.as_deref().unwrap_or(given)), Follow::Last)?.resolved;
    // Its branches are shown before anything is pushed.
    transfer.clear(
        Event::List { path: TargetPath::plain(&repository), page: Default::default() },
        &[],
        Stake::Covered,
    )?;
    if let Some(lack) = scope.host.confinement().and_then(|confinement| confinement.lack) {
        return Err(Failure::new(Code::Denied, format!("denied: this kernel cannot confine Git ({lack})")));
    }
    receive(&repository, &transfer)
        .map_err(|error| Failure::io(format_args!("cannot push to {}", scope.place(&repository)), error))
}
