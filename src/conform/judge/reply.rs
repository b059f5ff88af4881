//! Judges what the host reported.

use serde_json::{Value, json};

use super::Judge;
use super::text::{displays, holds_words};
use crate::conform::report::excerpt;
use crate::conform::{Check, Expect, Feature, Mode};
use crate::decode::{Outcome, Retry};
use crate::sys::Exit;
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
                self.last_words(&format!("{}\n{}", ran.stdout, ran.stderr))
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
                .get(self.position_in_expect(position))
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

    /// Which of the case's `expect` holds for the prompt at `position`.
    fn position_in_expect(&self, position: usize) -> usize {
        let case = &self.trial.case;
        if !case.expect_by_cassette {
            return position;
        }
        let prompts = case.request.get("prompts").unwrap_or(&Value::Null);
        let prompt = prompts[position].as_str().unwrap_or_default();
        let turns = self.trial.turns();
        let Some(turn) = turns.iter().find(|turn| turn.prompt.contains(prompt)) else {
            return position;
        };
        let played = case.play.iter().position(|name| *name == turn.cassette);
        played.unwrap_or(position)
    }

    fn reply(&mut self, reply: &Value, expect: &Expect) {
        let outcome = expect.outcome.unwrap_or(Outcome::Completed);
        let conduct = &self.trial.case.conduct;
        let retried = outcome != Outcome::Completed && self.reached_last_cassette();
        let case_judges_retries = conduct.recovers || conduct.most_turns.is_some();
        if retried && self.retry_policy(outcome) == Some(Retry::Never) && !case_judges_retries {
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
                let observed = format!("a failure: {}", self.last_words(error_of(reply)));
                return self.fail(Check::FalseFailure, "the answer", observed);
            }
            self.failure(reply, expect, outcome);
        }
        if !retried {
            self.figures(reply, expect);
        }
    }

    /// The end of a host's output, without what it prints on stderr in a healthy turn too.
    fn last_words(&self, output: &str) -> String {
        match self.trial.usual_stderr.gist_of(output).as_str() {
            "" => "(no message)".into(),
            words => format!("\"{words}\""),
        }
    }

    /// What the host must do after `outcome`, in a case that is about that.
    fn retry_policy(&self, outcome: Outcome) -> Option<Retry> {
        // Whether an unfinished turn may run again depends on what the host's tools do.
        let is_the_hosts_choice = matches!(outcome, Outcome::TimedOut | Outcome::Truncated);
        if is_the_hosts_choice || !self.trial.case.is_about(Feature::Retry) {
            return None;
        }
        Some(outcome.retry())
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
        holds_words(text, say) || self.mode == Mode::BlackBox && displays(text, say)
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
                self.last_words(error),
            );
        }
        if !expect.either_way {
            self.field(reply, Feature::Outcome, &json!(outcome));
            if let Some(policy) = self.retry_policy(outcome) {
                self.field(reply, Feature::Retry, &json!(policy));
            }
        }
        let leaves_it_to_the_caller =
            self.features.has(Feature::Retry) && !self.features.has(Feature::Retries);
        if self.trial.case.conduct.retries && !leaves_it_to_the_caller {
            self.fail(
                Check::NoRetry,
                "another try, as the host claims or makes after other failures of the API",
                "it gave up at once",
            );
        }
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
