//! Judges what the host did, from the fake's journal.

use super::Judge;
use crate::conform::report::excerpt;
use crate::replay::failure::Blame;
use crate::replay::journal::Call;
use crate::util::text::{command_line, counted};

impl Judge<'_> {
    pub(super) fn conduct(&mut self) {
        if let Some(complaint) = &self.trial.guard_complaint {
            self.find("the fake to be the only CLI", complaint.clone());
        }
        let mut failures = self
            .trial
            .spawns
            .iter()
            .filter_map(|call| call.failed.as_ref());
        match failures.next() {
            Some(failed) if failed.blame == Blame::Host => {
                self.find(
                    "the host to keep to the protocol",
                    excerpt(&failed.cause, 400),
                );
            }
            Some(failed) => {
                self.find(
                    "a call that the fake can answer",
                    excerpt(&failed.to_string(), 400),
                );
            }
            None => {}
        }
        self.tries();
        self.trial
            .spawns
            .iter()
            .filter(|spawn| !spawn.turns.is_empty())
            .for_each(|spawn| self.call(spawn));
        self.processes();
        self.findings.dedup();
    }

    fn tries(&mut self) {
        let (conduct, turns) = (&self.trial.case.conduct, self.trial.turns());
        if let Some(most) = conduct.most_turns.filter(|most| turns.len() > *most) {
            self.find(
                format!("at most {}", counted(most, "turn")),
                counted(turns.len(), "turn"),
            );
        }
        if let (Some(least), [first, second, ..]) = (conduct.backs_off_ms, &*turns)
            && second.at_ms - first.at_ms < least + self.start_up_ms(second.at_ms)
        {
            self.find(
                format!("a pause of at least {least} ms before the retry"),
                format!("{} ms from one try to the next", second.at_ms - first.at_ms),
            );
        }
        for words in conduct
            .sends
            .iter()
            .filter(|words| !turns.iter().any(|turn| turn.prompt.contains(*words)))
        {
            let sent = turns.first().map_or("no prompt".into(), |turn| {
                format!("\"{}\"", excerpt(&turn.prompt, 200))
            });
            self.find(format!("a prompt with \"{}\"", excerpt(words, 120)), sent);
        }
        if conduct.promptly && self.trial.ran.time > self.trial.timeout.mul_f64(0.8) {
            self.find(
                "the host to end as soon as it knows, not at its deadline",
                format!("it took {:.1} s", self.trial.ran.time.as_secs_f64()),
            );
        }
    }

    /// The part of a gap that went on starting the process for the turn at `at_ms`, which is no pause.
    fn start_up_ms(&self, at_ms: u64) -> u64 {
        let own = self
            .trial
            .spawns
            .iter()
            .find(|spawn| spawn.turns.first().is_some_and(|turn| turn.at_ms == at_ms));
        own.map_or(0, |spawn| at_ms.saturating_sub(spawn.started_ms))
    }

    fn call(&mut self, spawn: &Call) {
        let conduct = &self.trial.case.conduct;
        let passes = |text: &str| {
            text.split('|')
                .any(|text| spawn.argv.iter().any(|arg| arg.contains(text)))
        };
        let argv = || format!("claude {}", excerpt(&command_line(&spawn.argv), 300));
        for text in conduct.passes.iter().filter(|text| !passes(text)) {
            self.find(format!("{text} among the arguments"), argv());
        }
        for text in conduct.never_passes.iter().filter(|text| passes(text)) {
            self.find(format!("no {text} among the arguments"), argv());
        }
        for (text, times) in conduct
            .writes
            .iter()
            .filter(|(text, times)| spawn.stdin.matches(*text).count() != **times)
        {
            self.find(
                format!("{text} on stdin {}", counted(*times, "time")),
                counted(spawn.stdin.matches(text).count(), "time"),
            );
        }
        for (name, value) in conduct
            .sets
            .iter()
            .filter(|(name, value)| spawn.settings.get(*name) != Some(value))
        {
            self.find(
                format!("{name}={value} for the CLI"),
                spawn
                    .settings
                    .get(name)
                    .map_or("it was not set".into(), |own| format!("{name}={own}")),
            );
        }
        for name in conduct
            .keeps
            .iter()
            .filter(|name| !spawn.env.contains(name))
        {
            self.find(format!("{name} for the CLI"), "it was left out");
        }
        for name in conduct
            .unsets
            .iter()
            .filter(|name| spawn.env.contains(name))
        {
            self.find(format!("no {name} for the CLI"), "it was passed on");
        }
        if conduct.closes_stdin && spawn.waited_on_stdin {
            self.find(
                "stdin to be closed, or to be the null device",
                "it was left open, and the CLI waited",
            );
        }
        if conduct.lets_it_exit && (spawn.exit.is_none() || !spawn.signals.is_empty()) {
            self.find(
                "the CLI to be left a moment to save its session",
                format!(
                    "it got {}",
                    spawn
                        .signals
                        .first()
                        .map_or("SIGKILL", |signal| &signal.name)
                ),
            );
        }
        if conduct.asks_first
            && spawn.signals.is_empty()
            && spawn.exit.is_none()
            && !self.trial.ran.found.0.contains(&spawn.pid)
        {
            self.find("SIGTERM before SIGKILL", "SIGKILL alone");
        }
    }

    fn processes(&mut self) {
        let (conduct, (fakes, children)) = (&self.trial.case.conduct, &self.trial.ran.found);
        let peak = self
            .trial
            .spawns
            .iter()
            .filter(|spawn| !spawn.turns.is_empty())
            .filter_map(|spawn| spawn.peers)
            .max()
            .map_or(0, |peers| peers + 1);
        if let Some(most) = conduct.most_alive.filter(|most| peak > *most) {
            self.find(
                format!("at most {most} CLI alive at once"),
                format!("{peak} at once"),
            );
        }
        if !fakes.is_empty() {
            self.find(
                "no CLI to outlive the host",
                format!("{} still running", fakes.len()),
            );
        }
        if conduct.ends_children && !children.is_empty() {
            self.find(
                "the CLI's children to be ended with it",
                format!("{} still running", children.len()),
            );
        }
    }
}
