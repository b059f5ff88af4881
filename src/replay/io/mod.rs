//! The fake `claude`: a front, a tape and a fault layer.
//!
//! The front computes what the real CLI computes from the live call. The tape is a recorded run,
//! of which each step waits for its cause. The faults bend what is printed.

mod abort;
mod answer;
mod cause;
mod control;
mod era;
mod front;
mod inbox;
mod init;
mod live_mcp;
mod matching;
mod mcp;
mod mcp_client;
mod mismatch;
mod output;
mod player;
mod printer;
mod reply;
mod session;
mod signals;
mod substitutions;
mod turns;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{env, io};

use crate::protocol::args::{Args, Request};
use crate::protocol::{SILENT_STDIN_WARNING, args, totals};
use crate::redact::Live;
use crate::replay::journal::{Journal, JournalEvent};
use crate::replay::store::{Manifest, StateDir};
use crate::sys::Exit;
use crate::util::uuid::new_uuid;

/// One spawn.
struct Fake<'a> {
    deck: StateDir,
    plan: &'a Manifest,
    call: Args,
    cwd: PathBuf,
    env: BTreeMap<String, String>,
    /// What the placeholders of a cassette stand for in this call.
    live: Rc<Live>,
    journal: Journal,
    inbox: inbox::Inbox,
    printer: printer::Printer,
    host: control::Host,
    session: session::Session,
    progress: turns::Progress,
    live_mcp: Option<live_mcp::Servers>,
}

/// Why the fake stops what it is doing.
enum Stop {
    /// The process ends this way.
    Exit(Exit),
    /// The host interrupted a turn whose tape has no interrupt.
    Interrupted,
    /// The host, the cassette or the machine does not let it go on.
    Fail(anyhow::Error),
}

type Flow<T = ()> = Result<T, Stop>;

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Stop::Fail(anyhow::Error::new(error).context("the fake cannot use its state folder"))
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Stop::Fail(error)
    }
}

/// Answers one call of the shim in `dir`, and returns how the process must end.
pub(crate) fn run(dir: &Path, plan: &Manifest, args: &[OsString]) -> anyhow::Result<Exit> {
    if let Some(time) = env::var(output::LINGER_VARIABLE)
        .ok()
        .and_then(|seconds| seconds.parse().ok())
    {
        let deck = StateDir::in_folder(dir);
        let _alive = Journal::attend_as_child(&deck);
        deck.die_with_owner();
        std::thread::sleep(Duration::from_millis(time));
        return Ok(Exit::Code(0));
    }
    let argv: Vec<String> = args
        .iter()
        .map(|arg| arg.to_string_lossy().into())
        .collect();
    let (deck, env, cwd) = (
        StateDir::in_folder(dir),
        crate::protocol::environment::current(),
        env::current_dir()?,
    );
    let journal = Journal::begin(&deck, &argv, &env, &cwd, plan.play.trace)?;
    signals::install(&journal)?;
    if plan.has_faults || plan.play.speed.is_some() {
        deck.die_with_owner();
    }
    let mut fake = Fake {
        deck,
        plan,
        call: Args::default(),
        live: Rc::new(Live::new(&cwd, &env, substitutions::homes(dir, plan, &env))),
        cwd,
        env,
        journal,
        inbox: inbox::Inbox::default(),
        printer: printer::Printer::default(),
        host: control::Host::default(),
        session: session::Session::default(),
        progress: turns::Progress::default(),
        live_mcp: None,
    };
    let ended = match fake.answer(&argv).map_or_else(|stop| stop, Stop::Exit) {
        Stop::Exit(exit) => Ok(fake.end(exit)),
        Stop::Interrupted => Ok(fake.end(Exit::Code(0))),
        Stop::Fail(error) => {
            // Noted first: the host may kill the process as soon as it has read the output.
            let why = fake
                .journal
                .without_secrets(&format!("{error:#}"))
                .into_owned();
            fake.journal.note(JournalEvent::Failure(why.clone()));
            fake.printer.flush();
            Err(anyhow::Error::msg(why))
        }
    };
    fake.journal.note(JournalEvent::Exit(ended.as_ref().map_or(
        Exit::Code(crate::util::exit_code::UNMATCHED.into()),
        Clone::clone,
    )));
    ended
}

impl Fake<'_> {
    fn answer(&mut self, argv: &[String]) -> Flow<Exit> {
        let flags = self.plan.era.flags().and(&self.plan.extra_flags);
        let request = args::parse(&flags, argv);
        if let Some(message) = args::settings_refusal(argv, &self.cwd) {
            // A recording may hold this very refusal.
            if let Ok(Request::Turns(call)) = request {
                self.printer.format = call.format();
                self.call = call;
                self.play_start_failure(None, false)?;
            }
            return self.refuse(&message);
        }
        match request {
            Ok(Request::Version) => self.say(&format!("{} (Claude Code)\n", self.plan.version), 0),
            Ok(Request::Help) => self.say(&front::help(&flags), 0),
            Ok(Request::Command(words)) => self.command(argv, &words),
            Ok(Request::Turns(call)) => {
                self.printer.format = call.format();
                call.warning()
                    .iter()
                    .for_each(|warning| self.print_stderr(warning.as_bytes()));
                self.call = call;
                self.run_turns()
            }
            Err(error) => {
                self.play_aside(argv)?;
                self.refuse(&error.to_string())
            }
        }
    }

    fn say(&mut self, text: &str, code: u8) -> Flow<Exit> {
        self.printer.stdout(text.as_bytes());
        Ok(Exit::Code(code.into()))
    }

    /// Ends as the real CLI does with a call that it will not run.
    fn refuse<T>(&mut self, message: &str) -> Flow<T> {
        self.note_refusal(message);
        self.print_stderr(format!("{message}\n").as_bytes());
        Err(Stop::Exit(Exit::Code(1)))
    }

    fn note_refusal(&mut self, message: &str) {
        let message = self.journal.without_secrets(message).into_owned();
        self.journal.note(JournalEvent::Refusal(message));
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.env
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }
}

/// The time as the CLI writes it.
fn timestamp() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
