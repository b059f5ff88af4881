//! One run of a host on one case: draws the case's values, sets up the fake, and gathers the evidence.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use super::host::{self, Ran};
use super::{Case, Conduct, Feature, Mode, Suite};
use crate::harness::fixture::Fixture;
use crate::harness::launch;
use crate::replay::compile::CassetteInput;
use crate::replay::failure::Blame;
use crate::replay::journal;
use crate::replay::journal::Call;
use crate::replay::store::{InternalOptions, PROMPT_FIELD, ReplayOptions};
use crate::replay::verify::UnusedFault;
use crate::sys;
use crate::util::home::ScratchHome;

/// A fake whose host has exited gets EOF, and needs this long at most to go.
const TIME_TO_LEAVE: Duration = Duration::from_millis(1000);

const WORDS: [&str; 12] = [
    "amber", "birch", "cobalt", "dune", "ember", "fjord", "garnet", "heron", "indigo", "juniper",
    "kestrel", "lichen",
];

/// The deadline in a case that waits for it to pass.
const SHORT_TIMEOUT: Duration = Duration::from_millis(1200);
const LONG_TIMEOUT: Duration = Duration::from_secs(8);

/// All that the judge is shown of one run of the host.
pub(super) struct Trial {
    /// With its values filled in.
    pub case: Case,
    /// What every count and cost was multiplied by.
    pub scale: u64,
    /// How many prompts the host was given.
    pub prompts: usize,
    /// The deadline that the host was given.
    pub timeout: Duration,
    /// After this long, the host counts as hung.
    pub limit: Duration,
    pub started_ms: u64,
    pub ran: Ran<Survivors>,
    pub calls: Vec<Call>,
    pub guard_complaint: Option<String>,
    /// The faults of the case and its cassettes that had no effect.
    pub unused_faults: Vec<UnusedFault>,
}

/// The ids of the processes that outlived the host.
#[derive(Default)]
pub(super) struct Survivors {
    pub fakes: Vec<u32>,
    /// The children that the fakes started.
    pub children: Vec<u32>,
}

impl Suite {
    pub(super) fn try_case(&self, case: &Case) -> Result<Trial> {
        let mut random = Rng::with_seed(self.seed_for(case));
        let values = draw_values(&mut random);
        let scale = random.u64(2..60);
        let case = case.filled(&values)?;

        let fixture = self.fixture(&case, scale)?;
        let timeout = self.timeout_for(&case);
        let mut request = json!({
            "claude": fixture.claude(),
            "prompts": [format!("Question {}", values["question"])],
            "timeout_ms": timeout.as_millis() as u64,
        });
        self.add_case_request(&case, &mut request);
        let prompt = request["prompts"][0].as_str().unwrap_or_default();
        let mut command = launch::host_command(&self.host.words(prompt, timeout))?;
        fixture.cover(&mut command)?;
        self.home.fill(fixture.guard.home())?;
        self.home.redirect(&mut command, fixture.guard.home());
        let temp_dir = sys::private_temp_dir()?;
        command.env("TMPDIR", temp_dir.path());
        command.envs(&case.env);
        let input = match self.host.mode {
            Mode::Adapter => format!("{request}\n"),
            Mode::BlackBox if self.host.has_placeholder("{prompt}") => String::new(),
            Mode::BlackBox => prompt.into(),
        };
        let prompts = match self.host.mode {
            Mode::Adapter => request["prompts"].as_array().map_or(1, Vec::len),
            Mode::BlackBox => 1,
        };

        let limit = timeout + self.patience;
        let started_ms = journal::now_ms();
        let dir = fixture.dir().to_owned();
        let conduct = case.conduct.clone();
        let find_survivors = move || Survivors::after_a_moment(&dir, &conduct);
        let ran = host::run(command, input, limit, &self.cancelled, find_survivors)
            .with_context(|| format!("cannot start `{}`", self.host.command[0].display()))?;
        Survivors::now(fixture.dir())?.kill();

        let mut unused_faults = crate::replay::verify::unused_faults(fixture.dir())?;
        unused_faults.retain(|unused| unused.given.fault.to_string() != scale_fault(scale));
        let calls = journal::spawns(fixture.dir())?;
        let mut failures = calls.iter().filter_map(|call| call.failed.as_ref());
        if let Some(failed) = failures.find(|failed| failed.blame == Blame::Machine) {
            anyhow::bail!("{failed}");
        }
        Ok(Trial {
            unused_faults,
            calls,
            case,
            scale,
            prompts,
            timeout,
            limit,
            started_ms,
            ran,
            guard_complaint: fixture.guard.complaint(),
        })
    }

