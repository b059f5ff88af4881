//! `--say` and `--structured`: a new answer in a recorded turn.

use std::ops::Range;

use anyhow::anyhow;

use super::{Fake, Flow, new_uuid, timestamp};
use crate::decode::{Json, Outcome, items};
use crate::protocol::delta_pieces;
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::store::meta::{RunMeta, TurnMeta};
use crate::replay::store::tape::StepKind;
use crate::util::splice;
use crate::util::splice::{Splice, remove};

pub(super) struct Answer {
    text: String,
    /// The id of the `StructuredOutput` call, if `text` is its JSON.
    call_id: Option<String>,
    steps: Range<u64>,
    owes_deltas: bool,
    owes_tool_result: bool,
}

impl Fake<'_> {
    /// The schema of the call, from its flag or from `initialize`.
    pub(super) fn schema(&self) -> Option<Json<'_>> {
        self.call
            .value("--json-schema")
            .and_then(Json::parse)
            .or_else(|| {
                self.host
                    .initialize()?
                    .get("jsonSchema")
                    .filter(|schema| !schema.is_null())
            })
    }

    /// The answer to put in the place of this turn's, if there is one.
    pub(super) fn new_answer(&mut self, label: &RunMeta, turn: &TurnMeta) -> Flow<Option<Answer>> {
        let (Some(Outcome::Completed), Some(steps)) = (turn.outcome, turn.answer.clone()) else {
            return Ok(None);
        };
        let play = &self.plan.play;
        let say = self.printer.bender.say().or(play.say.as_ref());
        // A built-in that was recorded with a schema and has no output is there to show that.
        let shows_lack = label.any_call
            && label.options.contains_key("json-schema")
            && turn.structured.is_none();
        let schema = self.schema().filter(|_| !shows_lack);
        let (text, structured) = match (schema, &play.structured) {
            (Some(_), Some(json)) => (
                json.replace(
                    "{answer}",
                    &splice::escape(say.map_or("{answer}", |say| say)),
                ),
                true,
            ),
            (Some(schema), None)
                if label.any_call && !satisfies(turn.structured.as_deref(), schema) =>
            {
                let name = &label.name;
                return Err(anyhow!("this call has a JSON schema that {name} cannot satisfy: give the answer with --structured JSON").into());
            }
            (Some(_), None) => return Ok(None),
            (None, json) => match say.or(json.as_ref().filter(|_| !shows_lack)) {
                Some(text) => (text.clone(), false),
                None => return Ok(None),
            },
        };
        let gives_structured = structured || say.is_none();
        let gives_say = say.is_some()
            && (!structured
                || play
                    .structured
                    .as_ref()
                    .is_some_and(|json| json.contains("{answer}")));
        if gives_structured {
            self.journal.note(JournalEvent::Used(Used::Structured));
        }
        if gives_say && self.printer.bender.say().is_some() {
            self.printer.bender.gave_answer();
        } else if gives_say {
            self.journal.note(JournalEvent::Used(Used::Say));
        }
        let was_structured = turn.structured.is_some();
        let call_id = structured.then(|| format!("toolu_{}", &new_uuid()[..8]));
        Ok(Some(Answer {
            text,
            call_id,
            steps,
            owes_deltas: true,
            owes_tool_result: structured && !was_structured,
        }))
    }
}

/// Goes by the top level of the schema, which is enough to tell whose answer it is.
fn satisfies(output: Option<&str>, schema: Json<'_>) -> bool {
    let Some(output) = output.and_then(Json::parse) else {
        return false;
    };
    let described = |key: &str| {
        schema
            .get("properties")
            .is_none_or(|properties| properties.get(key).is_some())
    };
    items(schema.get("required"))
        .filter_map(Json::text)
        .all(|key| output.get(&key).is_some())
        && output.entries().all(|(key, _)| described(&key))
}

