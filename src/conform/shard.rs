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
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(part, count)| {
            Some((
                part.trim().parse::<usize>().ok()?,
                count.trim().parse().ok()?,
            ))
        });
        let valid = numbers.filter(|(part, count)| (1..=*count).contains(part));
        valid
            .map(|(part, count)| Shard {
                index: part - 1,
                count,
            })
            .ok_or("it must be I/N, with I from 1 to N")
    }
}
