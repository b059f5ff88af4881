//! Makes a shim: a state folder, and `claude` beside it.
//!
//! Both are built aside and then put in place in one step each. So an earlier shim keeps working if
//! a cassette has a mistake, or if this process is killed.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::compile::compile;
use super::store::index::Row;
use super::store::{FAULTS_FILE, PLAN_FILE};
use crate::replay::SHIM_NAME;
use crate::replay::compile::CassetteInput;
use crate::replay::store::{ReplayOptions, StateDir};
use crate::sys;

/// Makes `dir/claude`, which plays `tracks`, and returns its path.
///
/// `program` is a binary of this package. An earlier shim in `dir` is replaced, and nothing else is.
pub fn build(
    dir: &Path,
    tracks: Vec<CassetteInput>,
    play: ReplayOptions,
    program: &Path,
) -> Result<PathBuf> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // Several processes that make the same shim take turns.
    let _lock = sys::lock_folder(dir).with_context(|| format!("cannot lock {}", dir.display()))?;

    let shim = dir.join(SHIM_NAME);
    let state = StateDir::in_folder(dir);
    let is_ours = state.0.is_dir() || aside(&state).0.is_dir();
    ensure!(
        is_ours || fs::symlink_metadata(&shim).is_err(),
        "{} exists and is not a shim: choose another folder",
        shim.display()
    );

    let new_program = state.0.with_extension("program");
    let _ = fs::remove_file(&new_program);
    let installed = install(dir, tracks, play, program, &new_program);
    // Renaming one link of a file onto another leaves both.
    let _ = fs::remove_file(&new_program);
    installed?;
    Ok(std::path::absolute(shim)?)
}

fn install(
    dir: &Path,
    tracks: Vec<CassetteInput>,
    play: ReplayOptions,
    program: &Path,
    new_program: &Path,
) -> Result<()> {
    let shim = dir.join(SHIM_NAME);
    let cannot_create = || format!("cannot create {}", shim.display());
    sys::install_program(program, new_program).with_context(cannot_create)?;
    compile_into(dir, tracks, play)?;
    fs::rename(new_program, &shim).with_context(cannot_create)
}

/// Makes the state folder in `dir`, which must exist.
pub(crate) fn compile_into(
    dir: &Path,
    tracks: Vec<CassetteInput>,
    play: ReplayOptions,
) -> Result<()> {
    let state = StateDir::in_folder(dir);
    let new = aside(&state);
    let _ = fs::remove_dir_all(&new.0);
    let cannot_write = || format!("cannot write in {}", dir.display());
    sys::create_private_folder(&new.0).with_context(cannot_write)?;
    if let Err(error) = fill(&new, tracks, play) {
        let _ = fs::remove_dir_all(&new.0);
        // A mistake in a cassette names its file. A failure to write does not.
        let is_ours = error.is::<std::io::Error>();
        return Err(if is_ours {
            error.context(cannot_write())
        } else {
            error
        });
    }
    sys::replace_folder(&new.0, &state.0).with_context(cannot_write)
}

fn fill(state: &StateDir, inputs: Vec<CassetteInput>, options: ReplayOptions) -> Result<()> {
    state.create_journal()?;
    let tape = BufWriter::with_capacity(256 << 10, File::create(state.file("tape"))?);
    let compiled = compile(inputs, options, tape)?;
    let index: Vec<u8> = compiled.rows.into_iter().flat_map(Row::to_bytes).collect();
    fs::write(state.file("index"), index)?;
    fs::write(
        state.file(FAULTS_FILE),
        serde_json::to_vec(&compiled.faults)?,
    )?;
    fs::write(
        state.file(PLAN_FILE),
        serde_json::to_vec(&compiled.manifest)?,
    )?;
    Ok(())
}

/// Where the next state folder is built.
fn aside(state: &StateDir) -> StateDir {
    StateDir(state.0.with_extension("new"))
}
