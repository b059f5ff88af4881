//! What stands in a cassette for what was taken out.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::windows::Notation;
use crate::util::splice::escape;

/// Every placeholder starts with this.
pub const PREFIX: &str = "<cassette:";

/// A key, token or password.
pub const SECRET: &str = "<cassette:secret>";

/// The account's e-mail address.
pub const EMAIL: &str = "<cassette:email>";

/// The account's organisation.
pub const ORGANIZATION: &str = "<cassette:organization>";

/// The name or an id of the account's user.
pub const ACCOUNT: &str = "<cassette:account>";

/// `NAME <EMAIL>` of the user who recorded, in a commit's message.
pub const GIT_USER: &str = "<cassette:git-user>";

/// [`PREFIX`] itself, where a prompt or an answer held it.
pub const LITERAL: &str = "<cassette:literal>";

/// The start of the name of a placeholder for an environment variable's value.
pub(super) const VARIABLE: &str = "env:";

/// The placeholders of one folder. The fake puts the live folder in their place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Folder {
    /// For the path.
    pub path: &'static str,
    /// For its [`dashed`] form.
    pub dashed: &'static str,
}

/// The working folder.
pub const CWD: Folder = Folder {
    path: "<cassette:cwd>",
    dashed: "<cassette:cwd-dashed>",
};

/// The home folder.
pub const HOME: Folder = Folder {
    path: "<cassette:home>",
    dashed: "<cassette:home-dashed>",
};

/// A working folder that was the home folder too. It matches either, and replays as the first.
pub const CWD_AND_HOME: Folder = Folder {
    path: "<cassette:cwd-and-home>",
    dashed: CWD.dashed,
};

/// The scratch TMPDIR of an offline run.
pub const TEMP: Folder = Folder {
    path: "<cassette:temp>",
    dashed: "<cassette:temp-dashed>",
};

/// A path as the CLI names a project's folder: a dash for each UTF-16 unit that is no letter or digit.
pub fn dashed(path: &str) -> String {
    let keep = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    path.encode_utf16().map(keep).collect()
}

/// The placeholder for the value of this environment variable.
pub(super) fn for_variable(name: &str) -> String {
    format!("{PREFIX}{VARIABLE}{name}>")
}

/// A placeholder that was found in a text.
pub(super) struct Placeholder<'a> {
    pub span: Range<usize>,
    pub meaning: Meaning<'a>,
    pub spelling: Spelling,
    pub notation: Notation,
}

/// What a placeholder stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning<'a> {
    Path(Folder),
    DashedPath(Folder),
    Variable(&'a str),
    Literal,
    /// The name of the account, its organisation or git's user, which may have spaces.
    Name,
    /// A secret or an e-mail address, which nothing can put back.
    Hidden,
}

/// The placeholders in `text`, in order.
pub(super) fn placeholders_in(text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    static START: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(PREFIX));
    START.find_iter(text.as_bytes()).filter_map(|start| {
        let rest = &text[start + PREFIX.len()..];
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_-.:".contains(c))?;
        if !rest[length..].starts_with('>') {
            return None;
        }
        let (spelling, name) = Spelling::split(&rest[..length]);
        let (notation, name) = Notation::split(name);
        let span = start..start + PREFIX.len() + length + 1;
        Some(Placeholder {
            span,
            meaning: meaning_of(name)?,
            spelling,
            notation,
        })
    })
}

/// Where the placeholders of a text stand, in order.
pub(super) struct PlaceholderSpans(Vec<Range<usize>>);

impl PlaceholderSpans {
    pub fn of(text: &str) -> Self {
        PlaceholderSpans(placeholders_in(text).map(|found| found.span).collect())
    }

    /// Whether one of them shares a byte with `span`.
    pub fn overlap(&self, span: &Range<usize>) -> bool {
        let next = self.0.partition_point(|own| own.end <= span.start);
        self.0.get(next).is_some_and(|own| own.start < span.end)
    }

