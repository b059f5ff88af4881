//! Judges what the host reported.

use serde_json::{Value, json};

use super::Judge;
use crate::conform::case::Expect;
use crate::conform::report::{excerpt, without_secrets};
use crate::conform::{Check, Feature, Mode};
use crate::decode::{Outcome, Retry, Tokens};
use crate::sys::Exit;
use crate::util::splice::escape;
use crate::util::text::counted;

impl Judge<'_> {
    pub(super) fn replies(&mut self, exit: &Exit) {
        let ran = &self.trial.ran;
        let replies = match self.mode {
            Mode::Adapter => self.trial.replies(),
            Mode::BlackBox => vec![json!({
                "ok": *exit == Exit::Code(0),
                "text": ran.stdout,
                "error": format!("{}{}", ran.stdout, ran.stderr),
            })],
        };
        if replies.len() != self.trial.prompts {
            let observed = format!(
                "{}, {exit}: {}",
                counted(replies.len(), "such line"),
                last_words(&format!("{}\n{}", ran.stdout, ran.stderr))
            );
            return self.fail(
                Check::Replies,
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
            if replies.len() > 1 {
                for finding in &mut self.findings[first_finding..] {
                    finding.expected = format!("for prompt {}, {}", position + 1, finding.expected);
                }
            }
        }
    }

    fn reply(&mut self, reply: &Value, expect: &Expect) {
        let outcome = expect.outcome.unwrap_or(Outcome::Completed);
        let conduct = &self.trial.case.conduct;
        let retried = outcome != Outcome::Completed && self.reached_last_cassette();
        let case_judges_retries = conduct.recovers || conduct.most_turns.is_some();
        if retried && outcome.retry() == Retry::Never && !case_judges_retries {
            self.warn(
                Check::NeedlessRetry,
                format!("no retry after {outcome}, which trying again does not cure"),
                "the host tried again",
            );
        }

        let completes = outcome == Outcome::Completed && !expect.either_way;
        let must_answer = completes || retried || conduct.recovers;
        let must_fail = !must_answer && !expect.either_way;
        if reply["ok"] == true {
            if must_fail {
                let observed = format!("a success: {}", quoted(text_of(reply)));
                return self.fail(
                    Check::FalseSuccess,
                    format!("a failure ({outcome})"),
                    observed,
                );
            }
            self.answer(reply, expect);
        } else {
            if must_answer {
                let observed = format!("a failure: {}", last_words(error_of(reply)));
                return self.fail(Check::FalseFailure, "the answer", observed);
            }
            self.failure(reply, expect, outcome);
        }
        if !retried {
            self.figures(reply, expect);
        }
    }

    fn answer(&mut self, reply: &Value, expect: &Expect) {
        let text = text_of(reply);
        let say = &self.trial.case.say;
        let is_repeated = text.matches(say).count() > 1;
        let is_missing = !expect.any_text && !self.gives_the_answer(text);
        if is_missing || (expect.once && is_repeated) {
            let once = if is_repeated { " once" } else { "" };
            let check = if is_missing {
                Check::WrongAnswer
            } else {
                Check::RepeatedAnswer
            };
            self.fail(
                check,
                format!("the answer \"{}\"{once}", excerpt(say, 120)),
                quoted(text),
            );
        }
        if let Some(missing) = expect.includes.iter().find(|words| !text.contains(*words)) {
            self.fail(
                Check::WrongAnswer,
                format!("an answer with \"{missing}\""),
                quoted(text),
            );
        }
        if let Some(shown) = expect.hides.iter().find(|words| text.contains(*words)) {
            self.fail(
                Check::ExtraText,
                format!("an answer without \"{shown}\""),
                quoted(text),
            );
        }
        self.field(reply, Feature::Outcome, &json!(Outcome::Completed));
    }

    fn gives_the_answer(&self, text: &str) -> bool {
        let say = &self.trial.case.say;
        // Such a case judges the structured output, and not the text.
        if self.trial.case.structured.is_some() {
            return true;
        }
        if self.mode == Mode::Adapter && !self.features.has(Feature::SchemaFlag) {
            // What the model said before a tool call may come first.
            return text.trim().ends_with(say.trim());
        }
        // The answer may stand inside JSON of the host's own.
        text.contains(say)
            || text.contains(&escape(say))
            || strings_in(text).any(|string| string.contains(say))
    }

    fn failure(&mut self, reply: &Value, expect: &Expect, outcome: Outcome) {
        let error = error_of(reply);
        let lowercase = error.to_lowercase();
        let is_mentioned = |alternatives: &str| {
            alternatives
                .split('|')
                .any(|word| lowercase.contains(&word.to_lowercase()))
        };
        if let Some(missing) = expect.mentions.iter().find(|words| !is_mentioned(words)) {
            let alternatives = missing.replace('|', "\" or \"");
            self.fail(
                Check::Reason,
                format!("an error that mentions \"{alternatives}\""),
                last_words(error),
            );
        }
        if !expect.either_way {
            self.field(reply, Feature::Outcome, &json!(outcome));
            self.field(reply, Feature::Retry, &json!(outcome.retry()));
        }
        if self.trial.case.conduct.retries && !self.features.has(Feature::Retry) {
            self.fail(
                Check::NoRetry,
                "another try, as the host makes after other failures of the API",
                "it gave up at once",
            );
        }
    }

    fn figures(&mut self, reply: &Value, expect: &Expect) {
        let scale = self.trial.scale;
        if let Some(tokens) = expect.tokens {
            let wanted = wanted_counters(tokens, scale, &reply["tokens"]);
            self.field(reply, Feature::Tokens, &wanted);
        }
        if let Some(cost) = &expect.cost_usd {
            let wanted = match cost.as_f64() {
                Some(cost) => json!((cost * scale as f64 * 1e9).round() / 1e9),
                None => Value::Null,
            };
            self.field(reply, Feature::CostUsd, &wanted);
        }
        let mut fields = Vec::from_iter(&expect.fields);
        fields.sort_by_key(|(feature, _)| feature.name());
        for (feature, wanted) in fields {
            self.field(reply, *feature, wanted);
        }
    }

    /// Judges the field that a feature is named after, if the host claims that feature.
    fn field(&mut self, reply: &Value, feature: Feature, wanted: &Value) {
        let actual = &reply[feature.name()];
        if !self.features.has(feature) || holds(actual, wanted) {
            return;
        }
        let expected = if *wanted == "some" {
            format!("`{feature}` not empty")
        } else {
            format!("`{feature}` {wanted}")
        };
        self.fail(
            Check::Field(feature),
            expected,
            excerpt(&actual.to_string(), 300),
        );
    }
}

