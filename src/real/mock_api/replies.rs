//! Chooses the script's reply to each request, and remembers what was served.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::request::{FailedCall, Purpose, Request};
use super::{Reply, Script};
use crate::protocol::script::{Replies, choose, choose_by_condition, message_number};
use crate::util::parallel::locked;

/// What a mock API has served so far. Clones share it.
#[derive(Clone)]
pub struct Served(Arc<Mutex<State>>);

impl Served {
    pub(super) fn new(script: &Script) -> Self {
        let uses = script.replies.iter().map(Reply::uses);
        let script = ScriptInUse {
            replies: script.replies.clone(),
            uses_left: uses.enumerate().collect(),
        };
        Served(Arc::new(Mutex::new(State {
            script,
            ..State::default()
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

    /// The script's replies that no request has taken.
    pub fn never_used(&self) -> Vec<Reply> {
        let script = &self.lock().script;
        let mut unused = Vec::new();
        for (index, uses_left) in &script.uses_left {
            let reply = &script.replies[*index];
            if *uses_left == reply.uses() {
                unused.push(reply.clone());
            }
        }
        unused
    }

    /// Whether a request came that no reply fitted.
    pub fn ran_out(&self) -> bool {
        self.lock().ran_out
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

    fn lock(&self) -> MutexGuard<'_, State> {
        locked(&self.0)
    }
}

#[derive(Default)]
struct State {
    script: ScriptInUse,
    served: Vec<Reply>,
    ran_out: bool,
    last_answered: Option<SystemTime>,
    sessions_with_tools: HashSet<String>,
    /// By id, because a retried request reports the same failure again.
    failed_calls: BTreeMap<String, FailedCall>,
}

impl State {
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

        let mut texts = request.latest_texts();
        texts.extend(request.hook_texts());
        let reply = match purpose {
            Purpose::Conversation => {
                let reply = choose(&mut self.script, &texts);
                self.ran_out |= reply.is_none();
                Some(reply.unwrap_or_else(Reply::none_left))
            }
            Purpose::SideQuestion => choose_by_condition(&mut self.script, &texts),
            Purpose::Chore => None,
        };
        let Some(reply) = reply else {
            return (free_reply(request.stock_answer()), 0);
        };
        self.served.push(reply.clone());
        (reply, self.served.len())
    }
}

#[derive(Default)]
struct ScriptInUse {
    replies: Vec<Reply>,
    /// By the index of the reply. One that is used up has no entry.
    uses_left: BTreeMap<usize, u32>,
}

impl Replies for ScriptInUse {
    fn len(&self) -> usize {
        self.replies.len()
    }

    fn first_unused(&self) -> usize {
        self.next_unused(0).unwrap_or(self.len())
    }

    fn next_unused(&self, from: usize) -> Option<usize> {
        self.uses_left.range(from..).next().map(|(index, _)| *index)
    }

    fn uses_left(&self, index: usize) -> u32 {
        self.uses_left.get(&index).copied().unwrap_or(0)
    }

    fn reply(&self, index: usize) -> Reply {
        self.replies[index].clone()
    }

    fn use_once(&mut self, index: usize) {
        match self.uses_left(index) {
            0 | 1 => self.uses_left.remove(&index),
            uses => self.uses_left.insert(index, uses - 1),
        };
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
