//! Reads stdin into lines, and tells the journal.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::time::Duration;

use crate::decode::{Line, Lines};
use crate::replay::journal::{Journal, JournalEvent};
use crate::sys::{self, Blocking};

/// Most calls have little or no input, so the first read is small.
const FIRST_READ_BYTES: usize = 2 << 10;
const READ_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Stdin {
    splitter: Lines,
    /// The lines that have been read, and not yet taken.
    pub lines: VecDeque<String>,
    pub state: State,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum State {
    /// It is open, and nothing has come.
    #[default]
    Silent,
    /// It is open, and something has come.
    Started,
    Closed,
}

impl Stdin {
    /// Reads what comes within `limit`.
    pub fn read(&mut self, limit: Duration, journal: &Journal) -> io::Result<()> {
        let size = match self.state {
            State::Silent => FIRST_READ_BYTES,
            State::Started => READ_BYTES,
            State::Closed => {
                std::thread::sleep(limit);
                return Ok(());
            }
        };
        let stdin = io::stdin();
        if sys::wait_readable([&stdin], Some(limit))? == [false] {
            return Ok(());
        }
        let mut buffer = vec![0; size];
        let length = Blocking(&stdin).read(&mut buffer).unwrap_or(0);
        self.state = if length == 0 {
            State::Closed
        } else {
            State::Started
        };

        let first_new = self.lines.len();
        let mut keep = |line: Line<'_>| {
            self.lines.push_back(match line {
                Line::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
                Line::TooLong => "(a line over the limit)".into(),
            })
        };
        self.splitter.push(&buffer[..length], &mut keep);
        if length == 0 {
            self.splitter.finish(&mut keep);
        }

        let new_lines = self.lines.range(first_new..);
        let redacted = new_lines.map(|line| journal.without_secrets(line));
        if let Some(text) = redacted.reduce(|text, line| text + line) {
            journal.note(JournalEvent::Stdin(text));
        }
        if length == 0 {
            journal.note(JournalEvent::Eof);
        }
        Ok(())
    }

    /// All the lines as one text. A single line, which may be huge, is not copied.
    pub fn take_text(&mut self) -> String {
        let mut text = self.lines.pop_front().unwrap_or_default();
        text.extend(self.lines.drain(..));
        text
    }
}
