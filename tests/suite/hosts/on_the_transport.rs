//! The reference transport, misused or second-guessed in one way.

use std::sync::Arc;
use std::time::Duration;

use claude_cassette::transport::{Config, Decision, Options, Prompt, Transport};
use serde_json::{Value, json};

pub const BUGS: super::Bugs = &[
    // The fourteen faults of the two integrations. The tenth is in `by_hand`.
    ("retries-all-but-529", "retry", "retry/529"),
    ("leaves-out-cache-tokens", "tokens", "usage/cache-writes"),
    (
        "takes-a-source-for-an-image",
        "prompt",
        "call/text-block-with-a-source",
    ),
    (
        "frees-the-slot-at-cancel",
        "too_many_alive",
        "process/slot-after-reap process/concurrency",
    ),
    ("forces-a-schema", "arguments", "schema/only-when-asked"),
    (
        "takes-json-for-its-envelope",
        "wrong_answer",
        "answer/is-json answer/looks-like-an-envelope",
    ),
    (
        "crashes-on-a-bad-number",
        "false_failure",
        "usage/count-* usage/cost-* usage/negative",
    ),
    (
        "admits-any-version",
        "too_many_turns",
        "version/too-old version/no-error-status",
    ),
    (
        "does-not-check-its-tools",
        "false_success late",
        "tools/missing tools/server-failed tools/names-the-server tools/aborts-at-init",
    ),
    (
        "leaves-tool-search-on",
        "environment arguments",
        "tools/search-off tools/restricted",
    ),
    (
        "never-swaps-session-mode",
        "false_failure",
        "session/not-found session/not-found-[!t]* session/in-use",
    ),
    (
        "drops-rate-limit-events",
        "resets_at rate_limit",
        "limit/reset-time limit/warning-passed-on",
    ),
    (
        "hides-unreadable-lines",
        "problems",
        "framing/noise-counted",
    ),
    (
        "inherits-api-keys",
        "environment",
        "call/api-key-stripped call/auth-token-stripped call/provider-stripped",
    ),
    (
        "shows-all-text",
        "extra_text",
        "answer/thinking-apart answer/subagent-apart answer/retracted-draft \
         answer/empty-result-beside-subagent",
    ),
    (
        "pairs-tools-by-position",
        "tool_calls",
        "tools/paired-by-id",
    ),
    (
        "shows-raw-tool-names",
        "tool_calls",
        "tools/server-prefix tools/subagent-calls-apart",
    ),
    // Those of public reports.
    (
        "trusts-the-subtype",
        "false_success",
        "api/overloaded* api/rate-limited api/server-error api/connection-lost \
         api/invalid-request api/no-credit api/prompt-too-long api/refusal api/bad-key \
         api/login-lost api/429* limit/reached",
    ),
    (
        "takes-any-ending-for-an-answer",
        "false_success",
        "api/signed-out result/missing result/no-output result/cut* result/killed result/max-* \
         result/unknown-error-subtype result/background-work-lost reason/needs-verbose \
         reason/swallowed-prompt reason/invalid-session-id schema/output-*",
    ),
    (
        "has-one-kind-of-error",
        "outcome reason",
        "api/status-* limit/plain-429 limit/wording-* reason/in-* reason/on-stderr \
         reason/unknown-flag reason/input-refused",
    ),
    (
        "never-retries",
        "retry",
        "retry/429 retry/500 retry/lost-connection",
    ),
    (
        "retries-everything-at-once",
        "too_many_turns no_backoff",
        "retry/backs-off retry/gives-up retry/not-* session/retries-once \
         session/no-retry-after-tools",
    ),
    (
        "searches-for-error-words",
        "false_failure",
        "answer/mentions-errors answer/tool-output* api/cli-retried limit/overage-rejected \
         limit/warning-is-no-failure",
    ),
    (
        "knows-a-closed-vocabulary",
        "false_failure",
        "vocabulary/rate-limit-event vocabulary/unknown-* limit/sparse-event limit/whole-number*",
    ),
    (
        "requires-the-usual-fields",
        "false_failure",
        "vocabulary/no-* vocabulary/tool-result-* vocabulary/content-as-string \
         vocabulary/empty-content answer/empty-result",
    ),
    (
        "takes-the-result-for-the-answer",
        "wrong_answer false_success",
        "answer/continued* answer/two-text-blocks hook/* command/unknown",
    ),
    (
        "needs-a-round-with-the-model",
        "false_failure",
        "command/local command/clear",
    ),
    (
        "goes-by-the-status",
        "outcome",
        "limit/seat limit/plan limit/spending api/organization-disabled api/context-window \
         api/stalled session/not-found-title",
    ),
    (
        "takes-the-first-text",
        "wrong_answer",
        "answer/after-a-tool",
    ),
    (
        "takes-the-first-result",
        "wrong_answer",
        "result/leftover-* result/background-work control/unasked-result",
    ),
    (
        "reads-usage-as-it-stands",
        "tokens cost_usd",
        "usage/thinking-tokens usage/subagents usage/budget-stop \
         usage/running-totals usage/totals-over-a-resume usage/interrupted",
    ),
    ("drops-the-cost", "cost_usd", "usage/cost"),
    ("sums-every-usage", "tokens", "usage/repeated-per-block"),
    (
        "always-subtracts-the-last-cost",
        "cost_usd",
        "usage/totals-restart-on-a-resume",
    ),
    (
        "reports-only-the-text",
        "denied_tools structured_output session_id",
        "result/denied-tools schema/output session/newest-id",
    ),
    (
        "keeps-any-session-id",
        "session_id",
        "session/dead-id-not-kept",
    ),
    (
        "passes-session-id-every-time",
        "false_failure",
        "session/second-turn",
    ),
    (
        "passes-the-schema-as-it-is",
        "false_failure",
        "schema/newer-dialect",
    ),
    (
        "drops-text-beside-an-image",
        "prompt",
        "call/text-beside-an-image",
    ),
    (
        "guesses-a-high-floor",
        "false_failure",
        "version/old-but-enough",
    ),
    (
        "forgets-its-servers",
        "false_failure",
        "tools/healthy-server",
    ),
    (
        "has-no-idle-limit",
        "late false_success",
        "process/idle process/chatter-is-no-progress",
    ),
    ("has-a-flat-watchdog", "false_failure", "process/quiet-*"),
    (
        "ignores-cancel-and-interrupt",
        "late outcome",
        "process/cancel control/interrupt control/turn-after-interrupt",
    ),
    (
        "cannot-answer-permissions",
        "stdin",
        "control/allow control/deny control/stdin-kept-open",
    ),
    (
        "sends-only-the-first-prompt",
        "prompt",
        "control/several-turns",
    ),
];

