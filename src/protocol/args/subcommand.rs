//! The pinned release's subcommands, as `cargo xtask flags` measured them: their help and their grammar.

use super::parse::{UsageError, flags_and_operands, similar_names};
use super::{Args, Flag, Flags};

/// Each row has a subcommand, and then its usage or a row of [`Flags`].
const TABLE: &str = include_str!("../../../releases/subcommands.tsv");

/// How the row with the usage goes on.
const USAGE: &str = "Usage: ";

const HELP: &str = "help";

/// A subcommand, by its words: `mcp`, or `mcp add`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Subcommand(String);

/// What the words of a call come to.
#[derive(Debug, PartialEq, Eq)]
pub enum Found<'w> {
    /// This help was asked for.
    Help(String),
    /// The CLI says this on stderr, and exits with 1.
    Refused(String),
    /// A subcommand that does something, and the words after it.
    Call(Subcommand, &'w [String]),
}

impl Subcommand {
    /// Follows `words` through the groups of subcommands. The first one is a command of the CLI.
    pub fn find(mut words: &[String]) -> Found<'_> {
        let mut found = Subcommand(String::new());
        while let Some((word, rest)) = words.split_first()
            && let Some(child) = found.child(word)
        {
            found = child;
            words = rest;
        }
        if asks_for_help(words) {
            return Found::Help(found.help());
        }
        if !found.is_group() {
            return Found::Call(found, words);
        }
        match words {
            [] => Found::Refused(found.help().trim_end().into()),
            [word, rest @ ..] if word == HELP => found.help_on(rest.first()),
            [word, ..] => Found::Refused(found.unknown(word)),
        }
    }

    /// Its words, in their first spelling.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Reads the words after it, and returns the flags and the operands.
    pub fn parse(&self, words: &[String]) -> Result<(Args, Vec<String>), UsageError> {
        let options = self.flags().all().filter(|flag| flag.spec.starts_with('-'));
        let (args, operands) = flags_and_operands(&options.collect(), words)?;
        let parts = self.usage().split(' ');
        let mut required = parts.filter_map(|part| part.strip_prefix('<')?.strip_suffix('>'));
        match required.nth(operands.len()) {
            Some(name) => Err(UsageError::MissingOperand(name.into())),
            None => Ok((args, operands)),
        }
    }

    fn rows(&self) -> impl Iterator<Item = &'static str> {
        let own = |row: &'static str| row.strip_prefix(&self.0)?.strip_prefix('\t');
        TABLE.lines().filter_map(own)
    }

    fn usage(&self) -> &'static str {
        let usage = self.rows().find_map(|row| row.strip_prefix(USAGE));
        usage.unwrap_or_default()
    }

    fn flags(&self) -> Flags<'static> {
        if self.0.is_empty() {
            return Flags::pinned();
        }
        let rows = self.rows().filter(|row| !row.starts_with(USAGE));
        rows.map(Flag::new).collect()
    }

    fn commands(&self) -> impl Iterator<Item = Flag<'static>> {
        self.flags()
            .all()
            .filter(|flag| !flag.spec.starts_with('-'))
    }

    /// Whether it does nothing by itself. Only such a one has the command `help`.
    fn is_group(&self) -> bool {
        self.commands().any(|command| command.name() == HELP)
    }

    fn child(&self, word: &str) -> Option<Subcommand> {
        let mut commands = self.commands().filter(|command| command.name() != HELP);
        let command = commands.find(|command| command.names().any(|name| name == word))?;
        let words = format!("{} {}", self.0, command.names().next()?);
        Some(Subcommand(words.trim_start().into()))
    }

    fn help(&self) -> String {
        self.flags().help(self.usage())
    }

    /// What `help [command]` says.
    fn help_on(&self, command: Option<&String>) -> Found<'static> {
        match command.map(|word| self.child(word)) {
            None => Found::Help(self.help()),
            Some(Some(child)) => Found::Help(child.help()),
            Some(None) => Found::Refused(self.help().trim_end().into()),
        }
    }

    fn unknown(&self, word: &str) -> String {
        if word.starts_with('-') {
            return format!("error: unknown option '{word}'");
        }
        let names = self.commands().filter_map(|command| command.names().next());
        let suggestion = similar_names(word, names, "");
        format!("error: unknown command '{word}'{suggestion}")
    }
}

fn asks_for_help(words: &[String]) -> bool {
    let mut own = words.iter().take_while(|word| *word != "--");
    own.any(|word| word == "-h" || word == "--help")
}
