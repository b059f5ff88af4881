//! Leaves out the keys that a newer format version added, where its header allows that.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use schemars::JsonSchema;

use super::line::Line;
use super::{Header, Start};
use crate::decode::{Json, entries};
use crate::util::splice::remove;

type Keys = BTreeSet<String>;

static HEADER_KEYS: LazyLock<Keys> = LazyLock::new(keys_of::<Header>);
static LINE_KEYS: LazyLock<Keys> = LazyLock::new(keys_of::<Line<'_>>);
static START_KEYS: LazyLock<Keys> = LazyLock::new(keys_of::<Start>);

/// What a reader does with a key that it does not know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UnknownKeys {
    /// The reader knows the file's version, so the key is a mistake.
    Refuse,
    /// The file is of a newer version, and says that this reader may play it.
    Skip,
}

/// The header with only the keys that this release knows.
pub(super) fn known_part_of_header(header: &str) -> String {
    keep_known(header, Json::parse(header), "", &HEADER_KEYS)
}

/// The line with only the keys that this release knows, or `None` if it says nothing without them.
pub(super) fn known_part_of_line(line: &str) -> Option<String> {
    let Some(json) = Json::parse(line) else {
        return Some(line.into());
    };
    let has_content = json
        .entries()
        .any(|(key, _)| key != "run" && key != "ms" && LINE_KEYS.contains(&*key));
    if !has_content {
        return None;
    }
    let line = keep_known(line, Some(json), "", &LINE_KEYS);
    Some(keep_known(&line, json.get("start"), "start.", &START_KEYS))
}

/// Removes from `line` the unknown keys of `object`, whose paths begin with `parent`.
fn keep_known(line: &str, object: Option<Json<'_>>, parent: &str, known: &Keys) -> String {
    let mut kept = line.to_owned();
    for (key, _) in entries(object) {
        if !known.contains(&*key) {
            kept = remove(&kept, &format!("{parent}{key}"));
        }
    }
    kept
}

fn keys_of<T: JsonSchema>() -> Keys {
    let schema = schemars::schema_for!(T);
    let properties = schema.as_value()["properties"].as_object();
    properties
        .into_iter()
        .flat_map(|properties| properties.keys().cloned())
        .collect()
}
