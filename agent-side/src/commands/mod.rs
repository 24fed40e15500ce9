//! The commands that a person types, one to a file.

pub(crate) mod doctor;
pub(crate) mod host;
pub(crate) mod log;
pub(crate) mod manual;
pub(crate) mod operate;
pub(crate) mod operation;
pub(crate) mod policy;
mod progress;
mod report;
pub(crate) mod rpc;
pub(crate) mod trust;

use hookgate_gateway::{Gateway, Place};
use hookgate_target::protocol::{Failure, Io, Query, Route, Service, Topic};
use serde_json::Value;

use crate::globals::context_at;

/// Asks the host that owns `place`.
fn query(gateway: &Gateway, place: Place, topic: Topic, io: &mut Io) -> Result<Value, Failure> {
    gateway.query(Query { topic, context: context_at(place), route: Route::default() }, io)
}
