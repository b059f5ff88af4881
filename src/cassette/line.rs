//! An entry as it stands in the file. The JSON Schema is generated from this.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::effect::Effect;
use super::error::LineError;
use super::{Entry, Exit, Frame, Header, Start, Stream};
use crate::decode::Json;

/// Any line after the header. It has exactly one key besides `run` and `ms`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Line<'a> {
    /// The run's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<u32>,
    /// Milliseconds since the run started.
    #[serde(skip_serializing_if = "Option::is_none")]
    ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Start>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    stdin: Option<Data<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    stdout: Option<Data<'a>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    stderr: Option<Data<'a>>,
    /// Bytes that are not UTF-8: the stream, and their Base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<(Stream, String)>,
    /// The host closed stdin.
    #[serde(skip_serializing_if = "Option::is_none")]
    eof: Option<bool>,
    /// The host sent this signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<String>,
    /// A change to the working folder. Since version 2, and only with `effects` in the header.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<Cow<'a, Effect>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exit: Option<Exit>,
    /// The release, where the header lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    cli: Option<String>,
    /// How the recorded command ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<Exit>,
    /// `NAME[=VALUE]`, as for `--fault`.
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
}

/// An object or array stands for its own bytes and an LF. A string stands for exactly its text.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("type" = ["object", "array", "string"]))]
struct Data<'a>(
    #[serde(borrow, deserialize_with = "borrowed")]
    #[schemars(with = "serde_json::Value")]
    Cow<'a, RawValue>,
);

fn borrowed<'de: 'a, 'a, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Cow<'a, RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Cow::Borrowed)
}

impl<'a> Data<'a> {
    fn from_bytes(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let embeddable = |line: &&str| {
            line.starts_with(['{', '['])
                && line.ends_with(['}', ']'])
                && !line.contains(['\r', '\n'])
        };
        let json = text
            .strip_suffix('\n')
            .filter(embeddable)
            .and_then(|line| serde_json::from_str(line).ok());
        match json {
            Some(json) => Some(Data(Cow::Borrowed(json))),
            None => Some(Data(Cow::Owned(
                serde_json::value::to_raw_value(text).ok()?,
            ))),
        }
    }

    fn into_frame(self, stream: Stream) -> Result<Entry, LineError> {
        unnumbered(data_frame(stream, self.0.get().as_bytes())?)
    }
}

/// The frame that the value of a stream's key stands for. `json` is valid.
pub(super) fn data_frame(stream: Stream, json: &[u8]) -> Result<Frame, LineError> {
    if matches!(json, [b'{' | b'[', ..]) {
        return Ok(Frame::Data(stream, [json, b"\n"].concat()));
    }
    let text = str::from_utf8(json)
        .ok()
        .and_then(Json::parse)
        .and_then(Json::text);
    let text = text.ok_or(LineError::BadData)?;
    Ok(Frame::Data(stream, text.into_owned().into()))
}

/// A frame whose run and time are yet to be filled in.
fn unnumbered(frame: Frame) -> Result<Entry, LineError> {
    Ok(Entry::Frame {
        run: 0,
        ms: 0,
        frame,
    })
}

fn check_signal(name: &str) -> Result<(), LineError> {
    if super::is_signal_name(name) {
        Ok(())
    } else {
        Err(LineError::BadSignal(name.into()))
    }
}

impl<'a> From<&'a Entry> for Line<'a> {
    fn from(entry: &'a Entry) -> Self {
        let mut line = Line::default();
        match entry {
            Entry::Cli(version) => line.cli = Some(version.clone()),
            Entry::Command(exit) => line.command = Some(exit.clone()),
            Entry::Fault(fault) => line.fault = Some(fault.to_string()),
            Entry::Frame { run, ms, frame } => {
                line.run = Some(*run);
                line.ms = Some(*ms);
                match frame {
                    Frame::Start(start) => line.start = Some(start.clone()),
                    Frame::Eof => line.eof = Some(true),
                    Frame::Signal(name) => line.signal = Some(name.clone()),
                    Frame::Effect(effect) => line.effect = Some(Cow::Borrowed(effect)),
                    Frame::Exit(exit) => line.exit = Some(exit.clone()),
                    Frame::Data(stream, bytes) => match (stream, Data::from_bytes(bytes)) {
                        (_, None) => line.base64 = Some((*stream, BASE64_STANDARD.encode(bytes))),
                        (Stream::Stdin, data) => line.stdin = data,
                        (Stream::Stdout, data) => line.stdout = data,
                        (Stream::Stderr, data) => line.stderr = data,
                    },
                }
            }
        }
        line
    }
}

impl TryFrom<Line<'_>> for Entry {
    type Error = LineError;

    fn try_from(line: Line<'_>) -> Result<Self, LineError> {
        let meanings = [
            line.start.map(|start| unnumbered(Frame::Start(start))),
            line.stdin.map(|data| data.into_frame(Stream::Stdin)),
            line.stdout.map(|data| data.into_frame(Stream::Stdout)),
            line.stderr.map(|data| data.into_frame(Stream::Stderr)),
            line.base64.map(|(stream, text)| {
                let bytes = BASE64_STANDARD.decode(text)?;
                unnumbered(Frame::Data(stream, bytes))
            }),
            line.eof
                .filter(|closed| *closed)
                .map(|_| unnumbered(Frame::Eof)),
            line.signal
                .map(|name| check_signal(&name).and_then(|()| unnumbered(Frame::Signal(name)))),
            line.effect
                .map(|effect| unnumbered(Frame::Effect(Box::new(effect.into_owned())))),
            line.exit.map(|exit| {
                if let Exit::Signal(name) = &exit {
                    check_signal(name)?;
                }
                unnumbered(Frame::Exit(exit))
            }),
            line.cli.map(|version| Ok(Entry::Cli(version))),
            line.command.map(|exit| Ok(Entry::Command(exit))),
            line.fault.map(|fault| Ok(Entry::Fault(fault.parse()?))),
        ];
        let mut meanings = meanings.into_iter().flatten();
        let (Some(entry), None) = (meanings.next(), meanings.next()) else {
            return Err(LineError::NotOneKey);
        };
        match (entry?, line.run) {
            (Entry::Frame { frame, .. }, Some(run)) => Ok(Entry::Frame {
                run,
                ms: line.ms.unwrap_or(0),
                frame,
            }),
            (Entry::Frame { .. }, None) => Err(LineError::MissingRun),
            (_, Some(_)) => Err(LineError::UnwantedRun),
            (entry, None) => Ok(entry),
        }
    }
}

/// The JSON Schema that each line of a cassette satisfies.
pub fn json_schema() -> String {
    /// One line of a claude-cassette file, format version 1 or 2.
    #[derive(JsonSchema)]
    #[schemars(untagged, title = "Cassette line")]
    #[expect(dead_code, reason = "it exists to be described")]
    enum CassetteLine<'a> {
        Header(Header),
        Line(Box<Line<'a>>),
    }
    format!("{:#}\n", schemars::schema_for!(CassetteLine<'_>).as_value())
}
