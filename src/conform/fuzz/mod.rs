//! Searches for streams that break a host, and shrinks each to its cause.
//!
//! A [`Specimen`] is a list of parts. `plan` writes its script and what a host must report, and
//! `stream` has the fake play that script into a cassette, which the suite then runs as a case.

mod content;
mod events;
mod faults;
mod known;
mod part;
mod plan;
mod specimen;
mod stream;

use anyhow::{Context, Result, bail};
use fastrand::Rng;
pub use faults::JUNK;
pub use known::Known;
use part::Role;
pub use part::{Kind, Part};
pub use specimen::{Cause, Specimen};
pub use stream::Generated;

use crate::conform::report::{CaseResult, Status};
use crate::conform::{Case, Evidence, Level, Suite};
use crate::sys;
use crate::util::parallel;

const WHY: &str = "The host gets this stream wrong. Without any one of its parts, it does not.";
const RIGHT: &str = "Report the turn as its script has it, whatever comes on the way.";

/// A stream, and how the host did on it.
pub struct Tried {
    /// Its parts.
    pub specimen: Specimen,
    /// What was played.
    pub generated: Generated,
    /// Its id is that of the [`Cause`].
    pub result: CaseResult,
}

impl Tried {
    fn has_failed(&self) -> bool {
        matches!(self.result.status, Status::Fail | Status::Warn)
    }
}

/// Runs generated streams on one host.
pub struct Fuzzer<'a> {
    suite: &'a Suite,
    cases: &'a [Case],
    /// The kinds of part that this host can meet.
    kinds: Vec<Kind>,
    /// The failures that were listed, and those that have been found.
    known: Known,
    /// How many generated streams the host was judged on. Those of the shrinking do not count.
    pub judged: usize,
}

impl<'a> Fuzzer<'a> {
    /// `suite` must be warmed up, and `cases` are the built-in ones.
    pub fn new(suite: &'a Suite, cases: &'a [Case], known: Known) -> Result<Self> {
        let mut kinds = Vec::new();
        for kind in Kind::ALL {
            if suite.can_reach(case_of(*kind, cases)?) {
                kinds.push(*kind);
            }
        }
        Ok(Fuzzer {
            suite,
            cases,
            kinds,
            known,
            judged: 0,
        })
    }

    /// The kinds of part that the host's arguments rule out, or that its output format hides.
    pub fn unreachable(&self) -> Vec<Kind> {
        let mut kinds = Kind::ALL.to_vec();
        kinds.retain(|kind| !self.kinds.contains(kind));
        kinds
    }

    /// Tries `count` streams, and returns the shrunk stream of each new cause of a failure.
    ///
    /// `progress` is told how many streams were tried. An interrupt ends the search early.
    pub fn search(&mut self, count: usize, progress: impl Fn(usize)) -> Result<Vec<Tried>> {
        // Each stream has a generator of its own, so what is found leaves the later streams alone.
        let mut seeds = Rng::with_seed(self.suite.seed);
        let mut found = Vec::new();
        let mut tried = 0;
        while tried < count && !self.suite.is_cancelled() {
            let mut batch = Vec::new();
            for _ in 0..self.suite.jobs.min(count - tried) {
                let random = &mut seeds.fork();
                let mut specimen = Specimen::generate(random, &self.kinds);
                self.known.steer_clear(&mut specimen, random);
                batch.push(specimen);
            }
            for outcome in self.try_all(&batch)? {
                self.judged += usize::from(outcome.result.status != Status::Skip);
                if outcome.has_failed() {
                    self.investigate(outcome, &mut found)?;
                }
            }
            tried += batch.len();
            progress(tried);
        }
        Ok(found)
    }