pub fn run(bug: &str, mut request: Value) -> Vec<Value> {
    misread(bug, &mut request);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    if request["concurrency"].is_u64()
        || request["cancel_after_ms"].is_u64()
        || request["interrupt_after_ms"].is_u64()
    {
        return with_the_reference_adapter(bug, request);
    }
    runtime.block_on(converse(bug, &request))
}

fn with_the_reference_adapter(bug: &str, mut request: Value) -> Vec<Value> {
    let serve = |request: &Value| {
        let mut printed = Vec::new();
        claude_cassette::__internal::conform::serve_reference(
            &mut request.to_string().as_bytes(),
            &mut printed,
        )
        .unwrap();
        crate::support::json_lines(&String::from_utf8(printed).unwrap())
    };
    if bug == "reads-usage-as-it-stands" {
        // The result of its one case with an interrupt has a `usage` of all zeros.
        let mut replies = serve(&request);
        replies[0]["tokens"] = json!({"total": 0});
        return replies;
    }
    if bug != "frees-the-slot-at-cancel" {
        return serve(&request);
    }
    // Its own limit counts a turn as over at the cancel, and the transport's limit is out of the way.
    let prompts = request["prompts"].as_array().unwrap().clone();
    let wait = Duration::from_millis(request["cancel_after_ms"].as_u64().unwrap_or(0));
    let turns = prompts.into_iter().map(|prompt| {
        request["prompts"] = json!([prompt]);
        let own = request.clone();
        request["cancel_after_ms"].take();
        let turn = std::thread::spawn(move || serve(&own));
        std::thread::sleep(wait);
        turn
    });
    turns
        .collect::<Vec<_>>()
        .into_iter()
        .flat_map(|turn| turn.join().unwrap())
        .collect()
}

