//! `subscription: true` on the real CLI, whose project settings add headers to each request.

use std::fs;

use anyhow::{Result, ensure};
use claude_cassette::__internal::protocol::Auth;
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::decode::Outcome;
use claude_cassette::transport::{Config, Options, Transport};
use serde_json::json;

use super::{Check, NEWEST, check, launcher};

pub fn checks(_quick: bool) -> Result<Vec<Check>> {
    Ok(vec![
        check("a key in the headers gets no prompt", || {
            ask_with("X-Api-Key: made-up", Outcome::Auth)
        }),
        check("another header does", || {
            ask_with("X-Team: sheep", Outcome::Completed)
        }),
    ])
}

fn ask_with(headers: &str, expected: Outcome) -> Result<()> {
    let script = Script {
        login: Auth::Subscription,
        ..Script::saying("Hello.")
    };
    let launcher = launcher(NEWEST)?;
    let cli = OfflineCli::new(&launcher, &script)?;
    let settings = json!({"env": {"ANTHROPIC_CUSTOM_HEADERS": headers}});
    fs::create_dir(cli.cwd.join(".claude"))?;
    fs::write(cli.cwd.join(".claude/settings.json"), settings.to_string())?;
    let transport = Transport::new(Config {
        program: launcher[0].clone().into(),
        env: Vec::from_iter(cli.offline.environment(Default::default())),
        subscription: true,
        ..Config::default()
    });
    let options = Options {
        cwd: Some(cli.cwd.clone()),
        extra_args: vec!["--setting-sources=project".into()],
        ..Options::default()
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let verdict = runtime
        .enable_all()
        .build()?
        .block_on(transport.ask(options, "Hi"));
    let was_served = !cli.api.served().replies().is_empty();
    ensure!(
        verdict.outcome == expected && was_served == (expected == Outcome::Completed),
        "{verdict:?}"
    );
    Ok(())
}
