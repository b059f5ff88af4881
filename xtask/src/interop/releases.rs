//! The recorder, the decoder, the transport and the probes against real releases.

use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use claude_cassette::__internal::protocol::Auth;
use claude_cassette::__internal::protocol::environment::{
    API_KEYS, BASE_URL, MADE_UP_TOKEN, OAUTH_TOKEN,
};
use claude_cassette::__internal::protocol::script::Script;
use claude_cassette::__internal::real::download;
use claude_cassette::__internal::real::mock_api::MockApi;
use claude_cassette::__internal::real::offline::MADE_UP_KEY;
use claude_cassette::__internal::real::offline_cli::OfflineCli;
use claude_cassette::__internal::versions::{Table, UNKNOWN};
use claude_cassette::__internal::{inspect, probe};
use claude_cassette::decode::{Json, Outcome};
use serde_json::json;

use super::{
    Check, NEWEST, RACES_AFTER_A_FAILED_RESUME, cassette_tool, check, expect, fetch_all, launcher,
    scratch, some,
};
use crate::scenario::Scenario;
use crate::{record, workspace};

const SPREAD: [&str; 6] = [NEWEST, "2.1.100", "2.0.0", "2.0.64", "2.1.163", "2.1.239"];
/// Built-ins whose scripts every release can run, and the outcome that each script calls for.
const SCRIPTS: [(&str, Outcome); 15] = [
    ("tools/bash", Outcome::Completed),
    ("api/overloaded", Outcome::Overloaded),
    ("limit/reached", Outcome::UsageLimit),
    ("usage/cache-write", Outcome::Completed),
    ("text/thinking", Outcome::Completed),
    ("limit/warning", Outcome::Completed),
    ("limit/throttled", Outcome::RateLimited),
    ("api/rate-limited", Outcome::RateLimited),
    ("api/server-error", Outcome::ServerError),
    ("api/connection-lost", Outcome::ServerError),
    ("api/no-credit", Outcome::Billing),
    ("api/prompt-too-long", Outcome::PromptTooLong),
    ("api/refusal", Outcome::Refused),
    ("auth/bad-key", Outcome::Auth),
    ("auth/signed-out", Outcome::Auth),
];

pub fn prepare(quick: bool) -> Result<()> {
    fetch_all(some(&SPREAD, quick, 2))?;
    for (_, scenario) in scenarios(quick)? {
        download::fetch(&scenario.release)?;
    }
    Ok(())
}

/// The built-ins to record again.
fn scenarios(quick: bool) -> Result<Vec<(String, Scenario)>> {
    if quick {
        return Scenario::select(&["hello".into(), "sdk/permission-allow".into()]);
    }
    Scenario::select(&[])
}

pub fn checks(quick: bool) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for &version in some(&[NEWEST, "2.1.163", "2.1.239"], quick, 1) {
        checks.push(check(
            format!("probing {version} gives the committed data"),
            move || probe_agrees(version),
        ));
    }
    for &version in some(&SPREAD, quick, 2) {
        checks.push(check(
            format!("the decoder agrees with the script on {version}"),
            move || {
                some(&SCRIPTS, quick, 3)
                    .iter()
                    .try_for_each(|script| decoder_agrees(version, *script))
            },
        ));
        checks.push(check(
            format!("a recording of {version} replays the same"),
            move || replays_the_same(version),
        ));
    }
    for (name, scenario) in scenarios(quick)? {
        let title = format!("{name} records with the same structure");
        checks.push(check(title, move || records_the_same(&name, &scenario)));
    }
    checks.push(check(
        "matrix keeps data that it cannot read",
        unreadable_data,
    ));
    checks.push(check("record --live, with a made-up token", live_recording));
    checks.push(check("the transport on a real release", transport));
    Ok(checks)
}

