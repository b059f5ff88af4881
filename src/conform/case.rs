//! A conformance case, as data. `docs/writing-a-case.md` is its reference.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;

use super::features;
use crate::cassette::Opened;
use crate::decode::{Outcome, Tokens};
use crate::fault::Fault;
use crate::protocol::Auth;
use crate::util::FileError;
use crate::util::file_error::{parse_toml, read_text};
use crate::util::splice::escape;

static CASES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// One way in which a host can go wrong.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The file's name, a slash, and the table's name.
    #[serde(skip)]
    pub id: String,
    /// Why it matters.
    pub why: String,
    /// The right behaviour.
    pub right: String,
    /// The report or integration in which the fault was seen.
    pub seen: String,
    /// Whether a failure fails the run.
    #[serde(default)]
    pub level: Level,
    /// The features that a host must have. `a|b` is either.
    #[serde(default)]
    pub needs: Vec<String>,
    /// The cassettes, in order. The last repeats.
    #[serde(default = "hello")]
    pub play: Vec<String>,
    /// Applied to the first cassette.
    #[serde(default)]
    pub faults: Vec<String>,
    /// The answer of a turn that completes.
    #[serde(default = "answer")]
    pub say: String,
    /// The structured output, for a host that was given a schema.
    pub structured: Option<String>,
    /// The release to be.
    pub as_version: Option<semver::Version>,
    /// The login.
    pub auth: Option<Auth>,
    /// More variables for the host.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// More members of the adapter's request. A black box gets only the first prompt.
    #[serde(default)]
    pub request: Map<String, Value>,
    /// What the host must report for each prompt. The last stands for the rest.
    #[serde(default, deserialize_with = "one_or_more")]
    pub expect: Vec<Expect>,
    /// What the host must do.
    #[serde(default)]
    pub conduct: Conduct,
}

/// How much a case matters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// A failure is a warning.
    Should,
    /// A failure fails the run.
    #[default]
    Must,
}

/// What a host must report of one prompt. Figures are those of the cassette, before they are scaled.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// The default is `completed`.
    pub outcome: Option<Outcome>,
    /// Any outcome but `completed` will do, and so will a late success.
    pub either_way: bool,
    /// Words that the host's error must hold.
    pub mentions: Vec<String>,
    /// Words that the host's answer must hold besides the case's `say`.
    pub includes: Vec<String>,
    /// Any answer will do, an empty one too.
    pub any_text: bool,
    /// Words that the host's answer must not hold.
    pub hides: Vec<String>,
    /// The answer must stand once in a black box's output.
    pub once: bool,
    /// Only the counters that are not 0 need be given, and no total.
    pub tokens: Option<Tokens>,
    /// A number, or "unknown".
    pub cost_usd: Option<Value>,
    /// Members that the reply must have, by feature. An object or list may have more in it.
    pub fields: Map<String, Value>,
}

/// What a host must do, as the fake's journal shows it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conduct {
    /// The host must try again, or report the failure as retryable.
    pub retries: bool,
    /// The host must get through to the last cassette's answer.
    pub recovers: bool,
    /// The most turns that may be played.
    pub most_turns: Option<usize>,
    /// The least pause before a retry.
    pub backs_off_ms: Option<u64>,
    /// The most CLI processes that may be alive at once.
    pub most_alive: Option<usize>,
    /// The host must end well before its deadline.
    pub promptly: bool,
    /// Text that must reach the CLI in a prompt.
    pub sends: Vec<String>,
    /// Text that must be in the arguments.
    pub passes: Vec<String>,
    /// Text that must not be in the arguments.
    pub never_passes: Vec<String>,
    /// Text that must be on stdin, and how often.
    pub writes: BTreeMap<String, usize>,
    /// Variables that the CLI must get.
    pub sets: BTreeMap<String, String>,
    /// Variables that the CLI must get, with any value.
    pub keeps: Vec<String>,
    /// Variables that the CLI must not get.
    pub unsets: Vec<String>,
    /// The CLI must not be left waiting on a silent stdin.
    pub closes_stdin: bool,
    /// The CLI must be left to exit by itself.
    pub lets_it_exit: bool,
    /// The CLI must get a signal that it can catch before it is killed.
    pub asks_first: bool,
    /// The CLI's own children must be gone too.
    pub ends_children: bool,
}

