//! A two-way channel between processes of this user, as a Unix socket.

use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::pipes::wait_readable;
use crate::sys::private_temp_dir_in;

/// A socket's whole path holds only about 100 bytes.
const MAX_FOLDER_BYTES: usize = 90;

/// What another process needs to reach a [`Listener`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address(PathBuf);

/// Accepts connections.
pub struct Listener {
    socket: UnixListener,
    address: Address,
    _short_folder: Option<TempDir>,
}

impl Listener {
    /// Listens for those who can enter the private folder `dir`.
    pub fn bind(dir: &Path) -> io::Result<Self> {
        let mut short_folder = None;
        if dir.as_os_str().len() > MAX_FOLDER_BYTES {
            short_folder = Some(private_temp_dir_in(Path::new("/tmp"))?);
        }
        let folder = short_folder.as_ref().map_or(dir, TempDir::path);
        let path = folder.join("socket");
        Ok(Listener {
            socket: UnixListener::bind(&path)?,
            address: Address(path),
            _short_folder: short_folder,
        })
    }

    /// Where to connect.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Waits for a connection. Returns `None` once `stopped` is readable and nobody is waiting.
    pub fn accept_until(&self, stopped: &PipeReader) -> io::Result<Option<Connection>> {
        let [is_waiting, _] = wait_readable([&self.socket, stopped], None)?;
        if !is_waiting {
            return Ok(None);
        }
        let (socket, _) = self.socket.accept()?;
        Ok(Some(Connection(socket)))
    }
}

/// One end of a channel. A shared reference reads and writes, so two threads can use it at once.
pub struct Connection(UnixStream);

impl Connection {
    /// Connects to a [`Listener`].
    pub fn open(address: &Address) -> io::Result<Self> {
        UnixStream::connect(&address.0).map(Connection)
    }

    /// Another handle for the same end.
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Connection)
    }

    /// Ends the input after what has arrived, also for a thread that is waiting for more.
    pub fn stop_reading(&self) {
        let _ = self.0.shutdown(Shutdown::Read);
    }
}

impl Read for &Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
