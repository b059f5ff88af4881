//! Writes the script for a specimen, and works out from the script alone what a host must report.

use serde_json::{Value, json};

use super::content;
use super::part::{Kind, Part, Role};
use super::specimen::Specimen;
use crate::conform::{Expect, Feature};
use crate::decode::{Outcome, Tokens};

const ANSWER: &str = "The-answer-is-heron.";

/// Text that is no part of an answer.
const THOUGHT: &str = "a-private-thought";
const SUBAGENT_ASIDE: &str = "a-subagents-aside";

/// The CLI goes on after the output cap this often in a turn.
const MOST_OUTPUT_CAPS: usize = 3;
const DEEPEST_SUBAGENT: usize = 2;

/// A script, and all that follows from it.
pub(super) struct Plan {
    pub replies: Vec<Value>,
    pub calls_mcp_tool: bool,
    /// The `--max-turns` that ends the turn, if one is to.
    pub max_turns: Option<usize>,
    /// For each compaction, how many messages of the main thread come before it.
    pub compactions: Vec<usize>,
    /// The id of the call that starts a subagent in the background.
    pub background_call: Option<String>,
    pub answer: String,
    pub expect: Expect,
}

/// The main conversation, or a subagent's.
#[derive(Default)]
struct Thread {
    /// With those of its subagents, in the order in which they are asked for.
    replies: Vec<Value>,
    /// The content and the headers of the message that is being written.
    blocks: Vec<Value>,
    headers: Option<Value>,
    messages: usize,
    /// How many of its messages called a tool.
    rounds: usize,
    /// The `id` and `is_error` of each call.
    calls: Vec<Value>,
    is_in_background: bool,
}

#[derive(Default)]
struct Planner {
    main: Thread,
    /// The subagents that are running, the innermost last.
    subagents: Vec<Thread>,
    /// The replies of the subagent in the background, which the fake plays after the answer.
    background_replies: Vec<Value>,
    background_call: Option<String>,
    /// A turn that fails gives no second result, so its subagents stay in the foreground.
    is_to_fail: bool,
    /// The odd words that wait for the next piece of content.
    words: Vec<Part>,
    /// How many of the next calls share their message with the call after them.
    parallel_calls: usize,
    calls_made: usize,
    calls_mcp_tool: bool,
    output_caps: usize,
    compactions: Vec<usize>,
    tokens: Tokens,
}

impl Plan {
    pub fn of(specimen: &Specimen) -> Self {
        let ending = specimen.with_role(Role::Ending).next_back();
        let is_cut_off = specimen.with_role(Role::FatalFault).next().is_some();
        let mut planner = Planner {
            is_to_fail: ending.is_some() || is_cut_off,
            ..Planner::default()
        };
        for part in &specimen.0 {
            planner.add(*part);
        }
        let mut plan = planner.finish(ending.map(|part| part.kind));

        // Such faults change the figures, or take away the events that hold them.
        if is_cut_off || specimen.has(Kind::JunkFigure) || specimen.has(Kind::MissingFigure) {
            plan.expect.tokens = None;
        }
        if is_cut_off {
            plan.expect.outcome = Some(Outcome::Truncated);
            plan.expect.fields.clear();
        }
        plan
    }
}

impl Planner {
    fn add(&mut self, part: Part) {
        match part.kind {
            Kind::Subagent | Kind::BackgroundSubagent => self.start_subagent(part.kind),
            Kind::SubagentEnds | Kind::SubagentFails => self.end_subagent(part.kind),
            Kind::Text => {
                let start = match self.subagents.len() {
                    0 => "I will look.",
                    _ => SUBAGENT_ASIDE,
                };
                let text = self.text(start);
                self.add_block(json!({"type": "text", "text": text}));
            }
            Kind::Thinking => {
                let thought = self.text(THOUGHT);
                self.add_block(json!({"type": "thinking", "thinking": thought}));
            }
            Kind::EmptyThinking => self.add_block(json!({"type": "thinking", "thinking": ""})),
            Kind::RedactedThinking => {
                self.add_block(json!({"type": "redacted_thinking", "data": THOUGHT}));
            }
            Kind::ServerTool => {
                let id = self.next_call_id();
                for block in content::server_tool(&id, &self.text("news")) {
                    self.add_block(block);
                }
            }
            Kind::Parallel => self.parallel_calls += part.choose(&[1, 1, 2, 3]),
            Kind::Bash
            | Kind::BashError
            | Kind::BashEmpty
            | Kind::Read
            | Kind::ReadImage
            | Kind::ToolSearch
            | Kind::Mcp
            | Kind::McpError
            | Kind::McpImage => self.call_tool(part.kind),
            Kind::ApiRetry => {
                self.end_round();
                let status = part.choose(&[529, 500, 503]);
                self.thread().replies.push(json!({ "status": status }));
            }
            Kind::OutputCap => self.reach_output_cap(),
            Kind::LimitWarning => self.thread().headers = Some(content::limit_warning(part)),
            Kind::Compaction => self.compact(),
            kind if kind.role() == Role::Words => self.words.push(part),
            // The rest is no part of the script, or is its end.
            _ => {}
        }
    }

    fn thread(&mut self) -> &mut Thread {
        self.subagents.last_mut().unwrap_or(&mut self.main)
    }

    /// `start`, and after it the odd words that wait.
    fn text(&mut self, start: &str) -> String {
        let mut text = start.to_owned();
        for part in self.words.drain(..) {
            text += &format!(" {} .", content::words(part));
        }
        text
    }

    /// A message's tool calls are its last blocks, so other content starts the next message.
    fn add_block(&mut self, block: Value) {
        self.end_round();
        self.thread().blocks.push(block);
    }

