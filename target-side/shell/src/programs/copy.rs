//! `cp`, `install`, `mv`, `ln` and `dd`.

use hookgate_protocol::Kind;

use super::{Call, Effects};
use crate::analysis::Made;
use crate::arguments::Arguments;
use crate::effect::Act;
use crate::files::{Delivery, Excludes, Files, Removal};
use crate::word::Word;

const NO_TARGET_DIRECTORY: &str = "-T --no-target-directory";

fn sources_and_destination(arguments: &Arguments) -> Option<(&[Word], Word)> {
    if let Some(directory) = arguments.value("-t --target-directory") {
        return Some((&arguments.operands, directory.clone() + "/"));
    }
    let (last, sources) = arguments.operands.split_last()?;
    (!sources.is_empty()).then(|| (sources, last.clone()))
}

fn keeps_existing(arguments: &Arguments) -> bool {
    arguments.has("-n --no-clobber -b --backup") || arguments.value_or("--update", "") == "none"
}

/// Each source, with the absolute path that it would take.
fn targets<'a>(sources: &'a [Word], destination: &Word, arguments: &Arguments, files: &Files) -> Vec<(&'a Word, Word)> {
    let destination = files.absolute(destination);
    let is_directory = destination.ends_with('/') || files.is_directory(&destination);
    let goes_inside = sources.len() > 1 || is_directory && !arguments.has(NO_TARGET_DIRECTORY);
    let target = |source: &Word| if goes_inside { destination.join(&source.base_name()) } else { destination.clone() };
    sources.iter().map(|source| (source, target(source))).collect()
}

pub(super) fn copy(call: &Call, effects: &mut Effects) {
    let (arguments, mut files) = (&call.arguments, effects.files());
    if call.name == "install" && arguments.has("-d --directory") {
        return arguments.operands.iter().for_each(|path| files.touch(Act::Create, path));
    }
    let Some((words, destination)) = sources_and_destination(arguments) else { return };
    let is_recursive = call.name == "cp" && arguments.has("-r -R -a --recursive --archive");
    let mut sources = Vec::new();
    for (word, target) in targets(words, &destination, arguments, &files) {
        if !is_recursive && files.is_directory(word) {
            continue;
        }
        if is_recursive && !arguments.has("-L -H --dereference") {
            files.carry(word);
        } else {
            files.touch_tree(Act::Read, word);
        }
        let listing = (files.exists(&target) || call.scrutiny.path_rules).then(Excludes::default);
        let mut source = files.source(word, word.ends_with("/."), listing.as_ref());
        if arguments.has("--parents") {
            source.name = Some(word.trim('/'));
        } else if arguments.has(NO_TARGET_DIRECTORY) {
            source.name = None;
        }
        sources.push(source);
        if let Some(text) = files.stored(word).cloned() {
            files.store(&target, text);
        }
    }
    let destination = destination + if words.len() > 1 { "/" } else { "" };
    files.deliver(&Delivery { destination, sources, keeps_existing: keeps_existing(arguments), ..Delivery::default() });
}

pub(super) fn rename(call: &Call, effects: &mut Effects) {
    let (arguments, mut files) = (&call.arguments, effects.files());
    let Some((sources, destination)) = sources_and_destination(arguments) else { return };
    for (source, target) in targets(sources, &destination, arguments, &files) {
        let (path, is_directory, text) =
            (files.absolute(source), files.is_directory(source), files.stored(source).cloned());
        let is_on_disk = !files.is_replaced(source);
        // A move can carry a secret out from under its name.
        files.carry(source);
        if !path.is_unknown() || call.scrutiny.strict {
            files.remove_path(&path.without_final_slash(), Removal::Tree, false);
        }
        if !(keeps_existing(arguments) && files.exists(&target)) {
            files.replace(&target);
            if is_on_disk {
                files.note_move(&path, &target);
            }
        }
        match text {
            Some(text) => files.store(&target, text),
            None if is_directory => files.plan(&target, Made::Directory),
            None => {}
        }
    }
}

pub(super) fn link(call: &Call, effects: &mut Effects) {
    let (arguments, cwd, mut files) = (&call.arguments, effects.cwd(), effects.files());
    let (sources, destination) = sources_and_destination(arguments).unwrap_or((&arguments.operands, "./".into()));
    let replaces_link = arguments.has("-n -h --no-dereference") && files.kind_of_name(&destination) == Kind::Symlink;
    for (source, target) in targets(sources, &destination, arguments, &files) {
        let target = if replaces_link { files.absolute(&destination) } else { target };
        let is_taken = call.is_here && files.kind_of_name(&target) != Kind::Missing && !files.is_removed(&target);
        if is_taken && !arguments.has("-f --force") {
            continue;
        }
        files.make_link(&target);
        if arguments.has("-s --symbolic") {
            let from = if arguments.has("-r --relative") { &cwd } else { &target.parent() };
            files.plan(&target, Made::Link(from.join(source).to_path()));
        } else {
            // A second name for a secret is not protected.
            files.touch(Act::Read, source);
        }
    }
}

pub(super) fn dd(call: &Call, effects: &mut Effects) {
    for word in call.words {
        if let Some(path) = word.strip_prefix("if=") {
            effects.files().touch(Act::Read, &path);
        } else if let Some(path) = word.strip_prefix("of=") {
            effects.files().touch(Act::Write, &path);
        }
    }
}
