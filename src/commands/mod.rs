//! The command line. Related commands share a file.

mod advice;
mod conform;
mod decode;
mod drift;
mod fixture;
mod fuzz;
mod host;
mod import;
mod inspect;
mod matrix;
mod probe;
mod record;
mod replay;
mod report;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::util::exit_code;
use crate::util::text::printable;

/// Record, replay and conformance-test programs that spawn the Claude Code CLI.
#[derive(Parser)]
#[command(name = "claude-cassette", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's options are built, because building all of them slows every start.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Judge a host against the known failures of programs that spawn the CLI
    Conform(conform::Conform),
    /// Run a command with the fake as `claude`, then verify its calls
    Replay(replay::Replay),
    /// Leave a working DIR/claude for an IDE, a dev server or a test fixture, and print its path
    Shim(replay::Shim),
    /// Check the calls of a shim: none unmatched, no run unplayed, no option unused, and at least one
    Verify(replay::Verify),
    /// Run a command with a recorder as `claude`
    Record(record::Record),
    /// Make a redacted cassette, which serves any call, from the CLI's saved output
    Import(import::Import),
    /// Turn the CLI's captured stdout into one verdict per turn
    Decode(decode::Decode),
    /// List the built-in cassettes, the faults and the features
    List(inspect::List),
    /// Print a cassette as a dialogue, with the verdict of each turn
    Show(inspect::Show),
    /// Check that cassettes are valid and whole, and hold no secret
    Check(inspect::Check),
    /// Compare two cassettes: their calls, and their events, fields, types, verdicts and exits
    Diff(inspect::Diff),
    /// Search for streams that break a host, shrink each to its cause, and save it as a cassette
    Fuzz(fuzz::Fuzz),
    /// Join JSON reports: the shards of one host, or several hosts side by side
    Report(report::Merge),
    /// Say which releases have what a host needs, from measured data
    Matrix(matrix::Matrix),
    /// Measure the flags and behaviour of one CLI, offline
    Probe(probe::Probe),
    /// Show what a release changes in your cassettes. It runs offline, and costs no tokens
    Drift(drift::Drift),
    /// Download releases into the cache, for use without a network, and print their paths
    Fetch(record::Fetch),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// The reference transport as a host of `conform`: one JSON request on stdin
    #[command(hide = true)]
    Adapter,
    /// The engine of the pytest and Node helpers
    #[command(hide = true, subcommand)]
    Fixture(fixture::FixtureCommand),
}

/// Runs the command that this process was called with.
pub fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) => {
            let Some(advice) = advice::on_usage(&error, &args) else {
                error.exit()
            };
            let _ = error.print();
            tell(&advice);
            return exit_code::BAD_INPUT.into();
        }
    };
    let mut out = BufWriter::with_capacity(1 << 16, QuietWhenClosed(io::stdout()));
    let code = run(command, &mut out);
    let flushed = out.flush();
    let error = match (code, flushed) {
        (Ok(code), Ok(())) => return code.into(),
        (Ok(_), Err(error)) => error.into(),
        (Err(error), _) => error,
    };
    tell(&format!("{error:#}"));
    if let Some(advice) = advice::on_host(&args) {
        tell(&advice);
    }
    exit_code::BAD_INPUT.into()
}

fn run(command: Command, out: &mut dyn Write) -> Result<u8> {
    match command {
        Command::Conform(command) => command.run(out),
        Command::Fixture(command) => command.run(out),
        Command::Fuzz(command) => command.run(out),
        Command::Report(command) => command.run(out),
        Command::Adapter => {
            crate::conform::serve_reference(&mut io::stdin(), out).map(|()| exit_code::FINE)
        }
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Arguments::command(), "claude-cassette", out);
            Ok(exit_code::FINE)
        }
        Command::Replay(command) => command.run(),
        Command::Shim(command) => command.run(out),
        Command::Verify(command) => command.run(out),
        Command::Record(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Decode(command) => command.run(out),
        Command::List(command) => command.run(out),
        Command::Show(command) => command.run(out),
        Command::Check(command) => command.run(out),
        Command::Diff(command) => command.run(out),
        Command::Matrix(command) => command.run(out),
        Command::Drift(command) => command.run(out),
        Command::Probe(command) => command.run(out),
        Command::Fetch(command) => command.run(out),
    }
}

/// Prints a message on stderr, where it cannot be taken for the host's output.
pub(crate) fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "claude-cassette: {}", printable(message));
}

/// Ignores a broken pipe, so that a reader such as `head` does not change the exit code.
struct QuietWhenClosed<W>(W);

fn unless_closed<T>(result: io::Result<T>, instead: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(instead),
        other => other,
    }
}

impl<W: Write> Write for QuietWhenClosed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}
