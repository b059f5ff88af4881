//! Finds descendants by a variable that they inherit, for a system that lets nobody adopt them.
//!
//! A process whose environment is cleared or hidden is found only while a marked ancestor lives.

use std::collections::HashSet;
use std::process::Command;

use rustix::process::{Pid, Signal};

use super::kernel;
use super::process::lineage;

/// The name of a variable that no other process has.
pub(super) struct Mark(String);

impl Mark {
    pub(super) fn new() -> Self {
        Mark(format!("CLAUDE_CASSETTE_RUN_{:016X}", fastrand::u64(..)))
    }

    pub(super) fn put_on(&self, command: &mut Command) {
        command.env(&self.0, "1");
    }

    /// Kills the processes that have the mark, and their descendants.
    pub(super) fn kill_all(&self) {
        // All are stopped first, so that none starts another or leaves an orphan without a mark.
        let mut stopped = HashSet::new();
        loop {
            let mut found = self.find_all();
            found.retain(|pid| stopped.insert(*pid));
            if found.is_empty() {
                break;
            }
            for pid in found {
                let _ = rustix::process::kill_process(pid, Signal::STOP);
            }
        }
        for pid in stopped {
            let _ = rustix::process::kill_process(pid, Signal::KILL);
        }
    }

    fn find_all(&self) -> Vec<Pid> {
        let mut processes = kernel::process_ids();
        let has_mark = |pid: &Pid| self.is_on(*pid);
        let marked: HashSet<Pid> = processes.iter().copied().filter(has_mark).collect();
        processes.retain(|pid| lineage(*pid).any(|ancestor| marked.contains(&ancestor)));
        processes
    }

    fn is_on(&self, pid: Pid) -> bool {
        let entry = format!("{}=1", self.0);
        let environment = kernel::environment_of(pid);
        let mut entries = environment.split(|byte| *byte == 0);
        entries.any(|other| other == entry.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{ChildStderr, Stdio};
    use std::time::Duration;

    use super::*;
    use crate::sys::wait_readable;

    const TEST: &str = "only_marked_orphans_and_their_descendants_are_killed";

    /// Starts this test again as an orphan in a group of its own. macOS hides a shell's variables.
    fn orphan(mark: &Mark) -> ChildStderr {
        let mut shell = Command::new("/bin/sh");
        mark.put_on(&mut shell);
        let mut shell = shell
            .args(["-c", r#"MARK_TEST_ORPHAN=1 "$0" "$1" &"#])
            .arg(env::current_exe().unwrap())
            .arg(TEST)
            .process_group(0)
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        shell.wait().unwrap();
        let mut stderr = BufReader::new(shell.stderr.take().unwrap());
        let mut line = String::new();
        stderr.read_line(&mut line).unwrap();
        assert_eq!(line, "started\n");
        stderr.into_inner()
    }

    #[test]
    fn only_marked_orphans_and_their_descendants_are_killed() {
        if env::var_os("MARK_TEST_ORPHAN").is_some() {
            let mut unmarked = Command::new("/bin/sh");
            unmarked.args(["-c", "echo started >&2; exec /bin/sleep 120"]);
            unmarked.env_clear().process_group(0).status().unwrap();
            return;
        }
        let has_ended = |stderr: &ChildStderr, limit| {
            wait_readable([stderr], Some(Duration::from_millis(limit))).unwrap() == [true]
        };
        let marks = [Mark::new(), Mark::new()];
        let [first, second] = marks.each_ref().map(orphan);

        marks[0].kill_all();
        assert!(has_ended(&first, 30_000));
        assert!(!has_ended(&second, 50));
        marks[1].kill_all();
        assert!(has_ended(&second, 30_000));
    }
}
