//! The fake by itself, for a host that takes the path of its CLI.

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: claude_cassette::__internal::sys::Allocator =
    claude_cassette::__internal::sys::Allocator;

fn main() {
    claude_cassette::__internal::entry::fake_claude()
}
