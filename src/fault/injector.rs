//! Applies faults. It does no I/O: it says what to do, and the fake does it.

use std::time::Duration;

use super::edit::{self, Edit};
use super::{Change, Effect, Fault, Pieces};
use crate::decode::Json;
use crate::protocol::args::Format;
use crate::protocol::messages::{self, Block, Event, System, User};
use crate::sys::Exit;
use crate::util::splice::{Splice, quote};

/// Holds the place of a [`Change::OddText`] while the line is a `str`, which must be UTF-8.
const ODD_MARK: &str = "<cassette:odd-text>";

const FILLER_LINE_BYTES: usize = 4000;
const STDERR_FILLER: &[u8] = b"hook: a line of diagnostics\n";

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
    /// Events that `reorder` holds back until the next one.
    reordered: Vec<Action>,
    /// What replaces the next [`ODD_MARK`].
    odd_text: Vec<u8>,
    /// Whether the LF of the last line was held back, in case no line follows.
    owes_newline: bool,
}

#[derive(Debug)]
struct Active {
    fault: Fault,
    /// How many events its selector has matched.
    matches: u32,
    progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unused,
    /// `reorder` holds an event back, which has an effect once another event passes it.
    Holding,
    Used,
    /// [`FaultInjector::take_used`] has returned it.
    Reported,
}

impl Active {
    fn is_unused(&self) -> bool {
        matches!(self.progress, Progress::Unused | Progress::Holding)
    }

    fn mark_used(&mut self) {
        if self.is_unused() {
            self.progress = Progress::Used;
        }
    }
}

/// All that the faults do to one event.
struct Changes<'a> {
    before: Vec<Action>,
    after: Vec<Action>,
    edits: Vec<&'a Edit>,
    odd_text: Vec<u8>,
    times: usize,
    is_cut: bool,
    is_reordered: bool,
}

impl<'a> Changes<'a> {
    /// `after` are the events that were held back for this one to pass.
    fn new(after: Vec<Action>) -> Self {
        Changes {
            before: Vec::new(),
            after,
            edits: Vec::new(),
            odd_text: Vec::new(),
            times: 1,
            is_cut: false,
            is_reordered: false,
        }
    }

    fn add(&mut self, change: &'a Change, event: Json<'_>) {
        match change {
            Change::Edit(edit) => self.edits.push(edit),
            Change::Insert(line) => self.before.push(Action::Event(line.clone(), 1)),
            Change::Append(line) => self.after.push(Action::Event(line.clone(), 1)),
            Change::Repeat(times) => self.times = *times,
            Change::Reorder => self.is_reordered = true,
            Change::HugeLine(bytes) => self.before.push(Action::Event(huge_line(*bytes, event), 1)),
            Change::Noise(text) => self.before.push(Action::Stdout(format!("{text}\n").into())),
            Change::Cut => self.is_cut = true,
            Change::OddText(bytes) => self.odd_text.extend(*bytes),
            Change::Stall(time) => self.before.push(Action::Pause(*time)),
            Change::ExitEarly => self.before.push(Action::Stop),
        }
    }

    /// The action that prints the event itself.
    fn own_action(&self, line: &str, event: Json<'_>, format: Format) -> Action {
        let edited = if self.odd_text.is_empty() {
            edit::apply(line, &self.edits)
        } else {
            edit::apply(&with_odd_mark(line, event, format), &self.edits)
        };
        if self.is_cut {
            Action::Cut(edited)
        } else {
            Action::Event(edited, self.times)
        }
    }
}

