//! Finds a Windows folder in a text, however it is written there.

use std::ops::Range;

use super::json::depth_of_open_string;
use super::tail::escaped_character;
use super::{Notation, Tail};
use crate::redact::folders::{ends_name, starts_path};
use crate::redact::placeholder::Spelling;
use crate::util::path_style::PathStyle;

/// The backslashes of one separator in JSON that is nested three deep.
const MOST_BACKSLASHES: usize = 8;

/// Where Git Bash, Cygwin and WSL have the drives. The longer ones come first.
const DRIVE_FOLDERS: [&str; 3] = ["/cygdrive/", "/mnt/", "/"];

/// How many characters of a long name its short name keeps, as in `RUNNER~1`.
const SHORT_STEM: usize = 6;

/// Whether `path` starts with a drive or a server.
pub(in crate::redact) fn is_windows_path(path: &str) -> bool {
    PathStyle::of(path) == PathStyle::Windows
}

/// A folder on a drive or on a share. It is never the root.
#[derive(Debug, Clone)]
pub(in crate::redact) struct WindowsFolder {
    /// `None` for a share, whose first name is the server's.
    drive: Option<char>,
    names: Vec<String>,
}

/// A place where a text names a folder.
pub(in crate::redact) struct Mention {
    pub span: Range<usize>,
    pub notation: Notation,
    pub spelling: Spelling,
    /// The backslashes in the path below it, each as it is escaped there.
    pub backslashes: Vec<Range<usize>>,
}

impl WindowsFolder {
    /// `None` for a path of another system, a relative one and a root.
    pub fn parse(path: &str) -> Option<Self> {
        if !is_windows_path(path) {
            return None;
        }
        let parts = path.split(['\\', '/']).filter(|part| !part.is_empty());
        let mut parts = parts.peekable();
        if parts.next_if(|part| matches!(*part, "?" | ".")).is_some() {
            parts.next_if(|part| *part == "UNC");
        }
        let drive = parts.next_if(|part| part.ends_with(':'));
        let folder = WindowsFolder {
            drive: drive.and_then(|drive| drive.chars().next()),
            names: parts.map(str::to_owned).collect(),
        };
        (!folder.names.is_empty()).then_some(folder)
    }

    /// Its path, with backslashes and no `\\?\`.
    pub fn path(&self) -> String {
        let names = self.names.join("\\");
        match self.drive {
            Some(drive) => format!("{drive}:\\{names}"),
            None => format!("\\\\{names}"),
        }
    }

    /// Each place where `text` names this folder.
    pub fn find(&self, text: &str) -> Vec<Mention> {
        let mut found = Vec::new();
        for start in memchr::memchr3_iter(b'\\', b'/', b'%', text.as_bytes()) {
            // A run of backslashes is read from its start.
            if !text[..start].ends_with('\\') {
                found.extend(self.mention_at(text, start));
            }
        }
        found
    }

    /// `start` is where the separator before the first name would be.
    fn mention_at(&self, text: &str, start: usize) -> Option<Mention> {
        let mut rest = &text[start..];
        let mut last_separator = start..start;
        for name in &self.names {
            let at = text.len() - rest.len();
            rest = after_separator(rest)?;
            last_separator = at..text.len() - rest.len();
            rest = after_name(rest, name).or_else(|| after_short_name(rest, name))?;
        }
        if !ends_name(rest) {
            return None;
        }
        let end = text.len() - rest.len();
        let (root_start, notation) = match self.drive {
            Some(drive) => drive_root(text, start..end, drive)?,
            None => share_root(text, start)?,
        };
        let separator = &text[last_separator];
        let is_backslash = separator.ends_with('\\');
        let has_escapes = !self.names.iter().all(|name| name.is_ascii())
            && text[start..end].is_ascii()
            && text[start..end].contains("\\u");
        let spelling = match separator.len() {
            4.. if is_backslash => Spelling::JsonInJson,
            _ if has_escapes => Spelling::AsciiJson,
            2.. if is_backslash => Spelling::Json,
            _ => Spelling::Plain,
        };
        let mut mention = Mention {
            span: root_start..end,
            notation,
            spelling,
            backslashes: Vec::new(),
        };
        if notation == Notation::Native {
            mention.read_tail(text);
        }
        Some(mention)
    }
}

impl Mention {
    /// Finds the backslashes below the folder, and notes where a replay would guess them wrongly.
    fn read_tail(&mut self, text: &str) {
        let tail = Tail::after(text, &self.span, Some(&self.spelling.apply("\\")));
        let is_backslash = |separator: &Range<usize>| text[separator.clone()].starts_with('\\');
        let leading = tail.separators.iter().take_while(|it| is_backslash(it));
        let count = leading.count();
        let only_seems_json =
            self.spelling == Spelling::Plain && depth_of_open_string(&text[..self.span.start]) > 0;
        if count != tail.likely || only_seems_json {
            self.notation = Notation::Backslashes(count);
        }
        self.backslashes = tail.separators.into_iter().filter(is_backslash).collect();
    }
}

