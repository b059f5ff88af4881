//! Keeps what the files that tools have changed held at each prompt, for `rewind_files`.
//!
//! It is all on disk, because a host rewinds in a later call that resumes the session.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use crate::util::uuid::new_uuid;

const INDEX: &str = "claude-cassette.json";

/// The checkpoints of one session.
pub struct Checkpoints {
    folder: PathBuf,
    index: Index,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    /// Each file as it was before a tool first changed it, in the order of those changes.
    originals: Vec<(PathBuf, Backup)>,
    /// By the prompt's id, the files that had been changed before it.
    prompts: BTreeMap<String, BTreeMap<PathBuf, Backup>>,
}

/// The name of a file's copy in the folder, or `None` if there was no such file.
type Backup = Option<String>;

/// What a rewind does to one file.
pub struct Change {
    pub path: PathBuf,
    copy: Option<PathBuf>,
    pub insertions: usize,
    pub deletions: usize,
}

impl Checkpoints {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        let index = match read_if_there(&folder.join(INDEX))? {
            Some(bytes) => serde_json::from_slice(&bytes)?,
            None => Index::default(),
        };
        Ok(Checkpoints { folder, index })
    }

    pub fn add_prompt(&mut self, id: &str) -> io::Result<()> {
        if self.index.prompts.contains_key(id) {
            return Ok(());
        }
        let mut files = BTreeMap::new();
        for (path, _) in &self.index.originals {
            files.insert(path.clone(), self.back_up(path)?);
        }
        self.index.prompts.insert(id.into(), files);
        self.save()
    }

    /// Call this before a tool changes the file.
    pub fn track(&mut self, path: &Path) -> io::Result<()> {
        if self.index.originals.iter().any(|(known, _)| known == path) {
            return Ok(());
        }
        let backup = self.back_up(path)?;
        self.index.originals.push((path.into(), backup));
        self.save()
    }

    /// The files that differ from their state at this prompt. `None` if there was no such prompt.
    pub fn changes_back_to(&self, id: &str) -> io::Result<Option<Vec<Change>>> {
        let Some(files) = self.index.prompts.get(id) else {
            return Ok(None);
        };
        let mut changes = Vec::new();
        for (path, original) in &self.index.originals {
            let backup = files.get(path).unwrap_or(original);
            let copy = backup.as_ref().map(|name| self.folder.join(name));
            let then = copy.as_ref().map(fs::read).transpose()?;
            let now = read_if_there(path)?;
            if now == then {
                continue;
            }
            let [now, then] = [now, then]
                .map(|bytes| String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned());
            let diff = TextDiff::from_lines(&now, &then);
            let count = |tag| {
                diff.iter_all_changes()
                    .filter(|line| line.tag() == tag)
                    .count()
            };
            changes.push(Change {
                path: path.clone(),
                copy,
                insertions: count(ChangeTag::Insert),
                deletions: count(ChangeTag::Delete),
            });
        }
        Ok(Some(changes))
    }

    fn back_up(&self, path: &Path) -> io::Result<Backup> {
        if !path.is_file() {
            return Ok(None);
        }
        fs::create_dir_all(&self.folder)?;
        let name = new_uuid();
        fs::copy(path, self.folder.join(&name))?;
        Ok(Some(name))
    }

    fn save(&self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let file = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&file, serde_json::to_vec(&self.index)?)?;
        file.persist(self.folder.join(INDEX))?;
        Ok(())
    }
}

impl Change {
    /// Puts the file back, with its mode.
    pub fn undo(&self) -> io::Result<()> {
        let Some(copy) = &self.copy else {
            return fs::remove_file(&self.path);
        };
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::copy(copy, &self.path).map(drop)
    }
}

fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    path.is_file().then(|| fs::read(path)).transpose()
}
