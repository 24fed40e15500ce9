//! Finds circles of imports among sibling modules, each taken with all that is below it.
//!
//! A circle counts if it is among a crate's top-level modules or passes through a folder. A module and its own
//! ancestors may use each other, and so may the plain files of one folder.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::modules::{Modules, Segments, child_of};

/// For each module, the siblings that it uses, with one place where it does.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

/// What a path leads to.
enum Target {
    Module(Segments),
    ItemIn(Segments),
}

struct Resolver<'a> {
    modules: &'a Modules,
    /// The look-ups under way, since `use name::name` and globs lead back to themselves.
    open: BTreeSet<Segments>,
}

impl Resolver<'_> {
    /// `None` for what is not a module or an item of this crate.
    fn resolve(&mut self, written_in: &[String], path: &[String]) -> Option<Target> {
        let mut module = written_in.to_vec();
        for name in path {
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => match self.look_up(&module, name)? {
                    Target::Module(next) => module = next,
                    item => return Some(item),
                },
            }
        }
        Some(Target::Module(module))
    }

    fn look_up(&mut self, path: &[String], name: &str) -> Option<Target> {
        let (module, child) = (&self.modules.by_path[path], child_of(path, name));
        if self.modules.by_path.contains_key(&child) {
            return Some(Target::Module(child));
        }
        if module.defined.contains(name) {
            return Some(Target::ItemIn(path.into()));
        }
        if !self.open.insert(child.clone()) {
            return None;
        }
        let target = match module.imports.get(name) {
            Some(import) => self.resolve(path, import),
            None => module.globs.iter().find_map(|glob| match self.resolve(path, glob)? {
                Target::Module(source) => self.look_up(&source, name),
                Target::ItemIn(_) => None,
            }),
        };
        self.open.remove(&child);
        target
    }

    /// Each module that `user` names or gets an item from, with the path as it is written.
    fn used_by(&mut self, user: &[String]) -> Vec<(Segments, String)> {
        let (module, mut used) = (&self.modules.by_path[user], Vec::new());
        for path in &module.paths {
            for length in 1..=path.len() {
                if let Some(Target::Module(found) | Target::ItemIn(found)) = self.resolve(user, &path[..length]) {
                    used.push((found, path.join("::")));
                }
            }
        }
        for name in &module.bare_names {
            if let Some(Target::ItemIn(found)) = self.look_up(user, name) {
                used.push((found, name.clone()));
            }
        }
        used
    }
}

fn graph(modules: &Modules) -> Graph {
    let (mut resolver, mut graph) = (Resolver { modules, open: BTreeSet::new() }, Graph::new());
    for user in modules.by_path.keys() {
        for (used, written) in resolver.used_by(user) {
            // Where the paths never part, one module contains the other.
            let Some(fork) = user.iter().zip(&used).position(|(one, other)| one != other) else { continue };
            let siblings = graph.entry(user[..=fork].into()).or_default();
            siblings.entry(used[..=fork].into()).or_insert_with(|| format!("{} uses {written}", user.join("::")));
        }
    }
    graph
}

/// The shortest way from `start` back to itself, with `start` at both ends.
fn shortest_circle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in graph.get(way[way.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&way[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}

/// Describes each circle once, with the imports that make it.
pub fn find(modules: &Modules) -> Vec<String> {
    let graph = graph(modules);
    let starts = graph.keys().filter(|path| path.len() == 1 || modules.by_path[*path].is_folder);
    let (mut faults, mut reported) = (Vec::new(), BTreeSet::new());
    for circle in starts.filter_map(|start| shortest_circle(&graph, start)) {
        let members: BTreeSet<&Segments> = circle.iter().copied().collect();
        if reported.insert(members) {
            let names: Vec<String> = circle.iter().map(|module| module.join("::")).collect();
            let places: Vec<&str> = circle.windows(2).map(|pair| graph[pair[0]][pair[1]].as_str()).collect();
            faults.push(format!("circle {}, where {}", names.join(" -> "), places.join(" and ")));
        }
    }
    faults
}
