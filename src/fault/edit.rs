//! The faults that change a field.

use crate::decode::Json;
use crate::protocol::totals::figures;
use crate::util::splice;
use crate::util::splice::{Splice, quote};

/// Where events keep their counts and costs.
const FIGURES: [&str; 7] = [
    "usage",
    "message.usage",
    "event.usage",
    "event.message.usage",
    "modelUsage",
    "model_usage_since_last_result",
    "total_cost_usd",
];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Edit {
    /// `text` is written as it stands, and need not be JSON.
    Set {
        path: String,
        text: String,
    },
    Remove {
        path: String,
    },
    Retype {
        path: String,
        to: JsonType,
    },
    /// Multiplies every count and cost.
    Scale(u16),
}

#[derive(Debug, Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum JsonType {
    String,
    Number,
    Boolean,
    Null,
    Array,
    Object,
}

impl Edit {
    /// Reads `PATH=TEXT`.
    pub fn set(value: &str) -> Option<Self> {
        let (path, text) = value.split_once('=')?;
        Some(Edit::Set {
            path: checked_path(path)?,
            text: text.into(),
        })
    }

    /// Reads `PATH`.
    pub fn remove(value: &str) -> Option<Self> {
        Some(Edit::Remove {
            path: checked_path(value)?,
        })
    }

    /// Reads `PATH=TYPE`.
    pub fn retype(value: &str) -> Option<Self> {
        let (path, to) = value.split_once('=')?;
        Some(Edit::Retype {
            path: checked_path(path)?,
            to: to.parse().ok()?,
        })
    }

    fn path(&self) -> Option<&str> {
        match self {
            Edit::Set { path, .. } | Edit::Remove { path } | Edit::Retype { path, .. } => {
                Some(path)
            }
            Edit::Scale(_) => None,
        }
    }
}

fn checked_path(path: &str) -> Option<String> {
    if path.is_empty() || path.contains('=') {
        return None;
    }
    Some(path.into())
}

/// Returns `line` with all of `edits` applied, in order.
pub(super) fn apply(line: &str, edits: &[&Edit]) -> String {
    let mut line = line.to_owned();
    // Text that is not JSON goes in last, in one batch: after it, no field could be found.
    let mut not_json: Vec<(&str, &str)> = Vec::new();
    for edit in edits {
        not_json.retain(|(path, _)| edit.path() != Some(path));
        match edit {
            Edit::Set { path, text } if Json::parse(text).is_none() => not_json.push((path, text)),
            Edit::Set { path, text } => line = Splice::new(&line).set(path, text).finish(),
            Edit::Remove { path } => line = splice::remove(&line, path),
            Edit::Retype { path, to } => line = retype(&line, path, *to),
            Edit::Scale(factor) => line = scale(&line, *factor),
        }
    }
    if not_json.is_empty() {
        return line;
    }
    let mut splice = Splice::new(&line);
    for (path, text) in not_json {
        splice.set(path, text);
    }
    splice.finish()
}

fn scale(line: &str, factor: u16) -> String {
    let mut splice = Splice::new(line);
    for path in FIGURES {
        for (_, value, number) in splice.find(path).into_iter().flat_map(figures) {
            splice.put(value, (number * f64::from(factor)).to_string());
        }
    }
    splice.finish()
}

fn retype(line: &str, path: &str, to: JsonType) -> String {
    let mut splice = Splice::new(line);
    for old in splice.find(path) {
        let raw = old.raw();
        let new = match to {
            JsonType::String if raw.starts_with('"') => raw.into(),
            JsonType::String => quote(raw),
            JsonType::Number => "7".into(),
            JsonType::Boolean => "true".into(),
            JsonType::Null => "null".into(),
            JsonType::Array => format!("[{raw}]"),
            JsonType::Object => Splice::new("{}").set("value", raw).finish(),
        };
        splice.put(old, new);
    }
    splice.finish()
}