fn records_the_same(name: &str, scenario: &Scenario) -> Result<()> {
    let differences = inspect::diff(&inspect::load(name)?, &record::offline(name, scenario)?);
    // Under the desktop entry point the CLI reloads its commands at its start. It reports that only
    // when the prompt arrives before the reload ends, and a host cannot choose which comes first.
    let reloaded_first =
        name == "session/summary" && differences == ["run 1", "- stdout system/commands_changed"];
    ensure!(
        differences.is_empty() || reloaded_first,
        "{}",
        differences.join("\n")
    );
    Ok(())
}

fn probe_agrees(version: &str) -> Result<()> {
    let table = Table::embedded(|_| true);
    let release = version.parse()?;
    let mut facts = probe::measure(&launcher(version)?, &[], |_| ())?;
    ensure!(facts.len() > 100, "only these were measured: {facts:?}");
    facts.retain(|fact, value| {
        table.cell(fact, &release).value().unwrap_or(UNKNOWN) != value.as_str()
    });
    ensure!(facts.is_empty(), "measured now: {facts:?}");
    Ok(())
}

fn unreadable_data() -> Result<()> {
    const NOT_UTF_8: &[u8] = b"\xff";
    let dir = scratch()?;
    let data = dir.path().join("facts.tsv");
    fs::write(&data, NOT_UTF_8)?;
    let mut matrix = Command::new(env::current_exe()?);
    matrix.args(["matrix", "--data"]).arg(&data);
    expect(&mut matrix, 1, &["cannot read", "facts.tsv"])?;
    ensure!(fs::read(&data)? == NOT_UTF_8, "the file was replaced");
    Ok(())
}

fn decoder_agrees(version: &str, (name, outcome): (&str, Outcome)) -> Result<()> {
    let cli = OfflineCli::new(&launcher(version)?, &Scenario::script(name)?)?;
    let verdicts = cli
        .call(
            &[&probe::USUAL_ARGUMENTS[..], &["--allowedTools", "Bash"]].concat(),
            &[],
            &[],
        )?
        .verdicts();
    let [verdict] = &*verdicts else {
        anyhow::bail!("{name}: {verdicts:?}")
    };
    ensure!(verdict.outcome == outcome, "{name}: {verdict:?}");
    if outcome == Outcome::Completed {
        let served = cli.api.served().replies();
        let counts = served
            .iter()
            .flat_map(|reply| reply.served_usage().into_values())
            .filter_map(|count| count.as_u64());
        let text = served.last().and_then(|reply| reply.text.clone());
        let tokens: u64 = counts.sum();
        ensure!(
            verdict.tokens.total == tokens && verdict.text == text && verdict.cost_usd > Some(0.0),
            "{name}: {verdict:?}"
        );
    }
    Ok(())
}

fn replays_the_same(version: &str) -> Result<()> {
    for (script, args) in [
        ("tools/bash", "--allowedTools Bash"),
        ("api/overloaded", ""),
        ("hello", "--resume 7d1c1b0e-5a3f-4c6b-9e2d-0f8a4b6c1d3e"),
    ] {
        // The fake would replace the id of the new session.
        if version == RACES_AFTER_A_FAILED_RESUME && args.starts_with("--resume") {
            continue;
        }
        let dir = scratch()?;
        let host = |to: &str| {
            format!(
                "claude -p 'Say hello.' --output-format stream-json --verbose --include-partial-messages {args} >{to} 2>{to}.err; echo $? >{to}.code"
            )
        };
        let script = workspace::path(format!("cassettes/{script}.toml"));
        expect(
            cassette_tool(dir.path())?
                .args(["record", "-o", "c", "--release", version, "--script"])
                .arg(script)
                .args(["--", "sh", "-c", &host("real")]),
            0,
            &[],
        )?;
        expect(
            cassette_tool(dir.path())?.args(["replay", "c", "--", "sh", "-c", &host("fake")]),
            0,
            &[],
        )?;
        for ending in ["", ".err", ".code"] {
            // The recorded CLI had a scratch HOME and TMPDIR, and the fake puts the live ones in their place.
            let read = |side: &str| -> Result<Vec<String>> {
                let text = fs::read_to_string(dir.path().join(format!("{side}{ending}")))?;
                Ok(text
                    .split('"')
                    .filter(|part| !part.contains("/.claude/") && !part.contains("socks"))
                    .map(Into::into)
                    .collect())
            };
            let real = read("real")?;
            let fake = read("fake")?;
            ensure!(
                real == fake,
                "real{ending} and fake{ending} differ: {:?}",
                real.iter().zip(&fake).find(|(real, fake)| real != fake)
            );
        }
    }
    Ok(())
}

