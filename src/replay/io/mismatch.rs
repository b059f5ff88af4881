//! Explains a call that matches no recording.

use std::fmt::Write;

use anyhow::anyhow;

use super::matching::Wanted;
use super::{Fake, Stop};
use crate::replay::store::index::Row;
use crate::util::text::excerpt;

impl Fake<'_> {
    pub(super) fn unmatched(&self, rows: &[Row], wanted: &Wanted<'_>) -> Stop {
        // Of a run's turns, the nearest is the one with as many prompts, or else the last.
        let candidates = rows
            .chunk_by(|a, b| a.run == b.run)
            .filter_map(|run| run.get(wanted.turn()).or(run.last()))
            .filter(|row| !row.aside && !row.any_call);
        let recorded: Vec<_> = candidates
            .filter_map(|row| Some((row, self.recorded(row).ok()?)))
            .collect();
        let compared = recorded.iter().map(|(row, recorded)| {
            let differences = self.differences(recorded, wanted);
            let prefix = |(_, recorded, live): &(_, Option<&String>, Option<&String>)| {
                recorded.zip(*live).map_or(0, |(a, b)| common_start(a, b))
            };
            let other_format = !row.format.serves(self.call.format());
            let distance = (
                differences.len() + usize::from(other_format),
                row.played,
                std::cmp::Reverse(differences.iter().map(prefix).sum::<usize>()),
            );
            (distance, &recorded.label, differences, other_format)
        });
        let prompt = wanted
            .prompts
            .and_then(|prompts| prompts.texts.last())
            .map(|prompt| excerpt(prompt, 60))
            .unwrap_or_default();
        let Some((_, label, differences, other_format)) = compared
            .min_by_key(|(distance, ..)| *distance)
            .filter(|((count, ..), ..)| *count > 0)
        else {
            return Stop::Fail(anyhow!(
                "every turn that matches this call (\"{prompt}\") has been played.\nName one more cassette, or add --repeat."
            ));
        };
        let mut message = format!(
            "no recording matches this call. The nearest is {}:\n",
            label.name
        );
        let mut fields = Vec::new();
        for (field, recorded, live) in differences {
            message.push_str(&side_by_side(
                field,
                recorded.map(|text| &**text),
                live.map(|text| &**text),
            ));
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        if other_format {
            message.push_str(&side_by_side(
                "output-format",
                Some(label.format.flags()),
                Some(self.call.format().flags()),
            ));
            message.push_str("The recording lacks what this format prints, so ");
        } else {
            let ignores: Vec<_> = fields
                .iter()
                .map(|field| format!("--ignore {field}"))
                .collect();
            let _ = write!(
                message,
                "If the change is meant, add `{}`, or ",
                ignores.join(" ")
            );
        }
        Stop::Fail(anyhow!(
            "{message}record again with {}.",
            self.plan.record_command()
        ))
    }

    /// For something that the host sent in the middle of a turn. `field` is what ignores it.
    pub(super) fn differs(&self, what: &str, field: &str, recorded: &str, live: &str) -> Stop {
        let name = self.progress.run_name.as_deref().unwrap_or_default();
        let sides = side_by_side(what, Some(recorded), Some(live));
        Stop::Fail(anyhow!(
            "the host strayed from {name}:\n{sides}If the change is meant, add `--ignore {field}`, or record again with {}.",
            self.plan.record_command()
        ))
    }
}

/// Both values, from a little before the place where they part.
fn side_by_side(field: &str, recorded: Option<&str>, live: Option<&str>) -> String {
    let start = recorded.zip(live).map_or(0, |(a, b)| {
        a.floor_char_boundary(common_start(a, b).saturating_sub(60))
    });
    let lead = if start > 0 { "…" } else { "" };
    let show = |text: Option<&str>| {
        text.map_or("(none)".into(), |text| {
            format!("{lead}\"{}\"", excerpt(&text[start..], 160))
        })
    };
    format!(
        "  {field}\n    recorded: {}\n    live:     {}\n",
        show(recorded),
        show(live)
    )
}

fn common_start(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}