fn misread(bug: &str, request: &mut Value) {
    let mut forget = |keys: &[&str]| {
        request
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !keys.contains(&&**key))
    };
    match bug {
        "does-not-check-its-tools" => forget(&["require_tools"]),
        "leaves-tool-search-on" => forget(&["tools"]),
        "forgets-its-servers" => forget(&["mcp_servers"]),
        "has-no-idle-limit" => forget(&["idle_timeout_ms"]),
        "ignores-cancel-and-interrupt" => forget(&["cancel_after_ms", "interrupt_after_ms"]),
        "cannot-answer-permissions" => forget(&["permission"]),
        "has-a-flat-watchdog" if request["idle_timeout_ms"].is_u64() => {
            request["timeout_ms"] = request["idle_timeout_ms"].clone()
        }
        _ => {}
    }
    let first = request["prompts"][0].clone();
    for prompt in request["prompts"].as_array_mut().unwrap() {
        match (bug, prompt.as_array_mut()) {
            ("takes-a-source-for-an-image", Some(blocks)) => {
                blocks.retain(|block| block.get("source").or(block.get("image_url")).is_none())
            }
            ("drops-text-beside-an-image", Some(blocks)) => blocks.truncate(1),
            ("sends-only-the-first-prompt", _) => *prompt = first.clone(),
            _ => {}
        }
    }
}

async fn converse(bug: &str, request: &Value) -> Vec<Value> {
    fn field<T: serde::de::DeserializeOwned + Default>(value: &Value) -> T {
        serde_json::from_value(value.clone()).unwrap_or_default()
    }
    let ms = |key: &str| {
        Duration::from_millis(
            request[key]
                .as_u64()
                .or(request["timeout_ms"].as_u64())
                .unwrap(),
        )
    };
    let own_retries = [
        "retries-all-but-529",
        "never-retries",
        "retries-everything-at-once",
        "trusts-the-subtype",
    ]
    .contains(&bug);
    let transport = Transport::new(Config {
        program: field(&request["claude"]),
        subscription: bug != "inherits-api-keys",
        requires: match bug {
            "admits-any-version" => vec!["turn".into()],
            _ if request["allow_old_cli"] == true => vec!["turn".into()],
            "guesses-a-high-floor" => vec!["cost_carries_over_resume".into()],
            _ => vec!["default".into()],
        },
        total_timeout: ms("timeout_ms"),
        idle_timeout: ms("idle_timeout_ms"),
        grace: Duration::from_millis(200),
        backoff: Duration::from_millis(60),
        retries: if own_retries { 0 } else { 2 },
        ..Config::default()
    });
    let mut options = Options {
        session: field(&request["session"]),
        json_schema: request.get("json_schema").cloned(),
        mcp_servers: field(&request["mcp_servers"]),
        tools: field(&request["tools"]),
        require_tools: field(&request["require_tools"]),
        partial_messages: true,
        extra_args: field(&request["extra_args"]),
        ..Options::default()
    };
    if let Some(allows) = request["permission"]
        .as_str()
        .map(|answer| answer == "allow")
    {
        options.permissions = Some(Arc::new(move |_| {
            Box::pin(async move {
                if allows {
                    Decision::Allow
                } else {
                    Decision::Deny("no".into())
                }
            })
        }));
    }
    match (bug, request["session"]["id"].as_str()) {
        ("never-swaps-session-mode" | "passes-session-id-every-time", Some(id)) => {
            options.extra_args = vec![
                if request["session"]["mode"] == "new" {
                    "--session-id"
                } else {
                    "--resume"
                }
                .into(),
                id.into(),
            ];
            options.session = Default::default();
        }
        ("passes-the-schema-as-it-is", _) => options.extra_args.extend(
            options
                .json_schema
                .take()
                .map(|schema| format!("--json-schema={schema}")),
        ),
        // An empty value lets the plain turn pass without `--structured`.
        ("forces-a-schema", _) => options.extra_args.push("--json-schema=".into()),
        _ => {}
    }

    let mut conversation = transport.conversation(options);
    let (mut lines, mut replies) = (conversation.events(), Vec::new());
    for prompt in request["prompts"].as_array().unwrap() {
        let prompt: Prompt = serde_json::from_value(prompt.clone()).unwrap();
        let mut verdict = conversation.turn(prompt.clone()).await;
        let again = |verdict: &claude_cassette::decode::Verdict| match bug {
            "retries-all-but-529" => matches!(verdict.status, Some(429 | 500..=504)),
            "retries-everything-at-once" => verdict.error.is_some(),
            _ => false,
        };
        for _ in 0..25 {
            if again(&verdict) {
                verdict = conversation.turn(prompt.clone()).await;
            }
        }
        let events: Vec<Value> = std::iter::from_fn(|| lines.try_recv().ok())
            .map(|line| serde_json::from_str(&line.0).unwrap_or_default())
            .collect();
        let mut reply = json!(verdict);
        reply["ok"] = verdict.error.is_none().into();
        misreport(bug, &mut reply, &events, replies.last());
        replies.push(reply);
    }
    conversation.close().await;
    replies
}

