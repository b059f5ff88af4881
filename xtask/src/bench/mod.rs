//! `cargo xtask bench`: each path beside its peer, in one run.

mod commands;
mod decode;
mod effects;
pub mod inputs;
mod large;
mod libraries;
mod recorder;
pub mod scripts;
mod secrets;
mod table;
mod timing;
mod turn;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use claude_cassette::__internal::probe::USUAL_ARGUMENTS as TURN;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::__internal::versions::PINNED;

use crate::workspace::{cargo, output, run};
use crate::{clients, package, sandbox, workspace};

type Section = (&'static str, fn(&Bench) -> Result<()>);

const SECTIONS: [Section; 9] = [
    ("turn", turn::run),
    ("scripts", scripts::run),
    ("decode", decode::run),
    ("large", large::run),
    ("recorder", recorder::run),
    ("effects", effects::run),
    ("secrets", secrets::run),
    ("libraries", libraries::run),
    ("commands", commands::run),
];

/// Time every path beside its peer, and print a Markdown table
#[derive(clap::Args)]
pub struct Options {
    /// Only this section: turn, scripts, decode, large, recorder, effects, secrets, libraries or commands
    section: Option<String>,
}

struct Bench {
    dir: tempfile::TempDir,
    program: PathBuf,
}

impl Options {
    pub fn run(self) -> Result<()> {
        let is_wanted = |(name, _): &&Section| self.section.as_ref().is_none_or(|own| own == name);
        ensure!(
            SECTIONS.iter().any(|section| is_wanted(&section)),
            "`--help` lists the sections"
        );
        sandbox::enter(|| {
            run(cargo().args(["build", "--quiet", "--release", "--bin", "claude-cassette"]))?;
            download::fetch(&PINNED)?;
            // This section has no peer, and building the peers takes minutes.
            if self.section.as_deref() == Some("effects") {
                return Ok(());
            }
            run(cargo().args([
                "build",
                "--quiet",
                "--release",
                "-p",
                "xtask",
                "--example",
                "time-libraries",
            ]))?;
            run(cargo()
                .args(["install", "--quiet", "claudeless@0.4.0", "--root"])
                .arg(workspace::target("clients/claudeless")?))?;
            clients::build_rust(&["--release", "--examples"])?;
            package::compile().map(drop)
        })?;
        let bench = Bench {
            dir: claude_cassette::__internal::sys::private_temp_dir()?,
            program: workspace::target("release/claude-cassette")?,
        };
        table::print_head();
        SECTIONS
            .iter()
            .filter(is_wanted)
            .try_for_each(|(_, section)| section(&bench))
    }
}

impl Bench {
    fn command(&self, program: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(args)
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    fn tool(&self, args: &[&str]) -> Command {
        self.command(&self.program, args)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn shim(&self, name: &str, args: &[&str]) -> Result<PathBuf> {
        Ok(output(self.tool(&["shim", name]).args(args))?.trim().into())
    }

    /// `command` with this file as its stdin.
    fn reading(&self, name: &str, mut command: Command) -> Command {
        command.stdin(File::open(self.path(name)).expect("the benchmark wrote it"));
        command
    }

    fn real_turn(&self, cli: &OfflineCli) -> Command {
        self.real_call(cli, &TURN)
    }

    fn real_call(&self, cli: &OfflineCli, args: &[&str]) -> Command {
        let args: Vec<_> = args.iter().map(Into::into).collect();
        let mut command = self.command(
            download::cached_folder(&PINNED)
                .unwrap_or_default()
                .join("claude"),
            &[],
        );
        cli.offline
            .prepare(&mut command, &args, [])
            .expect("the turn brings no settings");
        command
    }
}
