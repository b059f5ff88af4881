//! Reads and replaces the files below one folder, and never follows a link or a junction on the way.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_DELETE_ON_CLOSE, FILE_SHARE_READ, FILE_SHARE_WRITE,
};

use super::files::once_free;
use super::holders::ANY_NODE;
use crate::sys::Node;
use crate::sys::node::temporary_name;

/// An open folder. Its paths are relative, have `/` between their parts, and have no `..`.
///
/// Each folder on the way is held open, which keeps a link from taking its place meanwhile.
pub struct Beneath(PathBuf);

/// A path whose folders are real ones, and stay so while this lives.
struct Reached {
    path: PathBuf,
    _folders: Vec<File>,
}

impl Beneath {
    /// Opens the folder.
    pub fn open(folder: &Path) -> io::Result<Self> {
        // With the `\\?\` that this puts in front, Windows takes every name as it is.
        folder.canonicalize().map(Beneath)
    }

    /// What is at `path`. A file of more than `limit` bytes is not read.
    pub fn read(&self, path: &str, limit: usize) -> io::Result<Node> {
        let node = self
            .reach(path, |_| Ok(()))
            .and_then(|reached| read_node(&reached.path, limit));
        match node {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Node::Absent),
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(Node::Blocked),
            node => node,
        }
    }

    /// Puts a file, a link or nothing at `path` in one step, and makes the folders on the way.
    ///
    /// The old file is never opened, so its other hard links keep their content. The new one waits in
    /// `scratch` if it can, so that a kill leaves nothing beside the old one.
    pub fn replace(&self, path: &str, node: &Node, scratch: &Path) -> io::Result<()> {
        if *node == Node::Absent {
            return self.remove(path, remove_file_or_link);
        }
        let reached = self.reach(path, make_folder)?;
        let put_from = |temporary: PathBuf| {
            let put = create(&temporary, &reached.path, node).and_then(|()| {
                // Windows renames nothing onto a link to a folder.
                if is_link_to_folder(&reached.path) {
                    fs::remove_dir(&reached.path)?;
                }
                once_free(|| fs::rename(&temporary, &reached.path))
            });
            if put.is_err() {
                let _ = remove_file_or_link(&temporary);
            }
            put
        };
        // `scratch` may be on another volume, or on one without hard links.
        put_from(scratch.join(temporary_name()))
            .or_else(|_| put_from(reached.path.with_file_name(temporary_name())))
    }

    /// Makes the folder at `path`, and those on the way.
    pub fn make_folder(&self, path: &str) -> io::Result<()> {
        make_folder(&self.reach(path, make_folder)?.path)
    }

    /// Removes the folder at `path`, unless something is in it.
    pub fn remove_empty_folder(&self, path: &str) -> io::Result<()> {
        let removed = self.remove(path, |folder| {
            drop(hold_folder(folder)?);
            fs::remove_dir(folder)
        });
        match removed {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }

    fn remove(&self, path: &str, remove: fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let reached = self.reach(path, |_| Ok(()));
        match reached.and_then(|reached| once_free(|| remove(&reached.path))) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) if error.kind() == ErrorKind::NotADirectory => Ok(()),
            removed => removed,
        }
    }

    /// Goes down to `path`. `prepare` sees each folder before it is opened.
    fn reach(&self, path: &str, prepare: fn(&Path) -> io::Result<()>) -> io::Result<Reached> {
        if let Some(name) = path.split('/').find(|name| !is_plain_name(name)) {
            return Err(refusal(name));
        }
        let mut reached = self.0.clone();
        let mut folders = Vec::new();
        let mut names = path.split('/').filter(|name| *name != ".").peekable();
        while let Some(name) = names.next() {
            reached.push(name);
            if is_short_name(&reached, name) {
                return Err(refusal(name));
            }
            if names.peek().is_some() {
                prepare(&reached)?;
                folders.push(hold_folder(&reached)?);
            }
        }
        Ok(Reached {
            path: reached,
            _folders: folders,
        })
    }
}

