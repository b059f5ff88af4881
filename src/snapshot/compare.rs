//! Shows how two rendered texts differ.

use similar::ChangeTag;

use crate::util::changes::changes;
use crate::util::text::printable;

/// Each line that differs after a `-` or a `+`, below the lines of the outline that it stands under.
pub fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let lines = |text: &str| Vec::from_iter(text.lines().map(String::from));
    let mut shown = Vec::new();
    // The unchanged lines that the next line may stand under, and that have not been shown.
    let mut headings: Vec<String> = Vec::new();
    for change in changes(&lines(old), &lines(new)) {
        let line = change.value();
        if line.is_empty() {
            continue;
        }
        headings.retain(|heading| indentation(heading) < indentation(&line));
        if change.tag() == ChangeTag::Equal {
            headings.push(line);
            continue;
        }
        for heading in headings.drain(..) {
            shown.push(printable(&format!("  {heading}")));
        }
        shown.push(printable(&format!("{} {line}", change.tag())));
    }
    shown
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

#[cfg(test)]
mod tests {
    use super::changed_lines;

    #[test]
    fn a_change_is_shown_under_its_headings_alone() {
        let old = "call\n  a:\n    x\n  b:\n    y\n    z\n\ncall\n  c\n";
        let new = "call\n  a:\n    x\n  b:\n    y\n    w\n\ncall\n  c\n";
        let expected = ["  call", "    b:", "-     z", "+     w"];
        assert_eq!(changed_lines(old, new), expected);
        assert!(changed_lines(old, old).is_empty());
    }
}
