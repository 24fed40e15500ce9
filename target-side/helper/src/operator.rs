//! The commands that root runs on an enforced host: `approve` and `disconnect`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use hookgate_config::HOST_POLICY;
use hookgate_protocol::text::{count, lines, one_line, show_path};
use hookgate_protocol::{Code, Failure};
use jiff::Timestamp;
use pico_args::Arguments;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::grants::{Grant, Held};
use crate::settings::read_if_owned_by_root;
use crate::sys;
use crate::times::parse_length;

/// The account that a command is about.
struct Account {
    name: String,
    uid: u32,
    state: PathBuf,
}

fn usage(error: pico_args::Error) -> Failure {
    Failure::invalid(format!("{error}; see `hookgate-helper --help`"))
}

fn no_more(arguments: Arguments) -> Result<(), Failure> {
    let unknown = arguments.finish().into_iter().next();
    unknown
        .map_or(Ok(()), |word| Err(Failure::invalid(format!("{word:?} is unknown here; see `hookgate-helper --help`"))))
}

fn span(text: &str) -> Result<Duration, &'static str> {
    let length = parse_length(text).filter(|length| length.is_positive());
    length.map(|length| length.unsigned_abs()).ok_or("give a length of time, such as 30m, 1h or 2d")
}

impl Account {
    /// A static program cannot ask a directory service, but `getent` can.
    fn named_in(arguments: &mut Arguments) -> Result<Self, Failure> {
        let name: String = arguments.value_from_str("--account").map_err(usage)?;
        if !rustix::process::geteuid().is_root() {
            return Err(Failure::new(Code::Denied, "only root can do this; run it with sudo"));
        }
        let found = Command::new("getent").args(["passwd", "--", &name]).output();
        let entry = found.map_err(|error| Failure::io("cannot run getent", error))?.stdout;
        let entry = String::from_utf8_lossy(&entry);
        match Vec::from_iter(entry.trim_end().split(':')).as_slice() {
            [_, _, uid, _, _, home, _] if let Ok(uid) = uid.parse() => {
                Ok(Self { name, uid, state: PathBuf::from(home).join(".local/state/hookgate") })
            }
            _ => Err(Failure::new(Code::NotFound, format!("this host has no account {}", one_line(&name)))),
        }
    }
}

/// The account's text is indented, so that none of it can pass for hookgate's own.
fn describe_held(held: &Held) -> String {
    let request = &held.request;
    let mut text = format!("{}: {} in {}", held.id(), one_line(&request.op), one_line(&request.cwd));
    text.extend(lines(&request.detail).lines().map(|line| format!("\n      {line}")));
    text.extend(request.reasons.iter().map(|reason| format!("\n  because {}", one_line(reason))));
    text + &format!("\n  rules: {}", one_line(&held.rules.join(", ")))
}

fn describe_grant(grant: &Grant) -> String {
    let what = if grant.request.is_some() { "that one call" } else { "every question" };
    let until = Timestamp::from_second(grant.until).unwrap_or_default();
    one_line(&format!("{}: {what} under {}, until {until}, by {}", grant.id, grant.rules.join(", "), grant.by))
}

fn approve(mut arguments: Arguments) -> Result<String, Failure> {
    let (revokes, as_json) = (arguments.contains("--revoke"), arguments.contains("--json"));
    let policy: Option<PathBuf> = arguments.opt_value_from_str("--host-policy").map_err(usage)?;
    let length = arguments.opt_value_from_fn("--for", span).map_err(usage)?;
    let by: Option<String> = arguments.opt_value_from_str("--by").map_err(usage)?;
    let account = Account::named_in(&mut arguments)?;
    let id: Option<String> = arguments.opt_free_from_str().map_err(usage)?;
    no_more(arguments)?;
    let policy = policy.unwrap_or_else(|| HOST_POLICY.into());
    if read_if_owned_by_root(&policy)?.is_none() {
        return Err(Failure::invalid(format!("{} does not exist; give the gate's --host-policy", show_path(&policy))));
    }
    let is_same = |held: &Held| PathBuf::from(&held.request.policy).canonicalize().ok() == policy.canonicalize().ok();
    let mut held = Vec::from_iter(Held::all(&account.state).into_iter().filter(is_same));
    let grants = Grant::in_force(&policy, account.uid, &account.state);
    let missing = |what| {
        let message =
            format!("{} has nothing {what} under that id and policy; without the id, this lists them", account.name);
        Failure::new(Code::NotFound, message)
    };
    let Some(id) = id else {
        if revokes || length.is_some() {
            return Err(Failure::invalid("give the id too; without --revoke and --for, this lists them"));
        }
        held.retain(|held| grants.iter().all(|grant| grant.id != held.id()));
        if as_json {
            let held = Vec::from_iter(held.iter().map(|held| json!({"id": held.id(), "request": held})));
            return Ok(json!({"held": held, "granted": grants}).to_string());
        }
        let held = held.iter().map(|held| format!("held {}", describe_held(held)));
        let all = Vec::from_iter(held.chain(grants.iter().map(|grant| format!("granted {}", describe_grant(grant)))));
        return Ok(if all.is_empty() { "nothing is held or granted".into() } else { all.join("\n") });
    };
    if revokes {
        let grant = grants.iter().find(|grant| grant.id == id).ok_or_else(|| missing("granted"))?;
        grant.revoke(&policy).map_err(|error| Failure::io("cannot remove the grant", error))?;
        return Ok(if as_json {
            json!({"revoked": grant}).to_string()
        } else {
            format!("revoked {}", describe_grant(grant))
        });
    }
    let held = held.iter().find(|held| held.id() == id).ok_or_else(|| missing("held"))?;
    let by = by.or_else(|| std::env::var("SUDO_USER").ok()).unwrap_or_else(|| "root".into());
    let grant = Grant::new(held, account.uid, by, length).and_then(|grant| grant.store(&policy).map(|()| grant));
    let grant = grant.map_err(|error| Failure::io("cannot write the grant", error))?;
    Ok(match as_json {
        true => json!({"request": held, "granted": grant}).to_string(),
        false => format!("held {}\ngranted {}", describe_held(held), describe_grant(&grant)),
    })
}

fn disconnect(mut arguments: Arguments) -> Result<String, Failure> {
    let account = Account::named_in(&mut arguments)?;
    no_more(arguments)?;
    if account.uid == 0 {
        return Err(Failure::invalid("root's processes include the listening sshd; end its sessions by hand"));
    }
    let connections = sys::connections_of(account.uid).map_err(|error| Failure::io("cannot find them", error))?;
    // One that has ended meanwhile is not counted.
    let ended = connections.iter().filter(|it| kill_process(it.process, Signal::KILL).is_ok()).count();
    Ok(format!("ended {} of {}; its jobs run on", count(ended, "connection"), one_line(&account.name)))
}

/// Gives the exit status.
pub(crate) fn run(command: &str, arguments: &[&str]) -> u8 {
    let arguments = Arguments::from_vec(arguments.iter().map(Into::into).collect());
    match if command == "approve" { approve(arguments) } else { disconnect(arguments) } {
        Ok(text) => writeln!(io::stdout(), "{text}").is_err().into(),
        Err(failure) => {
            let _ = writeln!(io::stderr(), "hookgate-helper: {}", lines(&failure.message));
            if failure.code == Code::Invalid { 2 } else { 1 }
        }
    }
}
