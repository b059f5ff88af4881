//! Finds the credential in a URL, whatever punctuation it holds.

use std::ops::Range;

use super::value::within_reach;
use super::{Word, is_word_byte, run_length};
use crate::redact::words::{is_number, is_stand_in, looks_random};

/// The password of the URL whose scheme is `word`.
pub(super) fn password_after(word: Word<'_>) -> Option<Range<usize>> {
    let after = word.after();
    let password = if let Some(rest) = after.strip_prefix("://").or(after.strip_prefix(":\\/\\/")) {
        credential_in(url_at(rest))?
    } else if word.as_str() == "tcp" && after.starts_with('(') {
        // Go's MySQL driver takes `user:password@tcp(host)/database`.
        let login = word
            .before()
            .strip_suffix('@')?
            .rsplit([' ', '"', '\'', '\n'])
            .next()?;
        login.split_once(':')?.1
    } else if word.as_str() == "thin" && word.before().ends_with("oracle:") {
        url_at(after).rsplit_once('@')?.0.split_once('/')?.1
    } else {
        return None;
    };
    (!is_stand_in(password)).then(|| word.span_of(password))
}

/// The rest of a URL, up to a space, the end of its string, or the next URL.
fn url_at(text: &str) -> &str {
    let text = within_reach(text);
    for (at, c) in text.char_indices() {
        let rest = &text[at..];
        let ends_string =
            matches!(c, '"' | '\'') && rest[1..].starts_with([',', ':', '}', ']', ')', '>']);
        let ends_line = rest.starts_with("\\n") || rest.starts_with("\\\",");
        if c.is_whitespace() || ends_string || ends_line || rest.starts_with("://") {
            return &text[..at];
        }
    }
    text
}

fn credential_in(url: &str) -> Option<&str> {
    let is_in_user = |byte: u8| is_word_byte(byte) || b"%+@$\\{}~!".contains(&byte);
    let (user, rest) = url.split_at(run_length(url, is_in_user));
    let token = user.split_once('@').map(|(token, _)| token);
    if let Some(token) = token.filter(|token| token.len() >= 16 && looks_random(token)) {
        return Some(token);
    }
    let rest = rest.strip_prefix(':')?;
    let (port, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(0));
    let password = &rest[..host_mark(rest)?];
    let is_port = !port.is_empty() && port.len() <= 5 && is_number(port) && !path.is_empty();
    let is_path = is_port || (token.is_some() && password.contains('/'));
    if password == "x-oauth-basic" && looks_random(user) {
        return Some(user);
    }
    (!is_path && password != user).then_some(password)
}

/// Where the `@` before the host is. A password may hold one, and so may a path or a query.
fn host_mark(text: &str) -> Option<usize> {
    let mut last = None;
    for (at, _) in text.match_indices('@') {
        let after = &text[at + 1..];
        let (host, rest) = after.split_at(run_length(after, is_word_byte));
        let has_port = rest
            .strip_prefix(':')
            .is_some_and(|port| port.starts_with(char::is_numeric));
        let is_named = host.contains('.') || host == "localhost";
        if has_port || (is_named && rest.starts_with(['/', '?'])) {
            return Some(at);
        }
        if !host.is_empty() || rest.starts_with(['[', '/', '$', '{']) {
            last = Some(at);
        }
    }
    last
}
