//! The platform layer: all that differs between operating systems, offered as operations.
//!
//! The files in this folder are portable. They build on `platform`, which is `unix/` or `windows/`.
//! Both export the names below.

#[cfg(all(feature = "cli", target_env = "musl"))]
mod allocator;
mod conventions;
mod exit;
mod folders;
mod group;
mod job;
#[cfg(all(feature = "cli", target_env = "musl", target_arch = "x86_64"))]
mod memcpy;
mod node;
mod piped;
mod programs;
mod signal_names;
mod system;
#[cfg(test)]
mod tests;
mod until_exit;

#[cfg(unix)]
mod unix;
#[cfg(unix)]
use unix as platform;

#[cfg(windows)]
mod windows;
#[cfg(windows)]
use windows as platform;

#[cfg(not(any(unix, windows)))]
compile_error!("only the decoder works on this platform: set `default-features = false`");

#[cfg(all(feature = "cli", target_env = "musl"))]
pub use allocator::Allocator;
pub use conventions::{
    HOME_VARIABLE, TEMP_VARIABLES, folders_for_path, home_variables, settings_in_registry,
    system_path, system_variables, user_cache, variable_name,
};
pub use dunce::canonicalize;
pub use exit::Exit;
pub use folders::{private_temp_dir, private_temp_dir_in};
pub use group::Group;
pub use job::{Job, JobOutput};
pub use node::Node;
pub use piped::Pipes;
pub use platform::account::account_home;
pub use platform::beneath::Beneath;
pub use platform::channel::{Address, Connection, Listener};
pub use platform::files::{
    CLI_FILE_NAME, FolderLock, append, append_privately, create_private_folder, install_program,
    is_locked, is_named, is_runnable, lock_file, lock_folder, raise_open_file_limit, read_at,
    replace_folder, symlink, write_at,
};
pub use platform::holders::{FileStamp, Writers, is_running};
pub use platform::launch::{LONG_ARGUMENT_BYTES, fits_command_line};
pub use platform::liveness::{Roster, kill};
pub use platform::pipes::{
    Blocking, Pipe, has_standard_streams, identity_of, wait_readable, wait_until_read,
    withhold_standard_streams,
};
pub use platform::process::{
    adopt_orphans, arguments, die_with_parent, exec, kill_adopted, parent_is_asleep,
};
pub use platform::signals::{
    Forwarder, Signal, exit_from_handler, on_signal, set_on_termination, survive_broken_pipes,
};
pub use platform::tree::ProcessTree;
pub use programs::{find_program, program_command, search_path, this_program};
pub use signal_names::is_signal_name;
pub use system::System;
pub use until_exit::UntilExit;
