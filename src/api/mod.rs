//! The stand-in for the Messages API: a loopback server that answers from a [`Script`].

mod mcp;
mod message;
mod script;
mod server;

pub use mcp::{McpTools, mcp_config, mcp_server};
pub(crate) use message::delta_pieces;
pub use script::{Login, Reply, Script, ToolUse};
pub use server::StandIn;
