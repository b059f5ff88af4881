//! What has happened in this process, as far as the host can ask about it later.

use std::time::{Duration, Instant};

use serde_json::Value;

/// What is said after this much is left out of an export.
const MOST_EXPORTED_BYTES: usize = 1 << 20;

pub struct Activity {
    started: Instant,
    pub lines_added: usize,
    pub lines_removed: usize,
    /// The prompts and the model's texts.
    said: String,
    first_prompt: Option<String>,
}

impl Default for Activity {
    fn default() -> Self {
        Activity {
            started: Instant::now(),
            lines_added: 0,
            lines_removed: 0,
            said: String::new(),
            first_prompt: None,
        }
    }
}

impl Activity {
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn has_prompt(&self) -> bool {
        self.first_prompt.is_some()
    }

    pub fn note_prompt(&mut self, text: &str) {
        self.first_prompt
            .get_or_insert_with(|| text.chars().take(50).collect());
        self.note_words('❯', text);
    }

    pub fn note_answer(&mut self, text: &str) {
        self.note_words('●', text);
    }

    fn note_words(&mut self, mark: char, text: &str) {
        if self.said.len() + text.len() <= MOST_EXPORTED_BYTES {
            self.said += &format!("\n{mark} {text}\n");
        }
    }

    /// Counts the lines that a Write or an Edit changed. `details` is its `tool_use_result`.
    pub fn note_change(&mut self, details: &Value) {
        if details["type"] == "create" {
            self.lines_added += details["content"]
                .as_str()
                .unwrap_or_default()
                .lines()
                .count();
        }
        let hunks = details["structuredPatch"].as_array().into_iter().flatten();
        let lines = hunks.filter_map(|hunk| hunk["lines"].as_array()).flatten();
        for line in lines.filter_map(Value::as_str) {
            self.lines_added += usize::from(line.starts_with('+'));
            self.lines_removed += usize::from(line.starts_with('-'));
        }
    }

    /// The answer to `export_conversation`.
    pub fn export(&self) -> Value {
        let prompt = self
            .first_prompt
            .as_deref()
            .unwrap_or("conversation")
            .to_lowercase();
        let words = prompt.split(|sign: char| !sign.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let time = jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S");
        serde_json::json!({
            "text": self.said.trim_end(),
            "default_filename": format!("{time}-{}.txt", words.join("-")),
        })
    }
}
