//! The log that `--debug-file` asks for.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::protocol::messages::timestamp;
use crate::replay::context::Context;
use crate::sys;

/// Adds a line to the log, if the call names one. Like the real CLI, the fake goes on if it cannot.
pub(super) fn start(context: &Context<'_>) {
    let Some(name) = context.args.value("--debug-file") else {
        return;
    };
    let path = context.cwd.join(name);
    let version = &context.manifest.version;
    let text = format!("claude-cassette stands in for Claude Code {version}");
    if append(&path, &text).is_ok() {
        let _ = link_as_latest(&path);
    }
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut log = File::options().append(true).create(true).open(path)?;
    log.write_all(format!("{} [DEBUG] {text}\n", timestamp()).as_bytes())
}

/// Points the link `latest` beside the log at it. A file of that name stays as it is.
fn link_as_latest(log: &Path) -> io::Result<()> {
    // The log may be a device, such as `/dev/stderr`.
    if !fs::symlink_metadata(log)?.is_file() {
        return Ok(());
    }
    let link = log.with_file_name("latest");
    if link.is_symlink() {
        fs::remove_file(&link)?;
    }
    sys::symlink(log, &link)
}
