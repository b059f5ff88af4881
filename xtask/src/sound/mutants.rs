//! `cargo xtask mutants`: breaks sound hosts one line at a time, and counts what the gate stops.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, bail, ensure};
use claude_cassette::__internal::conform::report::CaseResult;
use claude_cassette::__internal::util::parallel;
use serde::Deserialize;

use super::{ADAPTER, Host, NO_TOOLS, Runner, Sources, failures, filters};
use crate::{sandbox, workspace};

const LEAST_PERCENT: usize = 95;

/// The hosts that have a file in `xtask/sound/mutants/`.
pub const MUTATED: [&Host; 2] = [&NO_TOOLS, &ADAPTER];

/// Check that a list of known results stops regressions of sound hosts
#[derive(clap::Args)]
pub struct Mutants {
    /// How many mutants run at once
    #[arg(long, default_value_t = 4)]
    at_once: usize,
    /// Only these mutants, each of which must be stopped
    names: Vec<String>,
}

/// One regression.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutant {
    #[serde(skip)]
    name: String,
    /// A path in `xtask/sound/`.
    file: String,
    /// A part of one line, which the file has once.
    old: String,
    new: String,
    breaks: String,
    /// The case that is tried first. All cases follow if it does not stop the mutant.
    stopped_by: Option<String>,
}

impl Mutants {
    pub fn run(self) -> Result<()> {
        sandbox::enter(|| super::install().and_then(|()| workspace::build()))?;
        let runner = Runner::new()?;
        let mut were_stopped = Vec::new();
        for (host, mutants) in self.chosen()? {
            let gate = Gate::write(&runner, host, &[])?;
            let outcomes =
                parallel::map(&mutants, self.at_once, |mutant| gate.try_and_tell(mutant));
            were_stopped.extend(outcomes.into_iter().collect::<Result<Vec<bool>>>()?);
        }
        let total = were_stopped.len();
        let stopped = were_stopped.iter().filter(|stopped| **stopped).count();
        println!("mutants: the gate stopped {stopped} of {total}");
        let least = if self.names.is_empty() {
            LEAST_PERCENT
        } else {
            100
        };
        ensure!(stopped * 100 >= total * least, "that is less than {least}%");
        Ok(())
    }

    fn chosen(&self) -> Result<Vec<(&'static Host, Vec<Mutant>)>> {
        let mut chosen = Vec::new();
        let mut unknown = self.names.clone();
        for host in MUTATED {
            let mut mutants = Mutant::all_of(host)?;
            mutants.retain(|mutant| self.names.is_empty() || self.names.contains(&mutant.name));
            unknown.retain(|name| mutants.iter().all(|mutant| mutant.name != *name));
            if !mutants.is_empty() {
                chosen.push((host, mutants));
            }
        }
        ensure!(
            unknown.is_empty(),
            "no mutant is named {}",
            unknown.join(" or ")
        );
        Ok(chosen)
    }
}

/// Checks that every `step`th mutant of `host` is still stopped by its remembered case.
pub fn check_sample(host: &Host, step: usize) -> Result<()> {
    let mutants = Mutant::all_of(host)?;
    let mut sample = Vec::new();
    for mutant in mutants.iter().step_by(step) {
        if let Some(case) = &mutant.stopped_by {
            sample.push((mutant, case.as_str()));
        }
    }
    ensure!(!sample.is_empty(), "no mutant of the sample has a case");
    let runner = Runner::new()?;
    let cases: Vec<&str> = sample.iter().map(|(_, case)| *case).collect();
    let gate = Gate::write(&runner, host, &cases)?;
    for (mutant, case) in sample {
        let failure = gate.first_failure(&mutant.applied_to(&runner.sources)?, &[case])?;
        ensure!(failure.is_some(), "{case} no longer stops {}", mutant.name);
    }
    Ok(())
}

impl Mutant {
    /// Fails if an edit to the host has outdated any of them.
    fn all_of(host: &Host) -> Result<Vec<Mutant>> {
        let sources = workspace::path("xtask/sound");
        let path = sources.join(format!("mutants/{}.toml", host.name));
        let by_name: BTreeMap<String, Mutant> = toml::from_str(&fs::read_to_string(&path)?)
            .with_context(|| path.display().to_string())?;
        let mut mutants = Vec::new();
        for (name, mutant) in by_name {
            let text = fs::read_to_string(sources.join(&mutant.file))?;
            let count = text.matches(&mutant.old).count();
            ensure!(
                count == 1,
                "{name}: {} has its `old` {count} times",
                mutant.file
            );
            mutants.push(Mutant { name, ..mutant });
        }
        Ok(mutants)
    }

    fn applied_to(&self, sound: &Sources) -> Result<Sources> {
        let sources = Sources::copy_of(sound.path())?;
        let path = sources.path().join(&self.file);
        fs::write(
            &path,
            fs::read_to_string(&path)?.replace(&self.old, &self.new),
        )?;
        Ok(sources)
    }
}

/// `conform --known-failing`, with the list that was written for the sound host.
struct Gate<'a> {
    runner: &'a Runner,
    host: &'a Host,
    list_option: String,
}

impl<'a> Gate<'a> {
    /// Writes the list for these cases, or for all.
    fn write(runner: &'a Runner, host: &'a Host, cases: &[&str]) -> Result<Self> {
        let list = runner.sources.path().join(format!("{}.txt", host.name));
        let list_option = format!("--known-failing={}", list.display());
        let mut options = filters(cases);
        options.extend([list_option.clone(), "--write-known-failing".into()]);
        runner.conform(host, &runner.sources, &options)?;
        let gate = Gate {
            runner,
            host,
            list_option,
        };
        // A gate that stops the sound host would stop every mutant too.
        if let Some(case) = gate.first_failure(&runner.sources, cases)? {
            bail!(
                "the gate stops {} itself: {}: {}",
                host.name,
                case.id,
                case.reason
            );
        }
        Ok(gate)
    }

    /// Prints what became of the mutant, and returns whether it was stopped.
    fn try_and_tell(&self, mutant: &Mutant) -> Result<bool> {
        let sources = mutant.applied_to(&self.runner.sources)?;
        let mut failure = None;
        if let Some(case) = &mutant.stopped_by {
            failure = self.first_failure(&sources, &[case])?;
        }
        if failure.is_none() {
            failure = self.first_failure(&sources, &[])?;
        }
        match &failure {
            Some(case) => {
                let reason = case.reason.replace('\n', " ");
                println!("stopped  {} by {}: {reason:.160}", mutant.name, case.id);
            }
            None => println!("SURVIVED {}: {}", mutant.name, mutant.breaks),
        }
        Ok(failure.is_some())
    }

    fn first_failure(&self, sources: &Sources, cases: &[&str]) -> Result<Option<CaseResult>> {
        let mut options = filters(cases);
        options.extend([self.list_option.clone(), "--fail-fast".into()]);
        let report = self.runner.conform(self.host, sources, &options)?;
        Ok(failures(&report).next().cloned())
    }
}
