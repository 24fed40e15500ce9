//! Calls that only Linux has, each with a portable fallback of the same name.
//!
//! `--cfg hookgate_portable` builds the fallbacks on Linux, so that they can be tested there.

#[cfg(all(target_os = "linux", not(hookgate_portable)))]
mod linux;
#[cfg(all(target_os = "linux", not(hookgate_portable)))]
pub use linux::*;

// Linux uses a few of the fallbacks on kernels and filesystems that lack the real thing.
#[cfg_attr(all(target_os = "linux", not(hookgate_portable)), allow(dead_code, unreachable_pub))]
mod portable;
#[cfg(not(all(target_os = "linux", not(hookgate_portable))))]
pub use portable::*;
