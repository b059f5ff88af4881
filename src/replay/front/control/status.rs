//! The answer to `get_status`, with the rows that say something about the call.

use serde_json::json;

use super::Answer;
use crate::replay::context::Context;
use crate::replay::front::Conversation;

pub(super) fn show(context: &Context<'_>, conversation: &mut Conversation) -> Answer {
    let mut session = vec![
        json!({"label": "Version", "value": context.manifest.version}),
        json!({"label": "Session ID", "value": conversation.session.id()}),
        json!({"label": "Session kind", "key": "session_kind", "value": "interactive"}),
        json!({"label": "cwd", "key": "cwd", "value": context.cwd.to_string_lossy()}),
    ];
    let key_source = conversation.auth.key_source();
    if key_source != "none" {
        session.push(json!({"label": "API key", "value": key_source}));
    }
    let model = json!({"label": "Model", "value": conversation.model(context)});
    Answer::returning(json!({"sections": [
        {"title": "Session", "rows": session},
        {"title": "Environment", "rows": [model]},
    ]}))
}
