//! The secret files that a search of a whole tree would come upon.

use hookgate_config::commands::Role;

use super::Call;
use crate::analysis::Analysis;
use crate::carried::Carried;
use crate::files::Files;
use crate::host::Host;
use crate::pattern::wildcard_match;
use crate::state::State;
use crate::word::Word;

const MOST_ROOTS: usize = 16;

fn is_grep(call: &Call) -> bool {
    call.name.ends_with("grep")
}

/// Whether its options let it open the file at `relative`. Secret files are taken to be ignored by Git.
fn would_open(call: &Call, relative: &Word) -> bool {
    let (arguments, name) = (&call.arguments, relative.base_name());
    let fits = |glob: &Word, name: &Word| wildcard_match(glob.trim_start("**/").trim_end('/').lossy().as_ref(), name);
    let is_left_out = |glob: &Word| relative.split('/').any(|part| fits(glob, &part));
    let (unwanted, mut wanted): (Vec<&Word>, Vec<&Word>) =
        arguments.values("-g --glob").partition(|it| it.starts_with('!'));
    wanted.extend(arguments.values("--include"));
    let unrestricted = arguments.options.iter().filter(|given| given.is("-u --unrestricted")).count();
    let is_hidden = relative.split('/').any(|part| part.starts_with('.'));
    let passes_ignores = (unrestricted >= 1 || arguments.has("--no-ignore --no-ignore-vcs"))
        && (!is_hidden || unrestricted >= 2 || arguments.has("--hidden -."));
    (if wanted.is_empty() {
        is_grep(call) || passes_ignores && !arguments.has("-t --type")
    } else {
        wanted.iter().any(|glob| fits(glob, &name))
    }) && !unwanted.iter().any(|glob| is_left_out(&glob.trim_start('!')))
        && !arguments.values("--exclude --exclude-dir").any(is_left_out)
}

/// Nothing where the output will be masked.
pub(super) fn found(call: &Call, analysis: &mut Analysis, state: &State) -> Carried {
    let is_recursive = || !is_grep(call) || call.arguments.has("-r -R --recursive --dereference-recursive");
    if !analysis.is_exposed()
        || !call.program.searches
        || !is_recursive()
        || call.arguments.has(&call.program.quiet_with)
    {
        return Carried::new();
    }
    let may_open_any = is_grep(call) || call.arguments.has("-u --unrestricted --no-ignore --no-ignore-vcs -g --glob");
    let mut roots = call.with_role(Role::Read);
    roots.extend((roots.is_empty() && (is_grep(call) || call.stdin.is_none())).then(|| ".".into()));
    let (host, mut files, mut carried) = (analysis.host, Files::new(analysis, state), Carried::new());
    for root in roots.iter().take(MOST_ROOTS).filter(|_| may_open_any) {
        if !files.absolute(root).is_exact() || !files.is_directory(root) {
            continue;
        }
        let root = files.real_path(&files.on_disk(root));
        for path in host.secret_files(&root).unwrap_or_default() {
            if path.strip_prefix(&root).is_ok_and(|relative| would_open(call, &Word::from_os(relative))) {
                carried.extend(files.exposed_in(&Word::from_os(path)));
            }
        }
    }
    carried
}
