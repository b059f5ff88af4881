//! Names that stand for several facts. `default` is the default contract.

use std::collections::BTreeMap;

use serde::Deserialize;

/// The groups in `releases/probes.toml`.
#[derive(Deserialize)]
pub struct Groups {
    /// The members of each, which are facts or other groups.
    pub groups: BTreeMap<String, Vec<String>>,
}

impl Groups {
    /// The groups that are compiled into the program.
    pub fn embedded() -> Result<Self, toml::de::Error> {
        // A transport reads this at its start, and the tables after the groups are far longer.
        let file = include_str!("../../releases/probes.toml");
        let end = file.find("\n[shown]").unwrap_or(file.len());
        toml::from_str(&file[..end])
    }

    /// `names` with each group replaced by its facts.
    pub fn expand(&self, names: &[String]) -> Vec<String> {
        let mut facts = Vec::new();
        for name in names {
            match self.groups.get(name) {
                Some(members) => facts.extend(self.expand(members)),
                None => facts.push(name.clone()),
            }
        }
        facts
    }
}
