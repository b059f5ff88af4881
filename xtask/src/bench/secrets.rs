//! How the time to record grows with the number of secrets.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::Bench;
use super::table::list;
use super::timing::interleaved;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let mut times = Vec::new();
    for count in [3_000, 30_000, 300_000] {
        fs::write(bench.path("secrets.txt"), tool_results(count))?;
        let mut record = || {
            let _ = fs::remove_file(bench.path("secrets.jsonl"));
            bench.tool(&[
                "record",
                "-o",
                "secrets.jsonl",
                "--claude",
                "/bin/cat",
                "--",
                "claude",
                "secrets.txt",
            ])
        };
        let [time] = interleaved(3, [&mut record])?;
        times.push(time);
    }
    list(
        "`record` of 3,000, 30,000 and 300,000 different secrets",
        &times,
        "ms",
        "linear",
    );
    Ok(())
}

/// Events that each name a new secret. All the secrets start alike, which is the hardest case.
fn tool_results(count: u64) -> String {
    let event = |number: u64| {
        let text = format!(
            "API_TOKEN=made-up-{:016x}",
            number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
        );
        json!({"type": "user", "tool_use_result": text}).to_string() + "\n"
    };
    (1..=count).map(event).collect()
}
