//! Takes secrets, the account and this machine's paths out of a run before it is written.
//!
//! `docs/recording.md` lists what is replaced, and by what.

mod arguments;
mod audit;
mod deltas;
mod fields;
mod key_block;
mod line;
mod patterns;
pub mod placeholder;
mod scrubber;
mod tokens;

pub(crate) use arguments::redact_arguments;
pub use audit::leftovers;
pub(crate) use line::redact;
pub use scrubber::Scrubber;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use crate::cassette::{Frame, Start};
use crate::environment::{API_KEYS, OAUTH_TOKEN, shapes_behaviour};

/// Redacts the frames of one run.
pub struct Redactor {
    scrubber: Scrubber,
    held: deltas::Held,
}

impl Redactor {
    /// Learns from a call what is secret, and returns the call as a cassette may keep it.
    ///
    /// `scrubber` holds what is known beforehand, such as the user's real home.
    pub fn new(
        mut scrubber: Scrubber,
        argv: &[String],
        env: &BTreeMap<String, String>,
        cwd: &Path,
    ) -> (Self, Start) {
        scrubber.reads_account_lines = argv.iter().any(|word| word == "auth");
        scrubber.learn_path(cwd, placeholder::CWD);
        // A shell's name for the working folder may go through a symlink.
        let same_place = |path: &&Path| path.canonicalize().is_ok_and(|real| real == cwd);
        if let Some(logical) = env.get("PWD").map(Path::new).filter(same_place) {
            scrubber.learn_path(logical, placeholder::CWD);
        }
        if let Some(home) = env.get("HOME") {
            scrubber.learn_path(Path::new(home), placeholder::HOME);
        }
        scrubber.learn_environment(env);
        arguments::learn_from_files(argv, cwd, &mut scrubber);

        let argv = redact_arguments(argv, &mut scrubber);
        let kept = env.iter().filter_map(|(name, value)| match name.as_str() {
            name if shapes_behaviour(name) => {
                Some((name.to_owned(), scrubber.text(value).into_owned()))
            }
            name if API_KEYS.contains(&name) || name == OAUTH_TOKEN => {
                Some((name.to_owned(), placeholder::SECRET.into()))
            }
            _ => None,
        });
        let start = Start { argv, env: kept.collect() };
        (Redactor { scrubber, held: deltas::Held::default() }, start)
    }

    /// Takes the next frame, and returns those that are now safe to write, in order.
    pub fn push(&mut self, ms: u64, frame: Frame) -> Vec<(u64, Frame)> {
        let released = self.held.push(ms, frame, &self.scrubber);
        self.redact_each(released)
    }

    /// Returns the frames that were held back in case a secret went on in the next delta.
    pub fn finish(&mut self) -> Vec<(u64, Frame)> {
        let released = self.held.release_all(&self.scrubber);
        self.redact_each(released)
    }

    /// What has been learnt so far, for the runs that follow.
    pub fn scrubber(&self) -> &Scrubber {
        &self.scrubber
    }

    fn redact_each(&mut self, mut frames: Vec<(u64, Frame)>) -> Vec<(u64, Frame)> {
        for (_, frame) in &mut frames {
            let Frame::Data(_, bytes) = frame else { continue };
            if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
                if let Cow::Owned(clean) = redact(text, &mut self.scrubber) {
                    *bytes = clean.into();
                }
                continue;
            }
            let mut clean = Vec::with_capacity(bytes.len());
            for chunk in bytes.utf8_chunks() {
                clean.extend(redact(chunk.valid(), &mut self.scrubber).bytes());
                clean.extend(chunk.invalid());
            }
            *bytes = clean;
        }
        frames
    }
}
