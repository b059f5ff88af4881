//! Finds where two observations differ.
//!
//! Every value is compared, with these exceptions:
//!
//! - Of a time, only the type is compared.
//! - Random ids may differ, but must pair up: where one side repeats an id, so must the other.
//! - A port on loopback may differ.
//! - A number may differ by a rounding error.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;
use similar::{Algorithm, DiffOp};

static TIME_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let keys = "(_ms|Ms|_at|_seconds|^timestamp|^last_modified|^lastModified|^createdAt|^default_filename|_time)$";
    Regex::new(keys).expect("it is a constant")
});

/// A UUID, the id of a subagent or of its run, or the name of a plan.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    let ids = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\ba[0-9a-f]{16}\b|\b[0-9a-z]{9}-[0-9a-f]{8}\b|plans/[\w-]+\.md";
    Regex::new(ids).expect("it is a constant")
});

static PORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"127\.0\.0\.1:\d+").expect("it is a constant"));

const LONGEST_SHOWN: usize = 600;

pub struct Difference {
    /// The keys that lead to it. An item of a list is named by its kind, as in `lines[system/init].cwd`.
    pub at: String,
    pub real: Option<Value>,
    pub fake: Option<Value>,
}

pub fn differences(real: &Value, fake: &Value) -> Vec<Difference> {
    let mut comparison = Comparison::default();
    comparison.values("", real, fake);
    comparison.found
}

#[derive(Default)]
struct Comparison {
    found: Vec<Difference>,
    fake_id_of: HashMap<String, String>,
    real_id_of: HashMap<String, String>,
}

impl Comparison {
    fn values(&mut self, at: &str, real: &Value, fake: &Value) {
        let is_same = match (real, fake) {
            (Value::Object(_), Value::Object(_)) => return self.objects(at, real, fake),
            (Value::Array(real), Value::Array(fake)) => return self.lists(at, real, fake),
            (Value::String(real), Value::String(fake)) => self.is_same_text(real, fake),
            _ => match (real.as_f64(), fake.as_f64()) {
                (Some(real), Some(fake)) => (real - fake).abs() < 1e-12,
                _ => real == fake,
            },
        };
        if !is_same {
            self.add(at, Some(real), Some(fake));
        }
    }

    fn objects(&mut self, at: &str, real: &Value, fake: &Value) {
        for (key, real) in real.as_object().into_iter().flatten() {
            let at = format!("{at}.{key}");
            match fake.get(key) {
                None => self.add(&at, Some(real), None),
                Some(fake) if are_times(key, real, fake) => {}
                Some(fake) => self.values(&at, real, fake),
            }
        }
        for (key, fake) in fake.as_object().into_iter().flatten() {
            if real.get(key).is_none() {
                self.add(&format!("{at}.{key}"), None, Some(fake));
            }
        }
    }

    /// Pairs the items by their kinds, so that one missing line is one difference.
    fn lists(&mut self, at: &str, real: &[Value], fake: &[Value]) {
        let real_kinds: Vec<String> = real.iter().map(kind).collect();
        let fake_kinds: Vec<String> = fake.iter().map(kind).collect();
        for step in similar::capture_diff_slices(Algorithm::Myers, &real_kinds, &fake_kinds) {
            if let DiffOp::Equal { .. } = step {
                for (in_real, in_fake) in step.old_range().zip(step.new_range()) {
                    let at = format!("{at}[{}]", real_kinds[in_real]);
                    self.values(&at, &real[in_real], &fake[in_fake]);
                }
                continue;
            }
            for index in step.old_range() {
                let at = format!("{at}[{}]", real_kinds[index]);
                self.add(&at, Some(&real[index]), None);
            }
            for index in step.new_range() {
                let at = format!("{at}[{}]", fake_kinds[index]);
                self.add(&at, None, Some(&fake[index]));
            }
        }
    }

    fn is_same_text(&mut self, real: &str, fake: &str) -> bool {
        if without_random_parts(real) != without_random_parts(fake) {
            return false;
        }
        let mut pairs = ID.find_iter(real).zip(ID.find_iter(fake));
        pairs.all(|(real, fake)| self.pair_ids(real.as_str(), fake.as_str()))
    }

    /// Returns false if either id has another partner already.
    fn pair_ids(&mut self, real: &str, fake: &str) -> bool {
        let fake_id = self.fake_id_of.entry(real.into()).or_insert(fake.into());
        let real_id = self.real_id_of.entry(fake.into()).or_insert(real.into());
        fake_id == fake && real_id == real
    }

    fn add(&mut self, at: &str, real: Option<&Value>, fake: Option<&Value>) {
        self.found.push(Difference {
            at: at.trim_start_matches('.').into(),
            real: real.cloned(),
            fake: fake.cloned(),
        });
    }
}

fn are_times(key: &str, real: &Value, fake: &Value) -> bool {
    let both_numbers = real.is_number() && fake.is_number();
    let both_strings = real.is_string() && fake.is_string();
    (both_numbers || both_strings) && TIME_KEY.is_match(key)
}

fn without_random_parts(text: &str) -> String {
    let text = ID.replace_all(text, "ID");
    PORT.replace_all(&text, "LOOPBACK").into_owned()
}

/// Such as `system/init` or `control_request/hook_callback/Stop`.
pub fn kind(item: &Value) -> String {
    let pointers = [
        "/type",
        "/subtype",
        "/request/subtype",
        "/request/input/hook_event_name",
        "/request/message/method",
        "/event/type",
        "/hook_event_name",
        "/method",
    ];
    // A word, such as the name of a tool, is paired only with itself.
    if let Some(word) = item.as_str().filter(|text| !text.contains([' ', '/'])) {
        return without_random_parts(word);
    }
    // The raw host's own requests have no random ids.
    if item["response"]["request_id"]
        .as_str()
        .is_some_and(|id| ID.is_match(id))
    {
        return "control_response/echo".into();
    }
    let parts = pointers.map(|pointer| item.pointer(pointer).and_then(Value::as_str));
    let parts: Vec<&str> = parts.into_iter().flatten().collect();
    parts.join("/")
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let real = as_text(self.real.as_ref());
        let fake = as_text(self.fake.as_ref());
        let at = &self.at;
        write!(
            out,
            "  {at}\n    real: {real:.LONGEST_SHOWN$}\n    fake: {fake:.LONGEST_SHOWN$}"
        )
    }
}

/// One side of a difference, as it is shown and as `accepted.toml` matches it.
pub fn as_text(value: Option<&Value>) -> String {
    value.map_or("absent".into(), Value::to_string)
}
