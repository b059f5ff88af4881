//! The `claude-cassette` command.

fn main() -> std::process::ExitCode {
    claude_cassette::__internal::entry::take_over_if_called_as_claude();
    claude_cassette::__internal::commands::main()
}

/// Only glibc lets a program read its arguments this early.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[ctor::ctor(unsafe)]
fn start_early() {
    claude_cassette::__internal::entry::take_over_before_main();
}
