//! The conformance suite: runs a host against cases, and judges what it said and did.

mod attempt;
mod case;
mod check;
mod features;
pub mod fuzz;
mod host;
mod invocation;
mod judge;
mod known;
mod pace;
mod pause;
mod reach;
mod reference;
pub mod releases;
pub mod report;
mod selection;
pub mod shard;
mod skip;
mod suite;
mod survivors;
mod trace;
mod trial;
mod values;
mod warm_up;
mod watch;

pub use case::{Case, Conduct, Evidence, Expect, Level};
pub use check::Check;
pub use features::{Feature, FeatureError, Features, Need};
pub use host::{Host, Mode};
pub use invocation::Invocation;
pub use known::KnownFailing;
pub use reference::serve_reference;
pub use selection::select;
pub use skip::Skip;
pub use suite::Suite;
