//! The gate as an SFTP server, which is what `sftp` and today's `scp` talk to.

mod files;

use std::io::{self, BufReader, BufWriter, Read, Write};

use bytes::Bytes;
use hookgate_protocol::{Code, Failure, serve};
use russh_sftp::protocol::{Packet, StatusCode, Version};

use self::files::Files;
use crate::pipeline::{Helper, Transfer};

/// As in OpenSSH's own server.
const LONGEST_PACKET: u32 = 256 << 10;
const LONGEST_DATA: u32 = LONGEST_PACKET - 1024;
const LIMITS: &str = "limits@openssh.com";
const REPLACING_RENAME: &str = "posix-rename@openssh.com";

pub(super) fn is_server(command: &str) -> bool {
    command
        .split_whitespace()
        .next()
        .is_some_and(|program| program == "internal-sftp" || program.ends_with("sftp-server"))
}

/// Until the client leaves.
fn answer_each(mut answer: impl FnMut(Packet) -> Result<Packet, Failure>) -> io::Result<()> {
    let capacity = 2 * LONGEST_PACKET as usize;
    let (mut input, mut output) =
        (BufReader::with_capacity(capacity, io::stdin()), BufWriter::new(serve::raw_stdout()?));
    loop {
        let mut length = [0; 4];
        match input.read_exact(&mut length) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            read => read?,
        }
        let length = Some(u32::from_be_bytes(length)).filter(|length| *length <= LONGEST_PACKET);
        let mut packet = vec![0; length.ok_or_else(|| io::Error::other("a packet is too long"))? as usize];
        input.read_exact(&mut packet)?;
        let reply = match Packet::try_from(&mut Bytes::from(packet)).map_err(io::Error::other)? {
            Packet::Init(_) => {
                let extensions = [LIMITS, REPLACING_RENAME].map(|name| (name.into(), "1".into())).into();
                Version { version: 3, extensions }.into()
            }
            request => {
                let id = request.get_request_id();
                answer(request)
                    .unwrap_or_else(|failure| Packet::status(id, status_of(&failure), &failure.message, "en"))
            }
        };
        output.write_all(&Bytes::try_from(reply).map_err(io::Error::other)?)?;
        if input.buffer().is_empty() {
            output.flush()?;
        }
    }
}

fn status_of(failure: &Failure) -> StatusCode {
    match failure.code {
        Code::Denied => StatusCode::PermissionDenied,
        Code::NotFound => StatusCode::NoSuchFile,
        Code::Protocol => StatusCode::OpUnsupported,
        _ => StatusCode::Failure,
    }
}

/// In the client's own protocol, since sshd throws away a subsystem's stderr.
pub(super) fn refuse(message: &str) -> io::Result<()> {
    answer_each(|request| match request {
        Packet::Extended(request) if request.request == LIMITS => Ok(files::limits(request.id)),
        _ => Err(Failure::new(Code::Denied, message)),
    })
}

pub(super) fn serve(helper: &Helper) -> Result<u8, Failure> {
    let mut files = Files::new(helper, Transfer::new(helper, "sftp")?);
    answer_each(|request| files.answer(request))
        .map(|()| 0)
        .map_err(|error| Failure::io("the transfer broke off", error))
}