    /// Whether the byte at this offset belongs to one of them.
    pub fn contain(&self, offset: usize) -> bool {
        self.overlap(&(offset..offset + 1))
    }

    /// Whether a cut at this offset would part one of them.
    pub fn are_cut_at(&self, offset: usize) -> bool {
        self.overlap(&(offset..offset))
    }
}

/// `text` in about `count` pieces, none of which ends inside a placeholder.
pub(crate) fn pieces_of(text: &str, count: usize) -> Vec<String> {
    let length = text.len().div_ceil(count);
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let mut end = rest.ceil_char_boundary(length);
        if let Some(found) = placeholders_in(rest).find(|found| found.span.end > end)
            && found.span.start < end
        {
            end = found.span.end;
        }
        pieces.push(rest[..end].into());
        rest = &rest[end..];
    }
    pieces
}

fn meaning_of(name: &str) -> Option<Meaning<'_>> {
    let is = |placeholder: &str| placeholder[PREFIX.len()..placeholder.len() - 1] == *name;
    for folder in [CWD, HOME, TEMP, CWD_AND_HOME] {
        if is(folder.path) {
            return Some(Meaning::Path(folder));
        }
        if is(folder.dashed) {
            return Some(Meaning::DashedPath(folder));
        }
    }
    if is(LITERAL) {
        Some(Meaning::Literal)
    } else if is(ORGANIZATION) || is(ACCOUNT) || is(GIT_USER) {
        Some(Meaning::Name)
    } else if is(SECRET) || is(EMAIL) {
        Some(Meaning::Hidden)
    } else {
        name.strip_prefix(VARIABLE).map(Meaning::Variable)
    }
}

/// How a value was escaped in the text from which it was taken.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    Plain,
    Json,
    JsonInJson,
    /// As Python writes JSON, with only ASCII.
    AsciiJson,
}

impl Spelling {
    const ALL: [Spelling; 4] = [
        Spelling::Plain,
        Spelling::Json,
        Spelling::JsonInJson,
        Spelling::AsciiJson,
    ];

    /// That of a value which stands in this many layers of JSON.
    pub fn of_depth(depth: usize) -> Self {
        match depth {
            0 => Spelling::Plain,
            1 => Spelling::Json,
            _ => Spelling::JsonInJson,
        }
    }

    /// The different ways to spell `value`. Most values have one.
    pub fn all_of(value: &str) -> Vec<(Spelling, String)> {
        let mut forms: Vec<(Spelling, String)> = Vec::new();
        for spelling in Spelling::ALL {
            let form = spelling.apply(value);
            if forms.iter().all(|(_, earlier)| *earlier != form) {
                forms.push((spelling, form.into_owned()));
            }
        }
        forms
    }

    pub fn apply(self, value: &str) -> Cow<'_, str> {
        if value
            .bytes()
            .all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\'))
        {
            return value.into();
        }
        let ascii = |unit: u16| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        match self {
            Spelling::Plain => value.into(),
            Spelling::Json => escape(value).into(),
            Spelling::JsonInJson => escape(&escape(value)).into(),
            Spelling::AsciiJson => escape(value).encode_utf16().map(ascii).collect(),
        }
    }

    /// `placeholder` with this spelling in its name, such as `<cassette:json:cwd>`.
    pub fn mark(self, placeholder: &str) -> String {
        format!("{PREFIX}{}{}", self.tag(), &placeholder[PREFIX.len()..])
    }

    fn split(name: &str) -> (Spelling, &str) {
        for spelling in &Spelling::ALL[1..] {
            if let Some(rest) = name.strip_prefix(spelling.tag()) {
                return (*spelling, rest);
            }
        }
        (Spelling::Plain, name)
    }

    fn tag(self) -> &'static str {
        match self {
            Spelling::Plain => "",
            Spelling::Json => "json:",
            Spelling::JsonInJson => "json-twice:",
            Spelling::AsciiJson => "json-ascii:",
        }
    }
}
