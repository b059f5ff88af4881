//! Chooses the script's reply to each request, and remembers what was served.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use super::message::message_number;
use super::request::{FailedCall, Purpose, Request};
use super::{Reply, Script};

/// What a mock API has served so far. Clones share it.
#[derive(Clone)]
pub struct Served(Arc<Mutex<Replies>>);

impl Served {
    pub(super) fn new(script: &Script) -> Self {
        let with_uses = |reply: &Reply| (reply.clone(), reply.times.map_or(1, Into::into));
        let script = script.replies.iter().map(with_uses).collect();
        Served(Arc::new(Mutex::new(Replies {
            script,
            ..Replies::default()
        })))
    }

    /// The reply to `request`, and its number among those served. A chore's is 0.
    pub(super) fn answer(&self, request: &Request<'_>) -> (Reply, usize) {
        self.lock().answer(request)
    }

    /// The replies, without those to the CLI's side requests.
    pub fn replies(&self) -> Vec<Reply> {
        self.lock().served.clone()
    }

    /// Whether a message with this id was served.
    pub fn has_message(&self, id: &str) -> bool {
        message_number(id).is_some_and(|number| number <= self.lock().served.len())
    }

    /// Whether any request was answered at or after `time`.
    pub fn anything_since(&self, time: SystemTime) -> bool {
        self.lock().last_answered.is_some_and(|last| last >= time)
    }

    /// The scripted tool calls that failed, in order.
    pub fn failed_calls(&self) -> Vec<FailedCall> {
        self.lock().failed_calls.values().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, Replies> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
struct Replies {
    /// Each reply, and how many requests it has yet to answer.
    script: Vec<(Reply, u32)>,
    served: Vec<Reply>,
    last_answered: Option<SystemTime>,
    sessions_with_tools: HashSet<String>,
    /// By id, because a retried request reports the same failure again.
    failed_calls: BTreeMap<String, FailedCall>,
}

impl Replies {
    fn answer(&mut self, request: &Request<'_>) -> (Reply, usize) {
        self.last_answered = Some(SystemTime::now());
        let session = request.session();
        let session_has_tools = session.is_some_and(|id| self.sessions_with_tools.contains(id));
        let purpose = request.purpose(session_has_tools);
        if purpose == Purpose::Conversation && request.has_tools() {
            self.sessions_with_tools.extend(session.map(String::from));
        }
        for call in request.failed_calls() {
            self.failed_calls.insert(call.id.clone(), call);
        }

        let texts = request.latest_texts();
        let is_named = |reply: &Reply| {
            reply
                .when
                .as_ref()
                .is_some_and(|when| texts.iter().any(|text| text.contains(when)))
        };
        let reply = match purpose {
            Purpose::Conversation => {
                let fits = |reply: &Reply| reply.when.is_none() || is_named(reply);
                let reply = self.take_unused(fits).or_else(|| self.repeat_last(fits));
                Some(reply.unwrap_or_else(no_reply_left))
            }
            Purpose::SideQuestion => self.take_unused(is_named),
            Purpose::Chore => None,
        };
        let Some(reply) = reply else {
            return (free_reply(request.stock_answer()), 0);
        };
        self.served.push(reply.clone());
        (reply, self.served.len())
    }

    fn take_unused(&mut self, fits: impl Fn(&Reply) -> bool) -> Option<Reply> {
        let (reply, uses) = self
            .script
            .iter_mut()
            .find(|(reply, uses)| *uses > 0 && fits(reply))?;
        *uses -= 1;
        Some(reply.clone())
    }

    fn repeat_last(&self, fits: impl Fn(&Reply) -> bool) -> Option<Reply> {
        let (reply, _) = self.script.iter().rfind(|(reply, _)| fits(reply))?;
        // Repeating a tool call would never end.
        reply.tools.is_empty().then(|| reply.clone())
    }
}

fn no_reply_left() -> Reply {
    let error = "the API script has no reply left for this request".into();
    Reply {
        status: Some(400),
        error: Some(error),
        ..Reply::default()
    }
}

/// A reply with zero usage, so that a side request adds nothing to the totals.
fn free_reply(text: String) -> Reply {
    let usage = ["input_tokens", "output_tokens"].map(|name| (name.to_owned(), 0.into()));
    Reply {
        text: Some(text),
        usage: usage.into_iter().collect(),
        ..Reply::default()
    }
}
