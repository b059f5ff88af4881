//! The console's events, under the names of the signals that they stand for.
//!
//! Ctrl-C is SIGINT, Ctrl-Break is SIGTERM, and the closing of the console is SIGHUP. No process
//! dies of a signal here: it exits with the code that a shell on Linux would report.

use std::process::{Child, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, PoisonError, RwLock, mpsc};
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

use super::api::check;
use crate::sys::Exit;

/// The signals of Linux that end a process, in the order of their numbers from 1.
const NAMES: [&str; 15] = [
    "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL",
    "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM", "SIGTERM",
];

const FROM_CONSOLE: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// When the console closes, the process is killed as soon as its handler returns, or after this long.
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

type Action = Box<dyn Fn() + Send + Sync>;

static ACTIONS: RwLock<Vec<(Signal, Action)>> = RwLock::new(Vec::new());

/// A signal, by its number on Linux.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(u8);

impl Signal {
    /// The console has gone.
    pub const HUP: Signal = Signal(1);
    /// Ctrl-C.
    pub const INT: Signal = Signal(2);
    /// A request to end.
    pub const TERM: Signal = Signal(15);
    /// Ends a process at once.
    pub const KILL: Signal = Signal(9);

    /// The signal with this [name](Self::name), if it is a common one.
    pub fn from_name(name: &str) -> Option<Self> {
        let position = NAMES.iter().position(|known| *known == name)?;
        Some(Signal(position as u8 + 1))
    }

    /// Such as `SIGTERM`.
    pub fn name(self) -> String {
        NAMES[usize::from(self.0) - 1].to_owned()
    }

    /// What a shell reports for a process that this signal killed.
    pub(in crate::sys) fn shell_code(self) -> u8 {
        128 + self.0
    }
}

/// How a process ended. The code has no sign, as Python and Node show it.
pub(in crate::sys) fn exit_of(status: ExitStatus) -> Exit {
    Exit::Code(status.code().unwrap_or_default().cast_unsigned().into())
}

/// Ends this process with all 32 bits of the code.
pub(in crate::sys) fn end_as(exit: &Exit) -> ! {
    match exit {
        Exit::Code(code) if *code as i32 != 0 => std::process::exit(*code as i32),
        _ => std::process::exit(exit.shell_code().into()),
    }
}

/// Runs `action` whenever `signal` arrives, on a thread that the system starts.
pub fn on_signal(signal: Signal, action: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    let mut actions = ACTIONS.write().unwrap_or_else(PoisonError::into_inner);
    if actions.is_empty() {
        // SAFETY: the handler is a plain function, which lives as long as the process.
        check(unsafe { SetConsoleCtrlHandler(Some(handle_event), 1) })?;
    }
    actions.push((signal, Box::new(action)));
    Ok(())
}

/// Returns whether the event was handled. If it was not, the system ends the process.
extern "system" fn handle_event(event: u32) -> BOOL {
    let arrived = match event {
        CTRL_C_EVENT => Signal::INT,
        CTRL_BREAK_EVENT => Signal::TERM,
        CTRL_CLOSE_EVENT => Signal::HUP,
        _ => return 0,
    };
    let is_handled = run_actions(arrived);
    if is_handled && arrived == Signal::HUP {
        thread::sleep(TIME_TO_CLOSE);
    }
    is_handled.into()
}

/// Returns whether there were any.
fn run_actions(arrived: Signal) -> bool {
    let mut has_run = false;
    for (signal, action) in &*ACTIONS.read().unwrap_or_else(PoisonError::into_inner) {
        if *signal == arrived {
            action();
            has_run = true;
        }
    }
    has_run
}

/// Ends this process from inside [`on_signal`].
pub fn exit_from_handler(code: u8) -> ! {
    std::process::exit(code.into())
}

/// Makes a write to a closed pipe an error, which on Windows it always is.
pub fn survive_broken_pipes() -> io::Result<()> {
    Ok(())
}

/// Makes the console's events set `flag` instead of ending this process.
pub fn set_on_termination(flag: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in FROM_CONSOLE {
        let flag = Arc::clone(flag);
        on_signal(signal, move || flag.store(true, SeqCst))?;
    }
    Ok(())
}

/// Leaves the console's events to a child, which gets them from the console itself.
pub struct Forwarder {
    /// `None` tells that the child has ended.
    sender: mpsc::Sender<Option<Signal>>,
    arrived: mpsc::Receiver<Option<Signal>>,
}

impl Forwarder {
    /// Call this before the spawn, so that no event falls in between.
    pub fn listen() -> io::Result<Self> {
        let (sender, arrived) = mpsc::channel();
        for signal in FROM_CONSOLE {
            let sender = sender.clone();
            on_signal(signal, move || {
                let _ = sender.send(Some(signal));
            })?;
        }
        Ok(Forwarder { sender, arrived })
    }

    /// Waits for the child, and tells `seen` of each event.
    pub fn wait(self, child: &mut Child, seen: impl FnMut(Signal) + Send) -> io::Result<Exit> {
        let Forwarder { sender, arrived } = self;
        thread::scope(|scope| {
            scope.spawn(move || arrived.iter().map_while(|signal| signal).for_each(seen));
            let status = child.wait();
            let _ = sender.send(None);
            status.map(Exit::from)
        })
    }
}
