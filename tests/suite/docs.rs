//! Runs the `console` blocks of the docs, and compares their output with snapbox.
//!
//! A line of `...` stands for any lines, and `[..]` for any text. A command must exit with 0, so
//! one that fails shows its code with `; echo "exit $?"`. A block with `title=NAME` is saved as the
//! file NAME for the commands after it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{OutputText, TestDir, symlink};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([root.join("README.md")])
        .collect()
}

/// The fenced blocks of a page, each as the words after its opening fence and its body.
fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.map(|block| block.split_once('\n').unwrap())
}

/// The commands of a `console` block, each with the output that follows it.
fn commands(block: &str) -> Vec<(&str, String)> {
    let mut commands: Vec<(&str, String)> = Vec::new();
    for line in block.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push((command, String::new()));
        } else {
            let (_, output) = commands.last_mut().expect("a block starts with `$ `");
            output.push_str(&format!("{line}\n"));
        }
    }
    commands
}

#[test]
#[cfg_attr(windows, ignore = "needs a POSIX shell")]
fn the_commands_in_the_docs_print_what_the_docs_say() {
    let comparison = snapbox::Assert::new().normalize_paths(false);
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let mut count = 0;
    for page in pages() {
        let dir = TestDir::new();
        symlink(&examples, dir.path("examples")).unwrap();
        for (info, body) in code_blocks(&fs::read_to_string(&page).unwrap()) {
            if let Some((_, file)) = info.split_once(" title=") {
                dir.write(file, body);
            }
            if info != "console" {
                continue;
            }
            for (command, expected) in commands(body) {
                println!("{}: $ {command}", page.display());
                // The page shows what a terminal shows, which is both streams.
                let ran = dir.shell(&format!("exec 2>&1; {command}")).success();
                comparison.eq(ran.stdout_text(), expected);
                count += 1;
            }
        }
    }
    assert!(count > 20, "only {count} commands were found");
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
