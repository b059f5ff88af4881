//! The faults that change a field.

use crate::decode::Json;
use crate::protocol::totals::figures;
use crate::util::splice;
use crate::util::splice::{Splice, quote};

const TYPES: [&str; 6] = ["string", "number", "boolean", "null", "array", "object"];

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
pub(super) struct Edit {
    path: String,
    how: How,
}

#[derive(Debug, Clone, PartialEq)]
enum How {
    Set(String),
    Remove,
    Retype(&'static str),
    Scale(u16),
}

impl Edit {
    pub fn scale(factor: u16) -> Self {
        Edit {
            path: String::new(),
            how: How::Scale(factor),
        }
    }

    pub fn parse(name: &str, text: &str) -> Option<Self> {
        let (path, how) = match (name, text.split_once('=')) {
            ("set", Some((path, value))) => (path, How::Set(value.into())),
            ("retype", Some((path, wanted))) => (
                path,
                How::Retype(TYPES.into_iter().find(|name| *name == wanted)?),
            ),
            ("remove", None) => (text, How::Remove),
            _ => return None,
        };
        (!path.is_empty()).then(|| Edit {
            path: path.into(),
            how,
        })
    }
}

/// `line` with all of `edits`, in order.
pub(super) fn apply(line: &str, edits: &[&Edit]) -> String {
    let mut valid = line.to_owned();
    // Text that is not JSON goes in last, in one batch: after it, no field could be found.
    let mut last: Vec<(&str, &str)> = Vec::new();
    for Edit { path, how } in edits {
        last.retain(|(earlier, _)| earlier != path);
        match how {
            How::Set(text) if Json::parse(text).is_none() => last.push((path, text)),
            How::Set(text) => valid = Splice::new(&valid).set(path, text).finish(),
            How::Remove => valid = splice::remove(&valid, path),
            How::Scale(factor) => {
                let mut splice = Splice::new(&valid);
                for path in FIGURES {
                    for (_, value, number) in splice.find(path).into_iter().flat_map(figures) {
                        splice.put(value, (number * f64::from(*factor)).to_string());
                    }
                }
                valid = splice.finish();
            }
            How::Retype(wanted) => {
                let mut splice = Splice::new(&valid);
                for old in splice.find(path) {
                    splice.put(old, retyped(old.raw(), wanted));
                }
                valid = splice.finish();
            }
        }
    }
    if last.is_empty() {
        return valid;
    }
    last.into_iter()
        .fold(&mut Splice::new(&valid), |splice, (path, text)| {
            splice.set(path, text)
        })
        .finish()
}

fn retyped(raw: &str, wanted: &str) -> String {
    match wanted {
        "string" if raw.starts_with('"') => raw.into(),
        "string" => quote(raw),
        "number" => "7".into(),
        "boolean" => "true".into(),
        "array" => format!("[{raw}]"),
        "object" => format!(r#"{{"value":{raw}}}"#),
        _ => "null".into(),
    }
}
