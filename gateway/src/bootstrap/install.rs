//! Puts a helper on a host that has none, in the first directory that can hold and run it.

use hookgate_config::SHARED_DIRECTORIES;
use hookgate_protocol::Failure;
use hookgate_protocol::digest::random_token;

use super::files::HelperFile;
use super::parcel::{PACKERS, Parcel};
use super::script::{Reply, Script};
use super::upload;
use crate::ssh::Connection;

/// The home first. The others are for a home that is full, read-only or noexec.
pub(super) const DIRECTORIES: [&str; 4] = ["home", SHARED_DIRECTORIES[0], SHARED_DIRECTORIES[1], SHARED_DIRECTORIES[2]];

/// The inner error lists why each directory would not do.
pub(super) async fn install(
    script: &mut Script<'_>,
    connection: &Connection,
    file: &HelperFile,
) -> Result<Result<(), String>, Failure> {
    let (caller, mut causes) = (script.caller, Vec::new());
    for directory in DIRECTORIES {
        if let Reply::Failed(cause) = install_in(directory, script, connection, file).await? {
            causes.push(cause.replace("No space left on device", "the disk is full"));
            continue;
        }
        if !causes.is_empty() {
            let name = caller.host();
            caller.warn(format!("the helper on {name} is kept under {directory} ({})", causes.join("; "))).await;
        }
        return Ok(Ok(()));
    }
    Ok(Err(causes.join("; ")))
}

/// Leaves the helper running from `directory`, or says why not.
async fn install_in(
    directory: &str,
    script: &mut Script<'_>,
    connection: &Connection,
    file: &HelperFile,
) -> Result<Reply, Failure> {
    let token = random_token().map_err(|error| Failure::io("cannot name the upload", error))?;
    let prepare = format!("hg_prepare {directory} {token} {}", PACKERS.map(|packer| packer.program).join(" "));
    let mut reply = script.call(&prepare).await?;
    for packer in &PACKERS {
        let Reply::Prepared { path, unpackers } = &reply else { return Ok(reply) };
        if unpackers.iter().any(|program| program == packer.program)
            && let Some(parcel) = packer.pack(file, script.caller).await
        {
            match deliver(&parcel, Some(packer.program), path, script, connection).await? {
                // The host's program may be too small a kind to read this file.
                Reply::Failed(cause) => script.caller.trace(format!("the packed helper failed: {cause}")).await,
                started => return Ok(started),
            }
            reply = script.call(&prepare).await?;
        }
    }
    let Reply::Prepared { path, .. } = &reply else { return Ok(reply) };
    deliver(&Parcel::plain(file), None, path, script, connection).await
}

async fn deliver(
    parcel: &Parcel,
    unpacker: Option<&str>,
    part: &str,
    script: &mut Script<'_>,
    connection: &Connection,
) -> Result<Reply, Failure> {
    script.caller.trace(format!("uploading {} ({} bytes) to {part}", parcel.path.display(), parcel.size)).await;
    let mut reply = upload::send(parcel, part, connection, script).await?;
    if let (Reply::Received, Some(unpacker)) = (&reply, unpacker) {
        reply = script.call(&format!("hg_unpack {unpacker}")).await?;
    }
    if let Reply::Received = reply { script.call("hg_install").await } else { Ok(reply) }
}
