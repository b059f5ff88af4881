//! Reads one line of a cassette, and says what is wrong with one that cannot be read.

use serde::Deserialize;

use super::line::Line;
use super::{Entry, FORMAT_VERSION, Header, Source};
use crate::decode::{Cursor, Json, MAX_LINE_BYTES};

/// A line that is not blank.
#[derive(Clone, Copy)]
pub(super) struct FileLine<'a> {
    whole: &'a [u8],
    content: &'a [u8],
}

impl<'a> FileLine<'a> {
    /// `whole` has its LF, if there is one.
    pub fn new(whole: &'a [u8]) -> Option<Self> {
        let content = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(whole).trim_ascii();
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
                values[at].replace(line.value()?.raw()).is_none().then_some(())
            })
        })?;
        let [run, ms, data] = values;
        Some((run?.parse().ok()?, ms?.parse().ok()?, data?.as_bytes()))
    }

    pub fn entry(self) -> Result<Entry, String> {
        self.parse::<Line<'_>>()?.try_into()
    }

    pub fn header(self) -> Result<Header, String> {
        let first: Json<'_> = self.parse()?;
        match first.get("claude_cassette") {
            None if first.get("type").is_some() => {
                Err("this is the CLI's own output, not a cassette: `decode` reads it".into())
            }
            None => Err("not a cassette: the first line has no `claude_cassette` version".into()),
            Some(version) if version.count() > Some(FORMAT_VERSION.into()) => Err(format!(
                "the format version is {version:?}, and this release reads {FORMAT_VERSION}: upgrade claude-cassette"
            )),
            Some(version) if version.raw() != "1" => {
                Err(format!("{version:?} is not a format version"))
            }
            Some(_) => match self.parse::<Header>()? {
                header if header.base.is_some() == (header.source == Source::Derived) => Ok(header),
                _ => Err(r#"`base` and `"source":"derived"` go together"#.into()),
            },
        }
    }

    fn text(self) -> Result<&'a str, String> {
        if self.whole.len() > MAX_LINE_BYTES {
            return Err(format!("the line is over the limit of {} MiB", MAX_LINE_BYTES >> 20));
        }
        simdutf8::basic::from_utf8(self.content)
            .map_err(|_| "the line is not UTF-8: save the file as UTF-8".into())
    }

    fn parse<T: Deserialize<'a>>(self) -> Result<T, String> {
        let text = self.text()?;
        serde_json::from_str(text).map_err(|error| {
            if matches!(text, "{" | "[") {
                "the JSON is spread over several lines: `jq -c .` puts each entry back on one"
                    .into()
            } else if text.contains("}\r{") {
                "the lines end in CR alone: save the file with LF or CRLF".into()
            } else if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| text.starts_with(mark)) {
                "a merge conflict is not resolved here".into()
            } else {
                error.to_string().replace("at line 1 column", "at column")
            }
        })
    }
}
