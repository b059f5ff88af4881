//! Reads one line of a cassette, and says what is wrong with one that cannot be read.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::error::LineError;
use super::line::Line;
use super::unknown_keys::{UnknownKeys, known_part_of_header, known_part_of_line};
use super::{Entry, FORMAT_VERSION, Header, MOST_MASKS, Source};
use crate::decode::{Cursor, Json, MAX_LINE_BYTES};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct FileLine<'a> {
    whole: &'a [u8],
    content: &'a [u8],
}

pub(super) struct StdoutLine<'a> {
    pub run: u32,
    pub ms: u64,
    /// The JSON value of the key `stdout`.
    pub data: &'a [u8],
}

impl<'a> FileLine<'a> {
    /// `whole` has its LF, if there is one.
    pub fn new(whole: &'a [u8]) -> Option<Self> {
        let content = whole
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(whole)
            .trim_ascii();
        (!content.is_empty()).then_some(FileLine { whole, content })
    }

    /// Whether this is a last line that a killed writer did not finish.
    pub fn is_cut(self) -> bool {
        // A number that lacks its last digits is reported as a bad one.
        let in_number = matches!(self.content, [.., b'-' | b'+' | b'.' | b'e' | b'E']);
        let unfinished = |error: serde_json::Error| {
            error.is_eof() || (in_number && error.column() >= self.content.len())
        };
        !self.whole.ends_with(b"\n")
            && self.whole.len() <= MAX_LINE_BYTES
            && serde_json::from_slice::<serde::de::IgnoredAny>(self.content).is_err_and(unfinished)
    }

    /// Reads a line of stdout, which nearly every line is, faster than [`entry`](Self::entry) does.
    /// Returns `None` for any other line.
    pub fn stdout(self) -> Option<StdoutLine<'a>> {
        let mut values = [None; 3];
        Cursor::whole(self.text().ok()?, |line| {
            line.members(|line, key| {
                let at = ["run", "ms", "stdout"].iter().position(|own| *own == key)?;
                if values[at].is_some() {
                    // The key is repeated, which the full parser reports.
                    return None;
                }
                values[at] = Some(line.value()?.raw());
                Some(())
            })
        })?;
        let [run, ms, data] = values;
        Some(StdoutLine {
            run: run?.parse().ok()?,
            ms: ms?.parse().ok()?,
            data: data?.as_bytes(),
        })
    }

    /// Returns `None` for a line that is skipped.
    pub fn entry(self, unknown_keys: UnknownKeys) -> Result<Option<Entry>, LineError> {
        let text = self.text()?;
        match unknown_keys {
            UnknownKeys::Refuse => parse::<Line<'_>>(text)?.try_into().map(Some),
            UnknownKeys::Skip => match known_part_of_line(text) {
                Some(known) => parse::<Line<'_>>(&known)?.try_into().map(Some),
                None => Ok(None),
            },
        }
    }

    pub fn header(self) -> Result<(Header, UnknownKeys), LineError> {
        let text = self.text()?;
        let unknown_keys = check_version(parse(text)?)?;
        let header: Header = match unknown_keys {
            UnknownKeys::Refuse => parse(text)?,
            UnknownKeys::Skip => parse(&known_part_of_header(text))?,
        };
        if header.base.is_some() != (header.source == Source::Derived) {
            return Err(LineError::BaseAndSourceDisagree);
        }
        if header.masks.len() > MOST_MASKS {
            return Err(LineError::TooManyMasks);
        }
        if let Some(part) = header.part_of_version_2()
            && header.claude_cassette < 2
        {
            return Err(LineError::NeedsVersion2(part));
        }
        Ok((header, unknown_keys))
    }

    fn text(self) -> Result<&'a str, LineError> {
        if self.whole.len() > MAX_LINE_BYTES {
            return Err(LineError::TooLong);
        }
        if self.whole.starts_with(GZIP_MAGIC) {
            return Err(LineError::Compressed);
        }
        simdutf8::basic::from_utf8(self.content).map_err(|_| LineError::NotUtf8)
    }
}

/// Decides from the first line whether this release can read the file, and how.
fn check_version(first: Json<'_>) -> Result<UnknownKeys, LineError> {
    let Some(written) = first.get("claude_cassette") else {
        let is_output = first.items().next().unwrap_or(first).get("type").is_some();
        return Err(if is_output {
            LineError::CliOutput
        } else {
            LineError::NoVersion
        });
    };
    let Ok(version) = written.raw().parse::<NonZeroU32>() else {
        return Err(LineError::BadVersion(format!("{written:?}")));
    };
    if version.get() <= FORMAT_VERSION {
        return Ok(UnknownKeys::Refuse);
    }
    match first.get("readable_as").and_then(Json::count) {
        Some(oldest) if oldest <= FORMAT_VERSION.into() => Ok(UnknownKeys::Skip),
        _ => Err(LineError::NewerVersion(version.get())),
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, LineError> {
    serde_json::from_str(text).map_err(|error| match usual_cause(text) {
        Some(cause) => LineError::Syntax(cause.into()),
        None => LineError::Syntax(error.to_string().replace("at line 1 column", "at column")),
    })
}

/// Names the ordinary mistake that left this line in a cassette.
fn usual_cause(line: &str) -> Option<&'static str> {
    if let Some(cause) = crate::util::file_error::foreign_line(line) {
        Some(cause)
    } else if line == "[" {
        Some("this is one JSON array: `jq -c '.[]'` puts each entry on a line of its own")
    } else if line == "{" {
        Some("the JSON is spread over several lines: `jq -c .` puts each entry back on one")
    } else if line.contains("}\r{") {
        Some("the lines end in CR alone: save the file with LF or CRLF")
    } else if line.starts_with("[[reply]]") || line.starts_with("[env]") {
        Some(
            "this is a script, not a cassette: `replay` plays it under a name that ends in .toml, and `record --script` makes a cassette of it",
        )
    } else if line.starts_with('[') && line[1..].starts_with(char::is_alphabetic) {
        Some("this looks like TOML, and a cassette is JSON Lines")
    } else if line.starts_with('#') || line.starts_with("//") {
        Some("a cassette is JSON Lines, which has no comments")
    } else if !line.starts_with(['{', '[']) {
        Some("the line is not a JSON object, as each line of a cassette is")
    } else {
        None
    }
}
