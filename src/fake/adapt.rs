//! Fits recorded lines to the live call: its ids, its folders and, for a built-in, its options.

use std::borrow::Cow;

use super::Fake;
use super::inbox::Prompt;
use super::mcp::PLACEHOLDER_TOOL;
use crate::deck::Auth;
use crate::deck::tape::{Label, Turn};
use crate::decode::Json;
use crate::environment::API_KEYS;
use crate::invocation::{hook_ids, tool_prefix};
use crate::redact::placeholder::{self, CWD, HOME, TEMP};
use crate::splice::{Splice, escape, quote};

/// Recorded text, and the live text that takes its place.
#[derive(Default)]
pub(super) struct Substitutions {
    ids: Vec<(String, String)>,
    folders: Vec<(&'static str, String)>,
}

impl Substitutions {
    pub fn apply<'a>(&self, line: &'a str, is_json: bool) -> Cow<'a, str> {
        let line = self.apply_to_ids(line);
        if !contains(&line, placeholder::PREFIX) {
            return line;
        }
        self.folders.iter().fold(line, |line, (placeholder, path)| {
            match contains(&line, placeholder) {
                true => line
                    .replace(placeholder, &if is_json { escape(path) } else { path.clone() })
                    .into(),
                false => line,
            }
        })
    }

    pub fn apply_to_ids<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let replace = |line: Cow<'a, str>, (old, new): &(String, String)| {
            if contains(&line, old) { line.replace(old, new).into() } else { line }
        };
        self.ids.iter().fold(Cow::Borrowed(line), replace)
    }
}

fn contains(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

impl Fake<'_> {
    /// The substitutions that need no recorded turn.
    pub(super) fn folder_substitutions(&self) -> Substitutions {
        let cwd = self.cwd.to_string_lossy();
        let folders =
            [(CWD, &*cwd), (HOME, self.home()), (TEMP, self.variable("TMPDIR").unwrap_or("/tmp"))];
        let both_forms = |(folder, path): (placeholder::Folder, &str)| {
            [(folder.path, path.into()), (folder.dashed, placeholder::dashed(path))]
        };
        Substitutions {
            ids: Vec::new(),
            folders: folders.into_iter().flat_map(both_forms).collect(),
        }
    }

    pub(super) fn substitutions(
        &mut self,
        label: &Label,
        turn: &Turn,
        prompt: &Prompt,
        renews_ids: bool,
    ) -> Substitutions {
        let mut ids = Vec::new();
        ids.extend(
            label.session_id.clone().map(|recorded| (recorded, escape(self.session.id(None)))),
        );
        ids.extend(turn.prompt_uuid.as_deref().map(quote).zip(prompt.uuid.as_deref().map(quote)));
        let follows_host = label.any_call || self.plan.play.ignores("model");
        ids.extend(
            label
                .model
                .as_deref()
                .map(quote)
                .zip(follows_host.then(|| self.model()).flatten().as_deref().map(quote)),
        );
        if renews_ids {
            ids.extend(
                ["\"msg_0", "\"toolu_0"]
                    .map(|start| (start.to_owned(), format!("{start}t{}_", self.session.turns))),
            );
        }
        // In two steps, as a live id may be another hook's recorded one.
        let live = self.host.initialize().map(hook_ids).unwrap_or_default();
        let hooks = label.hook_ids.iter().filter_map(|(place, recorded)| {
            Some((recorded, live.get(place).filter(|id| *id != recorded)?))
        });
        let (first, second): (Vec<_>, Vec<_>) = hooks
            .map(|(recorded, live)| {
                let between = format!("\0{}", quote(live));
                (
                    (format!("\"callback_id\":{}", quote(recorded)), between.clone()),
                    (between, format!("\"callback_id\":{}", quote(live))),
                )
            })
            .unzip();
        ids.extend(first.into_iter().chain(second));
        ids.retain(|(old, new)| old != new && !old.is_empty());
        Substitutions { ids, ..self.folder_substitutions() }
    }

    /// The `init` of a built-in as this call would get it. A user's recording has its own.
    pub(super) fn live_init(&self, line: &str, label: &Label) -> Option<String> {
        if !label.any_call && self.live_mcp.is_none() {
            return None;
        }
        let mut splice = Splice::new(line);
        let (recorded_tools, recorded_servers) =
            (splice.find("tools.*"), splice.find("mcp_servers.*"));
        let mut tools: Vec<String> =
            recorded_tools.into_iter().filter_map(Json::text).map(Into::into).collect();
        // A built-in that shows a server's failure shows it for each of the live ones.
        let trouble = recorded_servers
            .iter()
            .filter_map(|server| server.text_at("status"))
            .find(|status| status != "connected");
        let trouble = trouble.or(self.has_zero_tools_fault().then_some("pending".into()));
        let mut servers = Vec::new();
        for (name, source) in self.mcp_server_names() {
            let listed = self.listed_tools(&name);
            let status = trouble.as_deref().unwrap_or(self.server_status(&name));
            servers.push(format!(
                r#"{{"name":{},"status":{},"source":"{source}"}}"#,
                quote(&name),
                quote(status)
            ));
            let prefix = tool_prefix(&name);
            if listed.is_some() || status != "connected" {
                tools.retain(|tool| !tool.starts_with(&prefix));
            }
            if status == "connected" && !tools.iter().any(|tool| tool.starts_with(&prefix)) {
                let allowed = self
                    .call
                    .tools("--allowed-tools")
                    .filter_map(|tool| tool.strip_prefix(&prefix))
                    .filter(|tool| *tool != "*");
                let names = listed
                    .unwrap_or_else(|| allowed.chain([PLACEHOLDER_TOOL]).map(Into::into).collect());
                tools.extend(names.iter().map(|tool| format!("{prefix}{tool}")));
            }
        }
        if !servers.is_empty() {
            splice.replace("mcp_servers", &format!("[{}]", servers.join(",")));
        }
        if label.any_call {
            self.restrict(&mut tools);
            let source = if self.auth() == Auth::ApiKey { API_KEYS[0] } else { "none" };
            splice
                .replace("permissionMode", &quote(self.permission_mode()))
                .replace("apiKeySource", &quote(source));
            if self.call.has("--disable-slash-commands") {
                splice.replace("slash_commands", "[]").replace("skills", "[]");
            }
            if self.call.has("--add-dir") {
                let folders: Vec<_> =
                    self.call.values("--add-dir").map(|folder| self.cwd.join(folder)).collect();
                splice.replace("additional_directories", &serde_json::to_string(&folders).ok()?);
            }
        }
        let init = splice.replace("tools", &serde_json::to_string(&tools).ok()?).finish();
        Some(if self.call.has("--disable-slash-commands") {
            crate::splice::remove(&init, "terminal_slash_commands")
        } else {
            init
        })
    }

    /// Applies `--tools`, `--disallowed-tools` and `--json-schema`.
    fn restrict(&self, tools: &mut Vec<String>) {
        let chosen = |tool: &str| {
            !self.call.has("--tools")
                || self.call.tools("--tools").any(|name| name == tool || name == "default")
        };
        let refused = |tool: &str| self.call.tools("--disallowed-tools").any(|name| name == tool);
        tools.retain(|tool| {
            tool != "StructuredOutput"
                && (tool.starts_with("mcp__") || chosen(tool))
                && !refused(tool)
        });
        if self.schema().is_some() {
            tools.push("StructuredOutput".into());
        }
    }
}
