//! `cargo xtask flags`: measures the pinned release's flags and subcommands.

use anyhow::Result;
use claude_cassette::__internal::probe::{flag_table, subcommand_table};
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::versions::PINNED;

use crate::{sandbox, workspace};

pub fn write() -> Result<()> {
    sandbox::enter(|| download::fetch(&PINNED).map(drop))?;
    let launcher = download::fetch(&PINNED)?;
    write_table(
        "releases/flags.tsv",
        "spec\tshown or hidden\twhat a bad value is told\tvalues that it does not list",
        &flag_table(&launcher)?,
    )?;
    write_table(
        "releases/subcommands.tsv",
        "subcommand\tusage or spec\tshown or hidden",
        &subcommand_table(&launcher)?,
    )
}

fn write_table(path: &str, columns: &str, rows: &[String]) -> Result<()> {
    let text = format!("# {columns}\n{}\n", rows.join("\n"));
    Ok(std::fs::write(workspace::path(path), text)?)
}
