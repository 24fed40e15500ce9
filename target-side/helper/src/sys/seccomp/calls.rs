//! Which system calls are trapped, and what each would do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hookgate_protocol::Kind;
use hookgate_shell::Follow;
use libc::{AT_FDCWD, O_APPEND, O_CREAT, O_EXCL, O_NOFOLLOW, O_PATH, O_RDWR, O_TRUNC, O_WRONLY};
use seccompiler::{BackendError, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

use super::task::Task;
use crate::sys::{Attempt, Opening};

/// By the call's number. Without a rule a call is always trapped.
pub(super) type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// No file can have this name, so removing it is a way to speak to the watcher.
pub(super) const MAILBOX: &str = "/dev/null/hookgate-watch";

const WRITING_FLAGS: [i32; 4] = [O_WRONLY, O_RDWR, O_CREAT, O_TRUNC];

/// The positions of a path's arguments: the directory that it starts from, if the call takes one, and its text.
type At = (Option<usize>, usize);

/// What a call does, with the positions of its arguments.
#[derive(Clone, Copy)]
enum Call {
    Open(At, Flags),
    Remove(At, Flags),
    Rename(At, At, Flags),
    Create(At, Kind),
    Truncate(At),
    /// Its first argument is the descriptor.
    TruncateOpen,
    Run(At),
}

#[derive(Clone, Copy)]
enum Flags {
    Argument(usize),
    /// They are the first field of what that argument points to.
    Behind(usize),
    Fixed(i32),
}

const CALLS: &[(libc::c_long, Call)] = &[
    (libc::SYS_openat, Call::Open((Some(0), 1), Flags::Argument(2))),
    (libc::SYS_openat2, Call::Open((Some(0), 1), Flags::Behind(2))),
    (libc::SYS_unlinkat, Call::Remove((Some(0), 1), Flags::Argument(2))),
    (libc::SYS_renameat2, Call::Rename((Some(0), 1), (Some(2), 3), Flags::Argument(4))),
    (libc::SYS_mkdirat, Call::Create((Some(0), 1), Kind::Directory)),
    (libc::SYS_symlinkat, Call::Create((Some(1), 2), Kind::Symlink)),
    (libc::SYS_linkat, Call::Create((Some(2), 3), Kind::File)),
    (libc::SYS_truncate, Call::Truncate((None, 0))),
    (libc::SYS_ftruncate, Call::TruncateOpen),
    (libc::SYS_execve, Call::Run((None, 0))),
];

/// Newer processors lack most of the old calls.
#[cfg(target_arch = "x86_64")]
const OLD_CALLS: &[(libc::c_long, Call)] = &[
    (libc::SYS_open, Call::Open((None, 0), Flags::Argument(1))),
    (libc::SYS_creat, Call::Open((None, 0), Flags::Fixed(O_WRONLY | O_CREAT | O_TRUNC))),
    (libc::SYS_unlink, Call::Remove((None, 0), Flags::Fixed(0))),
    (libc::SYS_rmdir, Call::Remove((None, 0), Flags::Fixed(libc::AT_REMOVEDIR))),
    (libc::SYS_rename, Call::Rename((None, 0), (None, 1), Flags::Fixed(0))),
    (libc::SYS_renameat, Call::Rename((Some(0), 1), (Some(2), 3), Flags::Fixed(0))),
    (libc::SYS_mkdir, Call::Create((None, 0), Kind::Directory)),
    (libc::SYS_symlink, Call::Create((None, 1), Kind::Symlink)),
    (libc::SYS_link, Call::Create((None, 1), Kind::File)),
];
/// This is renameat, which the library does not name for every C library.
#[cfg(target_arch = "aarch64")]
const OLD_CALLS: &[(libc::c_long, Call)] = &[(38, Call::Rename((Some(0), 1), (Some(2), 3), Flags::Fixed(0)))];
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const OLD_CALLS: &[(libc::c_long, Call)] = &[];

#[allow(clippy::useless_conversion, reason = "a long is narrower on some platforms")]
fn calls() -> impl Iterator<Item = (i64, Call)> {
    CALLS.iter().chain(OLD_CALLS).map(|&(number, call)| (number.into(), call))
}

/// For the thread that is to get the filter.
pub(super) fn rules() -> Result<Rules, BackendError> {
    let if_set = |position: usize, flag: i32| {
        let (position, flag) = (position as u8, flag as u64);
        SeccompRule::new(vec![SeccompCondition::new(
            position,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::MaskedEq(flag),
            flag,
        )?])
    };
    let rules_for = |call| match call {
        Call::Open(_, Flags::Argument(position)) => WRITING_FLAGS.iter().map(|flag| if_set(position, *flag)).collect(),
        _ => Ok(Vec::new()),
    };
    // A start is trapped only to tell why a set-id program has failed, which it never does for root.
    let is_wanted = |call: &Call| !matches!(call, Call::Run(_)) || !rustix::process::geteuid().is_root();
    calls().filter(|(_, call)| is_wanted(call)).map(|(number, call)| Ok((number, rules_for(call)?))).collect()
}

/// The arguments of one call.
struct Arguments<'a> {
    values: &'a [u64; 6],
    task: &'a Task,
}

