//! The working folder of a run, and the files in it that are not the run's to change.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::protocol::environment::CONFIG_DIR;
use crate::sys;
use crate::util::git::Git;
use crate::util::home::{CONFIG_FILE, CONFIG_FOLDER, real_path};
use crate::util::path_style::PathStyle;

pub(in crate::record) struct Folder {
    pub path: PathBuf,
    env: BTreeMap<String, String>,
    /// The process of the tap.
    tap: u32,
    cassette: PathBuf,
    /// How the paths of the recorder's and the CLI's own files start.
    own_anywhere: Vec<PathBuf>,
    /// The same from this folder, for those that are in it.
    own_files: Vec<String>,
    /// An empty repository, through which git lists a folder that is in none.
    stand_in: OnceCell<TempDir>,
}

/// What the recorder writes itself, by its real paths.
#[derive(Default)]
pub(in crate::record) struct OwnFiles {
    pub folder: PathBuf,
    pub cassette: PathBuf,
}

/// Git for a folder.
#[derive(Clone)]
pub(super) struct Lister {
    pub git: Git,
    /// Whether the repository is the folder's own, and not the stand-in.
    pub is_repository: bool,
}

impl Folder {
    /// `env` is the CLI's.
    pub fn new(
        path: &Path,
        env: &BTreeMap<String, String>,
        tap: u32,
        recorders: &OwnFiles,
    ) -> Self {
        let variable = |name: &str| env.get(name).map(|value| real_path(&path.join(value)));
        let mut own = vec![recorders.folder.join("")];
        own.extend(variable(CONFIG_DIR).map(|folder| folder.join("")));
        if let Some(home) = variable(sys::HOME_VARIABLE) {
            own.push(home.join(CONFIG_FOLDER).join(""));
            own.extend([CONFIG_FILE, ".cache/claude"].map(|name| home.join(name)));
        }
        if let Some(temp) = variable(sys::TEMP_VARIABLES[0]) {
            own.push(temp.join(match PathStyle::of(&temp) {
                PathStyle::Unix => "claude-",
                PathStyle::Windows => "claude\\",
            }));
        }
        let mut folder = Folder {
            path: PathBuf::new(),
            env: env.clone(),
            tap,
            cassette: recorders.cassette.clone(),
            own_anywhere: own,
            own_files: Vec::new(),
            stand_in: OnceCell::new(),
        };
        folder.move_to(path);
        folder
    }

    /// Follows the CLI to another folder.
    pub(super) fn move_to(&mut self, path: &Path) {
        self.path = real_path(path);
        let start = self.path.join("").to_string_lossy().into_owned();
        self.own_files.clear();
        for own in &self.own_anywhere {
            if let Some(inside) = own.to_str().and_then(|own| own.strip_prefix(&start))
                && !inside.is_empty()
            {
                self.own_files.push(self.style().with_slashes(inside));
            }
        }
    }

    fn style(&self) -> PathStyle {
        PathStyle::of(&self.path)
    }

    /// Whether the file is the recorder's, or one that the CLI keeps for itself.
    pub(super) fn is_own(&self, path: &str) -> bool {
        self.own_files.iter().any(|start| path.starts_with(start))
            || self.path.join(path) == self.cassette
    }

    /// Tells whether the host is writing the file at a path, such as a log of the CLI's output.
    pub(super) fn is_written_by_host(&self) -> impl Fn(&str) -> bool {
        let writers = sys::Writers::beside(self.tap);
        move |path| writers.have_open(&self.path.join(path))
    }

    /// The path from this folder to a file that a tool has named, if a run can change it.
    pub(super) fn path_inside(&self, named: &Path) -> Option<String> {
        let path = self.relative(&real_path(&self.path.join(named)))?;
        (!self.is_own(&path)).then_some(path)
    }

    /// Whether a file that a tool has named is one that the CLI keeps for itself, such as a plan.
    pub(super) fn is_the_clis(&self, named: &Path) -> bool {
        let path = real_path(&self.path.join(named));
        let path = path.to_string_lossy();
        self.own_anywhere
            .iter()
            .any(|own| path.starts_with(&*own.to_string_lossy()))
    }

    fn relative(&self, path: &Path) -> Option<String> {
        let inside = path.strip_prefix(&self.path).ok()?.to_str()?;
        Some(self.style().with_slashes(inside))
    }

    /// It is looked for anew each time, since a turn may run `git init`.
    pub(super) fn repository(&self) -> Option<Git> {
        Git::find(&git_program().ok()?, &self.path, &self.env)
    }

    pub(super) fn lister(&self) -> io::Result<Lister> {
        let program = git_program()?;
        if let Some(git) = self.repository() {
            return Ok(Lister {
                git,
                is_repository: true,
            });
        }
        if self.stand_in.get().is_none() {
            let dir = sys::private_temp_dir()?;
            Git::at(&program, dir.path(), &self.env).run(&["init", "--template="], b"")?;
            self.stand_in.get_or_init(|| dir);
        }
        let mut git = Git::at(&program, &self.path, &self.env);
        let stand_in = self.stand_in.get().expect("it was just made");
        git.set_variable("GIT_DIR", stand_in.path().join(".git"));
        git.set_variable("GIT_WORK_TREE", &self.path);
        Ok(Lister {
            git,
            is_repository: false,
        })
    }
}

pub(in crate::record) fn git_program() -> io::Result<PathBuf> {
    sys::find_program("git").ok_or_else(|| io::Error::other("there is no `git` on PATH"))
}
