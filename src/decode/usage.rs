//! Token counts, in the CLI's two spellings and in the verdict's.

use serde::{Deserialize, Serialize};

use super::field::Field;

/// What a turn spent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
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

/// How many of [`Counts`] add up to the total. The last, `reasoning`, is a part of `output`.
pub(super) const BILLED_COUNTERS: usize = 4;

/// Each counter's name and value on the wire, in the order of [`Counts`].
pub(super) type Counters<'a> = [(&'static str, Field<'a>); 5];

/// The input of all three kinds.
pub(super) fn all_input(counts: Counts) -> u64 {
    counts[..3].iter().fold(0, |sum, n| sum.saturating_add(*n))
}

impl Tokens {
    pub(super) fn counts(self) -> Counts {
        [
            self.input,
            self.cache_write,
            self.cache_read,
            self.output,
            self.reasoning,
        ]
    }

    pub(super) fn from_counts(counts: Counts) -> Self {
        let [input, cache_write, cache_read, output, reasoning] = counts;
        let total = counts[..BILLED_COUNTERS]
            .iter()
            .fold(0, |sum: u64, n| sum.saturating_add(*n));
        Tokens {
            input,
            cache_write,
            cache_read,
            output,
            reasoning,
            total,
        }
    }
}

objects! {
    /// The `usage` of a message or result. Read a count with [`Json::count`](super::Json::count).
    #[derive(Debug)]
    #[non_exhaustive]
    pub struct Usage<'a> {
        /// Input that did not touch the cache.
        input_tokens: Field<'a> = present("input_tokens"),
        /// Input written to the cache. The API may send `null` for none.
        cache_creation_input_tokens: Field<'a> = field("cache_creation_input_tokens"),
        /// Input read from the cache. The API may send `null` for none.
        cache_read_input_tokens: Field<'a> = field("cache_read_input_tokens"),
        /// Output, thinking included.
        output_tokens: Field<'a> = present("output_tokens"),
        /// Holds `thinking_tokens`.
        output_tokens_details: Field<'a> = field("output_tokens_details"),
    }

    /// One model's entry in a result's `modelUsage`.
    #[derive(Debug)]
    #[non_exhaustive]
    pub struct ModelUsage<'a> {
        /// Input that did not touch the cache.
        input_tokens: Field<'a> = present("inputTokens"),
        /// Input written to the cache.
        cache_creation_input_tokens: Field<'a> = present("cacheCreationInputTokens"),
        /// Input read from the cache.
        cache_read_input_tokens: Field<'a> = present("cacheReadInputTokens"),
        /// Output, thinking included.
        output_tokens: Field<'a> = present("outputTokens"),
        /// Thinking.
        thinking_tokens: Field<'a> = present("thinkingTokens"),
        /// This model's part of the cost.
        cost_usd: Field<'a> = field("costUSD"),
    }
}

impl<'a> Usage<'a> {
    /// The input of all three kinds. A count that cannot be read is taken as 0.
    pub(super) fn all_input(&self) -> u64 {
        let kinds = [
            self.input_tokens,
            self.cache_creation_input_tokens,
            self.cache_read_input_tokens,
        ];
        kinds.into_iter().filter_map(|count| count?.count()).sum()
    }

    pub(super) fn counters(&self) -> Counters<'a> {
        let thinking = self
            .output_tokens_details
            .and_then(|details| details.get("thinking_tokens"));
        [
            ("input_tokens", self.input_tokens),
            (
                "cache_creation_input_tokens",
                self.cache_creation_input_tokens,
            ),
            ("cache_read_input_tokens", self.cache_read_input_tokens),
            ("output_tokens", self.output_tokens),
            ("output_tokens_details.thinking_tokens", thinking),
        ]
    }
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
