//! The running totals in a result: cost, time in the API, and counts by model.

use serde_json::Value;

use crate::decode::Json;
use crate::splice::Splice;

const RUNNING: [&str; 3] = ["total_cost_usd", "duration_api_ms", "modelUsage"];

/// Whether this number among a model's counts describes the model, and counts nothing.
pub(crate) fn is_model_limit(key: &str) -> bool {
    matches!(key, "contextWindow" | "maxOutputTokens")
}

/// The totals in a result, as a JSON object.
pub(crate) fn of(result: &str) -> Option<String> {
    let members = Json::parse(result)?.entries().filter(|(key, _)| RUNNING.contains(&&**key));
    Some(format!(
        "{{{}}}",
        members
            .map(|(key, value)| format!("\"{key}\":{}", value.raw()))
            .collect::<Vec<_>>()
            .join(",")
    ))
}

/// A result whose totals went on from `recorded`, made to go on from `live` instead.
pub(super) fn rebase(result: &str, recorded: Option<&str>, live: Option<&str>) -> String {
    let read = |totals: Option<&str>| {
        totals.and_then(|totals| serde_json::from_str(totals).ok()).unwrap_or(Value::Null)
    };
    let (recorded, live) = (read(recorded), read(live));
    let mut splice = Splice::new(result);
    for key in RUNNING {
        for value in splice.find(key) {
            shift(&mut splice, key, value, &recorded[key], &live[key]);
        }
    }
    splice.finish()
}

fn shift<'a>(splice: &mut Splice<'a>, key: &str, value: Json<'a>, minus: &Value, plus: &Value) {
    let members: Vec<_> = value.entries().collect();
    for (name, member) in &members {
        shift(splice, name, *member, &minus[&**name], &plus[&**name]);
    }
    if key == "modelUsage" {
        for (model, usage) in plus
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(model, _)| members.iter().all(|(own, _)| own != *model))
        {
            splice.add(value, model, &usage.to_string());
        }
    }
    if let Some(number) = value.number().filter(|_| !is_model_limit(key) && minus != plus) {
        splice.put(
            value,
            (number - minus.as_f64().unwrap_or(0.0) + plus.as_f64().unwrap_or(0.0)).to_string(),
        );
    }
}
