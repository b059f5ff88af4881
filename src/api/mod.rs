//! The stand-in for the Messages API: a loopback server that answers from a [`Script`].

mod mcp;
mod message;
mod script;
mod server;

pub use mcp::{MCP_TOKEN, McpTools, mcp_config, mcp_server};
pub use script::{Login, Reply, Script, ToolUse};
pub use server::{Served, StandIn};
