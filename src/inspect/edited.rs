//! Faults on a run in memory, for `show`, `check` and `diff`.

use std::ops::ControlFlow;

use crate::cassette::{Frame, Run, Stream};
use crate::decode::{Block, Event, Json, Kind};
use crate::fault::{Action, FaultInjector};
use crate::protocol::args;
use crate::protocol::args::{Flags, Format, Printed, Request};
use crate::sys::Exit;
use crate::util::splice::{Splice, quote};

/// More copies than this say nothing new, and would only fill the memory.
const MOST_COPIES: usize = 1000;

/// A frame, or an event that the faults have yet to see.
enum Input {
    Event(String),
    Frame(Frame),
}

/// A recorded run as it would be recorded under `bender`'s faults, for reading and comparing.
pub fn edited(run: Run, bender: &mut FaultInjector) -> Run {
    if bender.is_idle() {
        return run;
    }
    let recorded_format = match args::parse(&Flags::pinned(), &run.start.argv) {
        Ok(Request::Turns(call)) => call.format(),
        // A flag that the table lacks hides the format, and then the lines are taken as they are.
        _ => Format::Stream,
    };
    let start = run.start.clone();
    let mut inputs = inputs_of(run, recorded_format);
    if let Some(answer) = bender.say() {
        give_answer(&mut inputs, answer);
    }
    let format = bender.choose_format(recorded_format);
    let mut output = Output {
        bender,
        format,
        ms: 0,
        frames: Vec::new(),
        kept: Vec::new(),
    };
    output.play(inputs);
    Run {
        start,
        frames: output.frames,
    }
}

fn inputs_of(run: Run, format: Format) -> Vec<(u64, Input)> {
    let failed = run.exit() != Some(&Exit::Code(0));
    let mut inputs = Vec::new();
    let mut closing_text = String::new();
    let mut closing_place = (0, 0);
    for (ms, frame) in run.frames {
        let Frame::Data(Stream::Stdout, bytes) = frame else {
            inputs.push((ms, Input::Frame(frame)));
            continue;
        };
        match String::from_utf8(bytes) {
            Ok(line) if format.is_stream() => inputs.push((ms, Input::Event(line))),
            Ok(line) => {
                closing_text.push_str(&line);
                closing_place = (inputs.len(), ms);
            }
            Err(error) => inputs.push((ms, stdout(error.into_bytes()))),
        }
    }
    let (at, ms) = closing_place;
    let parts = format
        .events_behind(&closing_text, failed)
        .into_iter()
        .map(|part| match part {
            Printed::Event(line) => (ms, Input::Event(line)),
            Printed::Other(line) => (ms, stdout(line.into())),
        });
    inputs.splice(at..at, parts);
    inputs
}

fn stdout(bytes: Vec<u8>) -> Input {
    Input::Frame(Frame::Data(Stream::Stdout, bytes))
}

/// Puts `answer` in each result that is a success, and in the last message with text before it.
/// The fake also rewrites the deltas, which `show` leaves out.
fn give_answer(inputs: &mut [(u64, Input)], answer: &str) {
    let content = serde_json::json!([{"type": "text", "text": answer}]).to_string();
    let mut last_message: Option<&mut String> = None;
    for (_, input) in inputs {
        let Input::Event(line) = input else { continue };
        let Some(event) = Event::parse(line) else {
            continue;
        };
        if event.parent_tool_use_id.is_some() {
            continue;
        }
        match event.kind {
            Kind::Assistant(message)
                if message
                    .blocks
                    .iter()
                    .any(|block| matches!(block, Block::Text(_))) =>
            {
                last_message = Some(line);
            }
            Kind::Result(result) if result.is_error.and_then(Json::boolean) == Some(false) => {
                *line = Splice::new(line).replace("result", &quote(answer)).finish();
                if let Some(message) = last_message.take() {
                    *message = Splice::new(message)
                        .replace("message.content", &content)
                        .finish();
                }
            }
            Kind::Result(_) => last_message = None,
            _ => {}
        }
    }
}

/// Collects as frames what the fake would print.
struct Output<'a> {
    bender: &'a mut FaultInjector,
    format: Format,
    ms: u64,
    frames: Vec<(u64, Frame)>,
    /// The events that a format which is not a stream prints at the end.
    kept: Vec<String>,
}

impl Output<'_> {
    fn play(&mut self, inputs: Vec<(u64, Input)>) {
        let mut acts = self.bender.before_run();
        let mut exit = None;
        for (ms, input) in inputs {
            self.ms = ms;
            match input {
                Input::Event(line) => acts.extend(self.bender.event(&line)),
                Input::Frame(Frame::Data(Stream::Stdout, bytes)) => {
                    acts.push(Action::Stdout(bytes))
                }
                Input::Frame(Frame::Exit(recorded)) => {
                    acts.extend(self.bender.leftovers());
                    exit = Some(recorded);
                }
                Input::Frame(other) => self.frames.push((ms, other)),
            }
            if self.act(std::mem::take(&mut acts)).is_break() {
                exit = Some(Exit::Code(0));
                break;
            }
        }
        let closing_text = self.closing_text();
        self.print(closing_text.as_bytes());
        if let Some(exit) = exit {
            self.frames
                .push((self.ms, Frame::Exit(self.bender.ending(exit).1)));
        }
    }

    /// Breaks if the process ends.
    fn act(&mut self, acts: Vec<Action>) -> ControlFlow<()> {
        for act in acts {
            match act {
                Action::Event(line, times) => {
                    (0..times.min(MOST_COPIES)).for_each(|_| self.event(&line))
                }
                Action::Stdout(bytes) => self.print(&bytes),
                Action::Stderr(bytes) => self
                    .frames
                    .push((self.ms, Frame::Data(Stream::Stderr, bytes))),
                Action::Pause(_) | Action::StartChild { .. } => {}
                Action::Cut(mut whole) => {
                    if !self.format.is_stream() {
                        self.event(&whole);
                        whole = self.closing_text();
                    }
                    self.print(&whole.as_bytes()[..whole.len() / 2]);
                    return ControlFlow::Break(());
                }
                Action::Stop => {
                    self.kept.clear();
                    return ControlFlow::Break(());
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn event(&mut self, line: &str) {
        if self.format.is_stream() {
            self.print(line.as_bytes());
        } else if self.format.prints(line) {
            self.kept.push(line.trim_end().into());
        }
    }

    fn closing_text(&mut self) -> String {
        self.format.closing_text(&std::mem::take(&mut self.kept))
    }

    fn print(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            let written = self.bender.writes(bytes).concat();
            self.frames
                .push((self.ms, Frame::Data(Stream::Stdout, written)));
        }
    }
}