fn hello() -> Vec<String> {
    vec!["hello".into()]
}

fn answer() -> String {
    "{answer}".into()
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Expect>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        list @ Value::Array(_) => list,
        one => Value::Array(vec![one]),
    };
    serde_json::from_value(list).map_err(serde::de::Error::custom)
}

impl Case {
    /// One healthy turn.
    pub fn plain(id: &str) -> Self {
        Case {
            id: id.into(),
            play: hello(),
            say: answer(),
            ..Case::default()
        }
    }

    /// The built-in suite, sorted by id.
    pub fn builtin() -> Result<Vec<Case>, FileError> {
        let files = CASES.files().map(|file| {
            Self::parse(
                file.path(),
                file.contents_utf8().unwrap_or_default().into(),
                None,
            )
        });
        let mut cases = files.collect::<Result<Vec<_>, _>>()?.concat();
        cases.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(cases)
    }

    /// The cases in a user's file. Its cassettes are found from its folder.
    pub fn load(path: &Path) -> Result<Vec<Case>, FileError> {
        Self::parse(path, read_text(path)?, path.parent())
    }

    fn parse(path: &Path, mut text: String, folder: Option<&Path>) -> Result<Vec<Case>, FileError> {
        let (file, topic) = (
            path.display().to_string(),
            path.file_stem().unwrap_or_default().to_string_lossy(),
        );
        let tables: BTreeMap<String, Spanned<Case>> = parse_toml(&file, &mut text)?;
        let checked = |(name, table): (String, Spanned<Case>)| {
            let start = table.span().start;
            let mut case = Case {
                id: format!("{topic}/{name}"),
                ..table.into_inner()
            };
            // Other cases may play a cassette that was recorded with an API key, which a host that
            // insists on the subscription would rightly refuse.
            if case.needs.iter().any(|need| need == "subscription") {
                case.request.entry("subscription").or_insert(true.into());
            }
            for name in &mut case.play {
                let beside = folder
                    .map(|folder| folder.join(&*name))
                    .filter(|path| path.is_file());
                *name = beside
                    .and_then(|path| std::path::absolute(path).ok())
                    .map_or(name.clone(), |path| path.display().to_string());
            }
            case.check(folder.is_some())
                .map_err(|cause| FileError::at(&file, &text, start, cause))
                .map(|()| case)
        };
        tables.into_iter().map(checked).collect()
    }

    fn check(&self, opens_cassettes: bool) -> Result<(), String> {
        if self.play.is_empty() {
            return Err("`play` names no cassette".into());
        }
        let fields = self
            .expect
            .iter()
            .flat_map(|expect| expect.fields.keys().map(String::as_str));
        self.needs
            .iter()
            .flat_map(|need| need.split('|'))
            .chain(fields)
            .try_for_each(features::check_name)?;
        for name in self.play.iter().filter(|_| opens_cassettes) {
            Self::open(name).map_err(|error| error.to_string())?;
        }
        self.faults.iter().try_for_each(|fault| {
            fault
                .replace("{long}", "1")
                .replace("{short}", "1")
                .parse::<Fault>()
                .map(drop)
        })
    }

    /// A name is a built-in whatever the working folder holds. A path is absolute by now.
    pub(super) fn open(name: &str) -> Result<Opened, FileError> {
        if name.starts_with('/') {
            Opened::find(name)
        } else {
            Opened::builtin(name)
        }
    }

    /// Whether the stream is as a real release wrote it, but for its words and figures.
    pub fn is_recorded(&self) -> bool {
        self.faults.is_empty()
            && self
                .play
                .iter()
                .all(|name| Self::open(name).is_ok_and(|opened| opened.header.base.is_none()))
    }

    /// The case with each `{name}` filled in.
    pub(super) fn filled(&self, values: &[(&str, String)]) -> serde_json::Result<Case> {
        let fill = |text: String, (name, value): &(&str, String)| {
            text.replace(&format!("{{{name}}}"), &escape(value))
        };
        let filled: Case =
            serde_json::from_str(&values.iter().fold(serde_json::to_string(self)?, fill))?;
        Ok(Case {
            id: self.id.clone(),
            ..filled
        })
    }
}
