//! One run of a host on one case: sets up the fake, runs the host, and gathers what happened.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::case::ALLOW_OLD_CLI;
use super::host::{self, Ran};
use super::npm_install::NpmInstall;
use super::pace::{Pace, TIMERS};
use super::reach::older_release;
use super::report::UsualStderr;
use super::suite::DEFAULT_PATIENCE;
use super::survivors::Survivors;
use super::values::Values;
use super::warm_up::FIRST_TURN;
use super::watch::{Limits, Watch};
use super::{Case, Invocation, Mode, Suite};
use crate::decode::Outcome;
use crate::harness::fixture::Fixture;
use crate::harness::launch;
use crate::replay::compile::CassetteInput;
use crate::replay::failure::Blame;
use crate::replay::journal::{self, Call};
use crate::replay::store::{InternalOptions, PROMPT_FIELD, ReplayOptions};
use crate::replay::verify::{UnusedFault, unused_faults};
use crate::sys::{self, System};
use crate::util::home::ScratchHome;
use crate::versions::PINNED;

/// A host may pause before a retry for this many times the patience. By default that is a minute.
const BACKOFF_PER_PATIENCE: u32 = 5;

/// The time for a first run to compile or download the host.
const TIME_TO_BUILD: Duration = Duration::from_secs(300);

/// All that the judge is shown of one run of the host.
pub(super) struct Trial {
    /// With its values filled in.
    pub case: Case,
    /// What every count and cost was multiplied by.
    pub scale: u64,
    /// The value of `{question}`.
    pub question: String,
    /// How many prompts the host was given.
    pub prompts: usize,
    pub pace: Pace,
    pub started_ms: u64,
    pub ran: Ran<Survivors>,
    pub calls: Vec<Call>,
    /// Those of the calls that run turns.
    pub invocations: Vec<Invocation>,
    /// See [`Watch::first_cli_gone_ms`].
    pub first_cli_gone_ms: Option<u64>,
    pub guard_complaint: Option<String>,
    pub usual_stderr: UsualStderr,
    /// The faults of the case and its cassettes that had no effect.
    pub unused_faults: Vec<UnusedFault>,
}

impl Suite {
    pub(super) fn try_case(&self, case: &Case, pace: Pace) -> Result<Trial> {
        let mut values = Values::draw(self.seed, &case.id);
        if self.host.has_placeholder("{prompt}") && case.own_prompt().is_some() {
            values.fit_in_an_argument();
        }
        let question = values.placeholders["question"].clone();
        let case = case.filled(&values.placeholders)?;
        let install = || NpmInstall::new(self.scratch.path());
        let npm = case.npm_shim.then(install).transpose()?;
        let dir = match &npm {
            Some(npm) => npm.folder_for_the_fake()?,
            None => sys::private_temp_dir_in(self.scratch.path())?,
        };
        let fixture = self.fixture(dir, &case, values.scale, pace)?;
        let claude = npm.as_ref().map_or(fixture.claude(), NpmInstall::shim);
        let request = request_for(&case, &claude, &question, pace)?;
        let prompt = request["prompts"][0].as_str().unwrap_or_default();
        let (input, prompts) = match self.host.mode {
            Mode::Adapter => {
                let prompts = request["prompts"].as_array().map_or(1, Vec::len);
                (request_line(&request), prompts)
            }
            Mode::BlackBox if self.host.has_placeholder("{prompt}") => (String::new(), 1),
            Mode::BlackBox => (prompt.into(), 1),
        };
        let mut words = self.host.words(prompt, pace.timeout(&case));
        if npm.is_some() && launch::names_the_cli(&words[0]) {
            // The spawn would pass the shim by, and might find a real CLI.
            words[0] = fixture.claude().into();
        }
        let mut command = launch::host_command(&words)?;
        let temp_dir = sys::private_temp_dir()?;
        self.isolate(&mut command, &fixture, temp_dir.path())?;
        if let Some(npm) = &npm {
            npm.put_on_path(&mut command)?;
        }
        command.envs(&case.env);

        let started_ms = journal::now_ms();
        let mut watch = Watch::start(
            fixture.dir(),
            self.limits(&case, prompts, pace),
            case.cancel_by,
        );
        let dir = fixture.dir().to_owned();
        let judges_children = case.conduct.ends_children;
        let find_survivors = move || Survivors::after_a_moment(&dir, judges_children);
        let ran = host::run(
            command,
            input,
            || watch.look(),
            &self.cancelled,
            find_survivors,
        )
        .with_context(|| format!("cannot start `{}`", self.host.command[0].display()))?;
        Survivors::now(fixture.dir())?.kill();

        let mut unused_faults = unused_faults(fixture.dir())?;
        unused_faults.retain(|unused| unused.given.fault.to_string() != scale_fault(values.scale));
        let calls = journal::spawns(fixture.dir())?;
        let mut failures = calls.iter().filter_map(|call| call.failed.as_ref());
        if let Some(failed) = failures.find(|failed| failed.blame == Blame::Machine) {
            anyhow::bail!("{failed}");
        }
        Ok(Trial {
            case,
            scale: values.scale,
            question,
            prompts,
            pace,
            started_ms,
            ran,
            invocations: calls.iter().filter_map(Invocation::of).collect(),
            calls,
            first_cli_gone_ms: watch.first_cli_gone_ms,
            guard_complaint: fixture.guard.complaint(),
            usual_stderr: self.usual_stderr.clone(),
            unused_faults,
        })
    }

