//! Holds the layout that `docs/architecture.md` describes, by reading the source.

use std::fs;
use std::path::Path;

use claude_cassette::__internal::util::path_style::PathStyle;
use regex_lite::Regex;

/// Lowest first. A module imports only those before it.
const LAYERS: &str = "decode sys util protocol versions transport fault cassette redact replay \
    snapshot import inspect real harness record probe drift conform entry testing commands";

/// The same inside `replay`.
const REPLAY_LAYERS: &str = "store compile failure flow journal context front matcher player printer \
    agent transcript effects install verify io";

/// Only `sys` may name these.
const PLATFORM: &str = "std::os os::unix os::fd rustix libc nix signal_hook signal::unix";

const WITHOUT_IO: &str =
    "decode fault replay::front replay::matcher replay::player replay::printer replay::agent";

/// The modules in [`WITHOUT_IO`] may not name these.
const IO: &str = "std::fs std::net std::process std::thread fs process::Command process::exit \
    thread::sleep io::stdin io::stdout io::stderr";

#[test]
fn the_source_keeps_to_the_layers() {
    let src = std::path::absolute(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let mut found = Vec::new();
    for path in glob::glob(&format!(
        "{}/**/*.rs",
        glob::Pattern::escape(src.to_str().unwrap())
    ))
    .unwrap()
    {
        let path = path.unwrap();
        let file = &*PathStyle::of(&src).below(&src, &path).unwrap();
        let is_test = file.ends_with("/tests.rs") || file.ends_with("/fixtures.rs");
        if !is_test && !["lib.rs", "main.rs"].contains(&file) {
            let violations = violations(file, &fs::read_to_string(&path).unwrap());
            found.extend(violations.iter().map(|what| format!("src/{file}: {what}")));
        }
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn src_has_at_most_five_loose_files() {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file());
    assert!(files.len() <= 5, "{files:#?}");
}

#[test]
fn each_kind_of_violation_is_found() {
    for (file, code, expected) in [
        (
            "sys/a.rs",
            "use crate::cassette::Frame;",
            "imports cassette, which is above sys",
        ),
        (
            "util/a.rs",
            "use crate::{sys::{A, B}, real};",
            "imports real, which is above util",
        ),
        (
            "util/mod.rs",
            "super::fault::parse()",
            "imports fault, which is above util",
        ),
        (
            "replay/front/a.rs",
            "use super::super::io;",
            "imports io, which is above front",
        ),
        (
            "extra/mod.rs",
            "",
            "extra is missing from the list of layers",
        ),
        (
            "record/a.rs",
            "rustix::io::read(a)",
            "names rustix outside sys",
        ),
        (
            "record/a.rs",
            "use std::{io, os::linux};",
            "names std::os outside sys",
        ),
        (
            "fault/a.rs",
            "use std::{fmt, thread};",
            "does I/O with std::thread",
        ),
        (
            "replay/player/a.rs",
            "io::stdin()",
            "does I/O with io::stdin",
        ),
    ] {
        assert_eq!(violations(file, code), [expected], "{code}");
    }
}

fn violations(file: &str, source: &str) -> Vec<String> {
    let module = file
        .trim_end_matches(".rs")
        .trim_end_matches("/mod")
        .replace('/', "::");
    let mut found = Vec::new();
    let paths = paths_in(source);
    let imports: Vec<_> = paths.iter().map(|path| resolve(&module, path)).collect();
    let own = format!("crate::{module}");
    found.extend(wrong_way("crate::", LAYERS, &own, &imports));
    found.extend(wrong_way("crate::replay::", REPLAY_LAYERS, &own, &imports));
    for path in &paths {
        let names = |list: &'static str| list.split(' ').find(|name| has_segments(path, name));
        if let Some(name) = names(PLATFORM)
            && !is_inside(&module, "sys")
        {
            found.push(format!("names {name} outside sys"));
        }
        if let Some(name) = names(IO)
            && WITHOUT_IO.split(' ').any(|pure| is_inside(&module, pure))
        {
            found.push(format!("does I/O with {name}"));
        }
    }
    found
}

/// The imports that go against `order`, which lists the modules under `parent`.
fn wrong_way(parent: &str, order: &str, own: &str, imports: &[String]) -> Vec<String> {
    let layer = |path: &str| Some(path.strip_prefix(parent)?.split("::").next()?.to_owned());
    let rank = |layer: &str| order.split(' ').position(|name| name == layer);
    let Some(own) = layer(own) else {
        return Vec::new();
    };
    if rank(&own).is_none() {
        return vec![format!("{own} is missing from the list of layers")];
    }
    imports
        .iter()
        .filter_map(|path| layer(path))
        .filter(|imported| rank(imported) > rank(&own))
        .map(|imported| format!("imports {imported}, which is above {own}"))
        .collect()
}

/// Every path of two or more segments, with `a::{b, c}` spelled out. Comments and tests are left out.
fn paths_in(source: &str) -> Vec<String> {
    static TOKEN: std::sync::LazyLock<Regex> =
        std::sync::LazyLock::new(|| Regex::new(r"(?m)^\s*//.*|[\w:]+\{?|[{}]").unwrap());
    let code = source.split("\nmod tests {").next().unwrap();
    let mut prefixes = Vec::new();
    let mut paths = Vec::new();
    for token in TOKEN.find_iter(code).map(|token| token.as_str()) {
        if token.contains("//") {
            continue;
        } else if token == "}" {
            prefixes.pop();
        } else if token.ends_with("::{") {
            prefixes.push(token.trim_end_matches('{'));
        } else {
            paths.push(prefixes.concat() + token);
        }
    }
    paths.retain(|path| path.contains("::"));
    paths
}

/// Turns a path that begins with `super` into one from the crate's root.
fn resolve(module: &str, mut path: &str) -> String {
    if !path.starts_with("super::") {
        return path.to_owned();
    }
    let mut segments: Vec<_> = ["crate"].into_iter().chain(module.split("::")).collect();
    while let Some(rest) = path.strip_prefix("super::") {
        segments.pop();
        path = rest;
    }
    format!("{}::{path}", segments.join("::"))
}

fn is_inside(module: &str, parent: &str) -> bool {
    format!("{module}::").starts_with(&format!("{parent}::"))
}

fn has_segments(path: &str, segments: &str) -> bool {
    format!("::{path}::").contains(&format!("::{segments}::"))
}
