//! Counts what redaction took out, and keeps none of it.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A kind of value that redaction takes out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A line of a private key.
    PrivateKey,
    /// A token in the form that a known service gives it.
    Token,
    /// The password in a URL.
    UrlPassword,
    /// A value under a name such as `password`.
    NamedSecret,
    /// The value of an environment variable.
    Variable,
    /// The account's e-mail address, name, organisation or ids.
    Account,
    /// The working, home or temporary folder.
    Folder,
    /// The description of a command, agent, skill, plugin or model.
    Description,
}

impl Kind {
    /// The singular and the plural.
    fn nouns(self) -> [&'static str; 2] {
        match self {
            Kind::PrivateKey => ["line of a private key", "lines of private keys"],
            Kind::Token => ["token", "tokens"],
            Kind::UrlPassword => ["password in a URL", "passwords in URLs"],
            Kind::NamedSecret => ["value named like a secret", "values named like secrets"],
            Kind::Variable => [
                "environment variable's value",
                "environment variables' values",
            ],
            Kind::Account => ["detail of the account", "details of the account"],
            Kind::Folder => ["folder's path", "folders' paths"],
            Kind::Description => ["description", "descriptions"],
        }
    }
}

/// How many different values of each kind were taken out.
///
/// It displays as `2 tokens, 1 folder's path`, or as `nothing`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Removed {
    hashes: BTreeMap<Kind, HashSet<u64>>,
}

impl Removed {
    pub(super) fn add(&mut self, kind: Kind, value: &str) {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        self.hashes.entry(kind).or_default().insert(hasher.finish());
    }

    /// Adds those of another run. A value that both had counts once.
    pub fn merge(&mut self, other: Removed) {
        for (kind, hashes) in other.hashes {
            self.hashes.entry(kind).or_default().extend(hashes);
        }
    }

    /// Whether nothing was taken out.
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("nothing");
        }
        let mut parts = Vec::new();
        for (kind, hashes) in &self.hashes {
            let [one, many] = kind.nouns();
            parts.push(format!(
                "{} {}",
                hashes.len(),
                if hashes.len() == 1 { one } else { many }
            ));
        }
        f.write_str(&parts.join(", "))
    }
}
