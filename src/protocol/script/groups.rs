//! `when_regex`, and the references to its groups in a reply's content.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use super::Reply;
use crate::util::text::suggestion;

/// `$1`, `${1}` or `${name}`. One more `$` in front keeps it as text.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<escape>\$)?\$(?:(?<number>\d+)|\{(?<name>\w+)\})").expect("it is a constant")
});

/// The keys whose values are never code, so that a `$1` in them can only mean a group.
const NEVER_CODE: [&str; 3] = ["text", "thinking", "file_path"];

impl Reply {
    /// Checks `when_regex`, and that the content refers to no group that it lacks.
    pub(super) fn check_groups(&mut self) -> Result<(), String> {
        let Some(pattern) = &self.when_regex else {
            return Ok(());
        };
        let regex = Regex::new(pattern)
            .map_err(|error| format!("`when_regex` is not a regular expression: {error}"))?;
        for (key, text) in self.strings() {
            for reference in REFERENCE.captures_iter(text) {
                if reference.name("escape").is_some() || group_index(&regex, &reference).is_some() {
                    continue;
                }
                let advice = suggestion(group_name(&reference), regex.capture_names().flatten());
                if NEVER_CODE.contains(&key) || !advice.is_empty() {
                    let written = &reference[0];
                    return Err(format!(
                        "`{written}` in `{key}` is not a group of `when_regex` \
                         (write `${written}` to keep it as text){advice}"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Fills in the groups from the first text that `when_regex` matches, if there is one.
    pub(super) fn with_groups_from(mut self, texts: &[&str]) -> Option<Reply> {
        let regex = Regex::new(self.when_regex.as_ref()?).ok()?;
        let mut from_the_host = texts.iter().filter(|text| !is_reminder(text));
        let groups = from_the_host.find_map(|text| regex.captures(text))?;
        let replacement = |reference: &Captures<'_>| {
            let written = &reference[0];
            if reference.name("escape").is_some() {
                return written[1..].to_owned();
            }
            match group_index(&regex, reference) {
                Some(index) => groups.get(index).map_or("", |group| group.as_str()).into(),
                None => written.to_owned(),
            }
        };
        for (_, text) in self.strings() {
            *text = REFERENCE.replace_all(text, replacement).into_owned();
        }
        Some(self)
    }

    /// Every string of the content, with the key that it stands under.
    fn strings(&mut self) -> Vec<(&str, &mut String)> {
        let mut found = Vec::new();
        found.extend(self.thinking.as_mut().map(|text| ("thinking", text)));
        found.extend(self.text.as_mut().map(|text| ("text", text)));
        for (key, value) in self.blocks.iter_mut().flatten() {
            collect_strings(key, value, &mut found);
        }
        for tool in &mut self.tools {
            for (key, value) in &mut tool.input {
                collect_strings(key, value, &mut found);
            }
            if let Some(result) = &mut tool.result {
                collect_strings("result", result, &mut found);
            }
        }
        found
    }
}

/// A nested string counts as standing under the outermost key.
fn collect_strings<'a>(
    key: &'a str,
    value: &'a mut Value,
    found: &mut Vec<(&'a str, &'a mut String)>,
) {
    match value {
        Value::String(text) => found.push((key, text)),
        Value::Array(items) => {
            for item in items {
                collect_strings(key, item, found);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                collect_strings(key, member, found);
            }
        }
        _ => {}
    }
}

fn group_name<'a>(reference: &Captures<'a>) -> &'a str {
    let name = reference.name("number").or(reference.name("name"));
    name.map_or("", |name| name.as_str())
}

fn group_index(regex: &Regex, reference: &Captures<'_>) -> Option<usize> {
    let name = group_name(reference);
    match name.parse() {
        Ok(index) if index < regex.captures_len() => Some(index),
        _ => regex.capture_names().position(|known| known == Some(name)),
    }
}

/// The real CLI adds such notes to a message and the fake does not, so a match in one would make
/// the two differ.
fn is_reminder(text: &str) -> bool {
    let text = text.trim();
    text.starts_with("<system-reminder>") && text.ends_with("</system-reminder>")
}
