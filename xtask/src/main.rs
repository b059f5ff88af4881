//! The project's own tasks: `cargo xtask --help`.

mod flags;
mod live;
mod matrix;
mod record;
mod sandbox;
mod scenario;
mod workspace;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's own tasks")]
enum Task {
    Record(record::Record),
    Matrix(matrix::Matrix),
    /// Measure the pinned release's flags into releases/flags.tsv
    Flags,
    /// Write docs/cassette.schema.json
    Schema,
    #[command(hide = true)]
    Host(scenario::Host),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Record(task) => task.run(),
        Task::Matrix(task) => task.run(),
        Task::Flags => flags::write(),
        Task::Schema => Ok(std::fs::write(
            workspace::path("docs/cassette.schema.json"),
            claude_cassette::cassette::json_schema(),
        )?),
        Task::Host(task) => task.run(),
    }
}
