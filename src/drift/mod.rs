//! Records a cassette again on another release, to see what that release changes.
//!
//! `host` works out from the recording what the host sent, and `model` what the API answered.
//! `impact` says which of the changes can break a host.

pub mod baseline;
mod host;
mod impact;
mod model;
mod permit;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};
pub use impact::Findings;
pub use permit::Permit;

use crate::cassette::{Cassette, Frame, Header, Run, Source, Start, Stream};
use crate::decode::Outcome;
use crate::protocol::Auth;
use crate::protocol::environment::{API_KEYS, OAUTH_TOKEN};
use crate::protocol::script::Script;
use crate::real::offline_cli::OfflineCli;
use crate::real::scripted_host::HostStep;
use crate::redact::{Homes, Live, Redactor, Scrubber, placeholder};

/// Records `cassette` again on the CLI that `launcher` starts, offline and in a scratch folder.
///
/// Fails before anything runs if the cassette would run what `permit` does not allow.
pub fn rerecord(cassette: &Cassette, launcher: &[OsString], permit: &Permit) -> Result<Cassette> {
    check(cassette, permit)?;
    let mut cli = OfflineCli::new(launcher, &Script::saying("Hello."))?;
    let mut runs = Vec::new();
    let mut sessions = BTreeMap::new();
    for (number, run) in (1..).zip(&cassette.runs) {
        let new_run =
            rerun(run, &mut cli, &mut sessions).with_context(|| format!("run {number}"))?;
        runs.push(redacted(new_run, &run.start, &cli));
    }
    let version = cli.call(&["--version"], &[], &[])?.text(Stream::Stdout);
    let header = Header {
        cli: version.split_whitespace().next().map(Into::into),
        date: Some(Header::today()),
        source: Source::Scripted,
        ..cassette.header.clone()
    };
    Ok(Cassette {
        header,
        runs,
        faults: Vec::new(),
        command: cassette.command.clone(),
    })
}

/// Fails if the cassette would make a real CLI do what `permit` does not allow.
pub fn check(cassette: &Cassette, permit: &Permit) -> Result<()> {
    cassette
        .runs
        .iter()
        .try_for_each(|run| permit.check(run, &script_of(run)))
}

/// The cassette without its input, which a release cannot change.
pub fn cli_side(cassette: &Cassette) -> Cassette {
    let mut cassette = cassette.clone();
    for run in &mut cassette.runs {
        run.frames
            .retain(|(_, frame)| !matches!(frame, Frame::Data(Stream::Stdin, _)));
    }
    cassette
}

fn script_of(run: &Run) -> Script {
    Script {
        login: login_of(run),
        replies: model::replies(run),
        ..Script::default()
    }
}

fn login_of(run: &Run) -> Auth {
    let has = |name: &str| run.start.env.contains_key(name);
    if API_KEYS.into_iter().any(has) {
        return Auth::ApiKey;
    }
    // With no status, the CLI refused the turn before it sent a request.
    let was_refused = run
        .verdicts()
        .first()
        .is_some_and(|verdict| verdict.outcome == Outcome::Auth && verdict.status.is_none());
    let is_auth_command = run.start.argv.first().is_some_and(|word| word == "auth");
    let failed = run.exit().is_some_and(|exit| exit.shell_code() != 0);
    let is_signed_out = was_refused || (is_auth_command && failed);
    if is_signed_out && !has(OAUTH_TOKEN) {
        Auth::SignedOut
    } else {
        Auth::Subscription
    }
}

/// `sessions` maps the cassette's session ids to those of the new recording.
fn rerun(run: &Run, cli: &mut OfflineCli, sessions: &mut BTreeMap<String, String>) -> Result<Run> {
    let outcome = run.verdicts().first().map(|verdict| verdict.outcome);
    // A session that was there before the recording has to be there again.
    if let Some(id) = host::earlier_session(run, outcome).filter(|id| !sessions.contains_key(id)) {
        cli.rescript(&Script::saying("Hello."))?;
        cli.call(&["-p", "Hello.", "--session-id", &id], &[], &[])?;
        sessions.insert(id.clone(), id);
    }
    let homes = Homes {
        call: cli.offline.home.to_string_lossy().into(),
        user: None,
        is_scratch: false,
    };
    let live = Live::new(&cli.cwd, &BTreeMap::new(), homes);
    let fill = |text: &str| {
        let mut text = live.with_own_folders(text).into_owned();
        for (recorded_id, new_id) in sessions.iter() {
            text = text.replace(recorded_id, new_id);
        }
        text
    };
    let mut script = script_of(run);
    for tool in script.replies.iter_mut().flat_map(|reply| &mut reply.tools) {
        tool.input = serde_json::from_str(&fill(&serde_json::to_string(&tool.input)?))?;
    }
    cli.rescript(&script)?;
    let mock_urls = cli.api.serve_mcp_tools(host::mcp_servers(run));
    let argv: Vec<_> = run
        .start
        .argv
        .iter()
        .map(|arg| host::with_mock_servers(&fill(arg), &mock_urls))
        .collect();
    let steps = host::steps(run, &|line| {
        host::with_mock_servers(&fill(line), &mock_urls)
    });
    let mut new_run = cli.call(&argv, &Vec::from_iter(run.start.env.clone()), &steps)?;
    restore_input(&mut new_run, host::steps(run, &fill));
    let session = |run: &Run| {
        run.verdicts()
            .into_iter()
            .find_map(|verdict| verdict.session_id)
    };
    if let Some(recorded_id) = session(run)
        && let Some(new_id) = session(&new_run)
    {
        sessions.insert(recorded_id, new_id);
    }
    Ok(new_run)
}

/// Puts the host's own lines back in place of those that named the mock's servers and settings.
fn restore_input(new_run: &mut Run, hosts_own: Vec<HostStep>) {
    let sent = hosts_own
        .into_iter()
        .filter(|step| matches!(step, HostStep::Write(_) | HostStep::Answer(..)));
    let recorded = new_run
        .frames
        .iter_mut()
        .filter_map(|(_, frame)| match frame {
            Frame::Data(Stream::Stdin, bytes) => Some(bytes),
            _ => None,
        });
    for (bytes, step) in recorded.zip(sent) {
        // An answer has the id of the new request, and stays as it was sent.
        if let HostStep::Write(text) = step {
            *bytes = text.into();
        }
    }
}

/// The new run under the recorded call, so that it still matches the host that made the cassette.
fn redacted(new_run: Run, recorded: &Start, cli: &OfflineCli) -> Run {
    let mut known = Scrubber::keeping_placeholders();
    known.learn_path(&cli.offline.home, placeholder::HOME);
    known.learn_path(&cli.offline.temp, placeholder::TEMP);
    let (mut redactor, _) = Redactor::new(known, &new_run.start.argv, &BTreeMap::new(), &cli.cwd);
    let mut frames: Vec<(u64, Frame)> = new_run
        .frames
        .into_iter()
        .flat_map(|(ms, frame)| redactor.push(ms, frame))
        .collect();
    frames.extend(redactor.finish());
    let mut start = recorded.clone();
    for (arg, used) in start.argv.iter_mut().zip(&new_run.start.argv) {
        if crate::util::uuid::is_uuid(arg.rsplit('=').next().unwrap_or_default()) {
            arg.clone_from(used);
        }
    }
    Run { start, frames }
}
