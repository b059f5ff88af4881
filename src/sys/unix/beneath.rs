//! Reads and replaces the files below one folder, and never follows a link on the way.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::sys::Node;
use crate::sys::node::temporary_name;

const PERMISSION_BITS: u32 = 0o777;

/// An open folder. Its paths are relative, have `/` between their parts, and have no `..`.
///
/// Each part is opened from the one before it, so a link that appears meanwhile is not followed either.
pub struct Beneath(OwnedFd);

impl Beneath {
    /// Opens the folder.
    pub fn open(folder: &Path) -> io::Result<Self> {
        Ok(Beneath(File::open(folder)?.into()))
    }

    /// What is at `path`. A file of more than `limit` bytes is not read.
    pub fn read(&self, path: &str, limit: usize) -> io::Result<Node> {
        let found = self
            .parent_of(path, |_, _| Ok(()))
            .and_then(|(parent, name)| {
                let stat = rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)?;
                Ok((parent, name, stat))
            });
        let (parent, name, stat) = match found {
            Ok(found) => found,
            Err(Errno::NOENT) => return Ok(Node::Absent),
            Err(Errno::NOTDIR | Errno::LOOP) => return Ok(Node::Blocked),
            Err(error) => return Err(error.into()),
        };
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Node::Folder,
            FileType::Symlink => {
                let target = rustix::fs::readlinkat(&parent, name, Vec::new())?;
                Node::Link(target.to_string_lossy().into())
            }
            FileType::RegularFile if stat.st_size as u64 > limit as u64 => Node::TooLarge,
            FileType::RegularFile => {
                let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let mut file = File::from(rustix::fs::openat(&parent, name, flags, Mode::empty())?);
                let mut bytes = Vec::new();
                file.read_to_end(&mut bytes)?;
                let mode = Some(file.metadata()?.permissions().mode() & PERMISSION_BITS);
                Node::File { bytes, mode }
            }
            _ => Node::Special,
        })
    }

    /// Puts a file, a link or nothing at `path` in one step, and makes the folders on the way.
    ///
    /// The old file is never opened, so its other hard links keep their content. The new one is made
    /// in `scratch` if that is on the same file system, so that a kill leaves no stray file.
    pub fn replace(&self, path: &str, node: &Node, scratch: &Path) -> io::Result<()> {
        if *node == Node::Absent {
            return self.unlink(path, AtFlags::empty());
        }
        let (parent, name) = self.parent_of(path, make_folder)?;
        let temporary = temporary_name();
        let scratch = OwnedFd::from(File::open(scratch)?);
        let put_from = |folder: &OwnedFd| {
            let put = create(folder, &temporary, node)
                .and_then(|()| Ok(rustix::fs::renameat(folder, &temporary, &parent, name)?));
            if put.is_err() {
                let _ = rustix::fs::unlinkat(folder, &temporary, AtFlags::empty());
            }
            put
        };
        match put_from(&scratch) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => put_from(&parent),
            put => put,
        }
    }

    /// Makes the folder at `path`, and those on the way.
    pub fn make_folder(&self, path: &str) -> io::Result<()> {
        let (parent, name) = self.parent_of(path, make_folder)?;
        Ok(make_folder(&parent, name)?)
    }

    /// Removes the folder at `path`, unless something is in it.
    pub fn remove_empty_folder(&self, path: &str) -> io::Result<()> {
        match self.unlink(path, AtFlags::REMOVEDIR) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => removed,
        }
    }

    fn unlink(&self, path: &str, flags: AtFlags) -> io::Result<()> {
        let found = self.parent_of(path, |_, _| Ok(()));
        match found.and_then(|(parent, name)| rustix::fs::unlinkat(&parent, name, flags)) {
            Ok(()) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// The folder that holds `path`, and the name in it. `prepare` sees each folder before it is opened.
    fn parent_of<'p>(
        &self,
        path: &'p str,
        prepare: impl Fn(&OwnedFd, &str) -> Result<(), Errno>,
    ) -> Result<(OwnedFd, &'p str), Errno> {
        if path.split('/').any(|part| matches!(part, "" | "..")) {
            return Err(Errno::INVAL);
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = rustix::io::fcntl_dupfd_cloexec(&self.0, 0)?;
        let mut rest = path;
        while let Some((part, after)) = rest.split_once('/') {
            prepare(&folder, part)?;
            folder = rustix::fs::openat(&folder, part, flags, Mode::empty())?;
            rest = after;
        }
        Ok((folder, rest))
    }
}

fn make_folder(parent: &OwnedFd, name: &str) -> Result<(), Errno> {
    match rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o777)) {
        Err(Errno::EXIST) => Ok(()),
        made => made,
    }
}

fn create(folder: &OwnedFd, name: &str, node: &Node) -> io::Result<()> {
    match node {
        Node::Link(target) => Ok(rustix::fs::symlinkat(target, folder, name)?),
        Node::File { bytes, mode } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let usual = Mode::from_raw_mode(0o666);
            let mut file = File::from(rustix::fs::openat(folder, name, flags, usual)?);
            if let Some(mode) = mode {
                file.set_permissions(fs::Permissions::from_mode(mode & PERMISSION_BITS))?;
            }
            file.write_all(bytes)
        }
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}
