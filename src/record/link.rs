//! The messages from a tap to the collector: a kind, a time, a length, and that many bytes.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::cassette::{Exit, Stream};

const STREAMS: [Stream; 3] = [Stream::Stdin, Stream::Stdout, Stream::Stderr];
const NOTE: u8 = STREAMS.len() as u8;

pub(super) enum Message {
    /// Bytes as they were read, not yet split into lines.
    Chunk(Stream, Vec<u8>),
    Note(Note),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Call { argv: Vec<String>, env: BTreeMap<String, String>, cwd: String },
    Eof,
    Signal(String),
    Exit(Exit),
}

/// The tap's end. A failure to send ends the recording, never the run.
pub(super) struct Sender {
    socket: Mutex<Option<UnixStream>>,
    started: Instant,
}

impl Sender {
    pub fn connect(socket: &Path) -> Self {
        Sender { socket: Mutex::new(UnixStream::connect(socket).ok()), started: Instant::now() }
    }

    pub fn chunk(&self, stream: Stream, bytes: &[u8]) {
        self.send(stream as u8, bytes);
    }

    pub fn note(&self, note: &Note) {
        self.send(NOTE, &serde_json::to_vec(note).unwrap_or_default());
    }

    fn send(&self, kind: u8, bytes: &[u8]) {
        let mut socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        let ms = self.started.elapsed().as_millis() as u64;
        let message =
            [&[kind][..], &ms.to_le_bytes(), &(bytes.len() as u32).to_le_bytes(), bytes].concat();
        socket.take_if(|socket| socket.write_all(&message).is_err());
    }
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
        None => Message::Note(serde_json::from_slice(&bytes)?),
    };
    Ok((u64::from_le_bytes(ms), message))
}
