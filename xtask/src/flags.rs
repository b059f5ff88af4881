//! `cargo xtask flags`: measures the pinned release's flag table.

use anyhow::Result;
use claude_cassette::real::download;
use claude_cassette::versions::PINNED;

use crate::{sandbox, workspace};

pub fn write() -> Result<()> {
    sandbox::enter(|| download::fetch(&PINNED).map(drop))?;
    let rows = claude_cassette::probe::flag_table(&download::fetch(&PINNED)?)?;
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    Ok(std::fs::write(
        workspace::path("releases/flags.tsv"),
        format!(
            "# spec\tshown or hidden\twhat a bad value is told\tvalues that it does not list\n{text}"
        ),
    )?)
}
