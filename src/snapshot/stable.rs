//! Takes out of a call what differs between runs and machines: folders, ports, ids and secrets.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::cassette::Mask;
use crate::redact::placeholder::{CWD, CWD_AND_HOME, Folder, HOME, SECRET, TEMP};
use crate::redact::{Scrubber, without_masked_text};
use crate::replay::journal::Call;
use crate::sys;
use crate::util::git::git_root;

/// The folder in which the test was started.
const PROJECT: Folder = Folder {
    path: "<cassette:project>",
    dashed: "<cassette:project-dashed>",
};

/// The root of the git checkout that holds the project.
const REPOSITORY: Folder = Folder {
    path: "<cassette:repository>",
    dashed: "<cassette:repository-dashed>",
};

const SHARED_TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];

const PORT: &str = "<cassette:port>";

/// Systems choose a free port from here on.
const FIRST_RANDOM_PORT: u16 = 32768;

static LOOPBACK_PORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(127\.0\.0\.1|0\.0\.0\.0|localhost|\[::1?\]):\d+"));

/// A number that is called a port, as in `--port=40000`, `PORT: "40000"` or `port 40000`.
static NAMED_PORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"((?:(?:\b|_)(?:port|PORT)|Port)[:= "]+)(\d{5})\b"#));

/// A secret is the same whichever variable it came from.
static SECRET_OF_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"<cassette:(?:json[a-z-]*:)?env:[\w.-]+>"));

/// A folder is the same however a system or a host writes its path.
static MARKED_FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"<cassette:(?:[a-z\d-]+:)+((?:cwd|cwd-and-home|home|temp|project|repository)>)")
});

/// A path in a temporary folder, a UUID with or without its hyphens, or an id from the API.
static ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?<temporary><cassette:temp>/[\w.@+%~/-]*[\w@+%~-])",
        r"|(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
        r"|\b[0-9a-f]{32}\b",
        r"|\b(?:toolu|msg)_\w*\d\w*",
    ))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is a constant")
}

/// Where a test runs, and what it says may differ between runs.
#[derive(Default)]
pub struct Surroundings {
    masks: Vec<Mask>,
    /// The variables that the host was started with.
    pub(super) host_env: BTreeMap<String, String>,
    temporary_folders: Vec<PathBuf>,
    other_folders: Vec<(PathBuf, Folder)>,
}

impl Surroundings {
    /// For the calls of a cassette, whose folders are placeholders already.
    pub fn of_cassette(masks: Vec<Mask>) -> Self {
        Surroundings {
            masks,
            temporary_folders: SHARED_TEMPORARY_FOLDERS.map(PathBuf::from).into(),
            ..Surroundings::default()
        }
    }

    /// Those of this process, which started the host with `host_env`.
    pub fn here(host_env: BTreeMap<String, String>, masks: Vec<Mask>) -> Self {
        let project = env::current_dir().unwrap_or_default();
        let mut other_folders = vec![(project.clone(), PROJECT)];
        other_folders.extend(env::home_dir().map(|home| (home, HOME)));
        other_folders.extend(host_env.get("HOME").map(|home| (home.into(), HOME)));
        let repository = git_root(&project);
        other_folders.extend(repository.map(|root| (root.into(), REPOSITORY)));
        let mut temporary_folders = vec![env::temp_dir()];
        temporary_folders.extend(SHARED_TEMPORARY_FOLDERS.map(PathBuf::from));
        Surroundings {
            masks,
            host_env,
            temporary_folders,
            other_folders,
        }
    }
}

/// Cleans the texts of one call.
pub(super) struct Cleaner<'a> {
    scrubber: Scrubber,
    masks: &'a [Mask],
    /// The positions of the masks that have matched.
    pub used_masks: BTreeSet<usize>,
}

impl<'a> Cleaner<'a> {
    /// A folder that is known twice keeps the placeholder that it got first.
    pub fn new(call: &Call, surroundings: &'a Surroundings) -> Self {
        let mut scrubber = Scrubber::keeping_placeholders();
        // A host may keep a secret out of the CLI's environment, and still put it in a prompt.
        scrubber.learn_variables(&surroundings.host_env);
        let cwd = Path::new(&call.cwd);
        let mut temporary_folders = surroundings.temporary_folders.clone();
        temporary_folders.extend(call.given.folders.get("TMPDIR").map(PathBuf::from));
        for folder in &temporary_folders {
            scrubber.learn_path(folder, TEMP);
        }
        for folder in &temporary_folders {
            // Where the temporary folder is a link, the host names the working folder through it.
            if let Ok(resolved) = sys::canonicalize(folder)
                && let Ok(rest) = cwd.strip_prefix(resolved)
            {
                scrubber.learn_path(&folder.join(rest), CWD);
            }
        }
        scrubber.learn_folders(cwd, &call.given.folders);
        for (path, folder) in &surroundings.other_folders {
            scrubber.learn_path(path, *folder);
        }
        scrubber.learn_windows_folders(&surroundings.host_env);
        Cleaner {
            scrubber,
            masks: &surroundings.masks,
            used_masks: BTreeSet::new(),
        }
    }

    pub fn text(&mut self, text: &str) -> String {
        let text = self.scrubber.text(text);
        let text = MARKED_FOLDER.replace_all(&text, "<cassette:$1");
        let text = text.replace(CWD_AND_HOME.path, CWD.path);
        for (position, mask) in self.masks.iter().enumerate() {
            if without_masked_text(std::slice::from_ref(mask), &text) != text {
                self.used_masks.insert(position);
            }
        }
        let text = without_masked_text(self.masks, &text);
        let text = SECRET_OF_VARIABLE.replace_all(&text, SECRET);
        let with_port = |found: &Captures<'_>| format!("{}:{PORT}", &found[1]);
        LOOPBACK_PORT.replace_all(&text, with_port).into_owned()
    }

    /// Cleans every key and string.
    pub fn value(&mut self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(members) => members
                .into_iter()
                .map(|(key, member)| (self.text(&key), self.value(member)))
                .collect(),
            other => other,
        }
    }
}

/// A rendered text with one placeholder for all ids, so that it can be sorted.
pub(super) fn without_ids(text: &str) -> String {
    let text = without_random_ports(text);
    ID.replace_all(&text, "<id>").into_owned()
}

/// A rendered text with its ids and temporary paths numbered, so that equal ones stay equal.
pub(super) fn with_numbered_ids(text: &str) -> String {
    let mut ids = HashMap::new();
    let mut paths = HashMap::new();
    let numbered = |found: &Captures<'_>| {
        let (kind, numbers) = match found.name("temporary") {
            Some(_) => ("temp", &mut paths),
            None => ("id", &mut ids),
        };
        let next = numbers.len() + 1;
        let number = numbers.entry(found[0].to_owned()).or_insert(next);
        format!("<cassette:{kind}-{number}>")
    };
    let text = without_random_ports(text);
    ID.replace_all(&text, numbered).into_owned()
}

fn without_random_ports(text: &str) -> Cow<'_, str> {
    NAMED_PORT.replace_all(text, |found: &Captures<'_>| match found[2].parse::<u16>() {
        Ok(FIRST_RANDOM_PORT..) => format!("{}{PORT}", &found[1]),
        _ => found[0].to_owned(),
    })
}
