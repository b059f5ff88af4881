//! What a title changes outside its answer: the transcript and the totals.

use serde_json::Value;

use crate::replay::agent::model::{Tokens, Usage};
use crate::replay::front::control::{self, Answer, GENERATED_TITLE, HostRequest, Title};
use crate::replay::front::settings::resolve_model;
use crate::replay::io::connection::Connection;

impl Connection<'_> {
    pub(super) fn set_title(&mut self, title: Title) {
        match title {
            Title::Chosen(text) => {
                self.add_title(Title::Chosen(text.clone()));
                self.conversation.session.record.title = Some(text);
            }
            Title::Generated(_) if self.conversation.session.record.title.is_some() => {}
            Title::Generated(_) => self.add_title(title),
        }
    }

    pub(super) fn generate_title(&mut self, request: &HostRequest) -> Answer {
        let mut answer = control::answer(self.context, &mut self.conversation, request);
        if answer
            .response()
            .is_some_and(|response| response["title"] == GENERATED_TITLE)
        {
            self.count_title_request();
        }
        answer
    }

    /// The CLI asks its small model for a title. The mock API counts no tokens for that.
    fn count_title_request(&mut self) {
        let mut usage = Usage::default();
        usage.add(&resolve_model("haiku"), Tokens::default(), false);
        let totals = &mut self.conversation.session.record.totals;
        let before = totals.as_deref().and_then(|text| text.parse().ok());
        let mut after: Value = before.unwrap_or_default();
        for (model, counts) in usage.by_model() {
            if after["modelUsage"][&model].is_null() {
                after["modelUsage"][&model] = counts;
            }
        }
        *totals = Some(after.to_string());
    }
}
