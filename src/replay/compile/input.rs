//! The cassettes that are to be compiled.

use std::path::Path;

use crate::cassette::Opened;
use crate::fault::Fault;
use crate::protocol::script::{Script, is_script};
use crate::replay::store::ReplayOptions;
use crate::util::FileError;

type Result<T> = std::result::Result<T, FileError>;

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
    /// A script that answers in the place of the cassette, which then gives only its `init`.
    pub script: Option<Script>,
}

impl CassetteInput {
    /// The cassette or script at `name`, or else the built-in of that name.
    pub fn find(name: &str) -> Result<Self> {
        if !is_script(name) {
            return Ok(Self::of(name, Opened::find(name)?));
        }
        Self::of_script(Script::load(Path::new(name))?)
    }

    /// A script that has been read.
    pub fn of_script(script: Script) -> Result<Self> {
        script.check_for_fake()?;
        let plain = Self::of(&script.name, Opened::builtin("hello")?);
        Ok(CassetteInput {
            script: Some(script),
            ..plain
        })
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
            script: None,
        }
    }
}
