//! The cassettes that are to be compiled.

use anyhow::Result;

use crate::cassette::Opened;
use crate::fault::Fault;
use crate::replay::store::ReplayOptions;

/// One cassette to replay, with what applies to it alone.
pub struct CassetteInput {
    /// For messages.
    pub name: String,
    /// The cassette.
    pub cassette: Opened,
    /// Faults on top of the cassette's own.
    pub faults: Vec<Fault>,
    /// Whether verification passes without it.
    pub optional: bool,
}

impl CassetteInput {
    /// The file at `name`, or else the built-in of that name.
    pub fn find(name: &str) -> Result<Self> {
        Ok(Self::of(name, Opened::find(name)?))
    }

    /// The cassettes that a user named. With none, `hello` serves any number of calls.
    pub fn named(names: &[String], options: &mut ReplayOptions) -> Result<Vec<Self>> {
        if names.is_empty() {
            options.repeat = true;
            return Ok(vec![CassetteInput {
                optional: true,
                ..Self::builtin("hello")?
            }]);
        }
        names.iter().map(|name| Self::find(name)).collect()
    }

    /// The built-in of that name.
    pub fn builtin(name: &str) -> Result<Self> {
        Ok(Self::of(name, Opened::builtin(name)?))
    }

    fn of(name: &str, cassette: Opened) -> Self {
        CassetteInput {
            name: name.into(),
            cassette,
            faults: Vec::new(),
            optional: false,
        }
    }
}
