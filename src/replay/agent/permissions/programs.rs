//! What the real CLI thinks of common programs. `docs/tools.md` lists the same.

use super::shell::Part;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// It runs without a question, if the files that it reads are in a working folder.
    Harmless,
    /// It changes the files that it names.
    ChangesFiles,
    /// It runs only by a rule or with permission.
    NeedsApproval,
    NotMeasured,
}

const HARMLESS: &[&str] = &[
    "basename", "df", "dirname", "du", "echo", "false", "id", "printf", "ps", "pwd", "realpath",
    "seq", "sleep", "test", "tr", "true", "uname", "which", "whoami",
];

/// Harmless programs that read their operands, each with the CLI's words for that.
const READERS: &[(&str, &str)] = &[
    ("cat", "concatenate files from"),
    ("cd", "change directories to"),
    ("cut", "extract columns from files in"),
    ("diff", "compare files from"),
    ("file", "examine file types in"),
    ("find", "search files in"),
    ("grep", "search for patterns in files from"),
    ("head", "read the beginning of files from"),
    ("jq", "process JSON from files in"),
    ("ls", "list files in"),
    ("od", "display octal dump of files from"),
    ("rg", "search for patterns in files from"),
    ("sort", "sort contents of files from"),
    ("stat", "read file stats from"),
    ("tail", "read the end of files from"),
    ("wc", "count lines/words/bytes in files from"),
];

/// Options with which a reader writes a file or runs a program.
const ACTIVE_OPTIONS: &[(&str, &[&str])] = &[
    ("find", &["-delete", "-exec", "-ok", "-fprint", "-fls"]),
    ("rg", &["--pre"]),
    ("sort", &["-o", "--output", "--compress"]),
];

const HARMLESS_COMMANDS: &[&str] = &[
    "date",
    "git branch",
    "git branch --show-current",
    "git remote -v",
    "hostname",
    "node --version",
    "node -v",
    "python --version",
    "python3 --version",
];

const HARMLESS_GIT: &[&str] = &["diff", "log", "ls-files", "rev-parse", "show", "status"];

const GIT_THAT_NEEDS_APPROVAL: &[&str] = &[
    "-C",
    "-c",
    "add",
    "apply",
    "checkout",
    "cherry-pick",
    "clean",
    "clone",
    "commit",
    "fetch",
    "init",
    "merge",
    "mv",
    "pull",
    "push",
    "rebase",
    "reset",
    "restore",
    "revert",
    "rm",
    "switch",
];

const CHANGE_FILES: &[&str] = &["cp", "mkdir", "mv", "rm", "rmdir", "tee", "touch"];

const NEED_APPROVAL: &[&str] = &[
    "awk", "bash", "bun", "cargo", "chmod", "curl", "dd", "env", "exit", "go", "kill", "ln",
    "make", "node", "npm", "npx", "perl", "pip", "pnpm", "printenv", "pytest", "python", "python3",
    "ruff", "sh", "sudo", "tar", "uv", "wget", "yarn",
];

pub(super) fn kind(part: &Part) -> Kind {
    let program = part.program();
    if HARMLESS.contains(&program) || HARMLESS_COMMANDS.contains(&part.text.as_str()) {
        return Kind::Harmless;
    }
    if reading_action(part).is_some() && !has_active_option(part) {
        return Kind::Harmless;
    }
    if CHANGE_FILES.contains(&program) {
        return Kind::ChangesFiles;
    }
    if program == "git" {
        return kind_of_git(part.arguments());
    }
    if NEED_APPROVAL.contains(&program) || program.starts_with("./") {
        return Kind::NeedsApproval;
    }
    Kind::NotMeasured
}

fn kind_of_git(arguments: &[String]) -> Kind {
    let words = Vec::from_iter(arguments.iter().map(String::as_str));
    let is_name = |word: &str| !word.starts_with('-');
    match words[..] {
        _ if words.iter().any(|word| word.starts_with("--output")) => Kind::NeedsApproval,
        [first, ..] if HARMLESS_GIT.contains(&first) => Kind::Harmless,
        [first, ..] if GIT_THAT_NEEDS_APPROVAL.contains(&first) => Kind::NeedsApproval,
        ["stash"] | ["stash", "push" | "pop", ..] => Kind::NeedsApproval,
        ["branch" | "tag", name, ..] | ["config", name, _] if is_name(name) => Kind::NeedsApproval,
        _ => Kind::NotMeasured,
    }
}

fn has_active_option(part: &Part) -> bool {
    let Some((_, options)) = ACTIVE_OPTIONS
        .iter()
        .find(|(name, _)| *name == part.program())
    else {
        return false;
    };
    let is_active = |word: &String| options.iter().any(|option| word.starts_with(option));
    part.arguments().iter().any(is_active)
}

pub(super) fn reading_action(part: &Part) -> Option<&'static str> {
    let (_, action) = READERS.iter().find(|(name, _)| *name == part.program())?;
    Some(action)
}

/// The files that a part reads.
pub(super) fn files_read(part: &Part) -> Vec<&str> {
    let mut files = Vec::new();
    match part.program() {
        "grep" | "rg" | "jq" => files.extend(part.operands().skip(1)),
        "find" => files.extend(
            part.arguments()
                .iter()
                .map(String::as_str)
                .take_while(|word| !word.starts_with('-')),
        ),
        // Its delimiter is often a slash.
        "cut" => files.extend(part.operands().filter(|word| *word != "/")),
        _ if reading_action(part).is_some() => files.extend(part.operands()),
        _ => {}
    }
    files.extend(part.reads.iter().map(String::as_str));
    files.retain(|file| *file != "/dev/null");
    files
}

/// The files that a part's program changes.
pub(super) fn files_changed(part: &Part) -> Vec<&str> {
    if kind(part) == Kind::ChangesFiles {
        part.operands().collect()
    } else {
        Vec::new()
    }
}
