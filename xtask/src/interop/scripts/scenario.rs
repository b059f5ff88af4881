//! A scenario: a script, and all that its host does. `xtask/scenarios/README.md` lists the keys.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip_serializing)]
    pub quick: bool,
    #[serde(skip_serializing)]
    pub declined: bool,
    #[serde(skip_serializing)]
    hosts: Vec<Host>,
    #[serde(skip_deserializing)]
    pub host: Host,

    reply: Vec<Value>,
    login: Option<String>,
    env: Map<String, Value>,

    pub files: BTreeMap<String, String>,
    git: bool,
    settings: BTreeMap<SettingsSource, Value>,
    flags: Map<String, Value>,
    prompts: Option<Vec<Value>>,
    more_results: u32,
    output: Option<String>,
    initialize: Map<String, Value>,
    claim: Option<Value>,
    hooks: Vec<Hook>,
    permission: Option<Vec<Value>>,
    mcp: Option<Value>,
    on: Vec<Value>,
    then: Vec<Value>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Origin {
    #[default]
    Written,
    Generated,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    #[default]
    Raw,
    Python,
    TypeScript,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SettingsSource {
    Flag,
    User,
    Project,
    Local,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Hook {
    event: String,
    matcher: Option<String>,
    timeout: Option<u32>,
    /// Makes it a command hook in these settings. Without it, the hook is a callback.
    from: Option<SettingsSource>,
    #[serde(default)]
    answers: Vec<Value>,
}

/// The scenarios of a file, each once for each of its hosts.
pub fn load(file: &Path, pieces: &Pieces) -> Result<Vec<Scenario>> {
    let mut scenarios = Vec::new();
    for (name, value) in read_toml::<Map<String, Value>>(file)? {
        let scenario = Scenario::new(name, value, pieces)?;
        if scenario.hosts.is_empty() {
            scenarios.push(scenario);
            continue;
        }
        for host in &scenario.hosts {
            let mut one = scenario.clone();
            one.host = *host;
            match host {
                Host::Raw => {}
                Host::Python => one.name += ".python",
                Host::TypeScript => one.name += ".typescript",
            }
            scenarios.push(one);
        }
    }
    Ok(scenarios)
}

pub fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let context = || file.display().to_string();
    let text = fs::read_to_string(file).with_context(context)?;
    toml::from_str(&text).with_context(context)
}

impl Scenario {
    pub fn new(name: String, mut value: Value, pieces: &Pieces) -> Result<Self> {
        let context = || format!("in the scenario {name}");
        pieces.fill_in(&mut value).with_context(context)?;
        let mut scenario: Scenario = serde_json::from_value(value).with_context(context)?;
        scenario.name = name;
        Ok(scenario)
    }

    /// Whether a reply has several calls, which the real CLI starts while it still streams.
    pub fn has_races(&self) -> bool {
        let has_second_call = |reply: &Value| reply.get("tools").unwrap_or(reply).get(1).is_some();
        self.reply.iter().any(has_second_call)
    }

    pub fn clears(&self) -> bool {
        json!(self).to_string().contains("/clear")
    }

    /// The text of the script that both engines get.
    pub fn script(&self) -> Result<String> {
        let mut replies = Vec::new();
        for reply in &self.reply {
            replies.push(match reply {
                Value::String(text) => json!({ "text": text }),
                Value::Array(calls) => json!({ "tools": calls }),
                call if call.get("name").is_some() => json!({ "tools": [call] }),
                whole => whole.clone(),
            });
        }
        let login = self.login.as_deref().unwrap_or("api-key");
        let script = json!({ "login": login, "env": self.env, "reply": replies });
        Ok(toml::to_string(&script)?)
    }
}

/// Values that many scenarios use, by name.
pub struct Pieces(Map<String, Value>);

impl Pieces {
    pub fn load() -> Result<Self> {
        read_toml(&super::data("pieces.toml")).map(Pieces)
    }

    /// Replaces each `"@name"` with its piece.
    fn fill_in(&self, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) => {
                let Some(name) = text.strip_prefix('@') else {
                    return Ok(());
                };
                let piece = self.0.get(name);
                *value = piece.with_context(|| format!("no piece {text}"))?.clone();
                self.fill_in(value)
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill_in(item)),
            Value::Object(members) => members.values_mut().try_for_each(|item| self.fill_in(item)),
            _ => Ok(()),
        }
    }
}
