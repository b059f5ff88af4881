//! The one rule for where a text names a folder. The recorder and the matcher both use it.

use std::ops::Range;
use std::path::Path;

use super::escapes::ends_in_escape;
use super::placeholder::{self, CWD, CWD_AND_HOME, Folder, HOME, Spelling};

/// The folders of one call, under all their names.
#[derive(Debug, Clone, Default)]
pub(super) struct Folders {
    names: Vec<Name>,
}

#[derive(Debug, Clone)]
struct Name {
    text: String,
    folder: Folder,
    form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    Path(Spelling),
    Dashed,
}

impl Folders {
    /// Learns a folder, as it is named and as it resolves.
    pub fn learn(&mut self, path: &Path, folder: Folder) {
        for path in names_of(path) {
            self.learn_name(&path, folder);
        }
    }

    /// Learns one name of a folder, unless it is relative or a root.
    pub fn learn_name(&mut self, path: &str, folder: Folder) {
        let path = path.trim_end_matches(['/', '\\']);
        if !matches!(path.as_bytes(), [b'/', ..] | [_, b':', b'/' | b'\\', ..]) {
            return;
        }
        for (spelling, text) in Spelling::all_of(path) {
            self.add(Name {
                text,
                folder,
                form: Form::Path(spelling),
            });
        }
        self.add(Name {
            text: placeholder::dashed(path),
            folder,
            form: Form::Dashed,
        });
    }

    fn add(&mut self, name: Name) {
        match self.names.iter_mut().find(|known| known.text == name.text) {
            None => self.names.push(name),
            Some(known) => {
                let both = [known.folder, name.folder];
                if both.contains(&CWD) && both.contains(&HOME) {
                    known.folder = CWD_AND_HOME;
                }
            }
        }
    }

    /// Each place where `text` names a folder, with its placeholder. Nested folders overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let mut found = Vec::new();
        for name in self.names.iter().filter(|name| text.contains(&name.text)) {
            for (start, _) in text.match_indices(&name.text) {
                let span = start..start + name.text.len();
                let (before, after) = (&text[..span.start], &text[span.end..]);
                match name.form {
                    Form::Path(spelling) if is_whole_path(before, after) => {
                        let is_config = name.folder == CWD_AND_HOME && is_cli_config(after);
                        let folder = if is_config { HOME } else { name.folder };
                        found.push((span, spelling.mark(folder.path)));
                    }
                    Form::Dashed if is_dashed_path(before, &name.text, after) => {
                        found.push((span, name.folder.dashed.to_owned()));
                    }
                    _ => {}
                }
            }
        }
        found
    }
}

/// A path as it is given and, if that differs, as it resolves.
pub(super) fn names_of(path: &Path) -> Vec<String> {
    let paths = [path.to_owned()].into_iter().chain(path.canonicalize());
    let mut names: Vec<String> = paths.map(|path| path.to_string_lossy().into()).collect();
    names.dedup();
    names
}

/// Whether what follows a home folder names the CLI's own files in it.
pub(super) fn is_cli_config(after: &str) -> bool {
    let rest = after
        .strip_prefix("/.claude.json")
        .or(after.strip_prefix("/.claude"));
    rest.is_some_and(ends_name)
}

/// Whether a path between these two texts stands for itself.
///
/// `/app` does not in `src/app`, `/app.js`, `/app-old`, `</app>` or `GET /app`.
pub(super) fn is_whole_path(before: &str, after: &str) -> bool {
    starts_path(before) && ends_name(after)
}

fn starts_path(before: &str) -> bool {
    const METHODS: [&str; 7] = [
        "GET ", "POST ", "PUT ", "PATCH ", "DELETE ", "HEAD ", "OPTIONS ",
    ];
    // The scheme of a URL with no host, and an ellipsis.
    const OPENERS: [&str; 2] = ["://", "..."];
    if METHODS.iter().any(|method| before.ends_with(method)) {
        return false;
    }
    if OPENERS.iter().any(|opener| before.ends_with(opener)) || ends_in_escape(before) {
        return true;
    }
    let mut backwards = before.chars().rev();
    let Some(last) = backwards.next() else {
        return true;
    };
    if last.is_ascii_alphabetic() {
        let is_space = |c: Option<char>| c.is_none_or(char::is_whitespace);
        return match backwards.next() {
            // A flag, as in `-I/app`.
            Some('-') => last.is_ascii_uppercase() && is_space(backwards.next()),
            // A side of a diff, as in `a/app`.
            earlier => matches!(last, 'a' | 'b') && is_space(earlier),
        };
    }
    !is_name_character(last) && !".~<})".contains(last)
}

fn ends_name(after: &str) -> bool {
    // A full stop or a dash goes on with the name only if more of the name follows it.
    !after
        .strip_prefix(['.', '-'])
        .unwrap_or(after)
        .starts_with(is_name_character)
}

/// Scripts that put no spaces between words, from the CJK blocks on, may touch a path.
fn is_name_character(c: char) -> bool {
    c == '_' || (c.is_alphanumeric() && c < '\u{2e80}')
}

/// Whether `name` is the CLI's name for a project's folder here. `-app` is not in `--app`.
fn is_dashed_path(before: &str, name: &str, after: &str) -> bool {
    if after.starts_with(is_name_character) {
        return false;
    }
    let could_be_a_flag = !name[1..].contains('-');
    if could_be_a_flag {
        return before.ends_with('/');
    }
    before.ends_with("\\n") || !before.ends_with(|c| is_name_character(c) || c == '-')
}