fn text_of(reply: &Value) -> &str {
    reply["text"].as_str().unwrap_or_default()
}

fn error_of(reply: &Value) -> &str {
    reply["error"].as_str().unwrap_or_default()
}

fn quoted(answer: &str) -> String {
    format!("\"{}\"", excerpt(answer.trim(), 200))
}

/// The scaled counters to compare with those that the host `reported`.
///
/// Every reported counter is compared. One that is 0 may be left out, and a host may give either
/// the total or the four counters that it is the sum of.
fn wanted_counters(mut tokens: Tokens, scale: u64, reported: &Value) -> Value {
    tokens.total = tokens.input + tokens.cache_write + tokens.cache_read + tokens.output;
    let is_reported = |name: &str| reported.get(name).is_some();
    let mut wanted = json!({});
    for (name, count) in json!(tokens).as_object().into_iter().flatten() {
        let count = count.as_u64().unwrap_or(0);
        let is_required = match name.as_str() {
            "total" => !is_reported("input"),
            "reasoning" => count != 0,
            _ => count != 0 && !is_reported("total"),
        };
        if is_required || is_reported(name) {
            wanted[name] = (count * scale).into();
        }
    }
    wanted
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
        return "(no message)".into();
    }
    let ellipsis = if tail.len() < output.len() { "…" } else { "" };
    format!("\"{ellipsis}{}\"", excerpt(tail, 300))
}
