//! Running one call's blocking steps, with progress and cancellation.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::work::guarded;
use hookgate_protocol::{Cancel, Code, Effect, Failure, Io, Query, Service, lock};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::output::Output;

const PROGRESS_EVERY: Duration = Duration::from_millis(500);
/// Further calls wait their turn. The runtime has more threads than this, so stdin is still read meanwhile.
static FREE_SLOTS: Semaphore = Semaphore::const_new(256);

/// A tool call that is under way. Dropping it cancels whatever the call is still doing.
pub(super) struct RunningCall<'a> {
    gateway: &'a Arc<Gateway>,
    client: &'a RequestContext<RoleServer>,
    cancel: Cancel,
    began: Instant,
    pub(super) output: Arc<Mutex<Output>>,
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl<'a> RunningCall<'a> {
    pub(super) fn new(gateway: &'a Arc<Gateway>, client: &'a RequestContext<RoleServer>, cancel: Cancel) -> Self {
        Self { gateway, client, cancel, began: Instant::now(), output: Arc::default() }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        step: impl FnOnce(&Gateway, &mut Io) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let (gateway, output, cancel) = (self.gateway.clone(), self.output.clone(), self.cancel.clone());
        let slot = self.with_progress(FREE_SLOTS.acquire()).await?;
        let task = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            let mut io = Io::quiet(cancel);
            io.cancel.check()?;
            io.output = Box::new(|channel, bytes| {
                lock(&output).push(channel, bytes);
                Ok(())
            });
            guarded(|| step(&gateway, &mut io))
        });
        let lost = |error| Failure::new(Code::Internal, format!("the call was lost: {error}"));
        let finished = self.with_progress(task).await.and_then(|joined| joined.map_err(lost));
        finished.map_err(|failure| failure.with_effect(Effect::Unknown))?
    }

    pub(super) async fn query<T: DeserializeOwned>(&self, query: Query<Place>) -> Result<T, Failure> {
        let answer = self.run(move |gateway, io| gateway.query(query, io)).await?;
        serde_json::from_value(answer).map_err(|error| Failure::new(Code::Protocol, error.to_string()))
    }

    /// Awaits `future` until the client cancels. Progress also keeps a client's own timeout from firing.
    pub(super) async fn with_progress<T>(&self, future: impl Future<Output = T>) -> Result<T, Failure> {
        let reporting = async {
            let Some(token) = self.client.meta.get_progress_token() else { return std::future::pending().await };
            loop {
                tokio::time::sleep(PROGRESS_EVERY).await;
                let mut progress = ProgressNotificationParam::new(token.clone(), self.began.elapsed().as_secs_f64());
                progress.message = lock(&self.output).latest_line();
                let _ = self.client.peer.notify_progress(progress).await;
            }
        };
        tokio::select! {
            result = future => Ok(result),
            never = reporting => never,
            () = self.client.ct.cancelled() => Err(Failure::new(Code::Cancelled, "the call was cancelled")),
        }
    }
}
