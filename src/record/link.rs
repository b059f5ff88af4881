//! The messages from a tap to the collector: a kind, a time, a length, and that many bytes.
//!
//! The collector sends back single bytes: a request to stop the CLI, or a receipt for a message.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::sync::{Mutex, mpsc};
use std::time::{Instant, SystemTime};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::cassette::Stream;
use crate::sys::{Address, Connection, Exit};
use crate::util::parallel::locked;

pub(super) const STREAMS: [Stream; 3] = [Stream::Stdin, Stream::Stdout, Stream::Stderr];
const NOTE: u8 = STREAMS.len() as u8;

const STOP: u8 = 0;
const RECEIPT: u8 = 1;

pub(super) enum Message {
    /// Bytes as they were read, not yet split into lines.
    Chunk(Stream, Vec<u8>),
    TapEvent(TapEvent),
}

/// How the CLI is started. It is a tap's first message.
#[derive(Serialize, Deserialize)]
pub(super) struct CallStart {
    pub argv: Vec<String>,
    /// The CLI's variables.
    pub env: BTreeMap<String, String>,
    pub cwd: String,
    pub started: SystemTime,
    /// The process of the tap.
    pub pid: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) enum TapEvent {
    Call(CallStart),
    /// The process of the CLI.
    Started(u32),
    /// What a test's `calls` show besides. Only a watched run sends it.
    Spawn {
        pid: u32,
        host_env: BTreeMap<String, String>,
    },
    Eof,
    Signal(String),
    Exit(Exit),
}

/// Which messages the collector sends a receipt for. The tap goes on only when it has that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Only the exit, so that the collector sees the folder before the host changes it.
    Free,
    /// All. A test that has seen an output then finds it in `calls`, and the effects of a turn are
    /// found before the host has its result.
    InStep,
}

impl Pace {
    pub fn of(is_watched: bool, saves_effects: bool) -> Self {
        if is_watched || saves_effects {
            Pace::InStep
        } else {
            Pace::Free
        }
    }
}

/// The tap's end. A failure to send ends the recording, never the run.
pub(super) struct Sender {
    connection: Mutex<io::Result<Connection>>,
    started: Instant,
    receipts: Mutex<Option<mpsc::Receiver<()>>>,
    pace: Pace,
}

impl Sender {
    pub fn connect(collector: &Address, pace: Pace) -> Self {
        Sender {
            connection: Mutex::new(Connection::open(collector)),
            started: Instant::now(),
            receipts: Mutex::default(),
            pace,
        }
    }

    pub fn chunk(&self, stream: Stream, bytes: &[u8]) {
        let _ = self.send(stream as u8, bytes, self.pace);
    }

    pub fn note(&self, note: &TapEvent) {
        let _ = self.send_note(note, self.pace);
    }

    /// Sends the last message, and fails if the collector has missed it or an earlier one. Input that
    /// the host still sends finds the connection closed, and is no loss: the CLI has gone.
    pub fn finish(&self, exit: Exit) -> Result<()> {
        self.send_note(&TapEvent::Exit(exit), Pace::InStep)
    }

    /// Takes the collector's receipts, and calls `stop` on another thread if it asks for that.
    pub fn listen(&self, stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let connection = locked(&self.connection);
        let Ok(connection) = &*connection else {
            return Ok(());
        };
        let connection = connection.try_clone()?;
        let (received, receipts) = mpsc::channel();
        *locked(&self.receipts) = Some(receipts);
        std::thread::spawn(move || {
            let mut byte = [0];
            while (&connection).read_exact(&mut byte).is_ok() {
                if byte == [STOP] {
                    return stop();
                }
                let _ = received.send(());
            }
        });
        Ok(())
    }

    fn send_note(&self, note: &TapEvent, pace: Pace) -> Result<()> {
        self.send(NOTE, &serde_json::to_vec(note)?, pace)
    }

    /// After one failure, every message fails.
    fn send(&self, kind: u8, bytes: &[u8], pace: Pace) -> Result<()> {
        let mut connection = locked(&self.connection);
        let ms = self.started.elapsed().as_millis() as u64;
        let message = [
            &[kind][..],
            &ms.to_le_bytes(),
            &(bytes.len() as u32).to_le_bytes(),
            bytes,
        ]
        .concat();
        if let Ok(mut open) = connection.as_ref()
            && let Err(error) = open.write_all(&message)
        {
            *connection = Err(error);
        }
        if let Err(error) = &*connection {
            bail!("cannot reach the recorder: {error}");
        }
        let receipts = locked(&self.receipts);
        if pace == Pace::InStep
            && let Some(receipts) = &*receipts
        {
            // This fails, and waits no longer, once the collector has closed the connection.
            let _ = receipts.recv();
        }
        Ok(())
    }
}

/// Asks the tap at the other end to stop its CLI. A tap that has gone needs no stopping.
pub(super) fn request_stop(mut tap: &Connection) {
    let _ = tap.write_all(&[STOP]);
}

/// Lets the tap go on.
pub(super) fn send_receipt(mut tap: &Connection) {
    let _ = tap.write_all(&[RECEIPT]);
}

/// The next message and its time.
pub(super) fn receive(input: &mut impl Read) -> io::Result<(u64, Message)> {
    let (mut kind, mut ms, mut length) = ([0], [0; 8], [0; 4]);
    for field in [&mut kind[..], &mut ms, &mut length] {
        input.read_exact(field)?;
    }
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    input.read_exact(&mut bytes)?;
    let message = match STREAMS.get(usize::from(kind[0])) {
        Some(stream) => Message::Chunk(*stream, bytes),
        None => Message::TapEvent(serde_json::from_slice(&bytes)?),
    };
    Ok((u64::from_le_bytes(ms), message))
}
