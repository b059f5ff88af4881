//! Reads the free-form values of a script, from TOML and from JSON alike.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// Any value. JSON has no dates, so one that was typed without quotes becomes its text.
#[derive(Deserialize)]
#[serde(untagged)]
enum Any {
    Text(String),
    List(Vec<Any>),
    Date(toml::value::Datetime),
    Table(BTreeMap<String, Any>),
    Other(Value),
}

impl From<Any> for Value {
    fn from(value: Any) -> Value {
        match value {
            Any::Text(text) => text.into(),
            Any::List(items) => items.into(),
            Any::Date(date) => date.to_string().into(),
            Any::Table(table) => json_object(table).into(),
            Any::Other(value) => value,
        }
    }
}

fn json_object(table: BTreeMap<String, Any>) -> Map<String, Value> {
    let members = table.into_iter().map(|(key, value)| (key, value.into()));
    members.collect()
}

pub(super) fn object<'de, D: Deserializer<'de>>(from: D) -> Result<Map<String, Value>, D::Error> {
    BTreeMap::deserialize(from).map(json_object)
}

pub(super) fn objects<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<Map<String, Value>>, D::Error> {
    let tables = Vec::deserialize(from)?;
    Ok(tables.into_iter().map(json_object).collect())
}

pub(super) fn tool_result<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    const SHAPE: &str =
        r#"a `result` is a string, or a list of blocks such as { type = "text", text = "…" }"#;
    let result = Value::from(Any::deserialize(from)?);
    match &result {
        Value::Null => return Ok(None),
        Value::String(_) => {}
        Value::Array(blocks) => {
            for block in blocks {
                let block = block.as_object().ok_or_else(|| Error::custom(SHAPE))?;
                check_block(block).map_err(Error::custom)?;
            }
        }
        _ => return Err(Error::custom(SHAPE)),
    }
    Ok(Some(result))
}

/// Checks that a content block has its type, and the string that its type cannot do without.
pub(super) fn check_block(block: &Map<String, Value>) -> Result<(), String> {
    let Some(kind) = block.get("type").and_then(Value::as_str) else {
        return Err("a content block needs a `type`, such as \"text\"".into());
    };
    let required = match kind {
        "text" | "thinking" => kind,
        "redacted_thinking" => "data",
        "tool_use" | "server_tool_use" => "name",
        _ => return Ok(()),
    };
    if !block.get(required).is_some_and(Value::is_string) {
        return Err(format!("a `{kind}` block needs `{required}`, as a string"));
    }
    Ok(())
}

/// People write `retry-after = 1` as often as `retry-after = "1"`.
pub(super) struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(from)? {
            toml::Value::String(text) => Ok(Scalar(text)),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(Error::custom("expected a string, number or boolean"))
            }
            other => Ok(Scalar(other.to_string())),
        }
    }
}

pub(super) fn headers<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let mut headers = BTreeMap::new();
    for (name, Scalar(value)) in BTreeMap::<String, Scalar>::deserialize(from)? {
        if HeaderName::try_from(&name).is_err() || HeaderValue::try_from(&value).is_err() {
            return Err(Error::custom(format!(
                "`{name}` is not a valid HTTP header"
            )));
        }
        headers.insert(name.to_ascii_lowercase(), value);
    }
    Ok(headers)
}
