//! The file that a recording goes to, and the rule for when it may replace an older one.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::cassette::{Entry, Exit, Frame, Header, Opened, Start, Writer};
use crate::launch::Ended;

/// What became of a recording.
#[derive(Debug, PartialEq, Eq)]
pub enum Saved {
    /// This many runs are in the file that was asked for.
    InPlace(u32),
    /// The command failed or was interrupted, so the older cassette stays. The new one is here.
    Beside(PathBuf),
    /// The command never started `claude`.
    Nothing,
}

pub(super) struct Output {
    target: PathBuf,
    /// The target itself if nothing was there, or else a new file beside it.
    path: PathBuf,
    file: File,
    writer: io::Result<Writer<BufWriter<File>>>,
    pub runs: u32,
    exits: u32,
}

impl Output {
    pub fn create(target: &Path, header: &Header, always_beside: bool) -> Result<Self> {
        ensure!(!target.exists() || target.is_file(), "{} is not a file", target.display());
        let target = if target.is_symlink() { target.canonicalize()? } else { target.to_owned() };
        let cannot = || format!("cannot write {}", target.display());
        fs::create_dir_all(target.parent().unwrap_or(Path::new(""))).with_context(cannot)?;
        let beside = (1..).map(|number| target.with_added_extension(format!("{number}.partial")));
        for path in (!always_beside).then(|| target.clone()).into_iter().chain(beside) {
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => {
                    let file = created.with_context(cannot)?;
                    let writer =
                        Writer::new(BufWriter::with_capacity(1 << 17, file.try_clone()?), header)
                            .and_then(|mut writer| writer.flush().map(|()| writer));
                    return Ok(Output { target, path, file, writer, runs: 0, exits: 0 });
                }
            }
        }
        bail!(cannot())
    }

    pub fn start_run(&mut self, start: Start) -> u32 {
        self.runs += 1;
        self.write([Entry::Frame { run: self.runs, ms: 0, frame: Frame::Start(start) }]);
        self.runs
    }

    /// After the first failure nothing more is written, so that the file has no gap.
    pub fn write(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let Ok(writer) = &mut self.writer else { return };
        let written = entries.into_iter().try_for_each(|entry| {
            self.exits += u32::from(matches!(entry, Entry::Frame { frame: Frame::Exit(_), .. }));
            writer.write(&entry)
        });
        if let Err(error) = written.and_then(|()| writer.flush()) {
            self.fail(error);
        }
    }

    pub fn fail(&mut self, error: io::Error) {
        self.writer = Err(error);
    }

    pub fn discard(self) -> Result<()> {
        Ok(fs::remove_file(&self.path)?)
    }

    pub fn save(mut self, ended: &Ended) -> Result<Saved> {
        if self.runs == 0 {
            return self.discard().map(|()| Saved::Nothing);
        }
        self.write([Entry::Command(ended.exit.clone())]);
        let incomplete = format!("the recording in {} is incomplete", self.path.display());
        self.writer.and_then(|_| self.file.sync_all()).context(incomplete)?;
        if self.path != self.target {
            // To record a failure again, the command has to fail again.
            let as_meant = ended.exit == Exit::Code(0)
                || earlier_ending(&self.target).as_ref() == Some(&ended.exit);
            if ended.interrupted || self.exits < self.runs || !as_meant {
                return Ok(Saved::Beside(self.path));
            }
            fs::rename(&self.path, &self.target)
                .with_context(|| format!("cannot move {}", self.path.display()))?;
        }
        Ok(Saved::InPlace(self.runs))
    }
}

fn earlier_ending(cassette: &Path) -> Option<Exit> {
    match Opened::find(cassette.to_str()?).ok()?.reader.map_while(Result::ok).last()? {
        Entry::Command(exit) => Some(exit),
        _ => None,
    }
}
