//! Searches for a stream that breaks a host, and shrinks it.

mod generate;

use std::io::{self, Write};

pub use generate::{JUNK, Specimen};

use crate::cassette::{Entry, Header, Source, Writer};
use crate::conform::report::{CaseResult, Status};
use crate::conform::{Case, Expect, Feature, Suite};
use crate::util::parallel;

/// A generated stream that a host fails.
pub struct Found {
    /// The seed of the specimen before it was shrunk.
    pub seed: u64,
    /// The stream. [`search`] shrinks it until the host passes every simpler form.
    pub specimen: Specimen,
    /// The host's result on it.
    pub result: CaseResult,
}

/// Tries `count` specimens from the suite's seed on, and calls `tried` after each run of the host.
pub fn search(suite: &Suite, count: u64, tried: impl Fn() + Sync) -> Option<Found> {
    for start in (0..count).step_by(suite.jobs) {
        if suite.is_cancelled() {
            break;
        }
        let mut batch = Vec::new();
        for offset in (start..count).take(suite.jobs) {
            let seed = suite.seed.wrapping_add(offset);
            batch.push((seed, for_host(Specimen::generate(seed), suite)));
        }
        if let Some(found) = first_failure(suite, &batch, &tried) {
            return Some(shrink(suite, found, &tried));
        }
    }
    None
}

fn shrink(suite: &Suite, mut found: Found, tried: &(impl Fn() + Sync)) -> Found {
    loop {
        let simpler = found.specimen.simpler().into_iter();
        let batch: Vec<_> = simpler.map(|specimen| (found.seed, specimen)).collect();
        match first_failure(suite, &batch, tried) {
            Some(simpler) => found = simpler,
            None => return found,
        }
    }
}

/// Runs the host on each specimen, which is given with its seed, in parallel.
fn first_failure(
    suite: &Suite,
    batch: &[(u64, Specimen)],
    tried: &(impl Fn() + Sync),
) -> Option<Found> {
    let failures = parallel::map(batch, suite.jobs, |(seed, specimen)| {
        let result = suite.run_one(&case_of(specimen));
        tried();
        if result.status != Status::Fail || suite.is_cancelled() {
            return None;
        }
        Some(Found {
            seed: *seed,
            specimen: specimen.clone(),
            result,
        })
    });
    failures.into_iter().flatten().next()
}

/// The text format cannot show that a result is missing, and an answer there cannot be told from noise.
fn for_host(mut specimen: Specimen, suite: &Suite) -> Specimen {
    if !suite.has(Feature::Json) {
        specimen.fatal = None;
        specimen
            .harmless
            .retain(|fault| !fault.starts_with("noise"));
    }
    specimen
}

fn case_of(specimen: &Specimen) -> Case {
    Case {
        play: vec![specimen.base.into()],
        faults: specimen.faults(),
        say: specimen.answer("{answer}"),
        expect: vec![Expect {
            outcome: Some(specimen.outcome()),
            ..Expect::default()
        }],
        seen: "the fuzzer".into(),
        ..Case::plain("fuzz")
    }
}

impl Specimen {
    /// Writes it as a derived cassette whose answer has `core` in it.
    pub fn write(&self, core: &str, about: String, out: impl Write) -> io::Result<()> {
        let header = Header {
            base: Some(self.base.into()),
            about: Some(about),
            ..Header::new(Source::Derived)
        };
        let mut writer = Writer::new(out, &header)?;
        let mut faults = vec![format!("say={}", self.answer(core))];
        faults.extend(self.faults());
        for fault in faults {
            let fault = fault.parse().map_err(io::Error::other)?;
            writer.write(&Entry::Fault(fault))?;
        }
        Ok(())
    }
}
