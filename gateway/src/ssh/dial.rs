//! The byte stream to a host's sshd: a TCP connection or a ProxyCommand.

use std::io;
use std::net::{IpAddr, Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::process::Stdio;
use std::task::{Context, Poll};

use hookgate_helper::sys::acknowledge_promptly;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::Child;

use super::settings::Settings;
use crate::caller::Caller;
use crate::channel::OutputTail;

/// Whatever russh can speak SSH over.
pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// Ends the stream when dropped, even if russh is stuck writing to a frozen host.
#[derive(Default)]
pub(super) struct StreamGuard {
    socket: Option<std::net::TcpStream>,
    _proxy: Option<Child>,
    /// The last of a ProxyCommand's stderr.
    pub(super) printed: OutputTail,
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        if let Some(socket) = &self.socket {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

pub(super) fn proxy(
    command_line: &str,
    settings: &Settings,
    caller: &Caller,
) -> io::Result<(Box<dyn Stream>, StreamGuard)> {
    let mut command = caller.command(caller.attach.env.get("SHELL").map_or("/bin/sh", String::as_str));
    command.arg("-c").arg(format!("exec {}", settings.expand_tokens(command_line, caller)));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdout, stdin) = child.stdout.take().zip(child.stdin.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let printed = OutputTail::of_stderr(&mut child);
    Ok((Box::new(tokio::io::join(stdout, stdin)), StreamGuard { socket: None, _proxy: Some(child), printed }))
}

async fn resolve(settings: &Settings, caller: &Caller) -> Vec<SocketAddr> {
    let (name, port) = (settings.hostname(), settings.port());
    // A static executable cannot safely load the system's NSS modules, such as the one for `.local` names.
    if cfg!(target_feature = "crt-static")
        && name.parse::<IpAddr>().is_err()
        && let Ok(output) = caller.command("getent").args(["ahosts", name]).output().await
    {
        let found = parse_ahosts(&String::from_utf8_lossy(&output.stdout), port);
        if !found.is_empty() {
            return found;
        }
    }
    tokio::net::lookup_host((name, port)).await.into_iter().flatten().collect()
}

/// `getent ahosts` lists each address once for each type of socket.
fn parse_ahosts(listing: &str, port: u16) -> Vec<SocketAddr> {
    let addresses = listing.lines().filter(|line| line.contains("STREAM")).filter_map(|line| line.split(' ').next());
    addresses.filter_map(|address| Some(SocketAddr::new(address.parse().ok()?, port))).collect()
}

pub(super) async fn tcp(settings: &Settings, caller: &Caller) -> io::Result<(Box<dyn Stream>, StreamGuard)> {
    let mut addresses = resolve(settings, caller).await;
    if addresses.is_empty() {
        return Err(io::Error::other("the name does not resolve"));
    }
    match settings.get("addressfamily") {
        Some("inet") => addresses.retain(SocketAddr::is_ipv4),
        Some("inet6") => addresses.retain(SocketAddr::is_ipv6),
        _ => {}
    }
    // An address that swallows packets must leave time for the next one.
    let share = settings.connect_timeout() / u32::try_from(addresses.len()).unwrap_or(1).clamp(1, 4);
    let mut last_error = io::Error::other("the name has no address of the wanted family");
    for address in addresses {
        match tokio::time::timeout(share, connect(address, settings)).await {
            Ok(Ok(stream)) => {
                let socket = Some(stream.as_fd().try_clone_to_owned()?.into());
                let guard = StreamGuard { socket, _proxy: None, printed: OutputTail::default() };
                return Ok((Box::new(PromptlyAcknowledged { stream, reads_left: SET_UP_READS }), guard));
            }
            Ok(Err(error)) => last_error = error,
            Err(_) => last_error = io::Error::other("the connection timed out"),
        }
    }
    Err(last_error)
}

async fn connect(address: SocketAddr, settings: &Settings) -> io::Result<TcpStream> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if let Some(source) = settings.get("bindaddress") {
        let mut sources = tokio::net::lookup_host((source, 0)).await?;
        let same_family = sources.find(|source| source.is_ipv4() == address.is_ipv4());
        socket.bind(same_family.ok_or(io::ErrorKind::AddrNotAvailable)?)?;
    }
    socket.set_keepalive(settings.is_on("tcpkeepalive"))?;
    socket.set_nodelay(true)?;
    socket.connect(address).await
}

/// More than a login takes. After it, delayed acknowledgements ride on replies and cost nothing.
const SET_UP_READS: u32 = 64;

/// sshd holds small packets back until a session starts, so a delayed acknowledgement would stall a login by 40 ms.
struct PromptlyAcknowledged {
    stream: TcpStream,
    reads_left: u32,
}

impl AsyncRead for PromptlyAcknowledged {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.stream).poll_read(context, buffer);
        if polled.is_ready() && self.reads_left > 0 {
            self.reads_left -= 1;
            acknowledge_promptly(&self.stream);
        }
        polled
    }
}

impl AsyncWrite for PromptlyAcknowledged {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
