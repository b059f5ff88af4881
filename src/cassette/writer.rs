//! Writes a cassette line by line.

use std::io::{self, Write};

use serde::Serialize;

use super::line::Line;
use super::{Entry, Header};

/// Give it a buffered output. The reader leaves out a line that a killed writer did not finish.
pub struct Writer<W>(W);

impl<W: Write> Writer<W> {
    /// Writes the header. Its version is raised only if it must be, so that older releases can
    /// read all that they could play.
    pub fn new(out: W, header: &Header) -> io::Result<Self> {
        let mut header = header.clone();
        if header.part_of_version_2().is_some() {
            header.claude_cassette = header.claude_cassette.max(2);
        }
        let mut writer = Writer(out);
        writer.line(&header)?;
        Ok(writer)
    }

    /// Writes one line.
    pub fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.line(&Line::from(entry))
    }

    /// Passes on what the output holds back.
    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.0, value)?;
        self.0.write_all(b"\n")
    }
}
