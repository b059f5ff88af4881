//! Makes a shim: compiles the cassettes, and puts `claude` beside them.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder, File};
use std::io::BufWriter;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::compile::Compiler;
use super::index::{Row, hash};
use super::tape::Label;
use super::{Deck, Plan, Play};
use crate::cassette::{Entry, Frame, Opened, Start};
use crate::decode::carries_totals_over_resume;
use crate::fault::Fault;
use crate::invocation::{self, Flags, UsageError};
use crate::launch::SHIM_NAME;
use crate::matrix::Era;
use crate::redact::placeholder;
use crate::text::suggestion;
use crate::{process, release};

/// One cassette of a deck, with what applies to it alone.
pub struct Track {
    /// For messages.
    pub name: String,
    /// The cassette.
    pub cassette: Opened,
    /// Faults on top of the cassette's own.
    pub faults: Vec<Fault>,
    /// Whether verification passes without it.
    pub optional: bool,
}

impl Track {
    /// The file at `name`, or else the built-in of that name.
    pub fn find(name: &str) -> Result<Self> {
        Ok(Self::of(name, Opened::find(name)?))
    }

    /// The cassettes that a user named. With none, `hello` serves any number of calls.
    pub fn named(names: &[String], play: &mut Play) -> Result<Vec<Self>> {
        if names.is_empty() {
            play.repeat = true;
            return Ok(vec![Track { optional: true, ..Self::builtin("hello")? }]);
        }
        names.iter().map(|name| Self::find(name)).collect()
    }

    /// The built-in of that name.
    pub fn builtin(name: &str) -> Result<Self> {
        Ok(Self::of(name, Opened::builtin(name)?))
    }

    fn of(name: &str, cassette: Opened) -> Self {
        Track { name: name.into(), cassette, faults: Vec::new(), optional: false }
    }
}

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
    DirBuilder::new()
        .mode(0o700)
        .create(&new.0)
        .with_context(|| format!("cannot write in {}", dir.display()))?;
    if let Err(error) = Builder::new(&new, play).fill(tracks) {
        let _ = fs::remove_dir_all(&new.0);
        return Err(error);
    }
    let _ = fs::remove_dir_all(&deck.0);
    Ok(fs::rename(&new.0, &deck.0)?)
}

struct Builder<'a> {
    deck: &'a Deck,
    plan: Plan,
    rows: Vec<Row>,
    runs: u32,
    fields: Vec<String>,
}

impl<'a> Builder<'a> {
    fn new(deck: &'a Deck, mut play: Play) -> Self {
        let flags = Flags::pinned();
        for field in &mut play.ignore {
            let flag = format!("--{}", field.trim_start_matches('-'));
            *field = flags.find(&flag).map_or(&*flag, |flag| flag.name())[2..].to_owned();
        }
        let flag_names = flags.all().filter_map(|flag| flag.name().strip_prefix("--"));
        let fields = flag_names.chain(["prompt", "replies", "hooks"]).map(str::to_owned).collect();
        Builder { deck, plan: Plan { play, ..Plan::default() }, rows: Vec::new(), runs: 0, fields }
    }

    fn fill(mut self, tracks: Vec<Track>) -> Result<()> {
        let play = &self.plan.play;
        self.plan.era = play.as_version.as_ref().map(Era::of).transpose()?.unwrap_or_default();
        self.plan.version = play
            .as_version
            .as_ref()
            .or(play.claims_version.as_ref())
            .map(ToString::to_string)
            .unwrap_or_default();
        for track in tracks {
            self.add(track)?;
        }
        if let Some(field) = self.plan.play.ignore.iter().find(|field| !self.fields.contains(field))
        {
            bail!(
                "--ignore takes `prompt`, `replies`, `hooks` or a flag's name, not `{field}`{}",
                suggestion(field, &self.fields)
            );
        }
        if self.plan.version.is_empty() {
            self.plan.version = release::PINNED.to_string();
        }
        self.plan.has_odd_starts =
            self.rows.iter().any(|row| row.fails_at_start || row.resumes_outside);
        self.rows.sort_by_key(|row| (row.run, row.turn));
        fs::write(
            self.deck.file("index"),
            self.rows.into_iter().flat_map(Row::to_bytes).collect::<Vec<_>>(),
        )?;
        Ok(fs::write(self.deck.file("plan"), serde_json::to_vec(&self.plan)?)?)
    }

