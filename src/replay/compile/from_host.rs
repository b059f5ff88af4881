//! What the host sent: prompts, requests, and the replies that a tape waits for.

use std::io::{self, Write};

use super::{Compiler, HostState, Prompt};
use crate::decode::{Event, Json, Kind};
use crate::protocol::args::{hook_ids, prompt_of};
use crate::protocol::queue::can_share_turn;
use crate::replay::store::tape::{StepKind, TapeWriter};

impl Compiler {
    pub(super) fn host_line(
        &mut self,
        ms: u64,
        bytes: &[u8],
        tape: &mut TapeWriter<impl Write>,
    ) -> io::Result<()> {
        let text = String::from_utf8_lossy(bytes);
        let Some((event, line)) = Event::parse(text.trim()).zip(Json::parse(&text)) else {
            return Ok(());
        };
        match event.kind {
            Kind::User(_) => {
                let is_queued = self.is_busy();
                self.prompts.push_back(Prompt {
                    text: prompt_of(line),
                    uuid: line.text_at("uuid").map(Into::into),
                    ms,
                    is_queued,
                    can_share_turn: can_share_turn(line),
                    is_due: false,
                    reports: Vec::new(),
                });
            }
            Kind::ControlRequest {
                id,
                request: Some(request),
            } => match request.text_at("subtype").as_deref() {
                Some("interrupt") if self.is_busy() => {
                    self.open_turn(tape)?;
                    self.turn.interrupts += 1;
                    return tape.step(self.meta.number, StepKind::AwaitInterrupt, ms, b"");
                }
                subtype => {
                    if subtype == Some("initialize") {
                        self.meta.hook_ids = hook_ids(request);
                        self.initialize = Some(request.raw().into());
                    }
                    // The CLI then exits because the host asked it to, as at the end of stdin.
                    if subtype == Some("end_session") {
                        self.host_state = HostState::ClosedStdin;
                    }
                    self.asked.insert(id.into(), request.raw().into());
                }
            },
            Kind::ControlResponse(Some(response)) => {
                let id = response.text_at("request_id").unwrap_or_default();
                if self.awaited.remove(&*id) {
                    let reply = response.raw().as_bytes();
                    tape.step(self.meta.number, StepKind::AwaitReply, ms, reply)?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