/// Where the drive starts that stands before `names`, and the notation of the whole.
fn drive_root(text: &str, names: Range<usize>, drive: char) -> Option<(usize, Notation)> {
    let (before, names) = (&text[..names.start], &text[names]);
    let is_drive = |letter: char| letter.eq_ignore_ascii_case(&drive);
    let Some(before) = before.strip_suffix(':').or(strip_ending(before, "%3A")) else {
        let before = before.strip_suffix(is_drive)?;
        let mut starts = DRIVE_FOLDERS
            .iter()
            .filter_map(|it| before.strip_suffix(it));
        let before = starts.find(|before| starts_path(before))?;
        return Some((before.len(), Notation::GitBash));
    };
    let before = before.strip_suffix(is_drive)?;
    if names.starts_with('%') {
        return Some((before.len(), Notation::Encoded));
    }
    let has_slashes = names.starts_with('/') || names.starts_with("\\/");
    if has_slashes && before.ends_with('/') && (before.ends_with("///") || names.contains('%')) {
        return Some((before.len() - 1, Notation::Url));
    }
    let notation = if has_slashes {
        Notation::Slashes
    } else {
        Notation::Native
    };
    Some((without_long_prefix(before).len(), notation))
}

/// The same for a share. `start` is where the separator before the server's name starts.
fn share_root(text: &str, start: usize) -> Option<(usize, Notation)> {
    let (before, names) = text.split_at(start);
    if let Some(with_prefix) = strip_ending(before, "UNC") {
        let before = without_long_prefix(with_prefix);
        return (before != with_prefix).then_some((before.len(), Notation::Native));
    }
    if before.ends_with("file:/") {
        return Some((start + 1, Notation::Url));
    }
    if let Some(before) = strip_ending(before, "%5C") {
        return Some((before.len(), Notation::Encoded));
    }
    if names.starts_with("\\\\") {
        return Some((start, Notation::Native));
    }
    let before = before.strip_suffix('/')?;
    // In `https://server/share` it is no folder.
    (!before.ends_with(':')).then_some((before.len(), Notation::Slashes))
}

/// `text` without the `\\?\` at its end, which lifts the limit on a path's length.
fn without_long_prefix(text: &str) -> &str {
    let to_mark = text.trim_end_matches(['\\', '/']);
    let separator = &text[to_mark.len()..];
    if separator.is_empty() {
        return text;
    }
    let before = to_mark.strip_suffix(['?', '.']);
    let before = before.and_then(|before| before.strip_suffix(&separator.repeat(2)));
    before.unwrap_or(text)
}

fn after_separator(text: &str) -> Option<&str> {
    // A share starts with two separators.
    let backslashes = text.bytes().take(2 * MOST_BACKSLASHES);
    let rest = &text[backslashes.take_while(|byte| *byte == b'\\').count()..];
    if let Some(rest) = rest.strip_prefix('/') {
        return Some(rest);
    }
    if rest.len() < text.len() {
        // The last of an odd number of backslashes starts an escape, as in `\\\u00e9`.
        let count = text.len() - rest.len();
        let escape = count - (1 << count.ilog2());
        return Some(&text[count - escape..]);
    }
    strip_start(text, "%5C").or(strip_start(text, "%2F"))
}

/// What follows `name` in `text`, in any case, and with any of its characters encoded or escaped.
fn after_name<'t>(mut text: &'t str, name: &str) -> Option<&'t str> {
    for wanted in name.chars() {
        let is_wanted =
            |found: char| found == wanted || found.to_lowercase().eq(wanted.to_lowercase());
        if let Some(rest) = text.strip_prefix(is_wanted) {
            text = rest;
        } else if text.starts_with('%') {
            for byte in wanted.encode_utf8(&mut [0; 4]).bytes() {
                text = strip_start(text, &format!("%{byte:02X}"))?;
            }
        } else if let Some((found, length)) = escaped_character(text)
            && is_wanted(found)
        {
            text = &text[length..];
        } else {
            return None;
        }
    }
    Some(text)
}

/// The same for the 8.3 name that Windows gives to a long one: `Ann Lee.CORP` is `ANNLEE~1.COR`.
fn after_short_name<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    if !text.bytes().take(SHORT_STEM + 1).any(|byte| byte == b'~') {
        return None;
    }
    let shortened = |part: &str, length: usize| -> String {
        let kept = part.chars().filter(|c| c.is_ascii() && !" .".contains(*c));
        let allowed = kept.map(|c| if "+,;=[]".contains(c) { '_' } else { c });
        allowed.take(length).collect()
    };
    let name = name.trim_start_matches('.');
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let number = strip_start(text, &shortened(stem, SHORT_STEM))?.strip_prefix('~')?;
    let rest = number.strip_prefix(|c: char| c.is_ascii_digit())?;
    if extension.is_empty() {
        return Some(rest);
    }
    strip_start(rest.strip_prefix('.')?, &shortened(extension, 3))
}

/// `strip_prefix` for ASCII in any case.
fn strip_start<'t>(text: &'t str, start: &str) -> Option<&'t str> {
    let (found, rest) = text.split_at_checked(start.len())?;
    found.eq_ignore_ascii_case(start).then_some(rest)
}

/// `strip_suffix` for ASCII in any case.
fn strip_ending<'t>(text: &'t str, ending: &str) -> Option<&'t str> {
    let (rest, found) = text.split_at_checked(text.len().checked_sub(ending.len())?)?;
    found.eq_ignore_ascii_case(ending).then_some(rest)
}
