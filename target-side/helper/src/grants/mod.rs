//! Questions that wait for the host's operator, and the operator's answers.
//!
//! The gate runs as the account, so `held` is the account's own, and only root writes what is `granted`. A grant holds
//! the digest of the request that root was shown, and the gate works that out anew from the call that is repeated.

mod granted;
mod held;

pub(crate) use granted::Grant;
pub(crate) use held::{Held, Request};

const VERSION: u32 = 1;
