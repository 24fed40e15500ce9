//! Gets a helper running on a host: the one that answers, the cached one, or a new upload.

mod files;
mod script;
mod upload;

use std::time::Instant;

use hookgate_config::SHARED_DIRECTORIES;
use hookgate_protocol::digest::random_token;
use hookgate_protocol::text::shell_quote;
use hookgate_protocol::wire::{self, Frame};
use hookgate_protocol::{Code, Failure, Hello, Welcome};

use crate::caller::Caller;
use crate::helper_clock::HelperClock;
use crate::ssh::{Connection, Session};
pub(crate) use files::HelperFiles;
use files::{HelperFile, platform_of, supplied_path, this_platform};
use script::{Reply, Script};

/// The home first. The others are for a home that is full, read-only or noexec.
const DIRECTORIES: [&str; 4] = ["home", SHARED_DIRECTORIES[0], SHARED_DIRECTORIES[1], SHARED_DIRECTORIES[2]];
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
    let clock = welcome.clock.map(|reading| HelperClock::new(reading, asked.elapsed()));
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
    match file {
        Some(file) => script.call(&format!("hg_cached {} {} {}", file.digest, file.size, DIRECTORIES.join(" "))).await,
        None => script.call("hg_absent").await,
    }
}

/// Starts the cached helper, else an upload, else one that is installed on the host.
async fn provide(script: &mut Script<'_>, connection: &Connection, helpers: &HelperFiles) -> Result<(), Failure> {
    // Guessing that the host is like this machine saves asking it first.
    let mut file = helpers.for_this_platform().await;
    let platform = match try_cached(script, file.as_ref()).await? {
        Reply::Absent(uname) => platform_of(&uname),
        _ => return Ok(()),
    };
    if platform != this_platform() {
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
            "there is none for {platform}. Build hookgate-helper for that platform (`cargo build --release --bin \
             hookgate-helper` on such a machine), and put it at {} or on the host's PATH",
            supplied_path(&platform).display()
        ),
    };
    match script.call(&format!("hg_installed {USUAL_INSTALLS}")).await? {
        Reply::Ready => Ok(()),
        _ => Err(script.failure(&problem)),
    }
}

/// The inner error lists why each directory would not do.
async fn install(
    script: &mut Script<'_>,
    connection: &Connection,
    file: &HelperFile,
) -> Result<Result<(), String>, Failure> {
    let token = random_token().map_err(|error| Failure::io("cannot name the upload", error))?;
    let (caller, mut causes) = (script.caller, Vec::new());
    for directory in DIRECTORIES {
        let mut reply = script.call(&format!("hg_prepare {directory} {token}")).await?;
        if let Reply::Prepared(part) = reply {
            caller.trace(format!("uploading {} to {part}", file.path.display())).await;
            reply = upload::send(file, &part, connection, script).await?;
        }
        if let Reply::Received = reply {
            reply = script.call("hg_install").await?;
        }
        if let Reply::Failed(cause) = reply {
            causes.push(cause.replace("No space left on device", "the disk is full"));
            continue;
        }
        if !causes.is_empty() {
            let name = caller.host();
            caller.warn(format!("the helper on {name} is kept under {directory} ({})", causes.join("; "))).await;
        }
        return Ok(Ok(()));
    }
    Ok(Err(causes.join("; ")))
}

async fn greet(script: &mut Script<'_>) -> Result<Welcome, Failure> {
    script.send(wire::request(0, "hello", &Hello::default())).await?;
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
