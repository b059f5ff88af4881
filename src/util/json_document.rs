//! Changes one member of a JSON file, and keeps the order and the values of the others.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::decode::Json;

/// What is nested deeper stays as it was written, so that no file can overflow the stack.
const DEEPEST: usize = 64;

enum Node {
    Object(Vec<(String, Node)>),
    List(Vec<Node>),
    Raw(Box<RawValue>),
}

/// The document, indented by two spaces, with `value` at `path` or with nothing there.
///
/// Objects on the way are made, and take the place of anything else.
pub fn with_member(document: Json<'_>, path: &[&str], value: Option<Json<'_>>) -> String {
    let mut root = Node::of(document, 0);
    root.set(path, value.map(|value| Node::of(value, 0)));
    serde_json::to_string_pretty(&root).unwrap_or_default()
}

impl Node {
    fn of(json: Json<'_>, depth: usize) -> Self {
        let inner = |json| Node::of(json, depth + 1);
        match json.raw().trim_start().as_bytes().first() {
            Some(b'{') if depth < DEEPEST => {
                let members = json.entries().map(|(key, it)| (key.into(), inner(it)));
                Node::Object(members.collect())
            }
            Some(b'[') if depth < DEEPEST => Node::List(json.items().map(inner).collect()),
            _ => Node::Raw(json.to_owned()),
        }
    }

    fn set(&mut self, path: &[&str], value: Option<Node>) {
        let Some((key, rest)) = path.split_first() else {
            return;
        };
        let Node::Object(members) = self else {
            *self = Node::Object(Vec::new());
            return self.set(path, value);
        };
        if rest.is_empty() {
            members.retain(|(own, _)| own != key);
            members.extend(value.map(|value| (key.to_string(), value)));
            return;
        }
        if !members.iter().any(|(own, _)| own == key) {
            members.push((key.to_string(), Node::Object(Vec::new())));
        }
        if let Some((_, member)) = members.iter_mut().rfind(|(own, _)| own == key) {
            member.set(rest, value);
        }
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Node::Object(members) => to.collect_map(members.iter().map(|(key, it)| (key, it))),
            Node::List(items) => to.collect_seq(items),
            Node::Raw(raw) => raw.serialize(to),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_members_keep_their_order_and_their_digits() {
        let document = Json::parse(r#" {"z":[1.50],"a":{"old":1}}"#).unwrap();
        let added = with_member(document, &["a", "b.c", "d"], Json::parse("{}"));
        let removed = with_member(Json::parse(&added).unwrap(), &["a", "old"], None);
        assert_eq!(
            removed,
            "{\n  \"z\": [\n    1.50\n  ],\n  \"a\": {\n    \"b.c\": {\n      \"d\": {}\n    }\n  }\n}"
        );
    }
}
