//! `hookgate attach` and `detach`: a local directory stands for a remote project.

use std::ffi::OsStr;
use std::path::PathBuf;

use hookgate_config::{Dirs, Host};
use hookgate_gateway::attachments::{self, Attachment, Attachments};
use hookgate_gateway::{Gateway, Place, enrolment};
use hookgate_protocol::text::{one_line, show_path};
use hookgate_protocol::{Code, Failure};
use serde_json::json;

use crate::globals::Globals;
use crate::output::{print_result, remark};
use crate::status;
use crate::workplace::{current_directory, find_directory, given_directory, host_in, on_host};

fn directory(globals: &Globals) -> Result<PathBuf, Failure> {
    let directory = match (&globals.cwd, given_directory(globals)?) {
        (None, _) => current_directory()?,
        (Some(_), given) => given.ok_or_else(|| Failure::invalid("run this in a directory on this machine"))?,
    };
    directory.canonicalize().map_err(|error| Failure::io(format_args!("cannot use {}", show_path(&directory)), error))
}

fn attachment_around(globals: &Globals) -> Result<Option<(Attachment, Place)>, Failure> {
    let attachments = Attachments::read(&Dirs::from_env())?;
    Ok(attachments.counterpart(&directory(globals)?).map(|(attachment, cwd)| (attachment.clone(), cwd)))
}

fn print(attachment: &Attachment, cwd: &Place, globals: &Globals) {
    let (directory, place) = (show_path(&attachment.directory), attachment.place.to_string());
    let text = format!("{directory} stands for {}", one_line(&place));
    print_result(&json!({"directory": directory, "place": place, "cwd": cwd}), &text, globals.json);
}

/// Without a place, says what the directory stands for.
pub(crate) fn attach(place: Option<&OsStr>, globals: &Globals) -> Result<u8, Failure> {
    match (place, attachment_around(globals)?) {
        (Some(place), _) => {
            let attachment = add(place, globals)?;
            print(&attachment, &attachment.place, globals);
        }
        (None, Some((attachment, cwd))) => print(&attachment, &cwd, globals),
        (None, None) => {
            let text = "this directory is not attached; `hookgate attach ssh://HOST/PATH` does that";
            print_result(&json!({"directory": null, "place": null, "cwd": null}), text, globals.json);
        }
    }
    Ok(status::OK)
}

fn add(written: &OsStr, globals: &Globals) -> Result<Attachment, Failure> {
    let (dirs, directory, cancel) = (Dirs::from_env(), directory(globals)?, globals.cancel());
    if dirs.home.starts_with(&directory) {
        let message =
            "that would make every directory in your home remote; make a directory for the project, and run this there";
        return Err(Failure::invalid(message));
    }
    let place = match host_in(written) {
        Some((host, path)) => on_host(host, path, globals)?,
        None => Place::parse(written)?,
    };
    let not_remote = || Failure::invalid("name a directory on another host, as ssh://HOST/PATH or HOST:PATH");
    let (host, gateway) = (place.host().cloned().ok_or_else(not_remote)?, Gateway::new(globals.options_for_person()));
    let place = find_directory(&gateway, place, &cancel)?;
    if !gateway.greet(&host, &cancel)?.features.iter().any(|feature| feature == "attach") {
        return Err(Failure::new(Code::Version, format!("the helper on {host} is too old for this; upgrade it")));
    }
    if gateway.enrolment(&host, &cancel)?.is_none() {
        let project = place.to_string().strip_prefix(&format!("ssh://{host}")).map(hookgate_protocol::decode_path);
        let project = project.and_then(|path| path.into_os_string().into_string().ok());
        enrolment::add(&dirs, &host, |defaults| Host { project, ..defaults })?;
        remark(&format!("enrolled {host}, so that agents may reach it"));
    }
    let attachment = Attachment { directory, place };
    attachments::add(&dirs, &attachment).map(|()| attachment)
}

pub(crate) fn detach(globals: &Globals) -> Result<u8, Failure> {
    let not_attached = || Failure::new(Code::NotFound, "this directory is not attached, and nor is any above it");
    let (Attachment { directory, place }, _) = attachment_around(globals)?.ok_or_else(not_attached)?;
    attachments::remove(&Dirs::from_env(), &directory)?;
    let text = format!("{} no longer stands for {}", show_path(&directory), one_line(&place.to_string()));
    print_result(&json!({"detached": show_path(&directory), "place": place}), &text, globals.json);
    Ok(status::OK)
}
