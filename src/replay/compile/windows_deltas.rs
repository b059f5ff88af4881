//! Prepares a cassette's deltas for a replay on Windows.

use std::collections::{BTreeMap, VecDeque};

use crate::cassette::{Entry, Frame, Reader};
use crate::redact::WindowsDeltas;
use crate::util::FileError;

/// A cassette's entries, with backslashes in the paths of its deltas.
pub(super) struct ForWindows {
    reader: Reader,
    runs: BTreeMap<u32, WindowsDeltas>,
    ready: VecDeque<Entry>,
}

impl ForWindows {
    pub fn new(reader: Reader) -> Self {
        ForWindows {
            reader,
            runs: BTreeMap::new(),
            ready: VecDeque::new(),
        }
    }

    fn add(&mut self, run: u32, frames: Vec<(u64, Frame)>) {
        for (ms, frame) in frames {
            self.ready.push_back(Entry::Frame { run, ms, frame });
        }
    }
}

impl Iterator for ForWindows {
    type Item = Result<Entry, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            match self.reader.next() {
                Some(Ok(Entry::Frame { run, ms, frame })) => {
                    let frames = self.runs.entry(run).or_default().push(ms, frame);
                    self.add(run, frames);
                }
                Some(other) => return Some(other),
                None => {
                    let (run, mut deltas) = self.runs.pop_first()?;
                    self.add(run, deltas.finish());
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
