//! Finds the working folder and the home folder of the machine that a capture comes from.

use std::collections::BTreeSet;
use std::path::Path;

use regex_lite::Regex;

use super::turns::Turn;
use crate::decode::Json;
use crate::redact::Scrubber;
use crate::redact::placeholder::{CWD, Folder, HOME};
use crate::util::splice::Splice;

/// A home folder where its system usually has it, as it stands in JSON text.
const USUAL_HOME: &str = r#"^(?:(?:/var|/mnt/[a-z]|/[a-z])?/(?:home|Users)/[^\s/\\"'`:,;()<>*$]*[A-Za-z0-9]|[A-Za-z]:(?:\\+|/)[Uu]sers(?:\\+|/)[^/\\"'`:,;<>*]+)"#;

/// How far before `home` or `Users` such a path may start.
const LONGEST_ROOT: usize = "/mnt/c/".len();

/// The fields of `init` that may have a path in the CLI's config folder.
const CONFIG_PATHS: [&str; 2] = ["memory_paths.*", "plugins.*.path"];

/// A capture that lists a machine's users must not make each later search slow.
const MOST_HOMES: usize = 16;

pub(super) fn learn_working_folder(turn: &Turn<'_>, scrubber: &mut Scrubber) {
    if let Some(cwd) = turn.init().and_then(|init| init.text_at("cwd")) {
        learn(&cwd, CWD, scrubber);
    }
}

/// Learns the home folders that `init` shows. If it shows none, every path in `text` counts that
/// looks like one.
pub(super) fn learn_homes<'t>(
    turns: impl Iterator<Item = &'t Turn<'t>>,
    text: &str,
    scrubber: &mut Scrubber,
) {
    let usual = Regex::new(USUAL_HOME).expect("the pattern is valid");
    let mut homes = BTreeSet::new();
    for init in turns.filter_map(Turn::init) {
        let cwd = init.text_at("cwd").unwrap_or_default();
        homes.extend(usual.find(&cwd).map(|home| home.as_str().to_owned()));
        if Path::new(&*cwd).starts_with("/root") {
            homes.insert("/root".into());
        }
        homes.extend(homes_of_config(init, &cwd));
    }
    // The long name cannot be told from a short one, such as `RUNNER~1` in a temporary folder.
    if homes.iter().all(|home| home.contains('~')) {
        homes.extend(homes_in(text, &usual));
    }
    let own = std::env::home_dir().map(|home| home.to_string_lossy().into_owned());
    for home in homes.iter().take(MOST_HOMES).chain(&own) {
        learn(home, HOME, scrubber);
    }
}

fn homes_of_config(init: Json<'_>, cwd: &str) -> Vec<String> {
    let init = Splice::new(init.raw());
    let mut homes = Vec::new();
    for path in CONFIG_PATHS.iter().flat_map(|field| init.find(field)) {
        let path = path.text().unwrap_or_default();
        let split = path
            .split_once("/.claude/")
            .or(path.split_once(r"\.claude\"));
        // A project has a `.claude` of its own.
        if let Some((folder, _)) = split
            && folder != cwd
        {
            homes.push(folder.into());
        }
    }
    homes
}

fn homes_in(text: &str, usual: &Regex) -> BTreeSet<String> {
    let mut homes = BTreeSet::new();
    for (at, _) in text
        .match_indices("/home/")
        .chain(text.match_indices("Users"))
        .chain(text.match_indices("users"))
    {
        let mut starts = at.saturating_sub(LONGEST_ROOT)..=at;
        let found = starts.find_map(|start| {
            let window = text.get(start..text.floor_char_boundary(at + 100))?;
            // The path of a URL is no folder. A line break is escaped here.
            let before = &text[..start];
            let is_inside = before.ends_with(char::is_alphanumeric) && !before.ends_with(r"\n");
            if is_inside { None } else { usual.find(window) }
        });
        homes.extend(found.map(|home| home.as_str().replace(r"\\", r"\")));
    }
    homes
}

/// Learns a folder under each name that its system has for it.
fn learn(path: &str, folder: Folder, scrubber: &mut Scrubber) {
    scrubber.learn_foreign_path(path, folder);
    // On macOS, `/tmp` and `/var` are links into `/private`.
    if path.starts_with("/private/") {
        scrubber.learn_foreign_path(&path["/private".len()..], folder);
    }
}
