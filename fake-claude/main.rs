//! The fake by itself, for a host that takes the path of its CLI.

fn main() {
    claude_cassette::__internal::entry::fake_claude()
}
