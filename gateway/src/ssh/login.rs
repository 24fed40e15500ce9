//! Logging in, with the methods that both the server and the user's configuration allow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hookgate_protocol::text::{count, lines};
use hookgate_protocol::{Code, Failure};
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Round};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{Error, MethodKind};

use super::fallback::{NoEntry, has_kerberos_ticket};
use super::handler::Handler;
use super::host_key::Trust;
use super::identities::{Identities, Identity, KeySource};
use super::settings::Settings;
use super::signer::Keyring;
use crate::caller::Caller;

/// Long enough to touch a key or answer a phone.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(60);
/// In OpenSSH's order: each method's name, and the option that turns it on.
const METHODS: [(&str, MethodKind, &str); 3] = [
    ("publickey", MethodKind::PublicKey, "pubkeyauthentication"),
    ("keyboard-interactive", MethodKind::KeyboardInteractive, "kbdinteractiveauthentication"),
    ("password", MethodKind::Password, "passwordauthentication"),
];

struct Login<'a> {
    handle: &'a mut Handle<Handler>,
    settings: &'a Settings,
    keyring: Keyring<'a>,
    offers: VecDeque<Identity>,
    keys_offered: usize,
    challenges_left: u64,
    passwords_left: u64,
    has_tried_none: bool,
    trust: Trust,
}

pub(super) async fn log_in(
    handle: &mut Handle<Handler>,
    settings: &Settings,
    trust: Trust,
    caller: &Caller,
) -> Result<(), NoEntry> {
    let can_ask = caller.attach.interactive && !settings.is_on("batchmode");
    let prompts = settings.number("numberofpasswordprompts").filter(|_| can_ask).unwrap_or(0);
    let secrets = if trust == Trust::Full { prompts } else { 0 };
    let Identities { offers, agent, unusable, lack } = Identities::gather(settings, can_ask, caller).await;
    let keyring = Keyring { agent, caller, prompts, unusable, lack, used: None };
    let mut login = Login {
        handle,
        settings,
        keyring,
        offers: offers.into(),
        keys_offered: 0,
        challenges_left: secrets,
        passwords_left: secrets,
        has_tried_none: false,
        trust,
    };

    let mut accepted: Option<Vec<MethodKind>> = None;
    loop {
        let method = login.next_method(accepted.as_deref()).await?;
        let silent =
            || Failure::new(Code::Unreachable, format!("{} stopped answering during the login", settings.name));
        match caller.within(ATTEMPT_LIMIT, login.attempt(method)).await.ok_or_else(silent)? {
            Ok(Some(AuthResult::Success)) => {
                login.keyring.add_to_agent(settings).await;
                return Ok(());
            }
            Ok(Some(AuthResult::Failure { remaining_methods, partial_success })) if !remaining_methods.is_empty() => {
                if partial_success {
                    login.has_tried_none = true;
                    login.keyring.add_to_agent(settings).await;
                }
                login.keyring.used = None;
                accepted = Some(remaining_methods.to_vec());
            }
            Ok(None) => {}
            Ok(Some(AuthResult::Failure { .. })) | Err(_) => return Err(login.hung_up(method, accepted.as_deref())),
        }
    }
}

fn methods_to_try(settings: &Settings) -> Vec<MethodKind> {
    let mut methods: Vec<_> = METHODS.into_iter().filter(|(.., option)| settings.is_on(option)).collect();
    if settings.get("preferredauthentications").is_some() {
        let rank = |name: &str| settings.list("preferredauthentications").position(|preferred| preferred == name);
        methods.retain(|(name, ..)| rank(name).is_some());
        methods.sort_by_key(|(name, ..)| rank(name));
    }
    methods.into_iter().map(|(_, method, _)| method).collect()
}