    /// Each case has a seed of its own, so that it gets the same values when it is run alone.
    fn seed_for(&self, case: &Case) -> u64 {
        case.id.bytes().fold(self.seed, |seed, byte| {
            seed.wrapping_mul(31).wrapping_add(byte.into())
        })
    }

    fn timeout_for(&self, case: &Case) -> Duration {
        if case.requires(Feature::Deadline) && !case.conduct.promptly {
            self.slack + SHORT_TIMEOUT
        } else {
            self.slack + LONG_TIMEOUT
        }
    }

    fn add_case_request(&self, case: &Case, request: &mut Value) {
        for (key, value) in &case.request {
            request[key] = value.clone();
        }
        // These are lower bounds on what a healthy run needs, so a slow machine gets more.
        for key in ["idle_timeout_ms", "cancel_after_ms", "interrupt_after_ms"] {
            if let Some(ms) = request[key].as_u64() {
                request[key] = (ms + self.slack.as_millis() as u64).into();
            }
        }
    }

    fn fixture(&self, case: &Case, scale: u64) -> Result<Fixture> {
        let mut inputs = Vec::new();
        for (position, name) in case.play.iter().enumerate() {
            let mut faults = vec![scale_fault(scale).parse()?];
            if position == 0 {
                for fault in &case.faults {
                    faults.push(self.fill_durations(fault).parse()?);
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
            internal: InternalOptions {
                // A host with a minimum version must still be shown what an older release sent.
                claims_version: Some(crate::versions::PINNED),
                await_prompts: true,
                trace: true,
                only_named_settings: true,
            },
            ..ReplayOptions::default()
        };
        Fixture::set_in(
            sys::private_temp_dir_in(self.scratch.path())?,
            ScratchHome::empty,
            &self.program,
            inputs,
            options,
        )
    }

    /// `{long}` in a fault is a number of seconds that outlasts an idle limit. `{short}` is a quarter of it.
    fn fill_durations(&self, fault: &str) -> String {
        let long = 1.3 + 1.5 * self.slack.as_secs_f64();
        fault
            .replace("{long}", &format!("{long:.2}"))
            .replace("{short}", &format!("{:.2}", long / 4.0))
    }
}

fn scale_fault(scale: u64) -> String {
    format!("scale={scale}")
}

/// The values of a case's placeholders, such as `{answer}`.
fn draw_values(random: &mut Rng) -> BTreeMap<&'static str, String> {
    let mut values = BTreeMap::new();
    for name in ["answer", "question", "aside"] {
        let word = WORDS[random.usize(..WORDS.len())];
        values.insert(name, format!("{word}-{}", random.u32(100_000..1_000_000)));
    }
    values.insert("uuid", crate::util::uuid::new_uuid());
    values.insert(
        "reset",
        random.u64(2_000_000_000..2_100_000_000).to_string(),
    );
    values.insert("filler", "many words ".repeat(30_000));
    values
}

impl Survivors {
    fn now(dir: &Path) -> io::Result<Self> {
        let (fakes, children) = journal::survivors(dir)?;
        Ok(Survivors { fakes, children })
    }

    /// Gives the processes that `conduct` judges up to [`TIME_TO_LEAVE`] to end.
    fn after_a_moment(dir: &Path, conduct: &Conduct) -> Self {
        let deadline = Instant::now() + TIME_TO_LEAVE;
        loop {
            let alive = Survivors::now(dir).unwrap_or_default();
            let awaits_children = conduct.ends_children && !alive.children.is_empty();
            let all_gone = alive.fakes.is_empty() && !awaits_children;
            if all_gone || Instant::now() > deadline {
                return alive;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn kill(self) {
        for pid in self.fakes.into_iter().chain(self.children) {
            sys::kill(pid);
        }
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

    /// The turns that the fake replayed, in order.
    pub fn turns(&self) -> Vec<&journal::Played> {
        let mut turns: Vec<_> = self.calls.iter().flat_map(|call| &call.turns).collect();
        turns.sort_by_key(|turn| turn.at_ms);
        turns
    }
}
