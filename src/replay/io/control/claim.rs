//! `claim_session`, which gives a spare its folder and options. See `protocol::args::claim`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::decode::{Json, entries, items};
use crate::protocol::messages::{self, PromptState};
use crate::replay::context::Context;
use crate::replay::effects::mcp_files::McpFiles;
use crate::replay::effects::settings;
use crate::replay::flow::Flow;
use crate::replay::front::control::claim::{self, NO_FOLDER, NOT_CLAIMED};
use crate::replay::front::control::{self, Answer, HostRequest, Title, initialize};
use crate::replay::front::endings;
use crate::replay::front::inbox::Prompt;
use crate::replay::io::connection::Connection;
use crate::util::links::without_links;
use crate::util::splice::{Splice, quote};

impl<'a> Connection<'a> {
    pub(super) fn claim(&mut self, request: &HostRequest) -> Flow<Answer> {
        let claimed = match self.claimed_context(request) {
            Ok(claimed) => claimed,
            Err(refusal) => return Ok(refusal),
        };
        let mut events = Vec::new();
        if let Some(mode) = request.text("permission_mode") {
            events.extend(control::change_mode(
                self.context,
                &mut self.conversation,
                &mode,
            ));
        }
        self.move_to(claimed)?;
        let stored = McpFiles::of_call(self.context, self.state).servers_of_a_turn();
        self.conversation.servers.add_stored(&stored);
        self.guess_run()?;
        self.load_configuration();
        self.list_claimed_folders(request);
        if let Some(title) = request.text("title") {
            self.set_title(Title::Chosen(title));
            events.extend(self.conversation.title_event(self.context));
        }

        let mut response = json!({
            "status": "ok",
            "cwd": self.context.cwd.to_string_lossy(),
            "session_id": self.conversation.session.id(),
            "parked_ms": self.conversation.activity.elapsed().as_millis(),
            "sdk_mcp_settled": true,
        });
        if request.is_true("include_initialize")
            && let Some(handshake) = self.handshake_again()
        {
            response["initialize"] = handshake;
        }
        // A recording has these events on its tape.
        if self
            .conversation
            .answers
            .take(self.context, request)
            .is_some()
        {
            events.clear();
        }
        Ok(Answer::returning(response).preceded_by(events))
    }

    /// Unlike those of `--add-dir`, a claim's folders are in `init` even if they are inside its `cwd`.
    fn list_claimed_folders(&mut self, request: &HostRequest) {
        let listed = &mut self.conversation.settings.more_folders;
        for name in items(request.get("additional_directories")).filter_map(Json::text) {
            let folder = self.context.cwd.join(&*name);
            if folder.starts_with(&self.context.cwd) && !name.contains("..") {
                listed.push(folder);
            }
        }
    }

    /// The call as the claim makes it, or the answer that refuses the claim.
    fn claimed_context(&self, request: &HostRequest) -> Result<Context<'a>, Answer> {
        let spare = self.context;
        if let Some(refusal) = claim::refusal_of_options(spare, request) {
            return Err(refusal);
        }
        let named = named_folder(spare, &request.text("cwd").unwrap_or_default());
        let real = without_links(&named).ok().filter(|folder| folder.is_dir());
        let (Some(cwd), Some(body)) = (real, request.body()) else {
            return Err(Answer::error(NO_FOLDER));
        };
        let mut env = spare.env.clone();
        env.insert("PWD".into(), named.to_string_lossy().into());
        for (name, value) in entries(request.get("env")) {
            env.insert(name.into(), value.text().unwrap_or_default().into());
        }
        let mut claimed = spare.restarted(cwd, env);
        claimed.args = claimed.args.claimed(body);
        match claim::refusal_of_settings(&claimed, &settings::load(&claimed, None)) {
            Some(refusal) => Err(refusal),
            None => Ok(claimed),
        }
    }

    /// What an `initialize` request would get now.
    fn handshake_again(&mut self) -> Option<Value> {
        let line = messages::request("", &json!({"subtype": "initialize"}));
        let request = HostRequest::parse(Json::parse(&line)?)?;
        let recorded = self.conversation.answers.take(self.context, &request);
        let recorded = recorded.and_then(|mut lines| lines.pop());
        let line = initialize::line(self.context, &self.conversation, &request, recorded);
        let mut line: Value = line.parse().ok()?;
        Some(line["response"]["response"].take())
    }

    /// Answers a prompt that has come before a claim.
    pub fn refuse_unclaimed(&mut self, prompt: &Prompt) -> Flow {
        let result = endings::failure_at_start(&mut self.conversation, NOT_CLAIMED);
        let result = Splice::new(&result)
            .set("model_usage_since_last_result", "{}")
            .set("written_at", &quote(&messages::timestamp()))
            .finish();
        self.emit(&result)?;
        if let Some(uuid) = &prompt.uuid {
            let line = self.conversation.lifecycle(uuid, PromptState::Completed);
            self.emit(&line)?;
        }
        Ok(())
    }
}

fn named_folder(spare: &Context<'_>, name: &str) -> PathBuf {
    match name.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", spare.home()).into()
        }
        _ => spare.cwd.join(name),
    }
}
