//! The algorithms to offer: those that both the user's configuration and russh have.

use russh::keys::Algorithm;
use russh::{Preferred, cipher, kex, mac};

use super::host_key::HostKeys;
use super::known_hosts::Marker;
use super::settings::Settings;

const KEX_EXTENSIONS: [kex::Name; 2] = [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];

fn has_aes_instructions() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("aes");
    #[cfg(target_arch = "aarch64")]
    return std::arch::is_aarch64_feature_detected!("aes");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    false
}

pub(super) fn preferred(settings: &Settings, host_keys: &HostKeys) -> Preferred {
    let exchanges = settings.list("kexalgorithms").filter_map(|name| kex::Name::try_from(name).ok());
    let mut ciphers: Vec<_> = settings.list("ciphers").filter_map(|name| cipher::Name::try_from(name).ok()).collect();
    // Up to twice as fast as the others.
    ciphers.sort_by_key(|name| !(name.as_ref().contains("-gcm") && has_aes_instructions()));

    let allowed: Vec<&str> = settings.list("hostkeyalgorithms").collect();
    let known = || [&host_keys.known, &host_keys.known_without_port].into_iter();
    // A host may have several keys, and must be asked for the one that is on record.
    let is_on_record = |algorithm: &Algorithm| {
        let mut recorded = known().flat_map(|known| known.with(Marker::Plain)).map(|entry| entry.key.algorithm());
        recorded.any(|kind| kind == *algorithm || (kind.is_rsa() && algorithm.clone().is_rsa()))
    };
    let supported = || Preferred::DEFAULT.key.into_owned().into_iter();
    let mut keys: Vec<_> = supported().filter(|key| allowed.contains(&key.as_str())).collect();
    keys.sort_by_key(|key| (!is_on_record(key), allowed.iter().position(|name| *name == key.as_str())));
    let has_authority = known().any(|known| known.with(Marker::Authority).next().is_some());
    let wants_certificate = has_authority || keys.is_empty();
    let certificates = supported().filter(|key| wants_certificate && allowed.contains(&&*key.to_certificate_type()));

    Preferred {
        kex: exchanges.chain(KEX_EXTENSIONS).collect(),
        host_key_certificates: certificates.collect(),
        key: keys.into(),
        cipher: ciphers.into(),
        mac: settings.list("macs").filter_map(|name| mac::Name::try_from(name).ok()).collect(),
        ..Preferred::DEFAULT
    }
}
