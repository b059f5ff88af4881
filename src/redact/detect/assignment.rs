//! Finds a value under a telling name, and tells it from code that only handles one.

use std::ops::Range;

use super::value::{
    after_quote, after_scheme, after_spaces, argument, bare, ends_line, quote_at, quoted,
    within_reach,
};
use super::{Secret, Word, is_word_byte, run_length};
use crate::redact::Kind;
use crate::redact::names::{Telling, telling};
use crate::redact::words::{
    has_digit, is_listed, is_location, is_number, is_stand_in, is_wordy, looks_random, parts,
};

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    /// `NAME=value`, as in env files, flags, queries and connection strings.
    Equals,
    /// `name = value`, as in INI files and code.
    SpacedEquals,
    /// `name: value`, as in YAML, JSON, headers and code.
    Colon,
    /// `<name>value</name>`.
    Tag,
    /// `("name", "value")`.
    Comma,
    /// `name value`, as in netrc, flags and sentences.
    Space,
}

/// A telling name in its text.
#[derive(Clone, Copy)]
struct Name<'a> {
    word: Word<'a>,
    text: &'a str,
    telling: Telling,
}

/// The secrets that `word` names. `alias` is the name that it stands for, if another.
pub(super) fn secrets_after(word: Word<'_>, alias: Option<&str>) -> Vec<Range<usize>> {
    let Some((joint, rest)) = joint_after(word) else { return Vec::new() };
    let Some(name) = name_at(word, alias.unwrap_or(word.as_str()), joint) else {
        return Vec::new();
    };
    let mut values = Vec::new();
    if is_cookie_header(name.text) {
        values = cookies(after_quote(rest));
    }
    if values.is_empty() {
        values.extend(name.value(joint, rest));
    }
    values.into_iter().map(|value| word.span_of(value)).collect()
}

/// The secrets in a JSON string that has this key.
pub fn secrets_in_field(key: &str, text: &str) -> Vec<Secret> {
    let Some(telling) = telling(key) else { return Vec::new() };
    let word = Word { text, start: 0, end: 0 };
    let mut values = if is_cookie_header(key) { cookies(text) } else { Vec::new() };
    if values.is_empty() && !text.contains('\n') {
        values.extend(Name { word, text: key, telling }.literal(text));
    }
    let secret = |value| Secret { span: word.span_of(value), kind: Kind::NamedSecret };
    values.into_iter().map(secret).collect()
}

