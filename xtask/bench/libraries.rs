//! Times the Rust libraries for `cargo xtask bench`, which is itself built without optimisation.
//!
//! Given `helper`, it prints the milliseconds of four tests. Given a captured stream, it prints the
//! decoder's MB/s and the milliseconds of two turns.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use claude_cassette::decode::{Decoder, Outcome};
use claude_cassette::testing::{Fake, Tool};
use claude_cassette::transport::{Config, Options, Transport};
use serde_json::json;

claude_cassette::enable_fake!();

fn main() -> Result<()> {
    let figures = match std::env::args().nth(1).context("name what to time")? {
        word if word == "helper" => helper()?,
        path => decoder_and_transport(&std::fs::read(path)?)?,
    };
    println!("{figures:?}");
    Ok(())
}

fn helper() -> Result<Vec<f64>> {
    let script = |replies| {
        let read = || Tool::new("Read", json!({"file_path": "notes.txt"}));
        let reading = (2..replies).fold(Fake::replying(read()), |fake, _| fake.then(read()));
        reading.then("Done.")
    };
    let tests: [&dyn Fn() -> Fake; 4] = [
        &|| Fake::playing(["hello"]),
        &|| Fake::playing(["numbered.jsonl"]).masking("[0-9]+"),
        &|| script(2),
        &|| script(1000),
    ];
    let one_call = |fake: Fake| {
        let fake = fake.start();
        let mut call = fake.command(fake.path());
        call.args([
            "-p",
            "Prompt 7",
            "--output-format",
            "stream-json",
            "--verbose",
        ]);
        call.output().is_ok_and(|output| output.status.success()) && fake.verify().is_ok()
    };
    let time = |test: &dyn Fn() -> Fake| median_ms(21, || one_call(test()));
    tests.into_iter().map(time).collect()
}

fn decoder_and_transport(stream: &[u8]) -> Result<Vec<f64>> {
    let decoding = median_ms(11, || {
        let mut decoder = Decoder::new(Default::default());
        stream
            .chunks(64 << 10)
            .for_each(|chunk| decoder.push(chunk, |item| drop(black_box(item))));
        true
    })?;

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let fake = Fake::playing(["hello"]).repeating().start();
    let claude = Transport::new(Config {
        program: fake.path().into(),
        ..Config::default()
    });
    let ask = median_ms(200, || {
        runtime
            .block_on(claude.ask(Options::default(), "Hi."))
            .outcome
            == Outcome::Completed
    })?;
    let mut conversation = claude.conversation(Options::default());
    let further = median_ms(200, || {
        runtime.block_on(conversation.turn("Hi.")).outcome == Outcome::Completed
    })?;
    runtime.block_on(conversation.close());
    Ok(vec![stream.len() as f64 / 1000.0 / decoding, ask, further])
}

fn median_ms(rounds: usize, mut works: impl FnMut() -> bool) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..rounds {
        let started = Instant::now();
        ensure!(works(), "a timed call failed");
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[rounds / 2].as_secs_f64() * 1000.0)
}
