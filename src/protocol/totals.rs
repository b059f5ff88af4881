//! The running totals in a result: cost, time in the API, and counts by model.

use std::borrow::Cow;

use serde_json::Value;

use crate::decode::Json;
use crate::util::splice::Splice;

const RUNNING: [&str; 3] = ["total_cost_usd", "duration_api_ms", "modelUsage"];

/// These numbers among a model's counts describe the model, and count nothing.
const MODEL_LIMITS: [&str; 2] = ["contextWindow", "maxOutputTokens"];

/// The CLI's own are two deep.
const DEEPEST_FIGURE: usize = 4;

/// The counts and costs in `value`, each with the keys that lead to it.
pub(crate) fn figures(value: Json<'_>) -> Vec<(Vec<Cow<'_, str>>, Json<'_>, f64)> {
    let (mut found, mut level) = (Vec::new(), vec![(Vec::new(), value)]);
    for _ in 0..=DEEPEST_FIGURE {
        for (path, value) in std::mem::take(&mut level) {
            let counting = value
                .entries()
                .filter(|(key, _)| !MODEL_LIMITS.contains(&&**key));
            level.extend(counting.map(|(key, member)| ([&path[..], &[key]].concat(), member)));
            found.extend(value.number().map(|number| (path, value, number)));
        }
    }
    found
}

/// The totals in a result, as a JSON object.
pub(crate) fn of(result: &str) -> Option<String> {
    let members = Json::parse(result)?
        .entries()
        .filter(|(key, _)| RUNNING.contains(&&**key));
    Some(format!(
        "{{{}}}",
        members
            .map(|(key, value)| format!("\"{key}\":{}", value.raw()))
            .collect::<Vec<_>>()
            .join(",")
    ))
}

/// A result whose totals went on from `recorded`, made to go on from `live` instead.
pub(crate) fn rebase(result: &str, recorded: Option<&str>, live: Option<&str>) -> String {
    let read = |totals: Option<&str>| {
        totals
            .and_then(|totals| serde_json::from_str(totals).ok())
            .unwrap_or(Value::Null)
    };
    let (recorded, live) = (read(recorded), read(live));
    let mut splice = Splice::new(result);
    for key in RUNNING {
        let Some(totals) = splice.find(key).pop() else {
            continue;
        };
        for (path, value, number) in figures(totals) {
            let [minus, plus] = [&recorded, &live].map(|side| {
                path.iter()
                    .fold(&side[key], |inner, key| &inner[&**key])
                    .as_f64()
                    .unwrap_or(0.0)
            });
            if minus != plus {
                splice.put(value, (number - minus + plus).to_string());
            }
        }
        // A model that only the earlier turns used.
        for (model, usage) in live[key].as_object().into_iter().flatten() {
            if totals.get(model).is_none() {
                splice.add(totals, model, &usage.to_string());
            }
        }
    }
    splice.finish()
}
