//! How the real CLI presents itself to an MCP server: its roots, and a stdio server's variables.

#![allow(
    deprecated,
    reason = "MCP has deprecated roots, and the CLI still offers them"
)]

use std::path::{Path, PathBuf};
use std::process::Command;

use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ListRootsResult, Root};
use rmcp::service::RequestContext;
use rmcp::{ClientHandler, ErrorData, RoleClient};

use crate::protocol::environment::OAUTH_TOKEN;
use crate::util::links::without_links;

/// The CLI, as its MCP servers see it.
#[derive(Clone)]
pub struct Identity {
    pub version: String,
    pub session_id: String,
    pub cwd: PathBuf,
    /// The values of `--add-dir`.
    pub more_folders: Vec<String>,
}

impl Identity {
    /// Gives a stdio server the variables that the CLI adds to its own, and no subscription token.
    pub fn set_variables(&self, server: &mut Command) {
        server
            .env_remove(OAUTH_TOKEN)
            .env("CLAUDECODE", "1")
            .env("CLAUDE_PROJECT_DIR", &self.cwd)
            .env("CLAUDE_CODE_SESSION_ID", &self.session_id);
        if std::env::var_os("CLAUDE_CODE_ENTRYPOINT").is_none() {
            server.env("CLAUDE_CODE_ENTRYPOINT", "sdk-cli");
        }
    }
}

impl ClientHandler for Identity {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = ClientCapabilities::default();
        capabilities.roots.get_or_insert_default().list_changed = Some(true);
        ClientConfig::new(
            capabilities,
            Implementation::new("claude-code", &self.version),
        )
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        let mut roots = Vec::from_iter(root(&self.cwd));
        roots.extend(
            self.more_folders
                .iter()
                .filter_map(|folder| root(&self.cwd.join(folder))),
        );
        Ok(ListRootsResult::new(roots))
    }
}

fn root(folder: &Path) -> Option<Root> {
    url::Url::from_file_path(without_links(folder).ok()?)
        .ok()
        .map(Root::new)
}
