//! One run of a host on one case: draws the case's values, sets up the fake, and gathers the evidence.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::host::{self, Ran};
use super::{Case, Mode, Suite};
use crate::harness::fixture::Fixture;
use crate::harness::launch;
use crate::replay::compile::CassetteInput;
use crate::replay::failure::Blame;
use crate::replay::journal;
use crate::replay::journal::Call;
use crate::replay::store::ReplayOptions;
use crate::replay::verify::UnusedFault;
use crate::sys;

/// A fake whose host has exited gets EOF, and needs this long at most to go.
const TIME_TO_LEAVE: Duration = Duration::from_millis(1000);

const WORDS: [&str; 12] = [
    "amber", "birch", "cobalt", "dune", "ember", "fjord", "garnet", "heron", "indigo", "juniper",
    "kestrel", "lichen",
];

pub(super) struct Trial {
    /// With its values filled in.
    pub case: Case,
    /// What every count and cost was multiplied by.
    pub scale: u64,
    pub prompts: usize,
    pub timeout: Duration,
    pub limit: Duration,
    pub started_ms: u64,
    /// The fakes that outlived the host, and their children that did.
    pub ran: Ran<(Vec<u32>, Vec<u32>)>,
    pub spawns: Vec<Call>,
    pub guard_complaint: Option<String>,
    /// The faults of the case and its cassettes that had no effect.
    pub unused_faults: Vec<UnusedFault>,
}

impl Suite {
    pub(super) fn try_case(&self, case: &Case) -> Result<Trial> {
        let mut random = fastrand::Rng::with_seed(case.id.bytes().fold(self.seed, |seed, byte| {
            seed.wrapping_mul(31).wrapping_add(byte.into())
        }));
        let timed = case.needs.iter().any(|need| need == "deadline") && !case.conduct.promptly;
        let timeout = self.slack + Duration::from_millis(if timed { 1200 } else { 8000 });
        let mut word = || {
            format!(
                "{}-{}",
                WORDS[random.usize(..WORDS.len())],
                random.u32(100_000..1_000_000)
            )
        };
        let mut values: Vec<_> = ["answer", "question", "aside"]
            .map(|name| (name, word()))
            .into();
        values.push(("uuid", crate::util::uuid::new_uuid()));
        values.push((
            "reset",
            random.u64(2_000_000_000..2_100_000_000).to_string(),
        ));
        values.push(("filler", "many words ".repeat(30_000)));
        let (case, scale) = (case.filled(&values)?, random.u64(2..60));

        let stage = self.stage(&case, scale)?;
        let mut request = json!({"claude": stage.claude(), "prompts": [format!("Question {}", values[1].1)], "timeout_ms": timeout.as_millis() as u64});
        for (key, value) in &case.request {
            request[key] = value.clone();
        }
        // These are lower bounds on what a healthy run needs, so a slow machine gets more.
        for key in ["idle_timeout_ms", "cancel_after_ms", "interrupt_after_ms"] {
            if let Some(ms) = request[key].as_u64() {
                request[key] = (ms + self.slack.as_millis() as u64).into();
            }
        }
        let prompt = request["prompts"][0].as_str().unwrap_or_default();
        let mut command = launch::host_command(&self.host.words(prompt, timeout))?;
        stage.cover(&mut command)?;
        command.envs(&case.env);
        let input = match self.host.mode {
            Mode::Adapter => format!("{request}\n"),
            Mode::BlackBox if self.host.has_placeholder("{prompt}") => String::new(),
            Mode::BlackBox => prompt.into(),
        };

        let prompts = if self.host.mode == Mode::Adapter {
            request["prompts"].as_array().map_or(1, Vec::len)
        } else {
            1
        };
        let (limit, started_ms) = (timeout + self.patience, journal::now_ms());
        let (shim, judges_children) = (stage.dir().to_owned(), case.conduct.ends_children);
        let ran = host::run(command, input, limit, &self.cancelled, move || {
            survivors(&shim, judges_children)
        });
        let ran =
            ran.with_context(|| format!("cannot start `{}`", self.host.command[0].display()))?;
        let (fakes, children) = journal::survivors(stage.dir())?;
        fakes.into_iter().chain(children).for_each(sys::kill);
        let mut unused_faults = crate::replay::verify::unused_faults(stage.dir())?;
        unused_faults.retain(|unused| unused.given.fault.to_string() != scale_fault(scale));
        let spawns = journal::spawns(stage.dir())?;
        let mut failures = spawns.iter().filter_map(|call| call.failed.as_ref());
        if let Some(failed) = failures.find(|failed| failed.blame == Blame::Machine) {
            anyhow::bail!("{failed}");
        }
        Ok(Trial {
            unused_faults,
            spawns,
            case,
            scale,
            prompts,
            timeout,
            limit,
            started_ms,
            ran,
            guard_complaint: stage.guard.complaint(),
        })
    }

