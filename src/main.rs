//! The `claude-cassette` command.

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: claude_cassette::__internal::sys::Allocator =
    claude_cassette::__internal::sys::Allocator;

fn main() -> std::process::ExitCode {
    claude_cassette::__internal::entry::take_over_if_called_as_claude();
    claude_cassette::__internal::commands::main()
}

/// Only glibc lets a program read its arguments this early.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[ctor::ctor(unsafe)]
fn start_early() {
    claude_cassette::__internal::entry::take_over_if_started_in_shim();
}

/// The progress bars call `pow`. Without this one, each start of the fake would load libm for it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
