//! The part of a policy that only Pi's `lockdown` block states.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Decision;

/// The tools that a `lockdown` block lets Pi load.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PiTools {
    /// Pi's own tools, by name.
    pub tools: Vec<String>,
    /// The decision for each tool that an extension adds.
    pub custom_tools: BTreeMap<String, Decision>,
}

impl Default for PiTools {
    fn default() -> Self {
        let tools = ["read", "edit", "write", "grep", "find", "ls"].map(String::from).into();
        Self { tools, custom_tools: BTreeMap::new() }
    }
}
