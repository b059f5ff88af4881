//! Plays a turn that the agent makes: the tape gives its `init`, and the agent all the rest.

use super::playback::Playing;
use super::world::LiveWorld;
use crate::replay::agent::Scope;
use crate::replay::agent::turn::{Finished, Opening, Turn};
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::player::{Action, Input, Playback, Player};
use crate::replay::store::End;
use crate::replay::store::tape::{StepKind, Tape};

pub(super) fn play(
    playing: &mut Playing<'_, '_>,
    player: &mut Player<'_>,
    playback: Playback<'_>,
    tape: &mut Tape,
    mut opening: Opening,
) -> Flow<End> {
    let mut prompt_ids = playback.added_prompt_ids();
    if playback.is_local() {
        player.follow_session(&mut playing.connection.conversation);
    }
    loop {
        let init = play_init(playing, player, playback, tape, &opening)?;
        let agent = playing.agent.as_mut().expect("the agent made the opening");
        let mut world = LiveWorld::new(playing.connection, &mut agent.workbench, playback.run);
        let scope = &mut Scope::new(playback.context, &mut world);
        let turn = Turn::new(scope, &mut agent.gate, &init, prompt_ids.take());
        let Finished {
            result,
            end,
            sequel,
        } = turn.run(scope, opening)?;
        let faults = world.faults_set_aside;

        let actions = player.own_result(result, &mut playing.connection.conversation);
        playing.perform(player, actions, 0)?;
        if let Some(faults) = faults {
            *playing.connection.output.printer.faults() = faults;
        }
        match sequel {
            Some(next) => opening = next,
            None => return Ok(end),
        }
    }
}

/// Returns the tape's `init` as this call gets it, and prints it unless the turn will.
fn play_init(
    playing: &mut Playing<'_, '_>,
    player: &mut Player<'_>,
    playback: Playback<'_>,
    tape: &mut Tape,
    opening: &Opening,
) -> Flow<String> {
    let steps = tape.steps(playback.run, playback.turn);
    let mut steps = steps.map_err(Failure::state_folder)?;
    let mut init = String::new();
    while let Some(step) = steps.next().map_err(Failure::state_folder)? {
        if step.kind != StepKind::Init {
            continue;
        }
        let actions = player.handle(Input::Step(step), &mut playing.connection.conversation)?;
        if let Some(Action::Event(_, line)) = actions.first() {
            init = line.to_string();
        }
        if !opening.resumes_call {
            playing.perform(player, actions, 0)?;
        }
        break;
    }
    Ok(init)
}
