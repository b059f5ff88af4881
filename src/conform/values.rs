//! The words and figures that are drawn anew for each run, so that no host can pass by rote.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::sys::LONG_ARGUMENT_BYTES;

const WORDS: [&str; 12] = [
    "amber", "birch", "cobalt", "dune", "ember", "fjord", "garnet", "heron", "indigo", "juniper",
    "kestrel", "lichen",
];

const FILLER: &str = "many words ";

pub(super) struct Values {
    /// What a case's placeholders, such as `{answer}`, stand for.
    pub placeholders: BTreeMap<&'static str, String>,
    /// What every count and cost is multiplied by.
    pub scale: u64,
}

impl Values {
    /// Each case has a seed of its own, so that it gets the same values when it is run alone.
    pub fn draw(seed: u64, case_id: &str) -> Values {
        let own_seed = case_id.bytes().fold(seed, |seed, byte| {
            seed.wrapping_mul(31).wrapping_add(byte.into())
        });
        let mut random = Rng::with_seed(own_seed);
        let mut placeholders = BTreeMap::new();
        for name in ["answer", "question", "aside"] {
            let word = WORDS[random.usize(..WORDS.len())];
            placeholders.insert(name, format!("{word}-{}", random.u32(100_000..1_000_000)));
        }
        placeholders.insert("uuid", crate::util::uuid::new_uuid());
        let reset = random.u64(2_000_000_000..2_100_000_000);
        placeholders.insert("reset", reset.to_string());
        placeholders.insert("filler", FILLER.repeat(30_000));
        Values {
            placeholders,
            scale: random.u64(2..60),
        }
    }

    /// Shortens `{filler}` to what the system allows an argument: 110 KB, which still fills a pipe,
    /// or 27 KB on Windows.
    pub fn fit_in_an_argument(&mut self) {
        let filler = FILLER.repeat(LONG_ARGUMENT_BYTES / FILLER.len());
        self.placeholders.insert("filler", filler);
    }
}
