//! The measured facts that the fake acts on. `releases/probes.toml` says how each is measured.

/// A behaviour in which releases differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Fact {
    /// It reports retries of a request.
    ApiRetry,
    /// It reports that `/clear` began a new conversation.
    ConversationReset,
    /// It answers the prompts that came during a turn in one further turn.
    MergesQueuedPrompts,
    /// It refuses to run with `CLAUDECODE=1`.
    NestedSessionRefusal,
    /// It reports on a prompt that has a `uuid`.
    PromptLifecycle,
    /// It reports a subscription's limits.
    RateLimitEvent,
    /// It reads the local settings at the git root from a folder below it.
    ReadsSettingsAtGitRoot,
    /// A result's text is all the text blocks of the last message, and not only the last block.
    ResultJoinsTextBlocks,
    /// A result has the model's stop reason.
    ResultStopReason,
    /// It keeps a prompt with `shouldQuery: false` from the model.
    ShouldQuery,
    /// It sends `system/status`.
    StatusEvents,
    /// It stops waiting for a silent stdin.
    StdinWaitEnds,
    /// It prints the rows of its transcript under `--session-mirror`.
    TranscriptMirror,
    /// It answers a control request that it does not know with an error, and not with silence.
    UnknownRequestError,
    /// Tool search can leave a call with no MCP tools.
    ZeroToolsFault,
    /// It reports in an event that a hook blocked the prompt.
    #[strum(serialize = "hook.blocked_prompt_event")]
    BlockedPromptEvent,
    /// Its exit code at the turn cap.
    #[strum(serialize = "max_turns.exit")]
    MaxTurnsExit,
    /// The result at the turn cap is an error.
    #[strum(serialize = "max_turns.is_error")]
    MaxTurnsIsError,
    /// It leaves U+2028 unescaped in the json format.
    #[strum(serialize = "raw_u2028.json")]
    RawSeparatorsInJson,
    /// It leaves U+2028 unescaped in a stream.
    #[strum(serialize = "raw_u2028.stream_json")]
    RawSeparatorsInStream,
    /// Its exit code for an unknown session.
    #[strum(serialize = "session_not_found.exit")]
    SessionNotFoundExit,
    /// It prints a result for an unknown session.
    #[strum(serialize = "session_not_found.result")]
    SessionNotFoundResult,
    /// It writes to stderr for an unknown session.
    #[strum(serialize = "session_not_found.stderr")]
    SessionNotFoundStderr,
}

/// A kind of object whose fields differ between releases. Its fact is `fields.NAME`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
#[strum(serialize_all = "snake_case", prefix = "fields.")]
#[allow(missing_docs, reason = "each is named after its event")]
pub enum Fields {
    Assistant,
    ErrorAssistant,
    ErrorResult,
    Init,
    Initialize,
    ModelUsage,
    NotFoundResult,
    Result,
    StreamEvent,
    Usage,
    User,
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::versions::Table;

    #[test]
    fn every_fact_has_been_measured() {
        let table = Table::embedded(|_| true);
        let names = Fact::iter().map(<&str>::from);
        for name in names.chain(Fields::iter().map(<&str>::from)) {
            assert!(table.facts.contains_key(name), "{name}");
        }
    }
}
