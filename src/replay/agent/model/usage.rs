//! Adds up the tokens and the cost of a turn.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::protocol::prices::{self, CACHE_WRITE_FACTOR};

/// What a web search costs, in dollars.
const SEARCH_PRICE: f64 = 0.01;

#[derive(Debug, Default)]
pub struct Usage {
    /// Of the main conversation alone.
    pub main: Tokens,
    /// The same without its latest response.
    pub main_before_last: Tokens,
    /// Of all conversations.
    by_model: BTreeMap<String, Tokens>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    cache_write: u64,
    thinking: u64,
    searches: u64,
}

impl Usage {
    pub fn add(&mut self, model: &str, tokens: Tokens, is_main: bool) {
        self.by_model.entry(model.into()).or_default().add(tokens);
        if is_main {
            self.main_before_last = self.main;
            self.main.add(tokens);
        }
    }

    pub fn cost(&self) -> f64 {
        let costs = self.by_model.iter().map(|(model, own)| own.cost(model));
        // The sum of no numbers would be -0.
        costs.fold(0.0, |sum, cost| sum + cost)
    }

    /// The `modelUsage` of a result.
    pub fn by_model(&self) -> Map<String, Value> {
        let models = self.by_model.iter();
        models
            .map(|(model, tokens)| (model.clone(), tokens.model_usage(model)))
            .collect()
    }
}

impl Tokens {
    /// Reads the `usage` of a message.
    pub fn of(usage: &Value) -> Self {
        let count = |path| usage.pointer(path).and_then(Value::as_u64).unwrap_or(0);
        Tokens {
            input: count("/input_tokens"),
            output: count("/output_tokens"),
            cache_read: count("/cache_read_input_tokens"),
            cache_write: count("/cache_creation_input_tokens"),
            thinking: count("/output_tokens_details/thinking_tokens"),
            searches: count("/server_tool_use/web_search_requests"),
        }
    }

    pub fn total(self) -> u64 {
        let parts = [self.input, self.output, self.cache_read, self.cache_write];
        parts.into_iter().fold(0, u64::saturating_add)
    }

    /// The `usage` of a result.
    pub fn usage(self) -> Value {
        json!({
            "input_tokens": self.input,
            "cache_creation_input_tokens": self.cache_write,
            "cache_read_input_tokens": self.cache_read,
            "output_tokens": self.output,
            "output_tokens_details": {"thinking_tokens": self.thinking},
            "server_tool_use": {"web_search_requests": self.searches, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0},
            "inference_geo": "",
            "iterations": [],
            "speed": "standard",
            "fallback_credit": null,
        })
    }

    fn add(&mut self, more: Tokens) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.thinking = self.thinking.saturating_add(more.thinking);
        self.searches = self.searches.saturating_add(more.searches);
    }

    fn cost(self, model: &str) -> f64 {
        let price = prices::of(model);
        let at = |tokens: u64, price: f64| tokens as f64 / 1e6 * price;
        at(self.input, price.input)
            + at(self.output, price.output)
            + at(self.cache_read, price.cache_read)
            + at(self.cache_write, price.input * CACHE_WRITE_FACTOR)
            + self.searches as f64 * SEARCH_PRICE
    }

    fn model_usage(self, model: &str) -> Value {
        let limits = prices::of(model);
        json!({
            "inputTokens": self.input,
            "outputTokens": self.output,
            "cacheReadInputTokens": self.cache_read,
            "cacheCreationInputTokens": self.cache_write,
            "webSearchRequests": self.searches,
            "costUSD": self.cost(model),
            "contextWindow": limits.context,
            "maxOutputTokens": limits.max_output,
            "thinkingTokens": self.thinking,
            "cacheCreationEphemeral5mInputTokens": 0,
            "cacheCreationEphemeral1hInputTokens": 0,
            "canonicalModel": prices::canonical(model),
            "provider": "firstParty",
            "costBasis": if limits.is_known { "list" } else { "unknown" },
        })
    }
}