    fn next_call_id(&mut self) -> String {
        self.calls_made += 1;
        format!("toolu_{:03}", self.calls_made)
    }

    fn add_call(&mut self, block: Value) {
        let thread = self.thread();
        let is_error = block["is_error"] == true;
        thread
            .calls
            .push(json!({"id": block["id"], "is_error": is_error}));
        thread.blocks.push(block);
    }

    fn call_tool(&mut self, kind: Kind) {
        let id = self.next_call_id();
        let text = self.text("hi");
        let call = content::tool_call(kind, &id, &text);
        self.calls_mcp_tool |= call["name"] == content::MCP_TOOL;
        self.add_call(call);
        if self.parallel_calls == 0 {
            self.end_round();
        } else {
            self.parallel_calls -= 1;
        }
    }

    /// Ends the message that is being written, if it calls a tool.
    fn end_round(&mut self) {
        let last = self.thread().blocks.last();
        if last.is_some_and(|block| block["type"] == "tool_use") {
            self.thread().rounds += 1;
            self.end_message("tool_use");
        }
    }

    /// Each message has counts of its own, so that a host cannot get their sum right by chance.
    fn end_message(&mut self, stop_reason: &str) {
        let output = 20 + self.tokens.output % 17;
        let input = 100 + self.tokens.input % 53;
        let cache_read = self.tokens.input;
        self.tokens.input += input;
        self.tokens.output += output;
        self.tokens.cache_read += cache_read;

        let thread = self.thread();
        thread.messages += 1;
        thread.replies.push(json!({
            "blocks": std::mem::take(&mut thread.blocks),
            "headers": thread.headers.take().unwrap_or(json!({})),
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": input,
                "output_tokens": output,
                "cache_read_input_tokens": cache_read,
            },
        }));
    }

    fn say(&mut self, text: &str, stop_reason: &str) {
        self.add_block(json!({"type": "text", "text": text}));
        self.end_message(stop_reason);
    }

    fn reach_output_cap(&mut self) {
        if self.subagents.is_empty() && self.output_caps < MOST_OUTPUT_CAPS {
            self.output_caps += 1;
            let text = self.text(&format!("Part {},", self.output_caps));
            self.say(&text, "max_tokens");
        }
    }

    /// The compaction comes before the main thread's next message.
    fn compact(&mut self) {
        self.end_round();
        self.compactions.push(self.main.messages);
    }

    fn start_subagent(&mut self, kind: Kind) {
        if self.subagents.len() == DEEPEST_SUBAGENT {
            return;
        }
        let id = self.next_call_id();
        let may_wait =
            self.subagents.is_empty() && self.background_call.is_none() && !self.is_to_fail;
        let is_in_background = kind == Kind::BackgroundSubagent && may_wait;
        if is_in_background {
            self.background_call = Some(id.clone());
        }
        let input = json!({
            "description": "Count",
            "prompt": self.text("Count the sheep."),
            "run_in_background": is_in_background,
        });
        self.add_call(json!({"type": "tool_use", "id": id, "name": "Agent", "input": input}));
        self.end_round();
        self.subagents.push(Thread {
            is_in_background,
            ..Thread::default()
        });
    }

    fn end_subagent(&mut self, kind: Kind) {
        if self.subagents.is_empty() {
            return;
        }
        self.end_round();
        let has_failed = kind == Kind::SubagentFails;
        if has_failed {
            let error = content::final_error(529, "Overloaded");
            self.thread().replies.push(error);
        } else {
            // A subagent's last message is its report, which a host may well show.
            self.thread().blocks.retain(|block| block["type"] != "text");
            let report = self.text("Seven sheep.");
            self.say(&report, "end_turn");
        }
        let subagent = self.subagents.pop().unwrap_or_default();
        if subagent.is_in_background {
            self.background_replies = subagent.replies;
            return;
        }
        let parent = self.thread();
        parent.replies.extend(subagent.replies);
        if let Some(call) = parent.calls.last_mut() {
            call["is_error"] = has_failed.into();
        }
    }

    fn finish(mut self, ending: Option<Kind>) -> Plan {
        while !self.subagents.is_empty() {
            self.end_subagent(Kind::SubagentEnds);
        }
        self.end_round();
        self.words.retain(|part| content::suits_an_answer(*part));
        let answer = self.text(ANSWER);
        let mut max_turns = None;
        let mut is_counted = true;
        let outcome = match ending {
            None => {
                self.answer(&answer);
                // A host may end the turn at the first of the two results.
                is_counted = self.background_call.is_none();
                Outcome::Completed
            }
            Some(Kind::MaxTurns) => {
                self.parallel_calls = 0;
                self.call_tool(Kind::Bash);
                max_turns = Some(self.main.rounds);
                Outcome::MaxTurns
            }
            Some(kind) => {
                let (reply, outcome) = content::ending(kind);
                // How the CLI counts a message that it drops is not the script's to say.
                is_counted = reply.get("text").is_none();
                self.main.replies.push(reply);
                outcome
            }
        };
        let expect = Expect {
            outcome: Some(outcome),
            hides: vec![THOUGHT.into(), SUBAGENT_ASIDE.into()],
            tokens: is_counted.then_some(self.tokens),
            fields: [(Feature::ToolCalls, self.main.calls.into())].into(),
            ..Expect::default()
        };
        Plan {
            replies: self.main.replies,
            calls_mcp_tool: self.calls_mcp_tool,
            max_turns,
            compactions: self.compactions,
            background_call: self.background_call,
            answer,
            expect,
        }
    }

    /// After a subagent in the background, the model gives the same answer once more.
    fn answer(&mut self, answer: &str) {
        self.say(answer, "end_turn");
        if self.background_call.is_some() {
            self.main.replies.append(&mut self.background_replies);
            self.say(answer, "end_turn");
        }
    }
}
