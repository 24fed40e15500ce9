//! What the built-in client lacks, and so leaves to the system's `ssh`.

use std::io::Read;
use std::time::Duration;

use hookgate_protocol::Failure;

use super::settings::Settings;
use crate::caller::Caller;

/// With any of these set, only `ssh` reaches the host, or knows its key, in the way that the user means.
const OPTIONS: [&str; 5] =
    ["ProxyUseFdpass", "BindInterface", "KnownHostsCommand", "VerifyHostKeyDNS", "HostbasedAuthentication"];
const LONGEST_TICKET_CHECK: Duration = Duration::from_secs(5);

/// Why the built-in client did not get in.
pub(super) enum NoEntry {
    /// It lacks this, and `ssh` may have it. A host whose key was refused never ends here.
    Lacks(String),
    /// `ssh` would do no better.
    Failed(Failure),
}

impl From<Failure> for NoEntry {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Finds what can be told before the host is contacted.
pub(super) fn check_settings(settings: &Settings, caller: &Caller) -> Result<(), NoEntry> {
    if let Some(option) = OPTIONS.iter().find(|option| settings.is_on(&option.to_lowercase())) {
        return Err(NoEntry::Lacks((*option).into()));
    }
    let mut magic = [0; 6];
    let list = settings.get("revokedhostkeys").and_then(|list| std::fs::File::open(settings.path(list, caller)).ok());
    if list.is_some_and(|mut list| list.read_exact(&mut magic).is_ok()) && magic == *b"SSHKRL" {
        return Err(NoEntry::Lacks("key revocation lists".into()));
    }
    Ok(())
}

/// Debian turns GSSAPI on for every client, and Red Hat for every server, so the settings alone say little.
pub(super) async fn has_kerberos_ticket(settings: &Settings, caller: &Caller) -> bool {
    let check = async { caller.command("klist").arg("-s").output().await };
    settings.is_on("gssapiauthentication")
        && matches!(caller.within(LONGEST_TICKET_CHECK, check).await, Some(Ok(output)) if output.status.success())
}
