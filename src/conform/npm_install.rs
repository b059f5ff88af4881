//! The fake as npm installs the CLI on Windows: PATH has only shims, and the program is in `node_modules`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::Result;
use tempfile::TempDir;

use crate::protocol::environment::BIN_VARIABLE;
use crate::replay::SHIM_NAME;
use crate::sys;

const PACKAGE: &str = r"node_modules\@anthropic-ai\claude-code";

/// npm's global folder, which is removed when this is dropped.
pub(super) struct NpmInstall(TempDir);

impl NpmInstall {
    /// Makes the folder in `parent`, with a shim for `cmd.exe` and one for Git Bash.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let install = NpmInstall(sys::private_temp_dir_in(parent)?);
        let program = format!(r"{PACKAGE}\bin\{SHIM_NAME}");
        let for_cmd =
            format!("@ECHO off\r\nSETLOCAL\r\nSET dp0=%~dp0\r\n\"%dp0%\\{program}\"   %*\r\n");
        fs::write(install.shim(), for_cmd)?;
        let program = program.replace('\\', "/");
        let for_bash = format!("#!/bin/sh\nexec \"$(dirname \"$0\")/{program}\" \"$@\"\n");
        fs::write(install.0.path().join("claude"), for_bash)?;
        Ok(install)
    }

    /// Makes the folder that the shims lead to.
    pub fn folder_for_the_fake(&self) -> io::Result<TempDir> {
        let package = self.0.path().join(PACKAGE);
        fs::create_dir_all(&package)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix("bin").rand_bytes(0).tempdir_in(package)
    }

    /// The path that a search for `claude` gives.
    pub fn shim(&self) -> PathBuf {
        self.0.path().join("claude.cmd")
    }

    /// Makes the shims the only CLI on the command's PATH. A host would rightly prefer a `claude.exe`.
    pub fn put_on_path(&self, command: &mut Command) -> Result<()> {
        let mut folders = sys::search_path();
        folders.retain(|folder| !folder.join(SHIM_NAME).exists());
        folders.insert(0, self.0.path().into());
        command.env("PATH", env::join_paths(folders)?);
        command.env(BIN_VARIABLE, self.shim());
        Ok(())
    }
}
