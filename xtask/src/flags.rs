//! `cargo xtask flags`: measures the pinned release's flag table.

use anyhow::Result;
use claude_cassette::release::{self, PINNED};

use crate::{sandbox, workspace};

pub fn write() -> Result<()> {
    sandbox::enter(|| release::fetch(&PINNED).map(drop))?;
    let rows = claude_cassette::probe::flag_table(&release::fetch(&PINNED)?)?;
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    Ok(std::fs::write(
        workspace::path("releases/flags.tsv"),
        format!(
            "# spec\tshown or hidden\twhat a bad value is told\tvalues that it does not list\n{text}"
        ),
    )?)
}
