//! The run that answers the call, as far as that matters outside its turns.

use super::connection::Connection;
use crate::replay::store::RunMeta;
use crate::replay::store::script::ScriptMeta;

#[derive(Default)]
pub(super) struct Source {
    /// The run's number in the state folder.
    pub number: u32,
    pub is_recording: bool,
    pub has_effects: bool,
    pub calls_tools: bool,
    pub script: Option<ScriptMeta>,
}

impl Connection<'_> {
    /// Makes `run` the one that answers. Before the first prompt it may be only a guess.
    pub fn take_source(&mut self, run: &RunMeta) {
        self.source = Source {
            number: run.number,
            is_recording: !run.strategy.serves_any_call(),
            has_effects: run.has_effects,
            calls_tools: run.calls_tools,
            script: run.script.clone(),
        };
        let usual_model = match &run.script {
            None => None,
            Some(_) if self.conversation.auth.is_subscription() => Some("sonnet"),
            Some(_) => run.model.as_deref(),
        };
        self.conversation.settings.set_usual_model(usual_model);
        self.conversation.answers.replace(run.answers.clone());
    }
}
