//! Scenarios that are drawn at random from the choices in `generated.toml`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};

use super::scenario::{Origin, Pieces, Scenario, read_toml};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choices {
    files: Value,
    calls: Vec<Value>,
    modes: Vec<Value>,
    flags: Vec<Value>,
    rules: Vec<Value>,
    matchers: Vec<Value>,
    permission_answers: Vec<Value>,
    mcp_answers: Vec<Value>,
    /// By event.
    hook_answers: BTreeMap<String, Vec<Value>>,
    /// What only a command hook can answer.
    command_answers: Vec<Value>,
}

const MOST_CALLS: usize = 12;

const SETTINGS_SOURCES: [&str; 4] = ["flag", "user", "project", "local"];

/// Each scenario has its own seed, which is in its name, so that it can be run alone.
pub fn scenarios(first_seed: u64, count: u64, pieces: &Pieces) -> Result<Vec<Scenario>> {
    let choices: Choices = read_toml(&super::data("generated.toml"))?;
    let mut scenarios = Vec::new();
    for seed in (0..count).map(|index| first_seed.wrapping_add(index)) {
        let drawn = choices.draw(&mut Rng::with_seed(seed));
        let mut scenario = Scenario::new(format!("seed-{seed}"), drawn, pieces)?;
        scenario.origin = Origin::Generated;
        scenarios.push(scenario);
    }
    Ok(scenarios)
}

impl Choices {
    fn draw(&self, random: &mut Rng) -> Value {
        let mut replies = Vec::new();
        for _ in 0..random.usize(2..=4) {
            let most_calls = if random.u8(..4) == 0 { 3 } else { 1 };
            replies.push(json!(several(random, &self.calls, 1..=most_calls)));
        }
        let has_races = replies.iter().any(|calls| calls.get(1).is_some());
        replies.push(json!("Done."));

        let mut scenario = json!({
            "reply": replies,
            "files": self.files,
            "flags": one(random, &self.flags),
            "mcp": { "answers": several(random, &self.mcp_answers, 0..=2) },
        });
        scenario["flags"]["permission-mode"] = one(random, &self.modes);
        for kind in ["allow", "deny", "ask"] {
            if random.u8(..5) < 2 {
                let rules = several(random, &self.rules, 1..=2);
                let source = one(random, &SETTINGS_SOURCES);
                scenario["settings"][source]["permissions"][kind] = json!(rules);
            }
        }
        if random.u8(..4) > 0 {
            scenario["permission"] = json!(several(random, &self.permission_answers, 0..=3));
        }
        scenario["hooks"] = json!(self.draw_hooks(random, has_races));
        scenario
    }

    /// Calls in one reply may reach a hook in any order, so with `has_races` all get one answer.
    fn draw_hooks(&self, random: &mut Rng, has_races: bool) -> Vec<Value> {
        let mut hooks = Vec::new();
        for (event, answers) in &self.hook_answers {
            let one_in = if event == "PreToolUse" { 2 } else { 4 };
            if random.u8(..one_in) > 0 {
                continue;
            }
            let mut hook = json!({ "event": event });
            let mut answers = answers.clone();
            if random.bool() {
                hook["from"] = json!(one(random, &SETTINGS_SOURCES));
                answers.extend(self.command_answers.clone());
            }
            if random.u8(..3) == 0 {
                hook["matcher"] = one(random, &self.matchers);
            }
            let mut answers = several(random, &answers, 1..=3);
            if has_races && event.contains("ToolUse") {
                answers = vec![answers[0].clone(); MOST_CALLS];
            }
            hook["answers"] = json!(answers);
            hooks.push(hook);
        }
        hooks
    }
}

fn one<T: Clone>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())].clone()
}

fn several(random: &mut Rng, from: &[Value], count: RangeInclusive<usize>) -> Vec<Value> {
    let count = random.usize(count);
    (0..count).map(|_| one(random, from)).collect()
}
