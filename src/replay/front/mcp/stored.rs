//! The servers that `claude mcp add` keeps in the CLI's files.

use std::borrow::Cow;

use super::Origin;
use crate::decode::{Json, entries, items};
use crate::protocol::args::McpServer;

/// Where a server is kept. A later scope hides an earlier one's server of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumIter, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// At the top of the CLI's config file.
    User,
    /// In `.mcp.json`.
    Project,
    /// In the config file's entry for the project.
    Local,
}

/// Whether `mcp list` may connect to a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Approval {
    Approved,
    /// It is the user's stdio server, and the folder in which it would start is not trusted.
    FolderNotTrusted,
    /// It is the project's, and the user has not decided. A turn does not ask, and loads it.
    Pending,
    /// It is the project's, and the user has said no.
    Rejected,
    /// The user has switched it off for this project.
    Disabled,
}

#[derive(Debug, Clone)]
pub struct StoredServer {
    pub name: String,
    pub scope: Scope,
    /// Its entry as JSON text, because the CLI shows variables and headers in their written order.
    pub config: String,
    pub approval: Approval,
}

impl Scope {
    pub fn origin(self) -> Origin {
        match self {
            Scope::User => Origin::User,
            Scope::Project => Origin::Project,
            Scope::Local => Origin::Local,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Scope::User => "User config (available in all your projects)",
            Scope::Project => "Project config (shared via .mcp.json)",
            Scope::Local => "Local config (private to you in this project)",
        }
    }
}

impl StoredServer {
    pub fn field(&self, path: &str) -> Option<Json<'_>> {
        Json::parse(&self.config)?.at(path)
    }

    pub fn text(&self, path: &str) -> Option<Cow<'_, str>> {
        self.field(path)?.text()
    }

    pub fn transport(&self) -> Cow<'_, str> {
        self.text("type").unwrap_or("stdio".into())
    }

    pub fn is_stdio(&self) -> bool {
        self.transport() == "stdio"
    }

    pub fn arguments(&self) -> Vec<Cow<'_, str>> {
        items(self.field("args")).filter_map(Json::text).collect()
    }

    /// The members of `env` or `headers`.
    pub fn pairs(&self, key: &str) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
        let members = entries(self.field(key));
        Vec::from_iter(members.filter_map(|(name, value)| Some((name, value.text()?))))
    }

    /// Its command line or its URL.
    pub fn endpoint(&self) -> String {
        if !self.is_stdio() {
            return self.text("url").unwrap_or_default().into();
        }
        let mut words = self.arguments();
        words.insert(0, self.text("command").unwrap_or_default());
        words.join(" ")
    }

    pub fn for_a_call(&self) -> McpServer {
        McpServer {
            name: self.name.clone(),
            config: self.config.parse().unwrap_or_default(),
        }
    }
}

/// One server for each name: that of the last scope, in the place of the first.
pub fn in_effect(servers: &[StoredServer]) -> Vec<&StoredServer> {
    let mut chosen: Vec<&StoredServer> = Vec::new();
    for server in servers
        .iter()
        .filter(|it| it.approval != Approval::Rejected)
    {
        match chosen.iter_mut().find(|known| known.name == server.name) {
            Some(known) => *known = server,
            None => chosen.push(server),
        }
    }
    chosen
}
