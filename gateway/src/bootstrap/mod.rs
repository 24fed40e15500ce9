//! Gets a helper running on a host: the one that answers, the cached one, or a new upload.

mod files;
mod install;
mod memo;
mod parcel;
mod script;
mod upload;

use std::time::Instant;

use hookgate_helper::GREETING_ARGUMENT;
use hookgate_protocol::text::shell_quote;
use hookgate_protocol::wire::{self, Frame};
use hookgate_protocol::{Code, Failure, Hello, Welcome};

use crate::caller::Caller;
use crate::helper_clock::HelperClock;
use crate::ssh::{Connection, Session};
pub(crate) use files::HelperFiles;
use files::{HelperFile, likeliest_platform};
pub use files::{helper_for, platform_of, supplied_helper};
use install::{DIRECTORIES, install};
use script::{Reply, Script};

const USUAL_INSTALLS: &str = r#"hookgate-helper /usr/local/bin/hookgate-helper "$HOME/.local/bin/hookgate-helper" "$HOME/.cargo/bin/hookgate-helper""#;

pub(crate) async fn start_helper(
    connection: &Connection,
    helpers: &HelperFiles,
    caller: &Caller,
) -> Result<(Session, Option<HelperClock>, Vec<String>), Failure> {
    let mut script = Script::new(connection.session(caller).await?, caller);
    match &caller.attach.destination.helper {
        Some(path) => use_configured(&mut script, path).await?,
        None => provide(&mut script, connection, helpers).await?,
    }
    let asked = Instant::now();
    let welcome = greet(&mut script).await?;
    let round_trip = script.session.round_trip.filter(|_| script.is_greeted).unwrap_or(asked.elapsed());
    let clock = welcome.clock.map(|reading| HelperClock::new(reading, round_trip));
    let Welcome { program, platform, account, .. } = &welcome;
    caller.trace(format!("helper {program} for {platform} is running as {account}")).await;
    Ok((script.session, clock, welcome.features))
}

async fn use_configured(script: &mut Script<'_>, path: &str) -> Result<(), Failure> {
    let word = match path.strip_prefix("~/") {
        Some(rest) => format!("\"$HOME\"/{}", shell_quote(rest)),
        None => shell_quote(path).into(),
    };
    match script.call(&format!("hg_installed {word}")).await? {
        Reply::Ready => Ok(()),
        _ => Err(script
            .failure(&format!("{path} is missing or does not run; install it, or correct `helper` in hosts.toml"))),
    }
}

async fn try_cached(script: &mut Script<'_>, file: Option<&HelperFile>) -> Result<Reply, Failure> {
    let Some(HelperFile { digest, size, .. }) = file else { return script.call("hg_absent").await };
    // Asking `hello` is otherwise the only way to time the link.
    let option = if script.session.round_trip.is_some() { GREETING_ARGUMENT } else { "" };
    script.call(&format!("hg_cached {digest} {size} '{option}' {}", DIRECTORIES.join(" "))).await
}

/// Starts the cached helper, else an upload, else one that is installed on the host.
async fn provide(script: &mut Script<'_>, connection: &Connection, helpers: &HelperFiles) -> Result<(), Failure> {
    let mut file = helpers.for_likeliest_platform().await;
    let platform = match try_cached(script, file.as_ref()).await? {
        Reply::Absent(uname) => platform_of(&uname),
        _ => return Ok(()),
    };
    if platform != likeliest_platform() {
        file = helpers.for_platform(&platform).await;
        if file.is_some() && matches!(try_cached(script, file.as_ref()).await?, Reply::Ready) {
            return Ok(());
        }
    }
    let problem = match &file {
        Some(file) => match install(script, connection, file).await? {
            Ok(()) => return Ok(()),
            Err(causes) => format!(
                "no directory can hold and run it ({causes}). Free some space or mount one with exec; or install \
                 hookgate-helper there and name it with `hookgate host add --helper PATH`"
            ),
        },
        None => format!(
            "there is none for {platform}. Run `hookgate helper add {platform}`, which puts one at {}; or \
             `cargo build` one on such a machine, and put it on the host's PATH",
            supplied_helper(&platform).display()
        ),
    };
    match script.call(&format!("hg_installed {USUAL_INSTALLS}")).await? {
        Reply::Ready => Ok(()),
        _ => Err(script.failure(&problem)),
    }
}

async fn greet(script: &mut Script<'_>) -> Result<Welcome, Failure> {
    if !script.is_greeted {
        script.send(wire::request(0, "hello", &Hello::default())).await?;
    }
    let line = script.line().await?;
    let frame = Frame::parse(&line).map_err(|failure| script.failure(&failure.message))?;
    if let Some(error) = frame.error {
        let failure = Failure::from(error);
        return Err(Failure::new(failure.code, format!("{}: {failure}", script.caller.host())));
    }
    let welcome: Welcome = frame.result().map_err(|failure| script.failure(&failure.message))?;
    if !Hello::default().versions.contains(&welcome.version) {
        let (name, Welcome { program, version, .. }) = (script.caller.host(), &welcome);
        let message = format!("the helper {program} on {name} speaks only protocol {version}; upgrade hookgate here");
        return Err(Failure::new(Code::Version, message));
    }
    Ok(welcome)
}
