//! Small files that one process leaves for a later one, and that nothing else would clear away.

use std::fs;
use std::path::Path;
use std::time::Duration;

pub(crate) fn remove_old_records(directory: &Path, lifetime: Duration) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > lifetime)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
