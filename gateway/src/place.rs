//! Places: URIs and plain paths, and the hosts that they name.

use std::ffi::OsStr;
use std::fmt;
use std::net::Ipv6Addr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hookgate_protocol::text::{shorten, show_path};
use hookgate_protocol::{Failure, TargetPath, decode_path, encode_path};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, percent_encode, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use url::Url;

/// `[user@]host[:port]`, where `host` is whatever `ssh` accepts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostName {
    pub(crate) user: Option<String>,
    pub(crate) host: String,
    pub(crate) port: Option<u16>,
}

impl HostName {
    /// Refuses a name that `ssh` would refuse, or could take for an option.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        // A password must not be repeated in a message.
        let shown = text.rsplit_once('@').filter(|(user, _)| user.contains(':')).map_or(text, |(_, address)| address);
        Self::split(text).map_err(|why| Failure::invalid(format!("{:?} is not a host: {why}", shorten(shown, 200))))
    }

    fn split(text: &str) -> Result<Self, &'static str> {
        let (user, address) = text.rsplit_once('@').map_or((None, text), |(user, address)| (Some(user), address));
        if user.is_some_and(|user| user.contains(':')) {
            return Err("it holds a password; log in with a key, an agent or at the prompt instead");
        }
        let (host, port) = split_port(address)?;
        let decode = |part| percent_decode_str(part).decode_utf8().map(String::from).map_err(|_| "it is not UTF-8");
        let name =
            Self { user: user.map(decode).transpose()?, host: decode(host)?, port: port.map(parse_port).transpose()? };
        name.check_characters()?;
        Ok(name)
    }

    /// As in OpenSSH, because a ProxyCommand puts user and host into a shell line.
    fn check_characters(&self) -> Result<(), &'static str> {
        let is_unsafe = |c: char| c.is_control() || "'`\"$;&<>|(){}".contains(c);
        match (self.user.as_deref(), self.host.as_str()) {
            (_, "") => Err("the host is missing"),
            (Some(""), _) => Err("the user before `@` is empty"),
            (Some(user), _) if user.starts_with('-') => Err("a user cannot start with `-`"),
            (_, host) if host.starts_with('-') => Err("a host cannot start with `-`"),
            (Some(user), _) if user.contains(is_unsafe) || user.contains(" -") || user.ends_with('\\') => {
                Err("the user holds a character that ssh refuses")
            }
            (_, host) if host.contains(|c: char| is_unsafe(c) || c.is_whitespace() || "\\/@,[]".contains(c)) => {
                Err("the host holds a character that ssh refuses")
            }
            _ => Ok(()),
        }
    }
}

fn split_port(address: &str) -> Result<(&str, Option<&str>), &'static str> {
    Ok(match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, "")) => (host, None),
        Some((host, rest)) => (host, Some(rest.strip_prefix(':').ok_or("write an IPv6 address as [::1]:22")?)),
        None if address.parse::<Ipv6Addr>().is_ok() => (address, None),
        None => address.split_once(':').map_or((address, None), |(host, port)| (host, Some(port))),
    })
}

fn parse_port(text: &str) -> Result<u16, &'static str> {
    text.parse().ok().filter(|&port| port != 0).ok_or("the port must be 1 to 65535")
}

impl fmt::Display for HostName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'+').remove(b'~');
        const ESCAPED_IN_ADDRESS: &AsciiSet = &ESCAPED.remove(b':');
        if let Some(user) = &self.user {
            write!(out, "{}@", utf8_percent_encode(user, ESCAPED))?;
        }
        let host = utf8_percent_encode(&self.host, ESCAPED_IN_ADDRESS);
        if self.host.contains(':') { write!(out, "[{host}]") } else { write!(out, "{host}") }?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

/// A path as a caller names it: plain, `file:///path` or `ssh://host/path`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Place(pub(crate) Form);

/// The three ways to write a [`Place`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// Belongs to the host of the working directory.
    Plain(PathBuf),
    Local(PathBuf),
    Remote(HostName, TargetPath),
}

impl Place {
    /// Text without a scheme is a plain path, and is taken literally.
    pub fn parse(text: impl AsRef<OsStr>) -> Result<Self, Failure> {
        let text = text.as_ref();
        Form::parse(text.as_bytes()).map(Self).map_err(|why| {
            // A refused password must not be repeated in a message.
            let shown = show_path(Path::new(text));
            let has_password = |login: &str| login.split_once("://").is_some_and(|(_, user)| user.contains(':'));
            let shown = match shown.rsplit_once('@') {
                Some((login, after_password)) if has_password(login) => after_password,
                _ => &shown,
            };
            Failure::invalid(format!("\"{}\" is not a valid place: {why}", shorten(shown, 200)))
        })
    }

    /// A path on this machine, whatever the working directory's host.
    pub fn local(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self(Form::Local(if path.is_absolute() { path } else { std::path::absolute(&path).unwrap_or(path) }))
    }

    /// The directory `host` starts in: its enrolled project, else its home.
    pub fn start_of(host: HostName) -> Self {
        Self(Form::Remote(host, TargetPath::plain("")))
    }

