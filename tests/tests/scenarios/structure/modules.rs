//! Reads a crate's modules: what each defines, imports and names. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, ItemMod, UseTree, Visibility};

/// The segments of a path. Those of a module start below the crate root, which is the empty path.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// It has modules in files of their own.
    pub is_folder: bool,
    pub defined: BTreeSet<String>,
    /// By the name that each is given here.
    pub imports: BTreeMap<String, Segments>,
    pub globs: Vec<Segments>,
    /// Every path in it, as written, in `use` lines and elsewhere.
    pub paths: BTreeSet<Segments>,
    /// Names that stand alone in its code, and so may be local variables.
    pub bare_names: BTreeSet<String>,
    undocumented: Vec<String>,
    children: Vec<ItemMod>,
}

pub struct Modules {
    pub by_path: BTreeMap<Segments, Module>,
    has_front_page: bool,
}

fn parse(file: &Path) -> syn::File {
    let source = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&source).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

fn has_doc(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("doc") && attribute.meta.require_name_value().is_ok())
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| condition.parse_args::<Ident>().is_ok_and(|name| name == "test"))
}

pub fn child_of(parent: &[String], name: &str) -> Segments {
    [parent, &[name.into()]].concat()
}

impl Modules {
    pub fn read(root: &Path) -> Self {
        let file = parse(root);
        let mut modules = Self { by_path: BTreeMap::new(), has_front_page: has_doc(&file.attrs) };
        modules.add(Segments::new(), &file.items, root.parent().unwrap());
        modules
    }

    /// `directory` holds the files of the module's children.
    fn add(&mut self, path: Segments, items: &[Item], directory: &Path) {
        let mut module = Module::default();
        for item in items {
            module.visit_item(item);
        }
        for child in std::mem::take(&mut module.children) {
            let name = child.ident.to_string();
            let folder = directory.join(&name);
            let items = match child.content {
                Some((_, items)) => items,
                None => {
                    module.is_folder = true;
                    let beside = folder.with_extension("rs");
                    parse(&if beside.exists() { beside } else { folder.join("mod.rs") }).items
                }
            };
            self.add(child_of(&path, &name), &items, &folder);
        }
        self.by_path.insert(path, module);
    }

    /// The crate itself, and the types that are visible outside their module.
    pub fn undocumented(&self) -> Vec<String> {
        let mut names = if self.has_front_page { Vec::new() } else { vec!["the crate".to_owned()] };
        for (path, module) in &self.by_path {
            names.extend(module.undocumented.iter().map(|name| child_of(path, name).join("::")));
        }
        names.iter().map(|name| format!("{name} has no doc comment")).collect()
    }
}

impl Module {
    fn define_type(&mut self, name: &Ident, visibility: &Visibility, attributes: &[Attribute]) {
        self.defined.insert(name.to_string());
        if !matches!(visibility, Visibility::Inherited) && !has_doc(attributes) {
            self.undocumented.push(name.to_string());
        }
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |name: &Ident| if name == "self" { prefix.into() } else { child_of(prefix, &name.to_string()) };
        match tree {
            UseTree::Path(step) => self.add_use(&extended(&step.ident), &step.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Name(last) => {
                let path = extended(&last.ident);
                self.add_import(path.last().unwrap().clone(), path);
            }
            UseTree::Rename(last) => self.add_import(last.rename.to_string(), extended(&last.ident)),
            UseTree::Glob(_) => {
                self.globs.push(prefix.into());
                self.paths.insert(prefix.into());
            }
        }
    }

    fn add_import(&mut self, name: String, path: Segments) {
        self.paths.insert(path.clone());
        self.imports.insert(name, path);
    }

    fn add_path(&mut self, path: Segments) {
        match &path[..] {
            [] => false,
            [name] => self.bare_names.insert(name.clone()),
            _ => self.paths.insert(path),
        };
    }

    /// A macro's arguments have no grammar, so any names that `::` joins count as a path.
    fn add_paths_among(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if std::mem::take(&mut colons) != 2 {
                self.add_path(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_paths_among(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_path(path);
    }
}

fn attributes_of(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        if is_for_tests(attributes_of(item)) {
            return;
        }
        match item {
            Item::Mod(child) => return self.children.push(child.clone()),
            Item::Use(import) => self.add_use(&[], &import.tree),
            Item::Struct(item) => self.define_type(&item.ident, &item.vis, &item.attrs),
            Item::Enum(item) => self.define_type(&item.ident, &item.vis, &item.attrs),
            Item::Trait(item) => self.define_type(&item.ident, &item.vis, &item.attrs),
            Item::Type(item) => self.define_type(&item.ident, &item.vis, &item.attrs),
            Item::Fn(item) => self.defined.extend([item.sig.ident.to_string()]),
            Item::Const(item) => self.defined.extend([item.ident.to_string()]),
            Item::Static(item) => self.defined.extend([item.ident.to_string()]),
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.add_paths_among(call.tokens.clone());
        visit::visit_macro(self, call);
    }
}
