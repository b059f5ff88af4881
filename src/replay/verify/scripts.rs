//! Finds the replies of a script that no request took.

use std::io;

use crate::replay::store::{StateDir, StrategyKind};
use crate::util::text::{counted, excerpt};

/// One message for each script that has an unused reply without a condition.
pub(super) fn unused_replies(state: &StateDir) -> io::Result<Vec<String>> {
    let rows: Vec<_> = state.index()?.rows().map(|(_, row)| row).collect();
    let mut messages = Vec::new();
    for row in rows {
        if row.strategy != StrategyKind::Scripted || row.optional {
            continue;
        }
        let unused = state.script(row.run)?.never_used()?;
        let Some(first) = unused.first() else {
            continue;
        };
        let script = state.tape()?.run_meta(&row)?.cassette;
        let what = match (&first.text, first.tools.first()) {
            (_, Some(call)) => format!("the reply that calls {}", call.name),
            (Some(text), None) => format!("the reply \"{}\"", excerpt(text, 60)),
            (None, None) => "this reply".into(),
        };
        let line = first.line.unwrap_or(1);
        let mut message = format!("{script}:{line}: {what} was never used");
        if unused.len() > 1 {
            message += &format!(", and {} after it", counted(unused.len() - 1, "other"));
        }
        messages.push(message);
    }
    Ok(messages)
}
