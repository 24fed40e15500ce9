//! The commands that a person types.
//!
//! The operations share `operation` (their arguments), `perform`, `progress` and `report`.

pub(crate) mod approve;
pub(crate) mod doctor;
pub(crate) mod host;
pub(crate) mod install;
pub(crate) mod log;
pub(crate) mod operation;
pub(crate) mod perform;
pub(crate) mod policy;
mod progress;
mod report;
pub(crate) mod rpc;
pub(crate) mod trust;

use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::{Failure, Io, Query, Route, Service, Topic};
use serde_json::Value;

use crate::globals::context_at;

/// A host's name that is longer does not widen a table's column.
const WIDEST_NAME: usize = 60;

/// Asks the host that owns `place`.
fn query(gateway: &Gateway, place: Place, topic: Topic, io: &mut Io) -> Result<Value, Failure> {
    gateway.query(Query { topic, context: context_at(place), route: Route::default() }, io)
}
