//! Does what the CLI does between a prompt and its result, with a script in the model's place.
//!
//! It does no I/O: all that it needs from outside is a [`World`](world::World). Read [`turn`] first, then
//! [`round`], then [`gate`].

mod call;
mod conversation;
mod deferred;
mod ending;
pub mod gate;
pub mod hooks;
pub mod local;
pub mod model;
mod offer;
pub mod permissions;
mod queued;
pub mod replayed;
mod result;
mod round;
mod schema;
mod scope;
mod stop;
mod subagent;
mod tally;
mod tools;
pub mod turn;
pub mod world;

pub use call::McpTool;
pub use scope::Scope;
