//! How paths are written on each system. It works on text, so both styles can be tested anywhere.

use std::path::Path;

/// The way in which a system writes its paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathStyle {
    /// Slashes, and one root.
    Unix,
    /// Either slash, drive letters, and names in any case.
    Windows,
}

impl PathStyle {
    /// The style of an absolute path: that of Windows if it starts with a drive or a server.
    pub fn of(path: impl AsRef<Path>) -> Self {
        match path.as_ref().as_os_str().as_encoded_bytes() {
            [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic() => PathStyle::Windows,
            [b'\\', b'\\', ..] => PathStyle::Windows,
            _ => PathStyle::Unix,
        }
    }

    /// What the system itself puts between two names.
    pub fn separator(self) -> &'static str {
        match self {
            PathStyle::Unix => "/",
            PathStyle::Windows => "\\",
        }
    }

    /// `C:\a\b` becomes `C:/a/b`. On Unix a backslash is part of a name, and stays.
    pub fn with_slashes(self, path: impl AsRef<Path>) -> String {
        let text = path.as_ref().to_string_lossy();
        text.replace(self.separator(), "/")
    }

    /// `C:\a\b` becomes `/c/a/b`, as Git Bash and the CLI's permission rules write it.
    pub fn to_posix(self, path: impl AsRef<Path>) -> String {
        let text = self.with_slashes(path);
        match text.split_once(':') {
            Some((drive, rest)) if self == PathStyle::Windows && is_drive(drive) => {
                format!("/{}{rest}", drive.to_ascii_lowercase())
            }
            _ => text,
        }
    }

    /// `/c/a/b` becomes `C:/a/b`. Any other path stays as it is.
    pub fn with_drive(self, path: &str) -> String {
        let parts = path.strip_prefix('/').and_then(|rest| rest.split_once('/'));
        match parts {
            Some((drive, rest)) if self == PathStyle::Windows && is_drive(drive) => {
                format!("{}:/{rest}", drive.to_ascii_uppercase())
            }
            _ => path.into(),
        }
    }

    /// The part of `path` below `folder`, with slashes. Windows ignores case.
    pub fn below(self, folder: &Path, path: &Path) -> Option<String> {
        let folder = self.to_posix(folder);
        let path = self.to_posix(path);
        let mut names = names_in(&path);
        for expected in names_in(&folder) {
            let name = names.next()?;
            let is_same = match self {
                PathStyle::Unix => name == expected,
                PathStyle::Windows => name.to_lowercase() == expected.to_lowercase(),
            };
            if !is_same {
                return None;
            }
        }
        Some(Vec::from_iter(names).join("/"))
    }
}

fn is_drive(name: &str) -> bool {
    matches!(name.as_bytes(), [letter] if letter.is_ascii_alphabetic())
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::PathStyle::{Unix, Windows};
    use super::*;

    #[test]
    fn a_path_shows_its_style() {
        for path in [r"C:\a", "c:/a", r"\\server\share"] {
            assert_eq!(PathStyle::of(path), Windows, "{path}");
        }
        for path in ["/a", r"/C:\a", "C:", "1:/a", ""] {
            assert_eq!(PathStyle::of(path), Unix, "{path}");
        }
    }

    #[test]
    fn a_drive_is_a_folder_in_the_posix_spelling() {
        assert_eq!(Windows.to_posix(r"C:\Work\a:b"), "/c/Work/a:b");
        assert_eq!(Windows.to_posix(r"\Work\a:b"), "/Work/a:b");
        assert_eq!(Windows.with_drive("/c/Work"), "C:/Work");
        assert_eq!(Windows.with_drive("/tmp/a"), "/tmp/a");
        assert_eq!(Unix.to_posix(r"C:\Work"), r"C:\Work");
        assert_eq!(Unix.with_drive("/c/Work"), "/c/Work");
    }

    #[test]
    fn only_windows_ignores_case_in_a_folder() {
        for (style, folder, path, expected) in [
            (Windows, r"C:\Work", r"c:\WORK\Sub/a", Some("Sub/a")),
            (Windows, r"C:\Work", r"C:\Work", Some("")),
            (Windows, r"C:\Work", r"C:\Worker\a", None),
            (Windows, r"C:\Work", r"D:\Work\a", None),
            (Windows, "/", r"D:\a", Some("d/a")),
            (Unix, "/work", r"/work/a\b", Some(r"a\b")),
            (Unix, "/work", "/Work/a", None),
        ] {
            let below = style.below(Path::new(folder), Path::new(path));
            assert_eq!(below.as_deref(), expected, "{path}");
        }
    }
}
