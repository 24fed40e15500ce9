//! Whether a call is masked, and with what.

use std::path::Path;
use std::sync::Arc;

use hookgate_protocol::{Exposure, Failure};

use super::Scope;
use crate::mask::Masker;

impl Scope<'_> {
    /// Whether secrets are kept out of what this call returns.
    pub(crate) fn masks(&self) -> bool {
        let secrets = &self.settings.secrets;
        secrets.is_demanded || (self.context.mask && secrets.mask.value)
    }

    /// When the output of the agent's own tool gets past the masking that is wanted.
    pub(crate) fn exposure(&self) -> Option<Exposure> {
        self.context.exposure.filter(|_| self.advises && self.masks() && !self.settings.secrets.is_demanded)
    }

    /// `used` are the paths that the call reads or works in, which may lie where no secrets are looked for otherwise.
    pub(crate) fn masker<'p>(&self, used: impl IntoIterator<Item = &'p Path>) -> Result<Arc<Masker>, Failure> {
        self.maskers.get(&self.settings, &self.cwd, self.dirs, used.into_iter())
    }
}
