//! The real `rsync --server`, run so that the kernel lets it touch only what has been judged.
//!
//! Which files it will touch is known only to rsync. So it uploads into a `mirror` of the destination, and what has
//! changed there is then judged and put in place. For a download it is denied each file that the policy objects to.

mod applying;
mod mirror;
mod options;

#[cfg(fuzzing)]
pub(super) use options::checked;

use std::path::{Path, PathBuf};
use std::process::Command;

use hookgate_config::Decision;
use hookgate_judge::Confinement;
use hookgate_protocol::{Code, Effect, Event, Exec, Failure, Kind, Page, ReadRange, TargetPath};
use hookgate_shell::{Act, Follow, Resolved};

use self::mirror::Mirror;
use self::options::Invocation;
use crate::facts::walk::{self, Next};
use crate::pipeline::{Helper, Stake, Transfer};
use crate::prepare::transfer::Use;
use crate::sys::{self, Bound};
use crate::{hooks, process};

/// Where rsync itself, its libraries and the names of accounts lie.
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/opt", "/nix/store"];
const MOST_WITHHELD: usize = 1000;

pub(super) fn is_server(command: &str) -> bool {
    command.starts_with("rsync --server ")
}

fn run(options: &[String], paths: &[PathBuf], mut confinement: Confinement, home: &Path) -> Result<u8, Failure> {
    let mut command = Command::new("rsync");
    command.args(options).arg(".").args(paths).current_dir(home);
    confinement.read.get_or_insert_default().extend(SYSTEM.map(PathBuf::from));
    let status = process::spawn(&mut command, Some(&confinement)).and_then(|mut rsync| rsync.wait());
    let status = status.map_err(|error| Failure::io("cannot run rsync", error))?;
    Ok(process::shell_status(status))
}

/// The paths below a directory that may not be read.
fn withheld_below(root: &Path, transfer: &Transfer, withheld: &mut Vec<PathBuf>) -> Result<(), Failure> {
    let scope = transfer.scope();
    let walked = walk::walk(root, &scope.cancel, &mut |relative, kind| {
        let (path, act) = (root.join(relative), if kind == Kind::File { Act::Read } else { Act::Look });
        let ruling = scope.criteria().objections_to(scope.file(act, &Resolved::assumed(&path, kind)));
        if ruling.decision() == Decision::Allow && (kind != Kind::File || hooks::allow_reading(&scope, &path, &path)) {
            // What the account cannot list, rsync cannot either.
            return if kind == Kind::Directory && path.read_dir().is_err() { Next::Skip } else { Next::Descend };
        }
        withheld.push(path);
        if withheld.len() > MOST_WITHHELD { Next::Stop } else { Next::Skip }
    });
    walked.map_err(|error| Failure::io(format_args!("cannot look inside {}", scope.place(root)), error))?;
    let message = "over 1,000 files there may not be read; name the directories that you need";
    if withheld.len() > MOST_WITHHELD { Err(Failure::new(Code::Limit, message)) } else { Ok(()) }
}

fn send(call: &Invocation, transfer: &Transfer, home: &Path) -> Result<u8, Failure> {
    let (mut readable, mut hide) = (Vec::new(), Vec::new());
    for given in &call.paths {
        let (path, is_directory) = (TargetPath::plain(given), home.join(given).is_dir());
        let event = match is_directory {
            true => Event::List { path, page: Page::default() },
            false => Event::Read { path, range: ReadRange::default() },
        };
        for root in transfer.clear(event, &[], Stake::Covered)? {
            if is_directory {
                withheld_below(&root, transfer, &mut hide)?;
            }
            readable.push(root);
        }
    }
    run(&call.options, &call.paths, Confinement { read: Some(readable), hide, ..Confinement::default() }, home)
}

fn receive(command: &str, call: &Invocation, transfer: &Transfer, home: &Path) -> Result<u8, Failure> {
    let [given] = call.paths.as_slice() else { return Err(Failure::invalid("name one destination")) };
    let (scope, event) = (transfer.scope(), || Event::Exec(Exec { command: command.into(), ..Exec::default() }));
    // rsync goes through a link to a directory, and replaces any other.
    let follow = if home.join(given).is_dir() { Follow::Last } else { Follow::ParentsOnly };
    let destination = scope.open(&TargetPath::plain(given), follow)?;
    // Nothing is taken in, and no name is shown, for a place that is closed as a whole.
    let as_a_whole = scope.criteria().objections_to(scope.file(Act::Create, &destination.describe()));
    if as_a_whole.decision() == Decision::Deny && !as_a_whole.only_asks() {
        transfer.clear(event(), &[Use::Put(destination.resolved.clone(), Kind::Directory)], Stake::Covered)?;
    }
    let mirror = Mirror::of(&destination.resolved, call, &scope.dirs.state)
        .map_err(|error| Failure::io(format_args!("cannot prepare {}", scope.place(&destination.resolved)), error))?;
    let ends_in_slash = given.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path = if ends_in_slash { mirror.root().join("") } else { mirror.root() };
    // A file in the mirror has no content to build on.
    let options = [call.options.as_slice(), &["--whole-file".into()]].concat();
    let status =
        run(&options, &[path], Confinement { write: vec![mirror.stage().into()], ..Confinement::default() }, home)?;
    // rsync's own statuses for an upload that ran to its end, though perhaps without some files.
    if ![0, 23, 24, 25].contains(&status) {
        return Ok(status);
    }
    let arrivals = mirror.compare().map_err(|error| Failure::io("cannot examine the upload", error))?;
    let uses = arrivals.uses();
    let not_taken = |failure: Failure| failure.with_remarks(["Nothing of this upload was put in place.".into()]);
    if !uses.is_empty() {
        transfer.clear(event(), &uses, Stake::Kept).map_err(not_taken)?;
    }
    let applied = arrivals.apply(call.has("--mkpath"));
    let effect = if applied.is_ok() { Effect::Applied } else { Effect::Unknown };
    transfer.log_done("rsync", &Vec::from_iter(uses.iter().map(Use::path)), effect);
    applied.map(|()| status).map_err(|error| Failure::io("the upload was only partly put in place", error))
}

pub(super) fn serve(helper: &Helper, command: &str) -> Result<u8, Failure> {
    let transfer = Transfer::new(helper, "rsync")?;
    let call = match sys::can_bound(Bound::Files) {
        true => Invocation::of(command, &transfer.scope()),
        false => Err(format!("rsync through the gate needs {}; use scp or sftp", Bound::Files.need())),
    };
    let call = call.inspect_err(|reason| helper.log_refusal(command, reason));
    let call = call.map_err(|reason| Failure::new(Code::Denied, format!("denied: {reason}")))?;
    let home = &helper.dirs.home;
    if call.has("--sender") { send(&call, &transfer, home) } else { receive(command, &call, &transfer, home) }
}
