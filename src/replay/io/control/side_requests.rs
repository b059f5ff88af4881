//! The requests for which the CLI asks the model outside the conversation: a title, a side question.

use serde_json::json;

use crate::protocol::messages::{Event, System};
use crate::protocol::script::{STOCK_ANSWER, STOCK_FIELD};
use crate::protocol::totals;
use crate::replay::agent::model::{Tokens, Usage};
use crate::replay::failure::Failure;
use crate::replay::flow::Flow;
use crate::replay::front::control::{self, Answer, HostRequest, Title};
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
            .is_some_and(|response| response["title"] == STOCK_FIELD)
        {
            // The CLI asks its small model, and the mock API counts no tokens for that.
            self.add_to_totals(&resolve_model("haiku"), Tokens::default());
        }
        answer
    }

    /// As at the mock API, only a reply with a condition answers a side question.
    pub(super) fn answer_side_question(&mut self, request: &HostRequest) -> Flow<Answer> {
        let question = request.text("question").unwrap_or_default();
        let mut text = STOCK_ANSWER.to_owned();
        if self.source.script.is_some() {
            let script = self.state.script(self.source.number);
            let taken = script.and_then(|script| script.take_by_condition(&[&question]));
            if let Some((reply, number)) = taken.map_err(Failure::state_folder)? {
                let model = self.conversation.model(self.context);
                self.add_to_totals(&model, Tokens::of(&reply.message(number, &model)["usage"]));
                text = reply.text.unwrap_or_default();
            }
        }
        let progress = self
            .conversation
            .line(&Event::System(System::ControlRequestProgress {
                request_id: &request.id,
                status: "started",
            }));
        Ok(
            Answer::returning(json!({"response": text, "synthetic": false}))
                .preceded_by([progress]),
        )
    }

    fn add_to_totals(&mut self, model: &str, tokens: Tokens) {
        let mut usage = Usage::default();
        usage.add(model, tokens, false);
        let own = json!({"total_cost_usd": usage.cost(), "duration_api_ms": 0, "modelUsage": usage.by_model()});
        let so_far = &mut self.conversation.session.record.totals;
        *so_far = Some(totals::rebase(&own.to_string(), None, so_far.as_deref()));
    }
}
