//! What macOS does in its own way. `linux.rs` has the same names.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io, mem, ptr};

use rustix::process::Pid;

use super::marked::Mark;
use super::{pipes, watchdog};

/// The mark of this process's trees, once it adopts orphans.
static MARK: OnceLock<Mark> = OnceLock::new();

/// There is no parent-death signal, so a watchdog sends it. Without one, the spawn fails.
pub(super) fn die_with_parent(command: &mut Command) {
    if let Err(error) = watchdog::kill_when_orphaned(command) {
        let code = error.raw_os_error().unwrap_or(libc::EAGAIN);
        // SAFETY: the closure neither allocates nor locks.
        unsafe { command.pre_exec(move || Err(io::Error::from_raw_os_error(code))) };
    }
}

/// Without `pipe2`, a pipe is made first and marked close-on-exec after that. A child that another
/// thread starts in between would hold it open, and its reader would wait for that child.
pub(super) fn withhold_other_pipes(command: &mut Command) -> &mut Command {
    pipes::close_on_exec_below(command, || descriptor_bound(std::process::id() as i32));
    command
}

/// Only launchd can adopt a process, so descendants are marked instead.
pub(super) fn adopt_orphans() {
    MARK.get_or_init(Mark::new);
}

/// Lets [`kill_adopted`] find the descendants of `command`.
pub(super) fn keep_track_of(command: &mut Command) {
    if let Some(mark) = MARK.get() {
        mark.put_on(command);
    }
}

pub(super) fn kill_adopted() {
    if let Some(mark) = MARK.get() {
        mark.kill_all();
    }
}

/// Never a link: macOS now and then kills a program that is started through a new hard link. On
/// APFS the copy is a clone, which takes no space.
pub(super) fn link_or_copy_program(program: &Path, path: &Path) -> io::Result<()> {
    fs::copy(program, path).map(drop)
}

/// All processes.
pub(super) fn process_ids() -> Vec<Pid> {
    // SAFETY: without a buffer, the call returns an upper bound of the count.
    let most = unsafe { libc::proc_listallpids(ptr::null_mut(), 0) };
    let mut ids: Vec<libc::pid_t> = vec![0; most.max(0) as usize];
    let size = size_of_val(&ids[..]) as c_int;
    // SAFETY: it writes at most `size` bytes.
    unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    ids.into_iter().filter_map(Pid::from_raw).collect()
}

pub(super) fn parent_of(pid: Pid) -> Option<Pid> {
    // Only the short form is given for a process of another user, such as `login`.
    let process: libc::proc_bsdshortinfo = info_of(pid, libc::PROC_PIDT_SHORTBSDINFO)?;
    Pid::from_raw(process.pbsi_ppid as i32)
}

pub(super) fn session_of(pid: Pid) -> Option<Pid> {
    // SAFETY: `getsid` takes no pointer.
    let session = unsafe { libc::getsid(pid.as_raw_pid()) };
    Pid::from_raw(session.max(0))
}

/// The arguments and variables that the process started with, each ended by NUL. The variables of
/// the system's own programs, such as `/bin/sh`, are hidden.
pub(super) fn environment_of(pid: Pid) -> Vec<u8> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.as_raw_pid()];
    // SAFETY: `sysconf` takes no pointer.
    let mut size = unsafe { libc::sysconf(libc::_SC_ARG_MAX) }.max(0) as usize;
    let mut bytes = vec![0u8; size];
    let buffer = bytes.as_mut_ptr().cast();
    // SAFETY: it writes at most `size` bytes, and then puts their count there.
    let outcome = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer,
            &raw mut size,
            ptr::null_mut(),
            0,
        )
    };
    bytes.truncate(if outcome == 0 { size } else { 0 });
    bytes
}

/// Whether every thread of the process is known to be asleep.
pub(super) fn is_asleep(pid: Pid) -> bool {
    let task: Option<libc::proc_taskinfo> = info_of(pid, libc::PROC_PIDTASKINFO);
    task.is_some_and(|task| task.pti_numrunning == 0)
}

/// The files that the process has open for writing.
pub(super) fn files_written_by(pid: Pid) -> Vec<PathBuf> {
    let pid = pid.as_raw_pid();
    let mut descriptors: Vec<libc::proc_fdinfo> = Vec::new();
    // SAFETY: the struct is plain data.
    descriptors.resize_with(descriptor_bound(pid) as usize, || unsafe { mem::zeroed() });
    let size = size_of_val(&descriptors[..]) as c_int;
    let buffer = descriptors.as_mut_ptr().cast();
    // SAFETY: it writes at most `size` bytes.
    unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, buffer, size) };
    descriptors
        .iter()
        .filter(|descriptor| descriptor.proc_fdtype == libc::PROX_FDTYPE_VNODE as u32)
        .filter_map(|descriptor| written_file(pid, descriptor.proc_fd))
        .collect()
}

