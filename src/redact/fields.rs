//! Redaction that goes by a value's place in a JSON document.

use std::borrow::Cow;
use std::path::Path;

use super::patterns::names_secret;
use super::placeholder::{EMAIL, ORGANIZATION, PREFIX, SECRET};
use super::scrubber::{Scrubber, credential_in};
use crate::decode::Json;
use crate::splice::{Splice, quote};

/// The lists in which the CLI describes what is installed, the user's own additions included.
const CATALOGUES: &[&str] = &[
    "commands",
    "slash_commands",
    "agents",
    "skills",
    "plugins",
    "models",
    "unavailable_models",
    "output_styles",
];

/// Parts of the keys that hold prose there, such as `menuDescription` and `argumentHint`.
const PROSE: &[&str] = &["description", "hint", "whentouse", "when_to_use"];

const ACCOUNT: &[(&str, &str)] = &[
    ("email", EMAIL),
    ("emailAddress", EMAIL),
    ("organization", ORGANIZATION),
    ("organizationName", ORGANIZATION),
    ("organizationUuid", ORGANIZATION),
    ("orgName", ORGANIZATION),
    ("orgId", ORGANIZATION),
];

/// Below this, values are scrubbed as text only.
const DEEPEST: usize = 32;

/// Redacts a line, an argument or any other text, and learns the secrets that it names.
pub(crate) fn redact<'a>(text: &'a str, scrubber: &mut Scrubber) -> Cow<'a, str> {
    let mut walk = Walk { splice: Splice::new(text), scrubber };
    match walk.splice.find("").first().filter(|root| root.raw().starts_with(['{', '['])) {
        Some(root) => walk.value(*root, Place::default(), 0),
        None => return redact_plain(text, scrubber),
    }
    let by_field = if walk.splice.changes_anything() {
        Cow::Owned(walk.splice.finish())
    } else {
        Cow::Borrowed(text)
    };
    // A second pass, as a secret may stand in the line before the field that names it.
    scrub_strings(&by_field, scrubber).map_or(by_field, Cow::Owned)
}

/// `auth status` prints one field per line, as indented JSON or as text.
fn redact_plain<'a>(text: &'a str, scrubber: &mut Scrubber) -> Cow<'a, str> {
    if let Some((label, value)) = text.split_once(':').filter(|_| scrubber.reads_account_lines) {
        let label = label.trim().trim_matches('"');
        if let Some((_, placeholder)) =
            ACCOUNT.iter().find(|(key, _)| key.eq_ignore_ascii_case(label))
        {
            let value = value.lines().next().unwrap_or_default().trim().trim_end_matches(',');
            if value != "null" {
                scrubber.learn_name(value.trim_matches('"'), placeholder);
            }
        }
    }
    scrubber.text(text)
}

/// Scrubs each string of valid JSON by its text, so that no escape hides or splits a match.
fn scrub_strings(json: &str, scrubber: &Scrubber) -> Option<String> {
    let mut clean = String::new();
    let (mut done, mut open, mut escaped_until) = (0, None, 0);
    for at in memchr::memchr2_iter(b'"', b'\\', json.as_bytes()) {
        if at < escaped_until {
            continue;
        }
        if json.as_bytes()[at] == b'\\' {
            escaped_until = at + 2;
        } else if let Some(start) = open.take() {
            let text = Json::parse(&json[start..=at])?.text()?;
            if let Cow::Owned(scrubbed) = scrubber.text(&text) {
                clean.extend([&json[done..start], &quote(&scrubbed)]);
                done = at + 1;
            }
        } else {
            open = Some(at);
        }
    }
    (done > 0).then(|| clean + &json[done..])
}

/// Learns from the files that configure servers: the CLI may repeat what is in them.
pub(super) fn learn_from_files(argv: &[String], cwd: &Path, scrubber: &mut Scrubber) {
    for value in argv.iter().map(|argument| split_argument(argument).1).chain([".mcp.json"]) {
        let path = cwd.join(value);
        let is_config = path.metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
        if let Some(text) = is_config.then(|| std::fs::read_to_string(path).ok()).flatten() {
            redact(&text, scrubber);
        }
    }
}

/// Redacts a command line. An argument may repeat a secret that only a later one names.
pub(crate) fn redact_arguments(argv: &[String], scrubber: &mut Scrubber) -> Vec<String> {
    learn_from_flags(argv.iter().map(String::as_str), scrubber);
    let mut pass = |argv: &[String]| -> Vec<String> {
        argv.iter()
            .map(|argument| split_argument(argument))
            .map(|(flag, value)| format!("{flag}{}", redact(value, scrubber)))
            .collect()
    };
    let once = pass(argv);
    if once == argv { once } else { pass(&once) }
}

