//! Why a case does not apply to a host.

use std::fmt;

use semver::Version;
use serde::{Deserialize, Serialize};

use super::Need;

/// The reason for a skip.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The case has no meaning on this system, for this reason.
    System(String),
    /// All of the case's needs that the host does not meet.
    Needs(Vec<Need>),
    /// Only a call with this flag leads to the stream, and the host does not pass it.
    Flag(String),
    /// The stream has a call of this tool, which the host's arguments rule out.
    Tool(String),
    /// Only a hook leads to the stream, and the host loads no settings and passes no hooks.
    NoHooks,
    /// The stream is of this release, on which the host does not run.
    Release(Version),
    /// With the host's output format and calls, the case's faults change nothing.
    FaultHidden,
    /// The host hands its prompt over in a file, which the suite does not see.
    PromptInFile,
    /// The host turns the prompt down, or gives it another meaning, before it calls the CLI.
    PromptNotTaken,
    /// A black box shows only a part of a long answer.
    Shortened,
    /// The host was still pausing between its retries after minutes.
    BackingOff,
    /// The run was stopped.
    Interrupted,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Skip::System(reason) => f.write_str(reason),
            Skip::Needs(needs) => {
                let needs: Vec<_> = needs.iter().map(Need::to_string).collect();
                write!(f, "needs {}", needs.join(", and "))
            }
            Skip::Flag(flag) => write!(f, "needs a host that passes {flag}"),
            Skip::Tool(tool) => write!(f, "the host's arguments rule out the tool {tool}"),
            Skip::NoHooks => f.write_str("the host loads no settings and passes no hooks"),
            Skip::Release(release) => write!(f, "the host does not run on release {release}"),
            Skip::FaultHidden => f.write_str("the fault changes nothing for this host's calls"),
            Skip::PromptInFile => f.write_str("the host hands its prompt over in a file"),
            Skip::PromptNotTaken => f.write_str("the host does not take such a prompt"),
            Skip::Shortened => f.write_str("the host shortens the answer that it shows"),
            Skip::BackingOff => f.write_str("the host was still backing off after minutes"),
            Skip::Interrupted => f.write_str("the run was interrupted"),
        }
    }
}
