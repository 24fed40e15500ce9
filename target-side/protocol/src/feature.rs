//! What a helper can do, as its `hello` says.

/// One thing that a helper can do, and that an older one may lack. Version 0.1.0 had the first four.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "docs/protocol.md describes each")]
pub enum Feature {
    Files,
    Exec,
    Hooks,
    Audit,
    Undo,
    Masking,
    Jobs,
    Attach,
    Operations,
    Watch,
}

impl Feature {
    /// This version has them all.
    pub const ALL: [Self; 10] = [
        Self::Files,
        Self::Exec,
        Self::Hooks,
        Self::Audit,
        Self::Undo,
        Self::Masking,
        Self::Jobs,
        Self::Attach,
        Self::Operations,
        Self::Watch,
    ];

    /// As `hello` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Exec => "exec",
            Self::Hooks => "hooks",
            Self::Audit => "audit",
            Self::Undo => "undo",
            Self::Masking => "masking",
            Self::Jobs => "jobs",
            Self::Attach => "attach",
            Self::Operations => "operations",
            Self::Watch => "watch",
        }
    }
}
