//! A HOME for one run of a host, which looks like the user's own and shares little with other runs.
//!
//! Small files and folders, where programs keep settings, state and locks, are copied. The rest is
//! linked, so that a launcher still finds its toolchains and caches.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::sys::is_runnable;
use crate::util::home::{entries_of_the_user, link_or_copy};

/// An entry is linked if a copy would take more files or bytes than these.
const MOST_FILES: usize = 16;
const MOST_BYTES: u64 = 256 << 10;

/// Folders with an entry for each program. A host may add its own, so they are never links.
const CONTAINERS: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];

/// What a launcher builds or downloads into these must be there for the next run.
const CACHES: [&str; 4] = [".cache", ".gradle", ".m2", ".npm"];

/// No copy is made of a user's keys.
const KEY_STORES: [&str; 5] = [".aws", ".git-credentials", ".gnupg", ".netrc", ".ssh"];

/// Variables that can name a place in HOME where programs write.
const PLACE_VARIABLES: [&str; 4] = [
    "GIT_CONFIG_GLOBAL",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
];

/// What to put in each new HOME. The user's own is searched only once.
pub(crate) struct HomeTemplate {
    original: PathBuf,
    /// Each with its path from HOME. A folder comes before its entries.
    items: Vec<(PathBuf, Item)>,
}

enum Item {
    Folder,
    Copy,
    Link(PathBuf),
}

impl HomeTemplate {
    /// A cache that is not in `original` is made in `spare`, a folder that outlives all runs.
    pub fn of(original: &Path, spare: &Path) -> io::Result<Self> {
        let mut template = HomeTemplate {
            original: original.into(),
            items: Vec::new(),
        };
        for entry in entries_of_the_user(original) {
            template.add(entry.file_name().into());
        }
        for name in CACHES {
            if original.join(name).symlink_metadata().is_err() {
                fs::create_dir(spare.join(name))?;
                template
                    .items
                    .push((name.into(), Item::Link(spare.join(name))));
            }
        }
        Ok(template)
    }

    fn add(&mut self, path: PathBuf) {
        let is_among = |names: &[&str]| names.iter().any(|name| path == Path::new(name));
        let source = self.original.join(&path);
        if is_among(&CONTAINERS)
            && let Ok(entries) = fs::read_dir(&source)
        {
            self.items.push((path.clone(), Item::Folder));
            for entry in entries.flatten() {
                self.add(path.join(entry.file_name()));
            }
        } else if !is_among(&CACHES)
            && !is_among(&KEY_STORES)
            && let Some(copies) = self.small_copy(&path)
        {
            self.items.extend(copies);
        } else {
            self.items.push((path, Item::Link(source)));
        }
    }

    /// The items that copy `path`. `None` if it is large, or holds what a copy would break.
    fn small_copy(&self, path: &Path) -> Option<Vec<(PathBuf, Item)>> {
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            let source = self.original.join(&path);
            let metadata = fs::metadata(&source).ok()?;
            // A program may look for its files beside its real path.
            if metadata.is_file() && !is_runnable(&source) {
                bytes += metadata.len();
                items.push((path, Item::Copy));
            } else {
                for entry in fs::read_dir(&source).ok()?.take(MOST_FILES) {
                    pending.push(path.join(entry.ok()?.file_name()));
                }
                items.push((path, Item::Folder));
            }
            if items.len() + pending.len() > MOST_FILES || bytes > MOST_BYTES {
                return None;
            }
        }
        Some(items)
    }

    /// Fills the empty folder `home`.
    pub fn fill(&self, home: &Path) -> io::Result<()> {
        for (path, item) in &self.items {
            let place = home.join(path);
            match item {
                Item::Folder => fs::create_dir(place)?,
                Item::Link(target) => link_or_copy(target, &place),
                Item::Copy => {
                    // A file that cannot be read, or has gone since, is as useless to the host.
                    let _ = fs::copy(self.original.join(path), place);
                }
            }
        }
        Ok(())
    }

    /// Points the variables that name a place in the user's HOME at that place in `home`.
    pub fn redirect(&self, command: &mut Command, home: &Path) {
        for name in PLACE_VARIABLES {
            let place = PathBuf::from(env::var_os(name).unwrap_or_default());
            if let Ok(inside) = place.strip_prefix(&self.original) {
                command.env(name, home.join(inside));
            }
        }
    }
}
