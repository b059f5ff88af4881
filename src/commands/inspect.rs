//! `list`, `show`, `check` and `diff`.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::tell;
use crate::cassette::{Header, Opened, builtin_names};
use crate::conform::Feature;
use crate::fault::{FaultKind, Usage};
use crate::inspect::{self, Checked};
use crate::protocol::script::is_script;
use crate::util::exit_code;
use crate::util::text::{counted, printable};

#[derive(clap::Args)]
pub struct List {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let mut builtins = Vec::new();
        for name in builtin_names() {
            builtins.push((name, Opened::builtin(name)?.header));
        }
        if self.json {
            list_as_json(&builtins, out)?;
        } else {
            list_as_tables(&builtins, out)?;
        }
        Ok(exit_code::FINE)
    }
}

fn list_as_json(builtins: &[(&str, Header)], out: &mut dyn Write) -> io::Result<()> {
    let mut cassettes = Vec::new();
    for (name, header) in builtins {
        cassettes.push(json!({
            "name": name,
            "source": header.source,
            "cli": header.cli,
            "about": header.about,
            "base": header.base,
        }));
    }
    let mut faults = Vec::new();
    for kind in FaultKind::ALL {
        let Usage { value, about } = kind.usage();
        faults.push(json!({"name": kind.name(), "value": value, "about": about}));
    }
    writeln!(out, "{}", json!({"cassettes": cassettes, "faults": faults}))
}

fn list_as_tables(builtins: &[(&str, Header)], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:<30} {:<9} {:<8} SHOWS", "CASSETTE", "SOURCE", "CLI")?;
    for (name, header) in builtins {
        let source = if header.base.is_some() {
            "derived"
        } else {
            "recorded"
        };
        let cli = header.cli.as_deref().unwrap_or_default();
        let about = header.about.as_deref().unwrap_or_default();
        writeln!(out, "{name:<30} {source:<9} {cli:<8} {about}")?;
    }
    writeln!(out, "\n{:<30} DOES", "FAULT")?;
    for kind in FaultKind::ALL {
        let Usage { value, about } = kind.usage();
        let form = format!("{kind}={value}");
        writeln!(out, "{:<30} {about}", form.trim_end_matches('='))?;
    }
    writeln!(out, "\n{:<30} A HOST THAT CLAIMS IT", "FEATURE")?;
    for (feature, meaning) in Feature::claimable().chain(Feature::claimable_by_name()) {
        writeln!(out, "{:<30} {meaning}", feature.name())?;
    }
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette show api/overloaded")]
pub struct Show {
    /// A path, or a built-in's name
    cassette: String,
}

impl Show {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let cassette = inspect::load(&self.cassette)?;
        write!(out, "{}", inspect::show(&self.cassette, &cassette))?;
        Ok(exit_code::FINE)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette check tests/cassettes/*.jsonl")]
pub struct Check {
    /// Paths, or names of built-ins
    #[arg(required = true, value_name = "CASSETTE")]
    cassettes: Vec<String>,
    /// Print one JSON line per cassette that can be read
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let mut code = exit_code::FINE;
        for name in &self.cassettes {
            code = code.max(self.check_one(name, out)?);
        }
        Ok(code)
    }

    fn check_one(&self, name: &str, out: &mut dyn Write) -> Result<u8> {
        let Checked { runs, findings } = match inspect::check(name) {
            Ok(checked) => checked,
            Err(error) => {
                out.flush()?;
                tell(&error.to_string());
                return Ok(exit_code::BAD_INPUT);
            }
        };
        if self.json {
            let findings: Vec<_> = findings
                .iter()
                .map(|finding| json!({"line": finding.line, "cause": finding.cause}))
                .collect();
            let line = json!({"cassette": name, "runs": runs, "findings": findings});
            writeln!(out, "{line}")?;
        } else if is_script(name) {
            writeln!(out, "{}: ok, a script", printable(name))?;
        } else if findings.is_empty() {
            writeln!(out, "{}: ok, {}", printable(name), counted(runs, "run"))?;
        } else {
            for finding in &findings {
                writeln!(out, "{}", printable(&finding.to_string()))?;
            }
        }
        if findings.is_empty() {
            Ok(exit_code::FINE)
        } else {
            Ok(exit_code::FOUND_FAILURES)
        }
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if they differ. Ids, times and the words of the answers are ignored.\n\nExample:\n  claude-cassette diff hello api/overloaded"
)]
pub struct Diff {
    /// A path, or a built-in's name
    old: String,
    /// A path, or a built-in's name
    new: String,
    /// Leave out the calls: their arguments, variables, prompts and requests
    #[arg(long)]
    structure_only: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let old = inspect::load(&self.old)?;
        let new = inspect::load(&self.new)?;
        let differences = if self.structure_only {
            inspect::diff(&old, &new)
        } else {
            inspect::diff_with_calls(&old, &new)
        };
        if self.json {
            writeln!(out, "{}", json!({"differences": differences}))?;
        } else if differences.is_empty() {
            writeln!(out, "same structure")?;
        } else {
            writeln!(
                out,
                "--- {}\n+++ {}\n{}",
                printable(&self.old),
                printable(&self.new),
                differences.join("\n")
            )?;
        }
        Ok(if differences.is_empty() {
            exit_code::FINE
        } else {
            exit_code::FOUND_FAILURES
        })
    }
}
