//! The keeper: one process per user that holds connections open for short-lived callers.

mod askpass;
mod heartbeat;
mod pool;
mod relay;

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hookgate_helper::{Stamp, sys};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;

use crate::caller::Caller;
use crate::channel::Channel;
use crate::keeper_messages::{Request, Update};
pub use askpass::answer_for_ssh;
use pool::Pool;

/// The sole argument with which the `hookgate` executable starts itself as the keeper.
pub const KEEPER_ARGUMENT: &str = "--keeper";
/// How long the keeper stays without a caller or a connection.
const LINGER: Duration = Duration::from_secs(5);

struct Keeper {
    pool: Pool,
    stop: Notify,
}

/// Serves the listening socket that it was given as stdin.
pub fn keeper_main() -> ExitCode {
    sys::detach_from_caller();
    // Every caller and every host takes a descriptor.
    sys::allow_many_handles();
    if run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run() -> io::Result<()> {
    let listener = std::os::unix::net::UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let socket = listener.local_addr()?.as_pathname().map(PathBuf::from).ok_or(ErrorKind::NotFound)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let served = tokio::task::LocalSet::new().block_on(&runtime, async {
        serve(UnixListener::from_std(listener)?, &socket).await;
        Ok(())
    });
    runtime.shutdown_background();
    served
}

async fn serve(listener: UnixListener, socket: &Path) {
    let keeper = Rc::new(Keeper { pool: Pool::new(socket), stop: Notify::new() });
    let own_socket = Stamp::of(socket);
    // The file may be removed, or replaced by that of a newer keeper.
    let is_findable = || Stamp::of(socket).zip(own_socket).is_some_and(|(now, own)| now.same_object(&own));
    let (mut tick, mut last_needed) = (tokio::time::interval(Duration::from_secs(1)), Instant::now());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::task::spawn_local(serve_caller(keeper.clone(), stream))),
                // Out of descriptors, most likely: callers wait in the backlog until some are free.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
            () = keeper.stop.notified() => break,
            _ = tick.tick() => {
                let has_callers = Rc::strong_count(&keeper) > 1;
                if has_callers || (keeper.pool.is_needed() && is_findable()) {
                    last_needed = Instant::now();
                } else if last_needed.elapsed() > LINGER || !is_findable() {
                    break;
                }
            }
        }
    }
    if is_findable() {
        let _ = std::fs::remove_file(socket);
    }
}

fn is_own_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

async fn serve_caller(keeper: Rc<Keeper>, stream: UnixStream) {
    if !is_own_user(&stream) {
        return;
    }
    let mut channel = Channel::over_socket(stream);
    let request = channel.reader.line().await.and_then(|line| serde_json::from_slice(&line).ok());
    match request {
        Some(Request::Attach(attach)) => {
            let caller = Caller::new(*attach, channel);
            match caller.pulse_during(keeper.pool.relay_for(&caller)).await {
                Ok(relay) => relay.serve(caller.into_channel()).await,
                Err(failure) => caller.tell(&Update::Failed(failure)).await,
            }
        }
        Some(Request::Stop) => {
            keeper.stop.notify_one();
            // The caller learns from the closing of its socket that the keeper is done.
            std::future::pending::<()>().await;
        }
        None => {}
    }
}