fn live_recording() -> Result<()> {
    let dir = scratch()?;
    let api = MockApi::start(&Script::saying("Hello from the stand-in."))?;
    let run = |token: Option<&str>, answer: &str, code, words: &[&str]| {
        fs::write(dir.path().join("answer"), answer)?;
        let mut command = Command::new(env::current_exe()?);
        command
            .args([
                "record",
                "--live",
                "--no-build",
                "hello",
                "api/overloaded",
                "--claude",
            ])
            .args(launcher(NEWEST)?)
            .arg("--into")
            .arg(dir.path().join("live"));
        command
            .env_clear()
            .env("HOME", dir.path())
            .env(BASE_URL, api.url())
            .env(API_KEYS[0], MADE_UP_KEY)
            .envs(token.map(|token| (OAUTH_TOKEN, token)));
        expect(
            command
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
                .stdin(fs::File::open(dir.path().join("answer"))?),
            code,
            words,
        )
    };
    run(None, "y\n", 1, &["not signed in"])?;
    run(
        Some(MADE_UP_TOKEN),
        "\n",
        1,
        &[
            "This spends 1 turn of your subscription",
            "nothing was recorded",
        ],
    )?;
    ensure!(
        api.served().replies().is_empty(),
        "a turn was spent without consent"
    );
    run(
        Some(MADE_UP_TOKEN),
        "y\n",
        0,
        &["Leaving out ANTHROPIC_API_KEY", "hello: "],
    )?;
    let recorded = fs::read_to_string(dir.path().join("live/hello.jsonl"))?;
    ensure!(
        recorded.contains(r#""apiKeySource":"none""#)
            && recorded.contains("stand-in")
            && !recorded.contains(MADE_UP_TOKEN),
        "{recorded}"
    );
    Ok(())
}

fn transport() -> Result<()> {
    let replies = "reply = [{ status = 529 }, { tools = [{ name = 'Write', input = { file_path = 'a.txt', content = 'hi' } }] }, { text = 'One.' }, { text = 'Two.' }]";
    let dir = scratch()?;
    let script = Script {
        login: Auth::Subscription,
        ..Script::parse("script", replies.into())?
    };
    let cli = OfflineCli::new(&launcher(NEWEST)?, &script)?;
    let mut command = cassette_tool(dir.path())?;
    command
        .arg("adapter")
        .env_clear()
        .envs(cli.offline.environment(Default::default()));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let session = json!({"mode": "resume", "id": "7d1c1b0e-5a3f-4c6b-9e2d-0f8a4b6c1d3e"});
    let request = json!({"claude": launcher(NEWEST)?[0].to_str(), "prompts": ["a", "b"], "timeout_ms": 60_000, "session": session, "permission": "allow"});
    child
        .stdin
        .take()
        .context("no stdin")?
        .write_all(request.to_string().as_bytes())?;
    let printed = String::from_utf8(child.wait_with_output()?.stdout)?;
    let text_and_tokens = |line| {
        let reply = Json::parse(line)?;
        Some((reply.text_at("text")?, reply.at("tokens.total")?.count()?))
    };
    let replies: Vec<_> = printed.lines().filter_map(text_and_tokens).collect();
    ensure!(
        replies == [("One.".into(), 30), ("Two.".into(), 15)] && dir.path().join("a.txt").exists(),
        "{printed}"
    );
    Ok(())
}
