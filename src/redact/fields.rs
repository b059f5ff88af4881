//! What a string's place in a JSON document says about it.

use super::account;
use super::tokens::DATA;
use super::words::{is_listed, is_wordy};
use crate::util::uuid::is_uuid;

/// The lists in which the CLI describes what is installed, the user's own additions included.
const CATALOGUES: &[&str] = &[
    "commands",
    "slash_commands",
    "agents",
    "skills",
    "plugins",
    "models",
    "unavailable_models",
    "output_styles",
];

/// Parts of the keys that hold prose there, such as `menuDescription` and `argumentHint`.
const PROSE: &[&str] = &["description", "hint", "whentouse", "when_to_use"];

/// The keys whose values hosts act on.
pub(super) const PROTOCOL_KEYS: &str = "type subtype role id uuid session_id request_id tool_use_id \
    parent_tool_use_id callback_id model name tool_name tools status state behavior error mode \
    permissionMode apiKeySource stop_reason terminal_reason service_tier hook_event_name";

/// Whose keys a part of a document has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// The CLI's, in a control message or a system event.
    Control,
    /// The CLI's, in the events of a turn.
    Turn,
    /// A command's argument, which may configure servers.
    Argument,
    /// The user's, the model's or a tool's. A key may mean anything there.
    Data,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    owner: Owner,
    section: Section,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Other,
    Catalogue,
    Account,
    Servers,
    /// A server's `headers` or `env`, where any value may be a credential.
    Credentials,
}

/// What is done with a string.
pub(super) enum Treatment {
    Keep,
    /// Its secrets and folders are taken out.
    Search,
    /// All of it is taken for a credential.
    Credential,
    Description,
    Account(&'static str),
}

impl Place {
    pub fn root(owner: Owner) -> Place {
        Place {
            owner,
            section: Section::Other,
        }
    }

    /// The place of the object or list that has this key.
    pub fn inside(self, key: &str, is_list: bool) -> Place {
        let is_control = self.owner == Owner::Control;
        // A schema may have a property named `env` or `headers`, which holds no credential.
        let is_schema = matches!(key, "jsonSchema" | "inputSchema");
        if self.owner == Owner::Data || is_schema || DATA.contains(&key) {
            return Place::root(Owner::Data);
        }
        let section = match key {
            "message" | "event" => return Place::root(Owner::Turn),
            "headers" | "env" | "variables" if is_control || self.section == Section::Servers => {
                Section::Credentials
            }
            "mcpServers" if self.owner == Owner::Argument => Section::Servers,
            "account" | "oauthAccount" if is_control => Section::Account,
            // A host's own `agents` are an object. The CLI's catalogues are lists.
            _ if is_control && is_list && CATALOGUES.contains(&key) => Section::Catalogue,
            _ => self.section,
        };
        Place { section, ..self }
    }

    /// The place of an object that says whether it is `loggedIn`.
    pub fn of_login(self) -> Place {
        Place {
            section: Section::Account,
            ..self
        }
    }

    /// What is done with the string `text` that has this key.
    pub fn treatment(self, key: &str, text: &str) -> Treatment {
        match self.section {
            Section::Credentials => return Treatment::Credential,
            Section::Catalogue if PROSE.iter().any(|part| key.to_lowercase().contains(part)) => {
                return Treatment::Description;
            }
            Section::Account => {
                if let Some(placeholder) = account::placeholder_for(key) {
                    return Treatment::Account(placeholder);
                }
            }
            _ => {}
        }
        let is_protocol = self.owner != Owner::Data && is_listed(PROTOCOL_KEYS, key);
        if is_protocol && is_protocol_value(text) {
            Treatment::Keep
        } else {
            Treatment::Search
        }
    }
}

/// Whether a key is a name. A map may also have tokens or paths as its keys.
pub(super) fn is_identifier(text: &str) -> bool {
    let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let is_lower_case = text
        .bytes()
        .all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    (is_lower_case && text.len() < 16) || (text.bytes().all(is_name) && is_wordy(text))
}

fn is_protocol_value(text: &str) -> bool {
    const STARTS: [&str; 5] = ["msg_", "toolu_", "req_", "claude-", "mcp__"];
    let is_id = STARTS.iter().any(|start| text.starts_with(start)) && !text.contains(' ');
    is_id || is_uuid(text) || is_identifier(text)
}