    /// Runs the host on one stream.
    pub fn try_one(&self, specimen: &Specimen) -> Result<Tried> {
        let generated = Generated::of(specimen, &self.suite.program)
            .with_context(|| format!("cannot generate the stream {specimen}"))?;
        let folder = sys::private_temp_dir()?;
        let path = folder.path().join("generated.jsonl");
        generated.write_events(&path)?;
        let case = Case {
            // A host that tries again after a failure gets an answer.
            play: vec![path.display().to_string(), "hello".into()],
            faults: generated.faults.clone(),
            say: generated.answer.clone(),
            expect: vec![generated.expect.clone()],
            evidence: Some(Evidence::Combined),
            why: WHY.into(),
            right: RIGHT.into(),
            seen: generated.origin.clone(),
            ..Case::plain(&Cause::of(specimen).to_string())
        };
        let mut result = self.suite.run_one(&case);
        if result.status == Status::Error {
            bail!("cannot run the stream {specimen}: {}", result.reason);
        }
        // Advice, such as not to retry in vain, is judged by the cases that are about it.
        result.findings.retain(|finding| {
            finding.level == Level::Must && !self.known.excuses(specimen, finding.check)
        });
        self.grade(specimen, &mut result)?;
        Ok(Tried {
            specimen: specimen.clone(),
            generated,
            result,
        })
    }

    /// As in `conform`, a fault that no release is known to send can only warn.
    fn grade(&self, specimen: &Specimen, result: &mut CaseResult) -> Result<()> {
        let faults = specimen.with_role(Role::Fault);
        for part in faults.chain(specimen.with_role(Role::FatalFault)) {
            if case_of(part.kind, self.cases)?.evidence() == Evidence::Derived {
                result.evidence = Some(Evidence::Derived);
                result.level = Level::Should;
            }
        }
        if result.status == Status::Skip {
            return Ok(());
        }
        result.status = match (result.findings.first(), result.level) {
            (None, _) => Status::Pass,
            (Some(_), Level::Must) => Status::Fail,
            (Some(_), Level::Should) => Status::Warn,
        };
        result.reason = result
            .findings
            .first()
            .map(ToString::to_string)
            .unwrap_or_default();
        Ok(())
    }

    fn try_all(&self, batch: &[Specimen]) -> Result<Vec<Tried>> {
        let all = parallel::map(batch, self.suite.jobs, |specimen| self.try_one(specimen));
        // An interrupt also reaches the host and the fake, and what they do then means nothing.
        if self.suite.is_cancelled() {
            return Ok(Vec::new());
        }
        all.into_iter().collect()
    }

    /// Shrinks a failure, notes its cause, and adds it to `found` unless that cause is known.
    fn investigate(&mut self, failure: Tried, found: &mut Vec<Tried>) -> Result<()> {
        // An earlier stream of the same batch may have shown its cause.
        if self.known.explains(&failure) {
            return Ok(());
        }
        let shortest = self.shrink(failure, Specimen::shorter)?;
        let first_cause = Known::entry_for(&shortest);
        let plainest = self.shrink(shortest, |specimen| {
            [specimen.plainer(&self.kinds), specimen.shorter()].concat()
        })?;
        let is_new = !self.known.explains(&plainest);
        self.known.add(first_cause);
        self.known.add(Known::entry_for(&plainest));
        if is_new && !self.suite.is_cancelled() {
            // An earlier failure may have been the same one, in an order that needed more parts.
            let entry = Known::entry_for(&plainest);
            found.retain(|earlier| !entry.explains(earlier));
            found.push(plainest);
        }
        Ok(())
    }

    /// Goes on to the first of `simpler` on which the host still fails, until there is none.
    fn shrink(
        &self,
        mut failure: Tried,
        simpler: impl Fn(&Specimen) -> Vec<Specimen>,
    ) -> Result<Tried> {
        'shrinking: loop {
            // All but the first failure of a batch is wasted, so batches are small.
            for batch in simpler(&failure.specimen).chunks(parallel::cores()) {
                if let Some(smaller) = self.try_all(batch)?.into_iter().find(Tried::has_failed) {
                    failure = smaller;
                    continue 'shrinking;
                }
            }
            return Ok(failure);
        }
    }
}

fn case_of(kind: Kind, cases: &[Case]) -> Result<&Case> {
    let found = cases.iter().find(|case| case.id == kind.case());
    found.with_context(|| format!("there is no case {}", kind.case()))
}
