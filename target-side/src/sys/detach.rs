//! Cuts the keeper loose from whatever started it. This is the only unsafe code in hookgate.
#![allow(unsafe_code)]

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Must run before the process opens anything or starts a thread.
pub(super) fn from_caller() {
    let _ = rustix::process::setsid();
    // An inherited pipe that stayed open would keep an agent waiting for its hook to end.
    let listed = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let descriptors: Vec<i32> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing's own descriptor is closed by now.
    let is_inherited = |descriptor: &i32| *descriptor > 2 && std::fs::metadata(format!("/dev/fd/{descriptor}")).is_ok();
    for descriptor in descriptors.into_iter().filter(is_inherited) {
        // SAFETY: the descriptor is open, and as it was inherited no value in this process owns or uses it.
        unsafe { rustix::io::close(descriptor) };
    }
    // Every caller and every host takes a descriptor.
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(10_240, |most| most.min(10_240)).max(limit.current.unwrap_or(0));
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
}
