//! Carries the prompts of a system `ssh` to the caller, since the keeper has no terminal.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hookgate_protocol::digest::random_token;
use tokio::net::UnixListener;
use tokio::process::Command;

use super::{Caller, Frames, Sink, Source, encode, is_own_user};

const SOCKET_VARIABLE: &str = "HOOKGATE_ASKPASS_SOCKET";

pub(super) fn point_at(command: &mut Command, socket: &Path) {
    if let Ok(program) = std::env::current_exe() {
        command.env("SSH_ASKPASS", program).env("SSH_ASKPASS_REQUIRE", "force").env(SOCKET_VARIABLE, socket);
    }
}

struct Listening(UnixListener, PathBuf);

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.1);
    }
}

/// Answers prompts for as long as `work` runs.
pub(super) async fn during<T>(caller: &Caller, directory: &Path, work: impl Future<Output = T>) -> T {
    let listen = || {
        let path = directory.join(random_token().ok()?.get(..16)?);
        Some(Listening(UnixListener::bind(&path).ok()?, path))
    };
    let Some(listening) = caller.attach.interactive.then(listen).flatten() else { return work.await };
    let _ = caller.askpass_socket.set(listening.1.clone());
    let answer_all = async {
        while let Ok((stream, _)) = listening.0.accept().await {
            if !is_own_user(&stream) {
                continue;
            }
            let (reader, writer) = stream.into_split();
            let line = Frames::new(Source::Socket(reader)).line().await.unwrap_or_default();
            let text: String = serde_json::from_slice(&line).unwrap_or_default();
            let echo = text.contains("(yes/no");
            Sink::Socket(writer).send(encode(&caller.ask(text, echo).await)).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        result = work => result,
        never = answer_all => never,
    }
}

/// If `ssh` started this process to put a question, relays it and gives the status to exit with.
pub fn answer_for_ssh() -> Option<ExitCode> {
    let socket = std::env::var_os(SOCKET_VARIABLE)?;
    let relay = || {
        let mut stream = std::os::unix::net::UnixStream::connect(socket).ok()?;
        stream.write_all(&encode(&std::env::args_os().nth(1)?.to_string_lossy())).ok()?;
        let answer: String = serde_json::from_str(&BufReader::new(stream).lines().next()?.ok()?).ok()?;
        writeln!(std::io::stdout(), "{answer}").ok()
    };
    Some(relay().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
