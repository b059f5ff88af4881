//! Reads from the journal what verification needs. It keeps no input, which may be huge.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use super::spawns::entries;
use super::{Entry, JournalEvent, Used};

/// What all spawns of a shim did.
#[derive(Default)]
pub(in crate::replay) struct Summary {
    pub calls: usize,
    pub turns: usize,
    /// How many prompts needed no turn of a built-in.
    pub spared_turns: usize,
    /// Why any spawn could not go on.
    pub failures: Vec<String>,
    /// What the fake said to the calls that it refused.
    pub refusals: Vec<String>,
    pub used: HashSet<Used>,
    /// The tools whose recorded calls went to no live server.
    pub mcp_calls_not_made: Vec<String>,
    /// The runs that the host signalled, killed, interrupted or left running.
    pub stopped: HashSet<(u32, Stopped)>,
}

/// Where a run was when its host stopped it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::replay) enum Stopped {
    InTurn,
    AfterTurn,
}

impl Summary {
    pub fn read(dir: &Path) -> io::Result<Self> {
        let mut summary = Summary::default();
        // The run and place of each spawn that has not exited, by process id.
        let mut playing: HashMap<u32, (u32, Stopped)> = HashMap::new();
        let mut owed_replies = BTreeMap::new();
        for line in entries(dir)? {
            let line = line?;
            let Ok((pid, _, note)) = serde_json::from_slice::<Entry<'_>>(&line) else {
                continue;
            };
            if matches!(
                note,
                JournalEvent::ReplyCame | JournalEvent::Interrupted | JournalEvent::Failure(_)
            ) {
                owed_replies.remove(&pid);
            }
            match note {
                JournalEvent::ReplyOwed(problem) => {
                    owed_replies.insert(pid, problem);
                }
                JournalEvent::Start(..) => summary.calls += 1,
                JournalEvent::Turn { run: Some(run), .. } => {
                    summary.turns += 1;
                    playing.insert(pid, (run, Stopped::InTurn));
                }
                JournalEvent::TurnSpared => summary.spared_turns += 1,
                JournalEvent::TurnEnded => {
                    playing
                        .entry(pid)
                        .and_modify(|(_, place)| *place = Stopped::AfterTurn);
                }
                JournalEvent::Signal(_) | JournalEvent::Interrupted => {
                    summary.stopped.extend(playing.get(&pid))
                }
                JournalEvent::Exit(_) => {
                    playing.remove(&pid);
                }
                JournalEvent::Failure(why) => summary.failures.push(why.to_string()),
                JournalEvent::Refusal(message) => summary.refusals.push(message),
                JournalEvent::Used(option) => {
                    summary.used.insert(option);
                }
                JournalEvent::McpCallNotMade(tool) => summary.mcp_calls_not_made.push(tool),
                _ => {}
            }
        }
        summary.stopped.extend(playing.into_values());
        summary.failures.extend(owed_replies.into_values());
        Ok(summary)
    }
}
