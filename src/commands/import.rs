//! `import`.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::tell;
use crate::cassette::{Opened, Source};
use crate::import::{Imported, import};
use crate::util::exit_code;
use crate::util::text::counted;

const MOST_LISTED_LINES: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  claude-cassette import session.log -o session.jsonl
  claude -p hi --output-format stream-json --verbose | claude-cassette import -o hi.jsonl")]
pub struct Import {
    /// The capture: stream-json, json, or json --verbose [default: stdin]
    capture: Option<PathBuf>,
    /// The cassette to write. Only an earlier import is replaced
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Import {
    pub fn run(self) -> Result<u8> {
        let target = replaceable(&self.output)?;
        let (name, bytes) = read_capture(self.capture.as_deref())?;
        let imported = import(&name, bytes)?;
        let shown = self.output.display();
        fs::create_dir_all(target.parent().unwrap_or(Path::new("")))
            .and_then(|()| imported.cassette.save(&target))
            .with_context(|| format!("cannot write {shown}"))?;
        tell_what_is_left_out(&name, &imported);
        tell(&format!("redaction took out {}", imported.removed));
        tell(&format!(
            "imported {} into {shown}",
            counted(imported.turns, "turn")
        ));
        Ok(exit_code::FINE)
    }
}

/// The name for messages, and the content.
fn read_capture(path: Option<&Path>) -> Result<(String, Vec<u8>)> {
    if let Some(path) = path
        && path != Path::new("-")
    {
        let name = path.display().to_string();
        let bytes = fs::read(path).context(name.clone())?;
        return Ok((name, bytes));
    }
    ensure!(
        !io::stdin().is_terminal(),
        "name the capture, or pipe it in"
    );
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).context("stdin")?;
    Ok(("stdin".into(), bytes))
}

/// The file that `output` leads to, if nothing is lost with it.
fn replaceable(output: &Path) -> Result<PathBuf> {
    let shown = output.display();
    if !output.exists() {
        return Ok(output.into());
    }
    ensure!(output.is_file(), "{shown} is not a file");
    let target = crate::sys::canonicalize(output)?;
    if target.metadata()?.len() == 0 {
        return Ok(target);
    }
    match Opened::find(&target.to_string_lossy()) {
        Ok(old) if old.header.source == Source::Imported => Ok(target),
        Ok(old) => bail!(
            "{shown} is a {} cassette, which an import does not replace: delete it first",
            old.header.source
        ),
        Err(_) => bail!("{shown} is no cassette, so it is not replaced"),
    }
}

fn tell_what_is_left_out(name: &str, imported: &Imported) {
    for line in imported.unfinished.iter().take(MOST_LISTED_LINES) {
        tell(&format!(
            "{name}:{line}: left out the turn that starts here, which has no result"
        ));
    }
    if imported.unfinished.len() > MOST_LISTED_LINES {
        let more = counted(imported.unfinished.len() - MOST_LISTED_LINES, "later turn");
        tell(&format!("and {more}"));
    }
    if imported.other_lines > 0 {
        let lines = counted(imported.other_lines, "line");
        tell(&format!("left out {lines} with no event"));
    }
}
