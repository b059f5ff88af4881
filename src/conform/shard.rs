//! One part of a job that is spread over several machines.

use std::str::FromStr;

/// `I/N`: the Ith of N parts, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    pub index: usize,
    /// At least 1.
    pub count: usize,
}

impl Default for Shard {
    /// The whole job.
    fn default() -> Self {
        Shard { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (part, count) = text.split_once('/').ok_or(ShardError)?;
        let part: usize = part.trim().parse().map_err(|_| ShardError)?;
        let count: usize = count.trim().parse().map_err(|_| ShardError)?;
        if part == 0 || part > count {
            return Err(ShardError);
        }
        Ok(Shard {
            index: part - 1,
            count,
        })
    }
}

/// Text that does not name a [`Shard`].
#[derive(Debug, thiserror::Error)]
#[error("it must be I/N, with I from 1 to N")]
pub struct ShardError;
