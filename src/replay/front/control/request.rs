//! A control request from the host.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::decode::Json;

#[derive(Debug)]
pub struct HostRequest {
    /// As the host wrote it, which may be any JSON.
    pub id: Box<RawValue>,
    pub subtype: String,
    body: String,
}

impl HostRequest {
    /// `None` if the line has no `request`.
    pub fn parse(line: Json<'_>) -> Option<Self> {
        let body = line.get("request")?;
        Some(HostRequest {
            id: line
                .get("request_id")
                .map(Json::to_owned)
                .unwrap_or_default(),
            subtype: body.text_at("subtype").unwrap_or_default().into(),
            body: body.raw().into(),
        })
    }

    /// The `request` object.
    pub fn body(&self) -> Option<Json<'_>> {
        Json::parse(&self.body)
    }

    pub fn get(&self, field: &str) -> Option<Json<'_>> {
        self.body()?.get(field)
    }

    /// Whether the field is there, and is not null.
    pub fn has(&self, field: &str) -> bool {
        self.get(field).is_some_and(|value| !value.is_null())
    }

    pub fn is_true(&self, field: &str) -> bool {
        self.get(field).and_then(Json::boolean) == Some(true)
    }

    pub fn text(&self, field: &str) -> Option<String> {
        self.get(field)?.text().map(String::from)
    }

    /// A field that is missing is null.
    pub fn value(&self, field: &str) -> Value {
        let text = self.get(field).map_or("null", Json::raw);
        serde_json::from_str(text).unwrap_or_default()
    }
}
