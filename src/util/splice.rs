//! Edits a JSON line in place, so that every other byte stays as it was recorded.
//!
//! A path is dotted: `usage.output_tokens`. A number picks an array's item, and `*` picks every
//! member or item.

use std::borrow::Cow;
use std::ops::Range;

use crate::decode::{Cursor, Json};

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// `text` as it stands inside a JSON string.
pub fn escape(text: &str) -> String {
    let quoted = quote(text);
    quoted[1..quoted.len() - 1].to_owned()
}

/// `json` with U+2028 and U+2029 escaped, as the CLI writes it. Some readers end a line at them.
pub fn without_line_separators(json: &str) -> String {
    json.replace('\u{2028}', r"\u2028")
        .replace('\u{2029}', r"\u2029")
}

/// `text` with each span replaced. Where two spans overlap, only the one that starts first is replaced.
pub(crate) fn with_changes<New: AsRef<str>>(
    text: &str,
    mut changes: impl AsMut<[(Range<usize>, New)]>,
) -> Cow<'_, str> {
    let changes = changes.as_mut();
    if changes.is_empty() {
        return Cow::Borrowed(text);
    }
    changes.sort_by_key(|(span, _)| span.start);
    let mut edited = String::with_capacity(text.len() + 128);
    let mut done = 0;
    for (span, new) in changes {
        if span.start >= done {
            edited.extend([&text[done..span.start], new.as_ref()]);
            done = span.end;
        }
    }
    Cow::Owned(edited + &text[done..])
}

/// A batch of changes to one line. The new text need not be valid JSON.
pub struct Splice<'a> {
    line: &'a str,
    root: Option<Json<'a>>,
    changes: Vec<(Range<usize>, String)>,
}

impl<'a> Splice<'a> {
    /// A line that is not JSON takes no changes.
    pub fn new(line: &'a str) -> Self {
        Splice {
            line,
            root: Json::parse(line),
            changes: Vec::new(),
        }
    }

    /// The values at `path`, as they are before any change.
    pub fn find(&self, path: &str) -> Vec<Json<'a>> {
        let steps = Vec::from_iter(path.split('.').filter(|step| !step.is_empty()));
        self.root
            .map_or(Vec::new(), |root| descendants(root, &steps))
    }

    /// Replaces a value that was read from this line.
    pub fn put(&mut self, old: Json<'a>, new: impl Into<String>) -> &mut Self {
        self.changes.push((self.span(old), new.into()));
        self
    }

    /// Replaces the values at `path`, where there are any.
    pub fn replace(&mut self, path: &str, new: &str) -> &mut Self {
        for old in self.find(path) {
            self.put(old, new);
        }
        self
    }

    /// Replaces the values at `path`, and adds the member to an object that lacks it.
    pub fn set(&mut self, path: &str, new: &str) -> &mut Self {
        let (parents, key) = path.rsplit_once('.').unwrap_or(("", path));
        for parent in self.find(parents) {
            let found = children(parent, key);
            if found.is_empty() && key != "*" {
                self.add(parent, key, new);
            }
            for old in found {
                self.put(old, new);
            }
        }
        self
    }

    /// Adds a last member to an object that was read from this line.
    pub fn add(&mut self, object: Json<'a>, key: &str, new: &str) -> &mut Self {
        if let Some(inside) = object.raw().strip_prefix('{') {
            let end = self.span(object).end - 1;
            let first =
                inside.trim_start() == "}" && !self.changes.iter().any(|(at, _)| *at == (end..end));
            let comma = if first { "" } else { "," };
            self.changes
                .push((end..end, format!("{comma}{}:{new}", quote(key))));
        }
        self
    }

    /// The line with its changes.
    pub fn finish(&mut self) -> String {
        with_changes(self.line, std::mem::take(&mut self.changes)).into_owned()
    }

    /// Whether any change was asked for at a place that exists.
    pub fn changes_anything(&self) -> bool {
        !self.changes.is_empty()
    }

    fn span(&self, value: Json<'a>) -> Range<usize> {
        span_in(self.line, value)
    }
}

/// Where in `line` a value stands that was read from it.
pub(crate) fn span_in(line: &str, value: Json<'_>) -> Range<usize> {
    let start = value.raw().as_ptr().addr() - line.as_ptr().addr();
    start..start + value.raw().len()
}

