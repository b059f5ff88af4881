//! Follows a name and a value that are two fields: `name: DB_PASSWORD`, then `value: …`.

use super::Word;

/// How many words may stand between the name and `value`, such as grep's file name and line number.
const REACH: u8 = 12;

#[derive(Clone, Default)]
pub(super) enum Pair {
    #[default]
    None,
    /// The last word was `name`, `key` or Terraform's `variable`.
    Label,
    Name {
        name: String,
        words_since: u8,
    },
}

impl Pair {
    /// Takes the next word.
    pub fn follow(&mut self, word: Word<'_>) {
        let text = word.as_str();
        let is_label = matches!(text, "name" | "Name" | "key" | "Key" | "variable");
        match self {
            _ if is_label && !word.before().ends_with("</") => *self = Pair::Label,
            Pair::Label => {
                *self = Pair::Name {
                    name: text.into(),
                    words_since: 0,
                }
            }
            Pair::Name { words_since, .. } if *words_since < REACH => *words_since += 1,
            _ => *self = Pair::None,
        }
    }

    /// The name that `word` stands for, if it is `value` or `default`.
    pub fn name_of(&self, word: Word<'_>) -> Option<&str> {
        match self {
            Pair::Name { name, .. } if matches!(word.as_str(), "value" | "Value" | "default") => {
                Some(name)
            }
            _ => None,
        }
    }
}
