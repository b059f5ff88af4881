//! Stdout and stderr, behind the printer.

use std::io::{self, Write};
use std::time::Duration;

use super::signals;
use crate::fault::{Action, FaultInjector};
use crate::protocol::describe_line;
use crate::replay::context::Context;
use crate::replay::journal::{Direction, Journal, JournalEvent, Used, is_control_request};
use crate::replay::printer::{Printer, Request, Sink};
use crate::replay::store::RunMeta;
use crate::sys::{self, Blocking, Exit};

const BUFFER_BYTES: usize = 64 << 10;

/// Long enough for a waiting reader to take a piece by itself.
const BETWEEN_PIECES: Duration = Duration::from_millis(2);

/// Past this many pieces the pauses stop, so that a split run still ends soon.
const MOST_PAUSES: u32 = 400;

/// A host that has not read its output after this long is busy, and gets the request anyway.
const LONGEST_WAIT_FOR_READER: Duration = Duration::from_secs(1);

pub(super) const BETWEEN_LOOKS_AT_HOST: Duration = Duration::from_micros(20);

pub(super) struct Output<'a> {
    pub printer: Printer<'a>,
    pipes: Pipes<'a>,
    /// The run whose faults are loaded. Before the first turn it is a guess.
    run_of_faults: u32,
}

impl<'a> Output<'a> {
    pub fn new(context: &Context<'a>, journal: &'a Journal) -> Self {
        Output {
            printer: Printer::new(context.manifest, context.args.format()),
            pipes: Pipes {
                journal,
                traces: context.options().internal.trace,
                buffer: Vec::new(),
                pauses: 0,
            },
            run_of_faults: 0,
        }
    }

    /// See [`Printer::event`].
    #[must_use]
    pub fn event(&mut self, line: &str) -> Vec<Action> {
        if is_control_request(line) {
            self.pipes.journal.note_request(line);
            self.let_host_catch_up();
        }
        self.printer.event(line, &mut self.pipes)
    }

    /// The SDKs queue events, and answer a request at once. A request that came in one read with
    /// earlier events would overtake them, which the pace of the real CLI does not let it do.
    fn let_host_catch_up(&mut self) {
        self.flush();
        sys::wait_until_read(&io::stdout(), LONGEST_WAIT_FOR_READER);
    }

    /// Whether the host has taken all that was flushed.
    pub fn is_all_read(&self) -> bool {
        sys::wait_until_read(&io::stdout(), Duration::ZERO)
    }

    /// See [`Printer::perform`].
    pub fn perform(&mut self, action: Action) -> Option<Request> {
        self.printer.perform(action, &mut self.pipes)
    }

    pub fn stdout(&mut self, bytes: &[u8]) {
        self.printer.stdout(bytes, &mut self.pipes);
    }

    pub fn stderr(&mut self, bytes: &[u8]) {
        self.pipes.stderr(bytes);
    }

    pub fn flush(&mut self) {
        self.pipes.flush();
    }

    /// Before a wait, the host must have all that it is to answer.
    pub fn flush_whole_lines(&mut self) {
        self.printer.end_line(&mut self.pipes);
        self.flush();
    }

    /// Goes on under the faults of this run.
    pub fn load_faults(&mut self, run: &RunMeta) {
        if !self.printer.faults().is_idle() {
            self.flush_whole_lines();
            self.note_used_faults();
        }
        let faults = FaultInjector::new(run.faults.iter().cloned());
        signals::ignore(faults.ignores_signals());
        self.printer.set_faults(faults);
        self.run_of_faults = run.number;
    }

    /// Tells the journal of each fault that has had its first effect.
    pub fn note_used_faults(&mut self) {
        for fault in self.printer.faults().take_used() {
            let used = Used::fault(self.run_of_faults, &fault);
            self.pipes.journal.note(JournalEvent::Used(used));
        }
    }

    /// Prints what is left, and returns how the process ends under its faults.
    pub fn end(&mut self, exit: Exit) -> Exit {
        self.printer.finish(&mut self.pipes);
        let (hang, exit) = self.printer.faults().ending(exit);
        // The journal comes first: the host may kill the process as soon as it has read the output.
        self.note_used_faults();
        self.flush();
        std::thread::sleep(hang.unwrap_or_default());
        exit
    }
}

struct Pipes<'a> {
    journal: &'a Journal,
    traces: bool,
    buffer: Vec<u8>,
    pauses: u32,
}

impl Pipes<'_> {
    /// Like the real CLI, the fake goes on when the host has closed stdout.
    fn flush(&mut self) {
        let _ = Blocking(io::stdout()).write_all(&self.buffer);
        self.buffer.clear();
    }
}

impl Sink for Pipes<'_> {
    /// A full buffer goes out in the middle of a line, as the real CLI's output does through a pipe.
    fn stdout(&mut self, mut bytes: &[u8]) {
        while let Some(fits) = bytes.split_off(..BUFFER_BYTES - self.buffer.len()) {
            self.buffer.extend_from_slice(fits);
            self.flush();
        }
        self.buffer.extend_from_slice(bytes);
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.trace(Direction::Stderr, bytes);
        self.flush();
        let _ = Blocking(io::stderr()).write_all(bytes);
    }

    fn split_here(&mut self) {
        self.flush();
        self.pauses += 1;
        if self.pauses <= MOST_PAUSES {
            std::thread::sleep(BETWEEN_PIECES);
        }
    }

    fn trace(&mut self, direction: Direction, bytes: &[u8]) {
        if self.traces {
            self.journal
                .note(JournalEvent::Printed(direction, describe_line(bytes)));
        }
    }
}
