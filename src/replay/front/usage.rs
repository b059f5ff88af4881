//! What a session has cost, and how full its context is.

use serde_json::{Value, json};

use super::Conversation;
use super::control::fixed_part;
use super::settings::offered_model;
use crate::decode::Json;
use crate::protocol::prices;
use crate::replay::context::Context;
use crate::util::text::counted;

/// After its first request, the CLI compacts a current model's conversation at this size.
const AUTO_WINDOW: u64 = 400_000;

const CONTEXT_COUNTS: [&str; 3] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

const BYTES_PER_TOKEN: usize = 4;

const GRID_ROWS: usize = 10;

fn totals(conversation: &Conversation) -> Value {
    let totals = conversation.session.record.totals.as_deref();
    totals
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The answer to `get_usage`.
pub fn session_usage(conversation: &Conversation) -> Value {
    let totals = totals(conversation);
    let activity = &conversation.activity;
    let mut usage = fixed_part("get_usage");
    usage["session"] = json!({
        "total_cost_usd": totals.get("total_cost_usd").unwrap_or(&json!(0)),
        "total_api_duration_ms": count(&totals["duration_api_ms"]),
        "total_duration_ms": activity.elapsed().as_millis(),
        "total_lines_added": activity.lines_added,
        "total_lines_removed": activity.lines_removed,
        "model_usage": totals.get("modelUsage").unwrap_or(&json!({})),
    });
    usage
}

/// What `/cost` prints, without its line on the prompt cache.
pub fn cost_text(conversation: &Conversation) -> String {
    let totals = totals(conversation);
    let activity = &conversation.activity;
    let cost = dollars(&totals["total_cost_usd"]);
    let in_api = duration(count(&totals["duration_api_ms"]) / 1000);
    let on_clock = duration(activity.elapsed().as_secs());
    let added = counted(activity.lines_added, "line");
    let removed = counted(activity.lines_removed, "line");
    let mut text = format!(
        "Estimated cost:        {cost}\n\
         Total duration (API):  {in_api}\n\
         Total duration (wall): {on_clock}\n\
         Total code changes:    {added} added, {removed} removed"
    );
    let models = totals["modelUsage"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    if models.is_empty() {
        return format!(
            "{text}\nUsage:                 {}",
            token_counts(&Value::Null)
        );
    }
    text += "\nUsage by model:";
    for (model, usage) in &models {
        let cost = dollars(&usage["costUSD"]);
        text += &format!("\n{model:>20}:  {} ({cost})", token_counts(usage));
    }
    text
}

fn token_counts(usage: &Value) -> String {
    let counts = [
        ("inputTokens", "input"),
        ("outputTokens", "output"),
        ("cacheReadInputTokens", "cache read"),
        ("cacheCreationInputTokens", "cache write"),
    ];
    let counts =
        counts.map(|(field, words)| format!("{} {words}", shortened(count(&usage[field]))));
    counts.join(", ")
}

/// Such as `296` or `12.3k`.
pub fn shortened(tokens: u64) -> String {
    match tokens {
        ..1000 => tokens.to_string(),
        1000..1_000_000 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}m", tokens as f64 / 1e6),
    }
}

fn dollars(cost: &Value) -> String {
    let cost = cost.as_f64().unwrap_or(0.0);
    let decimals = if cost > 0.5 { 2 } else { 4 };
    format!("${cost:.decimals$}")
}

fn duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        _ => format!("{}m {}s", seconds / 60, seconds % 60),
    }
}

