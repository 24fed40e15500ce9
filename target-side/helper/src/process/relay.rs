//! Passing on what a process prints, until it exits.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::process::Command;

use hookgate_protocol::{CHUNK, Cancel, Channel, pump};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::watchdog::detach;

/// A terminal holds far less than this.
const MOST_READS_OF_TERMINAL: usize = 64;

/// Takes what is printed. An error ends the process.
pub(crate) type Output<'a> = &'a mut dyn FnMut(Channel, &[u8]) -> io::Result<()>;

/// A terminal that nothing has open any more gives an error in place of its end.
fn read(mut pipe: &File, buffer: &mut [u8]) -> io::Result<usize> {
    pipe.read(buffer).or_else(|error| if Errno::from_io_error(&error) == Some(Errno::IO) { Ok(0) } else { Err(error) })
}

pub(super) fn relay(mut pipes: Vec<(Channel, File)>, exit_signal: &io::PipeReader, output: Output) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    loop {
        let mut polled: Vec<PollFd> = pipes.iter().map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN)).collect();
        polled.push(PollFd::new(exit_signal, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
        let mut ready: Vec<bool> = polled.iter().map(|polled| !polled.revents().is_empty()).collect();
        if ready.pop() == Some(true) {
            return pipes.into_iter().try_for_each(|(channel, pipe)| drain(channel, pipe, output));
        }
        let mut open = Vec::new();
        for ((channel, pipe), ready) in pipes.into_iter().zip(ready) {
            if ready {
                match read(&pipe, &mut buffer)? {
                    0 => continue,
                    length => output(channel, buffer.get(..length).unwrap_or_default())?,
                }
            }
            open.push((channel, pipe));
        }
        pipes = open;
    }
}

/// Passes on what was written before the exit. A background child keeps a reader, so that printing does not kill it.
fn drain(channel: Channel, pipe: File, output: Output) -> io::Result<()> {
    if pipe.is_terminal() {
        return drain_terminal(&pipe, output);
    }
    let pending = rustix::io::ioctl_fionread(&pipe)?;
    pump(&mut (&pipe).take(pending), &Cancel::default(), &mut |bytes| output(channel, bytes))?;
    let mut polled = [PollFd::new(&pipe, PollFlags::IN)];
    poll(&mut polled, Some(&Default::default()))?;
    if polled.iter().all(|polled| !polled.revents().contains(PollFlags::HUP)) {
        detach(Command::new("cat").stdin(pipe));
    }
    Ok(())
}

/// A terminal does not say how much it holds.
fn drain_terminal(terminal: &File, output: Output) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    for _ in 0..MOST_READS_OF_TERMINAL {
        let is_ready = poll(&mut [PollFd::new(terminal, PollFlags::IN)], Some(&Default::default()))? > 0;
        match if is_ready { read(terminal, &mut buffer)? } else { 0 } {
            0 => break,
            length => output(Channel::Stdout, buffer.get(..length).unwrap_or_default())?,
        }
    }
    Ok(())
}
