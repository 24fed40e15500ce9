//! Keeping secrets and file contents out of logged commands.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::text::shorten;

const LONGEST: usize = 4000;
const VALUE: &str = r#"(?:"[^"]*"?|'[^']*'?|\\.|[^\s"';&|])+"#;
const SECRET_NAME: &str =
    r"[\w.-]*(?:pass|pwd|secret|token|api[_-]?key|access[_-]?key|private[_-]?key|_key|credential|auth)[\w.-]*";

/// Words that make a pattern worth compiling and trying, and the pattern. Its first group stays.
type Mask = (&'static [&'static str], LazyLock<Option<Regex>>);

macro_rules! mask {
    ($hints:expr, $pattern:literal) => {
        ($hints, LazyLock::new(|| Regex::new(&format!($pattern)).ok()))
    };
}

const NAMES: &[&str] = &["pass", "pwd", "secret", "token", "key", "credential", "auth"];

static MASKS: [Mask; 10] = [
    mask!(&["<<"], r#"(?s)((?:^|[^<])<<-?\s*['"\\]?\w+[^\n]*(?:\n|\\n)).*"#),
    mask!(&["://"], r"(://[^/\s:@]*:)[^\s/]+(?<tail>@)"),
    mask!(
        &["authorization", "cookie", "key", "token"],
        r#"(?i)((?:authorization|cookie|[\w-]*(?:-key|-token))\s*:\s*)[^"'\n]+"#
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
        r"((?:echo|printf)\s+)[^|;\n]+(?<tail>\s\|\s*(?:sudo\s+-S|(?:sudo\s+)?(?:ch)?passwd|[^|;\n]*--password-stdin))"
    ),
    mask!(
        &["gh", "github_pat", "glpat", "sk-", "sk_", "xox", "akia", "eyj", "aiza", "npm_"],
        r"(\b)(?:gh[pousr]_\w{{8,}}|github_pat_\w+|glpat-[\w-]+|sk[-_][\w-]{{16,}}|xox[a-z]-[\w-]+|AKIA[0-9A-Z]{{12,}}|eyJ[\w-]+\.[\w.-]+|AIza[\w-]{{20,}}|npm_\w{{30,}})"
    ),
];

/// Here-documents go too, since they are usually a file's content.
pub(crate) fn mask(command: &str) -> String {
    let mut text = shorten(command, LONGEST).into_owned();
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
        ] {
            assert!(!mask(command).contains("hunter2"), "{command} became {}", mask(command));
        }
        for command in ["mkdir -p build && ls -la", "git commit -m 'fix token refresh'", "ssh -p 22 box"] {
            assert_eq!(mask(command), command);
        }
    }
}
