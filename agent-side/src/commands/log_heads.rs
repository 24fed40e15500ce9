//! `hookgate log --verify`, and the head of each host's log that this machine has seen.

use std::path::PathBuf;

use hookgate_config::{Dirs, update_file};
use hookgate_gateway::{Gateway, Place};
use hookgate_protocol::text::{count, one_line, show_path};
use hookgate_protocol::{Code, Failure, Io, LogCheck, LogHead, Topic, encode_path};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::globals::Globals;
use crate::output::{error_object, print_json, print_line, remark};
use crate::status;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    #[serde(flatten)]
    head: LogHead,
    /// How many lines came before the chain, once that has been checked.
    older: Option<u64>,
}

fn file_of(host: &str) -> PathBuf {
    Dirs::from_env().state.join("log-heads").join(encode_path(host.as_ref()).replace('/', "%2F") + ".json")
}

fn known(host: &str) -> Result<Option<Stored>, Failure> {
    let file = file_of(host);
    let Some(text) = hookgate_config::read_text(&file)? else { return Ok(None) };
    let stored = serde_json::from_str::<Stored>(&text).ok().filter(|stored| stored.version == VERSION);
    let damaged = || Failure::new(Code::Settings, format!("{} is damaged; remove it", show_path(&file)));
    stored.map(Some).ok_or_else(damaged)
}

fn remember(host: &str, head: LogHead, older: Option<u64>) -> Result<(), Failure> {
    update_file(&file_of(host), || Ok(serde_json::to_vec(&Stored { version: VERSION, head, older })?))
        .map_err(|error| Failure::io(format_args!("cannot note the head of the log of {host}"), error))
}

/// A head that is known already gives way only to one that has been checked against it.
pub(super) fn remember_first(host: &str, head: Option<LogHead>) -> Result<(), Failure> {
    head.filter(|_| !file_of(host).exists()).map_or(Ok(()), |head| remember(host, head, None))
}

fn check(gateway: &Gateway, host: &str, place: &Place, globals: &Globals) -> Result<LogCheck, Failure> {
    let (known, older) = known(host)?.map_or((None, None), |stored| (Some(stored.head), stored.older));
    let topic = Topic::VerifyLog { known };
    let answer = super::query(gateway, place.clone(), topic, &mut Io::quiet(globals.cancel()))?;
    let mut check: LogCheck = serde_json::from_value(answer)
        .map_err(|error| Failure::new(Code::Protocol, format!("a helper's answer is garbled: {error}")))?;
    if older.is_some_and(|older| check.older > older) {
        check.fault.get_or_insert_with(|| "lines were slipped in before the chain's start".into());
    }
    let sound = check.head.clone().filter(|_| check.fault.is_none());
    sound.map_or(Ok(()), |head| remember(host, head, Some(check.older)))?;
    Ok(check)
}

fn describe(host: &str, LogCheck { records, older, fault, .. }: &LogCheck) -> String {
    let older = (*older > 0).then(|| format!(", after {} from before the chain", count(*older as usize, "line")));
    match fault {
        None => {
            format!("{host}: the chain of {} is whole{}", count(*records as usize, "record"), older.unwrap_or_default())
        }
        Some(fault) => {
            format!("{host}: {}. The head that was last seen is in {}", one_line(fault), show_path(&file_of(host)))
        }
    }
}

pub(super) fn verify(gateway: &Gateway, sources: &[(String, Place)], globals: &Globals) -> u8 {
    let (mut hosts, mut errors, mut status) = (Vec::new(), Vec::new(), status::OK);
    for (host, place) in sources {
        match check(gateway, host, place, globals) {
            Ok(check) => {
                status = status.max(if check.fault.is_some() { status::FAILED } else { status::OK });
                if !globals.json {
                    print_line(&describe(host, &check));
                }
                hosts.push(
                    json!({"host": host, "ok": check.fault.is_none(), "records": check.records, "fault": check.fault}),
                );
            }
            Err(failure) => {
                remark(&failure.message);
                errors.push(json!({"host": host, "error": error_object(&failure)}));
                status = status.max(status::of_failure(&failure));
            }
        }
    }
    if globals.json {
        print_json(&json!({"ok": status == status::OK, "hosts": hosts, "errors": errors}));
    }
    status
}
