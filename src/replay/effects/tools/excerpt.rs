//! The lines that an Edit shows of a file which the model has not read.

use std::ops::Range;

const HEADING: &str = "\n\nYou may not have seen this part of the file. Its first lines and the lines around your edit:";
const OWN_LINES: &str = "\n[your edit]";
const CONTEXT_LINES: usize = 3;

/// Empty if the edit wrote the whole file.
pub(super) fn nearby_lines(original: &str, updated: &str, old: &str, new: &str) -> String {
    let mut edits: Vec<Range<usize>> = Vec::new();
    let mut edited_lines = Vec::new();
    let mut line = 0;
    let mut position = 0;
    for (earlier, (at, _)) in original.match_indices(old).enumerate() {
        let start = at - earlier * old.len() + earlier * new.len();
        line += original[position..at].matches('\n').count();
        edited_lines.push(line..=line + new.trim_end_matches('\n').matches('\n').count());
        edits.push(start..start + new.len());
        line += new.matches('\n').count();
        position = at + old.len();
    }

    let mut excerpt = String::new();
    let mut has_gap = false;
    let mut next_start = 0;
    for (index, line) in updated.split_inclusive('\n').enumerate() {
        let text = line.trim_end_matches('\n');
        let start = next_start;
        next_start += line.len();
        let is_near = |lines: &std::ops::RangeInclusive<usize>| {
            index + CONTEXT_LINES >= *lines.start() && index <= lines.end() + CONTEXT_LINES
        };
        if index >= CONTEXT_LINES && !edited_lines.iter().any(is_near) {
            has_gap = true;
            continue;
        }
        if std::mem::take(&mut has_gap) {
            excerpt.push_str("\n...");
        }
        let is_own = edits
            .iter()
            .any(|edit| edit.contains(&start) && start + text.len() <= edit.end);
        if !is_own {
            excerpt.push_str(&format!("\n{}\t{text}", index + 1));
        } else if !excerpt.ends_with(OWN_LINES) {
            excerpt.push_str(OWN_LINES);
        }
    }
    if excerpt.is_empty() || excerpt == OWN_LINES {
        return String::new();
    }
    format!("{HEADING}{excerpt}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_what_the_real_cli_shows() {
        let numbers = String::from_iter((100..=160).map(|number| format!("{number}\n")));
        for (original, old, new, expected) in [
            (
                "one\ntwo\nthree\n",
                "two",
                "2",
                "\n1\tone\n[your edit]\n3\tthree",
            ),
            ("hello world\n", "world", "there", "\n1\thello there"),
            ("hello\n", "hello", "bye", ""),
            ("p\nq\nr\ns\n", "q\n", "", "\n1\tp\n2\tr\n3\ts"),
            (
                &numbers,
                "150",
                "x\ny",
                "\n1\t100\n2\t101\n3\t102\n...\n48\t147\n49\t148\n50\t149\n[your edit]\n53\t151\n54\t152\n55\t153",
            ),
        ] {
            let excerpt = nearby_lines(original, &original.replace(old, new), old, new);
            assert_eq!(excerpt.trim_start_matches(HEADING), expected);
        }
    }
}
