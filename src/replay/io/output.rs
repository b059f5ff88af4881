//! Sends events through the fault layer, and does what it says.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Fake, Flow, Stop, new_uuid, signals, timestamp};
use crate::fault::{Action, FaultInjector};
use crate::replay::journal::{JournalEvent, Used};
use crate::replay::store::meta::RunMeta;
use crate::sys::Exit;
use crate::util::splice::quote;

/// Makes this program a child that only lives for that many milliseconds.
pub(super) const LINGER_VARIABLE: &str = "CLAUDE_CASSETTE_LINGER_MS";

impl Fake<'_> {
    /// Prints one event, which ends in LF.
    pub(super) fn emit(&mut self, line: &str) -> Flow {
        let Some(line) = self.as_release_would(line) else {
            return Ok(());
        };
        let line = self.printer.fit(&line);
        if self.printer.bender.is_idle() {
            self.trace("<<", line.as_bytes());
            self.printer.event(&line);
            return Ok(());
        }
        let acts = self.printer.bender.event(&line);
        self.act(acts)
    }

    /// Prints an event that no tape holds. `members` is JSON without its braces.
    pub(super) fn emit_new(&mut self, members: &str) -> Flow {
        let clock = if members.starts_with(r#""type":"user""#) {
            "timestamp"
        } else {
            "written_at"
        };
        let session = quote(self.session.id(None));
        let uuid = if members.contains(r#""isReplay":true,"uuid""#) {
            String::new()
        } else {
            format!(r#""uuid":"{}","#, new_uuid())
        };
        self.emit(&format!(
            "{{{members},{uuid}\"session_id\":{session},\"{clock}\":\"{}\"}}\n",
            timestamp()
        ))
    }

    pub(super) fn print_stderr(&mut self, bytes: &[u8]) {
        self.trace("!!", bytes);
        self.printer.stderr(bytes);
    }

    fn trace(&self, arrow: &str, bytes: &[u8]) {
        if self.plan.play.trace {
            self.journal.note(JournalEvent::Printed(
                arrow,
                crate::protocol::describe_line(bytes),
            ));
        }
    }

    pub(super) fn load_faults(&mut self, label: &RunMeta) {
        if !self.printer.bender.is_idle() {
            self.printer.flush_for_host();
            self.note_used_faults();
        }
        self.printer.bender = FaultInjector::new(label.faults.iter().cloned());
        self.printer.format = self.printer.bender.choose_format(self.call.format());
        self.progress.run_of_faults = label.run;
        signals::ignore(self.printer.bender.ignores_signals());
    }

    /// Tells the journal of each fault that has had its first effect.
    fn note_used_faults(&mut self) {
        for fault in self.printer.bender.take_used() {
            self.journal.note(JournalEvent::Used(Used::fault(
                self.progress.run_of_faults,
                &fault,
            )));
        }
    }

    pub(super) fn act(&mut self, acts: Vec<Action>) -> Flow {
        // Noted first: the host may kill the process during a stall.
        self.note_used_faults();
        for act in acts {
            match &act {
                Action::Event(_, 0) | Action::Stderr(_) => {}
                Action::Event(line, _) => self.trace("<<", line.as_bytes()),
                Action::Stdout(bytes) => self.trace("<<", bytes),
                Action::Pause(time) => self.trace("--", format!("silent for {time:?}").as_bytes()),
                Action::StartChild { .. } => self.trace("--", b"starts a child"),
                Action::Cut(_) => self.trace("<<", b"half a line"),
                Action::Stop => self.trace("--", b"stops early"),
            }
            match act {
                Action::Event(line, times) => (0..times).for_each(|_| self.printer.event(&line)),
                Action::Stdout(bytes) => self.printer.stdout(&bytes),
                Action::Stderr(bytes) => self.print_stderr(&bytes),
                Action::Pause(time) => drop(self.pause(time, |_| None::<()>)?),
                Action::StartChild {
                    lives,
                    holds_output,
                } => self.start_child(lives, holds_output)?,
                Action::Cut(line) => {
                    self.printer.cut(&line);
                    return Err(Stop::Exit(Exit::Code(0)));
                }
                Action::Stop => {
                    self.printer.abandon();
                    return Err(Stop::Exit(Exit::Code(0)));
                }
            }
        }
        Ok(())
    }

    fn start_child(&mut self, lives: Duration, holds_output: bool) -> Flow {
        let output = || {
            if holds_output {
                Stdio::inherit()
            } else {
                Stdio::null()
            }
        };
        let mut command = Command::new(std::env::current_exe()?);
        command
            .env(LINGER_VARIABLE, lives.as_millis().to_string())
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output());
        self.journal
            .note(JournalEvent::Child(command.spawn()?.id()));
        Ok(())
    }

    /// Prints what is left, and returns how the process ends.
    pub(super) fn end(&mut self, exit: Exit) -> Exit {
        self.live_mcp = None;
        self.printer.finish();
        let (hang, exit) = self.printer.bender.ending(exit);
        // Noted first: the host may kill the process as soon as it has read the output.
        self.note_used_faults();
        self.printer.flush();
        std::thread::sleep(hang.unwrap_or_default());
        exit
    }
}
