//! Receives the runs from the taps, redacts them and writes them.

use std::io::{self, BufReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::link::{self, Message, Note};
use super::output::Output;
use crate::cassette::{Entry, Exit, Frame, Stream};
use crate::decode::{Event, Kind, Line, Lines, MAX_LINE_BYTES};
use crate::process;
use crate::redact::{Redactor, Scrubber};

/// How long runs may go on after the host has ended. An SDK closes stdin and does not wait.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Collector {
    stop: PipeWriter,
    thread: JoinHandle<Shared>,
}

struct Shared {
    output: Output,
    known: Scrubber,
    version: Option<String>,
    /// Set once the taps that are left are cut off, which is then no sign that they were killed.
    closing: bool,
}

impl Collector {
    pub fn start(socket: &Path, output: Output, known: Scrubber) -> Result<Self> {
        let listening = UnixListener::bind(socket).and_then(|listener| Ok((listener, io::pipe()?)));
        let (listener, (stopped, stop)) = match listening {
            Ok(listening) => listening,
            Err(error) => {
                return output
                    .discard()
                    .and(Err(error).context("cannot listen in the temporary folder"));
            }
        };
        let shared = Mutex::new(Shared { output, known, version: None, closing: false });
        let thread = thread::spawn(move || {
            thread::scope(|scope| {
                let mut taps: Vec<Weak<UnixStream>> = Vec::new();
                while let Ok([true, _]) =
                    process::readable([listener.as_fd(), stopped.as_fd()], None)
                {
                    let Ok((socket, _)) = listener.accept() else { break };
                    let (socket, shared) = (Arc::new(socket), &shared);
                    taps.retain(|tap| tap.strong_count() > 0);
                    taps.push(Arc::downgrade(&socket));
                    scope.spawn(move || collect(&socket, shared));
                }
                let deadline = Instant::now() + GRACE;
                while taps.iter().any(|tap| tap.strong_count() > 0) && Instant::now() < deadline {
                    thread::sleep(Duration::from_micros(200));
                }
                lock(&shared).closing = true;
                for tap in taps.iter().filter_map(Weak::upgrade) {
                    let _ = tap.shutdown(Shutdown::Read);
                }
            });
            shared.into_inner().unwrap_or_else(PoisonError::into_inner)
        });
        Ok(Collector { stop, thread })
    }

    /// Waits for the runs, and returns the output and the release that they named.
    pub fn finish(self) -> (Output, Option<String>) {
        drop(self.stop);
        let shared = crate::parallel::joined(self.thread.join());
        (shared.output, shared.version)
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn collect(socket: &UnixStream, shared: &Mutex<Shared>) {
    let mut input = BufReader::new(socket);
    let Ok((_, Message::Note(Note::Call { argv, env, cwd }))) = link::receive(&mut input) else {
        return;
    };
    let known = lock(shared).known.clone();
    let (redactor, start) = Redactor::new(known, &argv, &env, Path::new(&cwd));
    let number = lock(shared).output.start_run(start);
    let mut run = Run { number, redactor, shared, ms: 0, frames: Vec::new() };
    let mut lines =
        [Stream::Stdin, Stream::Stdout, Stream::Stderr].map(|stream| (stream, Lines::default()));

    let exit = loop {
        let Ok((ms, message)) = link::receive(&mut input) else {
            if lock(shared).closing {
                break None;
            }
            // A tap reports every ending but the one signal that it cannot catch.
            run.frames.push(Frame::Signal("SIGKILL".into()));
            break Some(Exit::Signal("SIGKILL".into()));
        };
        run.ms = ms;
        match message {
            Message::Chunk(stream, bytes) => {
                lines[stream as usize].1.push(&bytes, |line| run.line(stream, line))
            }
            Message::Note(Note::Eof) => {
                lines[Stream::Stdin as usize].1.finish(|line| run.line(Stream::Stdin, line));
                run.frames.push(Frame::Eof);
            }
            Message::Note(Note::Signal(name)) => run.frames.push(Frame::Signal(name)),
            Message::Note(Note::Exit(exit)) => break Some(exit),
            Message::Note(Note::Call { .. }) => {}
        }
        run.write_frames();
    };
    for (stream, lines) in &mut lines {
        lines.finish(|line| run.line(*stream, line));
    }
    run.finish(exit);
}

struct Run<'a> {
    number: u32,
    redactor: Redactor,
    shared: &'a Mutex<Shared>,
    ms: u64,
    /// Those of the last message. They are redacted once the splitter has let go of a huge line.
    frames: Vec<Frame>,
}

impl Run<'_> {
    fn line(&mut self, stream: Stream, line: Line<'_>) {
        let Line::Bytes(bytes) = line else {
            let cause = format!("a line is over the limit of {} MiB", MAX_LINE_BYTES >> 20);
            return lock(self.shared).output.fail(io::Error::other(cause));
        };
        if bytes.starts_with(br#"{"type":"system","subtype":"init""#)
            && let Some(Event { kind: Kind::Init(init), .. }) =
                str::from_utf8(bytes).ok().and_then(Event::parse)
        {
            lock(self.shared).version = init.version.map(Into::into);
        }
        self.frames.push(Frame::Data(stream, bytes.to_vec()));
    }

    fn write_frames(&mut self) {
        let frames =
            self.frames.drain(..).flat_map(|frame| self.redactor.push(self.ms, frame)).collect();
        self.write(frames);
    }

    fn finish(mut self, exit: Option<Exit>) {
        self.write_frames();
        let mut frames = self.redactor.finish();
        frames.extend(exit.map(|exit| (self.ms, Frame::Exit(exit))));
        lock(self.shared).known.learn_from(self.redactor.scrubber());
        self.write(frames);
    }

    fn write(&self, frames: Vec<(u64, Frame)>) {
        let entry = |(ms, frame)| Entry::Frame { run: self.number, ms, frame };
        lock(self.shared).output.write(frames.into_iter().map(entry));
    }
}
