//! A generated stream as a list of parts. Any list is valid, so a part can be left out at will.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

use super::part::{Kind, Part, PartError, Role};

const MOST_PARTS: usize = 20;

/// The name of the stream that has no part: one answer, and nothing else.
const PLAIN: &str = "plain";

/// The parts of one stream, in order. It is written with commas between them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Specimen(pub Vec<Part>);

impl Specimen {
    /// Draws a stream from these kinds.
    pub fn generate(random: &mut Rng, kinds: &[Kind]) -> Self {
        let mut weighted = Vec::new();
        for kind in kinds {
            weighted.extend(std::iter::repeat_n(*kind, kind.about().weight as usize));
        }
        // A host that gets few kinds would otherwise see all of them in every stream.
        let most_parts = MOST_PARTS.min(1 + weighted.len() / 16);
        let mut parts = Vec::new();
        for _ in 0..random.usize(1..=most_parts) {
            if let Some(kind) = random.choice(&weighted) {
                parts.push(Part {
                    kind: *kind,
                    variant: random.u8(..),
                });
            }
        }
        Specimen(parts)
    }

    pub(super) fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = Part> {
        let parts = self.0.iter().copied();
        parts.filter(move |part| part.kind.role() == role)
    }

    pub(super) fn has(&self, kind: Kind) -> bool {
        self.0.iter().any(|part| part.kind == kind)
    }

    /// The streams with fewer parts, those that lack most first.
    pub(super) fn shorter(&self) -> Vec<Specimen> {
        let mut shorter = Vec::new();
        let mut length = self.0.len();
        while length > 0 {
            for start in (0..self.0.len()).step_by(length) {
                let mut parts = self.0.clone();
                parts.drain(start..(start + length).min(self.0.len()));
                shorter.push(Specimen(parts));
            }
            length /= 2;
        }
        shorter
    }

    /// The streams in which one part is plainer, of those that use only these kinds.
    pub(super) fn plainer(&self, kinds: &[Kind]) -> Vec<Specimen> {
        let mut plainer = Vec::new();
        for (position, part) in self.0.iter().enumerate() {
            let mut replacements = part.kind.plainer().to_vec();
            replacements.retain(|kind| kinds.contains(kind));
            if part.variant != 0 {
                replacements.push(part.kind);
            }
            for kind in replacements {
                let mut parts = self.0.clone();
                parts[position] = Part { kind, variant: 0 };
                plainer.push(Specimen(parts));
            }
        }
        plainer
    }
}

impl fmt::Display for Specimen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str(PLAIN);
        }
        let parts: Vec<_> = self.0.iter().map(Part::to_string).collect();
        f.write_str(&parts.join(","))
    }
}

impl FromStr for Specimen {
    type Err = PartError;

    fn from_str(text: &str) -> Result<Self, PartError> {
        if text == PLAIN {
            return Ok(Specimen::default());
        }
        let parts = text.split(',').map(str::parse);
        Ok(Specimen(parts.collect::<Result<_, _>>()?))
    }
}

/// The kinds of a stream's parts, without their order and variants. It names the cause of a failure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cause(Vec<Kind>);

impl Cause {
    /// What the id of every cause starts with.
    pub const PREFIX: &str = "fuzz/";

    /// The cause for which a shrunk stream stands.
    pub fn of(specimen: &Specimen) -> Self {
        Self::new(specimen.0.iter().map(|part| part.kind).collect())
    }

    pub(super) fn new(mut kinds: Vec<Kind>) -> Self {
        kinds.sort();
        Cause(kinds)
    }

    /// Whether the stream has each of these kinds, as often as they stand here.
    pub(super) fn is_in(&self, specimen: &Specimen) -> bool {
        let all = Cause::of(specimen);
        self.0
            .iter()
            .all(|kind| all.count(*kind) >= self.count(*kind))
    }

    /// Takes parts out of the stream until this cause is no longer in it, or none is left.
    pub(super) fn remove_from(&self, specimen: &mut Specimen, random: &mut Rng) {
        while self.is_in(specimen)
            && let Some(kind) = random.choice(&self.0)
            && let Some(position) = specimen.0.iter().position(|part| part.kind == *kind)
        {
            specimen.0.remove(position);
        }
    }

    fn count(&self, kind: Kind) -> usize {
        self.0.iter().filter(|own| **own == kind).count()
    }
}

/// Such as `fuzz/subagent+bash-error`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return write!(f, "{}{PLAIN}", Self::PREFIX);
        }
        let names: Vec<_> = self.0.iter().map(|kind| kind.name()).collect();
        write!(f, "{}{}", Self::PREFIX, names.join("+"))
    }
}

impl FromStr for Cause {
    type Err = PartError;

    fn from_str(id: &str) -> Result<Self, PartError> {
        let names = id.strip_prefix(Self::PREFIX).unwrap_or(id);
        Ok(Cause::of(&names.replace('+', ",").parse()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streams_of(seed: u64) -> Vec<Specimen> {
        let mut random = Rng::with_seed(seed);
        let generated = std::iter::repeat_with(|| Specimen::generate(&mut random, Kind::ALL));
        generated.take(500).collect()
    }

    #[test]
    fn neighbouring_seeds_share_no_stream() {
        let first = streams_of(1);
        assert_eq!(first, streams_of(1));
        for specimen in streams_of(2) {
            // There are too few streams of one part for them all to differ.
            assert!(specimen.0.len() == 1 || !first.contains(&specimen));
        }
    }

    #[test]
    fn a_stream_and_its_cause_are_read_back() {
        for specimen in streams_of(3).into_iter().chain([Specimen::default()]) {
            assert_eq!(specimen.to_string().parse::<Specimen>().unwrap(), specimen);
            let cause = Cause::of(&specimen);
            assert_eq!(cause.to_string().parse::<Cause>().unwrap(), cause);
        }
    }

    #[test]
    fn a_cause_counts_repeated_parts_in_any_order() {
        let cause: Cause = "fuzz/compaction+bash+compaction".parse().unwrap();
        assert!(!cause.is_in(&"compaction,bash".parse().unwrap()));
        let mut specimen = "compaction,text,compaction:3,bash".parse().unwrap();
        assert!(cause.is_in(&specimen));
        cause.remove_from(&mut specimen, &mut Rng::with_seed(1));
        assert_eq!(specimen.0.len(), 3);
        assert!(!cause.is_in(&specimen));
    }
}
