use serde_json::{Value, json};

use super::*;
use crate::replay::compile::CassetteInput;
use crate::replay::fixtures::{Compiled, STREAMS, context, recording, turn};
use crate::replay::store::ReplayOptions;

const STATES: (&str, &str) = ("CLAUDE_CODE_SDK_READS_SESSION_STATE", "1");

/// Plays the first turn to a host that answers each request with `behavior`, and names each action.
fn play(
    input: CassetteInput,
    flags: &str,
    env: &[(&str, &str)],
    behavior: &str,
) -> Result<String, Failure> {
    let compiled = Compiled::new(vec![input], ReplayOptions::default());
    let context = &context(&compiled.manifest, &format!("{STREAMS} {flags}"), env);
    let mut tape = compiled.tape();
    let run = &tape.run_meta(&compiled.rows[0]).unwrap();
    let turn = &tape.turn_meta(run, 0).unwrap();
    let prompt = &Prompt::default();
    let playback = Playback {
        context,
        run,
        turn,
        prompt,
        strategy: strategy_for(run),
        is_repeat: false,
    };
    let conversation = &mut Conversation::default();

    let (mut player, opening) = Player::start(playback, conversation, None)?;
    let mut names = names_of(&opening);
    let mut steps = tape.steps(run, turn).unwrap();
    while let Some(step) = steps.next().unwrap() {
        let actions = player.handle(Input::Step(step), conversation)?;
        names.extend(names_of(&actions));
        if let [Action::Wait(Cause::Reply { request, .. })] = &actions[..] {
            let id = &serde_json::from_str::<Value>(request).unwrap()["request_id"];
            let reply =
                json!({"subtype": "success", "request_id": id, "response": {"behavior": behavior}});
            names.extend(names_of(
                &player.handle(Input::Reply(reply.to_string()), conversation)?,
            ));
        }
    }
    names.extend(names_of(&player.finish(conversation)));
    Ok(names.join(" "))
}

fn names_of(actions: &[Action<'_>]) -> Vec<String> {
    let name = |action: &Action<'_>| match action {
        Action::Event(StepKind::State, line) => {
            serde_json::from_str::<Value>(line).unwrap()["state"]
                .as_str()
                .unwrap()
                .into()
        }
        Action::Event(kind, _) => format!("{kind:?}"),
        Action::Wait(_) => "(wait)".into(),
        Action::SaveSession => "(save)".into(),
        other => format!("{other:?}"),
    };
    let is_shown = |action: &&Action<'_>| !matches!(action, Action::Unprinted(_));
    actions.iter().filter(is_shown).map(name).collect()
}

fn builtin(name: &str) -> CassetteInput {
    CassetteInput::builtin(name).unwrap()
}

fn asking_for_permission() -> CassetteInput {
    let request = json!({"type": "control_request", "request_id": "r", "request": {"subtype": "can_use_tool"}});
    let response =
        json!({"subtype": "success", "request_id": "r", "response": {"behavior": "allow"}});
    let reply = json!({"type": "control_response", "response": response});
    recording(&[(
        STREAMS,
        turn("go", &[json!({"stdout": request}), json!({"stdin": reply})]),
    )])
}

#[test]
fn a_builtin_shows_what_the_call_asks_for() {
    let plain = play(builtin("hello"), "", &[], "").unwrap();
    assert_eq!(plain, "(save) Init Assistant (save) Result");
    let with_states = play(builtin("hello"), "", &[STATES], "").unwrap();
    assert_eq!(
        with_states,
        "(save) running Init Assistant (save) Result idle"
    );
    let with_deltas = play(builtin("hello"), "--include-partial-messages", &[], "").unwrap();
    assert!(
        with_deltas.starts_with("(save) Init Partial"),
        "{with_deltas}"
    );
}

#[test]
fn a_builtin_asks_only_a_host_that_takes_questions() {
    for (flags, asks) in [("", false), ("--permission-prompt-tool stdio", true)] {
        let actions = play(builtin("sdk/permission-allow"), flags, &[], "allow").unwrap();
        assert_eq!(actions.contains("Request (wait)"), asks, "{actions}");
    }
}

#[test]
fn a_recording_waits_for_its_reply_and_adds_no_state() {
    let actions = play(asking_for_permission(), "", &[STATES], "allow").unwrap();
    assert_eq!(actions, "(save) Init Request (wait) (save) Result");
}

#[test]
fn another_reply_is_the_fault_of_the_host() {
    let failure = play(asking_for_permission(), "", &[], "deny").unwrap_err();
    let Failure::Host(crate::replay::failure::HostFailure::Strayed { difference, .. }) = failure
    else {
        panic!("{failure}");
    };
    assert_eq!(difference.ignore.as_deref(), Some("replies"));
    assert_eq!(difference.live.as_deref(), Some(r#"{"behavior":"deny"}"#));
}
