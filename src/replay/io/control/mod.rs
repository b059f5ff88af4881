//! Serves the host's control requests: with the recorded answer if there is one, and else live.

mod claim;
mod files;
mod rewind;
mod servers;
mod settings;
mod side_requests;

use super::chooser;
use super::connection::{Connection, Phase};
use super::stdin::State;
use crate::decode::Json;
use crate::protocol::messages::{Event, System};
use crate::replay::failure::{CassetteFailure, Failure};
use crate::replay::flow::{Flow, Interrupt, Stop};
use crate::replay::front::control::{self, Answer, HostRequest, initialize, queue};
use crate::replay::front::recorded_answers::fitted;
use crate::versions::Fact;

impl Connection<'_> {
    pub(super) fn serve(&mut self, request: &HostRequest) -> Flow {
        let subtype = request.subtype.as_str();
        if let Phase::InTurn {
            interrupts_on_tape: left @ 1..,
            interrupts,
            ..
        } = &mut self.phase
            && subtype == "interrupt"
        {
            *left -= 1;
            interrupts.push_back(request.id.clone());
            return Ok(());
        }
        if subtype == "claim_session" && self.context.args.awaits_claim() {
            let lines = self.claim(request)?.into_lines(request);
            return lines.iter().try_for_each(|line| self.emit(line));
        }
        if let Some(body) = request.body() {
            self.conversation.learn(self.context, body);
        }
        if matches!(self.phase, Phase::Starting) {
            self.guess_run()?;
        }

        let recorded = self.conversation.answers.take(self.context, request);
        // A recorded handshake needs no file, and most calls that are replayed ask for nothing else.
        if recorded.is_none() || subtype != "initialize" {
            self.load_configuration();
        }
        let lines = match recorded {
            _ if subtype == "initialize" => self.initialize(request, recorded)?,
            Some(lines) => self.replay_answer(request, &lines)?,
            None => self.lines_of_release(request)?,
        };
        if subtype == "apply_flag_settings" {
            self.reload_settings();
        }
        // The host may list the sessions as soon as it has the response.
        if let Some(title) =
            success_in(&lines).and_then(|response| control::title_set_by(request, response))
        {
            self.set_title(title);
        }
        lines.iter().try_for_each(|line| self.emit(line))?;

        if subtype == "end_session" {
            self.stdin.state = State::Closed;
            self.stdin.lines.clear();
            self.inbox.prompts.clear();
        }
        let is_in_turn = matches!(self.phase, Phase::InTurn { .. });
        let faults = self.output.printer.faults();
        if is_in_turn && subtype == "interrupt" && faults.ignores_this_interrupt() {
            self.output.note_used_faults();
        } else if is_in_turn && matches!(subtype, "interrupt" | "end_session") {
            return Err(Stop::Interrupted(Interrupt::Request));
        }
        Ok(())
    }

    /// A request can come before any prompt. Its run is then only a guess, and is not claimed.
    fn guess_run(&mut self) -> Flow {
        self.refresh_auth();
        let likely = chooser::likely_run(self.context, self.state, &self.conversation);
        if let Some(mut run) = likely.map_err(Failure::state_folder)? {
            // These were meant for the host that it was recorded with.
            if run.strategy.serves_any_call() {
                run.answers.clear();
            }
            self.take_source(&run);
        }
        Ok(())
    }

    fn initialize(
        &mut self,
        request: &HostRequest,
        recorded: Option<Vec<String>>,
    ) -> Flow<Vec<String>> {
        self.greet_in_process_servers()?;
        let mut lines = Vec::new();
        // A recording has this event on its tape.
        if let Some(title) = request.text("title")
            && recorded.is_none()
        {
            lines.push(
                self.conversation
                    .line(&Event::System(System::SessionTitleChanged {
                        title: &title,
                        renamed_remotely: false,
                    })),
            );
        }
        let recorded = recorded.and_then(|mut lines| lines.pop());
        lines.push(initialize::line(
            self.context,
            &self.conversation,
            request,
            recorded,
        ));
        Ok(lines)
    }

    /// Returns the recorded lines for this call, and makes the change that they report.
    fn replay_answer(&mut self, request: &HostRequest, recorded: &[String]) -> Flow<Vec<String>> {
        let session_id = self.conversation.session.id();
        let lines: Vec<_> = recorded
            .iter()
            .map(|line| fitted(self.context, line, request, session_id))
            .collect();
        if success_in(&lines).is_none() {
            return Ok(lines);
        }
        if request.subtype == "rewind_files" {
            self.rewind_files(request)?;
        } else {
            control::answer(self.context, &mut self.conversation, request);
        }
        Ok(lines)
    }

    /// What the release that the fake stands for prints for `request`.
    fn lines_of_release(&mut self, request: &HostRequest) -> Flow<Vec<String>> {
        let profile = self.context.profile();
        let answer = if profile.lacks_request(&request.subtype) {
            Answer::unsupported(&request.subtype)
        } else {
            self.answer_live(request)?
        };
        if answer.is_unsupported() && profile.lacks(Fact::UnknownRequestError) {
            return Ok(Vec::new());
        }
        Ok(answer.into_lines(request))
    }

    fn answer_live(&mut self, request: &HostRequest) -> Flow<Answer> {
        let conversation = &mut self.conversation;
        Ok(match request.subtype.as_str() {
            "cancel_async_message" => queue::cancel(conversation, &mut self.inbox, request),
            "claude_authenticate" => {
                conversation.is_signing_in = true;
                control::answer(self.context, conversation, request)
            }
            "claude_oauth_callback" | "claude_oauth_wait_for_completion"
                if conversation.is_signing_in =>
            {
                let what = "how a sign-in through the browser ends";
                return Err(CassetteFailure::Unknown(what.into()).into());
            }
            "end_session" => Answer::done(),
            "file_suggestions" => self.suggest_files(request),
            "generate_session_title" => self.generate_title(request),
            "get_memory_dialog" => self.memory_dialog(),
            "get_plan" => self.get_plan(),
            "interrupt" => queue::interrupt(conversation, &mut self.inbox, request),
            "list_permission_rules" => self.list_permission_rules(),
            "mcp_authenticate" => self.authenticate_server(request)?,
            "mcp_call" => self.call_for_host(request)?,
            "mcp_read_resource" => self.read_resource(request)?,
            "mcp_reconnect" | "mcp_toggle" => self.restart_server(request)?,
            "mcp_set_servers" => self.set_servers(request),
            "mcp_status" => self.server_status(request)?,
            "read_file" => self.read_file(request),
            "register_repo_root" => self.register_repo_root(request),
            "reload_output_styles" | "reload_plugins" | "reload_skills" => self.reload(request),
            "rewind_files" => self.rewind_files(request)?,
            "seed_read_state" => self.seed_read_state(request),
            "set_cwd" => self.set_cwd(request)?,
            "side_question" => self.answer_side_question(request)?,
            "update_settings" => self.update_settings(request),
            _ => control::answer(self.context, conversation, request),
        })
    }
}

/// The body of the control response among `lines`, unless it is an error.
fn success_in(lines: &[String]) -> Option<Json<'_>> {
    let response = lines
        .iter()
        .find_map(|line| Json::parse(line)?.get("response"))?;
    response.get("subtype")?.is("success").then_some(response)
}
