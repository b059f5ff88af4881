//! Compiles a single run to a tape in memory.

use std::io::{self, Cursor};

use super::Compiler;
use crate::cassette::{Cassette, Frame, Opened, Start};
use crate::protocol::args::Flags;
use crate::replay::store::tape::{Tape, TapeWriter};
use crate::replay::store::{RunMeta, StrategyKind};

/// A built-in's first run, for what the fake does of its own accord.
pub fn builtin(name: &str) -> io::Result<(RunMeta, Tape)> {
    let cassette = Opened::builtin(name).and_then(Cassette::read);
    let run = cassette.map_err(io::Error::other)?.runs.swap_remove(0);
    let meta = RunMeta {
        name: name.into(),
        number: 1,
        strategy: StrategyKind::ForAnyCall,
        ..RunMeta::default()
    };
    finish(
        Compiler::new(meta, &run.start, &Flags::pinned()),
        run.frames,
    )
}

/// A run that faults or a new answer are to change.
pub fn for_editing(
    start: &Start,
    frames: impl IntoIterator<Item = (u64, Frame)>,
) -> io::Result<(RunMeta, Tape)> {
    let meta = RunMeta {
        number: 1,
        ..RunMeta::default()
    };
    let mut compiler = Compiler::new(meta, start, &Flags::pinned().and_elsewhere());
    compiler.allow_edits();
    finish(compiler, frames)
}

fn finish(
    mut compiler: Compiler,
    frames: impl IntoIterator<Item = (u64, Frame)>,
) -> io::Result<(RunMeta, Tape)> {
    let mut tape = TapeWriter {
        out: Vec::new(),
        position: 0,
    };
    for (ms, frame) in frames {
        compiler.push(ms, frame, &mut tape)?;
    }
    let meta = compiler.finish(&mut tape)?.meta;
    Ok((meta, Tape::new(Cursor::new(tape.out))))
}
