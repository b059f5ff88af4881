//! Token counts, in the CLI's two spellings and in the verdict's.

use serde::{Deserialize, Deserializer, Serialize};

use super::Json;
use super::wire::{Field, Present};

/// What a turn spent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    /// Input that did not touch the cache.
    pub input: u64,
    /// Input written to the cache.
    pub cache_write: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// The part of `output` that was thinking.
    pub reasoning: u64,
    /// `input + cache_write + cache_read + output`.
    pub total: u64,
}

/// The counters of [`Tokens`], in its order and without the total.
pub(super) type Counts = [u64; 5];

/// Each counter's name and value on the wire, in the order of [`Counts`].
pub(super) type Counters<'a> = [(&'static str, Field<'a>); 5];

impl Tokens {
    pub(super) fn counts(self) -> Counts {
        [self.input, self.cache_write, self.cache_read, self.output, self.reasoning]
    }

    pub(super) fn from_counts(counts: Counts) -> Self {
        let [input, cache_write, cache_read, output, reasoning] = counts;
        let total = counts[..4].iter().fold(0, |sum: u64, n| sum.saturating_add(*n));
        Tokens { input, cache_write, cache_read, output, reasoning, total }
    }
}

/// The `usage` of a message or result. Read a count with [`Json::count`].
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
#[non_exhaustive]
pub struct Usage<'a> {
    /// Input that did not touch the cache.
    #[serde(deserialize_with = "present")]
    pub input_tokens: Field<'a>,
    /// Input written to the cache. The API may send `null` for none.
    pub cache_creation_input_tokens: Field<'a>,
    /// Input read from the cache. The API may send `null` for none.
    pub cache_read_input_tokens: Field<'a>,
    /// Output, thinking included.
    #[serde(deserialize_with = "present")]
    pub output_tokens: Field<'a>,
    /// Holds `thinking_tokens`.
    pub output_tokens_details: Field<'a>,
}

impl<'a> Usage<'a> {
    pub(super) fn counters(&self) -> Counters<'a> {
        let thinking =
            self.output_tokens_details.and_then(|details| details.get("thinking_tokens"));
        [
            ("input_tokens", self.input_tokens),
            ("cache_creation_input_tokens", self.cache_creation_input_tokens),
            ("cache_read_input_tokens", self.cache_read_input_tokens),
            ("output_tokens", self.output_tokens),
            ("output_tokens_details.thinking_tokens", thinking),
        ]
    }
}

/// One model's entry in a result's `modelUsage`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
#[non_exhaustive]
pub struct ModelUsage<'a> {
    /// Input that did not touch the cache.
    #[serde(deserialize_with = "present")]
    pub input_tokens: Field<'a>,
    /// Input written to the cache.
    #[serde(deserialize_with = "present")]
    pub cache_creation_input_tokens: Field<'a>,
    /// Input read from the cache.
    #[serde(deserialize_with = "present")]
    pub cache_read_input_tokens: Field<'a>,
    /// Output, thinking included.
    #[serde(deserialize_with = "present")]
    pub output_tokens: Field<'a>,
    /// Thinking.
    #[serde(deserialize_with = "present")]
    pub thinking_tokens: Field<'a>,
    /// This model's part of the cost.
    #[serde(rename = "costUSD")]
    pub cost_usd: Field<'a>,
}

impl<'a> ModelUsage<'a> {
    pub(super) fn counters(&self) -> Counters<'a> {
        [
            ("inputTokens", self.input_tokens),
            ("cacheCreationInputTokens", self.cache_creation_input_tokens),
            ("cacheReadInputTokens", self.cache_read_input_tokens),
            ("outputTokens", self.output_tokens),
            ("thinkingTokens", self.thinking_tokens),
        ]
    }
}

/// Keeps a `null`, which is how JavaScript writes a count that became NaN.
fn present<'de: 'a, 'a, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Json<'a>>, D::Error> {
    Present::deserialize(deserializer).map(|present| present.0)
}
