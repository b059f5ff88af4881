//! Reads a child's output without waiting for descendants that hold the pipe open.

use std::io::{self, PipeReader, Read};

use super::{Pipe, platform, wait_readable};

/// Reads a pipe to its end or, once the child has exited, to the end of what was in it by then.
pub struct UntilExit<'a, P> {
    pipe: &'a mut P,
    exited: &'a PipeReader,
    /// The bytes still to be read. It is `None` while the child runs.
    remaining: Option<usize>,
}

impl<'a, P: Pipe + Read> UntilExit<'a, P> {
    /// The caller closes the other end of `exited` when the child has exited.
    pub fn new(pipe: &'a mut P, exited: &'a PipeReader) -> Self {
        UntilExit {
            pipe,
            exited,
            remaining: None,
        }
    }
}

impl<P: Pipe + Read> Read for UntilExit<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.remaining.is_none() {
            let [_, has_exited] = wait_readable([&*self.pipe, self.exited], None)?;
            if has_exited {
                self.remaining = Some(platform::pipes::unread_bytes(&*self.pipe)?);
            }
        }
        if self.remaining == Some(0) {
            return Ok(0);
        }
        let length = self.pipe.read(buffer)?;
        if let Some(remaining) = &mut self.remaining {
            *remaining = remaining.saturating_sub(length);
        }
        Ok(length)
    }
}
