//! The commands that a person types.
//!
//! The operations share `operation` (their arguments), `perform`, `progress` and `report`.

pub(crate) mod approve;
pub(crate) mod attach;
pub(crate) mod changes;
pub(crate) mod diff;
pub(crate) mod doctor;
pub(crate) mod helper;
pub(crate) mod host;
pub(crate) mod install;
pub(crate) mod job;
pub(crate) mod log;
mod log_heads;
pub(crate) mod operation;
pub(crate) mod perform;
pub(crate) mod policy;
mod progress;
mod report;
pub(crate) mod rpc;
mod selection;
pub(crate) mod trust;
pub(crate) mod watch;

use std::collections::BTreeMap;
use std::sync::Mutex;

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::{Failure, Io, Query, Route, Service, Topic, lock};
use serde_json::Value;

use crate::globals::context_at;

/// A host's name that is longer does not widen a table's column.
const WIDEST_NAME: usize = 60;
const HOSTS_AT_ONCE: usize = 128;

/// Asks the host that owns `place`.
fn query(gateway: &Gateway, place: Place, topic: Topic, io: &mut Io) -> Result<Value, Failure> {
    gateway.query(Query { topic, context: context_at(place), route: Route::default() }, io)
}

/// The results are in the order of the hosts. This thread works too, so all is done even if no other can start.
fn in_parallel<H: Sync, T: Send>(hosts: &[H], ask: impl Fn(&H) -> T + Sync) -> Vec<T> {
    let waiting = Mutex::new(hosts.iter().enumerate());
    let answers = Mutex::new(BTreeMap::new());
    let work = || {
        for (index, host) in std::iter::from_fn(|| lock(&waiting).next()) {
            let answer = ask(host);
            lock(&answers).insert(index, answer);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..hosts.len().min(HOSTS_AT_ONCE) {
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    std::mem::take(&mut *lock(&answers)).into_values().collect()
}
