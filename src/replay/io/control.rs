//! The host's control requests. Each gets its recorded answer, or else one of the real CLI's kind.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::mcp::tool_names;
use super::{Fake, Flow, Stop};
use crate::decode::{Json, entries};
use crate::protocol::Auth;
use crate::replay::store::meta::RecordedAnswer;
use crate::replay::store::tape::Tape;
use crate::util::splice::{Splice, quote};

/// The built-in whose answer to `initialize` serves when the recording has none.
const HANDSHAKE: &str = "sdk/handshake";

/// Fields of `initialize`, and the field of the reply that says they were taken.
const ACKNOWLEDGEMENTS: &[(&str, &str)] = &[
    ("additionalDirectories", "additional_directories_applied"),
    ("disallowedTools", "disallowed_tools_applied"),
    ("hooks", "hooks_applied"),
    ("managedSettings", "managed_settings_applied"),
    ("mcpServers", "mcp_servers_applied"),
    ("plugins", "plugins_applied"),
    ("settings", "settings_applied"),
];

/// Requests whose answer does not depend on the session: the `response`, or the error.
const PLAIN_ANSWERS: &[(&str, Result<Option<&str>, &str>)] = &[
    ("apply_flag_settings", Ok(None)),
    ("cancel_async_message", Ok(Some(r#"{"cancelled":false}"#))),
    ("mcp_message", Ok(None)),
    ("mcp_reconnect", Ok(None)),
    ("mcp_toggle", Ok(None)),
    ("rewind_files", Err("File rewinding is not enabled.")),
    ("set_max_thinking_tokens", Ok(None)),
    ("stop_task", Ok(Some("{}"))),
];

const PERMISSION_MODES: [&str; 6] = [
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "dontAsk",
    "plan",
];

/// What the host has said about itself.
#[derive(Default)]
pub(super) struct Host {
    initialize: Option<String>,
    model: Option<String>,
    permission_mode: Option<String>,
    /// The tools of each in-process MCP server that has listed them.
    pub in_process: BTreeMap<String, Vec<String>>,
    pub greeted: Vec<String>,
    /// The recorded answers of the run that is playing, or is likely to.
    pub answers: Vec<RecordedAnswer>,
}

impl Host {
    pub fn initialize(&self) -> Option<Json<'_>> {
        Json::parse(self.initialize.as_ref()?)
    }

    pub fn learn(&mut self, request: Json<'_>) {
        if self.initialize.is_none()
            && request
                .get("subtype")
                .is_some_and(|subtype| subtype.is("initialize"))
        {
            self.initialize = Some(request.raw().into());
            for (server, manifest) in entries(request.get("sdkMcpServerManifests")) {
                self.in_process
                    .insert(server.into(), tool_names(manifest.get("toolsListResult")));
            }
        }
    }

    /// The recorded answer to the same request. Of several, each is used in turn and the last stays.
    fn recorded(&mut self, request: Json<'_>) -> Option<Vec<String>> {
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
        let live = parse(request.raw());
        let same = |answer: &RecordedAnswer| {
            let recorded = parse(&answer.request);
            recorded == live
                || recorded["subtype"] == "initialize" && live["subtype"] == "initialize"
        };
        let first = self.answers.iter().position(same)?;
        Some(if self.answers[first + 1..].iter().any(same) {
            self.answers.remove(first).lines
        } else {
            self.answers[first].lines.clone()
        })
    }
}

fn standard_handshake() -> anyhow::Result<String> {
    Ok(Tape::builtin(HANDSHAKE)?
        .0
        .answers
        .swap_remove(0)
        .lines
        .swap_remove(0))
}

/// The full name of a model that the host may have given by its alias.
fn resolve_model(name: &str) -> String {
    let listed = || {
        let handshake = standard_handshake().ok()?;
        let mut models = Json::parse(&handshake)?
            .at("response.response.models")?
            .items();
        let model = models.find(|model| model.get("value").is_some_and(|value| value.is(name)))?;
        model.text_at("resolvedModel").map(String::from)
    };
    (!name.starts_with("claude-"))
        .then(listed)
        .flatten()
        .unwrap_or(name.into())
}

impl Fake<'_> {
    /// The model that the host chose, if it chose one.
    pub(super) fn model(&self) -> Option<String> {
        let named = self
            .call
            .value("--model")
            .filter(|name| !name.is_empty())
            .or(self.variable("ANTHROPIC_MODEL"));
        self.host.model.clone().or_else(|| named.map(resolve_model))
    }

    pub(super) fn permission_mode(&self) -> &str {
        let skipping = self
            .call
            .has("--dangerously-skip-permissions")
            .then_some("bypassPermissions");
        let mode = self
            .host
            .permission_mode
            .as_deref()
            .or(skipping)
            .or(self.call.value("--permission-mode"));
        mode.filter(|mode| *mode != "manual").unwrap_or("default")
    }

    pub(super) fn serve_request(&mut self, line: Json<'_>) -> Flow {
        let (id, Some(request)) = (
            line.get("request_id").map_or("null", Json::raw),
            line.get("request"),
        ) else {
            return self.refuse("Error: Missing request on control_request");
        };
        let subtype = request.text_at("subtype").unwrap_or_default();
        match &*subtype {
            "initialize" => return self.initialize(id, request),
            "interrupt" => return self.interrupt(id),
            "set_model" => {
                self.host.model = Some(resolve_model(
                    &request.text_at("model").unwrap_or("default".into()),
                ))
            }
            _ => {}
        }
        if let Some(lines) = self.host.recorded(request) {
            let session = quote(self.session.id(None));
            let live = |line: &String| {
                Splice::new(line)
                    .replace("response.request_id", id)
                    .replace("session_id", &session)
                    .finish()
            };
            let folders = self.folder_substitutions();
            return lines
                .iter()
                .try_for_each(|line| self.emit(&folders.apply(&live(line))));
        }
        match (
            &*subtype,
            PLAIN_ANSWERS.iter().find(|(name, _)| *name == subtype),
        ) {
            ("set_model", _) => self.set_model(id, request),
            ("set_permission_mode", _) => {
                self.set_permission_mode(id, &request.text_at("mode").unwrap_or_default())
            }
            ("mcp_status", _) => self.respond(id, Some(&self.mcp_status().to_string())),
            ("mcp_set_servers", _) => {
                let added: Vec<_> = entries(request.get("servers"))
                    .map(|(name, _)| name)
                    .collect();
                self.respond(
                    id,
                    Some(&json!({"added": added, "removed": [], "errors": {}}).to_string()),
                )
            }
            (_, Some((_, Ok(response)))) => self.respond(id, *response),
            (_, Some((_, Err(error)))) => self.respond_error(id, error, None),
            (_, None) => self.respond_error(
                id,
                &format!("Unsupported control request subtype: {subtype}"),
                Some("unsupported_request"),
            ),
        }
    }

    fn respond(&mut self, id: &str, response: Option<&str>) -> Flow {
        let response = response
            .map(|json| format!(r#","response":{json}"#))
            .unwrap_or_default();
        self.emit(&format!("{{\"type\":\"control_response\",\"response\":{{\"subtype\":\"success\",\"request_id\":{id}{response}}}}}\n"))
    }

    fn respond_error(&mut self, id: &str, error: &str, code: Option<&str>) -> Flow {
        let error = quote(error)
            + &code
                .map(|code| format!(r#","error_code":"{code}""#))
                .unwrap_or_default();
        self.emit(&format!("{{\"type\":\"control_response\",\"response\":{{\"subtype\":\"error\",\"request_id\":{id},\"error\":{error}}}}}\n"))
    }

    /// Answers without waiting for a prompt, so the run is only a guess and is not claimed.
    fn initialize(&mut self, id: &str, request: Json<'_>) -> Flow {
        self.host.learn(request);
        if self.progress.run.is_none() {
            let likely = self
                .choose(&self.deck.index()?, &self.wanted(None))
                .filter(|(_, row)| !row.any_call);
            self.host.answers = likely
                .map(|(_, row)| self.deck.label(&row))
                .transpose()?
                .unwrap_or_default()
                .answers;
        }
        self.greet_in_process_servers()?;
        let recorded = self
            .host
            .recorded(request)
            .and_then(|mut lines| lines.pop());
        let line = recorded.clone().map_or_else(standard_handshake, Ok)?;
        let mut splice = Splice::new(&line);
        splice.replace("response.request_id", id);
        for (_, taken) in ACKNOWLEDGEMENTS
            .iter()
            .filter(|(field, _)| request.get(field).is_some_and(|value| !value.is_null()))
        {
            splice.set(&format!("response.response.{taken}"), "true");
        }
        if recorded.is_none() {
            let account = match self.auth() {
                Auth::ApiKey => {
                    r#"{"tokenSource":"none","apiKeySource":"ANTHROPIC_API_KEY","apiProvider":"firstParty"}"#
                }
                Auth::Subscription => {
                    r#"{"email":"user@example.com","organization":"Example","subscriptionType":"Claude Max","apiProvider":"firstParty"}"#
                }
                Auth::SignedOut => r#"{"tokenSource":"none","apiProvider":"firstParty"}"#,
            };
            splice
                .replace("response.response.account", account)
                .replace("response.response.pid", &std::process::id().to_string());
            splice.replace(
                "response.response.current_permission_mode",
                &quote(self.permission_mode()),
            );
        }
        self.emit(&self.folder_substitutions().apply(&splice.finish()))
    }

    fn interrupt(&mut self, id: &str) -> Flow {
        if (self.inbox.interrupts.len() as u32) < self.progress.interrupts_on_tape {
            self.inbox.interrupts.push_back(id.into());
            return Ok(());
        }
        self.respond(id, Some(r#"{"still_queued":[]}"#))?;
        if self.progress.in_turn {
            Err(Stop::Interrupted)
        } else {
            Ok(())
        }
    }

    fn set_model(&mut self, id: &str, request: Json<'_>) -> Flow {
        let model = self.host.model.clone().unwrap_or_default();
        if let Some(typed) = request
            .text_at("model")
            .filter(|_| self.progress.results > 0)
        {
            let content = quote(&format!(
                "<local-command-stdout>Set model to `{typed}`</local-command-stdout>"
            ));
            let command = json!({"command": "model", "args": typed});
            self.emit_new(&format!(r#""type":"user","message":{{"role":"user","content":{content}}},"parent_tool_use_id":null,"isReplay":true,"local_command_run":{command}"#))?;
        }
        self.respond(id, Some(&json!({"model": model}).to_string()))
    }

    fn set_permission_mode(&mut self, id: &str, mode: &str) -> Flow {
        if !PERMISSION_MODES.contains(&mode) {
            let error = format!(
                "Cannot set permission mode: must be one of {}",
                PERMISSION_MODES.join(", ")
            );
            return self.respond_error(id, &error, Some("invalid_mode"));
        }
        let may_bypass = self.call.has("--allow-dangerously-skip-permissions")
            || self.call.has("--dangerously-skip-permissions");
        if mode == "bypassPermissions"
            && !may_bypass
            && self.call.value("--permission-mode") != Some(mode)
        {
            let error = "Cannot set permission mode to bypassPermissions because the session was not launched with --dangerously-skip-permissions";
            return self.respond_error(id, error, Some("bypass_not_launched"));
        }
        let changed = self.permission_mode() != mode;
        self.host.permission_mode = Some(mode.into());
        self.respond(id, Some(&json!({"mode": mode}).to_string()))?;
        if changed {
            self.emit_new(&format!(
                r#""type":"system","subtype":"status","status":null,"permissionMode":"{mode}""#
            ))
        } else {
            Ok(())
        }
    }
}
