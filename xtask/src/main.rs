//! The project's own tasks: `cargo xtask --help`.

mod bench;
mod clients;
mod cross;
mod flags;
mod fuzz_parsers;
mod hosts;
mod install;
mod interop;
mod link_order;
mod lint;
mod live;
mod matrix;
mod package;
mod platform;
mod record;
mod sandbox;
mod scenario;
mod scoreboard;
mod sound;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's own tasks")]
enum Task {
    Record(record::Record),
    Interop(interop::Interop),
    Matrix(matrix::Matrix),
    Bench(bench::Options),
    /// Run the suite on the public clients, and write docs/scoreboard.md
    Scoreboard,
    Soak(sound::soak::Soak),
    Mutants(sound::mutants::Mutants),
    /// Lint and type-check the Python, the TypeScript and the Rust outside the workspace
    Lint,
    FuzzParsers(fuzz_parsers::FuzzParsers),
    Package(package::Package),
    Cross(cross::Cross),
    /// Measure the pinned release's flags and subcommands into releases/
    Flags,
    /// Write link-order.txt, which takes valgrind
    LinkOrder,
    /// Write docs/cassette.schema.json
    Schema,
    #[command(hide = true)]
    Host(scenario::Host),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Record(task) => task.run(),
        Task::Interop(task) => task.run(),
        Task::Matrix(task) => task.run(),
        Task::Scoreboard => scoreboard::write(),
        Task::Soak(task) => task.run(),
        Task::Mutants(task) => task.run(),
        Task::Bench(task) => task.run(),
        Task::LinkOrder => link_order::write(),
        Task::Lint => lint::run_all(),
        Task::FuzzParsers(task) => task.run(),
        Task::Package(task) => task.run(),
        Task::Cross(task) => task.run(),
        Task::Flags => flags::write(),
        Task::Schema => Ok(std::fs::write(
            workspace::path("docs/cassette.schema.json"),
            claude_cassette::__internal::cassette::json_schema(),
        )?),
        Task::Host(task) => task.run(),
    }
}
