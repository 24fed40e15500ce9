//! The scripts of a `package.json`, as npm and its peers run them.

use std::collections::BTreeMap;

use hookgate_config::commands::PackageScripts;
use serde::Deserialize;

use super::effects::Launch;
use super::{Call, Effects};
use crate::arguments::Arguments;
use crate::files::Files;
use crate::pattern::{escaped, wildcard_match};
use crate::word::Word;

const MANIFEST: &str = "package.json";
const AFTER_INSTALLING: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];
/// Where the packages of a workspace are looked for, below its root.
const MEMBERS: [&str; 2] = ["!(node_modules)", "!(node_modules)/!(node_modules)"];
const MOST_LEVELS: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    name: String,
    /// People keep comments there too, which need not be text.
    scripts: BTreeMap<String, serde_json::Value>,
}

struct Package {
    directory: Word,
    manifest: Manifest,
}

/// Which scripts a use of the program asks for.
enum Wanted<'a> {
    /// One by name, and the arguments for it.
    Named(&'a Word, &'a [Word]),
    Matching(Vec<Word>),
    AfterInstalling,
}

impl Package {
    fn at(directory: Word, files: &Files) -> Option<Self> {
        let text = files.with_files_read(&files.content(&directory.join(&MANIFEST.into())));
        Some(Self { manifest: serde_json::from_str(&text.lossy()).ok()?, directory })
    }

    fn around(directory: &Word, files: &Files) -> Option<Self> {
        let start = files.real_path(&directory.is_exact().then(|| directory.to_path())?);
        let mut directories = start.ancestors().take(MOST_LEVELS).map(Word::from_os);
        Self::at(directories.find(|directory| files.exists(&directory.join(&MANIFEST.into())))?, files)
    }

    fn members(&self, files: &mut Files) -> Vec<Self> {
        let patterns = MEMBERS.map(|below| escaped(&self.directory) + "/" + below + "/" + MANIFEST);
        let manifests: Vec<Word> =
            patterns.iter().flat_map(|pattern| files.glob(pattern).unwrap_or_default()).collect();
        manifests.iter().filter_map(|manifest| Self::at(manifest.parent(), files)).collect()
    }

    /// By its name or by its directory.
    fn is_picked_by(&self, selector: &Word) -> bool {
        let selector = selector.trim("...").trim_start("./").trim_end('/');
        let mut names = [self.manifest.name.as_str()].into_iter().chain(self.manifest.name.rsplit('/').next());
        names.any(|name| wildcard_match(&selector, name))
            || wildcard_match(&(Word::from("*/") + &selector), &self.directory)
    }

    fn run(&self, name: &str, arguments: &[Word], effects: &mut Effects) {
        let Some(script) = self.manifest.scripts.get(name).and_then(serde_json::Value::as_str) else { return };
        let text = arguments.iter().fold(Word::from(script), |text, argument| text + " " + &argument.quoted());
        let launch = Launch { directory: Some(self.directory.clone()), ..Launch::default() };
        let origin = format!("the script {}", Word::from(name).shown());
        effects.in_script(&origin, |effects| effects.start_shell(text, &launch));
    }

    fn run_with_steps(&self, name: &str, arguments: &[Word], has_steps: bool, effects: &mut Effects) {
        if !self.manifest.scripts.contains_key(name) {
            return;
        }
        for (step, arguments) in [("pre", &[] as &[Word]), ("", arguments), ("post", &[])] {
            if has_steps || step.is_empty() {
                self.run(&format!("{step}{name}"), arguments, effects);
            }
        }
    }
}

fn wanted<'a>(table: &'a PackageScripts, call: &'a Call, operands: &'a [Word]) -> Option<Wanted<'a>> {
    if let Some(name) = call.arguments.value(&table.option) {
        return Some(Wanted::Named(name, operands));
    }
    match operands {
        patterns if table.takes_patterns => Some(Wanted::Matching(patterns.to_vec())),
        _ if !table.prefixes.is_empty() => {
            let prefixed = operands.iter().filter_map(|operand| operand.split_once(':'));
            let patterns = prefixed.filter(|(prefix, _)| prefix.is_one_of(&table.prefixes));
            Some(Wanted::Matching(patterns.map(|(_, pattern)| pattern).collect()))
        }
        [run, name, arguments @ ..] if run.is_one_of(&table.run) => Some(Wanted::Named(name, arguments)),
        [install] if install.is_one_of(&table.install) => Some(Wanted::AfterInstalling),
        [name, arguments @ ..]
            if name.is_one_of(&table.direct) || table.direct == "*" && !name.is_one_of(&table.own) =>
        {
            Some(Wanted::Named(name, arguments))
        }
        _ => None,
    }
}

pub(super) fn follow(call: &Call, effects: &mut Effects) {
    let Some(table) = call.program.package_scripts.as_ref() else { return };
    // Unlike a wrapped command, a script's name may be followed by the program's own options.
    let arguments = Arguments::of(call.program, call.words, None);
    let (mut selectors, mut operands) = (Vec::from_iter(arguments.values(&table.picks)), arguments.operands.as_slice());
    if let [subcommand, selector, rest @ ..] = operands
        && subcommand == "workspace"
    {
        selectors.push(selector);
        operands = rest;
    }
    let Some(wanted) = wanted(table, call, operands).filter(|_| !effects.is_permitted()) else { return };
    let directory = arguments.value("--prefix").filter(|_| !call.arguments.has("--prefix"));
    let directory = directory.map_or_else(|| effects.cwd(), |directory| effects.cwd().join(directory));
    let Some(root) = Package::around(&directory, &effects.files()) else { return };
    let mut packages = vec![root];
    if table.runs_in_all || !selectors.is_empty() || arguments.has(&table.picks_all) {
        packages = packages.iter().flat_map(|root| root.members(&mut effects.files())).collect();
        packages
            .retain(|member| selectors.is_empty() || selectors.iter().any(|selector| member.is_picked_by(selector)));
    }
    let has_steps = !arguments.has("--ignore-scripts");
    for package in &packages {
        match wanted {
            Wanted::Named(name, given) => {
                package.run_with_steps(&name.lossy(), passed_on(call, name, given), has_steps, effects)
            }
            Wanted::Matching(ref patterns) => {
                let names = package.manifest.scripts.keys();
                let names = names.filter(|name| patterns.iter().any(|pattern| wildcard_match(pattern, name.as_str())));
                names.for_each(|name| package.run_with_steps(name, &[], has_steps, effects));
            }
            Wanted::AfterInstalling if has_steps => {
                AFTER_INSTALLING.iter().for_each(|name| package.run(name, &[], effects))
            }
            Wanted::AfterInstalling => {}
        }
    }
}

/// npm passes on only operands and what follows `--`. Its peers pass on all that follows the name.
fn passed_on<'a>(call: &'a Call, name: &Word, operands: &'a [Word]) -> &'a [Word] {
    let after_name = call.words.splitn(2, |word| word == name).nth(1).filter(|_| call.name != "npm");
    after_name.map_or(operands, |words| words.strip_prefix(&["--".into()]).unwrap_or(words))
}
