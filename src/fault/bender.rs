//! Applies faults. It does no I/O: it says what to do, and the fake does it.

use std::time::Duration;

use super::{Change, Effect, Fault, edit};
use crate::cassette::Exit;
use crate::decode::Json;
use crate::splice::Splice;

/// Stands for [`Change::OddText`] until the line is bytes.
const ODD_MARK: &str = "<cassette:odd-text>";

/// Something for the fake to do.
#[derive(Debug, Clone, PartialEq)]
pub enum Act {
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
pub struct Bender {
    /// Each with the number of events that its selector has matched, and whether it took effect.
    faults: Vec<(Fault, u32, bool)>,
    reordered: Vec<Act>,
    odd_text: Vec<u8>,
    owes_newline: bool,
}

impl Bender {
    pub fn new(faults: impl IntoIterator<Item = Fault>) -> Self {
        Bender {
            faults: faults.into_iter().map(|fault| (fault, 0, false)).collect(),
            ..Bender::default()
        }
    }

    pub fn is_idle(&self) -> bool {
        self.faults.is_empty()
    }

    fn effects(&self) -> impl DoubleEndedIterator<Item = &Effect> {
        self.faults.iter().map(|(fault, ..)| &fault.effect)
    }

    pub fn ignores_signals(&self) -> bool {
        self.effects().any(|effect| *effect == Effect::IgnoreSignals)
    }

    /// A line without its LF can be known to be whole only by the exit that follows it.
    pub fn exits_at_result(&self) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::ExitAtResult | Effect::NoFinalNewline))
    }

    pub fn is_verbose(&self) -> bool {
        self.effects().any(|effect| *effect == Effect::Verbose)
    }

    pub fn say(&self) -> Option<&String> {
        self.effects()
            .rev()
            .find_map(|effect| if let Effect::Say(text) = effect { Some(text) } else { None })
    }

    /// What to do before stdin is read.
    pub fn before_input(&self) -> Vec<Act> {
        let filler = |effect: &Effect| match effect {
            Effect::WriteBeforeReading(bytes) => {
                let line = format!(
                    r#"{{"type":"system","subtype":"hook_response","output":"{}"}}"#,
                    "x".repeat(4000)
                );
                Some(Act::Event(line + "\n", bytes.div_ceil(4000)))
            }
            _ => None,
        };
        self.effects().filter_map(filler).collect()
    }

    /// What to do before the first event.
    pub fn before_run(&self) -> Vec<Act> {
        let act = |effect: &Effect| match *effect {
            Effect::Stderr(ref line) => Some(Act::Stderr(line.clone().into())),
            Effect::FloodStderr(bytes) => Some(Act::Stderr(
                b"hook: a line of diagnostics\n".iter().copied().cycle().take(bytes).collect(),
            )),
            Effect::Child { lives, holds_output } => Some(Act::StartChild { lives, holds_output }),
            _ => None,
        };
        self.effects().filter_map(act).collect()
    }

    /// What to do in place of printing this event.
    pub fn event(&mut self, line: &str) -> Vec<Act> {
        let selects = self.effects().any(|effect| matches!(effect, Effect::On(..)));
        let Some(event) = selects.then(|| Json::parse(line)).flatten() else {
            return vec![Act::Event(line.into(), 1)];
        };
        let (mut before, mut after) = (Vec::new(), std::mem::take(&mut self.reordered));
        let (mut edits, mut times, mut cut, mut odd, mut reorder) =
            (Vec::new(), 1, false, false, false);
        for (fault, seen, used) in &mut self.faults {
            let Effect::On(selector, change) = &fault.effect else { continue };
            if !selector.picks(event, seen) {
                continue;
            }
            *used = *used
                || !matches!(change, Change::Edit(edit) if edit::apply(line, &[edit]) == line);
            match change {
                Change::Edit(edit) => edits.push(edit),
                Change::Insert(line) => before.push(Act::Event(line.clone(), 1)),
                Change::Append(line) => after.push(Act::Event(line.clone(), 1)),
                Change::Repeat(count) => times = *count,
                Change::Reorder => reorder = true,
                Change::HugeLine(bytes) => before.push(Act::Event(huge_line(*bytes, event), 1)),
                Change::Noise(text) => before.push(Act::Stdout(format!("{text}\n").into())),
                Change::Cut => cut = true,
                Change::OddText(bytes) => {
                    self.odd_text.extend(*bytes);
                    odd = true;
                }
                Change::Stall(time) => before.push(Act::Pause(*time)),
                Change::ExitEarly => before.push(Act::Stop),
            }
        }
        let marked =
            odd.then(|| Splice::new(line).set("note", &format!("\"{ODD_MARK}\"")).finish());
        let line = edit::apply(marked.as_deref().unwrap_or(line), &edits);
        let own = if cut { Act::Cut(line) } else { Act::Event(line, times) };
        if reorder { &mut self.reordered } else { &mut before }.push(own);
        before.extend(after);
        before
    }

    /// The writes for these bytes of stdout. The reader must get each by itself.
    pub fn writes(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut bytes =
            [if std::mem::take(&mut self.owes_newline) { &b"\n"[..] } else { b"" }, bytes].concat();
        if let Some(at) = memchr::memmem::find(&bytes, ODD_MARK.as_bytes()) {
            bytes.splice(at..at + ODD_MARK.len(), self.odd_text.drain(..));
        }
        if self.effects().any(|effect| *effect == Effect::Crlf) && bytes.ends_with(b"\n") {
            bytes.insert(bytes.len() - 1, b'\r');
        }
        if self.effects().any(|effect| *effect == Effect::NoFinalNewline) {
            self.owes_newline = bytes.pop_if(|last| *last == b'\n').is_some();
        }
        match self
            .effects()
            .find_map(|effect| if let Effect::Split(size) = effect { Some(*size) } else { None })
        {
            None => vec![bytes],
            Some(Some(size)) => bytes.chunks(size).map(<[u8]>::to_vec).collect(),
            Some(None) => {
                const MOST_BREAKS: usize = 12;
                let inside_characters =
                    (1..bytes.len()).filter(|at| bytes[*at] & 0xC0 == 0x80).take(MOST_BREAKS);
                let mut breaks: Vec<_> =
                    inside_characters.chain([0, bytes.len() / 2, bytes.len()]).collect();
                breaks.sort_unstable();
                breaks.dedup();
                breaks.windows(2).map(|piece| bytes[piece[0]..piece[1]].to_vec()).collect()
            }
        }
    }

    /// The LF that was held back in case it was the last, for when the CLI waits for its host.
    pub fn owed_newline(&mut self) -> bool {
        std::mem::take(&mut self.owes_newline)
    }

    /// Events that still wait for one to follow them.
    pub fn leftovers(&mut self) -> Vec<Act> {
        std::mem::take(&mut self.reordered)
    }

    /// How long to linger once all is printed, and how to end in place of `exit`.
    pub fn ending(&self, exit: Exit) -> (Option<Duration>, Exit) {
        let hang = self.effects().find_map(|effect| {
            if let Effect::HangAtEnd(time) = effect { Some(*time) } else { None }
        });
        let forced = self.effects().rev().find_map(|effect| {
            if let Effect::Exit(exit) = effect { Some(exit.clone()) } else { None }
        });
        (hang, forced.unwrap_or(exit))
    }

    /// The faults that have found no event to change.
    pub fn unused(&self) -> impl Iterator<Item = &Fault> {
        self.faults
            .iter()
            .filter(|(fault, _, used)| !used && matches!(fault.effect, Effect::On(..)))
            .map(|(fault, ..)| fault)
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