/// The answer to `get_context_usage`.
///
/// The total is what the latest request counted, but at least the size of the system prompt, the
/// tools and the skills. Those are the sizes that the pinned release estimates for a plain call.
pub fn context_usage(context: &Context<'_>, conversation: &Conversation) -> Value {
    let mut usage = fixed_part("get_context_usage");
    let model = conversation.model(context);
    let last_usage = conversation.session.record.parsed_last_usage();
    let last_usage = last_usage.as_ref();
    let mut categories: Vec<Value> =
        serde_json::from_value(usage["categories"].take()).unwrap_or_default();
    if let Some(prompt) = own_system_prompt(context, conversation) {
        categories[0]["tokens"] = (prompt.len() / BYTES_PER_TOKEN).into();
        categories.retain(|category| category["id"] != "system_prompt" || category["tokens"] != 0);
    }
    let tokens_of = |id: &str| {
        let category = categories.iter().find(|category| category["id"] == id);
        category.map_or(0, |category| count(&category["tokens"]))
    };
    let overhead = tokens_of("system_prompt") + tokens_of("system_tools") + tokens_of("skills");
    let buffer = tokens_of("autocompact_buffer");
    let counts = CONTEXT_COUNTS.map(|field| last_usage.map_or(0, |usage| count(&usage[field])));
    let of_request = counts.into_iter().fold(0, u64::saturating_add);
    let total = of_request.max(overhead + tokens_of("messages"));

    let mut window = prices::of(&model).context;
    if offered_model(&model).is_none() {
        usage["autocompactSource"] = "auto".into();
    } else if last_usage.is_none() {
        usage["autocompactSource"] = "model-default".into();
        usage["autoWindowAhead"] = AUTO_WINDOW.into();
    } else {
        usage["autocompactSource"] = "experiment".into();
        usage["autoWindow"] = AUTO_WINDOW.into();
        if total <= AUTO_WINDOW {
            window = AUTO_WINDOW;
        }
    }

    let threshold = window - buffer;
    let messages = total.min(threshold).saturating_sub(overhead);
    for category in &mut categories {
        if category["id"] == "messages" {
            category["tokens"] = messages.into();
        } else if category["id"] == "free_space" {
            category["tokens"] = threshold.saturating_sub(total).into();
        }
    }
    usage["gridRows"] = grid(&categories, window);
    usage["categories"] = categories.into();
    usage["totalTokens"] = total.into();
    usage["maxTokens"] = window.into();
    usage["rawMaxTokens"] = window.into();
    usage["percentage"] = percentage(total, window).into();
    usage["autoCompactThreshold"] = threshold.into();
    usage["messageBreakdown"]["unattributedTokens"] = messages.into();
    usage["model"] = model.into();
    usage["apiUsage"] = last_usage.map_or(Value::Null, |last| {
        let fields = CONTEXT_COUNTS.into_iter().chain(["output_tokens"]);
        fields.map(|field| (field, count(&last[field]))).collect()
    });
    usage
}

/// What the host has put in the place of the CLI's system prompt. The SDKs put an empty one there.
fn own_system_prompt(context: &Context<'_>, conversation: &Conversation) -> Option<String> {
    if let Some(text) = context.args.value("--system-prompt") {
        return Some(text.into());
    }
    let parts = conversation.settings.initialize()?.get("systemPrompt")?;
    Some(parts.items().filter_map(Json::text).collect())
}

fn percentage(tokens: u64, window: u64) -> u64 {
    (tokens as f64 / window as f64 * 100.0).round() as u64
}

/// The squares that `/context` draws: what is used, then the free space, then the buffer.
fn grid(categories: &[Value], window: u64) -> Value {
    let columns = if window > AUTO_WINDOW { 20 } else { 10 };
    let size = columns * GRID_ROWS;
    let of_kind = |kind: &'static str| {
        categories
            .iter()
            .filter(move |category| category["kind"] == kind)
    };
    let square = |category: &Value, fullness: f64| {
        json!({
            "color": category["color"],
            "isFilled": true,
            "categoryName": category["name"],
            "tokens": category["tokens"],
            "percentage": percentage(count(&category["tokens"]), window),
            "squareFullness": fullness,
        })
    };
    let squares_of = |category: &Value| {
        let exact = count(&category["tokens"]) as f64 / window as f64 * size as f64;
        let whole = (exact.round() as usize).max(1);
        Vec::from_iter((0..whole).map(|index| square(category, (exact - index as f64).min(1.0))))
    };
    let mut squares: Vec<Value> = of_kind("used").flat_map(squares_of).collect();
    let buffer: Vec<Value> = of_kind("buffer").flat_map(squares_of).collect();
    let free = of_kind("free").next().map(|category| square(category, 1.0));
    squares.resize(size - buffer.len(), free.unwrap_or_default());
    squares.extend(buffer);
    squares.chunks(columns).collect()
}
