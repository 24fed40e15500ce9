//! Keeping secrets and file contents out of logged commands.

use std::sync::LazyLock;

use hookgate_protocol::text::shorten;
use regex_lite::Regex;

use crate::mask::forms_of_secrets;

const LONGEST: usize = 4000;
const VALUE: &str = r#"(?:"[^"]*"?|'[^']*'?|\\.|[^\s"';&|])+"#;
const SECRET_NAME: &str = r"[\w.-]*(?:pass|pwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|_key|credential|auth(?:[^o\s=]|oriz|\b))[\w.-]*";

/// Words that make a pattern worth compiling and trying, and the pattern. Its first group stays.
type Mask = (&'static [&'static str], LazyLock<Option<Regex>>);

macro_rules! mask {
    ($hints:expr, $pattern:literal) => {
        ($hints, LazyLock::new(|| Regex::new(&format!($pattern)).ok()))
    };
}

const NAMES: &[&str] = &["pass", "pwd", "secret", "token", "key", "credential", "auth", "cookie"];

static MASKS: [Mask; 17] = [
    // A here-document in a reason, whose line ends are spelt out.
    mask!(&["<<"], r#"((?:^|[^<])<<-?\s*['"\\]?[A-Za-z_][^\n]*?\\n)[^\n]*"#),
    mask!(&["<<<"], r"((?:cat|tee|sudo|passwd|login|ssh-add)\b[^;|&\n]*<<<\s*){VALUE}"),
    mask!(
        &[".env", "netrc", "npmrc", ".pem", "key", "pass", "pwd", "secret", "token", "credential", "auth"],
        r"(?i)((?:echo|printf)\s+)(?:{VALUE}\s*?)+?(?<tail>\s*(?:>>?|\|\s*(?:sudo\s+)?tee\s+(?:-a)?)\s*[^\s;|&]*(?:\.env|netrc|npmrc|\.pem|key|{SECRET_NAME}))"
    ),
    mask!(&["://"], r"(://[^/\s:@]*:)[^\s/]+(?<tail>@)"),
    mask!(&["http"], r"(https?://)[^/\s:@]+(?<tail>@)"),
    mask!(
        &["authorization", "cookie", "key", "token"],
        r#"(?i)(["'](?:[^"'\s]*[-=])?(?:authorization|cookie|key|token)\s*:\s*)[^"'\n]+"#
    ),
    mask!(NAMES, r#"(?i)((?:authorization|cookie|-key|token|secret|password)(?::\s*|\s+=\s*))(?:\\ |[^\s"';&|/*])+"#),
    mask!(&["private key"], r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?<tail>-----END|$)"),
    // How the input of a command for another host is spelt.
    mask!(&["printf %s"], r"(?s)^(printf %s ).*(?<tail> \| \{{ )"),
    mask!(&["pass:"], r"(\spass:){VALUE}"),
    mask!(
        &["auth", "vault", "htpasswd", "zip", "curl"],
        r"(\sAUTH\s+|vault\s+login\s+|_authToken\s+|htpasswd\s+-\w*b\w*\s+\S+\s+\S+\s+|zip\b[^;|&\n]*?\s-P\s*|curl[^;|&\n]*?\s(?:-b|--cookie)\s+){VALUE}"
    ),
    mask!(&["bearer"], r"(?i)(bearer\s+)[\w.~+/=-]+"),
    mask!(NAMES, r#"(?i)({SECRET_NAME}(?:=|\\?["']\s*:\s*)){VALUE}"#),
    mask!(
        NAMES,
        r"(?i)(\s--?(?:[\w-]*-)?(?:password|passwd|passphrase|pass|secret|token|api-?key|key|auth)\s+){VALUE}"
    ),
    mask!(
        &["password", "identified", "secret"],
        r#"(?i)((?:password|identified\s+(?:with\s+\w+\s+)?by)\s+\\?['"]|aws_secret_access_key\s+)[^'"\s]+"#
    ),
    mask!(
        &["mysql", "maria", "sshpass", "login", "mongo", "redis", "curl"],
        r"((?:mysql|maria)[^;|&\n]*?\s-p|(?:sshpass|login|mongo)[^;|&\n]*?\s-p\s*|redis-cli[^;|&\n]*?\s-a\s*|curl[^;|&\n]*?\s(?:-u|--user)[\s=]*[^\s:]*:){VALUE}"
    ),
    mask!(
        &["passw", "sudo -s"],
        r"((?:echo|printf)\s+)[^|;\n]+?(?<tail>\s*\|\s*(?:sudo\s+-S|(?:sudo\s+)?(?:ch)?passwd|[^|;\n]*--password-stdin))"
    ),
];

/// The word that ends the here-document which this line opens, unless that document is itself a script.
fn content_ends_at(line: &str) -> Option<&str> {
    let after = line.split("<<<").find_map(|part| part.split_once("<<"))?.1;
    let word = after.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = word.split(|c: char| c.is_whitespace() || "'\";|&<>)".contains(c)).next()?;
    (word.starts_with(|c: char| !c.is_ascii_digit()) && !feeds_script(line)).then_some(word)
}

fn feeds_script(line: &str) -> bool {
    let step = line.split("<<").next().and_then(|before| before.rsplit([';', '&', '|']).next()).unwrap_or_default();
    let words =
        step.split_whitespace().map(|word| word.trim_matches(['\'', '"'])).filter(|word| !word.starts_with('-'));
    matches!(*words.collect::<Vec<_>>(), ["ssh", _] | ["psql" | "mysql", ..] | [.., "sh" | "bash" | "dash" | "zsh"])
}

fn without_documents(command: &str) -> String {
    let (mut kept, mut lines) = (String::new(), command.split_inclusive('\n'));
    while let Some(line) = lines.next().filter(|_| kept.len() <= 4 * LONGEST) {
        kept += line;
        if let Some(word) = content_ends_at(line).filter(|_| line.ends_with('\n')) {
            kept += "***\n";
            kept.extend(
                lines.find(|line| line.split(['\'', '"', ')']).next().is_some_and(|start| start.trim() == word)),
            );
        }
    }
    kept
}

fn without_shapes(text: &str) -> String {
    let mut places = forms_of_secrets(text.as_bytes());
    places.sort_by_key(|place| place.start);
    let (mut kept, mut at) = (String::new(), 0);
    for place in places {
        kept.extend(text.get(at..place.start).map(|before| format!("{before}***")));
        at = at.max(place.end);
    }
    kept + text.get(at..).unwrap_or_default()
}

/// Here-documents go too, since they are usually a file's content.
pub(crate) fn mask(command: &str) -> String {
    let mut text = shorten(&without_shapes(&without_documents(command)), LONGEST).into_owned();
    let lower = text.to_ascii_lowercase();
    for (hints, regex) in &MASKS {
        if hints.iter().any(|hint| lower.contains(hint))
            && let Some(regex) = &**regex
        {
            text = regex.replace_all(&text, "${1}***${tail}").into_owned();
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_rest_stays() {
        assert!(MASKS.iter().all(|(_, regex)| regex.is_some()));
        for command in [
            "PGPASSWORD=hunter2 psql",
            "export API_TOKEN='a hunter2 b'",
            "curl -H 'Authorization: Bearer hunter2' x",
            "curl -H \"X-Api-Key: hunter2\" x",
            "curl -u admin:hunter2 x",
            "curl -d '{\"password\": \"hunter2\"}' x",
            "curl 'https://x/?access_token=hunter2&a=1'",
            "git clone https://me:p@hunter2@example.invalid/x",
            "mysql -uroot -phunter2 shop",
            "sshpass -p hunter2 ssh box",
            "tool --password hunter2",
            "tool --client-secret=hunter2",
            "psql -c \"ALTER USER a PASSWORD 'hunter2'\"",
            "echo hunter2 | sudo -S ls",
            "echo ghp_hunter2hunter2",
            "cat > f <<'EOF'\nhunter2\nEOF",
            "ssh box 'cat > f' <<EOF\nhunter2\nEOF",
            "bash <<A\ncat > f <<B\nhunter2\nB\nA",
            "(step: bash -c 'cat > f <<EOF\\nhunter2\\nEOF')",
            "cat > f <<< 'hunter2'",
            "ssh box sudo chpasswd <<EOF\nbob:hunter2\nEOF",
            "ssh-add - <<EOF\nhunter2\nEOF",
            "printf %s 'bob:hunter2' | { chpasswd\n}",
            "tool '-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END'",
            "curl -H 'Proxy-Authorization: Basic hunter2' x",
            "git -c 'http.extraHeader=Authorization: Basic hunter2' clone x",
            "curl -H Authorization:token\\ hunter2 x",
            "printf '%s' hunter2 > .env",
            "echo bob:hunter2|chpasswd",
            "curl https://hunter2@host/x",
            "curl -b 'session=hunter2' x",
            "psql 'host=db password = hunter2'",
            "openssl pkcs12 -passin pass:hunter2",
            "redis-cli AUTH hunter2",
            "npm config set //r/:_authToken hunter2",
            "htpasswd -b users bob hunter2",
            "sed -i 's/x/password: hunter2/' f",
        ] {
            assert!(!mask(command).contains("hunter2"), "{command} became {}", mask(command));
        }
        for start in ["cat > f <<EOF\nhello\nEOF\n", "echo $((1<<4))\n", "curl -H Authorization:x host; ", "sh <<E\n"] {
            assert!(mask(&format!("{start}python3 wipe.py")).ends_with("python3 wipe.py"), "{start}");
        }
        for command in
            ["mkdir -p build && ls -la", "git commit -m 'fix token refresh'", "ssh -p 22 box", "git log --author=alice"]
        {
            assert_eq!(mask(command), command);
        }
    }
}
