//! The server's own stdin and stdout, and the signals that stop it.

use std::io;
use std::os::fd::AsFd;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

/// What the client sends.
pub(super) type Input = Box<dyn AsyncRead + Send + Unpin>;
/// What the client is sent.
pub(super) type Output = Box<dyn AsyncWrite + Send + Unpin>;

fn as_socket(stream: impl AsFd) -> io::Result<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.as_fd().try_clone_to_owned()?);
    // Fails for anything but a Unix socket.
    socket.local_addr()?;
    socket.set_nonblocking(true)?;
    UnixStream::from_std(socket)
}

/// Clients on Node give their servers sockets, which rmcp would read on a thread that a signal cannot stop.
#[expect(clippy::disallowed_methods, reason = "the transport reports a failed write")]
pub(super) fn streams() -> (Input, Output) {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    (
        as_socket(io::stdin()).map_or_else(|_| Box::new(input) as _, |socket| Box::new(socket) as _),
        as_socket(io::stdout()).map_or_else(|_| Box::new(output) as _, |socket| Box::new(socket) as _),
    )
}

/// Commands run in process groups of their own, so they would outlive a server that a signal simply killed.
pub(super) async fn told_to_stop() {
    let wait = |kind| async move {
        match signal(kind) {
            Ok(mut signals) => drop(signals.recv().await),
            Err(_) => std::future::pending().await,
        }
    };
    tokio::select! {
        () = wait(SignalKind::terminate()) => {}
        () = wait(SignalKind::interrupt()) => {}
        () = wait(SignalKind::hangup()) => {}
    }
}
