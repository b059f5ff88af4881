//! Searches for a stream that breaks a host, and shrinks it.

mod generate;

use std::io::{self, Write};

pub use generate::{JUNK, Specimen};

use crate::cassette::{Entry, Header, Source, Writer};
use crate::conform::report::{CaseResult, Status};
use crate::conform::{Case, Expect, Suite};
use crate::util::parallel;

/// A specimen that a host fails, and that has no simpler form which it fails too.
pub struct Found {
    /// The seed of the specimen before it was shrunk.
    pub seed: u64,
    /// The shrunk specimen.
    pub specimen: Specimen,
    /// The host's result on it.
    pub result: CaseResult,
}

/// Tries `count` specimens from the suite's seed on. `tried` hears of each.
pub fn search(suite: &Suite, count: u64, tried: impl Fn() + Sync) -> Option<Found> {
    let failure = |specimen: &Specimen| {
        let result = suite.run_one(&case_of(specimen));
        tried();
        (result.status == Status::Fail && !suite.is_cancelled()).then_some(result)
    };
    let first_failing = |specimens: &[Specimen]| {
        let results = parallel::map(specimens, suite.jobs, failure)
            .into_iter()
            .enumerate();
        results
            .filter_map(|(position, result)| Some((position, result?)))
            .next()
    };
    let (seed, mut specimen, mut result) = (0..count)
        .step_by(suite.jobs)
        .take_while(|_| !suite.is_cancelled())
        .find_map(|start| {
            let seeds: Vec<_> = (start..count)
                .take(suite.jobs)
                .map(|offset| suite.seed.wrapping_add(offset))
                .collect();
            let mut batch: Vec<_> = seeds
                .iter()
                .map(|seed| for_host(Specimen::generate(*seed), suite))
                .collect();
            first_failing(&batch)
                .map(|(position, result)| (seeds[position], batch.swap_remove(position), result))
        })?;
    loop {
        let mut simpler = specimen.simpler();
        let Some((position, its_result)) = first_failing(&simpler) else {
            return Some(Found {
                seed,
                specimen,
                result,
            });
        };
        (specimen, result) = (simpler.swap_remove(position), its_result);
    }
}

/// The text format cannot show that a result is missing, and an answer there cannot be told from noise.
fn for_host(mut specimen: Specimen, suite: &Suite) -> Specimen {
    if !suite.has("json") {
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
        [format!("say={}", self.answer(core))]
            .into_iter()
            .chain(self.faults())
            .try_for_each(|fault| {
                writer.write(&Entry::Fault(fault.parse().map_err(io::Error::other)?))
            })
    }
}
