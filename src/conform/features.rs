//! What a host says it can do, and what it is seen to do. A case that needs more is skipped.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Invocation, Mode};
use crate::protocol::args::Format;
use crate::util::text::suggestion;

/// Something that a host can do. Its name in a case and in `--features` is in snake case.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[serde(into = "&str", try_from = "String")]
#[allow(missing_docs, reason = "`Feature::origin` describes each")]
pub enum Feature {
    Outcome,
    Retry,
    Status,
    Tokens,
    CostUsd,
    SessionId,
    ResetsAt,
    RateLimit,
    ToolCalls,
    DeniedTools,
    Problems,
    StructuredOutput,
    Session,
    RequireTools,
    Permission,
    Blocks,
    Cancel,
    StopReading,
    Interrupt,
    Concurrency,
    Idle,
    ExtraArgs,
    Signals,
    Subscription,
    Preflight,
    Isolation,
    Adapter,
    Deadline,
    Json,
    Stream,
    StreamInput,
    Initialize,
    Retries,
    NoShell,
    SessionIdFlag,
    FixedSessionId,
    ResumeFlag,
    SchemaFlag,
    NoSchema,
    McpFlag,
    NoToolsFlag,
}

/// How a host comes to have a feature.
enum Origin {
    /// The host claims it with `--features`. The text says what the claim means.
    Claimed(&'static str),
    /// The suite sees it in the host's command or calls. The text says what it looks for.
    Observed(&'static str),
    /// The suite sees it, and the host may also claim it by name. Losing it then fails its cases,
    /// where it would skip them. `all` leaves it out. The text goes after "a host that".
    Either(&'static str),
}

/// A name that is not a feature, or not one that this host may claim.
#[derive(Debug, thiserror::Error)]
pub enum FeatureError {
    /// No feature has this name.
    #[error("there is no feature `{0}`{hint}", hint = suggestion(.0, names(Feature::VARIANTS)))]
    Unknown(String),
    /// The host's mode does not allow the claim.
    #[error(
        "this host cannot claim `{name}`{}\nIt can claim: all, {}",
        suggestion(.name, names(.allowed)),
        names(.allowed).join(", ")
    )]
    NotClaimable {
        /// The name that was given.
        name: String,
        /// What the host may claim.
        allowed: Vec<Feature>,
    },
}

fn names(features: &[Feature]) -> Vec<&'static str> {
    features.iter().map(|feature| feature.name()).collect()
}

impl Feature {
    /// The name in a case, in `--features` and, for a reported field, in an adapter's reply.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Each feature that a host can claim, and what the claim means.
    pub fn claimable() -> impl Iterator<Item = (Feature, &'static str)> {
        Feature::VARIANTS
            .iter()
            .filter_map(|feature| match feature.origin() {
                Origin::Claimed(meaning) => Some((*feature, meaning)),
                Origin::Observed(_) | Origin::Either(_) => None,
            })
    }

    /// The same for those that are observed too, and that `all` does not include.
    pub fn claimable_by_name() -> impl Iterator<Item = (Feature, &'static str)> {
        Feature::VARIANTS
            .iter()
            .filter_map(|feature| match feature.origin() {
                Origin::Either(meaning) => Some((*feature, meaning)),
                Origin::Claimed(_) | Origin::Observed(_) => None,
            })
    }

    /// A black box is given no request and prints no fields, so it can claim only a few features.
    pub(super) fn is_possible_in(self, mode: Mode) -> bool {
        mode == Mode::Adapter
            || matches!(
                self,
                Feature::Subscription | Feature::Preflight | Feature::Isolation
            )
    }

    /// The words for it in "needs …".
    fn as_requirement(self) -> String {
        match self.origin() {
            Origin::Claimed(_) => format!("the feature {self}"),
            Origin::Observed(description) => description.into(),
            Origin::Either(meaning) => format!("a host that {meaning}"),
        }
    }

