//! Plays a cassette's host and model to another release, to see what that release changes.

mod host;
mod model;
mod permit;

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};
pub use permit::Permit;

use crate::cassette::{Cassette, Frame, Header, Run, Source, Start, Stream};
use crate::decode::Outcome;
use crate::protocol::environment::{API_KEYS, OAUTH_TOKEN};
use crate::protocol::script::{Login, Script};
use crate::real::offline_cli::OfflineCli;
use crate::real::scripted_host::HostStep;
use crate::redact::{Redactor, Scrubber, placeholder};

/// Records `cassette` again on the CLI that `launcher` starts, offline and in a scratch folder.
///
/// Fails before anything runs if the cassette would run what `permit` does not allow.
pub fn rerecord(cassette: &Cassette, launcher: &[OsString], permit: &Permit) -> Result<Cassette> {
    check(cassette, permit)?;
    let mut rig = OfflineCli::new(launcher, &Script::saying("Hello."))?;
    let (mut runs, mut sessions) = (Vec::new(), BTreeMap::new());
    for (number, run) in (1..).zip(&cassette.runs) {
        let fresh = rerun(run, &mut rig, &mut sessions).with_context(|| format!("run {number}"))?;
        runs.push(redacted(fresh, &run.start, &rig));
    }
    let version = rig.call(&["--version"], &[], &[])?.text(Stream::Stdout);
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
    let has = |name: &str| run.start.env.contains_key(name);
    let signed_out = run
        .verdicts()
        .first()
        .is_some_and(|verdict| verdict.outcome == Outcome::Auth && verdict.status.is_none());
    let login = match (API_KEYS.into_iter().any(has), has(OAUTH_TOKEN)) {
        (true, _) => Login::ApiKey,
        (false, false)
            if signed_out
                || run.exit().is_some_and(|exit| exit.shell_code() != 0)
                    && run.start.argv.first().is_some_and(|word| word == "auth") =>
        {
            Login::None
        }
        (false, _) => Login::Subscription,
    };
    Script {
        login,
        replies: model::replies(run),
        ..Script::default()
    }
}

/// `sessions` maps the cassette's session ids to those of this take.
fn rerun(run: &Run, rig: &mut OfflineCli, sessions: &mut BTreeMap<String, String>) -> Result<Run> {
    let outcome = run.verdicts().first().map(|verdict| verdict.outcome);
    // A session that was there before the recording has to be there again.
    if let Some(id) = host::earlier_session(run, outcome).filter(|id| !sessions.contains_key(id)) {
        rig.rescript(&Script::saying("Hello."))?;
        rig.call(&["-p", "Hello.", "--session-id", &id], &[], &[])?;
        sessions.insert(id.clone(), id);
    }
    let (cwd, home) = (
        rig.cwd.to_string_lossy().into_owned(),
        rig.offline.home.to_string_lossy().into_owned(),
    );
    let fill = |text: &str| {
        let text = text.replace(placeholder::CWD_AND_HOME.path, &cwd);
        let text = text
            .replace(placeholder::CWD.path, &cwd)
            .replace(placeholder::HOME.path, &home);
        sessions.iter().fold(text, |text, (recorded, fresh)| {
            text.replace(recorded, fresh)
        })
    };
    let mut script = script_of(run);
    for tool in script.replies.iter_mut().flat_map(|reply| &mut reply.tools) {
        tool.input = serde_json::from_str(&fill(&serde_json::to_string(&tool.input)?))?;
    }
    rig.rescript(&script)?;
    let stand_in = rig.api.serve_mcp_tools(host::mcp_servers(run));
    let argv: Vec<_> = run
        .start
        .argv
        .iter()
        .map(|arg| host::with_stand_in_servers(&fill(arg), &stand_in))
        .collect();
    let moves = host::moves(run, &|line| {
        host::with_stand_in_servers(&fill(line), &stand_in)
    });
    let mut fresh = rig.call(&argv, &Vec::from_iter(run.start.env.clone()), &moves)?;
    restore_input(&mut fresh, host::moves(run, &fill));
    let session = |run: &Run| {
        run.verdicts()
            .into_iter()
            .find_map(|verdict| verdict.session_id)
    };
    sessions.extend(session(run).zip(session(&fresh)));
    Ok(fresh)
}

/// Puts the host's own lines back in place of those that named the mock's servers and settings.
fn restore_input(fresh: &mut Run, hosts_own: Vec<HostStep>) {
    let sent = hosts_own
        .into_iter()
        .filter(|step| matches!(step, HostStep::Write(_) | HostStep::Answer(..)));
    let recorded = fresh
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
fn redacted(fresh: Run, recorded: &Start, rig: &OfflineCli) -> Run {
    let mut known = Scrubber::keeping_placeholders();
    known.learn_path(&rig.offline.home, placeholder::HOME);
    known.learn_path(&rig.offline.temp, placeholder::TEMP);
    let (mut redactor, _) = Redactor::new(known, &fresh.start.argv, &BTreeMap::new(), &rig.cwd);
    let mut frames: Vec<(u64, Frame)> = fresh
        .frames
        .into_iter()
        .flat_map(|(ms, frame)| redactor.push(ms, frame))
        .collect();
    frames.extend(redactor.finish());
    let mut start = recorded.clone();
    for (arg, used) in start.argv.iter_mut().zip(&fresh.start.argv) {
        if crate::util::uuid::is_uuid(arg.rsplit('=').next().unwrap_or_default()) {
            arg.clone_from(used);
        }
    }
    Run { start, frames }
}
