//! The system's `ssh` as a transport, for what the built-in client cannot do.

use std::process::Stdio;
use std::time::Duration;

use hookgate_protocol::{Code, Failure, START_COMMAND};
use tokio::process::Child;

use super::Session;
use super::settings::{Settings, arguments, missing_ssh};
use crate::caller::Caller;
use crate::channel::{Channel, OutputTail};
use crate::place::HostName;

/// Options meant for interactive logins, with the values that keep them out of the way.
const NEUTRAL: [(&str, &str); 7] = [
    ("remotecommand", "none"),
    ("permitlocalcommand", "no"),
    ("clearallforwardings", "yes"),
    ("controlmaster", "false"),
    ("sessiontype", "default"),
    ("stdinnull", "no"),
    ("forkafterauthentication", "no"),
];

const LONGEST_MASTER_CHECK: Duration = Duration::from_secs(5);

/// Such a master may be the only way in, as after a one-time code.
pub(super) async fn has_open_master(settings: &Settings, caller: &Caller) -> bool {
    if !settings.sources.mention("controlpath") {
        return false;
    }
    let mut command = caller.command("ssh");
    command.args(["-O", "check"]).args(arguments(&settings.name, caller.attach.destination.ssh_config.as_deref()));
    matches!(caller.within(LONGEST_MASTER_CHECK, command.output()).await, Some(Ok(output)) if output.status.success())
}

pub(super) fn session(settings: &Settings, caller: &Caller) -> Result<Session, Failure> {
    let mut command = caller.command("ssh");
    // Only options that this ssh has listed are named, since an older one would refuse the others.
    for (option, value) in NEUTRAL.iter().filter(|(option, _)| settings.all(option).next().is_some()) {
        command.arg(format!("-o{option}={value}"));
    }
    // A refused login is told from a dead host by what `ssh` says.
    command.arg("-oLogLevel=INFO");
    command.args(["-T", "-x", &format!("-oConnectTimeout={}", settings.connect_timeout().as_secs())]);
    command.args(arguments(&settings.name, caller.attach.destination.ssh_config.as_deref())).arg(START_COMMAND);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(missing_ssh)?;
    let (stdin, stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Failure::new(Code::Internal, "ssh has no pipes"))?;
    let printed = OutputTail::of_stderr(&mut child);
    Ok(Session { channel: Channel::over_pipes(stdin, stdout), printed, process: Some(child), round_trip: None })
}

pub(super) async fn refusal(ssh: &mut Child, printed: &OutputTail, name: &HostName) -> Option<Failure> {
    let status = tokio::time::timeout(Duration::from_secs(1), ssh.wait()).await.ok()?.ok()?;
    // Lets the last of its stderr be collected.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let said = printed.text();
    let code = match status.code()? {
        255 if said.contains("Host key verification failed") => Code::HostKey,
        255 if said.contains("Permission denied") || said.contains("authentication failures") => Code::Login,
        255 => Code::Unreachable,
        _ => return None,
    };
    Some(Failure::new(code, format!("ssh cannot connect to {name}: {said}")))
}