/// A number above all descriptors of the process.
fn descriptor_bound(pid: libc::pid_t) -> c_int {
    // SAFETY: without a buffer, the call returns the size that the whole table would need.
    let size = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, ptr::null_mut(), 0) };
    size.max(0) / libc::PROC_PIDLISTFD_SIZE
}

/// `vnode_fdinfowithpath` of `sys/proc_info.h`, which the crate `libc` lacks.
#[repr(C)]
struct OpenFile {
    open_flags: u32,
    _status: u32,
    _offset: i64,
    _type: i32,
    _guard_flags: u32,
    _vnode: libc::vnode_info,
    path: [u8; libc::PATH_MAX as usize],
}

const _: () = assert!(size_of::<OpenFile>() == 1200);

fn written_file(pid: libc::pid_t, descriptor: c_int) -> Option<PathBuf> {
    const PROC_PIDFDVNODEPATHINFO: c_int = 2;
    const FWRITE: u32 = 2;
    // SAFETY: the struct is plain data, and the call writes at most `size` bytes.
    let file: OpenFile = unsafe {
        filled_by(|buffer, size| {
            libc::proc_pidfdinfo(pid, descriptor, PROC_PIDFDVNODEPATHINFO, buffer, size)
        })?
    };
    if file.open_flags & FWRITE == 0 {
        return None;
    }
    let path = CStr::from_bytes_until_nul(&file.path).ok()?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

/// How many bytes are in a pipe, asked at the end that writes, where FIONREAD is always 0.
pub(super) fn bytes_in_pipe(pipe: BorrowedFd<'_>) -> io::Result<usize> {
    Ok(rustix::fs::fstat(pipe)?.st_size as usize)
}

/// The same for a Unix socket.
///
/// SO_NWRITE is always 0, since a write goes straight to the reader's buffer. The kernel reports
/// the block size as the size of the send buffer plus what is in the reader's.
pub(super) fn bytes_in_socket(socket: BorrowedFd<'_>) -> io::Result<usize> {
    let block_size = rustix::fs::fstat(socket)?.st_blksize;
    let mut send_buffer: c_int = 0;
    let mut size = size_of::<c_int>() as libc::socklen_t;
    // SAFETY: SO_SNDBUF writes one `c_int`.
    let outcome = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_SNDBUF,
            (&raw mut send_buffer).cast(),
            &raw mut size,
        )
    };
    if outcome != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((block_size - send_buffer).max(0) as usize)
}

/// Whether the terminal sent this signal.
///
/// The kernel names the program that typed the key as its sender, such as Terminal, tmux or sshd.
/// Unlike a shell or a host beside this process, that program has no terminal of its own.
pub(super) fn is_from_terminal(info: &libc::siginfo_t) -> bool {
    const NO_TERMINAL: u32 = u32::MAX;
    let Some(sender) = Pid::from_raw(info.si_pid) else {
        return true;
    };
    let process = |pid| info_of::<libc::proc_bsdinfo>(pid, libc::PROC_PIDTBSDINFO);
    let has_key = matches!(info.si_signo, libc::SIGINT | libc::SIGQUIT);
    let own = process(rustix::process::getpid());
    let is_in_foreground = own.is_some_and(|own| own.e_tpgid == own.pbi_pgid);
    has_key && is_in_foreground && process(sender).is_some_and(|it| it.e_tdev == NO_TERMINAL)
}

/// `T` is the C struct that belongs to `flavor`.
fn info_of<T>(pid: Pid, flavor: c_int) -> Option<T> {
    // SAFETY: those structs are plain data, and the call writes at most `size` bytes.
    unsafe {
        filled_by(|buffer, size| libc::proc_pidinfo(pid.as_raw_pid(), flavor, 0, buffer, size))
    }
}

/// Gives `call` a buffer and its size. It returns how many bytes it has written.
///
/// # Safety
///
/// Any bytes must make a valid `T`.
unsafe fn filled_by<T>(call: impl FnOnce(*mut c_void, c_int) -> c_int) -> Option<T> {
    // SAFETY: the caller's promise.
    let mut value: T = unsafe { mem::zeroed() };
    let size = size_of::<T>() as c_int;
    (call((&raw mut value).cast(), size) == size).then_some(value)
}
