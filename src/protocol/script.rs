//! The TOML script that says what the stand-in answers. `docs/recording.md` is its reference.

use std::collections::BTreeMap;
use std::path::Path;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use toml::Spanned;

use crate::util::FileError;
use crate::util::file_error::{parse_toml, read_text};

/// The replies, in order, and how the CLI is set up to get them.
#[derive(Debug, Clone, Default)]
pub struct Script {
    /// The kind of made-up credential.
    pub login: Login,
    /// More variables for the CLI.
    pub env: BTreeMap<String, String>,
    /// Never empty.
    pub replies: Vec<Reply>,
}

/// The kind of made-up credential that an offline run gets.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Login {
    /// `ANTHROPIC_API_KEY`.
    #[default]
    ApiKey,
    /// `CLAUDE_CODE_OAUTH_TOKEN`, which makes the CLI read the rate-limit headers.
    Subscription,
    /// Signed out.
    None,
}

/// The answer to one request.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Serve this only to a request whose latest user message contains the text.
    pub when: Option<String>,
    /// How many requests it answers. The default is one.
    pub times: Option<std::num::NonZeroU32>,
    /// A thinking block.
    pub thinking: Option<String>,
    /// A text block.
    pub text: Option<String>,
    /// Tool calls.
    pub tools: Vec<ToolUse>,
    /// The default is `tool_use` with tools, and `end_turn` without.
    pub stop_reason: Option<String>,
    /// Sent as it stands, over 10 input and 5 output tokens.
    #[serde(deserialize_with = "json_object")]
    pub usage: Map<String, Value>,
    /// Any status other than 200 makes this an error reply.
    pub status: Option<u16>,
    /// The message of an error reply. With status 200 it is sent as an event, after the content.
    pub error: Option<String>,
    /// The error's `type`. The default follows from the status.
    pub error_type: Option<String>,
    /// Response headers.
    #[serde(deserialize_with = "headers")]
    pub headers: HeaderMap,
    /// A pause before the response.
    pub delay_ms: u64,
    /// A pause before each streamed delta.
    pub delta_delay_ms: u64,
    /// Drop the connection after this many streamed events.
    pub cut_after: Option<usize>,
}

/// A tool call in a [`Reply`].
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolUse {
    /// Such as `Bash` or `mcp__SERVER__TOOL`.
    pub name: String,
    /// The arguments.
    #[serde(default, deserialize_with = "json_object")]
    pub input: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    login: Login,
    #[serde(default)]
    env: BTreeMap<Spanned<String>, Scalar>,
    #[serde(default)]
    reply: Vec<Spanned<Reply>>,
    // A built-in's script also says how it is called.
    #[serde(rename = "scenario")]
    _scenario: Option<IgnoredAny>,
}

impl Script {
    /// A script that answers every request with `text`.
    pub fn saying(text: &str) -> Self {
        Script {
            replies: vec![Reply {
                text: Some(text.into()),
                ..Reply::default()
            }],
            ..Script::default()
        }
    }

    /// Reads a script from a file.
    pub fn load(path: &Path) -> Result<Self, FileError> {
        Self::parse(&path.display().to_string(), read_text(path)?)
    }

    /// Reads a script from text. `name` is for messages.
    pub fn parse(name: &str, mut text: String) -> Result<Self, FileError> {
        let file: File = parse_toml(name, &mut text)?;
        if file.reply.is_empty() {
            return Err(FileError::new(name, Some(1), "the script has no [[reply]]"));
        }
        for reply in &file.reply {
            reply
                .get_ref()
                .check()
                .map_err(|cause| FileError::at(name, &text, reply.span().start, cause))?;
        }
        if let Some(variable) = file
            .env
            .keys()
            .find(|name| crate::protocol::environment::steers_spending(name.get_ref()))
        {
            let cause = format!(
                "{variable} could take an offline run to a real API: use `login` to choose a credential"
            );
            return Err(FileError::at(name, &text, variable.span().start, cause));
        }
        Ok(Script {
            login: file.login,
            env: file
                .env
                .into_iter()
                .map(|(name, value)| (name.into_inner(), value.0))
                .collect(),
            replies: file.reply.into_iter().map(Spanned::into_inner).collect(),
        })
    }
}

impl Reply {
    fn check(&self) -> Result<(), String> {
        let has_content = self.text.is_some() || self.thinking.is_some() || !self.tools.is_empty();
        match self.status.unwrap_or(200) {
            200 if has_content || self.error.is_some() || self.stop_reason.is_some() => Ok(()),
            200 => {
                Err("this reply is empty: give it `text`, `thinking`, `tools` or a `status`".into())
            }
            201..600 if has_content => {
                Err("a reply with an error `status` has no content: its message is `error`".into())
            }
            201..600 => Ok(()),
            status => Err(format!("{status} is not an HTTP status from 200 to 599")),
        }
    }
}

/// People write `retry-after = 1` as often as `retry-after = "1"`.
struct Scalar(String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => Ok(Scalar(text)),
            toml::Value::Array(_) | toml::Value::Table(_) => {
                Err(Error::custom("expected a string, number or boolean"))
            }
            other => Ok(Scalar(other.to_string())),
        }
    }
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let header = |(name, Scalar(value)): (String, Scalar)| {
        let pair = HeaderName::try_from(&name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        pair.ok_or_else(|| Error::custom(format!("`{name}` is not a valid HTTP header")))
    };
    BTreeMap::deserialize(deserializer)?
        .into_iter()
        .map(header)
        .collect()
}

/// JSON has no dates, so one that was typed without quotes becomes its text.
fn json_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    fn object(table: toml::Table) -> Map<String, Value> {
        table
            .into_iter()
            .map(|(key, value)| (key, json(value)))
            .collect()
    }
    fn json(value: toml::Value) -> Value {
        match value {
            toml::Value::Datetime(date) => date.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(json).collect(),
            toml::Value::Table(table) => object(table).into(),
            scalar => serde_json::to_value(scalar).unwrap_or_default(),
        }
    }
    toml::Table::deserialize(deserializer).map(object)
}
