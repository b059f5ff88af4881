//! What the pinned CLI reports as each model's price and limits.

/// Prices are in dollars for a million tokens.
#[derive(Debug, Clone, Copy)]
pub struct Model {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub context: u64,
    pub max_output: u64,
    pub is_known: bool,
}

/// Writing to the cache costs this many times as much as plain input.
pub const CACHE_WRITE_FACTOR: f64 = 1.25;

const MILLION: u64 = 1_000_000;

/// The name, the prices of input, output and cache reads, the context window and the output cap.
/// A very long prompt costs more on claude-haiku-5-5, which is left out.
const MEASURED: [(&str, f64, f64, f64, u64, u64); 11] = [
    ("claude-opus-5-6", 4.0, 20.0, 0.2, MILLION, 128_000),
    ("claude-sonnet-5-6", 2.0, 10.0, 0.1, MILLION, 128_000),
    ("claude-haiku-5-5", 0.1, 0.5, 0.01, MILLION, 128_000),
    ("claude-fable-5-2", 8.0, 40.0, 0.2, MILLION, 128_000),
    ("claude-opus-5-5", 4.0, 20.0, 0.2, MILLION, 128_000),
    ("claude-sonnet-5-5", 2.0, 10.0, 0.1, MILLION, 128_000),
    ("claude-opus-4-8", 5.0, 25.0, 0.5, MILLION, 64_000),
    ("claude-sonnet-5", 2.0, 10.0, 0.2, MILLION, 64_000),
    ("claude-sonnet-4-6", 3.0, 15.0, 0.3, 200_000, 32_000),
    ("claude-sonnet-4-5", 3.0, 15.0, 0.3, 200_000, 32_000),
    ("claude-haiku-4-5", 1.0, 5.0, 0.1, 200_000, 32_000),
];

/// The name without its date, and without the suffix that asks for a long context.
pub fn canonical(model: &str) -> &str {
    let model = model.strip_suffix("[1m]").unwrap_or(model);
    match model.rsplit_once('-') {
        Some((name, date)) if date.len() == 8 && date.starts_with("20") => name,
        _ => model,
    }
}

/// The CLI prices a model that it does not know as its default one.
pub fn of(model: &str) -> Model {
    let measured = MEASURED.iter().find(|row| row.0 == canonical(model));
    let &(_, input, output, cache_read, context, max_output) = measured.unwrap_or(&MEASURED[0]);
    Model {
        input,
        output,
        cache_read,
        context: if model.ends_with("[1m]") {
            MILLION
        } else {
            context
        },
        max_output: if measured.is_some() {
            max_output
        } else {
            32_000
        },
        is_known: measured.is_some(),
    }
}