impl Answer {
    /// The events that take the place of this one, if it carries the recorded answer.
    pub fn rewrite(
        &mut self,
        step: StepKind,
        position: u64,
        line: &str,
    ) -> Option<Vec<(StepKind, String)>> {
        if step == StepKind::Result && position >= self.steps.end {
            return Some(self.result(line));
        }
        if !self.steps.contains(&position) {
            return None;
        }
        let mut splice = Splice::new(line);
        let edited = match (step, Json::parse(line)?.text_at("event.type").as_deref()) {
            (StepKind::Assistant, _) => {
                // The recorded call has a recorded result, which names its id.
                if let Some((id, recorded)) = self.call_id.as_mut().zip(
                    splice
                        .find("message.content.0.id")
                        .pop()
                        .and_then(Json::text),
                ) {
                    *id = recorded.into();
                }
                splice
                    .replace("message.content", &format!("[{}]", self.block(true)))
                    .finish()
            }
            (StepKind::Partial, Some("content_block_start"))
                if splice.find("event.content_block.id").is_empty() || self.call_id.is_none() =>
            {
                splice
                    .replace("event.content_block", &self.block(false))
                    .finish()
            }
            (StepKind::Partial, Some("content_block_delta")) => return Some(self.deltas(line)),
            _ => return None,
        };
        Some(vec![(step, edited)])
    }

    fn block(&self, filled: bool) -> String {
        match &self.call_id {
            Some(id) => {
                let input = if filled { &self.text } else { "{}" };
                format!(
                    r#"{{"type":"tool_use","id":{},"name":"StructuredOutput","input":{input}}}"#,
                    quote(id)
                )
            }
            None => format!(
                r#"{{"type":"text","text":{}}}"#,
                quote(if filled { &self.text } else { "" })
            ),
        }
    }

    /// The first recorded delta becomes all the new ones, and the others go.
    fn deltas(&mut self, line: &str) -> Vec<(StepKind, String)> {
        if !std::mem::take(&mut self.owes_deltas) {
            return Vec::new();
        }
        let (kind, key) = if self.call_id.is_some() {
            ("input_json_delta", "partial_json")
        } else {
            ("text_delta", "text")
        };
        let delta = |piece: String| {
            let delta = format!(r#"{{"type":"{kind}","{key}":{}}}"#, quote(&piece));
            (
                StepKind::Partial,
                Splice::new(line)
                    .replace("event.delta", &delta)
                    .replace("uuid", &quote(&new_uuid()))
                    .finish(),
            )
        };
        delta_pieces(&self.text).into_iter().map(delta).collect()
    }

    fn result(&mut self, line: &str) -> Vec<(StepKind, String)> {
        let text = quote(&self.text);
        let Some(id) = &self.call_id else {
            return vec![(
                StepKind::Result,
                Splice::new(&remove(line, "structured_output"))
                    .set("result", &text)
                    .finish(),
            )];
        };
        let mut events = Vec::new();
        if std::mem::take(&mut self.owes_tool_result) {
            let note = r#""Structured output provided successfully""#;
            let session = Json::parse(line)
                .and_then(|result| result.get("session_id"))
                .map_or("null", Json::raw);
            let message = format!(
                r#"{{"role":"user","content":[{{"tool_use_id":"{id}","type":"tool_result","content":{note}}}]}}"#
            );
            let ids = format!(
                r#""session_id":{session},"uuid":"{}","timestamp":"{}""#,
                new_uuid(),
                timestamp()
            );
            events.push((StepKind::User, format!("{{\"type\":\"user\",\"message\":{message},\"parent_tool_use_id\":null,{ids},\"tool_use_result\":{note}}}\n")));
        }
        events.push((
            StepKind::Result,
            Splice::new(line)
                .set("result", &text)
                .set("structured_output", &self.text)
                .finish(),
        ));
        events
    }
}

/// As the CLI quotes text: with the two line separators of Unicode escaped.
fn quote(text: &str) -> String {
    splice::without_line_separators(&splice::quote(text))
}
