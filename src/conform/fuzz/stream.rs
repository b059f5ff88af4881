//! Turns a specimen into a cassette, by playing its script on the fake.
//!
//! The host then gets a cassette, which is data. So its own flags, hooks and settings cannot take the
//! script off its course, nothing can run, and the file that is saved is the one that was judged.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::content::MCP_SERVER;
use super::events::Events;
use super::faults::faults;
use super::part::{Kind, Part};
use super::plan::Plan;
use super::specimen::Specimen;
use crate::cassette::{Cassette, Entry, Frame, Header, Run, Source, Start, Stream, Writer};
use crate::conform::Expect;
use crate::decode::Outcome;
use crate::protocol::environment::MAX_RETRIES;
use crate::protocol::script::Script;
use crate::replay::compile::CassetteInput;
use crate::replay::store::ReplayOptions;
use crate::replay::{SHIM_NAME, install};
use crate::sys::{self, Exit};
use crate::util::splice::escape;

/// The call for which the script is played. Every other format can be made from its output.
const CALL: &[&str] = &[
    "-p",
    "Go on.",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
];

/// A specimen as the host gets it.
pub struct Generated {
    cassette: Cassette,
    pub(super) faults: Vec<String>,
    /// Where the events come from, in words.
    pub(super) origin: String,
    pub(super) expect: Expect,
    pub(super) answer: String,
}

impl Generated {
    /// `program` is a binary of this package, on the file system of the temporary folder.
    pub(super) fn of(specimen: &Specimen, program: &Path) -> Result<Self> {
        let plan = Plan::of(specimen);
        let (mut events, exit) = play(&plan, program)?;
        let edits = edit(&mut events, specimen, &plan)?;
        let outcome = plan.expect.outcome.unwrap_or(Outcome::Completed);
        let mut origin = "the fake's output for a generated script".to_owned();
        if !edits.is_empty() {
            origin = format!("derived from {origin}, with {}", edits.join(" and "));
        }
        let about =
            format!("`fuzz --stream {specimen}`: {origin}. The right outcome is {outcome}.");
        Ok(Generated {
            faults: faults(specimen, events.count("assistant")),
            cassette: cassette_of(events, exit, about),
            origin,
            expect: plan.expect,
            answer: plan.answer,
        })
    }

    /// Writes the events, without the faults.
    pub(super) fn write_events(&self, path: &Path) -> Result<()> {
        let written = File::create(path).and_then(|file| self.cassette.write(BufWriter::new(file)));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Saves a cassette at `path`. With faults it is a derived one, whose base goes beside it.
    pub fn save(&self, path: &Path) -> Result<()> {
        if self.faults.is_empty() {
            return self.write_events(path);
        }
        let base = path.with_extension("base.jsonl");
        self.write_events(&base)?;
        let header = Header {
            base: base.file_name().map(|name| name.display().to_string()),
            about: self.cassette.header.about.clone(),
            ..Header::new(Source::Derived)
        };
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut writer = Writer::new(file, &header)?;
        for fault in &self.faults {
            writer.write(&Entry::Fault(fault.parse()?))?;
        }
        Ok(writer.flush()?)
    }
}

/// Makes the edits that the specimen asks for, and returns the words for each.
fn edit(events: &mut Events, specimen: &Specimen, plan: &Plan) -> Result<Vec<&'static str>> {
    let mut edits = Vec::new();
    let reverses = |part: &Part| part.kind == Kind::Parallel && part.choose(&[false, true]);
    if specimen.0.iter().any(reverses) {
        events.reverse_parallel_results();
        edits.push("parallel results reversed");
    }
    for messages_before in &plan.compactions {
        events.add_compaction(*messages_before)?;
        edits.push("a recorded compaction spliced in");
    }
    if let Some(call_id) = &plan.background_call {
        events.interleave_background(call_id)?;
        edits.push("a subagent's events interleaved");
    }
    if specimen.has(Kind::SessionHook) {
        events.add_session_hook()?;
        edits.push("a recorded hook spliced in");
    }
    if specimen.has(Kind::TurnSummary) {
        events.add_turn_summary()?;
        edits.push("a recorded summary spliced in");
    }
    edits.dedup();
    Ok(edits)
}

/// Plays the script in a folder of its own, and returns what the fake printed.
fn play(plan: &Plan, program: &Path) -> Result<(Events, Exit)> {
    let script = Script::from_json(json!({
        // Only a subscription is told of its limits.
        "login": "subscription",
        "env": {MAX_RETRIES: "30"},
        "reply": plan.replies,
    }))?;
    let shim = sys::private_temp_dir()?;
    let inputs = vec![CassetteInput::of_script(script)?];
    install::build(shim.path(), inputs, ReplayOptions::default(), program)?;

    let scratch = sys::private_temp_dir()?;
    let folder = sys::canonicalize(scratch.path())?;
    let mut command = Command::new(shim.path().join(SHIM_NAME));
    command
        .args(CALL)
        .arg("--no-session-persistence")
        .args(plan.max_turns.map(|cap| format!("--max-turns={cap}")))
        .env_clear()
        .envs(sys::home_variables(&folder))
        .current_dir(&folder)
        .stdin(Stdio::null());
    if plan.calls_mcp_tool {
        // The fake dials no server without `--live-mcp`.
        let server = json!({"type": "http", "url": "http://127.0.0.1:9/"});
        let config = json!({"mcpServers": {MCP_SERVER: server}});
        command.arg(format!("--mcp-config={config}"));
        command.arg(format!("--allowedTools=mcp__{MCP_SERVER}"));
    }
    let output = command.output()?;
    ensure!(
        output.stderr.is_empty(),
        "the fake cannot play the generated script: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let stdout = String::from_utf8(output.stdout)?;
    let stdout = stdout.replace(&*escape(&folder.to_string_lossy()), "<cassette:cwd>");
    let lines = stdout.lines().map(String::from).collect();
    Ok((Events(lines), output.status.into()))
}

fn cassette_of(events: Events, exit: Exit, about: String) -> Cassette {
    let mut frames = vec![Frame::Eof];
    for line in events.0 {
        frames.push(Frame::Data(Stream::Stdout, (line + "\n").into_bytes()));
    }
    frames.push(Frame::Exit(exit));
    let run = Run {
        start: Start {
            argv: CALL.iter().map(ToString::to_string).collect(),
            ..Start::default()
        },
        frames: frames.into_iter().map(|frame| (0, frame)).collect(),
    };
    let header = Header {
        about: Some(about),
        any_call: true,
        ..Header::new(Source::Imported)
    };
    Cassette {
        header,
        faults: Vec::new(),
        runs: vec![run],
        command: None,
    }
}
