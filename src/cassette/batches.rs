//! Parses a large cassette on several threads, a block of whole lines each.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::mem;
use std::ops::Range;
use std::thread::{self, JoinHandle};

use super::error::LineError;
use super::line::data_frame;
use super::syntax::{FileLine, StdoutLine};
use super::unknown_keys::UnknownKeys;
use super::{Entry, Stream};
use crate::decode::MAX_LINE_BYTES;
use crate::util::parallel::joined;

const BLOCK_BYTES: usize = 1 << 20;

/// No block is read while this much waits, so that two huge lines are never held at once.
const AHEAD_BYTES: usize = 3 << 20;

/// The lines after the header, up to the first mistake in each block.
pub(super) struct Batches {
    input: Box<dyn BufRead>,
    /// Each with the size of its block.
    under_way: VecDeque<(usize, JoinHandle<Batch>)>,
    current: Batch,
    lines_before: u64,
    unknown_keys: UnknownKeys,
}

/// Why a line cannot be read.
pub(super) struct Flaw {
    pub cause: LineError,
    /// Whether it is a last line that a killed writer did not finish.
    pub is_cut: bool,
}

#[derive(Default)]
struct Batch {
    block: Vec<u8>,
    /// Each with its line in the block, from 1.
    parsed: VecDeque<(u64, Parsed)>,
    lines: u64,
}

enum Parsed {
    /// It stays in the block: memory that one thread takes and another frees is slow.
    Stdout {
        run: u32,
        ms: u64,
        span: Range<usize>,
    },
    Other(Box<Result<Entry, Flaw>>),
}

impl Batches {
    pub fn new(
        input: impl BufRead + 'static,
        lines_before: u64,
        unknown_keys: UnknownKeys,
    ) -> Self {
        Batches {
            input: Box::new(input),
            under_way: VecDeque::new(),
            current: Batch::default(),
            lines_before,
            unknown_keys,
        }
    }

    /// The next line that is not blank, and its number.
    pub fn next(&mut self) -> io::Result<Option<(u64, Result<Entry, Flaw>)>> {
        let (line, parsed) = loop {
            if let Some(next) = self.current.parsed.pop_front() {
                break next;
            }
            let done = mem::take(&mut self.current);
            self.lines_before += done.lines;
            self.current = self.next_batch(done.block)?;
            if self.current.lines == 0 {
                return Ok(None);
            }
        };
        let entry = match parsed {
            Parsed::Stdout { run, ms, span } => {
                data_frame(Stream::Stdout, &self.current.block[span])
                    .map(|frame| Entry::Frame { run, ms, frame })
                    .map_err(|cause| Flaw {
                        cause,
                        is_cut: false,
                    })
            }
            Parsed::Other(entry) => *entry,
        };
        if self.current.parsed.is_empty() && self.current.block.len() > AHEAD_BYTES {
            self.current.block = Vec::new();
        }
        Ok(Some((self.lines_before + line, entry)))
    }

    fn next_batch(&mut self, mut spare: Vec<u8>) -> io::Result<Batch> {
        let unknown_keys = self.unknown_keys;
        while self.under_way.iter().map(|(bytes, _)| bytes).sum::<usize>() < AHEAD_BYTES {
            let mut block = mem::take(&mut spare);
            block.clear();
            let mut limited = self.input.by_ref().take(BLOCK_BYTES as u64);
            if limited.read_to_end(&mut block)? == BLOCK_BYTES {
                finish_line(&mut self.input, &mut block)?;
            } else if self.under_way.is_empty() {
                // A small file is not worth a thread.
                return Ok(parse(block, unknown_keys));
            } else if block.is_empty() {
                break;
            }
            self.under_way.push_back((
                block.len(),
                thread::Builder::new().spawn(move || parse(block, unknown_keys))?,
            ));
        }
        Ok(self
            .under_way
            .pop_front()
            .map(|(_, thread)| joined(thread.join()))
            .unwrap_or_default())
    }
}

/// Reads up to the next LF, or just past the limit of a line.
pub(super) fn finish_line(input: impl BufRead, bytes: &mut Vec<u8>) -> io::Result<usize> {
    input
        .take(MAX_LINE_BYTES as u64 + 1)
        .read_until(b'\n', bytes)
}

fn parse(block: Vec<u8>, unknown_keys: UnknownKeys) -> Batch {
    let mut parsed = VecDeque::new();
    let mut lines = 0;
    let mut rest = &block[..];
    while !rest.is_empty() {
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        let line = &rest[..length];
        rest = &rest[length..];
        lines += 1;
        let Some(line) = FileLine::new(line) else {
            continue;
        };
        if let Some(StdoutLine { run, ms, data }) = line.stdout() {
            let start = data.as_ptr().addr() - block.as_ptr().addr();
            parsed.push_back((
                lines,
                Parsed::Stdout {
                    run,
                    ms,
                    span: start..start + data.len(),
                },
            ));
            continue;
        }
        let Some(entry) = line.entry(unknown_keys).transpose() else {
            continue;
        };
        let entry = entry.map_err(|cause| Flaw {
            cause,
            is_cut: line.is_cut(),
        });
        if entry.is_err() {
            rest = &[];
        }
        parsed.push_back((lines, Parsed::Other(Box::new(entry))));
    }
    Batch {
        block,
        parsed,
        lines,
    }
}
