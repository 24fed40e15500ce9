//! The shape that `docs/architecture.md` promises, checked on the source of every product crate.

mod circles;
mod modules;

use std::path::PathBuf;
use std::process::Command;

use hookgate_tests::*;
use modules::Modules;

/// A crate may depend only on those after it.
const TOP_DOWN: [&str; 7] = [
    "hookgate",
    "hookgate-gateway",
    "hookgate-helper",
    "hookgate-judge",
    "hookgate-shell",
    "hookgate-protocol",
    "hookgate-config",
];

struct Package {
    name: String,
    /// The root files of its library and its executables.
    roots: Vec<PathBuf>,
    /// Those in the workspace, of any kind.
    dependencies: Vec<String>,
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().unwrap().iter()
}

fn text(string: &Value) -> String {
    string.as_str().unwrap().into()
}

impl Package {
    fn from_metadata(package: &Value) -> Self {
        let is_shipped = |target: &&Value| items(&target["kind"]).any(|kind| kind == "lib" || kind == "bin");
        let shipped = items(&package["targets"]).filter(is_shipped);
        let ours = items(&package["dependencies"]).filter(|dependency| dependency["path"].is_string());
        Self {
            name: text(&package["name"]),
            roots: shipped.map(|target| text(&target["src_path"]).into()).collect(),
            dependencies: ours.map(|dependency| text(&dependency["name"])).collect(),
        }
    }

    fn dependency_faults(&self) -> Vec<String> {
        let name = &self.name;
        let Some(position) = TOP_DOWN.iter().position(|known| known == name) else {
            return vec![format!("{name} has no place in TOP_DOWN")];
        };
        let below = &TOP_DOWN[position + 1..];
        let wrong = self.dependencies.iter().filter(|dependency| !below.contains(&dependency.as_str()));
        wrong.map(|dependency| format!("{name} depends on {dependency}, which is not below it")).collect()
    }
}

/// Every member of the workspace but the tests.
fn product() -> Vec<Package> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let members = items(&metadata["packages"]).map(Package::from_metadata);
    let product: Vec<Package> = members.filter(|package| package.name != env!("CARGO_PKG_NAME")).collect();
    assert!(product.iter().any(|package| package.name == "hookgate" && !package.roots.is_empty()));
    product
}

fn assert_no_faults(faults: impl Iterator<Item = String>) {
    let faults: Vec<String> = faults.collect();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

fn check_each_crate(check: fn(&Modules) -> Vec<String>) {
    let faults_in = |root: PathBuf| {
        let faults = check(&Modules::read(&root));
        faults.into_iter().map(move |fault| format!("{}: {fault}", root.display()))
    };
    assert_no_faults(product().into_iter().flat_map(|package| package.roots).flat_map(faults_in));
}

#[test]
fn no_imports_form_a_circle() {
    check_each_crate(circles::find);
}

#[test]
fn crates_depend_only_on_those_below() {
    assert_no_faults(product().iter().flat_map(Package::dependency_faults));
}

#[test]
fn crates_and_shared_types_say_what_they_are_for() {
    check_each_crate(Modules::undocumented);
}

/// A crate made of these files, whose root is `lib.rs`.
fn sample(files: &[(&str, &str)]) -> Modules {
    let directory = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, source).unwrap();
    }
    Modules::read(&directory.path().join("lib.rs"))
}

#[test]
fn the_checker_finds_a_circle_however_a_path_is_spelt() {
    let circles_with = |b: &str| {
        circles::find(&sample(&[
            ("lib.rs", "mod a; mod b; pub use a::A as Renamed; pub use a::*;"),
            ("a.rs", "use crate::b::B; pub struct A; pub fn run() {}"),
            ("b.rs", &format!("pub struct B; {b}")),
        ]))
    };
    for closing in [
        "use crate::a::A;",
        "use super::{a::{self}};",
        "use crate::Renamed;",
        "use crate::run;",
        "fn f(_: super::a::A) {}",
        "fn f() { println!(\"{:?}\", (crate::a::run(), 1)); }",
        "use super::*; fn f() { run() }",
    ] {
        let circles = circles_with(closing);
        assert!(matches!(&circles[..], [only] if only.starts_with("circle a -> b -> a")), "{closing} gave {circles:?}");
    }
    let (foreign, variable) = ("use std::a::A;", "use super::*; fn f(a: u8) -> u8 { a }");
    for harmless in [foreign, variable, "#[cfg(test)] mod tests { use crate::a; }"] {
        assert_eq!(circles_with(harmless), [""; 0], "{harmless}");
    }
}

#[test]
fn the_checker_looks_into_folders_and_lets_a_child_use_its_parent() {
    let circles_with = |deep: &str| {
        circles::find(&sample(&[
            ("lib.rs", "mod top;"),
            ("top/mod.rs", "mod file; mod folder; use file::File; struct Parent(File, folder::Folder);"),
            ("top/file.rs", "pub struct File(super::folder::Folder);"),
            ("top/folder.rs", "mod deep; pub struct Folder;"),
            ("top/folder/deep.rs", deep),
        ]))
    };
    assert_eq!(circles_with("use crate::top::Parent; use super::Folder;"), [""; 0]);
    assert_eq!(
        circles_with("use super::super::File;"),
        ["circle top::folder -> top::file -> top::folder, \
          where top::folder::deep uses super::super::File and top::file uses super::folder::Folder"]
    );
}

#[test]
fn the_checker_finds_missing_docs() {
    let source = "/** Told. */ pub struct Told; struct Private;
        pub(crate) enum Silent {} mod m { pub(super) type T = (); }";
    assert_eq!(
        sample(&[("lib.rs", source)]).undocumented(),
        ["the crate has no doc comment", "Silent has no doc comment", "m::T has no doc comment"]
    );
}

#[test]
fn the_checker_finds_a_dependency_that_points_up() {
    let dependencies = vec!["hookgate-judge".into(), "hookgate-config".into()];
    let shell = Package { name: "hookgate-shell".into(), roots: Vec::new(), dependencies };
    assert_eq!(shell.dependency_faults(), ["hookgate-shell depends on hookgate-judge, which is not below it"]);
}
