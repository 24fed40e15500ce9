//! Finding the processes that belong to one world.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::{World, is_running};

fn has_entry(pid: u32, file: &str, wanted: &str) -> bool {
    let listed = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    listed.split(|&byte| byte == 0).any(|entry| entry == wanted.as_bytes())
}

/// A figure in KiB from a process's status, such as `VmRSS` or `VmHWM`.
pub fn memory(pid: u32, name: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(name));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse().ok()).unwrap_or(0)
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

impl World {
    /// The keepers that this world's controller has started.
    pub fn keepers(&self) -> Vec<u32> {
        let home = format!("HOME={}", self.controller.home.display());
        let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        pids.filter(|&pid| has_entry(pid, "cmdline", "--keeper") && has_entry(pid, "environ", &home)).collect()
    }

    /// The helpers that run below the first host's sshd.
    pub fn helpers(&self) -> Vec<u32> {
        let is_helper = |&pid: &u32| is_running(pid) && has_entry(pid, "cmdline", "serve");
        self.sshd().descendants().into_iter().filter(is_helper).collect()
    }
}
