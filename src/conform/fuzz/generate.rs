//! Streams whose right verdict is known by construction. The decoder's properties use them too.

use fastrand::Rng;

use crate::decode::Outcome;

/// Recordings, and the outcome that their scripts call for.
const BASES: &[(&str, Outcome)] = &[
    ("hello", Outcome::Completed),
    ("limit/allowed", Outcome::Completed),
    ("limit/warning", Outcome::Completed),
    ("text/thinking", Outcome::Completed),
    ("tools/bash", Outcome::Completed),
    ("tools/subagent", Outcome::Completed),
    ("api/retried", Outcome::Completed),
    ("api/invalid-request", Outcome::InvalidRequest),
    ("api/no-credit", Outcome::Billing),
    ("auth/bad-key", Outcome::Auth),
    ("cap/max-turns", Outcome::MaxTurns),
];

/// Events that every base has.
const PLACES: &[&str] = &["system/init", "assistant#1", "result"];

/// Fields of the result that no outcome depends on.
const FIGURES: &[&str] = &[
    "total_cost_usd",
    "duration_ms",
    "duration_api_ms",
    "num_turns",
    "usage.input_tokens",
    "usage.output_tokens",
    "usage.cache_read_input_tokens",
];

/// What a number can turn into.
pub const JUNK: &[&str] = &[
    "null",
    "\"abc\"",
    "\"\"",
    "-1",
    "1.5",
    "1e999",
    "NaN",
    "-Infinity",
    "true",
    "[]",
    "{\"a\":1}",
    "18446744073709551616",
];

const PHRASES: &[&str] = &[
    "Grüße",
    "日本語",
    "👋🏽",
    "API Error: 429",
    "rate limit",
    "\"quoted\"",
    "back\\slash",
    "two\nlines",
    "<b>&</b>",
    "{\"type\":\"result\"}",
    "null",
    "\u{2028}",
];

const NOISE: &[&str] = &[
    "[debug] starting",
    "Warning: config file is corrupt",
    "{not json",
    "null",
    "42",
    "[]",
    "\"text\"",
    "{}",
];

const FATAL: &[&str] = &[
    "cut",
    "exit-early",
    "cut=assistant#1",
    "exit-early=assistant#1",
];

/// A generated stream: a built-in cassette with faults, whose right outcome is known.
#[derive(Debug, Clone, PartialEq)]
pub struct Specimen {
    /// The built-in.
    pub base: &'static str,
    /// Words that go around the answer.
    pub phrases: Vec<&'static str>,
    /// Faults that change no verdict.
    pub harmless: Vec<String>,
    /// A fault that takes the result away.
    pub fatal: Option<&'static str>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn harmless_fault(random: &mut Rng) -> String {
    let name = format!("zz_{}", random.u16(..));
    match random.u8(..14) {
        0 => format!(
            r#"insert={}:{{"type":"{name}","session_id":"s","data":{{"n":1}}}}"#,
            pick(random, PLACES)
        ),
        1 => format!(
            r#"insert={}:{{"type":"system","subtype":"{name}","session_id":"s"}}"#,
            pick(random, PLACES)
        ),
        2 => format!(
            r#"set={}:{name}={{"nested":[1,null,"x"]}}"#,
            pick(random, PLACES)
        ),
        3 | 4 => format!(
            "set=result:{}={}",
            pick(random, FIGURES),
            pick(random, JUNK)
        ),
        5 => format!("remove=result:{}", pick(random, FIGURES)),
        6 => format!("noise={}", pick(random, NOISE)),
        7 => format!("split={}", random.usize(64..4096)),
        8 => format!("huge-line={}K", random.usize(1..1500)),
        9 => format!("flood-stderr={}K", random.usize(1..400)),
        10 => "repeat=assistant".into(),
        _ => pick(
            random,
            &["split", "crlf", "u2028", "lone-surrogate", "invalid-utf8"],
        )
        .into(),
    }
}

impl Specimen {
    /// The same seed gives the same specimen.
    pub fn generate(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        Specimen {
            base: pick(random, BASES).0,
            phrases: (0..random.u8(..4)).map(|_| pick(random, PHRASES)).collect(),
            harmless: (0..random.u8(..5))
                .map(|_| harmless_fault(random))
                .collect(),
            fatal: (random.u8(..6) == 0).then(|| pick(random, FATAL)),
        }
    }

    /// The right outcome.
    pub fn outcome(&self) -> Outcome {
        match BASES.iter().find(|(name, _)| *name == self.base) {
            Some((_, outcome)) if self.fatal.is_none() => *outcome,
            _ => Outcome::Truncated,
        }
    }

    /// The answer, with `core` in it.
    pub fn answer(&self, core: &str) -> String {
        if self.phrases.is_empty() {
            return core.into();
        }
        format!("{core} {} .", self.phrases.join(" "))
    }

    /// All the faults.
    pub fn faults(&self) -> Vec<String> {
        self.harmless
            .iter()
            .cloned()
            .chain(self.fatal.map(Into::into))
            .collect()
    }

    /// The specimens that are one step simpler.
    pub fn simpler(&self) -> Vec<Specimen> {
        fn each_left_out<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
            (0..items.len()).map(|index| [&items[..index], &items[index + 1..]].concat())
        }
        let mut simpler = vec![
            Specimen {
                base: BASES[0].0,
                ..self.clone()
            },
            Specimen {
                fatal: None,
                ..self.clone()
            },
        ];
        simpler.extend(each_left_out(&self.harmless).map(|harmless| Specimen {
            harmless,
            ..self.clone()
        }));
        simpler.extend(each_left_out(&self.phrases).map(|phrases| Specimen {
            phrases,
            ..self.clone()
        }));
        simpler.retain(|other| other != self);
        simpler
    }
}
