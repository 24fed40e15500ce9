//! What a program printed, with assertions that show all of it when they fail.

use std::fmt;

use serde_json::Value;

pub struct Output {
    pub(crate) label: String,
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// What appeared on the terminal, if there was one.
    pub screen: String,
}

impl fmt::Debug for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { label, status, stderr, screen, .. } = self;
        let stdout: String = self.text().chars().take(4000).collect();
        write!(
            formatter,
            "{label:.2000}\nstatus: {status}\nstdout: {stdout}\nstderr: {stderr:.4000}\nscreen: {screen:.4000}"
        )
    }
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    /// Stdout, which must be exactly one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not one JSON value ({error}): {self:?}"),
        }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected status {status}: {self:?}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Stdout is exactly this.
    #[track_caller]
    pub fn prints(self, expected: impl AsRef<[u8]>) -> Self {
        let expected = expected.as_ref();
        assert!(self.stdout == expected, "expected stdout {:.2000?}: {self:?}", String::from_utf8_lossy(expected));
        self
    }

    fn mentions(&self, text: &str) -> bool {
        [&self.text(), &self.stderr, &self.screen].iter().any(|stream| stream.contains(text))
    }

    /// `text` is somewhere in stdout, stderr or the screen.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "expected {text:?}: {self:?}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.mentions(text), "did not expect {text:?}: {self:?}");
        self
    }

    /// The JSON has this value at a pointer such as `/error/code`.
    #[track_caller]
    pub fn has(self, pointer: &str, expected: impl Into<Value>) -> Self {
        let expected = expected.into();
        assert!(self.json().pointer(pointer) == Some(&expected), "expected {pointer} = {expected}: {self:?}");
        self
    }

    /// The JSON verdict and the exit status both say `allow`, `ask` or `deny`.
    #[track_caller]
    pub fn decides(self, decision: &str) -> Self {
        let status = match decision {
            "allow" => 0,
            "ask" => 3,
            _ => 4,
        };
        self.has("/decision", decision).exits(status)
    }

    #[track_caller]
    pub fn allows(self) -> Self {
        self.decides("allow")
    }

    #[track_caller]
    pub fn asks(self) -> Self {
        self.decides("ask")
    }

    #[track_caller]
    pub fn denies(self) -> Self {
        self.decides("deny")
    }

    #[track_caller]
    pub fn rule(self, rule: &str) -> Self {
        self.has("/rule", rule)
    }

    #[track_caller]
    pub fn applied(self) -> Self {
        self.ok().has("/effect", "applied")
    }

    /// Status 1 with this error code, and nothing done.
    #[track_caller]
    pub fn fails(self, code: &str) -> Self {
        self.exits(1).has("/error/code", code).has("/effect", "not-applied")
    }
}
