//! Logging in, with the methods that both the server and the user's configuration allow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hookgate_protocol::text::{count, lines};
use hookgate_protocol::{Code, Failure};
use russh::client::{AuthResult, Handle, KeyboardInteractiveAuthResponse as Round};
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{Error, MethodKind};

use super::handler::Handler;
use super::host_key::Trust;
use super::identities::{Identities, Identity, KeySource};
use super::settings::Settings;
use super::signer::Keyring;
use super::system_transport_hint;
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
}

pub(super) async fn log_in(
    handle: &mut Handle<Handler>,
    settings: &Settings,
    trust: Trust,
    caller: &Caller,
) -> Result<(), Failure> {
    let can_ask = caller.attach.interactive && !settings.is_on("batchmode");
    let prompts = settings.number("numberofpasswordprompts").filter(|_| can_ask).unwrap_or(0);
    let secrets = if trust == Trust::Full { prompts } else { 0 };
    let Identities { offers, agent, unusable } = Identities::gather(settings, caller).await;
    let keyring = Keyring { agent, caller, prompts, unusable };
    let mut login = Login {
        handle,
        settings,
        keyring,
        offers: offers.into(),
        keys_offered: 0,
        challenges_left: secrets,
        passwords_left: secrets,
    };

    let order = methods_to_try(settings);
    // Offering a key at once, before asking what the server takes, saves a round trip.
    let mut accepted: Option<Vec<MethodKind>> = None;
    loop {
        let mut usable = order.iter().copied().filter(|method| login.can_try(*method));
        let method = match &accepted {
            Some(accepted) => usable.find(|method| accepted.contains(method)).ok_or_else(|| login.refused(accepted))?,
            None => usable.next().filter(|method| *method == MethodKind::PublicKey).unwrap_or(MethodKind::None),
        };
        match caller.within(ATTEMPT_LIMIT, login.attempt(method)).await {
            Some(Ok(Some(AuthResult::Success))) => return Ok(()),
            Some(Ok(Some(AuthResult::Failure { remaining_methods, .. }))) => {
                accepted = Some(remaining_methods.to_vec())
            }
            Some(Ok(None)) => {}
            Some(Err(_)) => return Err(login.refused(&[])),
            None => {
                return Err(Failure::new(
                    Code::Unreachable,
                    format!("{} stopped answering during the login", settings.name),
                ));
            }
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
            _ => self.handle.authenticate_none(user).await.map(Some),
        }
    }

    async fn offer_key(&mut self) -> Result<Option<AuthResult>, Error> {
        let Some(Identity { mut key, certificate, mut source }) = self.offers.pop_front() else { return Ok(None) };
        if let (None, KeySource::Locked(path)) = (&key, &source)
            && let Some(unlocked) = self.keyring.unlock(path).await
        {
            (key, source) = (Some(unlocked.public_key().key_data().clone()), KeySource::File(unlocked.into()));
        }
        let Some(key) = key else { return Ok(None) };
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
        let (user, causes, hint) = (self.settings.user(), causes.join("; "), system_transport_hint(caller));
        Failure::new(
            Code::Login,
            format!("{name} refused the login as {user} ({causes}). {fix}. For GSSAPI or a hardware token, or {hint}"),
        )
    }
}
