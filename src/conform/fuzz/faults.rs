//! The faults for a specimen's parts.

use serde_json::json;

use super::part::{Kind, Part, Role};
use super::specimen::Specimen;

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

/// Fields of the result that no outcome depends on. Their number shares no factor with that of
/// [`JUNK`], so the variants reach every pair.
const FIGURES: &[&str] = &[
    "total_cost_usd",
    "duration_ms",
    "duration_api_ms",
    "num_turns",
    "usage.input_tokens",
    "usage.output_tokens",
    "usage.cache_read_input_tokens",
];

/// Lines that are no JSON. A line that is JSON but no event is another matter, which no report shows.
const NOISE: &[&str] = &[
    "[debug] starting",
    "Warning: config file is corrupt",
    "Update available: 2.1.359",
];

/// The faults for a stream with this many `assistant` lines.
pub(super) fn faults(specimen: &Specimen, assistant_lines: usize) -> Vec<String> {
    let fatal = specimen.with_role(Role::FatalFault).next_back();
    let mut faults = Vec::new();
    for part in specimen.with_role(Role::Fault).chain(fatal) {
        let line = 1 + usize::from(part.variant) % assistant_lines.max(1);
        faults.extend(faults_of(part, &format!("assistant#{line}")));
    }
    faults
}

fn faults_of(part: Part, assistant: &str) -> Vec<String> {
    let place = part.choose(&["result", assistant, assistant, "system/init"]);
    let name = format!("zz_{}", part.variant);
    let fault = match part.kind {
        Kind::Cut => "cut".into(),
        Kind::CutMidway => format!("cut={assistant}"),
        Kind::Killed => return vec![format!("exit-early={place}"), "exit=SIGKILL".into()],
        Kind::Split => part.choose(&["split", "split=4096", "split=65536"]).into(),
        Kind::HugeLine => format!("huge-line={}", part.choose(&["1500K", "100K", "1025K"])),
        Kind::Stderr => part
            .choose(&["stderr=Warning: a hook failed", "flood-stderr=200K"])
            .into(),
        Kind::Noise => format!("noise={}", part.choose(NOISE)),
        Kind::Crlf => "crlf".into(),
        Kind::RawSeparators => "u2028".into(),
        Kind::LoneSurrogate => "lone-surrogate".into(),
        Kind::InvalidUtf8 => "invalid-utf8".into(),
        Kind::UnknownEvent => {
            let event = json!({"type": name, "session_id": "s", "data": {"n": 1}});
            format!("insert={place}:{event}")
        }
        Kind::UnknownSubtype => {
            let event = json!({"type": "system", "subtype": name, "session_id": "s"});
            format!("insert={place}:{event}")
        }
        Kind::UnknownField => format!("set={place}:{name}={}", json!({"nested": [1, null, "x"]})),
        Kind::JunkFigure => format!("set=result:{}={}", part.choose(FIGURES), part.choose(JUNK)),
        Kind::MissingFigure => format!("remove=result:{}", part.choose(FIGURES)),
        _ => return Vec::new(),
    };
    vec![fault]
}