    /// Gives the host the fake, and a home and a temporary folder that no other case has.
    fn isolate(&self, command: &mut Command, fixture: &Fixture, temp_dir: &Path) -> Result<()> {
        fixture.cover(command)?;
        self.home.fill(fixture.guard.home())?;
        self.home.redirect(command, fixture.guard.home());
        command.envs(sys::TEMP_VARIABLES.iter().map(|name| (name, temp_dir)));
        Ok(())
    }

    fn limits(&self, case: &Case, prompts: usize, pace: Pace) -> Limits {
        let silence = pace.timeout(case) + self.patience;
        let mut limits = Limits {
            // A start that needs the processor takes that much longer beside other cases.
            start: silence + pace.slack * (2 * self.jobs_per_core()),
            silence,
            backoff: self.patience * BACKOFF_PER_PATIENCE,
            turn_fails: !case.expects(Outcome::Completed)
                || case.expect.iter().any(|one| one.either_way),
            turns: case.most_turns(prompts),
        };
        if case.id == FIRST_TURN {
            limits.backoff = Duration::ZERO;
            if self.patience >= DEFAULT_PATIENCE {
                limits.start += TIME_TO_BUILD;
            }
        }
        limits
    }

    fn fixture(&self, dir: TempDir, case: &Case, scale: u64, pace: Pace) -> Result<Fixture> {
        let mut inputs = Vec::new();
        for (position, name) in case.play.iter().enumerate() {
            let mut faults = vec![scale_fault(scale).parse()?];
            if position == 0 {
                for fault in &case.faults {
                    faults.push(pace.fill(fault).parse()?);
                }
            }
            inputs.push(CassetteInput {
                faults,
                optional: true,
                ..Case::open(name)?
            });
        }
        let options = ReplayOptions {
            repeat: true,
            say: Some(case.say.clone()),
            structured: case.structured.clone().or(self.host.structured.clone()),
            auth: case.auth,
            as_version: case.as_version.clone().or(self.as_version.clone()),
            ignore: vec![PROMPT_FIELD.into()],
            // The fake must not give up on a reply before the host's own deadline.
            patience: Some(pace.timeout(case).as_secs_f64().max(8.0) + 2.0),
            internal: InternalOptions {
                claims_version: Some(older_release(case)?.unwrap_or(PINNED)),
                await_prompts: true,
                trace: true,
                only_named_settings: true,
            },
            ..ReplayOptions::default()
        };
        Fixture::set_in(dir, ScratchHome::empty, &self.program, inputs, options)
    }
}

/// What an adapter reads. A black box gets only the first prompt of it.
fn request_for(case: &Case, claude: &Path, question: &str, pace: Pace) -> Result<Value> {
    let mut request = json!({
        "claude": claude,
        "prompts": [format!("Question {question}")],
        "timeout_ms": pace.timeout(case).as_millis() as u64,
    });
    if older_release(case)?.is_some() {
        request[ALLOW_OLD_CLI] = true.into();
    }
    for (key, value) in &case.request {
        request[key] = value.clone();
    }
    for key in TIMERS {
        if let Some(ms) = request[key].as_u64() {
            request[key] = (ms + pace.slack.as_millis() as u64).into();
        }
    }
    Ok(request)
}

/// On Windows a program may read its stdin in the code page, so the line is all ASCII there.
fn request_line(request: &Value) -> String {
    let json = format!("{request}\n");
    if System::THIS != System::Windows {
        return json;
    }
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escaped).collect()
}

fn scale_fault(scale: u64) -> String {
    format!("scale={scale}")
}

impl Trial {
    /// The adapter's replies: the lines of its stdout that are JSON objects with an `ok`.
    pub fn replies(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str::<Value>(&crate::decode::mend(line).0).ok();
        let parsed = self.ran.stdout.split('\n').filter_map(parse);
        parsed.filter(|reply| reply["ok"].is_boolean()).collect()
    }

    /// The turns that the fake replayed, in order.
    pub fn turns(&self) -> Vec<&journal::Played> {
        let mut turns: Vec<_> = self.calls.iter().flat_map(|call| &call.turns).collect();
        turns.sort_by_key(|turn| turn.at_ms);
        turns
    }

    /// When the host ended, in Unix milliseconds.
    pub fn ended_ms(&self) -> u64 {
        self.started_ms + self.ran.time.as_millis() as u64
    }

    /// Whether the host's deadline may have passed while it ran.
    pub fn ran_out_of_time(&self) -> bool {
        self.ran.time >= self.pace.timeout(&self.case)
    }
}
