//! `cargo xtask flags`: measures the pinned release's flag table.

use anyhow::Result;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::versions::PINNED;

use crate::{sandbox, workspace};

pub fn write() -> Result<()> {
    sandbox::enter(|| download::fetch(&PINNED).map(drop))?;
    let rows = claude_cassette::__internal::probe::flag_table(&download::fetch(&PINNED)?)?;
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    Ok(std::fs::write(
        workspace::path("releases/flags.tsv"),
        format!(
            "# spec\tshown or hidden\twhat a bad value is told\tvalues that it does not list\n{text}"
        ),
    )?)
}