    /// A path that is taken literally, however it starts.
    pub fn plain(path: impl Into<PathBuf>) -> Self {
        Self(Form::Plain(path.into()))
    }

    /// A plain path as seen from the directory `base`, and so on its host. A URI stays as it is.
    pub fn under(&self, base: &Self) -> Self {
        Self(match (&self.0, &base.0) {
            (Form::Plain(path), Form::Plain(base)) => Form::Plain(base.join(path)),
            (Form::Plain(path), Form::Local(base)) => Form::Local(base.join(path)),
            (Form::Plain(path), Form::Remote(host, base)) => {
                Form::Remote(host.clone(), TargetPath::plain(path).under(base))
            }
            (uri, _) => uri.clone(),
        })
    }

    /// The account's home on the same host.
    pub fn home(&self) -> Self {
        match self.host() {
            Some(host) => Self(Form::Remote(host.clone(), TargetPath::in_home(""))),
            None => Self::local(hookgate_config::Dirs::from_env().home),
        }
    }

    /// The path of a place that was written without a scheme.
    pub fn as_plain(&self) -> Option<&Path> {
        if let Form::Plain(path) = &self.0 { Some(path) } else { None }
    }

    /// The host of an `ssh://` place.
    pub fn host(&self) -> Option<&HostName> {
        if let Form::Remote(host, _) = &self.0 { Some(host) } else { None }
    }
}

impl Form {
    fn parse(bytes: &[u8]) -> Result<Self, &'static str> {
        if bytes.is_empty() {
            return Err("it is empty; write `.` for the working directory");
        }
        if bytes.contains(&0) {
            return Err("it holds a NUL byte");
        }
        let scheme_length = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'+').count();
        let (scheme, rest) = bytes.split_at(scheme_length);
        match (scheme.to_ascii_lowercase().as_slice(), rest.strip_prefix(b"://")) {
            (b"ssh", Some(rest)) => {
                let (authority, path) = split_uri(rest)?;
                let host = HostName::split(&authority)?;
                let path = path.ok_or("it has no path; write ssh://host/path, or ssh://host/~/ for the home")?;
                Ok(match path.strip_prefix("/~").filter(|rest| rest.is_empty() || rest.starts_with('/')) {
                    Some(rest) => Self::Remote(host, TargetPath::in_home(decode_path(rest.trim_start_matches('/')))),
                    None => Self::Remote(host, TargetPath::plain(decode_path(&path))),
                })
            }
            (b"file", Some(rest)) => match split_uri(rest)? {
                (host, Some(path)) if host.is_empty() || host == "localhost" => Ok(Self::Local(decode_path(&path))),
                _ => Err("a file URI names no host; write file:///path, or ssh://host/path"),
            },
            ([_, ..], Some(_)) => Err("its scheme is unknown; use ssh:// or file://, or put ./ before a plain path"),
            (b"ssh" | b"file", None) if rest.starts_with(b":/") => {
                Err("the scheme needs two slashes, as in ssh://host/path; put ./ before a plain path")
            }
            _ => Ok(Self::Plain(OsStr::from_bytes(bytes).into())),
        }
    }
}

/// The authority, and the still encoded path with its dot segments folded.
fn split_uri(after_scheme: &[u8]) -> Result<(String, Option<String>), &'static str> {
    // The URL parser would silently drop tabs, newlines and trailing spaces.
    const KEPT_BY_ENCODING: &AsciiSet = &CONTROLS.add(b' ');
    let text = percent_encode(after_scheme, KEPT_BY_ENCODING).to_string();
    if text.contains('?') {
        return Err("it has a query; write a `?` in a name as %3F");
    }
    if text.contains('#') {
        return Err("it has a fragment; write a `#` in a name as %23");
    }
    let Some((authority, path)) = text.split_once('/') else { return Ok((text, None)) };
    for escape in path.split('%').skip(1) {
        match escape.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit())) {
            Some("00") => return Err("it holds a NUL byte (%00)"),
            Some("2f" | "2F") => return Err("a name cannot hold a slash (%2F)"),
            Some(_) => {}
            None => return Err("it has a broken percent escape; write a `%` in a name as %25"),
        }
    }
    // A scheme that URLs treat plainly: `file:` would turn backslashes into slashes and look for drive letters.
    let url = Url::parse(&format!("ssh://host/{path}")).map_err(|_| "its path is malformed")?;
    Ok((authority.into(), Some(url.path().into())))
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Form::Plain(path) => write!(out, "{}", path.display()),
            Form::Local(path) => write!(out, "file://{}", encode_path(path)),
            Form::Remote(host, path) => match String::from(path.clone()) {
                path if path.starts_with('/') => write!(out, "ssh://{host}{path}"),
                path => write!(out, "ssh://{host}/{path}"),
            },
        }
    }
}

impl From<Place> for String {
    fn from(place: Place) -> Self {
        place.to_string()
    }
}

impl TryFrom<String> for Place {
    type Error = Failure;

    fn try_from(text: String) -> Result<Self, Failure> {
        Self::parse(text)
    }
}
