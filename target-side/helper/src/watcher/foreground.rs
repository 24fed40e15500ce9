//! `hookgate watch`: the process that stands for the program, towards the shell that started it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use hookgate_protocol::text::{shell_quote, show_path};
use hookgate_protocol::{Cancel, Context, Failure, Route, TargetPath, Then, change_id};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::*;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;

use crate::audit::mask;
use crate::keep::Visit;
use crate::pipeline::Helper;
use crate::process::shell_status;
use crate::sys;
use crate::watch::{Launcher, Order, Session, Work, set_id_program};

const PASSED_ON: [i32; 12] =
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT];
/// As from a shell.
const NOT_FOUND: u8 = 127;
const CANNOT_RUN: u8 = 126;

/// What the terminal or the program sends to their process group, the program gets by itself.
fn pass_signals_on(program: Pid) -> io::Result<()> {
    let mut signals = SignalsInfo::<WithOrigin>::new(PASSED_ON)?;
    let pass_on = move || {
        let from_others =
            signals.forever().filter(|it| it.process.is_some_and(|sender| sender.pid != program.as_raw_pid()));
        for signal in from_others.filter_map(|origin| Signal::from_named_raw(origin.signal)) {
            let _ = kill_process(program, signal);
        }
    };
    std::thread::Builder::new().spawn(pass_on).map(drop)
}

fn order_for(argv: &[OsString], directory: &Path) -> Result<Order, Failure> {
    let (helper, place) = (Helper::in_process(), Some(TargetPath::plain(directory)));
    let (context, route) = (Context { cwd: place.clone(), project: place, ..Context::default() }, Route::default());
    let scope = helper.scope(&context, &route, Then::Advise, &Cancel::default());
    // Every change that the program made would be denied.
    if let Some(error) = scope.host.rules.error.iter().chain(scope.settings.broken.iter().map(|it| &it.error)).next() {
        return Err(error.clone().into());
    }
    let words = Vec::from_iter(argv.iter().map(|word| shell_quote(&word.to_string_lossy()).into_owned()));
    let header = Visit::new(&scope, &scope.cancel).header(&change_id(None)?, "watch", Some(mask(&words.join(" "))));
    let host_policy = scope.host.rules.path.as_path().into();
    Ok(Order {
        host_policy,
        is_enforced: false,
        context: context.clone(),
        route: route.clone(),
        work: Work { header, ..Work::default() },
    })
}

fn not_started(name: &OsStr, error: io::Error, warn: impl Fn(&str)) -> u8 {
    let status = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN };
    warn(&Failure::io(format_args!("cannot run {}", show_path(name.as_ref())), error).message);
    status
}

/// Runs a program in `directory` under the watch, and gives its exit status. If a signal ends it, that ends this too.
pub fn run_watched(argv: &[OsString], directory: &Path, warn: impl Fn(&str)) -> Result<u8, Failure> {
    let (name, arguments) = argv.split_first().ok_or_else(|| Failure::invalid("name the program to watch"))?;
    let mut command = Command::new(name);
    command.args(arguments).current_dir(directory);
    let needs_rights =
        set_id_program(name.as_ref(), directory).map(|it| format!("{} needs rights of its own", show_path(&it)));
    if let Some(cause) = needs_rights.or_else(|| sys::obstacle_to_watching().map(String::from)) {
        match sys::has_watcher() {
            true => warn("this is being watched already, and runs under that watch"),
            false => warn(&format!("this runs unwatched, since {cause}")),
        }
        return Ok(not_started(name, command.exec(), warn));
    }
    let link = match Launcher::new(&command, order_for(argv, directory)?, Session::Shared).and_then(Launcher::launch) {
        Ok(link) => link,
        Err(error) => return Ok(not_started(name, error, warn)),
    };
    let status = pass_signals_on(link.program).and_then(|()| link.wait());
    let status = status.map_err(|error| Failure::io("the program is no longer watched", error))?;
    link.finish().warnings.iter().for_each(|warning| warn(warning));
    status.signal().into_iter().for_each(|signal| drop(emulate_default_handler(signal)));
    Ok(shell_status(status))
}
