//! Fits a built-in's `init` to the live call: its tools, its servers and its options.

use super::Fake;
use super::mcp::PLACEHOLDER_TOOL;
use crate::decode::Json;
use crate::protocol::Auth;
use crate::protocol::args::{tool_name, tool_prefix};
use crate::protocol::environment::API_KEYS;
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::store::meta::RunMeta;
use crate::util::splice::{Splice, quote};

impl Fake<'_> {
    /// The `init` of a built-in as this call would get it. A user's recording has its own.
    pub(super) fn live_init(&self, line: &str, label: &RunMeta) -> Option<String> {
        if !label.any_call && self.live_mcp.is_none() {
            return None;
        }
        let has_live_servers = self
            .live_mcp
            .as_ref()
            .is_some_and(|servers| !servers.is_empty());
        if has_live_servers && self.printer.format.prints(line) {
            self.journal.note(JournalEvent::Used(Used::McpStatus));
        }
        let mut splice = Splice::new(line);
        let (recorded_tools, recorded_servers) =
            (splice.find("tools.*"), splice.find("mcp_servers.*"));
        let mut tools: Vec<String> = recorded_tools
            .into_iter()
            .filter_map(Json::text)
            .map(Into::into)
            .collect();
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
                tools.extend(names.iter().map(|tool| tool_name(&name, tool)));
            }
        }
        if !servers.is_empty() {
            splice.replace("mcp_servers", &format!("[{}]", servers.join(",")));
        }
        if label.any_call {
            self.restrict(&mut tools);
            let source = if self.auth() == Auth::ApiKey {
                API_KEYS[0]
            } else {
                "none"
            };
            splice
                .replace("permissionMode", &quote(self.permission_mode()))
                .replace("apiKeySource", &quote(source));
            if self.call.has("--disable-slash-commands") {
                splice
                    .replace("slash_commands", "[]")
                    .replace("skills", "[]");
            }
            if self.call.has("--add-dir") {
                let folders: Vec<_> = self
                    .call
                    .values("--add-dir")
                    .map(|folder| self.cwd.join(folder))
                    .collect();
                splice.replace(
                    "additional_directories",
                    &serde_json::to_string(&folders).ok()?,
                );
            }
        }
        let init = splice
            .replace("tools", &serde_json::to_string(&tools).ok()?)
            .finish();
        Some(if self.call.has("--disable-slash-commands") {
            crate::util::splice::remove(&init, "terminal_slash_commands")
        } else {
            init
        })
    }

    /// Applies `--tools`, `--disallowed-tools` and `--json-schema`.
    fn restrict(&self, tools: &mut Vec<String>) {
        let chosen = |tool: &str| {
            !self.call.has("--tools")
                || self
                    .call
                    .tools("--tools")
                    .any(|name| name == tool || name == "default")
        };
        let refused = |tool: &str| {
            self.call
                .tools("--disallowed-tools")
                .any(|name| name == tool)
        };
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
