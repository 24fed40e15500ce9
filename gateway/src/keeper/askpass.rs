//! Carries the prompts of a system `ssh` to the caller, since the keeper has no terminal.
//!
//! `ssh` starts `hookgate` as its SSH_ASKPASS program, which sends the prompt to a socket that the keeper listens on.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hookgate_protocol::digest::random_token;
use hookgate_protocol::wire::json_line;
use tokio::net::UnixListener;

use super::is_own_user;
use crate::caller::{ASKPASS_SOCKET_VARIABLE, Caller};
use crate::channel::Channel;

/// Removes its file when dropped.
struct PromptSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl PromptSocket {
    fn bind_in(directory: &Path) -> Option<Self> {
        let path = directory.join(random_token().ok()?.get(..16)?);
        Some(Self { listener: UnixListener::bind(&path).ok()?, path })
    }

    async fn relay_to(&self, caller: &Caller) {
        while let Ok((stream, _)) = self.listener.accept().await {
            if !is_own_user(&stream) {
                continue;
            }
            let mut channel = Channel::over_socket(stream);
            let line = channel.reader.line().await.unwrap_or_default();
            let text: String = serde_json::from_slice(&line).unwrap_or_default();
            let echo = text.contains("(yes/no");
            channel.writer.send(json_line(&caller.ask(text, echo).await)).await;
        }
    }
}

impl Drop for PromptSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// Relays prompts for as long as `work` runs.
pub(super) async fn during<T>(caller: &Caller, directory: &Path, work: impl Future<Output = T>) -> T {
    let socket = if caller.attach.interactive { PromptSocket::bind_in(directory) } else { None };
    let Some(socket) = socket else { return work.await };
    caller.set_askpass_socket(socket.path.clone());
    let mut work = std::pin::pin!(work);
    tokio::select! {
        result = &mut work => result,
        () = socket.relay_to(caller) => work.await,
    }
}

/// If `ssh` started this process to put a question, relays it and gives the status to exit with.
pub fn answer_for_ssh() -> Option<ExitCode> {
    let socket = std::env::var_os(ASKPASS_SOCKET_VARIABLE)?;
    let printed = ask_keeper(socket.as_ref()).is_some_and(|answer| writeln!(std::io::stdout(), "{answer}").is_ok());
    Some(if printed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn ask_keeper(socket: &Path) -> Option<String> {
    let mut stream = UnixStream::connect(socket).ok()?;
    let prompt = std::env::args_os().nth(1)?;
    stream.write_all(&json_line(&prompt.to_string_lossy())).ok()?;
    let reply = BufReader::new(stream).lines().next()?.ok()?;
    serde_json::from_str(&reply).ok()
}
