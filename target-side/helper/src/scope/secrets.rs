//! Whether a call is masked, and with what.

use std::path::Path;
use std::sync::Arc;

use hookgate_protocol::Failure;

use super::Scope;
use crate::mask::Masker;

impl Scope<'_> {
    /// Whether secrets are kept out of what this call returns.
    pub(crate) fn masks(&self) -> bool {
        let secrets = &self.settings.secrets;
        secrets.is_demanded || (self.context.mask && secrets.mask.value)
    }

    /// `used` are the files that the call uses, which may lie where no secrets are looked for.
    pub(crate) fn masker<'p>(&self, used: impl IntoIterator<Item = &'p Path>) -> Result<Arc<Masker>, Failure> {
        self.maskers.get(&self.settings, &self.cwd, used.into_iter())
    }
}
