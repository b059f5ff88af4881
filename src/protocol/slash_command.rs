//! The slash commands that the CLI carries out by itself, of which the fake knows four.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::decode::Json;

/// A prompt such as `/compact keep the plan`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlashCommand {
    /// What it does.
    pub kind: CommandKind,
    /// The name as the host wrote it, which may be an alias.
    pub typed: String,
    /// The text after the name.
    pub args: String,
}

/// Each has the name by which the CLI reports it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum CommandKind {
    /// Starts a new session.
    Clear,
    /// Replaces the conversation with a summary.
    Compact,
    /// Shows how full the context is.
    Context,
    /// Shows what the session has cost.
    Usage,
}

impl CommandKind {
    /// The command that has this name or alias.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "clear" | "new" | "reset" => Some(CommandKind::Clear),
            "compact" => Some(CommandKind::Compact),
            "context" => Some(CommandKind::Context),
            "cost" | "stats" | "usage" => Some(CommandKind::Usage),
            _ => None,
        }
    }

    /// The name by which the CLI reports it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl SlashCommand {
    /// `None` for any other text. White space before the slash makes it a message for the model.
    pub fn parse(text: &str) -> Option<Self> {
        let (typed, args) = name_and_args(text.strip_prefix('/')?);
        Some(SlashCommand {
            kind: CommandKind::named(typed)?,
            typed: typed.into(),
            args: args.into(),
        })
    }
}

/// The last text in a `user` line, if it starts with a slash. No other is decoded, as it may be huge.
pub fn slash_text(line: Json<'_>) -> Option<Cow<'_, str>> {
    let content = line.at("message.content")?;
    let last = match content.items().last() {
        Some(block) => block.get("text")?,
        None => content,
    };
    let raw = last.raw();
    if !raw.starts_with("\"/") && !raw.starts_with("\"\\/") {
        return None;
    }
    last.text()
}

/// The parts of a command's text after its slash.
pub fn name_and_args(text: &str) -> (&str, &str) {
    let (name, args) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (name, args.trim())
}

/// The text that stands for a command in the conversation.
pub fn markup(name: &str, args: &str) -> String {
    let lines = [
        format!("<command-name>/{name}</command-name>"),
        format!("<command-message>{name}</command-message>"),
        format!("<command-args>{args}</command-args>"),
    ];
    lines.join("\n            ")
}

/// The text that stands for what a command has printed.
pub fn stdout_markup(text: &str) -> String {
    format!("<local-command-stdout>{text}</local-command-stdout>")
}
