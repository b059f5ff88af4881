//! What a call's folders and plugins add to the CLI: commands, skills, agents and output styles.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use crate::protocol::args::McpServer;

#[derive(Default)]
pub struct Extensions {
    /// The user's and the project's skills, then their commands, then what the plugins have.
    pub commands: Vec<Command>,
    /// The definitions by name, in the form of `--agents`.
    pub agents: Map<String, Value>,
    pub output_styles: Vec<String>,
    pub plugins: Vec<Plugin>,
    /// As `init` has them.
    pub plugin_errors: Vec<Value>,
}

pub struct Plugin {
    pub name: String,
    pub folder: PathBuf,
    pub version: Option<String>,
    /// In the form of the `hooks` of a settings file.
    pub hooks: Value,
    pub servers: Vec<McpServer>,
}

/// A slash command or a skill.
pub struct Command {
    /// What its file or folder makes of it, such as `git:commit`.
    pub name: String,
    pub kind: Kind,
    pub owner: Owner,
    pub description: String,
    /// The fields at the top of its file.
    pub header: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Skill,
    Command,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Owner {
    User,
    Project,
    /// The plugin with this name.
    Plugin(String),
}

impl Extensions {
    /// The CLI's own commands with those that the user can type besides, each made by `entry`.
    pub fn among_commands(
        &self,
        builtin: Vec<Value>,
        entry: impl Fn(&Command) -> Option<Value>,
    ) -> Vec<Value> {
        let entries = |is_of_plugin: bool| {
            let typed = self
                .commands
                .iter()
                .filter(|command| command.header["user-invocable"] != false);
            typed
                .filter(move |command| command.is_of_plugin() == is_of_plugin)
                .filter_map(&entry)
        };
        // The CLI has one of its own before those of the plugins.
        let mut builtin = builtin.into_iter();
        let first = builtin.next();
        entries(false)
            .chain(first)
            .chain(entries(true))
            .chain(builtin)
            .collect()
    }

    /// The skills and commands that the model can call.
    pub fn for_model(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter().filter(|command| {
            let is_described = !command.is_of_plugin() || command.header["description"].is_string();
            is_described && command.header["disable-model-invocation"] != true
        })
    }

    /// The `plugins` of `init`, without the CLI's own.
    pub fn described_plugins(&self) -> impl Iterator<Item = Value> {
        self.plugins.iter().map(|plugin| {
            let mut entry = json!({"name": plugin.name, "path": plugin.folder.to_string_lossy(), "source": plugin.id()});
            if let Some(version) = &plugin.version {
                entry["version"] = version.as_str().into();
            }
            entry
        })
    }
}

impl Plugin {
    pub fn id(&self) -> String {
        format!("{}@inline", self.name)
    }
}

impl Command {
    pub fn is_of_plugin(&self) -> bool {
        matches!(self.owner, Owner::Plugin(_))
    }

    /// The word for where it comes from.
    pub fn source(&self) -> &'static str {
        match self.owner {
            Owner::User => "user",
            Owner::Project => "project",
            Owner::Plugin(_) => "plugin",
        }
    }

    /// Its entry in the answer to `reload_skills`.
    pub fn described(&self) -> Value {
        let hint = self.header["argument-hint"].as_str().unwrap_or_default();
        let mut entry = json!({"name": self.name, "argumentHint": hint});
        if let Owner::Plugin(plugin) = &self.owner {
            entry["description"] = format!("({plugin}) {}", self.description).into();
            return entry;
        }
        entry["description"] = format!("{} ({})", self.description, self.source()).into();
        entry["source"] = self.source().into();
        if let Some(shown) = self.header["name"].as_str()
            && self.kind == Kind::Skill
            && shown != self.name
        {
            entry["name"] = shown.into();
            entry["aliases"] = json!([self.name]);
        }
        entry
    }

    /// Its entry in the answer to `initialize`.
    pub fn described_for_menu(&self) -> Value {
        let mut entry = self.described();
        if !self.is_of_plugin() {
            entry["descriptionEnding"] = format!(" ({})", self.source()).into();
        }
        entry
    }
}
