//! The gate for a turn that is played from a tape, whose tools do not run.

mod builtin;
mod calls;
mod recording;

use serde_json::Value;

use super::gate::Gate;
use super::scope::Scope;
use super::turn::Opening;
use crate::replay::flow::Flow;
use crate::replay::store::tape::StepKind;
use crate::replay::store::{RunMeta, TurnMeta};

/// What to print in the place of an event of the tape.
#[derive(Debug, PartialEq, Eq)]
pub enum Passed {
    Unchanged,
    Changed(String),
    Nothing,
}

/// One turn of a tape on its way through the gate.
pub trait ReplayedTurn {
    /// Sees what the prompt's hooks said.
    fn open(&self, _gate: &Gate, _opening: &Opening, _turn: &TurnMeta) -> Flow {
        Ok(())
    }

    /// Sees a tool's result before the tool's change is made, and before [`pass`](Self::pass) does.
    fn before_change(
        &mut self,
        _scope: &mut Scope<'_>,
        _gate: &mut Gate,
        _kind: StepKind,
        _line: &str,
    ) -> Flow {
        Ok(())
    }

    /// Sees an event before it is printed.
    fn pass(
        &mut self,
        scope: &mut Scope<'_>,
        gate: &mut Gate,
        kind: StepKind,
        line: &str,
    ) -> Flow<Passed>;

    /// Sees the end of a turn that was recorded as text or json, and so has no events.
    fn close(&mut self, _scope: &mut Scope<'_>, _gate: &Gate, _printed: &str) -> Flow {
        Ok(())
    }

    /// Whether the tape's request in `line` was kept from the host.
    fn has_withheld(&self, _line: &str) -> bool {
        false
    }
}

pub fn for_run(run: &RunMeta) -> Box<dyn ReplayedTurn> {
    if run.strategy.serves_any_call() {
        return Box::new(builtin::Builtin::default());
    }
    Box::new(recording::Recording::new(run))
}

/// Whether a result is of a turn that the model ended, so that the `Stop` hooks were asked.
fn has_completed(result: &Value) -> bool {
    let reason = result["terminal_reason"].as_str();
    result["is_error"] == false
        && result["num_turns"] != 0
        && matches!(reason, None | Some("completed" | "stop_hook_prevented"))
}
