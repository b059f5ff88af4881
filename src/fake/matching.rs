//! Chooses the recorded turn for a live call.

use std::io;

use super::Fake;
use crate::deck::index::{Index, Row, chain, hash};
use crate::deck::label::Label;
use crate::invocation::Options;
use crate::redact::placeholder::{self, CWD, HOME};

/// What a turn must match.
pub(super) struct Wanted<'a> {
    pub options: Options,
    /// `None` before there is a prompt.
    pub prompts: Option<&'a Prompts>,
}

impl Wanted<'_> {
    /// The position of the turn in its run.
    pub fn turn(&self) -> usize {
        self.prompts.map_or(0, |prompts| prompts.texts.len() - 1)
    }
}

/// A process's prompts in the terms of a cassette, the new one last.
#[derive(Default)]
pub(super) struct Prompts {
    pub texts: Vec<String>,
    chain: u64,
}

/// What a recorded turn was called with.
pub(super) struct Recorded {
    pub label: Label,
    prompts: Vec<Option<String>>,
}

impl Fake<'_> {
    /// The live call in the terms of a cassette, without what is ignored.
    pub(super) fn wanted<'a>(&self, prompts: Option<&'a Prompts>) -> Wanted<'a> {
        let mut options = self.call.options(self.host.initialize());
        options.retain(|field, _| !self.plan.play.ignores(field));
        options.values_mut().for_each(|value| *value = self.with_placeholders(value));
        Wanted { options, prompts }
    }

    pub(super) fn with_prompt(&self, mut prompts: Prompts, text: &str) -> Prompts {
        let text = self.with_placeholders(if self.plan.play.ignores("prompt") { "" } else { text });
        prompts.chain = chain(prompts.chain, &text);
        prompts.texts.push(text);
        prompts
    }

    pub(super) fn recorded(&self, row: &Row) -> io::Result<Recorded> {
        let mut tape = self.deck.tape()?;
        let label = tape.label(row)?;
        let prompts = (0..=row.turn).map(|number| Ok(tape.turn(&label, number)?.prompt));
        Ok(Recorded { prompts: prompts.collect::<io::Result<_>>()?, label })
    }

    fn with_placeholders(&self, text: &str) -> String {
        let folders = [(self.cwd.to_str().unwrap_or_default(), CWD.path), (self.home(), HOME.path)];
        let named = folders.into_iter().filter(|(path, _)| path.len() > 1 && text.contains(path));
        named.fold(text.into(), |text: String, (path, placeholder)| text.replace(path, placeholder))
    }

    /// Whether live text is the recorded text, but for what redaction took out.
    pub(super) fn same(&self, recorded: &str, live: &str) -> bool {
        let expanded = |text: &str| {
            text.replace(CWD.path, &self.cwd.to_string_lossy()).replace(HOME.path, self.home())
        };
        recorded == live
            || fits(recorded, live)
            || fits(&expanded(recorded), &expanded(live))
            || fits(recorded, &expanded(live))
    }

    /// The first unplayed turn that matches, or with `--repeat` the last that does.
    pub(super) fn choose(&self, index: &Index, wanted: &Wanted<'_>) -> Option<(usize, Row)> {
        let options = hash(&wanted.options);
        let prompts = wanted.prompts.map(|prompts| prompts.chain);
        let serving = index.rows().filter(|(_, row)| {
            !row.aside && (row.any_call || row.format.serves(self.printer.format))
        });
        let exact = |row: &Row| {
            row.options == options
                && prompts.map_or(row.turn == 0, |prompts| {
                    row.prompts == prompts || row.fails_at_start && row.prompts == 0
                })
        };
        // Labels are read only if no hash fits, which keeps a large deck quick.
        let none_exact =
            !serving.clone().any(|(_, row)| !row.any_call && !row.played && exact(&row));
        let alike = |row: &Row| {
            row.turn as usize == wanted.turn()
                && self
                    .recorded(row)
                    .is_ok_and(|recorded| self.differences(&recorded, wanted).is_empty())
        };
        let mut matching = serving.filter(|(_, row)| {
            row.any_call || exact(row) || none_exact && row.redacted && alike(row)
        });

        let mut unplayed = matching.clone().filter(|(_, row)| !row.played);
        let Some(first) = unplayed.next() else {
            return matching.next_back().filter(|_| self.plan.play.repeat);
        };
        let resumes = hash(&self.call.resumes());
        // Of runs with the same prompts, stay with the one that is under way, or take this session's.
        let belongs =
            |row: &Row| self.progress.run.map_or(row.resumes == resumes, |run| row.run == run);
        if first.1.any_call || belongs(&first.1) {
            return Some(first);
        }
        unplayed.take_while(|(_, row)| !row.any_call).find(|(_, row)| belongs(row)).or(Some(first))
    }

    /// The fields in which the live call differs from a recorded turn: name, recorded, live.
    pub(super) fn differences<'a>(
        &self,
        Recorded { label, prompts }: &'a Recorded,
        wanted: &'a Wanted<'_>,
    ) -> Vec<Difference<'a>> {
        let fields: std::collections::BTreeSet<_> =
            label.options.keys().chain(wanted.options.keys()).collect();
        let mut pairs: Vec<_> = fields
            .into_iter()
            .map(|field| (&**field, label.options.get(field), wanted.options.get(field)))
            .collect();
        if let Some(Prompts { texts: live, .. }) = wanted.prompts {
            let positions = 0..prompts.len().max(live.len());
            pairs.extend(
                positions
                    .map(|at| ("prompt", prompts.get(at).and_then(Option::as_ref), live.get(at))),
            );
        }
        let differs = |(_, recorded, live): &Difference<'_>| {
            !recorded.zip(*live).is_some_and(|(recorded, live)| self.same(recorded, live))
        };
        pairs.retain(differs);
        pairs
    }
}

pub(super) type Difference<'a> = (&'a str, Option<&'a String>, Option<&'a String>);

/// Whether `live` is `recorded` with something in the place of each placeholder.
fn fits(recorded: &str, live: &str) -> bool {
    let mut parts = recorded.split(placeholder::PREFIX);
    let Some(rest) = live.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    // Every way to have read `live` so far, as the length of what is left.
    let mut left = vec![rest.len()];
    for part in parts {
        let (name, literal) = part.split_once('>').unwrap_or(("", part));
        // Only an organisation's name has spaces, so a placeholder cannot swallow further words.
        let ends = |c: char| c == '\n' || (name != "organization" && c.is_whitespace());
        let mut next = Vec::new();
        for rest in left.iter().map(|length| &live[live.len() - length..]) {
            let word = rest.find(ends).unwrap_or(rest.len()).min(8 << 10);
            let after = (1..=word).filter_map(|taken| rest.get(taken..)?.strip_prefix(literal));
            next.extend(after.map(str::len));
        }
        next.sort_unstable();
        next.dedup();
        next.truncate(64);
        left = next;
    }
    left.contains(&0)
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_placeholder_stands_for_one_word() {
        assert!(fits("use <cassette:secret> on <cassette:cwd>/a", "use tok-1 on /srv/a/a"));
        assert!(!fits("delete <cassette:cwd>", "delete /srv and the rest"));
        assert!(!fits("key <cassette:secret>.", "key ."));
        assert!(!fits("plain", "plain text"));
    }
}
