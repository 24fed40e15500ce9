//! `cd`, `pushd` and `popd`.

use hookgate_protocol::Kind;

use crate::analysis::Analysis;
use crate::arguments::Arguments;
use crate::files::Files;
use crate::host::Follow;
use crate::state::{State, Status};
use crate::variables;
use crate::word::{Word, normalize};

const LONGEST_DIRECTORY: usize = 4096;

/// Gives the state in which it has failed, if it may.
pub(super) fn change(analysis: &mut Analysis, builtin: &str, words: &[Word], state: &mut State) -> Option<State> {
    let arguments = Arguments::with_valued("", words, None);
    let target = match (builtin, arguments.operand(0)) {
        ("popd", _) | ("pushd", None) => state.pushed_directories.pop().map(|directory| Word::clone(&directory)),
        (_, Some(directory)) if directory == "-" => variables::value(analysis, state, "OLDPWD"),
        (_, Some(directory)) => Some(directory.clone()),
        (_, None) => variables::value(analysis, state, "HOME"),
    };
    let Some(target) = target else {
        state.status = Status::Failed;
        return None;
    };
    // Several lines are several candidates, as after `head -1`.
    let is_searched_for = !target.starts_with(['/', '.']) && state.variables.contains_key("CDPATH");
    let is_one_place = !target.contains('\n') && !is_searched_for && target.len() <= LONGEST_DIRECTORY;
    let path = if is_one_place { state.absolute(&target) } else { Word::somewhere() };

    let is_here = analysis.is_here();
    let could_be_swapped = analysis.scrutiny().enforced && analysis.planned.disturbed;
    // A script is taken to know that an earlier program makes the directory.
    let is_expected = analysis.is_in_script() && analysis.planned.disturbed;
    let files = Files::new(analysis, state);
    let destination = destination(&path, is_here.then_some(&files), arguments.has("-P"));
    let may_fail = could_be_swapped || is_here && !is_expected && path.is_exact() && !files.is_directory(&destination);
    let failed = may_fail.then(|| State { status: Status::Failed, ..state.clone() });

    let previous = std::mem::replace(&mut state.cwd, destination.into());
    state.status = Status::Succeeded;
    state.pushed_directories.extend((builtin == "pushd").then(|| previous.clone()));
    variables::assign(analysis, state, "OLDPWD", vec![Word::clone(&previous)]);
    if state.variables.contains_key("PWD") {
        state.restore("PWD".into(), None);
    }
    failed
}

/// `cd` folds `..` as text, where every other program follows the kernel. `files` is `None` on another host.
fn destination(path: &Word, files: Option<&Files>, physical: bool) -> Word {
    if path.is_unknown() || path.len() > LONGEST_DIRECTORY {
        return Word::somewhere();
    }
    if !path.is_exact() {
        return path.clone();
    }
    let (path, logical) = (path.to_path(), normalize(&path.to_path()));
    let follows_kernel = |files: &&Files| {
        (physical || files.kind_on_disk(&logical, Follow::Last) != Kind::Directory)
            && files.kind_on_disk(&path, Follow::Last) != Kind::Missing
    };
    Word::from_os(files.filter(follows_kernel).map(|files| files.real_path(&path)).unwrap_or(logical))
}
