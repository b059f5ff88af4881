//! One recorded change against one live file: whether it fits, and what comes of it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Result;
use crate::cassette::effect::{
    Content, Edit, Effect, FileChange, Fingerprint, MOST_FILE_BYTES, RuleError, check_link,
    check_path, with_edits,
};
use crate::redact::placeholder::CWD;
use crate::replay::context::Context;
use crate::sys::Node;
use crate::util::git::Blob;

/// Recorded text with the live folders, variables, ids and masked values.
pub(super) fn live_text(context: &Context<'_>, recorded: &str) -> Result<String> {
    let expanded = context.live.in_file(recorded.as_bytes());
    let expanded = String::from_utf8_lossy(&expanded);
    Ok(context.live.with_masked_values(&expanded)?.into_owned())
}

/// A live value could lead anywhere, so the path is checked again.
pub(super) fn live_path(context: &Context<'_>, recorded: &str) -> Result<String> {
    let path = live_text(context, recorded)?;
    check_path(&path)?;
    Ok(path)
}

/// Whether `node` is the file or link with this fingerprint. Without one, nothing must be there.
pub(super) fn is_recorded(context: &Context<'_>, node: &Node, print: Option<&Fingerprint>) -> bool {
    match (Blob::parts_of(node), print) {
        (Some((_, bytes)), Some(print)) => has_fingerprint(context, bytes, print),
        (_, None) => *node == Node::Absent,
        (None, Some(_)) => false,
    }
}

fn has_fingerprint(context: &Context<'_>, bytes: &[u8], print: &Fingerprint) -> bool {
    let call = &context.live;
    let matches =
        |bytes| print.matches(bytes, |recorded, live| call.matches_in_file(recorded, live));
    if matches(bytes) {
        return true;
    }
    match str::from_utf8(bytes) {
        Ok(text) if call.has_masked_values() => matches(call.with_recorded_values(text).as_bytes()),
        _ => false,
    }
}

/// What the change makes of `old`. `None` if it takes its content from elsewhere, or from lines
/// that `old` lacks.
pub(super) fn outcome(
    context: &Context<'_>,
    change: &FileChange,
    path: &str,
    old: &Node,
) -> Result<Option<Node>> {
    let bytes = match &change.after {
        Content::Deleted => return Ok(Some(Node::Absent)),
        Content::Link(target) => return live_link(context, path, target).map(Some),
        Content::Text(text) => Some(live_text(context, text)?.into_bytes()),
        Content::Base64(text) => {
            let recorded = BASE64_STANDARD.decode(text).unwrap_or_default();
            Some(context.live.in_file(&recorded))
        }
        Content::Edits(edits) => {
            let edits = live_edits(context, path, edits)?;
            Blob::parts_of(old).and_then(|(_, bytes)| with_edits(bytes, &edits))
        }
        Content::MovedFrom(_) | Content::AsFile | Content::AsHead => None,
    };
    match bytes {
        Some(bytes) if bytes.len() > MOST_FILE_BYTES => {
            Err(RuleError::FileTooLarge(path.into()).into())
        }
        Some(bytes) => Ok(Some(file(change, bytes, old))),
        None => Ok(None),
    }
}

/// The file that takes the place of `old`, with its permissions unless the change has others.
pub(super) fn file(change: &FileChange, bytes: Vec<u8>, old: &Node) -> Node {
    let old_mode = match old {
        Node::File { mode, .. } => *mode,
        _ => None,
    };
    let mode = change.permissions().or(old_mode);
    Node::File { bytes, mode }
}

/// Whether `node` is what these edits make of the file with the fingerprint.
pub(super) fn is_edited(
    context: &Context<'_>,
    path: &str,
    node: &Node,
    edits: &[Edit],
    print: &Fingerprint,
) -> Result<bool> {
    let Node::File { bytes, .. } = node else {
        return Ok(false);
    };
    let edits = live_edits(context, path, edits)?;
    let Some(earlier) = with_edits(bytes, &Edit::reversed(&edits)) else {
        return Ok(false);
    };
    let has_new_lines = with_edits(&earlier, &edits).as_ref() == Some(bytes);
    Ok(has_new_lines && has_fingerprint(context, &earlier, print))
}

fn live_edits(context: &Context<'_>, path: &str, edits: &[Edit]) -> Result<Vec<Edit>> {
    let mut live = Vec::new();
    let mut bytes = 0;
    for edit in edits {
        let old = live_text(context, &edit.old)?;
        let new = live_text(context, &edit.new)?;
        bytes += old.len() + new.len();
        if bytes > 2 * MOST_FILE_BYTES {
            return Err(RuleError::FileTooLarge(path.into()).into());
        }
        live.push(Edit {
            line: edit.line,
            old,
            new,
        });
    }
    Ok(live)
}

fn live_link(context: &Context<'_>, path: &str, recorded: &str) -> Result<Node> {
    let target = live_text(context, recorded)?;
    match target.strip_prefix(&*context.cwd.to_string_lossy()) {
        Some(inside) => check_link(path, &format!("{}{inside}", CWD.path))?,
        None => check_link(path, &target)?,
    }
    Ok(Node::Link(target))
}

/// Whether the effect writes this word into a file or its name.
pub(super) fn mentions(effect: &Effect, word: &str) -> bool {
    let Effect::File(change) = effect else {
        return false;
    };
    change.path.contains(word)
        || match &change.after {
            Content::Text(text) => text.contains(word),
            Content::Edits(edits) => edits.iter().any(|edit| edit.new.contains(word)),
            _ => false,
        }
}
