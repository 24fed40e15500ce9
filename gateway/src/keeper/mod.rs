//! The keeper: one process per user that holds connections open for short-lived callers.

mod askpass;
mod caller;
mod frames;
mod links;
mod messages;
mod relay;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;
use std::time::{Duration, Instant};

use hookgate_helper::{Stamp, sys};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;

pub use askpass::answer_for_ssh;
pub(crate) use caller::Caller;
pub(crate) use frames::{Frames, Sink, Source};
use links::Links;
pub use messages::Prompt;
pub(crate) use messages::{Attach, CALL_BITS, Destination, Opening, Step, encode};

/// The sole argument with which the `hookgate` executable starts itself as the keeper.
pub const KEEPER_ARGUMENT: &str = "--keeper";
const LINGER: Duration = Duration::from_secs(5);

struct Keeper {
    links: Links,
    stop: Notify,
}

/// Serves the listening socket that it was given as stdin.
pub fn keeper_main() -> ExitCode {
    sys::detach_from_caller();
    // Every caller and every host takes a descriptor.
    sys::allow_many_handles();
    let run = || {
        let listener = std::os::unix::net::UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        listener.set_nonblocking(true)?;
        let socket = listener.local_addr()?.as_pathname().map(PathBuf::from).ok_or(std::io::ErrorKind::NotFound)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
        let served = tokio::task::LocalSet::new().block_on(&runtime, async {
            serve(UnixListener::from_std(listener)?, &socket).await;
            std::io::Result::Ok(())
        });
        runtime.shutdown_background();
        served
    };
    if run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn serve(listener: UnixListener, socket: &Path) {
    let keeper = Rc::new(Keeper { links: Links::new(socket), stop: Notify::new() });
    let own_socket = Stamp::of(socket);
    let is_findable = || Stamp::of(socket).zip(own_socket).is_some_and(|(now, own)| now.same_object(&own));
    let (mut tick, mut last_needed) = (tokio::time::interval(Duration::from_secs(1)), Instant::now());
    loop {
        tokio::select! {
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(tokio::task::spawn_local(welcome(keeper.clone(), stream))),
                // Out of descriptors, most likely: callers wait in the backlog until some are free.
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            },
            () = keeper.stop.notified() => break,
            _ = tick.tick() => {
                let has_callers = Rc::strong_count(&keeper) > 1;
                if has_callers || keeper.links.any_open() && is_findable() {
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

async fn welcome(keeper: Rc<Keeper>, stream: UnixStream) {
    if !is_own_user(&stream) {
        return;
    }
    let (reader, writer) = stream.into_split();
    let (mut frames, sink) = (Frames::new(Source::Socket(reader)), Sink::Socket(writer));
    match frames.line().await.and_then(|line| serde_json::from_slice(&line).ok()) {
        Some(Opening::Attach(attach)) => {
            let caller = Caller::new(*attach, frames, sink);
            match keeper.links.get(&caller).await {
                Ok(link) => link.serve(caller).await,
                Err(failure) => caller.tell(&Step::Failed(failure)).await,
            }
        }
        Some(Opening::Stop) => {
            keeper.stop.notify_one();
            // The caller learns from the closing of its socket that the keeper is done.
            std::future::pending::<()>().await;
        }
        None => {}
    }
}