impl FaultInjector {
    pub fn new(faults: impl IntoIterator<Item = Fault>) -> Self {
        let active = |fault| Active {
            fault,
            matches: 0,
            progress: Progress::Unused,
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
        if asked == Format::Json && self.has(&Effect::Verbose) {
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

    /// Whether there is no fault at all.
    pub fn is_idle(&self) -> bool {
        self.faults.is_empty()
    }

    fn effects(&self) -> impl DoubleEndedIterator<Item = &Effect> {
        self.faults.iter().map(|active| &active.fault.effect)
    }

    fn has(&self, effect: &Effect) -> bool {
        self.effects().any(|own| own == effect)
    }

    pub fn ignores_signals(&self) -> bool {
        self.has(&Effect::IgnoreSignals)
    }

    /// Whether the turn goes on after the `interrupt` request that has just come.
    pub fn ignores_this_interrupt(&mut self) -> bool {
        let is_waiting = |active: &&mut Active| {
            active.fault.effect == Effect::IgnoreInterrupt && active.is_unused()
        };
        let Some(active) = self.faults.iter_mut().find(is_waiting) else {
            return false;
        };
        active.mark_used();
        true
    }

    /// `no-final-newline` exits too: only the exit tells a host that a line without its LF is whole.
    pub fn exits_at_result(&self) -> bool {
        self.has(&Effect::ExitAtResult) || self.has(&Effect::NoFinalNewline)
    }

    /// Notes that the process exited while stdin was still open.
    pub fn left_open_input(&mut self) {
        self.mark_used(|effect| *effect == Effect::ExitAtResult);
    }

    /// Notes that a turn gave the answer of [`say`](Self::say).
    pub fn gave_answer(&mut self) {
        if let Some(text) = self.say().cloned() {
            self.mark_used(|effect| matches!(effect, Effect::Say(own) if *own == text));
        }
    }

    /// The answer of the last `say` fault.
    pub fn say(&self) -> Option<&String> {
        self.effects().rev().find_map(|effect| match effect {
            Effect::Say(text) => Some(text),
            _ => None,
        })
    }

    /// What to do before stdin is read.
    pub fn before_input(&mut self) -> Vec<Action> {
        if !matches!(self.format, Format::Text | Format::Json) {
            self.mark_used(|effect| matches!(effect, Effect::WriteBeforeReading(1..)));
        }
        let mut actions = Vec::new();
        for effect in self.effects() {
            if let Effect::WriteBeforeReading(bytes) = effect {
                actions.push(Action::Event(
                    filler_line(),
                    bytes.div_ceil(FILLER_LINE_BYTES),
                ));
            }
        }
        actions
    }

    /// What to do before the first event.
    pub fn before_run(&mut self) -> Vec<Action> {
        self.mark_used(|effect| {
            matches!(
                effect,
                Effect::Stderr(_) | Effect::FloodStderr(1..) | Effect::Child { .. }
            )
        });
        let mut actions = Vec::new();
        for effect in self.effects() {
            match *effect {
                Effect::Stderr(ref line) => actions.push(Action::Stderr(line.clone().into())),
                Effect::FloodStderr(bytes) => {
                    let flood = STDERR_FILLER.iter().copied().cycle().take(bytes);
                    actions.push(Action::Stderr(flood.collect()));
                }
                Effect::Child {
                    lives,
                    holds_output,
                } => actions.push(Action::StartChild {
                    lives,
                    holds_output,
                }),
                _ => {}
            }
        }
        actions
    }

    /// What to do in place of printing this event.
    pub fn event(&mut self, line: &str) -> Vec<Action> {
        let unchanged = || vec![Action::Event(line.into(), 1)];
        if !self
            .effects()
            .any(|effect| matches!(effect, Effect::On(..)))
        {
            return unchanged();
        }
        let Some(event) = Json::parse(line) else {
            return unchanged();
        };
        let mut changes = Changes::new(std::mem::take(&mut self.reordered));
        let is_printed = self.format.prints(line);
        for active in &mut self.faults {
            if active.progress == Progress::Holding {
                let is_passed = is_printed && !changes.after.is_empty();
                active.progress = if is_passed {
                    Progress::Used
                } else {
                    Progress::Unused
                };
            }
            let Effect::On(selector, change) = &active.fault.effect else {
                continue;
            };
            if !selector.picks(event, &mut active.matches) {
                continue;
            }
            if active.is_unused() && is_visible(change, line, &changes.edits, self.format) {
                active.progress = match change {
                    Change::Reorder => Progress::Holding,
                    _ => Progress::Used,
                };
            }
            changes.add(change, event);
        }

        let own = changes.own_action(line, event, self.format);
        self.odd_text.extend(changes.odd_text);
        let mut actions = changes.before;
        if changes.is_reordered {
            self.reordered.push(own);
        } else {
            actions.push(own);
        }
        actions.extend(changes.after);
        actions
    }

    /// Returns the writes for these bytes of stdout. The reader must get each by itself.
    pub fn writes(&mut self, output: &[u8]) -> Vec<Vec<u8>> {
        let mut bytes = Vec::with_capacity(output.len() + 2);
        if self.owed_newline() {
            bytes.push(b'\n');
        }
        bytes.extend_from_slice(output);
        if let Some(at) = memchr::memmem::find(&bytes, ODD_MARK.as_bytes()) {
            bytes.splice(at..at + ODD_MARK.len(), self.odd_text.drain(..));
        }
        if self.has(&Effect::Crlf) && bytes.ends_with(b"\n") {
            bytes.insert(bytes.len() - 1, b'\r');
            self.mark_used(|effect| *effect == Effect::Crlf);
        }
        if self.has(&Effect::NoFinalNewline) && bytes.ends_with(b"\n") {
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
        let pieces = self.effects().find_map(|effect| match effect {
            Effect::Split(pieces) => Some(*pieces),
            _ => None,
        });
        match pieces {
            None => vec![bytes],
            Some(Pieces::OfSize(size)) => bytes.chunks(size).map(<[u8]>::to_vec).collect(),
            Some(Pieces::AtWorstPlaces) => split_at_worst_places(&bytes),
        }
    }

    /// Whether an LF was held back, which the caller must now write. Call it before waiting for the host.
    pub fn owed_newline(&mut self) -> bool {
        std::mem::take(&mut self.owes_newline)
    }

    /// Takes the events that `reorder` still holds back.
    pub fn leftovers(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.reordered)
    }

    /// How long to linger once all is printed, and how to end in place of `exit`.
    pub fn ending(&mut self, exit: Exit) -> (Option<Duration>, Exit) {
        let hang = self.effects().find_map(|effect| match effect {
            Effect::HangAtEnd(time) => Some(*time),
            _ => None,
        });
        let forced = self.effects().rev().find_map(|effect| match effect {
            Effect::Exit(exit) => Some(exit.clone()),
            _ => None,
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
            if active.progress == Progress::Used {
                active.progress = Progress::Reported;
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

fn split_at_worst_places(bytes: &[u8]) -> Vec<Vec<u8>> {
    const MOST_BREAKS: usize = 12;
    let is_inside_a_character = |at: &usize| bytes[*at] & 0xC0 == 0x80;
    let mut breaks = vec![0, bytes.len() / 2, bytes.len()];
    breaks.extend(
        (1..bytes.len())
            .filter(is_inside_a_character)
            .take(MOST_BREAKS),
    );
    breaks.sort_unstable();
    breaks.dedup();
    breaks
        .windows(2)
        .map(|piece| bytes[piece[0]..piece[1]].to_vec())
        .collect()
}

fn filler_line() -> String {
    let output = "x".repeat(FILLER_LINE_BYTES);
    messages::to_line(&Event::System(System::HookResponse { output: &output }))
}

/// A tool result of this size, in the same session as `neighbour`.
fn huge_line(bytes: usize, neighbour: Json<'_>) -> String {
    let result = Block::ToolResult {
        tool_use_id: "toolu_huge",
        content: &messages::to_raw(&"A".repeat(bytes)),
        is_error: None,
    };
    let message = messages::user_message(&[result]);
    let line = messages::to_line(&Event::User(User::new(&message)));
    let session = neighbour.get("session_id").map_or("null", Json::raw);
    Splice::new(&line).set("session_id", session).finish()
}
