//! The conformance suite: runs a host against cases, and judges what it said and did.

mod case;
mod check;
mod features;
pub mod fuzz;
mod host;
mod judge;
mod known;
mod pause;
mod reference;
pub mod report;
mod selection;
pub mod shard;
mod skip;
mod suite;
mod trial;

pub use case::{Case, Conduct, Evidence, Expect, Level};
pub use check::Check;
pub use features::{Feature, FeatureError, Features, Need};
pub use host::{Host, Mode};
pub use known::KnownFailing;
pub use reference::serve_reference;
pub use selection::select;
pub use skip::Skip;
pub use suite::Suite;
