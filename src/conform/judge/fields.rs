//! Judges the fields of an adapter's reply that its features claim.

use serde_json::{Value, json};

use super::Judge;
use crate::conform::report::excerpt;
use crate::conform::{Check, Expect, Feature};
use crate::decode::Tokens;

impl Judge<'_> {
    pub(super) fn figures(&mut self, reply: &Value, expect: &Expect) {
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
    ///
    /// A field that is not the case's point only warns: it has a case of its own to fail.
    pub(super) fn field(&mut self, reply: &Value, feature: Feature, wanted: &Value) {
        let actual = &reply[feature.name()];
        if !self.features.has(feature) || holds(actual, wanted) {
            return;
        }
        let expected = if *wanted == "some" {
            format!("`{feature}` not empty")
        } else {
            format!("`{feature}` {wanted}")
        };
        let observed = excerpt(&actual.to_string(), 300);
        if self.trial.case.is_about(feature) {
            self.fail(Check::Field(feature), expected, observed);
        } else {
            self.warn(Check::Field(feature), expected, observed);
        }
    }
}

/// The scaled counters to compare with those that the host `reported`.
///
/// Every reported counter is compared. One that is 0 may be left out, and a host may give either
/// the total or the four counters that it is the sum of. `reasoning` counts only where it is given.
fn wanted_counters(mut tokens: Tokens, scale: u64, reported: &Value) -> Value {
    tokens.total = tokens.input + tokens.cache_write + tokens.cache_read + tokens.output;
    let is_reported = |name: &str| reported.get(name).is_some();
    let mut wanted = json!({});
    for (name, count) in json!(tokens).as_object().into_iter().flatten() {
        let count = count.as_u64().unwrap_or(0);
        let is_compared = match name.as_str() {
            "total" => is_reported(name) || !is_reported("input"),
            "reasoning" => count != 0,
            _ => is_reported(name) || count != 0 && !is_reported("total"),
        };
        if is_compared {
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
