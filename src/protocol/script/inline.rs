//! A script that a test holds, which the helpers pass on as JSON with the keys of the TOML.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::values::Scalar;
use super::{Reply, Script, check_variable, default_login};
use crate::protocol::Auth;
use crate::util::FileError;
use crate::util::file_error::with_suggestion;

/// Messages show this in place of a file, and the reply's number in place of a line.
const NAME: &str = "replies";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Inline {
    #[serde(default = "default_login")]
    login: Auth,
    #[serde(default)]
    env: BTreeMap<String, Scalar>,
    reply: Vec<Value>,
}

impl Script {
    /// Reads a script from JSON, in which a tool's input can also hold a null.
    pub fn from_json(script: Value) -> Result<Self, FileError> {
        let in_script = |cause: String| FileError::new(NAME, None, cause);
        let inline: Inline = from_value(script).map_err(in_script)?;
        if inline.reply.is_empty() {
            return Err(in_script("the list is empty".into()));
        }
        let mut env = BTreeMap::new();
        for (name, Scalar(value)) in inline.env {
            check_variable(&name).map_err(in_script)?;
            env.insert(name, value);
        }
        let mut replies = Vec::new();
        for (number, reply) in (1..).zip(inline.reply) {
            let reply = from_value(reply).and_then(|reply: Reply| reply.checked(number));
            replies.push(reply.map_err(|cause| FileError::new(NAME, Some(number), cause))?);
        }
        Ok(Script {
            name: NAME.into(),
            login: inline.login,
            env,
            replies,
        })
    }
}

fn from_value<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| with_suggestion(&error.to_string()))
}