/// The line without the members or items at `path`.
pub fn remove(line: &str, path: &str) -> String {
    let mut splice = Splice::new(line);
    let (parents, key) = path.rsplit_once('.').unwrap_or(("", path));
    for parent in splice.find(parents) {
        if let Some(span) = span_to_remove(line, parent, key) {
            splice.changes.push((span, String::new()));
        }
    }
    splice.finish()
}

/// The span of a member or item of `parent`, with its key and one comma.
fn span_to_remove(line: &str, parent: Json<'_>, key: &str) -> Option<Range<usize>> {
    let whole = span_in(line, parent);
    let value = span_in(line, *children(parent, key).first()?);
    if key == "*" {
        return Some(whole.start + 1..whole.end - 1);
    }
    let sibling_ends = children(parent, "*")
        .into_iter()
        .map(|sibling| span_in(line, sibling).end);
    if let Some(previous_end) = sibling_ends.rev().find(|end| *end < value.end) {
        return Some(previous_end..value.end);
    }
    // The first child has no comma before it, so the one after it goes.
    let comma_after = line[value.end..whole.end].find(',');
    Some(whole.start + 1..value.end + comma_after.map_or(0, |offset| offset + 1))
}

/// The items or members of `value` that one step of a path picks.
fn children<'a>(value: Json<'a>, step: &str) -> Vec<Json<'a>> {
    descendants(value, &[step])
}

fn descendants<'a>(value: Json<'a>, steps: &[&str]) -> Vec<Json<'a>> {
    let mut found = Vec::new();
    collect(&mut Cursor::new(value.raw()), steps, &mut found);
    found
}

/// Goes over the value at the cursor once, and adds what `steps` lead to in it.
fn collect<'a>(cursor: &mut Cursor<'a>, steps: &[&str], found: &mut Vec<Json<'a>>) -> Option<()> {
    let Some((&step, later_steps)) = steps.split_first() else {
        found.push(cursor.value()?);
        return Some(());
    };
    let found_before = found.len();
    let mut visit = |child: &mut Cursor<'a>, is_named: bool| {
        if is_named {
            // Of two members with one key, the last counts.
            found.truncate(found_before);
        } else if step != "*" {
            return child.value().map(drop);
        }
        collect(child, later_steps, found)
    };
    match cursor.peek()? {
        b'{' => cursor.members(|member, key| visit(member, step != "*" && key == step)),
        b'[' => {
            let wanted: Option<usize> = step.parse().ok();
            let mut positions = 0..;
            cursor.items(|item| visit(item, positions.next() == wanted))
        }
        _ => cursor.value().map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untouched_bytes_stay() {
        let line = r#"{"a": 1.0, "b":{"x":"\u00e9","y":[1, 2]}, "c":{}}"#;
        let edited = Splice::new(line)
            .set("b.y.1", "NaN")
            .set("c.k", "1")
            .set("c.l", "2")
            .replace("z", "0")
            .finish();
        assert_eq!(
            edited,
            r#"{"a": 1.0, "b":{"x":"\u00e9","y":[1, NaN]}, "c":{"k":1,"l":2}}"#
        );
    }

    #[test]
    fn a_path_finds_the_last_of_two_equal_keys() {
        let splice = Splice::new(r#"[{"a":{"b":1},"a":{"b":2}},{"a":{"b":3},"a":4},{"a":[5]}]"#);
        let found = |path| Vec::from_iter(splice.find(path).into_iter().map(Json::raw));
        assert_eq!(found("*.a.b"), ["2"]);
        assert_eq!(found("*.*.*"), ["1", "2", "3", "5"]);
        assert_eq!(found("2.a.0"), ["5"]);
    }

    #[test]
    fn removal_leaves_valid_json() {
        let line = r#"{"a":1,"b":[{"k":1,"l":2},{"k":3}],"c":3}"#;
        assert_eq!(remove(line, "a"), r#"{"b":[{"k":1,"l":2},{"k":3}],"c":3}"#);
        assert_eq!(remove(line, "c"), r#"{"a":1,"b":[{"k":1,"l":2},{"k":3}]}"#);
        assert_eq!(remove(line, "b.*.k"), r#"{"a":1,"b":[{"l":2},{}],"c":3}"#);
        assert_eq!(remove(line, "b.*"), r#"{"a":1,"b":[],"c":3}"#);
        assert_eq!(remove(line, "missing"), line);
    }
}