    fn stage(&self, case: &Case, scale: u64) -> Result<Fixture> {
        let mut tracks = Vec::new();
        for (position, name) in case.play.iter().enumerate() {
            let own = case
                .faults
                .iter()
                .filter(|_| position == 0)
                .map(|fault| self.stretched(fault));
            let faults = [scale_fault(scale)]
                .into_iter()
                .chain(own)
                .map(|fault| fault.parse().map_err(anyhow::Error::msg));
            tracks.push(CassetteInput {
                name: name.clone(),
                cassette: Case::open(name)?,
                faults: faults.collect::<Result<_>>()?,
                optional: true,
            });
        }
        let play = ReplayOptions {
            repeat: true,
            say: Some(case.say.clone()),
            structured: case.structured.clone().or(self.host.structured.clone()),
            auth: case.auth,
            as_version: case.as_version.clone().or(self.as_version.clone()),
            // A host with a minimum version must still be shown what an older release sent.
            claims_version: Some(crate::versions::PINNED),
            ignore: vec!["prompt".into()],
            await_prompts: true,
            trace: true,
            ..ReplayOptions::default()
        };
        Fixture::set_in(
            sys::private_temp_dir_in(self.scratch.path())?,
            &self.program,
            tracks,
            play,
        )
    }

    /// `{long}` in a fault is a number of seconds that outlasts an idle limit. `{short}` is a quarter of it.
    fn stretched(&self, fault: &str) -> String {
        let long = 1.3 + 1.5 * self.slack.as_secs_f64();
        fault
            .replace("{long}", &format!("{long:.2}"))
            .replace("{short}", &format!("{:.2}", long / 4.0))
    }
}

fn scale_fault(scale: u64) -> String {
    format!("scale={scale}")
}

fn survivors(dir: &Path, judges_children: bool) -> (Vec<u32>, Vec<u32>) {
    let deadline = Instant::now() + TIME_TO_LEAVE;
    loop {
        let (fakes, children) = journal::survivors(dir).unwrap_or_default();
        if (fakes.is_empty() && (children.is_empty() || !judges_children))
            || Instant::now() > deadline
        {
            return (fakes, children);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Trial {
    /// The adapter's replies: the lines of its stdout that are JSON objects with an `ok`.
    pub fn replies(&self) -> Vec<Value> {
        let parsed =
            self.ran.stdout.split('\n').filter_map(|line| {
                serde_json::from_str::<Value>(&crate::decode::mend(line).0).ok()
            });
        parsed.filter(|reply| reply["ok"].is_boolean()).collect()
    }

    /// The turns that the fake played, in order.
    pub fn turns(&self) -> Vec<&journal::Played> {
        let mut turns: Vec<_> = self.spawns.iter().flat_map(|spawn| &spawn.turns).collect();
        turns.sort_by_key(|turn| turn.at_ms);
        turns
    }
}
