//! The options that a host gives as flags or in control requests, as they stand now.

use serde_json::{Map, Value};

use super::recorded_answers::standard_models;
use crate::decode::Json;
use crate::replay::context::Context;

/// What the host's control requests have set. Where they are silent, the flags decide.
#[derive(Default)]
pub struct HostSettings {
    initialize: Option<String>,
    model: Option<String>,
    permission_mode: Option<String>,
    /// The mode to go back to when a plan is approved.
    mode_before_plan: Option<String>,
    /// The deny rules of the settings files. One that is a bare name takes that tool off the list.
    deny_rules: Vec<String>,
}

impl HostSettings {
    pub fn set_deny_rules(&mut self, rules: Vec<String>) {
        self.deny_rules = rules;
    }

    /// Whether a deny rule names the tool, or its MCP server.
    pub fn denies_tool(&self, tool: &str) -> bool {
        self.deny_rules.iter().any(|rule| {
            let rest = tool.strip_prefix(rule.trim_end_matches("__*"));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
        })
    }

    /// The host's first `initialize` request.
    pub fn initialize(&self) -> Option<Json<'_>> {
        Json::parse(self.initialize.as_ref()?)
    }

    /// Keeps `request` if it is the first `initialize`, and returns whether it is.
    pub fn learn(&mut self, request: Json<'_>) -> bool {
        let is_initialize = request.text_at("subtype").as_deref() == Some("initialize");
        if !is_initialize || self.initialize.is_some() {
            return false;
        }
        self.initialize = Some(request.raw().into());
        true
    }

    /// The full name of the model that the host chose, if it chose one.
    pub fn model(&self, context: &Context<'_>) -> Option<String> {
        if self.model.is_some() {
            return self.model.clone();
        }
        let from_flag = context
            .args
            .value("--model")
            .filter(|name| !name.is_empty());
        from_flag
            .or(context.variable("ANTHROPIC_MODEL"))
            .map(resolve_model)
    }

    pub fn set_model(&mut self, name: &str) {
        self.model = Some(resolve_model(name));
    }

    pub fn permission_mode<'a>(&'a self, context: &'a Context<'_>) -> &'a str {
        if let Some(mode) = &self.permission_mode {
            return mode;
        }
        if context.args.has("--dangerously-skip-permissions") {
            return "bypassPermissions";
        }
        match context.args.value("--permission-mode") {
            None | Some("manual") => "default",
            Some(mode) => mode,
        }
    }

    pub fn set_permission_mode(&mut self, context: &Context<'_>, mode: &str) {
        let before = self.permission_mode(context).to_owned();
        if before != "plan" {
            self.mode_before_plan = Some(before);
        }
        self.permission_mode = Some(mode.into());
    }

    /// Takes the mode of the settings files, unless a flag or a request has chosen one.
    pub fn set_default_mode(&mut self, context: &Context<'_>, mode: &str) {
        let flags = ["--permission-mode", "--dangerously-skip-permissions"];
        if !flags.iter().any(|flag| context.args.has(flag)) {
            self.permission_mode.get_or_insert_with(|| mode.into());
        }
    }

    pub fn mode_before_plan(&self) -> &str {
        self.mode_before_plan.as_deref().unwrap_or("default")
    }

    /// The definitions of the call's own subagents, by name.
    pub fn agents(&self, context: &Context<'_>) -> Map<String, Value> {
        let of_request = self.initialize().and_then(|request| request.get("agents"));
        let texts = context
            .args
            .value("--agents")
            .into_iter()
            .chain(of_request.map(Json::raw));
        let objects = texts.filter_map(|text| serde_json::from_str::<Map<_, _>>(text).ok());
        objects.flatten().collect()
    }

    /// The schema for structured output, from its flag or from `initialize`.
    pub fn schema<'a>(&'a self, context: &'a Context<'_>) -> Option<Json<'a>> {
        if let Some(schema) = context.args.value("--json-schema").and_then(Json::parse) {
            return Some(schema);
        }
        let schema = self.initialize()?.get("jsonSchema")?;
        (!schema.is_null()).then_some(schema)
    }
}

/// The full name of a model that the host may have given by its alias.
pub fn resolve_model(name: &str) -> String {
    if name.starts_with("claude-") {
        return name.into();
    }
    listed_model(name).unwrap_or(name.into())
}

fn listed_model(alias: &str) -> Option<String> {
    let models = standard_models();
    let model = models.iter().find(|model| model["value"] == alias)?;
    model["resolvedModel"].as_str().map(String::from)
}
