//! The ways in which programs on Windows write one path.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::redact::placeholder::PREFIX;
use crate::util::path_style::PathStyle;

/// What a `file:` URL encodes in a path.
const IN_URL: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'?');

/// What is encoded in the value of a URL's parameter.
const IN_PARAMETER: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

const BACKSLASHES_TAG: &str = "backslashes-";

const TAGS: [(Notation, &str); 4] = [
    (Notation::Slashes, "slashes"),
    (Notation::GitBash, "git-bash"),
    (Notation::Url, "url"),
    (Notation::Encoded, "encoded"),
];

/// How a path was written where it was recorded. It is part of the placeholder's name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::redact) enum Notation {
    /// As the system writes it: `C:\p\a` or `/p/a`.
    Native,
    /// The same, where a replay would misjudge how many of the slashes after it were backslashes.
    Backslashes(usize),
    /// `C:/p/a`
    Slashes,
    /// `/c/p/a`
    GitBash,
    /// `/C:/my%20p/a`, after `file://`.
    Url,
    /// `C%3A%5Cp`
    Encoded,
}

impl Notation {
    /// A folder of either system in this notation.
    pub fn apply(self, path: &str) -> Cow<'_, str> {
        let style = PathStyle::of(path);
        match self {
            Notation::Slashes => style.with_slashes(path).into(),
            Notation::GitBash => style.to_posix(path).into(),
            Notation::Url if style == PathStyle::Windows => {
                let path = utf8_percent_encode(&style.with_slashes(path), IN_URL).to_string();
                // The server of a share is the URL's host.
                match path.strip_prefix("//") {
                    Some(share) => share.to_owned().into(),
                    None => format!("/{path}").into(),
                }
            }
            Notation::Url => utf8_percent_encode(path, IN_URL).into(),
            Notation::Encoded => utf8_percent_encode(path, IN_PARAMETER).into(),
            Notation::Native | Notation::Backslashes(_) => path.into(),
        }
    }

    /// `placeholder` with this notation in its name, such as `<cassette:git-bash:cwd>`.
    pub fn mark(self, placeholder: &str) -> String {
        let name = &placeholder[PREFIX.len()..];
        if let Notation::Backslashes(count) = self {
            return format!("{PREFIX}{BACKSLASHES_TAG}{count}:{name}");
        }
        match TAGS.iter().find(|(notation, _)| *notation == self) {
            Some((_, tag)) => format!("{PREFIX}{tag}:{name}"),
            None => placeholder.into(),
        }
    }

    /// The notation that a placeholder's name starts with, and the rest of the name.
    pub fn split(name: &str) -> (Notation, &str) {
        let Some((tag, rest)) = name.split_once(':') else {
            return (Notation::Native, name);
        };
        if let Some(Ok(count)) = tag.strip_prefix(BACKSLASHES_TAG).map(str::parse) {
            return (Notation::Backslashes(count), rest);
        }
        match TAGS.iter().find(|(_, known)| *known == tag) {
            Some((notation, _)) => (*notation, rest),
            None => (Notation::Native, name),
        }
    }
}
