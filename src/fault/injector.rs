//! Applies faults. It does no I/O: it says what to do, and the fake does it.

use std::time::Duration;

use super::edit::{self, Edit};
use super::{Change, Effect, Fault};
use crate::decode::Json;
use crate::protocol::args::Format;
use crate::sys::Exit;
use crate::util::splice::{Splice, quote};

/// Stands for [`Change::OddText`] until the line is bytes.
const ODD_MARK: &str = "<cassette:odd-text>";

/// Something for the fake to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// An event, and how many times. The output format decides what is printed of it.
    Event(String, usize),
    /// Bytes for stdout, in any format.
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Pause(Duration),
    StartChild {
        lives: Duration,
        holds_output: bool,
    },
    /// Print this event's first half, and end.
    Cut(String),
    /// End now.
    Stop,
}

/// The faults of one run, and how far they have come.
#[derive(Debug, Default)]
pub struct FaultInjector {
    faults: Vec<Active>,
    /// A fault has an effect only where this format shows it.
    format: Format,
    reordered: Vec<Action>,
    odd_text: Vec<u8>,
    owes_newline: bool,
}

#[derive(Debug)]
struct Active {
    fault: Fault,
    /// How many events its selector has matched.
    matches: u32,
    usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Usage {
    Unused,
    /// `reorder` holds an event back, which has an effect once another event passes it.
    Holding,
    Used,
    /// [`FaultInjector::take_used`] has returned it.
    Reported,
}

impl Active {
    fn is_unused(&self) -> bool {
        matches!(self.usage, Usage::Unused | Usage::Holding)
    }

    fn mark_used(&mut self) {
        if self.is_unused() {
            self.usage = Usage::Used;
        }
    }
}

impl FaultInjector {
    pub fn new(faults: impl IntoIterator<Item = Fault>) -> Self {
        let active = |fault| Active {
            fault,
            matches: 0,
            usage: Usage::Unused,
        };
        FaultInjector {
            faults: faults.into_iter().map(active).collect(),
            format: Format::StreamWithDeltas,
            ..FaultInjector::default()
        }
    }

    /// Takes the format that the call asks for, and returns the one to print in.
    pub fn choose_format(&mut self, asked: Format) -> Format {
        self.format = asked;
        if asked == Format::Json && self.effects().any(|effect| *effect == Effect::Verbose) {
            self.format = Format::JsonVerbose;
            self.mark_used(|effect| *effect == Effect::Verbose);
        }
        self.format
    }