impl Login<'_> {
    /// `accepted` is what the server has said that it takes.
    async fn next_method(&self, accepted: Option<&[MethodKind]>) -> Result<MethodKind, NoEntry> {
        let mut usable = methods_to_try(self.settings).into_iter().filter(|method| self.can_try(*method));
        // Offering a key at once, before asking what the server takes, saves a round trip.
        let Some(accepted) = accepted else {
            return Ok(usable.next().filter(|method| *method == MethodKind::PublicKey).unwrap_or(MethodKind::None));
        };
        let next = usable.find(|method| accepted.contains(method));
        if next == Some(MethodKind::PublicKey) {
            return Ok(MethodKind::PublicKey);
        }
        // No server lists this method, and one that takes it needs nobody to be asked.
        if !self.has_tried_none {
            return Ok(MethodKind::None);
        }
        match self.lack(accepted).await.filter(|_| self.trust == Trust::Full) {
            Some(lack) => Err(NoEntry::Lacks(lack.into())),
            None => Ok(next.ok_or_else(|| self.refused(accepted))?),
        }
    }

    /// A way in that the server takes, and that only the system's `ssh` has.
    async fn lack(&self, accepted: &[MethodKind]) -> Option<&'static str> {
        if accepted.contains(&MethodKind::GssapiWithMic)
            && has_kerberos_ticket(self.settings, self.keyring.caller).await
        {
            return Some("GSSAPI");
        }
        self.keyring.lack.filter(|_| accepted.contains(&MethodKind::PublicKey))
    }

    /// `ssh` starts with the method `none`, where it costs no attempt. A server may hang up on our order alone.
    fn hung_up(&self, method: MethodKind, accepted: Option<&[MethodKind]>) -> NoEntry {
        let could_go_on = self.passwords_left > 0 || self.keyring.lack.is_some();
        let is_our_order = match accepted {
            Some(_) => method == MethodKind::None && could_go_on,
            None => method == MethodKind::PublicKey,
        };
        if is_our_order && self.trust == Trust::Full {
            return NoEntry::Lacks("the order of login methods that this server wants".into());
        }
        self.refused(accepted.filter(|_| method == MethodKind::None).unwrap_or_default()).into()
    }

    fn can_try(&self, method: MethodKind) -> bool {
        match method {
            MethodKind::PublicKey => !self.offers.is_empty(),
            MethodKind::Password => self.passwords_left > 0,
            _ => self.challenges_left > 0,
        }
    }

    /// `None` when the attempt was given up before the server could judge it.
    async fn attempt(&mut self, method: MethodKind) -> Result<Option<AuthResult>, Error> {
        let (user, caller) = (self.settings.user(), self.keyring.caller);
        match method {
            MethodKind::PublicKey => self.offer_key().await,
            MethodKind::KeyboardInteractive => self.answer_challenges().await,
            MethodKind::Password => {
                self.passwords_left -= 1;
                let prompt = format!("{user}@{}'s password: ", self.settings.name.host);
                let Some(password) = caller.ask(prompt, false).await else {
                    self.passwords_left = 0;
                    return Ok(None);
                };
                self.handle.authenticate_password(user, password).await.map(Some)
            }
            _ => {
                self.has_tried_none = true;
                self.handle.authenticate_none(user).await.map(Some)
            }
        }
    }

    async fn offer_key(&mut self) -> Result<Option<AuthResult>, Error> {
        let Some(Identity { key, certificate, source }) = self.offers.pop_front() else { return Ok(None) };
        self.keys_offered += 1;
        self.keyring.caller.trace(format!("offering {} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))).await;
        let hash = if key.is_rsa() {
            self.handle.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256))
        } else {
            None
        };
        let (user, handle) = (self.settings.user(), &mut *self.handle);
        Ok(match (certificate, source) {
            (None, KeySource::File(key)) => {
                self.keyring.used = Some((*key).clone());
                let key = PrivateKeyWithHashAlg::new(Arc::from(key), hash);
                Some(handle.authenticate_publickey_direct(user, key).await?)
            }
            (None, source) => {
                let key = PublicKey::from(key);
                let attempt = async |signer: &mut _| handle.authenticate_publickey_with(user, key, hash, signer).await;
                self.keyring.signing(&source, attempt).await.ok()
            }
            (Some(certificate), source) => {
                let attempt =
                    async |signer: &mut _| handle.authenticate_certificate_with(user, certificate, hash, signer).await;
                self.keyring.signing(&source, attempt).await.ok()
            }
        })
    }

    async fn answer_challenges(&mut self) -> Result<Option<AuthResult>, Error> {
        let challenges_left = std::mem::take(&mut self.challenges_left);
        let mut round = self.handle.authenticate_keyboard_interactive_start(self.settings.user(), None).await?;
        loop {
            let (heading, prompts) = match round {
                Round::Success => return Ok(Some(AuthResult::Success)),
                Round::Failure { remaining_methods, partial_success } => {
                    return Ok(Some(AuthResult::Failure { remaining_methods, partial_success }));
                }
                Round::InfoRequest { name, instructions, prompts } => ([name, instructions].join("\n"), prompts),
            };
            let mut heading =
                heading.lines().filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect::<String>();
            let mut answers = Vec::new();
            for prompt in prompts {
                // Only a method that really asks something is worth another try.
                self.challenges_left = challenges_left - 1;
                let (user, host) = (self.settings.user(), &self.settings.name.host);
                let text = format!("{}({user}@{host}) {}", std::mem::take(&mut heading), prompt.prompt);
                answers.push(self.keyring.caller.ask(lines(&text), prompt.echo).await.ok_or(Error::NoAuthMethod)?);
            }
            round = self.handle.authenticate_keyboard_interactive_respond(answers).await?;
        }
    }

    fn refused(&self, accepted: &[MethodKind]) -> Failure {
        let (name, caller) = (&self.settings.name, self.keyring.caller);
        let mut causes = vec![match self.keys_offered {
            0 => "there was no key to offer".into(),
            number => format!("{} offered", count(number, "key")),
        }];
        causes.extend(self.keyring.unusable.iter().cloned());
        causes.dedup();
        let takes = accepted.iter().map(<&str>::from).collect::<Vec<_>>().join(", ");
        let takes_secrets =
            accepted.iter().any(|method| matches!(method, MethodKind::Password | MethodKind::KeyboardInteractive));
        let fix = match accepted {
            [] => "It hung up, as servers do after too many keys: set IdentityFile and IdentitiesOnly".into(),
            _ if takes_secrets && !caller.attach.interactive => {
                format!("It takes {takes}: for a password, run `hookgate doctor {name}` at a terminal")
            }
            _ => format!("It takes {takes}: check User, IdentityFile and ssh-agent"),
        };
        let (user, causes) = (self.settings.user(), causes.join("; "));
        Failure::new(Code::Login, format!("{name} refused the login as {user} ({causes}). {fix}"))
    }
}
