//! Compiles cassettes into a tape, an index and a manifest.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail, ensure};

use super::sessions::Sessions;
use super::{Compiled, Compiler};
use crate::cassette::{Entry, Frame, Header, Opened, Start};
use crate::decode::carries_totals_over_resume;
use crate::protocol::args;
use crate::protocol::args::{Flags, MCP_COMMAND, Options, UsageError};
use crate::protocol::environment::is_compared;
use crate::redact::placeholder;
use crate::replay::compile::CassetteInput;
use crate::replay::store::index::{Row, hash};
use crate::replay::store::leniency::{self, Leniency, RECORDER_DEFAULT};
use crate::replay::store::meta::RunMeta;
use crate::replay::store::tape::TapeWriter;
use crate::replay::store::{GivenFault, Manifest, ReplayOptions};
use crate::util::text::suggestion;
use crate::versions::VersionProfile;

/// All of a state folder but its tape.
pub(in crate::replay) struct CompiledCassettes {
    pub manifest: Manifest,
    /// The index, in the order of play.
    pub rows: Vec<Row>,
    pub faults: Vec<GivenFault>,
}

/// Writes the tape to `tape`, and returns the rest.
pub(in crate::replay) fn compile(
    inputs: Vec<CassetteInput>,
    options: ReplayOptions,
    tape: impl Write,
) -> Result<CompiledCassettes> {
    Builder::new(options, tape).fill(inputs)
}

struct Builder<W> {
    plan: Manifest,
    tape: TapeWriter<W>,
    rows: Vec<Row>,
    runs: u32,
    fields: Vec<String>,
    faults: Vec<GivenFault>,
}

impl<W: Write> Builder<W> {
    fn new(mut play: ReplayOptions, out: W) -> Self {
        let flags = Flags::pinned();
        for field in &mut play.ignore {
            let flag = format!("--{}", field.trim_start_matches('-'));
            *field = flags.find(&flag).map_or(&*flag, |flag| flag.name())[2..].to_owned();
        }
        let flag_names = flags
            .all()
            .filter_map(|flag| flag.name().strip_prefix("--"));
        let fields = flag_names
            .chain(["prompt", "replies", "hooks", "env", MCP_COMMAND])
            .map(str::to_owned)
            .collect();
        // The plan is JSON, which cannot hold a path that is not UTF-8.
        let user_home = crate::util::home::user_home().filter(|home| home.to_str().is_some());
        let plan = Manifest {
            options: play,
            user_home,
            user_config_folders: crate::util::home::user_config_folders(),
            ..Manifest::default()
        };
        let tape = TapeWriter { out, position: 0 };
        Builder {
            plan,
            tape,
            rows: Vec::new(),
            runs: 0,
            fields,
            faults: Vec::new(),
        }
    }

    fn fill(mut self, tracks: Vec<CassetteInput>) -> Result<CompiledCassettes> {
        let play = &self.plan.options;
        self.plan.profile = play
            .as_version
            .as_ref()
            .map(VersionProfile::of)
            .transpose()?
            .unwrap_or_default();
        self.plan.version = play
            .as_version
            .as_ref()
            .or(play.claims_version.as_ref())
            .map(ToString::to_string)
            .unwrap_or_default();
        for track in tracks {
            self.add(track)?;
        }
        if let Some(field) = self
            .plan
            .options
            .ignore
            .iter()
            .find(|field| !self.fields.contains(field) && !is_compared(field))
        {
            bail!(
                "--ignore takes `prompt`, `replies`, `hooks`, `mcp-command`, `env`, or the name of a flag or of a variable that is compared, not `{field}`{}",
                suggestion(field, &self.fields)
            );
        }
        if self.plan.version.is_empty() {
            self.plan.version = crate::versions::PINNED.to_string();
        }
        self.plan.has_odd_starts = self
            .rows
            .iter()
            .any(|row| row.fails_at_start || row.resumes_outside);
        for fault in self.plan.options.faults.iter().cloned() {
            self.faults.push(GivenFault {
                fault,
                cassette: None,
                runs: 1..self.runs + 1,
            });
        }
        self.tape.out.flush()?;
        self.rows.sort_by_key(|row| (row.run, row.turn));
        Ok(CompiledCassettes {
            manifest: self.plan,
            rows: self.rows,
            faults: self.faults,
        })
    }

