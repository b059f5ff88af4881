//! Reads `NAME[=VALUE]`.

use std::str::FromStr;
use std::time::Duration;

use super::edit::Edit;
use super::{Change, Effect, Fault, FaultKind, Pieces, Selector};
use crate::sys::{Exit, is_signal_name};
use crate::util::text::suggestion;

/// Whatever a fault starts ends by itself, in case the harness is killed.
const DEFAULT_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const MOST_BYTES: usize = 1 << 30;
const MOST_REPEATS: usize = 1_000_000;
const DEFAULT_NOISE: &str = "[debug] this line is not JSON";

/// Text that is not a fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FaultError {
    /// Several names were given as one.
    #[error("`{0}` is not one fault: give each by itself")]
    Several(String),
    /// No fault has this name.
    #[error("there is no fault `{0}`{hint}", hint = similar_name(.0))]
    Unknown(String),
    /// A value was given to a fault that has none.
    #[error("`{0}` takes no value")]
    UnwantedValue(FaultKind),
    /// The value is missing, or has the wrong form.
    #[error("`{written}` is not of the form {kind}={}", explained_value(*.kind))]
    BadValue {
        /// The fault that was named.
        kind: FaultKind,
        /// The whole text.
        written: String,
    },
}

impl FromStr for Fault {
    type Err = FaultError;

    fn from_str(written: &str) -> Result<Self, FaultError> {
        let (name, value) = written.split_once('=').unwrap_or((written, ""));
        let kind = kind_named(name)?;
        let form = kind.usage().value;
        if form.is_empty() && !value.is_empty() {
            return Err(FaultError::UnwantedValue(kind));
        }
        let needs_value = !form.is_empty() && !form.starts_with('[');
        let bad_value = || FaultError::BadValue {
            kind,
            written: written.into(),
        };
        if needs_value && value.is_empty() {
            return Err(bad_value());
        }
        Ok(Fault {
            written: written.into(),
            effect: effect(kind, value).ok_or_else(bad_value)?,
        })
    }
}

fn kind_named(name: &str) -> Result<FaultKind, FaultError> {
    match FaultKind::ALL.iter().find(|kind| kind.name() == name) {
        Some(kind) => Ok(*kind),
        None if name.contains([',', ' ']) => Err(FaultError::Several(name.into())),
        None => Err(FaultError::Unknown(name.into())),
    }
}

fn similar_name(name: &str) -> String {
    suggestion(name, FaultKind::ALL.iter().map(|kind| kind.name()))
}

/// The form of a fault's value, and what the words in it stand for.
fn explained_value(kind: FaultKind) -> String {
    let meanings = [
        (
            "EVENT",
            "a type such as `result`, `system/init` or `assistant#2`",
        ),
        ("TYPE", "string, number, boolean, null, array or object"),
        ("TIMES", "at most 1000000"),
        ("BYTES", "a size such as 100K, up to 1G"),
        ("SECONDS", "a number up to 3600"),
        ("FACTOR", "a whole number up to 65535"),
        ("SIGNAL", "a name such as SIGKILL"),
    ];
    let form = kind.usage().value;
    let mut text = form.to_owned();
    for (word, meaning) in meanings {
        if form.contains(word) {
            text += &format!(". {word} is {meaning}");
        }
    }
    text
}

