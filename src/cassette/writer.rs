//! Writes a cassette line by line.

use std::io::{self, Write};

use serde::Serialize;

use super::format::Line;
use super::{Entry, Header};

/// Each line goes out in one write, so a killed writer leaves whole lines.
pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(out: W, header: &Header) -> io::Result<Self> {
        let mut writer = Writer(out);
        writer.line(header)?;
        Ok(writer)
    }

    /// Writes one line.
    pub fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.line(&Line::from(entry))
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.0.write_all(&line)
    }
}
