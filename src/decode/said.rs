//! The main thread's last text. It is needed only if the result has no answer, so it stays escaped.

use super::Json;
use super::json::unescape;
use super::limits::MOST_SAID_BYTES;
use super::verdict::Problems;

#[derive(Debug, Default)]
pub(super) struct Said {
    message_id: String,
    blocks: Escaped,
    deltas: Escaped,
}

#[derive(Debug, Default)]
struct Escaped {
    text: String,
    is_cut: bool,
}

impl Said {
    pub fn add_block(&mut self, message_id: &str, text: Json<'_>) {
        if self.message_id != message_id || message_id.is_empty() {
            message_id.clone_into(&mut self.message_id);
            self.blocks.clear();
        }
        self.forget_deltas();
        self.blocks.add(text);
    }

    pub fn add_delta(&mut self, text: Json<'_>) {
        self.deltas.add(text);
    }

    pub fn forget_deltas(&mut self) {
        self.deltas.clear();
    }

    pub fn into_text(self, problems: &mut Problems) -> Option<String> {
        let last = if self.deltas.text.is_empty() { self.blocks } else { self.deltas };
        if last.is_cut {
            let limit = MOST_SAID_BYTES >> 20;
            problems.note(
                "",
                &format!("a message's text over {limit} MiB, of which the start is kept"),
            );
        }
        unescape(&last.text).filter(|text| !text.is_empty()).map(Into::into)
    }
}

impl Escaped {
    fn add(&mut self, text: Json<'_>) {
        self.is_cut = self.text.len() >= MOST_SAID_BYTES;
        if !self.is_cut {
            self.text.extend(text.escaped());
        }
    }

    fn clear(&mut self) {
        self.text.clear();
        self.is_cut = false;
    }
}
