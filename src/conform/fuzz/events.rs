//! Edits the events of a script, to add what the fake's agent loop does not do by itself.

use anyhow::{Context, Result};

use crate::cassette::Stream;
use crate::decode::Json;
use crate::inspect;
use crate::util::splice::{Splice, quote};
use crate::util::uuid::new_uuid;

/// The lines of one turn's stdout, each without its LF.
pub(super) struct Events(pub Vec<String>);

fn text_at(line: &str, path: &str) -> Option<String> {
    Some(Json::parse(line)?.text_at(path)?.into())
}

fn has(line: &str, path: &str, value: &str) -> bool {
    text_at(line, path).is_some_and(|text| text == value)
}

fn is_tool_result(line: &str) -> bool {
    let first_block = || Json::parse(line)?.at("message.content")?.items().next();
    first_block().is_some_and(|block| block.get("tool_use_id").is_some())
}

impl Events {
    pub fn count(&self, kind: &str) -> usize {
        self.0.iter().filter(|line| has(line, "type", kind)).count()
    }

    fn position(&self, path: &str, value: &str) -> Result<usize> {
        let found = self.0.iter().position(|line| has(line, path, value));
        found.with_context(|| format!("the stream has no event whose {path} is {value}"))
    }

    /// Puts a recorded compaction after this many messages of the main thread.
    pub fn add_compaction(&mut self, messages_before: usize) -> Result<()> {
        let recorded = Events::recorded("compact/auto")?;
        let start = recorded.position("status", "compacting")?;
        // The summary follows the boundary, as a `user` line.
        let end = recorded.position("subtype", "compact_boundary")? + 1;
        let place = self.message_starts().get(messages_before).copied();
        let mut place = place.context("the stream has fewer messages than its script")?;
        // The CLI compacts before it makes a request, and so before that request's retries.
        while has(&self.0[place - 1], "subtype", "api_retry") {
            place -= 1;
        }
        self.insert(place, &recorded.0[start..=end]);
        Ok(())
    }

    /// Puts the recorded events of a SessionStart hook before `init`.
    pub fn add_session_hook(&mut self) -> Result<()> {
        let recorded = Events::recorded("hook/session-start")?;
        self.insert(0, &recorded.0[..recorded.position("subtype", "init")?]);
        Ok(())
    }

    /// Puts a recorded summary of the turn before the result.
    pub fn add_turn_summary(&mut self) -> Result<()> {
        let recorded = Events::recorded("session/summary")?;
        let summary = recorded.position("subtype", "post_turn_summary")?;
        self.insert(
            self.position("type", "result")?,
            &recorded.0[summary..=summary],
        );
        Ok(())
    }

    /// Reverses each run of tool results, as when the last of several calls ends first.
    pub fn reverse_parallel_results(&mut self) {
        let are_siblings = |a: &String, b: &String| {
            let same_thread = text_at(a, "parent_tool_use_id") == text_at(b, "parent_tool_use_id");
            is_tool_result(a) && is_tool_result(b) && same_thread
        };
        for run in self.0.chunk_by_mut(are_siblings) {
            run.reverse();
        }
    }

    /// Lets the subagent of this call work beside the main thread and end after the first result, as
    /// in the built-in `tools/background`. The fake runs it after the answer, and holds that result.
    pub fn interleave_background(&mut self, call_id: &str) -> Result<()> {
        let of_call = |line: &String, subtype| {
            has(line, "subtype", subtype) && has(line, "tool_use_id", call_id)
        };
        let find = |subtype| self.0.iter().position(|line| of_call(line, subtype));
        let started = find("task_started").context("the subagent did not start")?;
        // A `task_updated` comes right before the notification.
        let ended = find("task_notification").context("the subagent did not end")? - 1;
        let result = self.0.remove(self.position("type", "result")?);
        self.0.insert(ended, result);

        // The call's own result follows `task_started`, and the main thread ends with its message.
        let start = started + 2;
        let main_length = self.0[start..ended]
            .iter()
            .rposition(|line| has(line, "event.type", "message_stop"))
            .map_or(0, |last| last + 1);
        let mut main: Vec<_> = self.0.drain(start..ended).collect();
        let mut subagent = main.split_off(main_length).into_iter();
        let mut mixed = Vec::new();
        for line in main {
            mixed.push(line);
            mixed.extend(subagent.next());
        }
        mixed.extend(subagent);
        self.0.splice(start..start, mixed);
        Ok(())
    }

    fn recorded(builtin: &str) -> Result<Events> {
        let cassette = inspect::load(builtin)?;
        let lines = cassette.runs[0].lines(Stream::Stdout);
        Ok(Events(lines.map(|line| line.trim_end().into()).collect()))
    }

    /// Inserts lines of another session, as lines of this one.
    fn insert(&mut self, place: usize, recorded: &[String]) {
        let session_id = self.0.iter().find_map(|line| text_at(line, "session_id"));
        let adopt = |line: &String| {
            Splice::new(line)
                .set(
                    "session_id",
                    &quote(session_id.as_deref().unwrap_or_default()),
                )
                .set("uuid", &quote(&new_uuid()))
                .finish()
        };
        self.0.splice(place..place, recorded.iter().map(adopt));
    }

    /// The position of the first line of each message of the main thread.
    fn message_starts(&self) -> Vec<usize> {
        let mut starts = Vec::new();
        let mut last_id = None;
        for (position, line) in self.0.iter().enumerate() {
            let id = text_at(line, "event.message.id").or_else(|| text_at(line, "message.id"));
            let is_main = text_at(line, "parent_tool_use_id").is_none();
            if is_main && id.is_some() && id != last_id {
                starts.push(position);
                last_id = id;
            }
        }
        starts
    }
}