/// What follows a name, and the text from its value on.
fn joint_after(word: Word<'_>) -> Option<(Joint, &str)> {
    let after = word.after();
    let unquoted = after_quote(after);
    let closed = unquoted.trim_start_matches([']', '*']);
    let rest = after_spaces(closed);
    let is_flag = word.as_str().starts_with("--");
    let (joint, length) = match rest.as_bytes() {
        [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => return None,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => (Joint::SpacedEquals, 2),
        [b'=', b' ', ..] if rest.len() < closed.len() => (Joint::SpacedEquals, 1),
        [b'=', b' ', b'"' | b'\'', ..] => (Joint::SpacedEquals, 1),
        [b'=', ..] => return Some((Joint::Equals, &rest[1..])),
        [b':', ..] => (Joint::Colon, 1),
        [b'>', ..] => (Joint::Tag, 1),
        [b',', ..] if unquoted.len() < after.len() => (Joint::Comma, 1),
        _ if after.starts_with([' ', '\t']) && (is_flag || ends_tellingly(word.as_str())) => {
            (Joint::Space, 0)
        }
        _ => return None,
    };
    // Markdown may close its bold text after the colon.
    let value = &rest[length..];
    Some((joint, after_spaces(value.strip_prefix("** ").unwrap_or(value))))
}

/// A quick test for the many words that only a space follows.
fn ends_tellingly(word: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["word", "sswd", "pass", "rase", "cret", "oken", "key", "arer", "auth"];
    let bytes = word.as_bytes();
    ENDINGS.iter().any(|ending| {
        let start = bytes.len().saturating_sub(ending.len());
        bytes[start..].eq_ignore_ascii_case(ending.as_bytes())
    })
}

fn name_at<'a>(word: Word<'a>, text: &'a str, joint: Joint) -> Option<Name<'a>> {
    let is_signed_url = joint == Joint::Equals && (text == "sig" || text.ends_with("ignature"));
    let telling = if is_signed_url { Telling::Perhaps } else { telling(text)? };
    // A sentence that ends in a telling word, or a file's name in the output of grep.
    let is_other = text.ends_with('.')
        || (joint == Joint::Colon && is_location(text) && !text.ends_with(".key"));
    (!is_other).then_some(Name { word, text, telling })
}

impl<'a> Name<'a> {
    fn value(self, joint: Joint, rest: &'a str) -> Option<&'a str> {
        let rest = if joint == Joint::Colon { after_type(rest).unwrap_or(rest) } else { rest };
        // As in Python's `b"…"`.
        let rest = rest
            .strip_prefix(['b', 'r', 'u', '@'])
            .filter(|rest| quote_at(rest).is_some())
            .unwrap_or(rest);
        match joint {
            Joint::Tag => self.element(rest),
            Joint::Comma => self.second_argument(rest),
            Joint::Space => self.next_word(rest),
            _ if quote_at(rest).is_some() => self.string(rest),
            _ => self.bare_value(joint, rest),
        }
    }

    /// The secret in text that is surely a value.
    fn literal(self, text: &'a str) -> Option<&'a str> {
        if let Some(credential) = after_scheme(text) {
            let is_word =
                is_wordy(credential) && !credential.contains('-') && !has_digit(credential);
            let is_secret = !is_word
                && !credential.contains(' ')
                && Telling::Password.admits(self.text, credential);
            return is_secret.then_some(credential);
        }
        self.telling.admits(self.text, text).then_some(text)
    }

    fn string(self, rest: &'a str) -> Option<&'a str> {
        let text = quoted(rest)?;
        // In `"password=" + password + "…"`, the mark ends a string and what follows is code.
        let is_code = text.starts_with([' ', ',', ')', ';', '\\'])
            || text.ends_with(['+', '(', ' ']) && !looks_random(text);
        if is_code || (text.starts_with(['+', '.', ':', ']', '}']) && !looks_random(text)) {
            return None;
        }
        self.literal(text)
    }

    fn element(self, rest: &'a str) -> Option<&'a str> {
        if !self.word.before().ends_with(['<', ':', '"']) {
            return None;
        }
        let (text, _) = match rest.strip_prefix("<![CDATA[") {
            Some(data) => within_reach(data).split_once("]]>")?,
            None => within_reach(rest).split_once('<').filter(|(_, end)| end.starts_with('/'))?,
        };
        if text.contains('\n') { None } else { self.literal(text.trim()) }
    }

    fn second_argument(self, rest: &'a str) -> Option<&'a str> {
        let text = quoted(rest)?;
        let opens_call = self.word.before().trim_end_matches(['"', '\'', '\\', ' ']).ends_with('(');
        if self.is_flag() {
            return if text.starts_with('-') { None } else { self.literal(text) };
        }
        let is_setting =
            opens_call && self.telling >= Telling::Key && !is_wordy(text) && has_digit(text);
        if is_setting { self.literal(text) } else { None }
    }

    fn next_word(self, rest: &'a str) -> Option<&'a str> {
        let rest = ["is: ", "is ", "was ", "to "]
            .iter()
            .find_map(|verb| rest.strip_prefix(verb))
            .unwrap_or(rest);
        let text = argument(rest);
        let is_quoted = quote_at(rest).is_some();
        let text = if is_quoted { text } else { text.trim_end_matches(['.', ':']) };
        if text.starts_with('-')
            || self.telling == Telling::Perhaps
            || (!is_quoted && is_code(text, rest))
        {
            return None;
        }
        let line = self.word.line_before();
        let is_netrc = self.text == "password"
            && self.word.before().split_whitespace().rev().take(4).any(|word| word == "login")
            && self.word.before().contains("machine ");
        let is_sql = is_quoted && self.text == "PASSWORD" && line.contains(" WITH ");
        // A flag's help text follows it after several spaces, or is a sentence.
        let is_argument = self.is_flag()
            && !self.word.after().starts_with("  ")
            && text.contains(|c: char| !c.is_ascii_uppercase() && c != '_')
            && (!is_wordy(text) || is_quoted || is_last_argument(&rest[text.len()..]));
        let is_opaque = text.len() >= 8
            && !is_wordy(text)
            && !is_number(text)
            && (looks_random(text)
                || (has_digit(text)
                    && text.contains(char::is_alphabetic)
                    && text.starts_with(char::is_alphanumeric)
                    && !text.contains(['=', ' ', '/', ':', '(', '{', '[', ','])));
        if is_netrc || is_sql || is_argument || is_opaque { self.literal(text) } else { None }
    }

    fn bare_value(self, joint: Joint, rest: &'a str) -> Option<&'a str> {
        if let Some(credential) = after_scheme(rest) {
            let end =
                rest.len() - credential.len() + bare(credential, ",;").trim_end_matches('.').len();
            return self.literal(&rest[..end]);
        }
        if joint == Joint::Colon && rest.starts_with(['|', '>']) {
            return self.block_scalar(rest);
        }
        let line = self.word.line_before();
        let in_query = joint == Joint::Equals && line.ends_with(['?', '&']);
        let in_list =
            joint == Joint::Equals && line.trim_end().ends_with(';') && line.contains('=');
        let is_variable =
            joint == Joint::Equals && !self.text.contains(|c: char| c.is_ascii_lowercase());
        let whole = bare(
            rest,
            if in_query {
                "&#)"
            } else if in_list {
                ";"
            } else {
                ""
            },
        );
        let text = without_next_pairs(whole);
        let text = if is_variable && !text.ends_with([',', ';']) {
            text
        } else {
            without_punctuation(text)
        };
        if in_list
            && text.starts_with('{')
            && text.ends_with('}')
            && !is_wordy(&text[1..text.len() - 1])
        {
            return self.literal(&text[1..text.len() - 1]);
        }
        // An unquoted number after a quoted key is JSON, which a placeholder would break.
        if is_code(text, rest) || (quote_at(self.word.after()).is_some() && is_number(text)) {
            return None;
        }
        if is_number(text) && text.len() < 6 && !is_variable {
            return None;
        }
        if is_wordy(text) && !(is_variable || in_list || in_query || self.is_flag()) {
            let is_setting = ends_line(&rest[text.len()..]) && self.is_setting(joint, text);
            return if is_setting { self.literal(text) } else { None };
        }
        self.literal(text)
    }

    /// Whether a value that could be an identifier stands in a configuration file.
    fn is_setting(self, joint: Joint, text: &str) -> bool {
        let line = self.word.line_before();
        let indent = line.rsplit(['\t', '→', ':']).next().unwrap_or_default();
        if !indent.trim_matches([' ', '-', '+']).is_empty()
            || text.len() < 6
            || text.contains(['_', ':'])
        {
            return false;
        }
        let is_one_word = text.starts_with(char::is_lowercase)
            && parts(text).iter().filter(|part| !is_number(part)).count() == 1;
        let is_no_identifier =
            text.contains('-') || (text.ends_with(['1', '7', '9']) && !text.contains('.'));
        let is_code_line =
            joint != Joint::Colon && (indent.len() > 1 || self.text.starts_with("self."));
        is_no_identifier
            || (is_one_word && !is_code_line && (has_digit(text) || !text.contains("pass")))
    }

    /// The value on the line after YAML's `name: |`.
    fn block_scalar(self, rest: &'a str) -> Option<&'a str> {
        let mut lines = within_reach(rest).lines();
        if lines.next()?.trim_end().len() > 2 {
            return None;
        }
        let text = lines.next()?.rsplit(['\t', '→']).next()?.trim();
        if is_wordy(text) || text.contains(' ') { None } else { self.literal(text) }
    }

    fn is_flag(self) -> bool {
        self.text.starts_with("--")
    }
}

/// The string in `name: Type = "value"`.
fn after_type(rest: &str) -> Option<&str> {
    let length = run_length(&rest[..rest.floor_char_boundary(40)], |byte| {
        is_word_byte(byte) || b"&[]<>|?' ".contains(&byte)
    });
    let value = rest[length..].strip_prefix("= ")?;
    (quote_at(value).is_some() && rest[..length].ends_with(' ')).then_some(value)
}

fn is_last_argument(after: &str) -> bool {
    ends_line(after) || after.starts_with(" -") || after.starts_with(" \\")
}

/// `text` up to a following `&name=` or `;name=`.
fn without_next_pairs(text: &str) -> &str {
    for (at, _) in text.match_indices(['&', ';', ',']) {
        let rest = &text[at + 1..];
        let (name, after) = rest.split_at(run_length(rest, is_word_byte));
        if name.len() >= 3 && is_wordy(name) && after.starts_with(['=', ':']) {
            return &text[..at];
        }
    }
    text
}

/// `text` without the marks of the sentence or the code around it.
fn without_punctuation(text: &str) -> &str {
    text.trim_end_matches([',', ';', '.', ')', '}', ']', ':'])
}

/// Whether a value with no quotation marks is an expression or a type. `rest` starts with it.
fn is_code(text: &str, rest: &str) -> bool {
    if !text.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
        let operand = text.trim_start_matches(|c: char| c.is_ascii_punctuation());
        let rest = &rest[text.len() - operand.len()..];
        let is_literal = text.starts_with(['(', '[', '{', '<', '|', '\\'])
            && !(looks_random(text) && has_digit(text));
        return is_literal
            || is_stand_in(text)
            || is_wordy(operand)
            || is_code_after_name(operand, rest);
    }
    is_code_after_name(text, rest)
}

fn is_code_after_name(text: &str, rest: &str) -> bool {
    let length = run_length(text, |byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let (name, after) = rest.split_at(length);
    if name.len() > 3 && !is_wordy(name) && !after.starts_with("::") {
        return false;
    }
    let member = ["::", "->", "?.", "!.", "."].iter().find_map(|mark| after.strip_prefix(mark));
    if let Some(member) = member {
        let next =
            &member[..run_length(member, |byte| byte.is_ascii_alphanumeric() || byte == b'_')];
        return is_wordy(next)
            || member.starts_with('{')
            || member[next.len()..].starts_with(['(', '.'])
                && !looks_random(name)
                && next.len() < 30
            || (!next.is_empty() && next.len() <= 2);
    }
    let line = within_reach(after).lines().next().unwrap_or_default();
    let brackets = [
        ("(", ')'),
        ("!(", ')'),
        ("![", ']'),
        ("[", ']'),
        ("<", '>'),
        ("{", '}'),
        ("|", ' '),
        ("`", '`'),
    ];
    let is_call = brackets.iter().any(|(open, close)| {
        line.strip_prefix(open)
            .is_some_and(|inside| inside.trim().is_empty() || inside.contains([*close, ',']))
    });
    is_call
        || (text.len() == length + 1
            && text.ends_with(['?', '*'])
            && name.starts_with(char::is_uppercase)
            && !has_digit(name))
}

fn is_cookie_header(name: &str) -> bool {
    is_listed("cookie set-cookie --cookie cookies", name)
}

/// The values in `a=1; b=2` that could identify a session.
fn cookies(text: &str) -> Vec<&str> {
    let mut values = Vec::new();
    let mut rest = within_reach(text);
    loop {
        let (name, after) = rest.split_at(run_length(rest, is_word_byte));
        let Some(after) = after.strip_prefix('=') else { return values };
        let value = quoted(after).unwrap_or_else(|| bare(after, ";"));
        if !is_listed("domain path expires max-age", name) && Telling::Token.admits("", value) {
            values.push(value);
        }
        let after = after_quote(&after_quote(after)[value.len()..]);
        let Some(next) = after.strip_prefix(';') else { return values };
        rest = after_spaces(next);
    }
}
