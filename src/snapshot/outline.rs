//! Writes JSON values as indented text, in which a change of one thing is a change of one line.

use serde_json::Value;

use super::stable::without_ids;
use crate::decode::Json;

const INDENT: &str = "  ";

/// No line ends in white space or holds a control character, so an editor has nothing to change.
#[derive(Default)]
pub(super) struct Outline {
    text: String,
}

impl Outline {
    /// A line that has no value.
    pub fn heading(&mut self, depth: usize, label: &str) {
        self.line(depth, &one_line(label));
    }

    /// `label: value`, with a value that needs several lines below the label.
    pub fn entry(&mut self, depth: usize, label: &str, value: &Value) {
        self.value(depth, &format!("{}:", one_line(label)), value);
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// `lead` is a label with its colon, or the dash of a list.
    fn value(&mut self, depth: usize, lead: &str, value: &Value) {
        match value {
            Value::Object(members) if !members.is_empty() => {
                self.line(depth, lead);
                let mut members = Vec::from_iter(members);
                members.sort_by_cached_key(|(key, _)| without_ids(key));
                for (key, member) in members {
                    self.entry(depth + 1, key, member);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                self.line(depth, lead);
                for item in items {
                    self.value(depth + 1, "-", item);
                }
            }
            Value::String(text) if text.contains('\n') => {
                self.line(depth, lead);
                for line in text.split('\n') {
                    self.line(depth + 1, &line_of_text(line));
                }
            }
            Value::String(text) if Json::parse(text).is_some() => {
                // Without quotes it would read as a number or another value.
                self.line(depth, &format!("{lead} {}", quoted(text)));
            }
            Value::String(text) => self.line(depth, &format!("{lead} {}", one_line(text))),
            other => self.line(depth, &format!("{lead} {other}")),
        }
    }

    fn line(&mut self, depth: usize, text: &str) {
        self.text += &INDENT.repeat(depth);
        self.text += text;
        self.text.push('\n');
    }
}

fn one_line(text: &str) -> String {
    if text.is_empty() || text.trim() != text || text.contains(is_invisible) {
        quoted(text)
    } else {
        text.into()
    }
}

/// A line of a longer text stands after a bar, or in quotes if it cannot stand as it is.
fn line_of_text(line: &str) -> String {
    if line.is_empty() {
        "|".into()
    } else if line.trim_end() != line || line.contains(is_invisible) {
        quoted(line)
    } else {
        format!("| {line}")
    }
}

/// A JSON string in which every character can be seen.
fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        if is_invisible(c) {
            quoted += &format!("\\u{:04x}", u32::from(c));
        } else {
            quoted.push(c);
        }
    }
    quoted
}

/// Controls, line separators, the marks that reorder text, and the byte order mark.
fn is_invisible(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::json;

    use super::*;

    fn written(value: &Value) -> String {
        let mut outline = Outline::default();
        outline.entry(0, "v", value);
        outline.finish()
    }

    #[test]
    fn members_are_sorted_and_a_text_has_a_line_for_each_of_its_own() {
        let value = json!({"b": [1, {"c": "x"}], "a": "one\n\n  two \n"});
        let expected = [
            "v:",
            "  a:",
            "    | one",
            "    |",
            r#"    "  two ""#,
            "    |",
            "  b:",
            "    - 1",
            "    -",
            "      c: x\n",
        ];
        assert_eq!(written(&value), expected.join("\n"));
    }

    #[test]
    fn values_that_look_alike_are_written_apart_and_safely() {
        let values = json!([
            1,
            "1",
            "\"1\"",
            true,
            "true",
            null,
            "null",
            "",
            " ",
            [],
            "[]",
            {},
            "{}",
            ["a"],
            "a",
            "a ",
            "a\n",
            "a\r\n",
            "a\\n",
            "a\t",
            "a\u{a0}",
            "a\u{2028}",
            "\u{1b}[0m",
            "\u{feff}a",
        ]);
        let mut seen = HashSet::new();
        for value in values.as_array().unwrap() {
            let text = written(value);
            for line in text.split('\n') {
                assert_eq!(line, line.trim_end());
                assert!(!line.contains(is_invisible), "{line:?}");
            }
            assert!(seen.insert(text), "{value}");
        }
    }
}
