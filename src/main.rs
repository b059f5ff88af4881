//! The `claude-cassette` command.

fn main() -> std::process::ExitCode {
    claude_cassette::__internal::entry::take_over_if_called_as_claude();
    claude_cassette::__internal::commands::main()
}
