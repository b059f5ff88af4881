//! The session of a call.

use crate::decode::Json;
use crate::replay::store::SessionRecord;
use crate::util::uuid::new_uuid;

/// A session, with what its earlier calls have left.
#[derive(Debug, Default)]
pub struct Session {
    /// `None` until something needs it, so that a new session can take the recorded one's id.
    id: Option<String>,
    pub record: SessionRecord,
}

impl Session {
    pub fn new(id: Option<&str>, record: SessionRecord) -> Self {
        Session {
            id: id.map(Into::into),
            record,
        }
    }

    /// A session with no past.
    pub fn named(id: Option<&str>) -> Self {
        Session::new(id, SessionRecord::default())
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// The id, which is drawn now if there is none.
    pub fn id(&mut self) -> &str {
        self.id.get_or_insert_with(new_uuid)
    }

    /// What its earlier turns have cost, in dollars.
    pub fn cost(&self) -> f64 {
        let totals = self.record.totals.as_deref().and_then(Json::parse);
        let cost = totals.and_then(|totals| totals.get("total_cost_usd")?.number());
        cost.unwrap_or_default()
    }

    /// Gives this id to a session that has none, so that replays repeat.
    pub fn suggest_id(&mut self, id: &str) {
        self.id.get_or_insert_with(|| id.into());
    }

    /// Goes on as a new session with this id, as after `/clear`. The old one can still be resumed.
    pub fn restart(&mut self, id: &str) {
        let record = SessionRecord {
            title: self.record.title.take(),
            worktree: self.record.worktree.take(),
            turns: self.record.turns,
            ..SessionRecord::default()
        };
        *self = Session::new(Some(id), record);
    }
}