    fn add(&mut self, track: CassetteInput) -> Result<()> {
        let Opened {
            header,
            mut faults,
            builtin_faults,
            reader,
        } = track.cassette;
        let recording = reader.header.clone();
        self.plan.has_scripted |= recording.source == crate::cassette::Source::Scripted;
        faults.extend(track.faults);
        // A built-in serves any host, so a host need not be shown all of its edits.
        let given_faults = faults[builtin_faults..].to_vec();
        let first_run = self.runs + 1;
        faults.extend(self.plan.options.faults.clone());
        self.plan.has_faults |= !faults.is_empty();
        let mut version = header.cli;
        let (mut open, mut sessions, first_row) =
            (BTreeMap::new(), Sessions::default(), self.rows.len());
        for entry in reader {
            match entry? {
                Entry::Frame {
                    run,
                    frame: Frame::Start(start),
                    ..
                } => {
                    let label = RunMeta {
                        name: format!("{} run {run}", track.name),
                        cassette: track.name.clone(),
                        any_call: header.any_call,
                        faults: faults.clone(),
                        ..RunMeta::default()
                    };
                    open.insert(run, self.start(label, &start));
                }
                Entry::Frame { run, ms, frame } => {
                    let ends = matches!(frame, Frame::Exit(_));
                    if let Some(compiler) = open.get_mut(&run) {
                        compiler.push(ms, frame, &mut self.tape)?;
                    }
                    if let Some(compiler) = ends.then(|| open.remove(&run)).flatten() {
                        self.finish(compiler, &recording, &mut sessions)?;
                    }
                }
                Entry::Cli(named) => version = Some(named),
                Entry::Command(_) | Entry::Fault(_) => {}
            }
        }
        open.into_values()
            .try_for_each(|compiler| self.finish(compiler, &recording, &mut sessions))?;
        ensure!(
            self.rows.len() > first_row,
            "{}: the cassette holds no run",
            track.name
        );

        for fault in given_faults {
            let cassette = Some(track.name.clone());
            self.faults.push(GivenFault {
                fault,
                cassette,
                runs: first_run..self.runs + 1,
            });
        }

        // A recorder may learn the release only after the last run.
        let carries = version.as_deref().and_then(carries_totals_over_resume) == Some(true);
        for row in &mut self.rows[first_row..] {
            row.carries_totals = carries;
            row.optional |= track.optional;
        }
        if self.plan.version.is_empty() {
            self.plan.version = version.unwrap_or_default();
        }
        Ok(())
    }

    fn start(&mut self, label: RunMeta, start: &Start) -> Compiler {
        if !label.any_call && self.plan.options.as_version.is_none() {
            self.learn_flags(start);
        }
        self.runs += 1;
        let play = &self.plan.options;
        let is_edited = !label.faults.is_empty() || play.say.is_some() || play.structured.is_some();
        let mut compiler = Compiler::new(
            RunMeta {
                number: self.runs,
                ..label
            },
            start,
            &Flags::pinned().and(&self.plan.extra_flags),
            self.plan.options.ignores("prompt"),
            self.tape.position,
        );
        if is_edited {
            compiler.allow_edits();
        }
        compiler
    }

    /// Another release may know flags that the table lacks. If it did not, its run says so itself.
    fn learn_flags(&mut self, start: &Start) {
        while let Err(UsageError::UnknownFlag { word, .. }) =
            args::parse(&Flags::pinned().and(&self.plan.extra_flags), &start.argv)
        {
            let name = word.split('=').next().unwrap_or_default();
            let spec = format!("{name} [value]");
            let plain = name.len() > 2
                && name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            if !plain || self.plan.extra_flags.contains(&spec) {
                return;
            }
            self.fields.push(name.trim_start_matches('-').into());
            self.plan.extra_flags.push(spec);
        }
    }

    /// Writes a run's label, and gives each of its turns a row.
    fn finish(
        &mut self,
        compiler: Compiler,
        header: &Header,
        sessions: &mut Sessions,
    ) -> Result<()> {
        let Compiled {
            mut label,
            rows,
            totals,
            first_prompt_ms,
        } = compiler.finish(&mut self.tape)?;
        if !label.any_call {
            self.plan.first_prompt_ms = self.plan.first_prompt_ms.max(first_prompt_ms);
        }
        sessions.describe_resumed(&mut label);
        label
            .options
            .retain(|field, _| !self.plan.options.ignores(field));
        label.lenient = leniency::of_run(&label, header);
        let options = hash(&likely_options(&label));
        if label.aside.is_none() {
            let call = hash(&(options, rows[0].prompts));
            label.session_name = sessions.add(&label, totals, call, self.runs);
        }
        let mut call = label.options.values().chain(label.aside.iter().flatten());
        let run = Row {
            options: label.aside.as_ref().map_or(options, hash),
            resumes: hash(&label.resumes),
            label: self.tape.note(&label)?,
            run: label.number,
            format: label.format,
            any_call: label.any_call,
            fails_at_start: label.fails_at_start,
            resumes_outside: label.resumes_outside && !label.any_call,
            redacted: !label.lenient.is_empty()
                || call.any(|value| value.contains(placeholder::PREFIX)),
            aside: label.aside.is_some(),
            ..Row::default()
        };
        self.rows.extend(rows.into_iter().map(|turn| Row {
            turn: turn.turn,
            prompts: turn.prompts,
            redacted: run.redacted || turn.redacted,
            optional: run.aside || turn.optional && !run.fails_at_start,
            ..run
        }));
        Ok(())
    }
}

/// The options that the live call most likely has, which are those that the index holds a hash of.
fn likely_options(label: &RunMeta) -> Options {
    let mut options = label.options.clone();
    let (name, value) = RECORDER_DEFAULT;
    if label.lenient.get(name) == Some(&Leniency::Absent) && options[name] == value {
        options.remove(name);
    }
    options
}
