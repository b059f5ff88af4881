//! `list`, `show`, `check` and `diff`.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::tell;
use crate::cassette::{Opened, builtin_names};
use crate::fault;
use crate::util::exit_code;
use crate::util::text::{counted, printable};

/// List the built-in cassettes, the faults and the features
#[derive(clap::Args)]
pub struct List {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let header = |name| Ok((name, Opened::builtin(name)?.header));
        let builtins: Vec<_> = builtin_names()
            .into_iter()
            .map(header)
            .collect::<Result<_>>()?;
        if self.json {
            let cassettes = builtins.iter().map(|(name, header)| {
                json!({"name": name, "source": header.source, "cli": header.cli, "about": header.about, "base": header.base})
            });
            let faults = fault::CATALOGUE
                .iter()
                .map(|(name, value, about)| json!({"name": name, "value": value, "about": about}));
            writeln!(
                out,
                "{}",
                json!({"cassettes": Vec::from_iter(cassettes), "faults": Vec::from_iter(faults)})
            )?;
            return Ok(exit_code::FINE);
        }
        writeln!(out, "{:<30} {:<9} {:<8} SHOWS", "CASSETTE", "SOURCE", "CLI")?;
        for (name, header) in builtins {
            let source = if header.base.is_some() {
                "derived"
            } else {
                "recorded"
            };
            writeln!(
                out,
                "{name:<30} {source:<9} {:<8} {}",
                header.cli.unwrap_or_default(),
                header.about.unwrap_or_default()
            )?;
        }
        writeln!(out, "\n{:<30} DOES", "FAULT")?;
        for (name, value, about) in fault::CATALOGUE {
            writeln!(
                out,
                "{:<30} {about}",
                format!("{name}={value}").trim_end_matches('=')
            )?;
        }
        writeln!(out, "\n{:<30} A HOST THAT CLAIMS IT", "FEATURE")?;
        for (name, meaning) in crate::conform::CLAIMABLE {
            writeln!(out, "{name:<30} {meaning}")?;
        }
        Ok(exit_code::FINE)
    }
}

/// Print a cassette as a dialogue, with the verdict of each turn
#[derive(clap::Args)]
#[command(after_help = "Example:\n  claude-cassette show api/overloaded")]
pub struct Show {
    /// A path, or a built-in's name
    cassette: String,
}

impl Show {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        write!(
            out,
            "{}",
            crate::inspect::show(&self.cassette, &crate::inspect::load(&self.cassette)?)
        )?;
        Ok(exit_code::FINE)
    }
}

/// Check that cassettes are valid and whole, and hold no secret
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
            match crate::inspect::check(name) {
                Ok((runs, findings)) if self.json => {
                    code = code.max((!findings.is_empty()).into());
                    let findings: Vec<_> = findings
                        .iter()
                        .map(|finding| json!({"line": finding.line, "cause": finding.cause}))
                        .collect();
                    writeln!(
                        out,
                        "{}",
                        json!({"cassette": name, "runs": runs, "findings": findings})
                    )?;
                }
                Ok((runs, findings)) if findings.is_empty() => {
                    writeln!(out, "{}: ok, {}", printable(name), counted(runs, "run"))?
                }
                Ok((_, findings)) => {
                    findings.iter().try_for_each(|finding| {
                        writeln!(out, "{}", printable(&finding.to_string()))
                    })?;
                    code = code.max(exit_code::FOUND_FAILURES);
                }
                Err(error) => {
                    out.flush()?;
                    tell(&error.to_string());
                    code = exit_code::BAD_INPUT;
                }
            }
        }
        Ok(code)
    }
}

/// Compare the structure of two cassettes: events, fields, types, verdicts and exits
#[derive(clap::Args)]
#[command(
    after_help = "Exits with 1 if they differ. Ids, times and words are ignored.\n\nExample:\n  claude-cassette diff hello api/overloaded"
)]
pub struct Diff {
    /// A path, or a built-in's name
    old: String,
    /// A path, or a built-in's name
    new: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub fn run(self, out: &mut dyn Write) -> Result<u8> {
        let differences = crate::inspect::diff(
            &crate::inspect::load(&self.old)?,
            &crate::inspect::load(&self.new)?,
        );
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