/// Returns `None` if `value` does not have the form that `kind` takes.
fn effect(kind: FaultKind, value: &str) -> Option<Effect> {
    use FaultKind as Kind;

    // For the kinds whose value is `EVENT[:REST]`.
    let (event, rest) = value.split_once(':').unwrap_or((value, ""));
    let effect = match kind {
        Kind::Set => on(event, Change::Edit(Edit::set(rest)?))?,
        Kind::Remove => on(event, Change::Edit(Edit::remove(rest)?))?,
        Kind::Retype => on(event, Change::Edit(Edit::retype(rest)?))?,
        Kind::Scale => on("*", Change::Edit(Edit::Scale(value.parse().ok()?)))?,
        Kind::Insert | Kind::Append if rest.is_empty() => return None,
        Kind::Insert => on(event, Change::Insert(format!("{rest}\n")))?,
        Kind::Append => on(event, Change::Append(format!("{rest}\n")))?,
        Kind::Drop | Kind::Reorder | Kind::Cut | Kind::ExitEarly if !rest.is_empty() => {
            return None;
        }
        Kind::Drop => on(event, Change::Repeat(0))?,
        Kind::Reorder => on(event, Change::Reorder)?,
        Kind::Cut => on(event, Change::Cut)?,
        Kind::ExitEarly => on(event, Change::ExitEarly)?,
        Kind::Repeat => on(event, Change::Repeat(repeats(rest)?))?,
        Kind::Stall => on(event, Change::Stall(seconds(rest)?))?,
        Kind::HugeLine => on("result", Change::HugeLine(size(value, 2 << 20)?))?,
        Kind::Noise if value.is_empty() => on("result", Change::Noise(DEFAULT_NOISE.into()))?,
        Kind::Noise => on("result", Change::Noise(value.into()))?,
        Kind::U2028 => on("result", Change::OddText("a\u{2028}b\u{2029}c".as_bytes()))?,
        Kind::LoneSurrogate => on("result", Change::OddText(br"half \ud83d"))?,
        Kind::InvalidUtf8 => on("result", Change::OddText(b"bad \xff\xfe\xc3"))?,
        Kind::Say => Effect::Say(value.into()),
        Kind::Split => Effect::Split(pieces(value)?),
        Kind::NoFinalNewline => Effect::NoFinalNewline,
        Kind::Crlf => Effect::Crlf,
        Kind::HangAfterResult => Effect::HangAtEnd(seconds(value)?),
        Kind::IgnoreSigterm => Effect::IgnoreSignals,
        Kind::IgnoreInterrupt => Effect::IgnoreInterrupt,
        Kind::Stderr => Effect::Stderr(format!("{value}\n")),
        Kind::FloodStderr => Effect::FloodStderr(size(value, 1 << 20)?),
        Kind::WriteBeforeReading => Effect::WriteBeforeReading(size(value, 256 << 10)?),
        Kind::Child | Kind::HoldStdout => Effect::Child {
            lives: seconds(value)?,
            holds_output: kind == Kind::HoldStdout,
        },
        Kind::ExitAtResult => Effect::ExitAtResult,
        Kind::Verbose => Effect::Verbose,
        Kind::Exit => Effect::Exit(exit(value)?),
    };
    Some(effect)
}

/// A change to the events that `event` selects. If it is empty, that is the result.
fn on(event: &str, change: Change) -> Option<Effect> {
    let event = if event.is_empty() { "result" } else { event };
    Some(Effect::On(Selector::parse(event)?, change))
}

fn repeats(text: &str) -> Option<usize> {
    size(text, 2).filter(|times| *times <= MOST_REPEATS)
}

fn pieces(text: &str) -> Option<Pieces> {
    if text.is_empty() {
        return Some(Pieces::AtWorstPlaces);
    }
    match size(text, 0)? {
        0 => None,
        bytes => Some(Pieces::OfSize(bytes)),
    }
}

fn exit(text: &str) -> Option<Exit> {
    if let Ok(code) = text.parse() {
        Some(Exit::Code(code))
    } else if is_signal_name(text) {
        Some(Exit::Signal(text.into()))
    } else {
        None
    }
}

/// A number, which may end in K, M or G.
fn size(text: &str, default: usize) -> Option<usize> {
    let unit = match text.chars().last() {
        None => return Some(default),
        Some('K') => 1 << 10,
        Some('M') => 1 << 20,
        Some('G') => 1 << 30,
        Some(_) => 1,
    };
    let digits = text.strip_suffix(['K', 'M', 'G']).unwrap_or(text);
    let number: usize = digits.parse().ok()?;
    number
        .checked_mul(unit)
        .filter(|bytes| *bytes <= MOST_BYTES)
}

fn seconds(text: &str) -> Option<Duration> {
    if text.is_empty() {
        return Some(DEFAULT_WAIT);
    }
    let wait = Duration::try_from_secs_f64(text.parse().ok()?).ok()?;
    (wait <= LONGEST_WAIT).then_some(wait)
}
