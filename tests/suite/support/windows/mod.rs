//! What the tests do in their own way on Windows, which has no shell and no `#!` line.
//!
//! This test binary stands in for both. As `sh.exe` or `bash.exe` it is a small [`shell`], and as
//! `NAME.exe` beside a file `NAME.text` it runs that file as a script.

mod shell;
mod utilities;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use claude_cassette::__internal::sys;

use super::{DECOY, PROGRAM, TestDir};

/// The shell's own commands that the tests also start without a shell.
const UTILITIES: [&str; 6] = ["cat", "echo", "env", "false", "touch", "true"];

/// A folder on PATH with the shell, its utilities and the decoy. All tests of one build share it.
static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
    let this_program = env::current_exe().unwrap();
    let built = this_program.metadata().unwrap().modified().unwrap();
    let built = built.duration_since(UNIX_EPOCH).unwrap().as_millis();
    let parent = std::path::absolute(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = parent.join(format!("programs-{built}"));
    if folder.exists() {
        return folder;
    }
    let draft = tempfile::tempdir_in(parent).unwrap();
    let shell = draft.path().join("sh.exe");
    fs::copy(this_program, &shell).unwrap();
    link_or_copy(&shell, &draft.path().join("bash.exe"));
    install_script(&shell, &draft.path().join("claude"), DECOY);
    for name in UTILITIES {
        install_script(&shell, &draft.path().join(name), &format!("{name} \"$@\""));
    }
    // Another process of these tests may have been quicker.
    let renamed = fs::rename(draft.path(), &folder);
    assert!(folder.exists(), "{renamed:?}");
    folder
});

ctor::declarative::ctor! {
    // It comes before `enable_fake!`, which would take a script named `claude` for a shim.
    #[ctor(unsafe, priority = early)]
    fn become_a_shell() {
        let program = env::current_exe().unwrap();
        let mut args: Vec<String> = env::args().skip(1).collect();
        if program.ends_with("sh.exe") || program.ends_with("bash.exe") {
            let script = if args[0] == "-c" {
                args.drain(..2).next_back().unwrap()
            } else {
                fs::read_to_string(&args[0]).unwrap()
            };
            std::process::exit(shell::run(&script, args));
        }
        if let Ok(script) = fs::read_to_string(program.with_extension("text")) {
            args.insert(0, program.display().to_string());
            std::process::exit(shell::run(&script, args));
        }
    }
}

/// The scratch folder's `bin` stays empty, since its programs are in [`PROGRAMS`].
pub fn add_programs(dir: &TestDir) {
    dir.mkdir("bin");
}

pub fn write_script(path: &Path, body: &str) {
    install_script(&PROGRAMS.join("sh.exe"), path, body);
}

fn install_script(shell: &Path, path: &Path, body: &str) {
    fs::write(path.with_added_extension("text"), body).unwrap();
    let program = path.with_added_extension("exe");
    if !program.exists() {
        link_or_copy(shell, &program);
    }
}

/// A file can have only 1,024 names.
fn link_or_copy(from: &Path, to: &Path) {
    if fs::hard_link(from, to).is_err() {
        fs::copy(from, to).unwrap();
    }
}

pub fn set_variables(command: &mut Command, dir: &TestDir) {
    let built = std::path::absolute(Path::new(PROGRAM).parent().unwrap()).unwrap();
    let folders = [dir.path("bin"), PROGRAMS.clone(), built];
    command
        .env("PATH", env::join_paths(folders).unwrap())
        .envs(sys::system_variables())
        .env("CLAUDE_CODE_GIT_BASH_PATH", PROGRAMS.join("bash.exe"));
    for name in sys::TEMP_VARIABLES {
        command.env(name, env::temp_dir());
    }
}

pub fn is_running(pid: &str) -> bool {
    sys::is_running(pid.trim().parse().unwrap())
}
