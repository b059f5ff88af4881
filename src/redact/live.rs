//! What the placeholders of a cassette stand for in a live call.

use std::borrow::Cow;
use std::cell::{LazyCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::folders::{is_cli_config, is_whole_path, names_of};
use super::line::document;
use super::masks::Masking;
use super::placeholder::{
    self, CWD, CWD_AND_HOME, Folder, HOME, Meaning, Placeholder, Spelling, TEMP, placeholders_in,
};
use super::scrubber::logical_cwd;
use super::windows::{Notation, Playing, WindowsFolder, is_windows_path};
use super::{Scrubber, redact};
use crate::util::splice::{escape, with_changes};

/// The longest text that a secret's placeholder matches.
const LONGEST_SECRET: usize = 8 << 10;

/// How many ways to read a live text are followed at once.
const MOST_READINGS: usize = 64;

/// The folders and variables of a live call.
pub(crate) struct Live {
    cwd: String,
    homes: Homes,
    env: BTreeMap<String, String>,
    /// The values of variables as a prompt gave them. A host need not pass the variable on.
    prompted: RefCell<BTreeMap<String, String>>,
    scrubber: RefCell<Scrubber>,
    pub(super) masking: Masking,
}

/// The home folders of a live call. Each of them matches `<cassette:home>`.
pub(crate) struct Homes {
    /// The call's HOME, which holds the CLI's own files.
    pub call: String,
    /// The HOME of the user who made the fake.
    pub user: Option<String>,
    /// Whether the call's HOME is a scratch folder that stands in for the user's.
    pub is_scratch: bool,
}

/// One way to have read a live text so far.
#[derive(Clone, Default)]
struct Reading<'r> {
    end: usize,
    /// Where the value of each variable first stood.
    variables: Vec<(&'r str, Range<usize>)>,
}

impl Live {
    pub fn new(cwd: &Path, env: &BTreeMap<String, String>, homes: Homes) -> Self {
        let mut scrubber = Scrubber::default();
        scrubber.learn_folders(cwd, env);
        if let Some(user) = homes.user.as_ref().filter(|user| **user != homes.call) {
            scrubber.learn_path(Path::new(user), HOME);
        }
        scrubber.learn_variables(env);
        Live {
            cwd: cwd.to_string_lossy().into(),
            homes,
            env: env.clone(),
            prompted: RefCell::default(),
            scrubber: RefCell::new(scrubber),
            masking: Masking::default(),
        }
    }

    /// `text` as the recorder would have written it for this call.
    pub fn redacted<'a>(&self, text: &'a str) -> Cow<'a, str> {
        redact(text, &mut self.scrubber.borrow_mut())
    }

    /// Whether live text is the recorded text, but for what redaction took out.
    pub fn matches(&self, recorded: &str, live: &str) -> bool {
        if recorded == live {
            return true;
        }
        if !recorded.contains(placeholder::PREFIX) {
            return false;
        }
        self.read(recorded, &self.with_slashes(live)).is_some() || recorded == self.redacted(live)
    }

    fn with_slashes<'a>(&self, live: &'a str) -> Cow<'a, str> {
        self.scrubber.borrow().folders.with_slashes(live)
    }

    /// Takes the values of variables from a live prompt that has them where the recorded one did.
    pub fn learn_variables(&self, recorded: &str, live: &str) {
        let is_variable = |found: Placeholder<'_>| matches!(found.meaning, Meaning::Variable(_));
        if !placeholders_in(recorded).any(is_variable) {
            return;
        }
        let live = self.with_slashes(live);
        for (name, span) in self.read(recorded, &live).unwrap_or_default().variables {
            self.prompted
                .borrow_mut()
                .insert(name.into(), live[span].into());
        }
    }

    /// What to replace in a recorded line: each placeholder that has a live value, and the slashes
    /// below a Windows folder.
    pub fn values_in(&self, line: &str) -> Vec<(Range<usize>, String)> {
        let mut changes = Vec::new();
        // Few values need an escape, so this is found out late.
        let depth = LazyCell::new(|| json_depth(line));
        for found in placeholders_in(line) {
            changes.extend(self.changes_for(line, &found, || *depth));
        }
        changes
    }

    /// A recorded line with the working folder and the home folder. Its other placeholders stay.
    pub fn with_own_folders<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let mut changes = Vec::new();
        let depth = LazyCell::new(|| json_depth(line));
        for found in placeholders_in(line) {
            if matches!(found.meaning, Meaning::Path(CWD | HOME | CWD_AND_HOME)) {
                changes.extend(self.changes_for(line, &found, || *depth));
            }
        }
        with_changes(line, changes)
    }

    /// What to replace for one placeholder of a text that stands in `depth` layers of JSON.
    pub(super) fn changes_for(
        &self,
        text: &str,
        found: &Placeholder<'_>,
        depth: impl Fn() -> usize,
    ) -> Vec<(Range<usize>, String)> {
        let Some(value) = self.value(found.meaning, &text[found.span.end..]) else {
            return Vec::new();
        };
        let is_windows_folder =
            matches!(found.meaning, Meaning::Path(_)) && is_windows_path(&value);
        if !is_windows_folder {
            let value = escaped(&found.notation.apply(&value), found.spelling, depth);
            return vec![(found.span.clone(), value)];
        }
        let playing = Playing::of(text, found);
        let depth = match found.spelling {
            Spelling::Plain => depth().max(playing.depth),
            _ => depth(),
        };
        let spell = |value: &str| escaped(value, found.spelling, || depth);
        let mut changes = vec![(found.span.clone(), spell(&playing.notation.apply(&value)))];
        for slash in &playing.backslashes {
            changes.push((slash.clone(), spell("\\")));
        }
        changes
    }

    /// The call's working folder and home folder.
    pub(super) fn own_folders(&self) -> [&str; 2] {
        [&self.cwd, &self.homes.call]
    }

    /// What is played for a placeholder that has this text after it.
    fn value(&self, meaning: Meaning<'_>, after: &str) -> Option<String> {
        match meaning {
            Meaning::Path(folder) => {
                let path = self.path(folder, after);
                Some(
                    if after.starts_with('/') {
                        path.trim_end_matches(['/', '\\'])
                    } else {
                        path
                    }
                    .into(),
                )
            }
            Meaning::DashedPath(folder) => Some(placeholder::dashed(self.path(folder, ""))),
            Meaning::Variable(name) => {
                let prompted = self.prompted.borrow().get(name).cloned();
                prompted.or_else(|| self.variable(name).map(str::to_owned))
            }
            Meaning::Literal => Some(placeholder::PREFIX.into()),
            Meaning::Name | Meaning::Hidden => None,
        }
    }

    fn path(&self, folder: Folder, after: &str) -> &str {
        match (folder, &self.homes.user) {
            (HOME, Some(user)) if self.homes.is_scratch && !is_cli_config(after) => user,
            (HOME, _) => &self.homes.call,
            (TEMP, _) if is_windows_path(&self.cwd) => {
                let named = self.variable("TEMP").or(self.variable("TMP"));
                named.unwrap_or(r"C:\Windows\Temp")
            }
            (TEMP, _) => self.variable("TMPDIR").unwrap_or("/tmp"),
            _ => &self.cwd,
        }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.env
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Every path by which the host may name this folder.
    fn paths(&self, folder: Folder) -> Vec<String> {
        let mut paths = Vec::new();
        if matches!(folder, CWD | CWD_AND_HOME) {
            paths.push(self.cwd.clone());
            // Windows keeps a short name or a link in a working folder's path.
            if is_windows_path(&self.cwd) {
                paths.extend(names_of(Path::new(&self.cwd)));
            }
            paths.extend(logical_cwd(Path::new(&self.cwd), &self.env).map(str::to_owned));
        }
        if matches!(folder, HOME | CWD_AND_HOME) {
            for home in [&self.homes.call].into_iter().chain(&self.homes.user) {
                paths.extend(names_of(Path::new(home)));
            }
        }
        if folder == TEMP {
            paths.extend(names_of(Path::new(self.path(TEMP, ""))));
        }
        let plain = |path: &String| match WindowsFolder::parse(path) {
            Some(folder) => Notation::Slashes.apply(&folder.path()).into_owned(),
            None => path.trim_end_matches(['/', '\\']).to_owned(),
        };
        let plain_paths: Vec<String> = paths.iter().map(plain).collect();
        [paths, plain_paths].concat()
    }

    /// Reads `live` as `recorded` with a value in the place of each placeholder.
    fn read<'r>(&self, recorded: &'r str, live: &str) -> Option<Reading<'r>> {
        let mut placeholders = placeholders_in(recorded).peekable();
        let first = placeholders.peek()?.span.start;
        if !live.starts_with(&recorded[..first]) {
            return None;
        }
        let mut readings = vec![Reading {
            end: first,
            ..Reading::default()
        }];
        while let Some(found) = placeholders.next() {
            let next = placeholders
                .peek()
                .map_or(recorded.len(), |next| next.span.start);
            let literal = &recorded[found.span.end..next];
            let mut longer = Vec::new();
            for reading in &readings {
                let rest = &live[reading.end..];
                for length in self.lengths(recorded, &found, rest) {
                    if rest
                        .get(length..)
                        .is_some_and(|after| after.starts_with(literal))
                    {
                        longer.push(reading.followed_by(&found, length, literal));
                    }
                }
            }
            longer.sort_by_key(|reading| reading.end);
            longer.dedup_by_key(|reading| reading.end);
            longer.truncate(MOST_READINGS);
            readings = longer;
        }
        readings
            .into_iter()
            .find(|reading| reading.end == live.len())
    }

    /// The lengths that a placeholder's value may have at the start of `live`.
    fn lengths(&self, recorded: &str, found: &Placeholder<'_>, live: &str) -> Vec<usize> {
        let (before, after) = (&recorded[..found.span.start], &recorded[found.span.end..]);
        let mut values = Vec::new();
        // Older recorders also took a folder out of a longer word, such as `-app` out of `--app`.
        // Such a placeholder names no folder, and its text is lost.
        let takes_any_word = match found.meaning {
            Meaning::Path(folder) => {
                for path in self.paths(folder) {
                    values.push(found.notation.apply(&path).into_owned());
                    values.push(path);
                }
                !is_whole_path(before, after)
            }
            Meaning::DashedPath(folder) => {
                values.extend(
                    self.paths(folder)
                        .iter()
                        .map(|path| placeholder::dashed(path)),
                );
                before.ends_with(|c: char| c == '-' || c.is_alphanumeric())
            }
            Meaning::Literal => {
                values.push(placeholder::PREFIX.into());
                false
            }
            Meaning::Variable(name) => {
                values.extend(self.variable(name).map(str::to_owned));
                true
            }
            Meaning::Name | Meaning::Hidden => true,
        };
        let forms = values.iter().flat_map(|value| Spelling::all_of(value));
        let mut lengths: Vec<usize> = forms
            .filter(|(_, form)| live.starts_with(form))
            .map(|(_, form)| form.len())
            .collect();
        if takes_any_word {
            // Only a name has spaces, so a placeholder cannot swallow further words.
            let has_spaces = found.meaning == Meaning::Name;
            let start = &live[..live.floor_char_boundary(LONGEST_SECRET)];
            let word = start.find(|c: char| c == '\n' || (c.is_whitespace() && !has_spaces));
            lengths.extend(1..=word.unwrap_or(start.len()));
        }
        lengths
    }
}

impl<'r> Reading<'r> {
    fn followed_by(&self, found: &Placeholder<'r>, length: usize, literal: &str) -> Self {
        let mut variables = self.variables.clone();
        if let Meaning::Variable(name) = found.meaning
            && found.spelling == Spelling::Plain
            && variables.iter().all(|(earlier, _)| *earlier != name)
        {
            variables.push((name, self.end..self.end + length));
        }
        Reading {
            end: self.end + length + literal.len(),
            variables,
        }
    }
}

/// `value` as it must stand in a text that is in `depth` layers of JSON.
fn escaped(value: &str, spelling: Spelling, depth: impl Fn() -> usize) -> String {
    let mut value = spelling.apply(value).into_owned();
    if Spelling::Json.apply(&value) == value {
        return value;
    }
    // A spelling covers all layers but that of the line itself.
    let layers = match spelling {
        Spelling::Plain => depth(),
        _ => depth().min(1),
    };
    for _ in 0..layers {
        value = escape(&value);
    }
    value
}

/// In how many layers of JSON the text of this line stands.
fn json_depth(line: &str) -> usize {
    match document(line) {
        None => 0,
        Some(json) if json.at("event.delta.partial_json").is_some() => 2,
        Some(_) => 1,
    }
}
