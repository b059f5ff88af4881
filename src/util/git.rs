//! Runs the `git` program, with its hooks off.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

use super::text::excerpt;
use crate::sys::Node;

/// These would point git at another repository, as they do for tests that run in a git hook.
const REDIRECTIONS: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
    "GIT_CONFIG",
];

/// How many paths go on one command line, which on Windows holds 32,767 characters.
const PATHS_AT_ONCE: usize = 100;

pub const FILE_MODE: u32 = 0o100644;
pub const PROGRAM_MODE: u32 = 0o100755;
pub const LINK_MODE: u32 = 0o120000;
pub const SUBMODULE_MODE: u32 = 0o160000;

/// Git as one call of the CLI would run it.
#[derive(Clone)]
pub struct Git {
    program: PathBuf,
    /// Where it runs, which is the top of its work tree. The paths that it takes and gives start there.
    top: PathBuf,
    /// The working folder's path from `top` with a `/` at its end, or empty.
    pub prefix: String,
    env: BTreeMap<String, String>,
    settings: Vec<String>,
}

/// A commit or an annotated tag.
pub struct Annotated {
    header: String,
    pub message: String,
}

impl Annotated {
    /// The values of the header's lines with this key, such as `parent`.
    pub fn values<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.header
            .lines()
            .filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '))
    }
}

/// An entry of a tree or of the index.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blob {
    pub mode: u32,
    pub id: String,
}

impl Blob {
    /// `None` for the mode 0, with which git says that there is no entry.
    pub fn parse(mode: &str, id: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8)
            .ok()
            .filter(|mode| *mode != 0)?;
        Some(Blob {
            mode,
            id: id.into(),
        })
    }

    /// The mode that git gives a file or a link, and its bytes.
    pub fn parts_of(node: &Node) -> Option<(u32, &[u8])> {
        match node {
            Node::Link(target) => Some((LINK_MODE, target.as_bytes())),
            Node::File { bytes, mode } if mode.unwrap_or(0) & 0o100 != 0 => {
                Some((PROGRAM_MODE, bytes))
            }
            Node::File { bytes, .. } => Some((FILE_MODE, bytes)),
            _ => None,
        }
    }
}

impl Git {
    /// Git with `top` as the top of its work tree. It looks for no repository above that.
    pub fn at(program: &Path, top: &Path, env: &BTreeMap<String, String>) -> Self {
        let mut git = Git {
            program: program.into(),
            top: top.into(),
            prefix: String::new(),
            env: env.clone(),
            settings: Vec::new(),
        };
        git.env.retain(|name, _| !REDIRECTIONS.contains(&&**name));
        git.set_variable("GIT_CEILING_DIRECTORIES", top.parent().unwrap_or(top));
        git.set_variable("GIT_OPTIONAL_LOCKS", "0");
        git.set_variable("GIT_NO_LAZY_FETCH", "1");
        git.set("core.hooksPath", "/dev/null");
        git.set("core.fsmonitor", "false");
        git
    }

    /// The repository that `folder` belongs to. A folder that it ignores belongs to none.
    pub fn find(program: &Path, folder: &Path, env: &BTreeMap<String, String>) -> Option<Self> {
        let top = folder.ancestors().find(|folder| is_work_tree(folder))?;
        let mut git = Git::at(program, top, env);
        if top == folder {
            return Some(git);
        }
        if git.ignores(folder.strip_prefix(top).ok()?.to_str()?) {
            return None;
        }
        for part in folder.strip_prefix(top).ok()? {
            git.prefix += &format!("{}/", part.to_str()?);
        }
        Some(git)
    }

