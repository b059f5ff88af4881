//! The outcome, the advice and the spending of turns that fail.

use claude_cassette::decode;
use claude_cassette::decode::Outcome::*;
use claude_cassette::decode::sdk_values::{
    ERROR_KINDS, LIMIT_PREFIXES, Meaning, STARTUP_FAILURES, TERMINAL_REASONS,
};
use claude_cassette::decode::{Ending, Options, Retry};
use serde_json::{Value, json};

use super::streams::*;

#[test]
fn the_text_outranks_a_misleading_status() {
    for (text, status, outcome) in [
        (
            "API Error: Usage credits required for 1M context",
            Some(429),
            Billing,
        ),
        (
            "API Error: Request rejected (429) · Extra usage is required here",
            None,
            Billing,
        ),
        (
            "Your seat type doesn't include usage credits",
            Some(429),
            Billing,
        ),
        (
            "You're out of usage credits · resets 5pm",
            Some(429),
            UsageLimit,
        ),
        ("This service is disabled for your org", Some(429), Auth),
        (
            "API Error: 400 This organization has been disabled.",
            None,
            Auth,
        ),
        (
            "API Error: 400 Input is too long for requested model.",
            Some(400),
            PromptTooLong,
        ),
        (
            "API Error: 400 input length and `max_tokens` exceed context limit",
            None,
            PromptTooLong,
        ),
        (
            "API Error: The model has reached its context window limit.",
            None,
            PromptTooLong,
        ),
        ("Autocompact is thrashing", None, PromptTooLong),
        (
            "API Error: Stream idle timeout - partial response received",
            None,
            ServerError,
        ),
        (
            "API Error: The response stalled before a response was produced.",
            None,
            ServerError,
        ),
        (
            "API Error: The response stopped arriving.",
            None,
            ServerError,
        ),
        // These stay what their status says.
        (
            "API Error: 429 You would exceed your rate limit",
            Some(429),
            RateLimited,
        ),
        (
            "API Error: 503 the spend limit service is down",
            Some(503),
            ServerError,
        ),
    ] {
        assert_eq!(
            verdict(&[api_error(text, status)]).outcome,
            outcome,
            "{text}"
        );
    }
}

#[test]
fn no_limit_that_the_sdk_names_is_retried_with_backoff() {
    for (prefix, _) in LIMIT_PREFIXES {
        let retry = verdict(&[api_error(prefix, Some(429))]).retry;
        assert!(
            matches!(retry, Retry::Never | Retry::AfterReset),
            "{prefix}: {retry}"
        );
    }
}

#[test]
fn each_value_in_the_tables_gives_its_outcome() {
    let expected = |meaning: &Meaning| {
        let (Meaning::Always(outcome) | Meaning::ByDefault(outcome)) = meaning;
        *outcome
    };
    for (reason, meaning) in TERMINAL_REASONS {
        let result = with(success("Noon.", 1), json!({"terminal_reason": reason}));
        assert_eq!(verdict(&[result]).outcome, expected(meaning), "{reason}");
    }
    for (kind, meaning) in ERROR_KINDS {
        let events = [
            with(cli_says("No."), json!({"error": kind})),
            api_error("No.", None),
        ];
        assert_eq!(verdict(&events).outcome, expected(meaning), "{kind}");
    }
    for (reason, meaning) in STARTUP_FAILURES {
        let result = with(
            api_error("No.", None),
            json!({"startup_failure_reason": reason}),
        );
        assert_eq!(verdict(&[result]).outcome, expected(meaning), "{reason}");
    }
}

#[test]
fn a_spending_limit_has_its_reset_time() {
    for (moment, seconds) in [
        ("2031-05-01 at 00:00", Some(1_935_360_000)),
        ("2028-02-29 at 13:05", Some(1_835_442_300)),
        ("2028-03-01 at 00:00", Some(1_835_481_600)),
        ("2028-13-01 at 00:00", None),
    ] {
        let text =
            format!("API Error: 400 API usage limits. You will regain access on {moment} UTC.");
        let verdict = verdict(&[api_error(&text, Some(400))]);
        assert_eq!(
            (verdict.outcome, verdict.resets_at),
            (UsageLimit, seconds),
            "{moment}"
        );
    }
    let info = json!({"status": "rejected", "overageResetsAt": 1_900_000_000});
    let event = json!({"type": "rate_limit_event", "rate_limit_info": info});
    let verdict = verdict(&[event, api_error("You're out of usage credits", Some(429))]);
    assert_eq!(
        (verdict.outcome, verdict.resets_at),
        (UsageLimit, Some(1_900_000_000))
    );
}

#[test]
fn resuming_an_unknown_name_is_session_not_found() {
    let error = "Error: --resume requires a valid session ID when used with --print\nUsage: more";
    let result = json!({
        "type": "result", "subtype": "error_during_execution", "errors": [error], "session_id": "x",
    });
    for (stdout, stderr) in [(&*result.to_string(), ""), ("", error), (error, "")] {
        let ending = Ending {
            exit_code: Some(1),
            stderr,
        };
        let verdict = decode::verdicts(stdout.as_bytes(), Options::default(), &ending).remove(0);
        assert_eq!(
            (verdict.outcome, verdict.session_id),
            (SessionNotFound, None)
        );
    }
}

/// `result` with running totals of this many input tokens, at a dollar for 1,000.
fn with_totals(result: Value, session: &str, input: u32) -> Value {
    let models = if input == 0 {
        json!({})
    } else {
        json!({"m": {"inputTokens": input}})
    };
    let cost = f64::from(input) / 1000.0;
    with(
        result,
        json!({"session_id": session, "modelUsage": models, "total_cost_usd": cost}),
    )
}

fn spending(events: &[Value]) -> Vec<(u64, Option<f64>)> {
    all(events)
        .iter()
        .map(|verdict| (verdict.tokens.input, verdict.cost_usd))
        .collect()
}

#[test]
fn spending_is_right_whether_or_not_clear_restarts_the_totals() {
    let first = with_totals(success("One.", 1), "old", 100);
    // The last turn's subagent spends 900, so its totals would also fit a run without a restart.
    let restarted = [
        first.clone(),
        json!({"type": "conversation_reset"}),
        with_totals(success("", 0), "new", 0),
        with_totals(success("Two.", 1), "new", 1000),
    ];
    let kept = [
        first,
        with_totals(success("", 0), "new", 100),
        with_totals(success("Two.", 1), "new", 1100),
    ];
    let right = [(100, Some(0.1)), (0, Some(0.0)), (1000, Some(1.0))];
    assert_eq!(spending(&restarted), right);
    assert_eq!(spending(&kept), right);
}

#[test]
fn an_interrupted_request_is_counted_once() {
    let interrupted = with(
        success("", 0),
        json!({"terminal_reason": "aborted_streaming"}),
    );
    for (total, cost) in [(100, Some(0.1)), (0, None)] {
        let events = [
            says("a", "High ti"),
            // The rest of a message that was cut off comes under an id of its own.
            says("msg_cut_a", "de"),
            with_totals(interrupted.clone(), "s", total),
            with_totals(success("Two.", 1), "s", total + 100),
        ];
        assert_eq!(spending(&events), [(100, cost), (100, Some(0.1))]);
    }
}
