//! Refusing an SFTP client in its own protocol, since sshd throws away a subsystem's stderr.

use std::io::{self, Read, Write};

const INIT: u8 = 1;
const VERSION: u8 = 2;
const STATUS: u8 = 101;
const PERMISSION_DENIED: u32 = 3;
/// A client gives up long before this.
const MOST_REQUESTS: usize = 64;

pub(super) fn is_server(command: &str) -> bool {
    command
        .split_whitespace()
        .next()
        .is_some_and(|program| program == "internal-sftp" || program.ends_with("sftp-server"))
}

fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Answers every request with `message`, until the client leaves.
pub(super) fn refuse(message: &str, mut input: impl Read, mut output: impl Write) -> io::Result<()> {
    for _ in 0..MOST_REQUESTS {
        let (mut length, mut head) = ([0; 4], [0; 5]);
        input.read_exact(&mut length)?;
        let mut request = input.by_ref().take(u32::from_be_bytes(length).into());
        request.read_exact(&mut head)?;
        io::copy(&mut request, &mut io::sink())?;
        let reply = match head {
            [INIT, ..] => vec![VERSION, 0, 0, 0, 3],
            [_, id @ ..] => {
                let (text, language) = (with_length(message.as_bytes()), with_length(b"en"));
                [&[STATUS][..], &id, &PERMISSION_DENIED.to_be_bytes(), &text, &language].concat()
            }
        };
        output.write_all(&with_length(&reply))?;
        output.flush()?;
    }
    Ok(())
}
