//! Redaction that goes by a value's place in a JSON document.

use std::borrow::Cow;
use std::collections::HashSet;

use super::arguments::learn_from_flags;
use super::patterns::names_secret;
use super::placeholder::{EMAIL, ORGANIZATION, PREFIX, SECRET};
use super::scrubber::{Scrubber, credential_in};
use super::tokens::{Token, tokens};
use crate::decode::Json;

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

pub(super) const ACCOUNT: &[(&str, &str)] = &[
    ("email", EMAIL),
    ("emailAddress", EMAIL),
    ("organization", ORGANIZATION),
    ("organizationName", ORGANIZATION),
    ("organizationUuid", ORGANIZATION),
    ("orgName", ORGANIZATION),
    ("orgId", ORGANIZATION),
];

/// The keys under which a key's name is the user's, and may mean anything.
const CONVERSATION: &[&str] = &[
    "message",
    "event",
    "input",
    "tool_input",
    "updatedInput",
    "tool_use_result",
    "tool_response",
    "structured_output",
    "mcp_response",
];

/// The strings that their place gives away, in order, each with its new text.
pub(super) fn replacements<'a>(json: Json<'a>, scrubber: &mut Scrubber) -> Vec<(Json<'a>, String)> {
    let logins = objects_with_key(json, "loggedIn");
    let (mut place, mut depth, mut found) = (Place::default(), 0_usize, Vec::new());
    // The places to go back to, and at which depth. Most levels change nothing.
    let mut outer = Vec::new();
    let (mut key, mut last_argument) = (None::<Cow<'_, str>>, Cow::Borrowed(""));
    for (position, token) in tokens(json).enumerate() {
        match (token, key.take()) {
            (Token::Key(name), _) => key = name.text(),
            (Token::Open { is_list }, key) => {
                let mut inner = key.map_or(place, |key| place.inside(&key, is_list));
                inner.account |= logins.contains(&position);
                if inner != place {
                    outer.push((depth, std::mem::replace(&mut place, inner)));
                }
                (depth, last_argument) = (depth + 1, "".into());
            }
            (Token::Close, _) => {
                depth -= 1;
                place = outer.pop_if(|(at, _)| *at == depth).map_or(place, |(_, outer)| outer);
            }
            (Token::Scalar(value), Some(key)) => {
                found.extend(place.replacement(&key, value, scrubber).map(|new| (value, new)))
            }
            (Token::Scalar(item), None) => {
                if let Some(argument) = place.arguments.then(|| item.text()).flatten() {
                    learn_from_flags([&*last_argument, &argument].into_iter(), scrubber);
                    last_argument = argument;
                }
            }
        }
    }
    found
}

/// The positions of the tokens that open them.
fn objects_with_key(json: Json<'_>, key: &str) -> HashSet<usize> {
    let (mut open, mut found) = (Vec::new(), HashSet::new());
    if json.raw().contains(key) {
        for (position, token) in tokens(json).enumerate() {
            match token {
                Token::Open { .. } => open.push(position),
                Token::Close => drop(open.pop()),
                Token::Key(name) if name.is(key) => found.extend(open.last()),
                _ => {}
            }
        }
    }
    found
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Place {
    conversation: bool,
    catalogue: bool,
    account: bool,
    /// In a server's `headers` or `env`, where any value may be a credential.
    credentials: bool,
    /// In a server's `args`.
    arguments: bool,
}

impl Place {
    fn inside(self, key: &str, is_list: bool) -> Place {
        let conversation = self.conversation || CONVERSATION.contains(&key);
        Place {
            conversation,
            // A host's own `agents` are an object. The CLI's catalogues are lists.
            catalogue: !conversation && (self.catalogue || is_list && CATALOGUES.contains(&key)),
            account: !conversation && (self.account || matches!(key, "account" | "oauthAccount")),
            credentials: !conversation && matches!(key, "headers" | "env" | "variables"),
            arguments: key == "args",
        }
    }

    fn replacement(self, key: &str, value: Json<'_>, scrubber: &mut Scrubber) -> Option<String> {
        let account_field = ACCOUNT.iter().find(|(name, _)| self.account && *name == key);
        let prose = self.catalogue && PROSE.iter().any(|part| key.to_lowercase().contains(part));
        if !(prose || account_field.is_some() || self.credentials || names_secret(key)) {
            return None;
        }
        let text = value.text().filter(|text| !text.is_empty() && !text.contains(PREFIX))?;
        let credential = credential_in(&text);
        if prose {
            Some(String::new())
        } else if let Some((_, placeholder)) = account_field {
            scrubber.learn_name(&text, placeholder);
            Some((*placeholder).to_owned())
        } else if looks_random(credential) || (!self.conversation && !credential.is_empty()) {
            // `NODE_ENV=production` is blanked here, but "production" may stay in the answer.
            if names_secret(key) || looks_random(credential) {
                scrubber.learn_secret(&text);
            }
            Some(text.replace(credential, SECRET))
        } else {
            None
        }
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
