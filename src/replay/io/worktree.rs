//! Takes a call into its git worktree.
//!
//! Where files may change, the worktree is made and the process moves there. Otherwise only the
//! events and the transcript name it.

use std::path::{Path, PathBuf};

use super::connection::Connection;
use super::turns::Turns;
use crate::protocol::args::worktree;
use crate::replay::context::Context;
use crate::replay::effects::worktree::Repository;
use crate::replay::failure::{CassetteFailure, Failure};
use crate::replay::flow::{Flow, Stop};
use crate::util::git::git_root;
use crate::util::uuid::new_uuid;

/// Enters the worktree that `--worktree` asks for, if the call has that flag.
pub(super) fn enter(turns: &mut Turns<'_, '_>, text_prompt: Option<&str>) -> Flow {
    let context = turns.connection.context;
    if !context.args.has("--worktree") {
        return Ok(());
    }
    let recorded_name = match turns.recorded_row(text_prompt)? {
        Some(row) => {
            turns
                .tape
                .run_meta(&row)
                .map_err(Failure::state_folder)?
                .worktree
        }
        None => None,
    };
    let connection = &mut *turns.connection;
    if !may_change_files(context) {
        let root = git_root(&context.cwd).unwrap_or(&context.cwd);
        let name = choose_name(context, root, recorded_name);
        return move_into(connection, worktree::folder(root, &name));
    }
    connection.load_configuration();
    let mut files = connection.conversation.settings.files().iter();
    if files.any(|file| file.value.pointer("/hooks/WorktreeCreate").is_some()) {
        return Err(CassetteFailure::Unknown("where a WorktreeCreate hook leads".into()).into());
    }
    let made = Repository::of_call(context).and_then(|repository| {
        let name = choose_name(context, repository.root(), recorded_name);
        repository.add(&name, context.pid)?;
        Ok(worktree::folder(repository.root(), &name))
    });
    match made {
        Ok(folder) => move_into(connection, folder),
        Err(message) => Err(Stop::Exit(connection.refuse(&message))),
    }
}

/// Takes a resumed session back to the worktree that it was in, and otherwise notes the call's own.
pub(super) fn follow_session(connection: &mut Connection<'_>) -> Flow {
    let context = connection.context;
    let record = &mut connection.conversation.session.record;
    if context.worktree.is_some() {
        record.worktree.clone_from(&context.worktree);
        return Ok(());
    }
    let Some(folder) = record.worktree.clone() else {
        return Ok(());
    };
    if !may_change_files(context) || folder.is_dir() {
        return move_into(connection, folder);
    }
    record.worktree = None;
    let notice = format!(
        "Notice: the worktree {} for this session no longer exists; continuing in the current \
         directory without worktree isolation. The worktree binding has been cleared.\n",
        folder.display()
    );
    connection.output.stderr(notice.as_bytes());
    Ok(())
}

fn may_change_files(context: &Context<'_>) -> bool {
    context.options().effects || context.manifest.script_login.is_some()
}

/// The CLI draws a name where the call gives none. The fake takes the recorded one if that is free,
/// since the host may use it in a later call.
fn choose_name(context: &Context<'_>, root: &Path, recorded: Option<String>) -> String {
    if let Some(name) = context.args.value("--worktree") {
        return name.into();
    }
    // The recorded name comes from a cassette, and so is checked like any other.
    let is_usable = |name: &String| {
        worktree::mistake_in(name).is_none() && !worktree::folder(root, name).exists()
    };
    let drawn = || format!("session-{}", &new_uuid()[..8]);
    recorded.filter(is_usable).unwrap_or_else(drawn)
}

fn move_into(connection: &mut Connection<'_>, folder: PathBuf) -> Flow {
    let before = connection.context;
    // A cassette names its paths from the folder in which the call was started.
    let mut context = before.restarted(before.cwd.clone(), before.env.clone());
    if may_change_files(before) {
        context.cwd.clone_from(&folder);
    }
    context.worktree = Some(folder);
    connection.move_to(context)
}
