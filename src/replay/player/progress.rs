//! The reports on a turn's progress that the live host expects, and the tape lacks.

use serde_json::value::RawValue;

use super::{Action, Actions, Playback};
use crate::protocol::messages::{Event, PromptState, SessionState, System, user_message};
use crate::protocol::slash_command::markup;
use crate::replay::front::Conversation;
use crate::replay::store::tape::StepKind;

pub(super) struct Progress<'a> {
    playback: Playback<'a>,
    /// Whether `session_state_changed` events are made.
    adds_states: bool,
    /// The prompt's `message`, until it has been echoed.
    owed_echo: Option<&'a RawValue>,
}

impl<'a> Progress<'a> {
    pub fn new(playback: Playback<'a>) -> Self {
        let Playback {
            run,
            turn,
            prompt,
            strategy,
            ..
        } = playback;
        let tape_echoes = strategy.plays_recorded_echoes() && turn.has_echo;
        Progress {
            playback,
            adds_states: run.runs_turns() && strategy.adds_states() && !run.has_states,
            owed_echo: if tape_echoes {
                None
            } else {
                prompt.echo.as_deref()
            },
        }
    }

    pub fn turn_started(&self, conversation: &mut Conversation) -> Actions<'static> {
        let prompt = self.playback.prompt;
        let mut actions = Actions::new();
        if !prompt.is_queued {
            actions = self.session(conversation, SessionState::Running);
            actions.extend(self.prompts(conversation, PromptState::Queued));
        }
        // The echo of a merged prompt has only the last id, so each earlier id gets its own.
        for part in prompt.merged.iter().filter(|part| part.uuid.is_some()) {
            if let Some(message) = &part.echo {
                let line = part.echo_line(message, conversation);
                actions.push(Action::Event(StepKind::Echo, line.into()));
            }
        }
        actions.extend(self.prompts(conversation, PromptState::Started));
        actions
    }

    pub fn host_asked<'s>(&self, conversation: &mut Conversation) -> Actions<'s> {
        self.session(conversation, SessionState::RequiresAction)
    }

    pub fn host_replied<'s>(&self, conversation: &mut Conversation) -> Actions<'s> {
        self.session(conversation, SessionState::Running)
    }

    pub fn turn_ended(&self, conversation: &mut Conversation) -> Actions<'static> {
        let mut actions = self.prompts(conversation, PromptState::Completed);
        actions.extend(self.session(conversation, SessionState::Idle));
        actions
    }

    pub fn stay_running(&mut self) {
        self.adds_states = false;
    }

    /// An SDK that has seen one state waits for `idle`, so it is made if the tape is cut short.
    pub fn recorded_states_will_not_come(&mut self) {
        self.adds_states |= self.playback.run.has_states;
    }

    /// The prompt as `--replay-user-messages` shows it, once.
    pub fn echo<'s>(&mut self, conversation: &mut Conversation) -> Option<Action<'s>> {
        let as_sent = self.owed_echo.take()?;
        let command = self.playback.prompt.command();
        let as_command = command.map(|it| user_message(&markup(it.kind.name(), &it.args)));
        let message = as_command.as_deref().unwrap_or(as_sent);
        let line = self.playback.prompt.echo_line(message, conversation);
        Some(Action::Event(StepKind::Echo, line.into()))
    }

    fn session<'s>(&self, conversation: &mut Conversation, state: SessionState) -> Actions<'s> {
        let mut actions = Actions::new();
        if self.adds_states && self.playback.context.wants_states() {
            let line = conversation.line(&Event::System(System::SessionStateChanged {
                state,
                sdk_host_only: true,
            }));
            actions.push(Action::Event(StepKind::State, line.into()));
        }
        actions
    }

    fn prompts(&self, conversation: &mut Conversation, state: PromptState) -> Actions<'static> {
        let mut actions = Actions::new();
        for uuid in self
            .playback
            .added_prompt_ids()
            .iter()
            .flat_map(|ids| &ids.all)
        {
            let line = conversation.lifecycle(uuid, state);
            actions.push(Action::Event(StepKind::Lifecycle, line.into()));
        }
        actions
    }
}
