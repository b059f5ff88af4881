//! Makes a shim: a state folder, and `claude` beside it.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::build::fill;
use super::{Deck, Play, Track};
use crate::launch::SHIM_NAME;
use crate::process;

/// Makes `dir/claude`, which plays `tracks`, and returns its path.
///
/// `program` is a binary of this package. An earlier shim in `dir` is replaced, and nothing else is.
pub fn build(dir: &Path, tracks: Vec<Track>, play: Play, program: &Path) -> Result<PathBuf> {
    let shim = dir.join(SHIM_NAME);
    ensure!(
        Deck::in_folder(dir).0.is_dir() || fs::symlink_metadata(&shim).is_err(),
        "{} exists and is not a shim: choose another folder",
        shim.display()
    );
    compile_into(dir, tracks, play)?;
    let _ = fs::remove_file(&shim);
    process::install_program(program, &shim)
        .with_context(|| format!("cannot create {}", shim.display()))?;
    Ok(std::path::absolute(shim)?)
}

/// Makes the state folder in `dir`.
pub(crate) fn compile_into(dir: &Path, tracks: Vec<Track>, play: Play) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // Built aside, so that a cassette with a mistake leaves the earlier shim working.
    let deck = Deck::in_folder(dir);
    let new = Deck(deck.0.with_extension("new"));
    let _ = fs::remove_dir_all(&new.0);
    let cannot_write = || format!("cannot write in {}", dir.display());
    DirBuilder::new().mode(0o700).create(&new.0).with_context(cannot_write)?;
    if let Err(error) = fill(&new, tracks, play) {
        let _ = fs::remove_dir_all(&new.0);
        // A mistake in a cassette names its file. A failure to write does not.
        let is_ours = error.is::<std::io::Error>();
        return Err(if is_ours { error.context(cannot_write()) } else { error });
    }
    let _ = fs::remove_dir_all(&deck.0);
    Ok(fs::rename(&new.0, &deck.0)?)
}
