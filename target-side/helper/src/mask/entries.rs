//! Reads the names and values in a file of settings or credentials, whichever common format it has.

use serde_json::Value;

use super::private_keys::is_base64;

/// A value, and the name that it stands under. That is empty in a file of bare values, such as a key.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) value: String,
}

fn entry(name: &str, value: &str) -> Entry {
    Entry { name: name.into(), value: value.into() }
}

fn of_json(name: &str, value: &Value, entries: &mut Vec<Entry>) {
    match value {
        Value::String(text) => entries.push(entry(name, text)),
        Value::Array(items) => items.iter().for_each(|item| of_json(name, item, entries)),
        Value::Object(fields) => {
            // In `"db_password": {"value": …}` and `{"name": "DB_PASSWORD", "value": …}`, the name is elsewhere.
            let owner = fields.get("name").and_then(Value::as_str).unwrap_or(name);
            for (key, field) in fields {
                of_json(if matches!(key.as_str(), "value" | "result") { owner } else { key }, field, entries);
            }
        }
        _ => {}
    }
}

/// What stands between the quotes that `text` starts with, and all of it if they do not close.
fn unquoted(text: &str) -> Option<String> {
    let mut letters = text.chars();
    let quote = letters.next().filter(|quote| "\"'`".contains(*quote))?;
    let mut value = String::new();
    while let Some(letter) = letters.next().filter(|letter| *letter != quote) {
        match (letter, quote) {
            ('\\', '"') => match letters.next() {
                Some('n') => value.push('\n'),
                Some(escaped @ ('"' | '\\' | '$' | '`')) => value.push(escaped),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            _ => value.push(letter),
        }
    }
    Some(value)
}

/// `NAME=value`, `name = value` or `name: value`, perhaps exported or commented out.
fn assignment(line: &str) -> Option<Entry> {
    let line = line.trim_start_matches(['#', ';', '-', ' ']);
    let is_padding =
        |at: usize| at >= 20 && line.bytes().all(|it| is_base64(&it)) && line.trim_end_matches('=').len() == at;
    let ends_name =
        |(at, sign): &(usize, &str)| *sign == "=" || line.get(at + 1..).is_some_and(|it| it.starts_with(' '));
    let (at, _) = line.match_indices(['=', ':']).find(ends_name).filter(|(at, _)| !is_padding(*at))?;
    let (name, value) = (line.get(..at)?.split_whitespace().last()?, line.get(at + 1..)?.trim());
    // npm writes `//registry/:_authToken=…`.
    let name = name.rsplit(':').next()?.trim_matches(['"', '\'']);
    let bare = || value.split(" #").next().unwrap_or_default().trim_end().to_owned();
    name.chars()
        .all(|it| it.is_alphanumeric() || "_-.".contains(it))
        .then(|| entry(name, &unquoted(value).unwrap_or_else(bare)))
}

fn of_lines(text: &str) -> Vec<Entry> {
    let (mut entries, mut is_public) = (Vec::new(), false);
    for line in text.split(['\n', '\r']).map(str::trim) {
        if line.contains("-----") && !line.contains("\\n") {
            is_public = line.contains("-----BEGIN") && !line.contains("PRIVATE");
        } else if let Some(assignment) = assignment(line).filter(|_| !is_public) {
            entries.push(assignment);
        } else if !is_public && !line.is_empty() && !line.starts_with(['#', '[']) && !line.ends_with(':') {
            entries.push(entry("", line.trim_matches(['"', '\'', ','])));
        }
    }
    entries
}

/// The entries of a file that has this name and text.
pub(super) fn entries(file_name: &str, text: &str) -> Vec<Entry> {
    let text = text.trim_start_matches('\u{feff}');
    if file_name.ends_with("netrc") {
        let words: Vec<&str> = text.split_whitespace().collect();
        let pairs = words.iter().zip(words.iter().skip(1)).filter(|(name, _)| matches!(**name, "password" | "login"));
        return pairs.map(|(name, value)| entry(name, value.trim_matches('"'))).collect();
    }
    if file_name.ends_with("pgpass") {
        let passwords =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.splitn(5, ':').nth(4));
        return passwords.map(|value| entry("password", &value.replace("\\:", ":").replace("\\\\", "\\"))).collect();
    }
    let mut entries = Vec::new();
    match serde_json::from_str(text) {
        Ok(json @ (Value::Object(_) | Value::Array(_))) => of_json("", &json, &mut entries),
        _ => entries = of_lines(text),
    }
    if let [only] = entries.as_mut_slice()
        && only.name.is_empty()
        && !file_name.contains("env")
    {
        // The file is the secret, whatever that looks like.
        only.name = "secret".into();
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_gives_its_names_and_values() {
        for (file, text, name, value) in [
            (".env", "\u{feff}export A=b c # note\r\n", "A", "b c"),
            (".env", "# A=\"b \\\" #c\" # old\n", "A", "b \" #c"),
            (".env", "B=c\rA=b\r", "A", "b"),
            (".env", "A='b\\nc'", "A", "b\\nc"),
            (".env", "A=YWJjZGVmZ2hpamtsbW5vcHFyc3Q=", "A", "YWJjZGVmZ2hpamtsbW5vcHFyc3Q="),
            ("credentials", "[default]\nkey = b\n", "key", "b"),
            ("hosts.yml", "host:\n    oauth_token: b=\n", "oauth_token", "b="),
            (".npmrc", "//registry.example/:_authToken=b", "_authToken", "b"),
            (".netrc", "machine m\n password b", "password", "b"),
            (".pgpass", "h:5432:*:me:b\\:c", "password", "b:c"),
            ("a.tfstate", r#"{"outputs": {"pw": {"value": "b"}}}"#, "pw", "b"),
            (
                "a.key",
                "-----BEGIN PRIVATE KEY-----\nYWJjZGVmZ2hpamtsbW5vcHFyc3Q=\n",
                "secret",
                "YWJjZGVmZ2hpamtsbW5vcHFyc3Q=",
            ),
        ] {
            assert_eq!(entries(file, text).last(), Some(&entry(name, value)), "{text}");
        }
        assert_eq!(entries("a.key", "-----BEGIN CERTIFICATE-----\nYWJj\n-----END CERTIFICATE-----\n"), []);
    }
}
