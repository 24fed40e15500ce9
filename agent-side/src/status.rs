//! Exit statuses.

use hookgate_config::Decision;
pub(crate) use hookgate_protocol::NOT_RUN;
use hookgate_protocol::{Code, Effect, Failure, TIMED_OUT};

pub(crate) const OK: u8 = 0;
pub(crate) const FAILED: u8 = 1;
pub(crate) const USAGE: u8 = 2;
pub(crate) const NOT_APPROVED: u8 = 3;
pub(crate) const DENIED: u8 = 4;
pub(crate) const UNREACHABLE: u8 = 5;
const EFFECT_UNKNOWN: u8 = 6;

/// For `exec`, as with `ssh`.
pub(crate) const LINK_LOST: u8 = 255;

pub(crate) fn of_decision(decision: Decision) -> u8 {
    match decision {
        Decision::Allow => OK,
        Decision::Ask => NOT_APPROVED,
        Decision::Deny => DENIED,
    }
}

pub(crate) fn of_failure(failure: &Failure) -> u8 {
    match failure.code {
        _ if failure.effect == Effect::Unknown => EFFECT_UNKNOWN,
        Code::Invalid => USAGE,
        Code::NotApproved => NOT_APPROVED,
        Code::Denied => DENIED,
        Code::Unreachable | Code::HostKey | Code::Login | Code::Helper | Code::Version | Code::LinkLost => UNREACHABLE,
        _ => FAILED,
    }
}

pub(crate) fn of_failed_command(failure: &Failure) -> u8 {
    match (failure.code, failure.effect) {
        (Code::Timeout, _) => TIMED_OUT,
        (_, Effect::NotApplied) => NOT_RUN,
        _ => LINK_LOST,
    }
}