    fn mark_used(&mut self, which: impl Fn(&Effect) -> bool) {
        for active in &mut self.faults {
            if which(&active.fault.effect) {
                active.mark_used();
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.faults.is_empty()
    }

    fn effects(&self) -> impl DoubleEndedIterator<Item = &Effect> {
        self.faults.iter().map(|active| &active.fault.effect)
    }

    pub fn ignores_signals(&self) -> bool {
        self.effects()
            .any(|effect| *effect == Effect::IgnoreSignals)
    }

    /// A line without its LF can be known to be whole only by the exit that follows it.
    pub fn exits_at_result(&self) -> bool {
        self.effects()
            .any(|effect| matches!(effect, Effect::ExitAtResult | Effect::NoFinalNewline))
    }

    /// Notes that the process left a stdin on which the host could have sent more.
    pub fn left_open_input(&mut self) {
        self.mark_used(|effect| *effect == Effect::ExitAtResult);
    }

    /// Notes that a turn gave the answer of [`say`](Self::say).
    pub fn gave_answer(&mut self) {
        if let Some(text) = self.say().cloned() {
            self.mark_used(|effect| matches!(effect, Effect::Say(own) if *own == text));
        }
    }

    pub fn say(&self) -> Option<&String> {
        self.effects().rev().find_map(|effect| {
            if let Effect::Say(text) = effect {
                Some(text)
            } else {
                None
            }
        })
    }

    /// What to do before stdin is read.
    pub fn before_input(&mut self) -> Vec<Action> {
        if !matches!(self.format, Format::Text | Format::Json) {
            self.mark_used(|effect| matches!(effect, Effect::WriteBeforeReading(1..)));
        }
        let filler = |effect: &Effect| match effect {
            Effect::WriteBeforeReading(bytes) => {
                let line = format!(
                    r#"{{"type":"system","subtype":"hook_response","output":"{}"}}"#,
                    "x".repeat(4000)
                );
                Some(Action::Event(line + "\n", bytes.div_ceil(4000)))
            }
            _ => None,
        };
        self.effects().filter_map(filler).collect()
    }

    /// What to do before the first event.
    pub fn before_run(&mut self) -> Vec<Action> {
        self.mark_used(|effect| {
            matches!(
                effect,
                Effect::Stderr(_) | Effect::FloodStderr(1..) | Effect::Child { .. }
            )
        });
        let act = |effect: &Effect| match *effect {
            Effect::Stderr(ref line) => Some(Action::Stderr(line.clone().into())),
            Effect::FloodStderr(bytes) => Some(Action::Stderr(
                b"hook: a line of diagnostics\n"
                    .iter()
                    .copied()
                    .cycle()
                    .take(bytes)
                    .collect(),
            )),
            Effect::Child {
                lives,
                holds_output,
            } => Some(Action::StartChild {
                lives,
                holds_output,
            }),
            _ => None,
        };
        self.effects().filter_map(act).collect()
    }

    /// What to do in place of printing this event.
    pub fn event(&mut self, line: &str) -> Vec<Action> {
        let selects = self
            .effects()
            .any(|effect| matches!(effect, Effect::On(..)));
        let Some(event) = selects.then(|| Json::parse(line)).flatten() else {
            return vec![Action::Event(line.into(), 1)];
        };
        let (mut before, mut after) = (Vec::new(), std::mem::take(&mut self.reordered));
        let (mut edits, mut times, mut cut, mut odd, mut reorder) =
            (Vec::new(), 1, false, false, false);
        let is_printed = self.format.prints(line);
        for active in &mut self.faults {
            if active.usage == Usage::Holding {
                let is_passed = is_printed && !after.is_empty();
                active.usage = if is_passed {
                    Usage::Used
                } else {
                    Usage::Unused
                };
            }
            let Effect::On(selector, change) = &active.fault.effect else {
                continue;
            };
            if !selector.picks(event, &mut active.matches) {
                continue;
            }
            if active.is_unused() && is_visible(change, line, &edits, self.format) {
                active.usage = if *change == Change::Reorder {
                    Usage::Holding
                } else {
                    Usage::Used
                };
            }
            match change {
                Change::Edit(edit) => edits.push(edit),
                Change::Insert(line) => before.push(Action::Event(line.clone(), 1)),
                Change::Append(line) => after.push(Action::Event(line.clone(), 1)),
                Change::Repeat(count) => times = *count,
                Change::Reorder => reorder = true,
                Change::HugeLine(bytes) => before.push(Action::Event(huge_line(*bytes, event), 1)),
                Change::Noise(text) => before.push(Action::Stdout(format!("{text}\n").into())),
                Change::Cut => cut = true,
                Change::OddText(bytes) => {
                    self.odd_text.extend(*bytes);
                    odd = true;
                }
                Change::Stall(time) => before.push(Action::Pause(*time)),
                Change::ExitEarly => before.push(Action::Stop),
            }
        }
        let marked = odd.then(|| with_odd_mark(line, event, self.format));
        let line = edit::apply(marked.as_deref().unwrap_or(line), &edits);
        let own = if cut {
            Action::Cut(line)
        } else {
            Action::Event(line, times)
        };
        if reorder {
            &mut self.reordered
        } else {
            &mut before
        }
        .push(own);
        before.extend(after);
        before
    }

    /// The writes for these bytes of stdout. The reader must get each by itself.
    pub fn writes(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut bytes = [
            if std::mem::take(&mut self.owes_newline) {
                &b"\n"[..]
            } else {
                b""
            },
            bytes,
        ]
        .concat();
        if let Some(at) = memchr::memmem::find(&bytes, ODD_MARK.as_bytes()) {
            bytes.splice(at..at + ODD_MARK.len(), self.odd_text.drain(..));
        }
        if self.effects().any(|effect| *effect == Effect::Crlf) && bytes.ends_with(b"\n") {
            bytes.insert(bytes.len() - 1, b'\r');
            self.mark_used(|effect| *effect == Effect::Crlf);
        }
        if self
            .effects()
            .any(|effect| *effect == Effect::NoFinalNewline)
            && bytes.ends_with(b"\n")
        {
            bytes.pop();
            self.owes_newline = true;
            self.mark_used(|effect| *effect == Effect::NoFinalNewline);
        }
        let pieces = self.split(bytes);
        if pieces.len() > 1 {
            self.mark_used(|effect| matches!(effect, Effect::Split(_)));
        }
        pieces
    }

    fn split(&self, bytes: Vec<u8>) -> Vec<Vec<u8>> {
        match self.effects().find_map(|effect| {
            if let Effect::Split(size) = effect {
                Some(*size)
            } else {
                None
            }
        }) {
            None => vec![bytes],
            Some(Some(size)) => bytes.chunks(size).map(<[u8]>::to_vec).collect(),
            Some(None) => {
                const MOST_BREAKS: usize = 12;
                let inside_characters = (1..bytes.len())
                    .filter(|at| bytes[*at] & 0xC0 == 0x80)
                    .take(MOST_BREAKS);
                let mut breaks: Vec<_> = inside_characters
                    .chain([0, bytes.len() / 2, bytes.len()])
                    .collect();
                breaks.sort_unstable();
                breaks.dedup();
                breaks
                    .windows(2)
                    .map(|piece| bytes[piece[0]..piece[1]].to_vec())
                    .collect()
            }
        }
    }

    /// The LF that was held back in case it was the last, for when the CLI waits for its host.
    pub fn owed_newline(&mut self) -> bool {
        std::mem::take(&mut self.owes_newline)
    }

    /// Events that still wait for one to follow them.
    pub fn leftovers(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.reordered)
    }

    /// How long to linger once all is printed, and how to end in place of `exit`.
    pub fn ending(&mut self, exit: Exit) -> (Option<Duration>, Exit) {
        let hang = self.effects().find_map(|effect| {
            if let Effect::HangAtEnd(time) = effect {
                Some(*time)
            } else {
                None
            }
        });
        let forced = self.effects().rev().find_map(|effect| {
            if let Effect::Exit(exit) = effect {
                Some(exit.clone())
            } else {
                None
            }
        });
        self.mark_used(|effect| match effect {
            Effect::HangAtEnd(time) => !time.is_zero(),
            Effect::Exit(own) => *own != exit,
            _ => false,
        });
        (hang, forced.unwrap_or(exit))
    }

    /// The faults that have had their first effect since the last call.
    pub fn take_used(&mut self) -> Vec<Fault> {
        let mut used = Vec::new();
        for active in &mut self.faults {
            if active.usage == Usage::Used {
                active.usage = Usage::Reported;
                used.push(active.fault.clone());
            }
        }
        used
    }

    /// The faults that have found no event to change.
    pub fn unused(&self) -> impl Iterator<Item = &Fault> {
        self.faults
            .iter()
            .filter(|active| active.is_unused() && matches!(active.fault.effect, Effect::On(..)))
            .map(|active| &active.fault)
    }
}

/// Whether a host that reads `format` can tell that `change` was made to the event in `line`.
/// `earlier` are the edits that come before it.
fn is_visible(change: &Change, line: &str, earlier: &[&Edit], format: Format) -> bool {
    match change {
        Change::Edit(own) => {
            let without = edit::apply(line, earlier);
            let with = edit::apply(line, &[earlier, &[own]].concat());
            format.printed_part(&with) != format.printed_part(&without)
        }
        Change::Insert(added) | Change::Append(added) => format.prints(added),
        Change::Repeat(times) => *times != 1 && format.prints(line),
        Change::Reorder => format.prints(line),
        Change::HugeLine(_) => !matches!(format, Format::Text | Format::Json),
        // Text prints half a surrogate pair as six plain characters, so that fault needs JSON.
        Change::OddText(bytes) => format != Format::Text || !bytes.contains(&b'\\'),
        Change::Stall(time) => !time.is_zero(),
        Change::Noise(_) | Change::Cut | Change::ExitEarly => true,
    }
}

/// The result with [`ODD_MARK`] in a string that `format` prints.
fn with_odd_mark(line: &str, result: Json<'_>, format: Format) -> String {
    if format == Format::Text {
        let answer = result.text_at("result").unwrap_or_default();
        let marked = format!("{} {ODD_MARK}", answer.trim_end());
        Splice::new(line).set("result", &quote(&marked)).finish()
    } else {
        Splice::new(line).set("note", &quote(ODD_MARK)).finish()
    }
}

fn huge_line(bytes: usize, neighbour: Json<'_>) -> String {
    let session = neighbour.get("session_id").map_or("null", Json::raw);
    let block = format!(
        r#"{{"type":"tool_result","tool_use_id":"toolu_huge","content":"{}"}}"#,
        "A".repeat(bytes)
    );
    format!(
        r#"{{"type":"user","message":{{"role":"user","content":[{block}]}},"parent_tool_use_id":null,"session_id":{session}}}"#
    ) + "\n"
}