/// `--flag=` and its value, which may be JSON.
fn split_argument(argument: &str) -> (&str, &str) {
    let flag_end = argument
        .find(['=', ' '])
        .filter(|at| argument.starts_with("--") && argument[*at..].starts_with('='));
    argument.split_at(flag_end.map_or(0, |at| at + 1))
}

fn learn_from_flags<'a>(words: impl Iterator<Item = &'a str>, scrubber: &mut Scrubber) {
    let mut previous = "";
    for word in words {
        let (name, value) = match word.split_once(['=', ':']) {
            Some((name, value)) if !name.contains(' ') && names_secret(name) => (name, value),
            _ if previous.starts_with('-') && !previous.contains('=') => (previous, word),
            _ => ("", ""),
        };
        if names_secret(name) {
            scrubber.learn_secret(value);
        }
        previous = word;
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// In a message or a tool's input, where a key's name is the user's and may mean anything.
    conversation: bool,
    catalogue: bool,
    account: bool,
    /// In a server's `headers` or `env`, where any value may be a credential.
    credentials: bool,
}

struct Walk<'a, 's> {
    splice: Splice<'a>,
    scrubber: &'s mut Scrubber,
}

impl<'a> Walk<'a, '_> {
    fn value(&mut self, value: Json<'a>, place: Place, depth: usize) {
        if depth == DEEPEST || !value.raw().starts_with(['{', '[']) {
            return;
        }
        for item in value.items() {
            self.value(item, place, depth + 1);
        }
        let members = value.entries();
        let place = Place {
            account: place.account || members.iter().any(|(key, _)| key == "loggedIn"),
            ..place
        };
        for (key, member) in members {
            if member.raw().starts_with('"') {
                self.string(&key, member, place);
                continue;
            }
            if key == "args" {
                let words: Vec<_> = member.items().into_iter().filter_map(Json::text).collect();
                learn_from_flags(words.iter().map(|word| &**word), self.scrubber);
            }
            let conversation = place.conversation
                || matches!(
                    &*key,
                    "message"
                        | "event"
                        | "input"
                        | "tool_input"
                        | "updatedInput"
                        | "tool_use_result"
                        | "tool_response"
                        | "structured_output"
                        | "mcp_response"
                );
            let inner = Place {
                conversation,
                // A host's own `agents` are an object. The CLI's catalogues are lists.
                catalogue: !conversation
                    && (place.catalogue
                        || (CATALOGUES.contains(&&*key) && member.raw().starts_with('['))),
                account: !conversation
                    && (place.account || matches!(&*key, "account" | "oauthAccount")),
                credentials: !conversation && matches!(&*key, "headers" | "env" | "variables"),
            };
            self.value(member, inner, depth + 1);
        }
    }

    fn string(&mut self, key: &str, value: Json<'a>, place: Place) {
        let account_field = ACCOUNT.iter().find(|(name, _)| place.account && *name == key);
        let prose = place.catalogue && PROSE.iter().any(|part| key.to_lowercase().contains(part));
        if !(prose || account_field.is_some() || place.credentials || names_secret(key)) {
            return;
        }
        let text = value.text().unwrap_or_default();
        if text.is_empty() || text.contains(PREFIX) {
            return;
        }
        let credential = credential_in(&text);
        let replacement = if prose {
            String::new()
        } else if let Some((_, placeholder)) = account_field {
            self.scrubber.learn_name(&text, placeholder);
            (*placeholder).to_owned()
        } else if looks_random(credential) || (!place.conversation && !credential.is_empty()) {
            // `NODE_ENV=production` is blanked here, but "production" may stay in the answer.
            if names_secret(key) || looks_random(credential) {
                self.scrubber.learn_secret(&text);
            }
            text.replace(credential, SECRET)
        } else {
            return;
        };
        self.splice.put(value, quote(&replacement));
    }
}

fn looks_random(text: &str) -> bool {
    text.len() >= 12
        && !text.starts_with(['/', '.'])
        && !text.contains("://")
        && !text.contains(char::is_whitespace)
        && text.contains(|c: char| c.is_ascii_digit())
        && text.contains(|c: char| c.is_ascii_alphabetic())
}
