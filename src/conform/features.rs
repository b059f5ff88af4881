//! What a host says it can do, and what it is seen to do. A case that needs more is skipped.

use std::collections::BTreeSet;

use super::Mode;
use crate::protocol::args;
use crate::protocol::args::{Flags, Format, Request};
use crate::replay::journal::Call;
use crate::util::text::suggestion;

/// Each feature that a host can claim, and what the claim means.
pub const CLAIMABLE: &[(&str, &str)] = &[
    ("outcome", "reports `outcome`"),
    ("retry", "reports `retry`"),
    ("status", "reports `status`"),
    ("tokens", "reports `tokens`"),
    ("cost_usd", "reports `cost_usd`"),
    ("session_id", "reports `session_id`"),
    ("resets_at", "reports `resets_at`"),
    ("rate_limit", "reports `rate_limit`"),
    ("tool_calls", "reports `tool_calls`"),
    ("denied_tools", "reports `denied_tools`"),
    ("problems", "reports `problems`"),
    (
        "structured_output",
        "takes `json_schema`, and reports `structured_output`",
    ),
    ("session", "takes `session`, and recovers from a mismatch"),
    (
        "require_tools",
        "takes `mcp_servers`, `tools` and `require_tools`",
    ),
    (
        "permission",
        "takes `permission`, and answers the CLI with it",
    ),
    ("blocks", "takes prompts that are lists of content blocks"),
    ("cancel", "takes `cancel_after_ms`"),
    ("interrupt", "takes `interrupt_after_ms`"),
    ("concurrency", "takes `concurrency`"),
    ("idle", "takes `idle_timeout_ms`"),
    ("subscription", "bills the subscription, never a key"),
    (
        "preflight",
        "checks the CLI's version and login before a turn",
    ),
    ("isolation", "keeps the user's own settings and servers out"),
];

/// Features that cannot be claimed, and how a host comes by each.
const OBSERVED: &[(&str, &str)] = &[
    ("adapter", "an adapter"),
    ("deadline", "a deadline: `{timeout_ms}` in the command"),
    ("json", "a JSON output format"),
    ("stream", "stream-json output"),
    ("stream_input", "stream-json input"),
    ("initialize", "an `initialize` request"),
    ("retries", "a host that retries"),
    ("session_id_flag", "--session-id"),
    ("resume_flag", "--resume"),
    ("schema_flag", "--json-schema"),
    ("no_schema", "a host without a schema of its own"),
    ("mcp_flag", "--mcp-config"),
    ("no_tools_flag", "--mcp-config with --tools \"\""),
];

/// What a black box can claim: it is given no request, and prints no fields.
const FOR_BLACK_BOXES: [&str; 3] = ["subscription", "preflight", "isolation"];

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let known = CLAIMABLE.iter().chain(OBSERVED).map(|(name, _)| *name);
    known
        .clone()
        .any(|own| own == name)
        .then_some(())
        .ok_or_else(|| format!("there is no feature `{name}`{}", suggestion(name, known)))
}

/// The features of one host.
#[derive(Debug, Clone, Default)]
pub struct Features(BTreeSet<&'static str>);

impl Features {
    /// Reads the names of `--features`. `all` is every one that the mode allows.
    pub fn claimed(names: &[String], mode: Mode) -> Result<Self, String> {
        let allowed = CLAIMABLE
            .iter()
            .map(|(name, _)| *name)
            .filter(|name| mode == Mode::Adapter || FOR_BLACK_BOXES.contains(name));
        let mut features = BTreeSet::from_iter(
            (mode == Mode::Adapter)
                .then_some(["adapter", "deadline"])
                .into_iter()
                .flatten(),
        );
        for name in names
            .iter()
            .map(|name| name.trim().replace('-', "_"))
            .filter(|name| !name.is_empty())
        {
            let matching: Vec<_> = allowed
                .clone()
                .filter(|own| name == "all" || *own == name)
                .collect();
            if matching.is_empty() {
                let hint = suggestion(&name, allowed.clone());
                return Err(format!(
                    "this host cannot claim `{name}`{hint}\nIt can claim: all, {}",
                    Vec::from_iter(allowed).join(", ")
                ));
            }
            features.extend(matching);
        }
        Ok(Features(features))
    }

    /// Whether the host has it.
    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub(super) fn add(&mut self, name: &'static str, seen: bool) {
        self.0.extend(seen.then_some(name));
    }

    /// Learns from the spawns of a plain turn.
    pub(super) fn observe(&mut self, spawns: &[Call]) {
        for spawn in spawns {
            let Ok(Request::Turns(call)) = args::parse(&Flags::pinned(), &spawn.argv) else {
                continue;
            };
            let has_schema = call.has("--json-schema") || spawn.stdin.contains(r#""jsonSchema""#);
            self.add("json", call.format() != Format::Text);
            self.add("stream", call.format().is_stream());
            self.add("stream_input", call.streams_input());
            self.add("initialize", spawn.stdin.contains(r#""initialize""#));
            self.add("session_id_flag", call.has("--session-id"));
            self.add("resume_flag", call.has("--resume"));
            self.add(
                if has_schema {
                    "schema_flag"
                } else {
                    "no_schema"
                },
                true,
            );
            self.add(
                "mcp_flag",
                call.values("--mcp-config")
                    .any(|config| !config.replace(' ', "").contains(r#""mcpServers":{}"#)),
            );
            self.add(
                "no_tools_flag",
                self.has("mcp_flag") && call.value("--tools") == Some(""),
            );
        }
    }

    /// Why a case with these needs cannot be run, if it cannot.
    pub(super) fn lacks(&self, needs: &[String]) -> Option<String> {
        let unmet = needs
            .iter()
            .find(|need| !need.split('|').any(|name| self.has(name)))?;
        let describe = |name| {
            OBSERVED
                .iter()
                .find(|(own, _)| *own == name)
                .map_or(format!("the feature {name}"), |(_, how)| (*how).into())
        };
        Some(format!(
            "needs {}",
            unmet
                .split('|')
                .map(describe)
                .collect::<Vec<_>>()
                .join(" or ")
        ))
    }
}
