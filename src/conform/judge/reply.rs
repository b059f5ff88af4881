//! Judges what the host reported.

use serde_json::{Value, json};

use super::Judge;
use crate::conform::Mode;
use crate::conform::case::Expect;
use crate::conform::report::{excerpt, without_secrets};
use crate::decode::{Outcome, Retry};
use crate::sys::Exit;
use crate::util::splice::escape;
use crate::util::text::counted;

impl Judge<'_> {
    pub(super) fn replies(&mut self, exit: &Exit) {
        let ran = &self.trial.ran;
        let replies = match self.mode {
            Mode::Adapter => self.trial.replies(),
            Mode::BlackBox => vec![
                json!({"ok": *exit == Exit::Code(0), "text": ran.stdout, "error": format!("{}{}", ran.stdout, ran.stderr)}),
            ],
        };
        if replies.len() != self.trial.prompts {
            let observed = format!(
                "{}, {exit}: {}",
                counted(replies.len(), "such line"),
                last_words(&format!("{}\n{}", ran.stdout, ran.stderr))
            );
            return self.find(
                format!("{} with `ok`", counted(self.trial.prompts, "JSON line")),
                observed,
            );
        }
        let case = &self.trial.case;
        for (position, reply) in replies.iter().enumerate() {
            let expect = case
                .expect
                .get(position)
                .or(case.expect.last())
                .cloned()
                .unwrap_or_default();
            let first_finding = self.findings.len();
            self.reply(reply, &expect);
            for finding in self.findings[first_finding..]
                .iter_mut()
                .filter(|_| replies.len() > 1)
            {
                finding.expected = format!("for prompt {}, {}", position + 1, finding.expected);
            }
        }
    }

    fn reply(&mut self, reply: &Value, expect: &Expect) {
        let outcome = expect.outcome.unwrap_or(Outcome::Completed);
        let (text, error) = (
            reply["text"].as_str().unwrap_or_default(),
            reply["error"].as_str().unwrap_or_default(),
        );
        let retried = outcome != Outcome::Completed && self.reached_the_last();
        let conduct = &self.trial.case.conduct;
        if retried
            && outcome.retry() == Retry::Never
            && !conduct.recovers
            && conduct.most_turns.is_none()
        {
            self.advise(
                format!("no retry after {outcome}, which trying again does not cure"),
                "the host tried again",
            );
        }
        let must_answer =
            (outcome == Outcome::Completed && !expect.either_way) || retried || conduct.recovers;
        match (reply["ok"] == true, must_answer) {
            (true, false) if !expect.either_way => {
                return self.find(
                    format!("a failure ({outcome})"),
                    format!("a success: \"{}\"", excerpt(text.trim(), 200)),
                );
            }
            (false, true) => {
                return self.find("the answer", format!("a failure: {}", last_words(error)));
            }
            (true, _) => self.answer(reply, expect),
            (false, false) => self.failure(reply, expect, outcome),
        }
        if !retried {
            self.figures(reply, expect);
        }
    }

    fn answer(&mut self, reply: &Value, expect: &Expect) {
        let (text, say) = (
            reply["text"].as_str().unwrap_or_default(),
            &self.trial.case.say,
        );
        let structured = self.trial.case.structured.is_some();
        let copies = text.matches(say).count();
        let fits = match self.mode {
            _ if expect.any_text => true,
            // What the model said before a tool call may come first.
            Mode::Adapter if !structured && !self.features.has("schema_flag") => {
                text.trim().ends_with(say.trim())
            }
            // A black box may print the answer inside JSON of its own.
            _ => {
                structured
                    || copies > 0
                    || text.contains(&escape(say))
                    || strings_in(text).any(|string| string.contains(say))
            }
        };
        if !fits || (expect.once && copies > 1) {
            let once = if copies > 1 { " once" } else { "" };
            self.find(
                format!("the answer \"{}\"{once}", excerpt(say, 120)),
                format!("\"{}\"", excerpt(text.trim(), 200)),
            );
        }
        if let Some(missing) = expect.includes.iter().find(|words| !text.contains(*words)) {
            self.find(
                format!("an answer with \"{missing}\""),
                format!("\"{}\"", excerpt(text.trim(), 200)),
            );
        }
        if let Some(shown) = expect.hides.iter().find(|words| text.contains(*words)) {
            self.find(
                format!("an answer without \"{shown}\""),
                format!("\"{}\"", excerpt(text.trim(), 200)),
            );
        }
        self.field(reply, "outcome", &json!(Outcome::Completed));
    }

    fn failure(&mut self, reply: &Value, expect: &Expect, outcome: Outcome) {
        let error = reply["error"].as_str().unwrap_or_default();
        if let Some(missing) = expect.mentions.iter().find(|words| {
            !words
                .split('|')
                .any(|word| error.to_lowercase().contains(&word.to_lowercase()))
        }) {
            self.find(
                format!(
                    "an error that mentions \"{}\"",
                    missing.replace('|', "\" or \"")
                ),
                last_words(error),
            );
        }
        if !expect.either_way {
            self.field(reply, "outcome", &json!(outcome));
            self.field(reply, "retry", &json!(outcome.retry()));
        }
        if self.trial.case.conduct.retries && !self.features.has("retry") {
            self.find(
                "another try, as the host makes after other failures of the API",
                "it gave up at once",
            );
        }
    }

    fn figures(&mut self, reply: &Value, expect: &Expect) {
        let scale = self.trial.scale;
        if let Some(tokens) = expect.tokens {
            let total = tokens.input + tokens.cache_write + tokens.cache_read + tokens.output;
            let mut wanted = json!(crate::decode::Tokens { total, ..tokens });
            if let Some(counters) = wanted.as_object_mut() {
                // A counter that is left out is 0, but a total alone is enough for the other four.
                counters.retain(|name, count| {
                    reply["tokens"].get(name).is_some()
                        || name == "total" && reply["tokens"].get("input").is_none()
                        || *count != 0
                            && name != "total"
                            && (name == "reasoning" || reply["tokens"].get("total").is_none())
                });
                counters
                    .values_mut()
                    .for_each(|count| *count = (count.as_u64().unwrap_or(0) * scale).into());
            }
            self.field(reply, "tokens", &wanted);
        }
        if let Some(cost) = &expect.cost_usd {
            self.field(
                reply,
                "cost_usd",
                &cost.as_f64().map_or(Value::Null, |cost| {
                    json!((cost * scale as f64 * 1e9).round() / 1e9)
                }),
            );
        }
        for (name, wanted) in &expect.fields {
            self.field(reply, name, wanted);
        }
    }

    /// Judges a field if the host claims it.
    fn field(&mut self, reply: &Value, name: &str, wanted: &Value) {
        if self.features.has(name) && !holds(&reply[name], wanted) {
            let wanted = if *wanted == "some" {
                "not empty".into()
            } else {
                wanted.to_string()
            };
            self.find(
                format!("`{name}` {wanted}"),
                excerpt(&reply[name].to_string(), 300),
            );
        }
    }
}

