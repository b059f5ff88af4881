//! The command line of a stdio MCP server, without what differs between machines and runs.

use super::McpServer;
use crate::util::path_style::PathStyle;

const INTERPRETERS: [&str; 12] = [
    "bash", "bun", "bunx", "deno", "java", "node", "npx", "python", "ruby", "sh", "uv", "uvx",
];
const SCRIPT_EXTENSIONS: [&str; 9] = [
    ".cjs", ".jar", ".js", ".mjs", ".mts", ".py", ".rb", ".sh", ".ts",
];

/// How a path in a temporary folder begins, on a machine or in a cassette.
const TEMPORARY_FOLDERS: [&str; 6] = [
    "/tmp/",
    "/var/tmp/",
    "/private/tmp/",
    "/var/folders/",
    "/private/var/folders/",
    "<cassette:temp>",
];

/// How a path begins that says where something is installed on one machine.
const MACHINE_FOLDERS: [&str; 3] = ["/", "<cassette:home>/", "<cassette:temp>/"];

impl McpServer {
    /// Its command and arguments as they are compared, or `None` if it has no command.
    pub fn comparable_command(&self) -> Option<String> {
        let command = in_one_notation(self.config["command"].as_str()?);
        let mut words = vec![program(&command)];
        let mut previous = "";
        for argument in self.config["args"].as_array().into_iter().flatten() {
            let argument = argument.as_str().unwrap_or_default();
            let plain = in_one_notation(argument);
            words.push(match plain.split_once('=') {
                Some((flag, value)) if flag.starts_with('-') => {
                    format!("{flag}={}", value_of(flag, value))
                }
                _ => value_of(previous, &plain).into(),
            });
            previous = argument;
        }
        Some(words.join(" "))
    }
}

/// A folder's placeholder may say how Windows wrote the path, as `<cassette:slashes:cwd>` does.
fn in_one_notation(word: &str) -> String {
    for folder in [":cwd>", ":home>", ":temp>"] {
        if let Some((start, rest)) = word.split_once(folder)
            && let Some((before, _notation)) = start.rsplit_once("<cassette:")
        {
            return format!("{before}<cassette{folder}{rest}");
        }
    }
    word.into()
}

/// An interpreter is the same in any folder and of any version. The endings of Windows do not count.
fn program(command: &str) -> String {
    let command = command.trim_end_matches(".exe").trim_end_matches(".cmd");
    let name = file_name(command);
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if INTERPRETERS.contains(&unversioned) {
        return unversioned.into();
    }
    installed(command).into()
}

fn value_of<'a>(flag: &str, value: &'a str) -> &'a str {
    let names_a_port = flag == "--port" || flag.ends_with("-port");
    if names_a_port && value.parse::<u16>().is_ok() {
        "(port)"
    } else if SCRIPT_EXTENSIONS
        .iter()
        .any(|extension| value.ends_with(extension))
    {
        installed(value)
    } else if TEMPORARY_FOLDERS
        .iter()
        .any(|folder| value.starts_with(folder))
    {
        "(temporary)"
    } else {
        value
    }
}

/// A program outside the working folder is known by its file's name alone.
fn installed(path: &str) -> &str {
    let is_in = |folder: &&str| path.starts_with(folder);
    if MACHINE_FOLDERS.iter().any(is_in) || PathStyle::of(path) == PathStyle::Windows {
        file_name(path)
    } else {
        path
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
