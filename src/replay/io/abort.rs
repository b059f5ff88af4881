//! Error results that the live call causes. They are made from those of built-ins.

use super::{Fake, Flow, new_uuid, totals};
use crate::cassette::{Cassette, Opened, Stream};
use crate::util::splice::{Splice, quote};

impl Fake<'_> {
    /// Ends a turn that the host interrupted where the recorded host did not.
    pub(super) fn report_interruption<'a>(
        &mut self,
        pending: impl Iterator<Item = &'a String>,
    ) -> Flow {
        let mut reason = ("[Request interrupted by user]", "aborted_streaming");
        for id in pending {
            reason = (
                "[Request interrupted by user for tool use]",
                "aborted_tools",
            );
            self.emit(&format!(
                "{{\"type\":\"control_cancel_request\",\"request_id\":{}}}\n",
                quote(id)
            ))?;
        }
        let message = format!(
            r#"{{"role":"user","content":[{{"type":"text","text":"{}"}}]}}"#,
            reason.0
        );
        self.emit_new(&format!(
            r#""type":"user","message":{message},"parent_tool_use_id":null"#
        ))?;
        let recorded = recorded_result("sdk/interrupt")?;
        let result = totals::rebase(
            &recorded,
            totals::of(&recorded).as_deref(),
            self.session.totals.as_deref(),
        );
        let mut splice = Splice::new(&result);
        splice
            .replace("terminal_reason", &quote(reason.1))
            .replace("model_usage_since_last_result", "{}");
        self.emit_result(splice)
    }

    /// Fails as the CLI does once it has chosen its output format.
    pub(super) fn fail_before_turn(&mut self, message: &str) -> Flow {
        if self.printer.format.is_stream() {
            let recorded = crate::util::splice::remove(
                &recorded_result("session/not-found")?,
                "startup_failure_reason",
            );
            let mut splice = Splice::new(&recorded);
            splice.replace("errors", &format!("[{}]", quote(message)));
            self.emit_result(splice)?;
        }
        self.refuse(message)
    }

    fn emit_result(&mut self, mut result: Splice<'_>) -> Flow {
        result
            .replace("session_id", &quote(self.session.id(None)))
            .replace("uuid", &quote(&new_uuid()));
        result.replace("result_index", &self.progress.results.to_string());
        self.progress.results += 1;
        self.emit(&result.finish())
    }
}

fn recorded_result(builtin: &str) -> anyhow::Result<String> {
    let run = Cassette::read(Opened::builtin(builtin)?)?
        .runs
        .swap_remove(0);
    let result = run
        .lines(Stream::Stdout)
        .rfind(|line| line.contains(r#""type":"result""#));
    Ok(result.unwrap_or_default().into())
}
