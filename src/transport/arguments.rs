//! Keeps a turn's arguments within the system's limit, which on Windows is 32 KB for all of them.

use std::process::Command;
use std::{fs, io};

use serde_json::Value;
use tempfile::TempDir;

use super::options::without_dialect;
use super::{Config, Options};
use crate::sys;

/// What did not fit among the arguments.
#[derive(Default)]
pub(super) struct Overflow {
    /// It is to go in `initialize`.
    pub json_schema: Option<Value>,
    /// It holds the file of the MCP servers, and must outlive the process.
    pub folder: Option<TempDir>,
}

/// The command with the arguments of `options`. If those are too long, it has neither the servers
/// nor the schema among them.
pub(super) fn command_for(config: &Config, options: &Options) -> io::Result<(Command, Overflow)> {
    let mut overflow = Overflow::default();
    let mut command = config.command();
    if sys::fits_command_line(command.args(options.argv())) {
        return Ok((command, overflow));
    }

    let mut rest = options.clone();
    let mut command = config.command();
    overflow.json_schema = rest.json_schema.take().as_ref().map(without_dialect);
    if !rest.mcp_servers.is_empty() {
        let folder = sys::private_temp_dir()?;
        let path = folder.path().join("mcp.json");
        fs::write(&path, rest.mcp_config())?;
        rest.mcp_servers.clear();
        command.arg(format!("--mcp-config={}", path.display()));
        overflow.folder = Some(folder);
    }
    command.args(rest.argv());
    Ok((command, overflow))
}