    fn add(&mut self, track: Track) -> Result<()> {
        let Opened { header, mut faults, reader } = track.cassette;
        faults.extend(track.faults.into_iter().chain(self.plan.play.faults.clone()));
        self.plan.has_faults |= !faults.is_empty();
        let mut version = header.cli;
        let mut open = BTreeMap::new();
        let mut finished = Vec::new();
        for entry in reader {
            match entry? {
                Entry::Frame { run, frame: Frame::Start(start), .. } => {
                    let name = format!("{} run {run}", track.name);
                    let label = Label {
                        name,
                        any_call: header.any_call,
                        faults: faults.clone(),
                        ..Label::default()
                    };
                    if !header.any_call && self.plan.play.as_version.is_none() {
                        self.learn_flags(&start);
                    }
                    self.runs += 1;
                    let tape = BufWriter::with_capacity(
                        1 << 16,
                        File::create(self.deck.file(format!("{}.tape", self.runs)))?,
                    );
                    open.insert(
                        run,
                        (
                            self.runs,
                            Compiler::new(
                                label,
                                &start,
                                &Flags::pinned().and(&self.plan.extra_flags),
                                tape,
                            ),
                        ),
                    );
                }
                Entry::Frame { run, ms, frame } => {
                    let ends = matches!(frame, Frame::Exit(_));
                    open.get_mut(&run).map(|(_, compiler)| compiler.push(ms, frame)).transpose()?;
                    if let Some((number, compiler)) = ends.then(|| open.remove(&run)).flatten() {
                        finished.push(
                            compiler.finish().map(|(label, _, totals)| (number, label, totals))?,
                        );
                    }
                }
                Entry::Cli(named) => version = Some(named),
                Entry::Command(_) | Entry::Fault(_) => {}
            }
        }
        for (number, compiler) in open.into_values() {
            finished.push(compiler.finish().map(|(label, _, totals)| (number, label, totals))?);
        }
        ensure!(!finished.is_empty(), "{}: the cassette holds no run", track.name);

        let carries = version.as_deref().and_then(carries_totals_over_resume) == Some(true);
        // The last totals of each session. The empty id stands for the latest, which `--continue` takes.
        let mut sessions = HashMap::new();
        for (number, mut label, totals) in finished {
            if let Some(resumed) = &label.resumes {
                label.resumes_outside = !sessions.contains_key(resumed);
                label.turns[0].totals_before =
                    sessions.get(resumed).cloned().flatten().filter(|_| carries);
            }
            if !label.fails_at_start && label.aside.is_none() {
                sessions.extend(
                    [label.session_id.clone().unwrap_or_default(), String::new()]
                        .map(|id| (id, totals.clone())),
                );
            }
            self.file(number, label, track.optional)?;
        }
        if self.plan.version.is_empty() {
            self.plan.version = version.unwrap_or_default();
        }
        Ok(())
    }

    /// Another release may know flags that the table lacks. If it did not, its run says so itself.
    fn learn_flags(&mut self, start: &Start) {
        while let Err(UsageError::UnknownFlag { word, .. }) =
            invocation::parse(&Flags::pinned().and(&self.plan.extra_flags), &start.argv)
        {
            let name = word.split('=').next().unwrap_or_default();
            let spec = format!("{name} [value]");
            let plain = name.len() > 2
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            if !plain || self.plan.extra_flags.contains(&spec) {
                return;
            }
            self.fields.push(name.trim_start_matches('-').into());
            self.plan.extra_flags.push(spec);
        }
    }

    /// Writes a run's label, and gives each of its turns a row.
    fn file(&mut self, run: u32, mut label: Label, optional: bool) -> Result<()> {
        let play = &self.plan.play;
        label.options.retain(|field, _| !play.ignores(field));
        let mut row = Row {
            options: label.aside.as_ref().map_or_else(|| hash(&label.options), hash),
            resumes: hash(&label.resumes),
            run,
            format: label.format,
            any_call: label.any_call,
            fails_at_start: label.fails_at_start,
            resumes_outside: label.resumes_outside && !label.any_call,
            redacted: label
                .options
                .values()
                .chain(label.aside.iter().flatten())
                .any(|value| value.contains(placeholder::PREFIX)),
            aside: label.aside.is_some(),
            ..Row::default()
        };
        for (number, turn) in (0..).zip(&mut label.turns) {
            if let Some(prompt) = &mut turn.prompt {
                if play.ignores("prompt") {
                    prompt.clear();
                }
                row.prompts = hash(&(row.prompts, &*prompt));
                row.redacted |= prompt.contains(placeholder::PREFIX);
            }
            let only_asks = turn.prompt.is_none() && !row.fails_at_start;
            self.rows.push(Row {
                turn: number,
                optional: optional || row.aside || only_asks,
                ..row
            });
        }
        Ok(fs::write(self.deck.file(format!("{run}.label")), serde_json::to_vec(&label)?)?)
    }
}
