//! Turns events into bytes: as the chosen release would send them, under the run's faults, and in
//! the call's output format. It does no I/O, and writes to a [`Sink`] that the caller passes in.

mod format;
mod release;

use std::time::Duration;

use super::journal::Direction;
use super::store::Manifest;
use crate::fault::{Action, FaultInjector};
use crate::protocol::args::Format;

/// Where a printer's bytes go.
pub trait Sink {
    fn stdout(&mut self, bytes: &[u8]);
    fn stderr(&mut self, bytes: &[u8]);
    /// The reader must get the bytes so far apart from those that follow.
    fn split_here(&mut self);
    /// A line for the trace in a report.
    fn trace(&mut self, _direction: Direction, _bytes: &[u8]) {}
}

/// What a fault asks for that is more than printing.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Pause(Duration),
    StartChild {
        lives: Duration,
        holds_output: bool,
    },
    /// Exit with 0 now.
    Exit,
}

pub struct Printer<'a> {
    manifest: &'a Manifest,
    /// The format that the call asks for, and the one that is printed, which a fault may change.
    asked_format: Format,
    format: Format,
    faults: FaultInjector,
    /// The events that a format which is not a stream prints at the end.
    kept: Vec<String>,
    latest_text: release::LatestText,
}

impl<'a> Printer<'a> {
    pub fn new(manifest: &'a Manifest, format: Format) -> Self {
        Printer {
            manifest,
            asked_format: format,
            format,
            faults: FaultInjector::default(),
            kept: Vec::new(),
            latest_text: release::LatestText::default(),
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn faults(&mut self) -> &mut FaultInjector {
        &mut self.faults
    }

    /// Goes on under these faults.
    pub fn set_faults(&mut self, mut faults: FaultInjector) {
        self.format = faults.choose_format(self.asked_format);
        self.faults = faults;
    }

    /// Prints one event, which ends in LF. Under faults it prints nothing yet, and returns the
    /// actions that take the event's place, each of which goes to [`perform`](Self::perform).
    #[must_use]
    pub fn event(&mut self, line: &str, sink: &mut impl Sink) -> Vec<Action> {
        let latest = &mut self.latest_text;
        let Some(line) = release::as_release_would(self.manifest, self.format, latest, line) else {
            return Vec::new();
        };
        let line = format::fit(self.format, &line);
        if !self.faults.is_idle() {
            return self.faults.event(&line);
        }
        sink.trace(Direction::Stdout, line.as_bytes());
        self.print_event(&line, sink);
        Vec::new()
    }

    /// Does the printing in a fault's action, and returns what is left for the caller.
    pub fn perform(&mut self, action: Action, sink: &mut impl Sink) -> Option<Request> {
        match action {
            Action::Event(line, times) => {
                if times > 0 {
                    sink.trace(Direction::Stdout, line.as_bytes());
                }
                for _ in 0..times {
                    self.print_event(&line, sink);
                }
                None
            }
            Action::Stdout(bytes) => {
                sink.trace(Direction::Stdout, &bytes);
                self.stdout(&bytes, sink);
                None
            }
            Action::Stderr(bytes) => {
                sink.stderr(&bytes);
                None
            }
            Action::Pause(time) => {
                sink.trace(
                    Direction::Process,
                    format!("silent for {time:?}").as_bytes(),
                );
                Some(Request::Pause(time))
            }
            Action::StartChild {
                lives,
                holds_output,
            } => {
                sink.trace(Direction::Process, b"starts a child");
                Some(Request::StartChild {
                    lives,
                    holds_output,
                })
            }
            Action::Cut(line) => {
                sink.trace(Direction::Stdout, b"half a line");
                self.print_first_half(line, sink);
                Some(Request::Exit)
            }
            Action::Stop => {
                sink.trace(Direction::Process, b"stops early");
                self.abandon();
                Some(Request::Exit)
            }
        }
    }

    /// Prints bytes that are no event, whatever the format.
    pub fn stdout(&mut self, bytes: &[u8], sink: &mut impl Sink) {
        if self.faults.is_idle() {
            return sink.stdout(bytes);
        }
        for (position, piece) in self.faults.writes(bytes).iter().enumerate() {
            if position > 0 {
                sink.split_here();
            }
            sink.stdout(piece);
        }
    }

    /// Ends a line whose LF a fault has held back: a host cannot answer what it has not seen whole.
    pub fn end_line(&mut self, sink: &mut impl Sink) {
        if self.faults.owed_newline() {
            sink.stdout(b"\n");
        }
    }

    /// Forgets the events so far: a run that ends early prints nothing unless it streams.
    pub fn abandon(&mut self) {
        self.kept.clear();
    }

    /// Prints what the formats that are not streams keep for the end.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        let text = self.closing_text();
        if !text.is_empty() {
            self.stdout(text.as_bytes(), sink);
        }
    }

    fn print_event(&mut self, line: &str, sink: &mut impl Sink) {
        if self.format.is_stream() {
            self.stdout(line.as_bytes(), sink);
        } else if self.format.prints(line) {
            self.kept.push(line.trim_end().into());
        }
    }

    /// Prints half of what would be printed if this were the last event.
    fn print_first_half(&mut self, mut whole: String, sink: &mut impl Sink) {
        if !self.format.is_stream() {
            self.print_event(&whole, sink);
            whole = self.closing_text();
        }
        self.stdout(&whole.as_bytes()[..whole.len() / 2], sink);
    }

    fn closing_text(&mut self) -> String {
        self.format.closing_text(&std::mem::take(&mut self.kept))
    }
}
