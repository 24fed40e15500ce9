//! Having Linux hold a command to a [`Confinement`].

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hookgate_judge::Confinement;
use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};

use super::Bound;

/// The first version that also governs truncation; an older kernel would let a command empty any file.
const FILES: ABI = ABI::V3;
const HARMLESS_DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];

fn handling(ruleset: Ruleset, bound: Bound) -> Result<Ruleset, RulesetError> {
    match bound {
        Bound::Files => ruleset.handle_access(AccessFs::from_write(FILES)),
        Bound::Tcp => ruleset.handle_access(AccessNet::ConnectTcp),
        Bound::Udp => ruleset.handle_access(AccessNet::ConnectSendUdp),
        Bound::Sockets => ruleset.handle_access(AccessFs::ResolveUnix)?.scope(Scope::AbstractUnixSocket),
        Bound::Signals => ruleset.scope(Scope::Signal),
    }
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(crate) fn can_bound(bound: Bound) -> bool {
    handling(strict(), bound).and_then(Ruleset::create).is_ok()
}

/// Landlock can only grant, so all that lies beside the way to a hidden path is granted in place of `path`.
fn add_all_but_hidden(path: &Path, hidden: &[PathBuf], granted: &mut Vec<PathBuf>) {
    if hidden.iter().all(|it| !it.starts_with(path) && !path.starts_with(it)) {
        return granted.push(path.into());
    }
    if hidden.iter().any(|it| path.starts_with(it)) {
        return;
    }
    let id = |found: fs::Metadata| (found.dev(), found.ino());
    let hidden_ids = Vec::from_iter(hidden.iter().filter_map(|it| it.metadata().ok().map(id)));
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A grant is to a file and not to its name, so a link of either kind would open what it leads to.
        if entry.metadata().is_ok_and(|found| !found.is_symlink() && !hidden_ids.contains(&id(found))) {
            add_all_but_hidden(&entry.path(), hidden, granted);
        }
    }
}

fn restrict(Confinement { write, read, hide, tcp, udp, sockets, .. }: &Confinement) -> Result<(), RulesetError> {
    let mut ruleset = handling(strict(), Bound::Files)?;
    let reading = match read {
        Some(_) => AccessFs::from_read(FILES),
        None if hide.is_empty() => BitFlags::EMPTY,
        None => AccessFs::ReadFile.into(),
    };
    if !reading.is_empty() {
        ruleset = ruleset.handle_access(reading)?;
    }
    for (bound, is_wanted) in [
        (Bound::Tcp, tcp.is_some()),
        (Bound::Udp, udp.is_some()),
        (Bound::Sockets, sockets.is_some()),
        // Tried first, since some backports claim it and then refuse it. `doctor` says where it is missing.
        (Bound::Signals, can_bound(Bound::Signals)),
    ] {
        ruleset = if is_wanted { handling(ruleset, bound)? } else { ruleset };
    }
    // A rule for a file then drops the rights that only a directory can have.
    let mut rules = ruleset.set_compatibility(CompatLevel::BestEffort).create()?;
    let writable = || write.iter().map(PathBuf::as_path).chain(HARMLESS_DEVICES.map(Path::new));
    rules = rules.add_rules(path_beneath_rules(writable(), AccessFs::from_write(FILES)))?;
    if !reading.is_empty() {
        let (everything, mut shown) = ([PathBuf::from("/")], Vec::new());
        let readable = || writable().chain(read.as_deref().unwrap_or(&everything).iter().map(PathBuf::as_path));
        readable().for_each(|path| add_all_but_hidden(path, hide, &mut shown));
        rules = rules.add_rules(path_beneath_rules(shown, reading))?;
        let listable = readable().filter(|path| read.is_some() && path.is_dir());
        rules = rules.add_rules(path_beneath_rules(listable, AccessFs::ReadDir))?;
    }
    if let Some(sockets) = sockets {
        rules = rules.add_rules(path_beneath_rules(write.iter().chain(sockets), AccessFs::ResolveUnix))?;
    }
    for (ports, access) in [(tcp, AccessNet::ConnectTcp), (udp, AccessNet::ConnectSendUdp)] {
        rules =
            rules.add_rules(ports.iter().flatten().map(|port| Ok::<_, RulesetError>(NetPort::new(*port, access))))?;
    }
    rules.restrict_self().map(drop)
}

pub(crate) fn confine_thread(confinement: &Confinement) -> io::Result<()> {
    restrict(confinement).map_err(|error| io::Error::other(format!("Landlock cannot confine it ({error})")))
}
