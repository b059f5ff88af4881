//! Runs the `console` blocks of the docs. A line of `...` stands for any lines, and `[..]` for any text.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{OutputText, TestDir};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([root.join("README.md")])
        .collect()
}

fn fits(pattern: &str, text: &str) -> bool {
    let pattern = regex::escape(pattern)
        .replace("\\.\\.\\.\n", "(?s:.*)")
        .replace(r"\[\.\.\]", ".*");
    regex::Regex::new(&format!("^{pattern}$"))
        .unwrap()
        .is_match(text)
}

#[test]
fn the_commands_in_the_docs_print_what_the_docs_say() {
    let mut commands = 0;
    for page in pages() {
        let (text, dir) = (fs::read_to_string(&page).unwrap(), TestDir::new());
        std::os::unix::fs::symlink(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"),
            dir.path("examples"),
        )
        .unwrap();
        for block in text.split("```").skip(1).step_by(2) {
            let (info, body) = block.split_once('\n').unwrap();
            if let Some((_, file)) = info.split_once(" title=") {
                dir.write(file, body);
            }
            for step in format!("\n{body}")
                .split("\n$ ")
                .skip(1)
                .filter(|_| info == "console")
            {
                let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                let printed = dir.shell(&format!("exec 2>&1; {command}")).stdout_text();
                let whole = |text: &str| text.trim_end().to_owned() + "\n";
                assert!(
                    fits(&whole(expected), &whole(&printed)),
                    "{}\n$ {command}\n{printed}",
                    page.display()
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 10);
}

#[test]
fn every_link_leads_to_a_file() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for target in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next())
            .filter(|target| !target.starts_with("http"))
        {
            assert!(
                page.with_file_name(target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}