    /// Git for the submodule or other repository at this path from the working folder, if one is there.
    pub fn of_nested(&self, path: &str) -> Option<Self> {
        let top = self.top.join(self.path_from_top(path));
        is_work_tree(&top).then(|| Git::at(&self.program, &top, &self.env))
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The top of the repository's main work tree.
    pub fn main_top(&self) -> Option<PathBuf> {
        let common = self.answer(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
        Some(Path::new(&common).parent()?.into())
    }

    /// Overrides a setting.
    pub fn set(&mut self, key: &str, value: &str) {
        self.settings.push(format!("{key}={value}"));
    }

    pub fn set_variable(&mut self, name: &str, value: impl AsRef<Path>) {
        let value = value.as_ref().to_string_lossy();
        self.env.insert(name.into(), value.into());
    }

    /// Whether an ignore rule covers this path from the top, tracked or not.
    pub fn ignores(&self, path: &str) -> bool {
        let path = format!("./{path}");
        self.answer(&["check-ignore", "--no-index", &path])
            .is_some()
    }

    /// What a command prints. Its failure is an error that holds git's message.
    pub fn run(&self, args: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
        let output = self.output(args, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let name = args.iter().find(|arg| !arg.starts_with('-'));
        Err(io::Error::other(format!(
            "`git {}` failed: {}",
            name.unwrap_or(&""),
            excerpt(String::from_utf8_lossy(&output.stderr).trim(), 300)
        )))
    }

    /// The same as text, without the LF at its end.
    pub fn text(&self, args: &[&str], input: &[u8]) -> io::Result<String> {
        let output = self.run(args, input)?;
        Ok(String::from_utf8_lossy(&output)
            .trim_end_matches('\n')
            .into())
    }

    /// What a command lists at these paths from the working folder, with a NUL after each record.
    /// With no paths, or very many, it lists the whole working folder.
    pub fn list(&self, args: &[&str], paths: &[&str]) -> io::Result<String> {
        let mut places: Vec<_> = paths.iter().map(|path| self.path_from_top(path)).collect();
        if paths.is_empty() || paths.len() > PATHS_AT_ONCE {
            places = vec![format!("./{}", self.prefix)];
        }
        let mut args = [&["--literal-pathspecs"], args, &["-z", "--"]].concat();
        args.extend(places.iter().map(String::as_str));
        self.text(&args, b"")
    }

    /// For a question to which git says no by failing.
    pub fn answer(&self, args: &[&str]) -> Option<String> {
        self.text(args, b"").ok()
    }

    /// Whether a branch that moves to `new` still has `old` in its history.
    pub fn keeps(&self, new: Option<&str>, old: &str) -> bool {
        new.is_some_and(|new| {
            self.answer(&["merge-base", "--is-ancestor", old, new])
                .is_some()
        })
    }

    /// The first line of a commit's message.
    pub fn subject(&self, commit: &str) -> io::Result<String> {
        let message = self.annotated(commit)?.message;
        Ok(message.lines().next().unwrap_or_default().into())
    }

    /// Reads a commit or an annotated tag.
    pub fn annotated(&self, id: &str) -> io::Result<Annotated> {
        let object = self.objects([id])?.concat();
        let object = String::from_utf8_lossy(&object);
        let (header, message) = object.split_once("\n\n").unwrap_or((&object, ""));
        Ok(Annotated {
            header: header.into(),
            message: message.into(),
        })
    }

    /// The entries that a commit has at these paths from the working folder.
    pub fn entries(&self, commit: &str, paths: &[&str]) -> io::Result<BTreeMap<String, Blob>> {
        let mut entries = BTreeMap::new();
        for paths in paths.chunks(PATHS_AT_ONCE) {
            let paths: Vec<_> = paths.iter().map(|path| self.path_from_top(path)).collect();
            let mut args = vec!["--literal-pathspecs", "ls-tree", "-z", commit, "--"];
            args.extend(paths.iter().map(String::as_str));
            for record in self.text(&args, b"")?.split_terminator('\0') {
                if let Some((head, path)) = record.split_once('\t')
                    && let [mode, "blob", id] = head.split(' ').collect::<Vec<_>>()[..]
                    && let Some(path) = path.strip_prefix(&self.prefix)
                {
                    entries.extend(Blob::parse(mode, id).map(|blob| (path.to_owned(), blob)));
                }
            }
        }
        Ok(entries)
    }

    /// The content of each object, as git stores it.
    pub fn objects<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> io::Result<Vec<Vec<u8>>> {
        let input: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.run(&["cat-file", "--batch=%(objectsize)"], input.as_bytes())?;
        let mut rest = &output[..];
        let mut objects = Vec::new();
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let head = String::from_utf8_lossy(&rest[..end]);
            let missing = || io::Error::other(format!("git lacks an object: {head}"));
            let size: usize = head.parse().map_err(|_| missing())?;
            objects.push(
                rest.get(end + 1..end + 1 + size)
                    .ok_or_else(missing)?
                    .to_vec(),
            );
            rest = rest.get(end + size + 2..).unwrap_or_default();
        }
        Ok(objects)
    }

    /// The file or link of each entry, as git stores it.
    pub fn nodes(&self, blobs: &[Option<&Blob>]) -> io::Result<Vec<Node>> {
        let ids = blobs.iter().flatten().map(|blob| &*blob.id);
        let mut objects = self.objects(ids)?.into_iter();
        let mut nodes = Vec::new();
        for blob in blobs {
            let Some(blob) = blob else {
                nodes.push(Node::Absent);
                continue;
            };
            let bytes = objects.next().unwrap_or_default();
            nodes.push(if blob.mode == LINK_MODE {
                Node::Link(String::from_utf8_lossy(&bytes).into())
            } else {
                let mode = Some(blob.mode & 0o777);
                Node::File { bytes, mode }
            });
        }
        Ok(nodes)
    }

    /// The line of `update-index -z --index-info` that sets or removes an entry.
    pub fn index_info(&self, path: &str, blob: Option<&Blob>, id_length: usize) -> String {
        let path = self.path_from_top(path);
        match blob {
            Some(Blob { mode, id }) => format!("{mode:o} {id}\t{path}\0"),
            None => format!("0 {}\t{path}\0", "0".repeat(id_length)),
        }
    }

    pub fn path_from_top(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    fn output(&self, args: &[&str], input: &[u8]) -> io::Result<Output> {
        let mut command = Command::new(&self.program);
        for setting in &self.settings {
            command.args(["-c", setting]);
        }
        let mut child = command
            .args(args)
            .current_dir(&self.top)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let stdin = child.stdin.take();
        thread::scope(|scope| {
            // If git does not read it all, its exit code says why.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })
    }
}

/// Whether `folder` is the top of a repository's main or linked work tree.
pub fn is_work_tree(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").is_file()
}

/// The nearest folder at or above `folder` that has a `.git`.
pub fn git_root(folder: &Path) -> Option<&Path> {
    let mut above = folder.ancestors();
    above.find(|folder| folder.join(".git").exists())
}