fn misreport(bug: &str, reply: &mut Value, events: &[Value], earlier: Option<&Value>) {
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    let blocks = |kind| {
        of(kind).flat_map(|event| event["message"]["content"].as_array().into_iter().flatten())
    };
    let result = of("result").next_back().unwrap_or(&Value::Null);
    let all = json!(events).to_string();
    let crash = json!({"ok": false, "error": "crashed"});
    let changes = match bug {
        "retries-all-but-529" | "never-retries" => json!({"retry": "never"}),
        "leaves-out-cache-tokens" => {
            let tokens = &reply["tokens"];
            let total = tokens["input"].as_u64().unwrap() + tokens["output"].as_u64().unwrap();
            json!({"tokens": {"total": total, "reasoning": tokens["reasoning"]}})
        }
        "takes-json-for-its-envelope" => {
            match serde_json::from_str::<Value>(reply["text"].as_str().unwrap_or_default()) {
                Ok(envelope) => json!({"text": envelope["text"].as_str().unwrap_or_default()}),
                Err(_) => json!({}),
            }
        }
        "crashes-on-a-bad-number" if reply["problems"] != json!([]) => crash,
        "drops-rate-limit-events" => json!({"resets_at": null, "rate_limit": null}),
        "hides-unreadable-lines" => json!({"problems": []}),
        "shows-all-text" if blocks("assistant").count() > 1 => {
            let text: String = blocks("assistant")
                .filter_map(|block| block["text"].as_str().or(block["thinking"].as_str()))
                .collect();
            json!({"text": text})
        }
        "pairs-tools-by-position" => {
            let calls = blocks("assistant").filter(|block| block["id"].is_string());
            let mut paired = Vec::new();
            for (call, result) in calls.zip(blocks("user")) {
                paired.push(json!({"id": call["id"], "is_error": result["is_error"] == true}));
            }
            json!({"tool_calls": paired})
        }
        "shows-raw-tool-names" => {
            let calls = blocks("assistant").filter(|block| block["id"].is_string());
            json!({"tool_calls": calls.collect::<Vec<_>>()})
        }
        "trusts-the-subtype" if result["subtype"] == "success" => {
            json!({"ok": true, "text": result["result"]})
        }
        "takes-any-ending-for-an-answer" if reply["ok"] == false => {
            json!({"ok": true, "text": reply["partial_text"]})
        }
        "has-one-kind-of-error" if reply["ok"] == false => {
            json!({"outcome": "failed", "retry": "never", "status": null, "error": "exit code 1"})
        }
        "searches-for-error-words"
            if ["429", "\"overloaded\"", "rejected", "warning\""]
                .iter()
                .any(|word| {
                    events
                        .iter()
                        .skip(1)
                        .any(|event| words_of(event).contains(word))
                }) =>
        {
            crash
        }
        "knows-a-closed-vocabulary"
            if [
                "rate_limit_event",
                "weather_report",
                "hook_started",
                "cache_warmed",
                "hologram",
                "brand_new",
            ]
            .iter()
            .any(|word| all.contains(&format!("\"{word}\""))) =>
        {
            crash
        }
        "requires-the-usual-fields" if lacks_a_usual_field(result, events) => crash,
        "takes-the-result-for-the-answer" if result["is_error"] == false => {
            json!({"ok": true, "outcome": "completed", "text": result["result"]})
        }
        "needs-a-round-with-the-model" if result["num_turns"] == 0 => crash,
        "goes-by-the-status" => match result["api_error_status"].as_u64() {
            Some(429) => json!({"outcome": "rate_limited", "retry": "backoff"}),
            Some(_) => json!({"outcome": "invalid_request", "retry": "never"}),
            None if reply["ok"] == false => json!({"outcome": "failed", "retry": "never"}),
            None => json!({}),
        },
        "takes-the-first-text" => {
            json!({"text": blocks("assistant").find_map(|block| block["text"].as_str())})
        }
        "takes-the-first-result" => {
            json!({"text": of("result").next().map(|first| &first["result"])})
        }
        "reads-usage-as-it-stands" => json!({
            "tokens": {
                "input": result["usage"]["input_tokens"],
                "output": result["usage"]["output_tokens"],
                "reasoning": 0,
            },
            "cost_usd": result["total_cost_usd"],
        }),
        "drops-the-cost" => json!({"cost_usd": null}),
        "sums-every-usage" => {
            let input: u64 = of("assistant")
                .filter_map(|event| event["message"]["usage"]["input_tokens"].as_u64())
                .sum();
            json!({"tokens": {"input": input}})
        }
        "always-subtracts-the-last-cost" => {
            let total = result["total_cost_usd"].as_f64().unwrap_or(0.0);
            let last = earlier.and_then(|reply| reply["cost_usd"].as_f64());
            json!({"cost_usd": total - last.unwrap_or(0.0)})
        }
        "reports-only-the-text" => {
            json!({"denied_tools": [], "structured_output": null, "session_id": null})
        }
        "keeps-any-session-id" => json!({"session_id": result["session_id"]}),
        _ => json!({}),
    };
    reply
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
}

/// The parts of an event that hold words, without its ids and numbers.
fn words_of(event: &Value) -> String {
    let answer = event["message"]["content"].to_string().replace("-429", "");
    format!(
        "{} {} {}",
        if answer.contains(": 429") || answer.contains(" 429:") {
            "429"
        } else {
            ""
        },
        event["error"],
        event["rate_limit_info"]
    )
}

fn lacks_a_usual_field(result: &Value, events: &[Value]) -> bool {
    let first_block = |event: &Value| event["message"]["content"][0].clone();
    let models = result["modelUsage"].as_object().into_iter().flatten();
    result["total_cost_usd"].is_null()
        || result["result"] == ""
        || result["usage"].is_null()
        || models
            .into_iter()
            .any(|(_, usage)| usage["cacheReadInputTokens"].is_null())
        || events
            .iter()
            .any(|event| event["type"] == "assistant" && first_block(event).is_null())
        || events
            .iter()
            .any(|event| event["type"] == "user" && !first_block(event)["content"].is_string())
}
