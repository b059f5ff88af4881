//! Makes a shim: a state folder, and `claude` beside it.
//!
//! Both are built under another name and then put in place in one step each. So an earlier shim keeps working if
//! a cassette has a mistake, or if this process is killed.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::compile::{CompileError, compile};
use super::store::index::Row;
use super::store::{FAULTS_FILE, MANIFEST_FILE};
use crate::replay::SHIM_NAME;
use crate::replay::compile::CassetteInput;
use crate::replay::store::{ReplayOptions, StateDir};
use crate::sys;

/// Makes `dir/claude`, which replays `inputs`, and returns its path.
///
/// `program` is a binary of this package. An earlier shim in `dir` is replaced, and nothing else is.
pub fn build(
    dir: &Path,
    inputs: Vec<CassetteInput>,
    options: ReplayOptions,
    program: &Path,
) -> Result<PathBuf> {
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    // Several processes that make the same shim take turns.
    let _lock = sys::lock_folder(dir).with_context(|| format!("cannot lock {}", dir.display()))?;

    let shim = dir.join(SHIM_NAME);
    let state = StateDir::in_folder(dir);
    let is_ours = state.0.is_dir() || next_state(&state).0.is_dir();
    ensure!(
        is_ours || fs::symlink_metadata(&shim).is_err(),
        "{} exists and is not a shim: choose another folder",
        shim.display()
    );

    let new_program = state.0.with_extension("program");
    let _ = fs::remove_file(&new_program);
    let installed = install(dir, inputs, options, program, &new_program);
    // Renaming one link of a file onto another leaves both.
    let _ = fs::remove_file(&new_program);
    installed?;
    Ok(std::path::absolute(shim)?)
}

fn install(
    dir: &Path,
    inputs: Vec<CassetteInput>,
    options: ReplayOptions,
    program: &Path,
    new_program: &Path,
) -> Result<()> {
    let shim = dir.join(SHIM_NAME);
    let cannot_create = || format!("cannot create {}", shim.display());
    sys::install_program(program, new_program).with_context(cannot_create)?;
    compile_into(dir, inputs, options)?;
    fs::rename(new_program, &shim).with_context(cannot_create)
}

/// Makes the state folder in `dir`, which must exist.
pub(crate) fn compile_into(
    dir: &Path,
    inputs: Vec<CassetteInput>,
    options: ReplayOptions,
) -> Result<()> {
    let state = StateDir::in_folder(dir);
    let new = next_state(&state);
    let _ = fs::remove_dir_all(&new.0);
    let cannot_write = || format!("cannot write in {}", dir.display());
    sys::create_private_folder(&new.0).with_context(cannot_write)?;
    if let Err(error) = fill(&new, inputs, options) {
        let _ = fs::remove_dir_all(&new.0);
        return Err(match error {
            CompileError::Write(error) => anyhow::Error::from(error).context(cannot_write()),
            // The Rust test API finds this error by its type.
            CompileError::Cassette(error) => error.into(),
            // These name their own file or option.
            other => other.into(),
        });
    }
    sys::replace_folder(&new.0, &state.0).with_context(cannot_write)
}

fn fill(
    state: &StateDir,
    inputs: Vec<CassetteInput>,
    options: ReplayOptions,
) -> Result<(), CompileError> {
    state.create_journal()?;
    let tape = BufWriter::with_capacity(1 << 20, File::create(state.file("tape"))?);
    let compiled = compile(inputs, options, tape)?;
    let index: Vec<u8> = compiled.rows.into_iter().flat_map(Row::to_bytes).collect();
    fs::write(state.file("index"), index)?;
    for (name, content) in compiled.scripts {
        fs::write(state.file(name), content)?;
    }
    fs::write(
        state.file(FAULTS_FILE),
        serde_json::to_vec(&compiled.faults).map_err(io::Error::from)?,
    )?;
    fs::write(
        state.file(MANIFEST_FILE),
        serde_json::to_vec(&compiled.manifest).map_err(io::Error::from)?,
    )?;
    Ok(())
}

/// Where the next state folder is built.
fn next_state(state: &StateDir) -> StateDir {
    StateDir(state.0.with_extension("new"))
}
