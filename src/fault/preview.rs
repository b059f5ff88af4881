//! Faults on a run in memory, for `show`, `check` and `diff`.

use super::{Act, Bender};
use crate::cassette::{Exit, Frame, Run, Stream};
use crate::decode::Json;
use crate::splice::Splice;

/// A recorded run as it would be recorded under `bender`'s faults, for reading and comparing.
pub fn edited(run: Run, bender: &mut Bender) -> Run {
    /// More copies than this say nothing new, and would only fill the memory.
    const MOST_COPIES: usize = 1000;
    if bender.is_idle() {
        return run;
    }
    let mut frames = Vec::new();
    let mut acts = bender.before_run();
    let mut exit = None;
    'run: for (ms, frame) in run.frames {
        match frame {
            Frame::Data(Stream::Stdout, bytes) => match String::from_utf8(bytes) {
                Ok(line) => acts.extend(bender.event(&with_answer(line, bender.say()))),
                Err(error) => acts.push(Act::Stdout(error.into_bytes())),
            },
            Frame::Exit(recorded) => {
                acts.extend(bender.leftovers());
                exit = Some((ms, recorded));
            }
            other => frames.push((ms, other)),
        }
        for act in acts.drain(..) {
            let ends = matches!(act, Act::Cut(_) | Act::Stop);
            let (stream, bytes, times) = match act {
                Act::Event(line, times) => {
                    (Stream::Stdout, line.into_bytes(), times.min(MOST_COPIES))
                }
                Act::Stdout(bytes) => (Stream::Stdout, bytes, 1),
                Act::Stderr(bytes) => (Stream::Stderr, bytes, 1),
                Act::Cut(line) => (Stream::Stdout, line.as_bytes()[..line.len() / 2].into(), 1),
                Act::Pause(_) | Act::StartChild { .. } | Act::Stop => {
                    (Stream::Stdout, Vec::new(), 0)
                }
            };
            for _ in 0..times {
                let bytes = if stream == Stream::Stdout {
                    bender.writes(&bytes).concat()
                } else {
                    bytes.clone()
                };
                frames.push((ms, Frame::Data(stream, bytes)));
            }
            if ends {
                exit = Some((ms, Exit::Code(0)));
                break 'run;
            }
        }
    }
    frames.extend(exit.map(|(ms, exit)| (ms, Frame::Exit(bender.ending(exit).1))));
    Run { start: run.start, frames }
}

/// The fake rewrites the whole answer, deltas included. For reading, the result is enough.
fn with_answer(line: String, answer: Option<&String>) -> String {
    let succeeded = || Json::parse(&line)?.get("is_error")?.boolean().filter(|failed| !failed);
    match answer.filter(|_| succeeded().is_some()) {
        Some(text) => Splice::new(&line).replace("result", &crate::splice::quote(text)).finish(),
        None => line,
    }
}
