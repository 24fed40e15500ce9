//! Sends the helper's bytes: over SFTP, or through the shell where that fails.

use std::error::Error;

use hookgate_protocol::{CHUNK, Failure};
use russh_sftp::client::{Config, SftpSession};
use russh_sftp::protocol::OpenFlags;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::parcel::Parcel;
use super::script::{Reply, STEP_LIMIT, Script};
use crate::ssh::Connection;

/// Fills `part`, which the script has made.
pub(super) async fn send(
    file: &Parcel,
    part: &str,
    connection: &Connection,
    script: &mut Script<'_>,
) -> Result<Reply, Failure> {
    match over_sftp(file, part, connection).await.map_err(|error| error.to_string()) {
        Ok(()) => return Ok(Reply::Received),
        Err(cause) => script.caller.trace(format!("uploading through the shell, since SFTP failed: {cause}")).await,
    }
    let unreadable = |error| Failure::io(format_args!("cannot read {}", file.path.display()), error);
    let mut source = File::open(&file.path).await.map_err(unreadable)?;
    let reply = script.call(&format!("hg_receive {}", file.size)).await?;
    if !matches!(reply, Reply::Send) {
        return Ok(reply);
    }
    // Exactly the announced size is sent, because anything beyond it would reach the shell.
    for start in (0..file.size).step_by(CHUNK) {
        let mut chunk = vec![0; usize::try_from(file.size - start).map_or(CHUNK, |left| left.min(CHUNK))];
        source.read_exact(&mut chunk).await.map_err(unreadable)?;
        script.send(chunk).await?;
    }
    script.reply().await
}

async fn over_sftp(file: &Parcel, part: &str, connection: &Connection) -> Result<(), Box<dyn Error>> {
    let channel = tokio::time::timeout(STEP_LIMIT, connection.sftp_channel()).await?.ok_or("the host offers none")?;
    // Start-up files that print garble SFTP, and that shows as silence at its first message.
    let config = Config { max_concurrent_writes: 64, request_timeout_secs: 2, ..Config::default() };
    let sftp = SftpSession::new_with_config(channel.into_stream(), config).await?;
    sftp.set_timeout(STEP_LIMIT.as_secs());
    let mut destination = sftp.open_with_flags(part, OpenFlags::WRITE | OpenFlags::TRUNCATE).await?;
    tokio::io::copy_buf(&mut BufReader::with_capacity(CHUNK, File::open(&file.path).await?), &mut destination).await?;
    destination.shutdown().await?;
    let stored = sftp.metadata(part).await?.size;
    sftp.close().await?;
    if stored == Some(file.size) { Ok(()) } else { Err("the file is incomplete".into()) }
}
