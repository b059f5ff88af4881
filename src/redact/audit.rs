//! Looks for what redaction would have taken out of a cassette, such as after an edit by hand.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;

use super::{Redactor, Scrubber, placeholder};
use crate::cassette::{Entry, Frame, Reader};
use crate::util::FileError;

/// Reads the rest of a recording. Returns one finding per line, and never the secret itself.
pub fn leftovers(reader: &mut Reader) -> Result<Vec<FileError>, FileError> {
    let mut known = Scrubber::keeping_placeholders();
    if let Some(home) = std::env::home_dir() {
        known.learn_path(&home, placeholder::HOME);
    }
    known.learn_environment(&crate::protocol::environment::current());
    let mut runs = HashMap::<u32, RunAudit>::new();
    let mut findings = Vec::new();
    while let Some(entry) = reader.next() {
        let Entry::Frame { run, frame, .. } = entry? else {
            continue;
        };
        if let Frame::Start(start) = &frame {
            let (mut redactor, clean) =
                Redactor::new(known.clone(), &start.argv, &start.env, Path::new("/"));
            let unlisted = |name: &String| !clean.env.contains_key(name);
            let mut values = start
                .env
                .iter()
                .filter(|(name, _)| unlisted(name))
                .map(|(_, value)| value);
            let listed: BTreeMap<_, _> = start
                .env
                .clone()
                .into_iter()
                .filter(|(name, _)| !unlisted(name))
                .collect();
            if clean.argv != start.argv
                || clean.env != listed
                || values.any(|value| redactor.scrubber.text(value) != *value)
            {
                findings.push((
                    reader.line(),
                    "the arguments or the environment hold a secret or a home path".into(),
                ));
            }
            runs.insert(
                run,
                RunAudit {
                    redactor,
                    waiting: VecDeque::new(),
                },
            );
        } else if let Some(audit) = runs.get_mut(&run) {
            let ends = matches!(frame, Frame::Exit(_));
            audit.waiting.push_back((frame.clone(), reader.line()));
            let released = audit.redactor.push(0, frame);
            audit.compare(released, &mut findings);
            if ends && let Some(audit) = runs.remove(&run) {
                audit.finish(&mut findings);
            }
        }
    }
    runs.into_values()
        .for_each(|audit| audit.finish(&mut findings));
    findings.sort_by_key(|(line, _)| *line);
    Ok(findings
        .into_iter()
        .map(|(line, cause)| FileError {
            line: Some(line),
            ..reader.error(cause)
        })
        .collect())
}

struct RunAudit {
    redactor: Redactor,
    /// The frames that the redactor holds, as they were, and where.
    waiting: VecDeque<(Frame, u64)>,
}

impl RunAudit {
    fn finish(mut self, findings: &mut Vec<(u64, String)>) {
        let released = self.redactor.finish();
        self.compare(released, findings);
    }

    fn compare(&mut self, released: Vec<(u64, Frame)>, findings: &mut Vec<(u64, String)>) {
        for ((original, line), (_, clean)) in self.waiting.drain(..released.len()).zip(released) {
            if matches!(original, Frame::Effect(_)) && original != clean {
                findings.push((
                    line,
                    "a secret or a private path is left in this effect".into(),
                ));
            }
            let (Frame::Data(_, original), Frame::Data(_, clean)) = (original, clean) else {
                continue;
            };
            let count = |bytes: &[u8], mark: &str| memchr::memmem::find_iter(bytes, mark).count();
            let gained = |marks: &[&str]| {
                marks
                    .iter()
                    .any(|mark| count(&clean, mark) > count(&original, mark))
            };
            let what = if original == clean {
                continue;
            } else if gained(&[placeholder::SECRET, placeholder::VARIABLE]) {
                "a secret"
            } else if gained(&[
                placeholder::EMAIL,
                placeholder::ORGANIZATION,
                placeholder::ACCOUNT,
            ]) {
                "the account's e-mail or organisation"
            } else if gained(&[placeholder::HOME.path, placeholder::HOME.dashed]) {
                "the path of your home folder"
            } else {
                "the description of a command, or the rest of a secret,"
            };
            findings.push((line, format!("{what} is left in this line")));
        }
    }
}