/// Whether `actual` has all that `wanted` has. "some" is any list that is not empty, and "none" is null.
fn holds(actual: &Value, wanted: &Value) -> bool {
    match (wanted, actual) {
        (Value::Object(members), _) => members
            .iter()
            .all(|(key, value)| holds(&actual[key], value)),
        (Value::Array(wanted), Value::Array(actual)) => {
            wanted.len() == actual.len() && actual.iter().zip(wanted).all(|(a, w)| holds(a, w))
        }
        (Value::Number(wanted), Value::Number(actual)) => wanted
            .as_f64()
            .zip(actual.as_f64())
            .is_some_and(|(a, b)| (a - b).abs() < 1e-6),
        (Value::String(word), Value::Array(items)) => word == "some" && !items.is_empty(),
        (Value::String(word), Value::Null) => word == "none",
        // A number that is drawn for each run reaches here as text.
        (Value::String(digits), Value::Number(actual)) => digits.parse().ok() == actual.as_f64(),
        _ => wanted == actual,
    }
}

/// The JSON strings anywhere in `text`, decoded.
fn strings_in(text: &str) -> impl Iterator<Item = String> {
    let starts = text.match_indices('"').map(|(at, _)| at).take(10_000);
    starts.filter_map(|at| {
        serde_json::Deserializer::from_str(&text[at..])
            .into_iter::<String>()
            .next()?
            .ok()
    })
}

/// The end of a host's output, where a crash says what it was.
fn last_words(output: &str) -> String {
    // More than is shown is redacted, as half a secret is not recognised.
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(16 << 10))..];
    let output = without_secrets(end.trim());
    let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(300))..];
    if tail.is_empty() {
        "(no message)".into()
    } else {
        format!(
            "\"{}{}\"",
            if tail.len() < output.len() { "…" } else { "" },
            excerpt(tail, 300)
        )
    }
}
