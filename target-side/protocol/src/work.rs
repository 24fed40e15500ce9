//! Running work so that neither a panic nor deep recursion takes the process down.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::{Resource, getrlimit};

use crate::{Code, Effect, Failure};

/// Judging a command recurses once per level of nesting.
pub const STACK_SIZE: usize = 8 << 20;

/// Turns a panic into a failure whose effect is unknown.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Failure::new(Code::Internal, "hookgate hit an internal error; please report it")
            .with_effect(Effect::Unknown))
    })
}

/// Runs a program's `work` on a stack of [`STACK_SIZE`]. `None` if it panics or cannot be started.
///
/// The main thread is used when its stack is large enough: another adds a tenth to a quick call, and may not start.
pub fn with_full_stack(work: fn() -> u8) -> Option<u8> {
    if getrlimit(Resource::Stack).current.is_none_or(|limit| limit >= STACK_SIZE as u64) {
        return catch_unwind(work).ok();
    }
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work).ok()?.join().ok()
}