/// Whether every Windows program takes `name` for one ordinary file: not for a path, a stream, a
/// device or a pattern, and not for the same name without the dots or spaces at its end.
fn is_plain_name(name: &str) -> bool {
    if name == "." {
        return true;
    }
    let is_reserved = |character: char| character < ' ' || r#"\:*?"<>|"#.contains(character);
    !name.is_empty()
        && !name.contains(is_reserved)
        && !name.ends_with(['.', ' '])
        && !is_device(name)
}

/// A device's name may have any extension.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    let stem = stem.trim_end_matches(' ').to_ascii_uppercase();
    match stem.strip_prefix("COM").or(stem.strip_prefix("LPT")) {
        Some(port) => port.chars().count() == 1 && "123456789¹²³".contains(port),
        None => ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str()),
    }
}

/// Whether `name` is the alias of another, as `GIT~1` is of `.git`. It would pass by the rules on names.
fn is_short_name(path: &Path, name: &str) -> bool {
    if !name.contains('~') || !path.exists() {
        return false;
    }
    let Some(Ok(entries)) = path.parent().map(fs::read_dir) else {
        return false;
    };
    let mut names = entries.flatten().map(|entry| entry.file_name());
    !names.any(|listed| listed.eq_ignore_ascii_case(name))
}

fn refusal(name: &str) -> io::Error {
    let message = format!("{name:?} cannot be the name of a file on Windows");
    io::Error::new(ErrorKind::InvalidInput, message)
}

/// Opens a real folder, so that it cannot be renamed or removed.
fn hold_folder(path: &Path) -> io::Result<File> {
    let folder = File::options()
        .read(true)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE)
        .custom_flags(ANY_NODE)
        .open(path)?;
    if !folder.metadata()?.is_dir() {
        return Err(ErrorKind::NotADirectory.into());
    }
    Ok(folder)
}

fn read_node(path: &Path, limit: usize) -> io::Result<Node> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        let target = fs::read_link(path)?;
        return Ok(Node::Link(target.to_string_lossy().replace('\\', "/")));
    }
    if metadata.is_dir() {
        return Ok(Node::Folder);
    }
    if metadata.len() > limit as u64 {
        return Ok(Node::TooLarge);
    }
    let mut options = File::options();
    let mut file = options.read(true).custom_flags(ANY_NODE).open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Node::File { bytes, mode: None })
}

fn make_folder(path: &Path) -> io::Result<()> {
    match fs::create_dir(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

/// Makes at `path` the node that is to be moved to `destination`.
fn create(path: &Path, destination: &Path, node: &Node) -> io::Result<()> {
    match node {
        Node::Link(target) => {
            let target = target.replace('/', "\\");
            if destination.with_file_name(&target).is_dir() {
                symlink_dir(target, path)
            } else {
                symlink_file(target, path)
            }
        }
        Node::File { bytes, .. } => create_file(path, destination)?.write_all(bytes),
        _ => Err(ErrorKind::InvalidInput.into()),
    }
}

/// A file keeps the access rights of the folder that it was made in. So it is made beside
/// `destination`, under a name that Windows removes when the file is closed, even by a kill.
fn create_file(path: &Path, destination: &Path) -> io::Result<File> {
    if path.parent() == destination.parent() {
        return File::create_new(path);
    }
    let first_name = destination.with_file_name(temporary_name());
    let file = File::options()
        .write(true)
        .create_new(true)
        .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
        .open(&first_name)?;
    fs::hard_link(first_name, path)?;
    Ok(file)
}

fn remove_file_or_link(path: &Path) -> io::Result<()> {
    if is_link_to_folder(path) {
        fs::remove_dir(path)
    } else {
        fs::remove_file(path)
    }
}

fn is_link_to_folder(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.file_type().is_symlink_dir())
}
