//! Finding programs, this one included.

use std::env;
use std::path::PathBuf;

use hookgate_protocol::Failure;
use hookgate_protocol::text::show_path;

/// Every file of this name on the PATH.
pub(crate) fn on_path(name: &str) -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let candidates = env::split_paths(&path).map(|directory| directory.join(name));
    candidates.filter(|program| program.is_absolute() && program.is_file()).collect()
}

/// This program's absolute path. A link to it on the PATH is preferred, since that survives upgrades.
pub(crate) fn hookgate() -> Result<String, Failure> {
    let real = env::current_exe().and_then(|path| path.canonicalize());
    let real = real.map_err(|error| Failure::io("cannot find the hookgate program", error))?;
    let leads_here = |program: &PathBuf| program.canonicalize().is_ok_and(|found| found == real);
    let path = on_path("hookgate").into_iter().find(leads_here).unwrap_or(real);
    path.to_str().map(String::from).ok_or_else(|| {
        Failure::invalid(format!(
            "an agent's settings cannot hold the path {}; move hookgate to one that is UTF-8",
            show_path(&path)
        ))
    })
}
