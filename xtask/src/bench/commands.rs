//! The other commands, on usual input.

use anyhow::Result;

use super::table::list;
use super::timing::{interleaved, time};
use super::{Bench, TURN};

pub(super) fn run(bench: &Bench) -> Result<()> {
    let times = interleaved(
        50,
        [
            &mut || bench.tool(&["list"]),
            &mut || bench.tool(&["show", "tools/subagent"]),
            &mut || bench.tool(&["check", "tools/subagent"]),
            &mut || bench.tool(&["matrix"]),
        ],
    )?;
    list(
        "`list`, `show`, `check`, `matrix`",
        &times,
        "ms",
        "at most 20 ms",
    );
    let turn = bench
        .command(bench.shim("usual", &["hello"])?, &TURN)
        .output()?
        .stdout;
    std::fs::write(bench.path("usual-turn"), turn)?;
    let times = interleaved(
        50,
        [
            &mut || bench.tool(&[&["replay", "hello", "--", "claude"], &TURN[..]].concat()),
            &mut || bench.tool(&["shim", "another", "hello"]),
            &mut || bench.tool(&["verify", "usual"]),
            &mut || bench.tool(&["decode", "usual-turn"]),
            &mut || bench.tool(&["diff", "hello", "hello"]),
        ],
    )?;
    list(
        "`replay`, `shim`, `verify`, `decode`, `diff` of one turn",
        &times,
        "ms",
        "",
    );
    let seconds = |args| time(&mut bench.tool(args)).map(|ms| [ms / 1000.0]);
    list(
        "`conform`, reference transport",
        &seconds(&["conform"])?,
        "s",
        "at most 15 s",
    );
    list(
        "`fuzz --cases 200`, reference transport",
        &seconds(&["fuzz", "--cases", "200", "--seed", "1"])?,
        "s",
        "",
    );
    Ok(())
}
