//! The two ways to play a tape: for the call that was recorded, or for any call.

use serde_json::{Map, Value};

use crate::decode::Json;
use crate::replay::context::Context;
use crate::replay::front::{Conversation, init};
use crate::replay::store::RunMeta;
use crate::replay::store::StrategyKind;

/// How much of a recorded turn is fitted to the live call, and how much the host must repeat.
pub trait Strategy {
    /// The `init` event as this call gets it, if that differs from the recorded one.
    fn fit_init(
        &self,
        context: &Context<'_>,
        conversation: &Conversation,
        init: &str,
    ) -> Option<String>;

    /// Whether events name the model that the host chose, in place of the recorded one.
    fn follows_model(&self, context: &Context<'_>) -> bool;

    /// Whether an earlier turn may have had the same ids as this one.
    fn may_repeat_ids(&self, is_repeat: bool) -> bool;

    /// Whether the recorded echoes of the host's messages are played. If not, new ones are made.
    fn plays_recorded_echoes(&self) -> bool;

    /// Whether the session's states are added where the tape has none.
    fn adds_states(&self) -> bool;

    /// Whether this recorded request goes to the live host.
    fn sends_request(&self, context: &Context<'_>, request: &str) -> bool;

    /// Whether this recorded event goes to the live host.
    fn sends_event(&self, context: &Context<'_>, event: &str) -> bool;

    /// Takes out of a host's reply what may differ from the recorded one.
    fn reduce_reply(&self, reply: &mut Map<String, Value>);

    /// Whether the host must send the prompts and replies that the recorded host sent.
    fn holds_host_to_recording(&self) -> bool;
}

/// The strategy that a run's cassette asks for.
pub fn strategy_for(run: &RunMeta) -> &'static dyn Strategy {
    match run.strategy {
        StrategyKind::AsRecorded => &AsRecorded,
        StrategyKind::ForAnyCall | StrategyKind::Scripted => &ForAnyCall,
    }
}

/// A user's recording. The matcher has found that the live call is the recorded one.
pub struct AsRecorded;

impl Strategy for AsRecorded {
    fn fit_init(
        &self,
        context: &Context<'_>,
        conversation: &Conversation,
        recorded: &str,
    ) -> Option<String> {
        let has_live_servers = context.options().live_mcp;
        has_live_servers.then(|| init::with_live_servers(context, conversation, recorded))
    }

    fn follows_model(&self, context: &Context<'_>) -> bool {
        context.options().ignores("model")
    }

    fn may_repeat_ids(&self, is_repeat: bool) -> bool {
        is_repeat
    }

    fn plays_recorded_echoes(&self) -> bool {
        true
    }

    fn adds_states(&self) -> bool {
        false
    }

    fn sends_request(&self, _: &Context<'_>, _: &str) -> bool {
        true
    }

    fn sends_event(&self, _: &Context<'_>, _: &str) -> bool {
        true
    }

    fn reduce_reply(&self, _: &mut Map<String, Value>) {}

    fn holds_host_to_recording(&self) -> bool {
        true
    }
}

/// A built-in, or another cassette with `any_call`. It was recorded for some other host.
struct ForAnyCall;

impl Strategy for ForAnyCall {
    fn fit_init(
        &self,
        context: &Context<'_>,
        conversation: &Conversation,
        recorded: &str,
    ) -> Option<String> {
        let with_servers = init::with_live_servers(context, conversation, recorded);
        Some(init::with_live_options(
            context,
            conversation,
            &with_servers,
        ))
    }

    fn follows_model(&self, _: &Context<'_>) -> bool {
        true
    }

    fn may_repeat_ids(&self, _: bool) -> bool {
        true
    }

    fn plays_recorded_echoes(&self) -> bool {
        false
    }

    fn adds_states(&self) -> bool {
        true
    }

    /// Only a question of permission makes sense to another host, and only to one that takes them.
    fn sends_request(&self, context: &Context<'_>, request: &str) -> bool {
        let subtype = Json::parse(request).and_then(|line| line.text_at("request.subtype"));
        context.args.value("--permission-prompt-tool") == Some("stdio")
            && subtype.as_deref() == Some("can_use_tool")
    }

    /// Of the hooks, only those of `SessionStart` report to a host that has not asked for it.
    fn sends_event(&self, context: &Context<'_>, event: &str) -> bool {
        if !event.contains("hook_event") || context.args.has("--include-hook-events") {
            return true;
        }
        let hook_event = Json::parse(event).and_then(|event| event.text_at("hook_event"));
        hook_event.is_none_or(|name| name == "SessionStart")
    }

    /// Only the decision must be the same.
    fn reduce_reply(&self, reply: &mut Map<String, Value>) {
        reply.retain(|key, _| key == "behavior");
    }

    fn holds_host_to_recording(&self) -> bool {
        false
    }
}