impl Arguments<'_> {
    /// The kernel reads an `int` from the low half.
    fn number(&self, position: usize) -> Option<i32> {
        Some(*self.values.get(position)? as i32)
    }

    fn flags(&self, flags: Flags) -> Option<i32> {
        match flags {
            Flags::Argument(position) => self.number(position),
            Flags::Behind(position) => Some(self.task.read_number(*self.values.get(position)?)? as i32),
            Flags::Fixed(flags) => Some(flags),
        }
    }

    fn text(&self, (_, position): At) -> Option<PathBuf> {
        self.task.read_path(*self.values.get(position)?)
    }

    fn locate(&self, (directory, _): At, text: PathBuf, follow: Follow) -> Option<PathBuf> {
        self.task.locate(directory.map_or(Some(AT_FDCWD), |position| self.number(position))?, text, follow)
    }

    fn path(&self, at: At, follow: Follow) -> Option<PathBuf> {
        self.locate(at, self.text(at)?, follow)
    }

    fn open(&self, at: At, flags: i32) -> Option<Attempt> {
        let has = |flag: i32| flags & flag != 0;
        if has(O_PATH) || !WRITING_FLAGS.into_iter().any(has) {
            return None;
        }
        let is_exclusive = has(O_CREAT) && has(O_EXCL);
        let path = self.path(at, if is_exclusive || has(O_NOFOLLOW) { Follow::ParentsOnly } else { Follow::Last })?;
        if is_exclusive || !has(O_WRONLY | O_RDWR | O_TRUNC) {
            return Some(Attempt::Create(path, Kind::File));
        }
        let how = if has(O_TRUNC) {
            Opening::Resize(0)
        } else if has(O_APPEND) {
            Opening::Append
        } else {
            Opening::InPlace
        };
        Some(Attempt::Open { path, how, may_create: has(O_CREAT) })
    }

    fn remove(&self, at: At, flags: i32) -> Option<Attempt> {
        let text = self.text(at)?;
        if let Ok(descriptor) = text.strip_prefix(MAILBOX) {
            let descriptor = descriptor.to_str().and_then(|number| number.parse().ok());
            return Some(Attempt::Tell(descriptor.and_then(|descriptor| self.task.reopen(descriptor))));
        }
        let is_directory = flags & libc::AT_REMOVEDIR != 0;
        Some(Attempt::Remove { path: self.locate(at, text, Follow::ParentsOnly)?, is_directory })
    }

    fn rename(&self, from: At, to: At, flags: i32) -> Option<Attempt> {
        let has = |flag: libc::c_uint| flags as libc::c_uint & flag != 0;
        let (from, to) = (self.path(from, Follow::ParentsOnly)?, self.path(to, Follow::ParentsOnly)?);
        Some(match has(libc::RENAME_EXCHANGE) {
            true => Attempt::Swap(from, to),
            false => Attempt::Rename { from, to, may_replace: !has(libc::RENAME_NOREPLACE) },
        })
    }
}

pub(super) fn decode(data: &libc::seccomp_data, task: &Task) -> Option<Attempt> {
    let arguments = Arguments { values: &data.args, task };
    let resize = |path| Attempt::Open { path, how: Opening::Resize(data.args[1]), may_create: false };
    match calls().find(|(number, _)| *number == i64::from(data.nr))?.1 {
        Call::Open(at, flags) => arguments.open(at, arguments.flags(flags)?),
        Call::Remove(at, flags) => arguments.remove(at, arguments.flags(flags)?),
        Call::Rename(from, to, flags) => arguments.rename(from, to, arguments.flags(flags)?),
        Call::Create(at, kind) => Some(Attempt::Create(arguments.path(at, Follow::ParentsOnly)?, kind)),
        Call::Truncate(at) => arguments.path(at, Follow::Last).map(resize),
        Call::TruncateOpen => task.path_of(arguments.number(0)?).map(resize),
        Call::Run(at) => arguments.path(at, Follow::Last).map(Attempt::Run),
    }
}
