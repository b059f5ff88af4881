//! Reads one cassette file line by line, and checks it on the way.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use super::format::Line;
use super::{Entry, FORMAT_VERSION, Frame, Header, Source};
use crate::FileError;
use crate::decode::{Json, MAX_LINE_BYTES};

/// Yields the entries of one file. It does not follow `base`: [`Opened`](super::Opened) does.
pub struct Reader {
    /// The first line.
    pub header: Header,
    lines: FileLines,
    /// Whether each run so far has exited.
    runs: HashMap<u32, bool>,
}

struct FileLines {
    name: String,
    input: Box<dyn BufRead>,
    buffer: Vec<u8>,
    number: u64,
    ends_mid_line: bool,
}

impl FileLines {
    /// Moves to the next line that is not blank.
    fn advance(&mut self) -> Result<bool, FileError> {
        loop {
            self.buffer.clear();
            let read = (&mut self.input)
                .take(MAX_LINE_BYTES as u64 + 1)
                .read_until(b'\n', &mut self.buffer);
            if read.map_err(|cause| FileError::new(&self.name, None, cause))? == 0 {
                return Ok(false);
            }
            self.number += 1;
            if self.buffer.len() > MAX_LINE_BYTES {
                return Err(self
                    .error(format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20)));
            }
            if !self.bytes().is_empty() {
                return Ok(true);
            }
        }
    }

    fn bytes(&self) -> &[u8] {
        self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer).trim_ascii()
    }

    fn text(&self) -> Result<&str, FileError> {
        simdutf8::basic::from_utf8(self.bytes())
            .map_err(|_| self.error("the line is not UTF-8: save the file as UTF-8"))
    }

    /// Whether this is a last line that a killed writer did not finish.
    fn is_cut(&self) -> bool {
        let unfinished = |error: serde_json::Error| error.is_eof();
        !self.buffer.ends_with(b"\n")
            && serde_json::from_slice::<serde::de::IgnoredAny>(self.bytes()).is_err_and(unfinished)
    }

    fn error(&self, cause: impl std::fmt::Display) -> FileError {
        FileError::new(&self.name, Some(self.number), cause)
    }

    fn syntax_error(&self, error: &serde_json::Error) -> FileError {
        let marks = |mark: &[u8]| self.bytes().starts_with(mark);
        if matches!(self.bytes(), b"{" | b"[") {
            self.error(
                "the JSON is spread over several lines: `jq -c .` puts each entry back on one",
            )
        } else if marks(b"<<<<<<<") || marks(b"=======") || marks(b">>>>>>>") {
            self.error("a merge conflict is not resolved here")
        } else {
            self.error(error.to_string().replace("at line 1 column", "at column"))
        }
    }

    fn header(&mut self) -> Result<Header, FileError> {
        if !self.advance()? {
            return Err(FileError::new(&self.name, None, "the file is empty"));
        }
        let text = self.text()?;
        let first: Json<'_> =
            serde_json::from_str(text).map_err(|error| self.syntax_error(&error))?;
        match first.get("claude_cassette") {
            None if first.get("type").is_some() => {
                return Err(
                    self.error("this is the CLI's own output, not a cassette: `decode` reads it")
                );
            }
            None => {
                return Err(
                    self.error("not a cassette: the first line has no `claude_cassette` version")
                );
            }
            Some(version) if version.count() > Some(FORMAT_VERSION.into()) => {
                let cause = format!(
                    "the format version is {version:?}, and this release reads {FORMAT_VERSION}"
                );
                return Err(self.error(cause + ": upgrade claude-cassette"));
            }
            Some(version) if version.raw() != "1" => {
                return Err(self.error(format!("{version:?} is not a format version")));
            }
            Some(_) => {}
        }
        let header: Header =
            serde_json::from_str(text).map_err(|error| self.syntax_error(&error))?;
        if header.base.is_some() != (header.source == Source::Derived) {
            return Err(self.error(r#"`base` and `"source":"derived"` go together"#));
        }
        Ok(header)
    }
}

impl Reader {
    /// Reads the header. `name` is for messages.
    pub fn new(name: &str, input: impl BufRead + 'static) -> Result<Self, FileError> {
        let mut lines = FileLines {
            name: name.into(),
            input: Box::new(input),
            buffer: Vec::new(),
            number: 0,
            ends_mid_line: false,
        };
        Ok(Reader { header: lines.header()?, lines, runs: HashMap::new() })
    }

    /// An error at the line that was read last.
    pub fn error(&self, cause: impl std::fmt::Display) -> FileError {
        self.lines.error(cause)
    }

    /// Whether a half-written last line was left out.
    pub fn ends_mid_line(&self) -> bool {
        self.lines.ends_mid_line
    }

    fn entry(&mut self) -> Result<Option<Entry>, FileError> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        // A derived cassette is typed, not recorded: an unfinished line in it is a mistake.
        if self.header.base.is_none() && self.lines.is_cut() {
            self.lines.ends_mid_line = true;
            return Ok(None);
        }
        let line: Line<'_> = serde_json::from_str(self.lines.text()?)
            .map_err(|error| self.lines.syntax_error(&error))?;
        let entry = Entry::try_from(line).map_err(|cause| self.error(cause))?;
        self.check_place(&entry).map_err(|cause| self.error(cause))?;
        Ok(Some(entry))
    }

    fn check_place(&mut self, entry: &Entry) -> Result<(), String> {
        match (entry, self.header.base.is_some()) {
            (Entry::Fault(_), true) | (Entry::Cli(_) | Entry::Command(_), false) => Ok(()),
            (_, true) => Err("a derived cassette holds only `fault` lines".into()),
            (Entry::Fault(_), false) => {
                Err("a `fault` belongs in a derived cassette, with this one as its `base`".into())
            }
            (Entry::Frame { run, frame, .. }, false) => {
                match (self.runs.insert(*run, matches!(frame, Frame::Exit(_))), frame) {
                    (Some(_), Frame::Start(_)) => Err(format!("run {run} starts twice")),
                    (Some(true), _) => Err(format!("run {run} has already exited")),
                    (None, Frame::Start(_)) | (Some(false), _) => Ok(()),
                    (None, _) => Err(format!("run {run} has no `start` line before this one")),
                }
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Entry, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.entry().transpose()
    }
}
