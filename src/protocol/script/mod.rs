//! The script that says what the model answers, on the fake and on the real CLI alike.
//! `docs/scripts.md` is its reference.

mod choice;
mod engines;
mod groups;
mod inline;
mod message;
mod reply;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

pub use choice::{Replies, STOCK_ANSWER, STOCK_FIELD, choose, choose_by_condition, texts};
pub use message::message_number;
pub(crate) use message::split_block;
pub use reply::{Reply, ToolUse};

use crate::protocol::Auth;
use crate::protocol::environment::steers_spending;
use crate::util::FileError;
use crate::util::file_error::{parse_toml, read_text};
use values::Scalar;

/// The replies, in order, and how the CLI is set up to get them.
#[derive(Debug, Clone)]
pub struct Script {
    /// The file, for messages.
    pub name: String,
    /// The kind of made-up credential. Only with a subscription does the CLI read rate-limit headers.
    pub login: Auth,
    /// More variables for the CLI.
    pub env: BTreeMap<String, String>,
    /// Never empty.
    pub replies: Vec<Reply>,
}

impl Default for Script {
    fn default() -> Self {
        Script {
            name: String::new(),
            login: default_login(),
            env: BTreeMap::new(),
            replies: Vec::new(),
        }
    }
}

/// The login of a script that names none.
pub(crate) fn default_login() -> Auth {
    Auth::ApiKey
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default = "default_login")]
    login: Auth,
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
        let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let mut replies = Vec::new();
        for reply in file.reply {
            let line = line_ends.partition_point(|end| *end < reply.span().start) as u64 + 1;
            let reply = reply.into_inner().checked(line);
            replies.push(reply.map_err(|cause| FileError::new(name, Some(line), cause))?);
        }
        for variable in file.env.keys() {
            check_variable(variable.get_ref())
                .map_err(|cause| FileError::at(name, &text, variable.span().start, cause))?;
        }
        Ok(Script {
            name: name.into(),
            login: file.login,
            env: file
                .env
                .into_iter()
                .map(|(name, value)| (name.into_inner(), value.0))
                .collect(),
            replies,
        })
    }
}

fn check_variable(name: &str) -> Result<(), String> {
    if steers_spending(name) {
        return Err(format!(
            "{name} could take an offline run to a real API: use `login` to choose a credential"
        ));
    }
    Ok(())
}

/// Whether `name`, where a cassette may stand, is the path of a script.
pub fn is_script(name: &str) -> bool {
    let extension = Path::new(name).extension();
    extension.is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
