//! The flags and commands of the pinned release, as `cargo xtask flags` measured them.

const PINNED: &str = include_str!("../../../releases/flags.tsv");
const ELSEWHERE: &str = include_str!("../../../releases/other-flags.tsv");

/// A flag, or a command such as `auth`.
#[derive(Debug, Clone, Copy)]
pub struct Flag<'a> {
    /// As `--help` and the CLI's errors write it: `-r, --resume [value]`.
    pub spec: &'a str,
    /// Whether `--help` lists it.
    pub shown: bool,
    /// What the CLI says of a value that it refuses, or nothing if it takes any.
    pub rule: &'a str,
    /// Allowed values that the rule does not list.
    pub unlisted_values: &'a str,
}

/// How many values a flag takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arity {
    /// A switch.
    None,
    /// The next word, whatever it is.
    One,
    /// The next word, unless that is a flag.
    Optional,
    /// The next word, and all that follow up to a flag.
    List,
}

impl<'a> Flag<'a> {
    /// Reads a row of the table, of which only the spec is needed.
    pub fn new(row: &'a str) -> Self {
        let mut columns = row.split('\t');
        let mut next = || columns.next().unwrap_or_default();
        Flag {
            spec: next(),
            shown: next() == "shown",
            rule: next(),
            unlisted_values: next(),
        }
    }

    /// Its spellings.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.spec
            .split([',', ' ', '|'])
            .filter(|word| !word.is_empty())
            .take_while(|word| !word.starts_with(['<', '[']))
    }

    /// The spelling that [`Args`](super::Args) knows it by.
    pub fn name(self) -> &'a str {
        self.names().last().unwrap_or_default()
    }

    /// How many values it takes.
    pub fn arity(self) -> Arity {
        match self.spec.as_bytes() {
            [.., b'.', b'.', b'.', b'>'] => Arity::List,
            [.., b'>'] => Arity::One,
            [.., b']'] => Arity::Optional,
            _ => Arity::None,
        }
    }

    /// The values that its rule lists, if it lists any.
    pub fn choices(self) -> Option<impl Iterator<Item = &'a str>> {
        let (_, list) = ["Allowed choices are ", "one of: "]
            .iter()
            .find_map(|lead| self.rule.split_once(lead))?;
        Some(list.trim_end_matches('.').split(", "))
    }

    /// Whether its rule lets `value` pass. A rule lists choices, or asks for a number.
    pub fn allows(self, value: &str) -> bool {
        let number = value
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite());
        match self.choices() {
            Some(listed) => listed
                .chain(self.unlisted_values.split_terminator(", "))
                .any(|choice| choice == value),
            None if self.rule.contains("greater than 0") || self.rule.contains("positive") => {
                number.is_some_and(|number| number > 0.0)
            }
            None if self.rule.ends_with("must be a number") => number.is_some(),
            None => true,
        }
    }
}

/// The flags that a call may use.
#[derive(Debug, Clone)]
pub struct Flags<'a>(Vec<Flag<'a>>);

impl<'a> Flags<'a> {
    /// Reads a table. Lines that start with `#` are comments.
    pub fn parse(table: &'a str) -> Self {
        Flags(
            table
                .lines()
                .filter(|line| !line.starts_with('#'))
                .map(Flag::new)
                .collect(),
        )
    }

    /// Those of the pinned release.
    pub fn pinned() -> Self {
        Self::parse(PINNED)
    }

    /// These, and the flags that are worth probing for in other releases.
    pub fn and_elsewhere(mut self) -> Self {
        let others: Vec<_> = Self::parse(ELSEWHERE)
            .all()
            .filter(|flag| self.find(flag.name()).is_none())
            .collect();
        self.0.extend(others);
        self
    }

    /// These and further rows.
    pub fn and(mut self, rows: &'a [String]) -> Self {
        self.0.extend(rows.iter().map(|row| Flag::new(row)));
        self
    }

    /// The flag or command of this spelling.
    pub fn find(&self, name: &str) -> Option<Flag<'a>> {
        // One search, set up once, spares nearly every row from being split.
        let finder = memchr::memmem::Finder::new(name);
        let mentions = |flag: &Flag<'_>| finder.find(flag.spec.as_bytes()).is_some();
        let mut candidates = self.0.iter().copied().filter(mentions);
        candidates.find(|flag| flag.names().any(|own| own == name))
    }

    /// The help: the listed flags and commands, without the vendor's descriptions.
    pub fn help(&self, usage: &str) -> String {
        let shown = self.all().filter(|flag| flag.shown);
        let (options, commands): (Vec<_>, _) = shown.partition(|flag| flag.spec.starts_with('-'));
        let mut help = format!("Usage: {usage}\n");
        for (heading, flags) in [("Options", options), ("Commands", commands)] {
            if !flags.is_empty() {
                help += &format!("\n{heading}:\n");
            }
            for flag in flags {
                help += &format!("  {}\n", flag.spec);
            }
        }
        help
    }

    /// Every flag and command.
    pub fn all(&self) -> impl Iterator<Item = Flag<'a>> + use<'a> {
        self.0.clone().into_iter()
    }
}

impl<'a> FromIterator<Flag<'a>> for Flags<'a> {
    fn from_iter<I: IntoIterator<Item = Flag<'a>>>(flags: I) -> Self {
        Flags(Vec::from_iter(flags))
    }
}
