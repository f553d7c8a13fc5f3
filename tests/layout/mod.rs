//! The direction of imports, as docs/architecture.md gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use syn::visit::{self, Visit};

/// A folder may import only those before it.
const FOLDERS: [&str; 13] = [
    "types",
    "wire",
    "model",
    "routing",
    "formats",
    "config",
    "api",
    "transport",
    "sim",
    "engine",
    "socket",
    "ui",
    "cli",
];

/// What a module may not import though the order allows it, unless it is within one of the exceptions.
const BARRED: [(&str, &[&str], &[&str]); 7] = [
    ("model", &["wire"], &[]),
    ("routing", &["wire", "tokio"], &[]),
    ("sim", &["model", "routing", "api"], &[]),
    ("engine", &["wire::ib", "transport::client", "transport::guard"], &["engine::driver"]),
    ("engine", &["wire"], &["engine::driver", "engine::sa"]),
    ("socket", &["engine", "transport", "sim"], &[]),
    ("ui", &["engine", "socket", "transport", "sim", "wire::ib"], &[]),
];

const LARGEST_CIRCLE: usize = 5;

/// A module's path, such as `engine::sm::ports`.
type Module = Vec<String>;

/// The paths that one file names outside its tests, as it spells them.
#[derive(Default)]
struct Mentions {
    paths: Vec<Module>,
    /// The names that `use` brings in, each with its path.
    imported: BTreeMap<String, Module>,
}

impl Mentions {
    fn add_use(&mut self, mut prefix: Module, tree: &syn::UseTree) {
        let (name, alias) = match tree {
            syn::UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_use(prefix, &path.tree);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use(prefix.clone(), item));
            }
            syn::UseTree::Glob(_) => return self.paths.push(prefix),
            syn::UseTree::Name(name) => (&name.ident, None),
            syn::UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if name != "self" {
            prefix.push(name.to_string());
        }
        self.imported.insert(alias.unwrap_or_else(|| prefix.last().unwrap().clone()), prefix.clone());
        self.paths.push(prefix);
    }
}

impl Visit<'_> for Mentions {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Module::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }
}

fn source_files(folder: &Path, module: &Module, found: &mut BTreeMap<Module, PathBuf>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let child = [&module[..], std::slice::from_ref(&name)].concat();
        if path.is_dir() {
            source_files(&path, &child, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") && !module.is_empty() && name != "tests" {
            found.insert(if name == "mod" { module.clone() } else { child }, path);
        }
    }
}

/// For each module of `src`, the whole path of everything that it names.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut files = BTreeMap::new();
    source_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Module::new(), &mut files);
    let imports_of = |(module, file): (&Module, &PathBuf)| {
        let mut mentions = Mentions::default();
        mentions.visit_file(&syn::parse_file(&std::fs::read_to_string(file).unwrap()).unwrap());
        let whole = |path: &Module| {
            let path = match mentions.imported.get(&path[0]) {
                Some(import) if import[0] != path[0] => [import, &path[1..]].concat(),
                _ => path.clone(),
            };
            let ups = path.iter().take_while(|name| *name == "super").count();
            let is_child = files.contains_key(&[module, &path[..1]].concat());
            match &*path[0] {
                "crate" => path[1..].to_vec(),
                "self" => [module, &path[1..]].concat(),
                _ if ups > 0 || is_child => [&module[..module.len() - ups], &path[ups..]].concat(),
                _ => path,
            }
        };
        (module.clone(), mentions.paths.iter().map(whole).collect())
    };
    files.iter().map(imports_of).collect()
}

fn is_within(path: &Module, module: &str) -> bool {
    (path.join("::") + "::").starts_with(&format!("{module}::"))
}

#[test]
fn imports_run_one_way() {
    let imports = imports();
    let rank = |path: &Module| FOLDERS.iter().position(|folder| path.first().is_some_and(|first| first == folder));
    let mut wrong = Vec::new();
    for (module, paths) in &imports {
        let own_rank = rank(module).unwrap_or_else(|| panic!("{module:?} is in no known folder"));
        let applies = |(importer, _, exceptions): &&(&str, &[&str], &[&str])| {
            is_within(module, importer) && !exceptions.iter().any(|exception| is_within(module, exception))
        };
        let barred: Vec<&str> =
            BARRED.iter().filter(applies).flat_map(|(_, barred, _)| barred.iter().copied()).collect();
        let is_wrong =
            |path: &&Module| rank(path) > Some(own_rank) || barred.iter().any(|barred| is_within(path, barred));
        wrong.extend(
            paths.iter().filter(is_wrong).map(|path| format!("{} imports {}", module.join("::"), path.join("::"))),
        );
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    let known = &imports[&["engine", "sm", "ports"].map(String::from).to_vec()];
    assert!(known.iter().any(|path| is_within(path, "engine::sm::setter")), "relative imports are followed");
}

#[test]
fn no_circle_of_imports_has_more_than_five_files() {
    let imports = imports();
    let mut graph = DiGraph::<&Module, ()>::new();
    let nodes: BTreeMap<&[String], _> = imports.keys().map(|module| (&module[..], graph.add_node(module))).collect();
    for (module, paths) in &imports {
        let file_of = |path: &Module| (1..=path.len()).rev().find_map(|length| nodes.get(&path[..length]).copied());
        for imported in paths.iter().filter_map(file_of) {
            graph.update_edge(nodes[&module[..]], imported, ());
        }
    }
    let large = tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > LARGEST_CIRCLE);
    let large: Vec<Vec<String>> =
        large.map(|circle| circle.iter().map(|&node| graph[node].join("::")).collect()).collect();
    assert!(large.is_empty(), "{large:#?}");
}
