//! Times the Rust libraries for `cargo xtask bench`, which is itself built without optimisation.
//!
//! It takes a captured stream, and prints the decoder's MB/s and three times in milliseconds.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use claude_cassette::decode::{Decoder, Outcome};
use claude_cassette::testing::Fake;
use claude_cassette::transport::{Config, Options, Transport};

claude_cassette::enable_fake!();

fn main() -> Result<()> {
    let stream = std::fs::read(std::env::args().nth(1).context("name a captured stream")?)?;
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

    // Verification fails, because nothing called the fake.
    let helper = median_ms(200, || Fake::playing(["hello"]).start().verify().is_err())?;
    println!(
        "{:?}",
        [
            stream.len() as f64 / 1000.0 / decoding,
            ask,
            further,
            helper
        ]
    );
    Ok(())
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
