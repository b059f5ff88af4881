//! Prints events in the call's output format. All formats are derived from stream-json.

use std::borrow::Cow;
use std::io::{self, Write};
use std::time::Duration;

use crate::decode::Json;
use crate::fault::FaultInjector;
use crate::protocol::args::Format;
use crate::sys::Blocking;
use crate::util::splice::{Splice, remove};

const BUFFER_BYTES: usize = 64 << 10;

/// Long enough for a waiting reader to take a piece by itself.
const BETWEEN_PIECES: Duration = Duration::from_millis(2);

/// Past this many pieces the pauses stop, so that a split run still ends soon.
const MOST_PAUSES: u32 = 400;

const STREAM_ONLY_FIELDS: [&str; 2] = ["written_at", "model_usage_since_last_result"];
const STREAM_ONLY_CAPABILITIES: [&str; 2] = ["lifecycle_idle_v1", "lifecycle_wakeup_source_v1"];

#[derive(Default)]
pub(super) struct Printer {
    pub format: Format,
    pub bender: FaultInjector,
    buffer: Vec<u8>,
    /// What the formats that print at the end will print from.
    kept: Vec<String>,
    pauses: u32,
}

impl Printer {
    /// The event without the fields that this format lacks.
    pub fn fit<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let without = |line: Cow<'a, str>, field: &str| {
            if memchr::memmem::find(line.as_bytes(), field.as_bytes()).is_some() {
                remove(&line, field).into()
            } else {
                line
            }
        };
        let line = Cow::Borrowed(line);
        match self.format {
            Format::StreamWithDeltas | Format::Text => line,
            Format::Stream => without(line, "begun_message_ids"),
            Format::Json | Format::JsonVerbose => {
                let line = STREAM_ONLY_FIELDS
                    .into_iter()
                    .chain(["begun_message_ids"])
                    .fold(line, without);
                if !line.contains("capabilities") {
                    return line;
                }
                let mut splice = Splice::new(&line);
                let Some(list) = splice.find("capabilities").pop() else {
                    return line;
                };
                let kept = list
                    .items()
                    .filter(|name| !STREAM_ONLY_CAPABILITIES.iter().any(|gone| name.is(gone)));
                splice
                    .put(
                        list,
                        format!("[{}]", kept.map(Json::raw).collect::<Vec<_>>().join(",")),
                    )
                    .finish()
                    .into()
            }
        }
    }

    pub fn event(&mut self, line: &str) {
        if self.format.is_stream() {
            self.stdout(line.as_bytes());
        } else if self.format.prints(line) {
            self.kept.push(line.trim_end().into());
        }
    }

    /// Prints the first half of what would be printed if this were the last event.
    pub fn cut(&mut self, line: &str) {
        let whole = if self.format.is_stream() {
            line.into()
        } else {
            self.event(line);
            self.closing_text()
        };
        self.stdout(&whole.as_bytes()[..whole.len() / 2]);
    }

    /// Forgets the events so far: a run that ends early prints nothing in the other formats.
    pub fn abandon(&mut self) {
        self.kept.clear();
    }

    /// Prints what the formats that are not streams keep for the end. The last of it stays buffered.
    pub fn finish(&mut self) {
        let text = self.closing_text();
        if !text.is_empty() {
            self.stdout(text.as_bytes());
        }
    }

    fn closing_text(&mut self) -> String {
        self.format.closing_text(&std::mem::take(&mut self.kept))
    }

    pub fn stdout(&mut self, bytes: &[u8]) {
        if self.bender.is_idle() {
            return self.write(bytes);
        }
        for (index, piece) in self.bender.writes(bytes).iter().enumerate() {
            if index > 0 {
                self.flush();
                self.pauses += 1;
                if self.pauses <= MOST_PAUSES {
                    std::thread::sleep(BETWEEN_PIECES);
                }
            }
            self.write(piece);
        }
    }

    /// A full buffer goes out in the middle of a line, as the real CLI's output does through a pipe.
    fn write(&mut self, mut bytes: &[u8]) {
        while let Some(fits) = bytes.split_off(..BUFFER_BYTES - self.buffer.len()) {
            self.buffer.extend_from_slice(fits);
            self.flush();
        }
        self.buffer.extend_from_slice(bytes);
    }

    pub fn stderr(&mut self, bytes: &[u8]) {
        self.flush();
        let _ = Blocking(io::stderr()).write_all(bytes);
    }

    /// Like the real CLI, the fake goes on when the host has closed stdout.
    pub fn flush(&mut self) {
        let _ = Blocking(io::stdout()).write_all(&self.buffer);
        self.buffer.clear();
    }

    /// Before a wait: the host cannot answer a line that it has not seen the end of.
    pub fn flush_for_host(&mut self) {
        if self.bender.owed_newline() {
            self.write(b"\n");
        }
        self.flush();
    }
}