    fn origin(self) -> Origin {
        use Origin::{Claimed, Either, Observed};
        match self {
            Feature::Outcome => Claimed("reports `outcome`"),
            Feature::Retry => Claimed("reports `retry`"),
            Feature::Status => Claimed("reports `status`"),
            Feature::Tokens => Claimed("reports `tokens`"),
            Feature::CostUsd => Claimed("reports `cost_usd`"),
            Feature::SessionId => Claimed("reports `session_id`"),
            Feature::ResetsAt => Claimed("reports `resets_at`"),
            Feature::RateLimit => Claimed("reports `rate_limit`"),
            Feature::ToolCalls => Claimed("reports `tool_calls`"),
            Feature::DeniedTools => Claimed("reports `denied_tools`"),
            Feature::Problems => Claimed("reports `problems`"),
            Feature::StructuredOutput => {
                Claimed("takes `json_schema`, and reports `structured_output`")
            }
            Feature::Session => Claimed("takes `session`, and recovers from a mismatch"),
            Feature::RequireTools => Claimed("takes `mcp_servers`, `tools` and `require_tools`"),
            Feature::Permission => Claimed("takes `permission`, and answers the CLI with it"),
            Feature::Blocks => Claimed("takes prompts that are lists of content blocks"),
            Feature::Cancel => Claimed("takes `cancel_after_ms`"),
            Feature::StopReading => Claimed("takes `stop_reading`"),
            Feature::Interrupt => Claimed("takes `interrupt_after_ms`"),
            Feature::Concurrency => Claimed("takes `concurrency`"),
            Feature::Idle => Claimed("takes `idle_timeout_ms`"),
            Feature::ExtraArgs => Claimed("takes `extra_args`, and passes them to the CLI"),
            Feature::Signals => Claimed("ends its CLI when it gets SIGINT or SIGTERM itself"),
            Feature::Subscription => Claimed("bills the subscription, never a key"),
            Feature::Preflight => Claimed("checks the CLI's version and login before a turn"),
            Feature::Isolation => Claimed("keeps the user's own settings and servers out"),
            Feature::Adapter => Observed("an adapter"),
            Feature::Deadline => Observed("a deadline: `{timeout_ms}` in the command"),
            Feature::Json => Observed("a JSON output format"),
            Feature::Stream => Observed("stream-json output"),
            Feature::StreamInput => Observed("stream-json input"),
            Feature::Initialize => Observed("an `initialize` request"),
            Feature::Retries => Either("retries"),
            Feature::NoShell => Either("lets no shell command run unasked"),
            Feature::SessionIdFlag => Observed("--session-id"),
            Feature::FixedSessionId => Observed("the same --session-id in every run"),
            Feature::ResumeFlag => Observed("--resume"),
            Feature::SchemaFlag => Observed("--json-schema"),
            Feature::NoSchema => Observed("a host without a schema of its own"),
            Feature::McpFlag => Observed("--mcp-config"),
            Feature::NoToolsFlag => Observed("--mcp-config with --tools \"\""),
        }
    }
}

impl FromStr for Feature {
    type Err = FeatureError;

    fn from_str(name: &str) -> Result<Self, FeatureError> {
        let found = Feature::VARIANTS
            .iter()
            .find(|feature| feature.name() == name);
        found
            .copied()
            .ok_or_else(|| FeatureError::Unknown(name.into()))
    }
}

impl TryFrom<String> for Feature {
    type Error = FeatureError;

    fn try_from(name: String) -> Result<Self, FeatureError> {
        name.parse()
    }
}

/// One entry of a case's `needs`: features of which any one will do, written `a|b`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Need(Vec<Feature>);

impl Need {
    /// Whether it is this feature, with no alternative.
    pub fn is(&self, feature: Feature) -> bool {
        self.0 == [feature]
    }

    /// The features of which any one will do.
    pub fn alternatives(&self) -> &[Feature] {
        &self.0
    }
}

impl From<Feature> for Need {
    fn from(feature: Feature) -> Need {
        Need(vec![feature])
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alternatives: Vec<_> = self.0.iter().map(|one| one.as_requirement()).collect();
        f.write_str(&alternatives.join(" or "))
    }
}

impl TryFrom<String> for Need {
    type Error = FeatureError;

    fn try_from(text: String) -> Result<Self, FeatureError> {
        let alternatives = text.split('|').map(str::parse);
        Ok(Need(alternatives.collect::<Result<_, _>>()?))
    }
}

impl From<Need> for String {
    fn from(need: Need) -> String {
        names(&need.0).join("|")
    }
}

/// The features of one host.
#[derive(Debug, Clone, Default)]
pub struct Features(BTreeSet<Feature>);

impl Features {
    /// Reads the names of `--features`. `all` is every one that the mode allows.
    pub fn claimed(names: &[String], mode: Mode) -> Result<Self, FeatureError> {
        let all: Vec<Feature> = Feature::claimable()
            .map(|(feature, _)| feature)
            .filter(|feature| feature.is_possible_in(mode))
            .collect();
        let mut allowed = all.clone();
        allowed.extend(Feature::claimable_by_name().map(|(feature, _)| feature));
        let mut features = Features::default();
        match mode {
            Mode::Adapter => features.0.extend([Feature::Adapter, Feature::Deadline]),
            // An adapter's process may not be the one that its users run. A black box's is.
            Mode::BlackBox => features.add(Feature::Signals),
        }
        for name in names {
            let name = name.trim().replace('-', "_");
            if name == "all" {
                features.0.extend(&all);
            } else if let Some(feature) = allowed.iter().find(|feature| feature.name() == name) {
                features.add(*feature);
            } else if !name.is_empty() {
                return Err(FeatureError::NotClaimable { name, allowed });
            }
        }
        Ok(features)
    }

    /// Whether the host has this feature.
    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    pub(super) fn add(&mut self, feature: Feature) {
        self.0.insert(feature);
    }

    /// Adds the features that one call of a plain turn shows.
    pub(super) fn observe(&mut self, call: &Invocation) {
        let args = &call.args;
        let has_no_tools = call.tools.as_ref().is_some_and(Vec::is_empty);
        let observations = [
            (Feature::Json, args.format() != Format::Text),
            (Feature::Stream, args.format().is_stream()),
            (Feature::StreamInput, args.streams_input()),
            (Feature::Initialize, call.initializes),
            (Feature::SessionIdFlag, args.has("--session-id")),
            (Feature::ResumeFlag, args.has("--resume")),
            (Feature::SchemaFlag, call.has_schema),
            (Feature::NoSchema, !call.has_schema),
            (Feature::McpFlag, call.has_servers),
            (Feature::NoToolsFlag, call.has_servers && has_no_tools),
        ];
        for (feature, is_seen) in observations {
            if is_seen {
                self.add(feature);
            }
        }
    }
}
