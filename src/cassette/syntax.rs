//! Reads one line of a cassette, and says what is wrong with one that cannot be read.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::line::Line;
use super::unknown_keys::{UnknownKeys, known_part_of_header, known_part_of_line};
use super::{Entry, FORMAT_VERSION, Header, Source};
use crate::decode::{Cursor, Json, MAX_LINE_BYTES};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct FileLine<'a> {
    whole: &'a [u8],
    content: &'a [u8],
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
            error.is_eof() || in_number && error.column() >= self.content.len()
        };
        !self.whole.ends_with(b"\n")
            && self.whole.len() <= MAX_LINE_BYTES
            && serde_json::from_slice::<serde::de::IgnoredAny>(self.content).is_err_and(unfinished)
    }

    /// The run, time and data of a line of stdout, which nearly every line is. For these it
    /// is a quicker [`entry`](Self::entry).
    pub fn stdout(self) -> Option<(u32, u64, &'a [u8])> {
        let mut values = [None; 3];
        Cursor::whole(self.text().ok()?, |line| {
            line.members(|line, key| {
                let at = ["run", "ms", "stdout"].iter().position(|own| *own == key)?;
                values[at]
                    .replace(line.value()?.raw())
                    .is_none()
                    .then_some(())
            })
        })?;
        let [run, ms, data] = values;
        Some((run?.parse().ok()?, ms?.parse().ok()?, data?.as_bytes()))
    }

    /// Returns `None` for a line that is skipped.
    pub fn entry(self, unknown_keys: UnknownKeys) -> Result<Option<Entry>, String> {
        let text = self.text()?;
        match unknown_keys {
            UnknownKeys::Refuse => parse::<Line<'_>>(text)?.try_into().map(Some),
            UnknownKeys::Skip => match known_part_of_line(text) {
                Some(known) => parse::<Line<'_>>(&known)?.try_into().map(Some),
                None => Ok(None),
            },
        }
    }

    pub fn header(self) -> Result<(Header, UnknownKeys), String> {
        let text = self.text()?;
        let unknown_keys = check_version(parse(text)?)?;
        let header: Header = match unknown_keys {
            UnknownKeys::Refuse => parse(text)?,
            UnknownKeys::Skip => parse(&known_part_of_header(text))?,
        };
        if header.base.is_some() != (header.source == Source::Derived) {
            return Err(r#"`base` and `"source":"derived"` go together"#.into());
        }
        Ok((header, unknown_keys))
    }

    fn text(self) -> Result<&'a str, String> {
        if self.whole.len() > MAX_LINE_BYTES {
            return Err(format!(
                "the line is over the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            ));
        }
        if self.whole.starts_with(GZIP_MAGIC) {
            return Err("the file is compressed: unpack it first".into());
        }
        simdutf8::basic::from_utf8(self.content)
            .map_err(|_| "the line is not UTF-8: save the file as UTF-8".into())
    }
}

/// Decides from the first line whether this release can read the file, and how.
fn check_version(first: Json<'_>) -> Result<UnknownKeys, String> {
    let Some(written) = first.get("claude_cassette") else {
        let is_output = first.items().next().unwrap_or(first).get("type").is_some();
        return Err(if is_output {
            "this is the CLI's own output, not a cassette: `decode` reads it".into()
        } else {
            "not a cassette: the first line has no `claude_cassette` version".into()
        });
    };
    let Ok(version) = written.raw().parse::<NonZeroU32>() else {
        return Err(format!(
            "{written:?} is not a format version, such as {FORMAT_VERSION}"
        ));
    };
    if version.get() <= FORMAT_VERSION {
        return Ok(UnknownKeys::Refuse);
    }
    match first.get("readable_as").and_then(Json::count) {
        Some(oldest) if oldest <= FORMAT_VERSION.into() => Ok(UnknownKeys::Skip),
        _ => Err(format!(
            "the format version is {version}, and this release reads {FORMAT_VERSION}: upgrade claude-cassette"
        )),
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| match usual_cause(text) {
        Some(cause) => cause.into(),
        None => error.to_string().replace("at line 1 column", "at column"),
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
        Some("this is a script, not a cassette: `record --script` makes a cassette of it")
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
