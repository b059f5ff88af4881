//! The bugs that give a wrong report on a turn that the transport read well.

use serde_json::{Value, json};

pub(super) fn misreport(bug: &str, reply: &mut Value, events: &[Value], earlier: Option<&Value>) {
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
        "goes-by-is-error-alone" if result["is_error"] == false => json!({"ok": true}),
        "wants-the-reason-completed" if result["terminal_reason"] != "completed" => crash,
        "wants-a-subscription-type" if !all.contains("subscriptionType") => crash,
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
        "expects-init-first" if comes_before_init(events) => crash,
        "expects-text-in-every-block"
            if blocks("assistant").chain(blocks("user")).any(lacks_text) =>
        {
            crash
        }
        "knows-only-the-usual-events" if of("system").any(is_unusual) => crash,
        "takes-no-overage-for-a-limit" if all.contains("out_of_credits") => crash,
        "adds-up-iterations" => {
            let usage = &result["usage"];
            let iterations = usage["iterations"].as_array().into_iter().flatten();
            let counts = iterations.chain([usage]).map(|one| &one["input_tokens"]);
            json!({"tokens": {"input": counts.filter_map(Value::as_u64).sum::<u64>()}})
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
        "drops-a-line-with-an-unknown-block" => {
            let kept = of("assistant").filter(|event| !event.to_string().contains("advisor_"));
            let kept = kept.map(|event| &event["message"]["content"][0]);
            let (calls, texts): (Vec<_>, Vec<_>) = kept.partition(|block| block["id"].is_string());
            json!({"tool_calls": calls, "text": texts.last().map(|block| &block["text"])})
        }
        "adds-the-deltas-to-the-result" => {
            let streamed = of("stream_event").map(|event| &event["event"]["message"]["usage"]);
            let counts = streamed
                .chain([&result["usage"]])
                .map(|usage| &usage["input_tokens"]);
            let mut tokens = reply["tokens"].clone();
            tokens["input"] = counts.filter_map(Value::as_u64).sum::<u64>().into();
            json!({"tokens": tokens})
        }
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

/// Whether an event other than those of the handshake is the first.
fn comes_before_init(events: &[Value]) -> bool {
    let is_handshake = |event: &&Value| {
        event["type"] == "control_response" || event["type"] == "command_lifecycle"
    };
    let first = events.iter().find(|event| !is_handshake(event));
    first.is_some_and(|event| event["subtype"] != "init")
}

fn lacks_text(block: &Value) -> bool {
    if block["type"] == "tool_use" {
        return false;
    }
    let places = [
        &block["text"],
        &block["thinking"],
        &block["content"],
        &block["content"][0]["text"],
    ];
    places
        .into_iter()
        .filter_map(Value::as_str)
        .all(str::is_empty)
}

fn is_unusual(system_event: &Value) -> bool {
    system_event["subtype"] != "init" && system_event["subtype"] != "status"
}
