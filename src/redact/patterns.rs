//! Recognises a secret by its look, or by the name that it is given.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

const URL_MARK: &str = "://";

/// Text that a match must contain, and a pattern whose one group is the secret.
///
/// A pattern is compiled only once its text has been seen: the fake cannot afford them all.
const PATTERNS: &[(&[&str], &str)] = &[
    (&["sk-ant-"], r"(sk-ant-[\w-]{8,})"),
    (&["sk-", "k_live_", "k_test_"], r"\b(sk-[\w-]{32,}|[sr]k_(?:live|test)_\w{16,})"),
    (
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b((?:gh[pousr]|github_pat)_\w{30,})",
    ),
    (&["glpat-", "xox", "ya29."], r"\b((?:glpat-|xox[abeprs]-|ya29\.)[\w.-]{10,})"),
    (&["npm_", "hf_"], r"\b((?:npm|hf)_[[:alnum:]]{30,})"),
    (&["AIza", "AKIA", "ASIA"], r"\b(AIza[\w-]{35}|A[KS]IA[A-Z0-9]{16}\b)"),
    (&["eyJ"], r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    (
        &["uthorization", "UTHORIZATION"],
        r#"(?i:authorization[\\"': =]{1,8}(?:bearer|basic|token)) +([\w.~+/=-]{4,})"#,
    ),
    // In prose a plain word follows "bearer". A token is longer, or has more than letters.
    (
        &["earer ", "EARER "],
        r"\b(?i:bearer) +([\w.~+/=-]{16,}|[[:alpha:]-]*[\d_][\w.~+/=-]{5,}|[[:alpha:]-]{5,}[\d_][\w.~+/=-]*)",
    ),
    (&["@"], r"://[\w.%+-]*:([\w.~%!$&*+=^-]+)@"),
    (
        &["?", "&"],
        r"[?&](?i:[\w-]*(?:token|secret|password|api[_-]?key)|key|sig|signature)=([\w.~%+/=-]{8,})",
    ),
    // In a numbered listing, a tab or an arrow may follow each number.
    (&["PRIVATE KEY"], r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[\w+/=\s]|\\+[nrt]|(?u:→)){32,})"),
];

/// Where `text` holds something that looks like a credential.
pub(super) fn secrets_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    static COMPILED: [OnceLock<Regex>; PATTERNS.len()] =
        [const { OnceLock::new() }; PATTERNS.len()];
    let has_url = text.contains(URL_MARK);
    // A single character is a hint only inside a URL.
    let hinted = move |hint: &&str| (hint.len() > 1 || has_url) && text.contains(hint);
    let likely =
        PATTERNS.iter().zip(&COMPILED).filter(move |((hints, _), _)| hints.iter().any(hinted));
    let matches = likely.flat_map(move |((_, pattern), compiled)| {
        let compile = || Regex::new(&format!("(?-u){pattern}")).expect("the patterns are valid");
        compiled.get_or_init(compile).captures_iter(text)
    });
    // A full stop after a token ends the sentence.
    matches
        .filter_map(|groups| groups.get(1))
        .map(|found| found.start()..found.start() + found.as_str().trim_end_matches('.').len())
}

/// Whether a variable, header, flag or key of this name holds a credential.
pub(super) fn names_secret(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
        "authorization",
        "credential",
        "credentials",
        "cookie",
        "customheaders",
    ];
    // This runs for every key of a recording, so it does not allocate.
    let mut last_letters = [0; 16];
    let letters = name.bytes().rev().filter(u8::is_ascii_alphabetic);
    for (place, letter) in last_letters.iter_mut().rev().zip(letters) {
        *place = letter.to_ascii_lowercase();
    }
    ENDINGS.iter().any(|ending| last_letters.ends_with(ending.as_bytes()))
        || ["_KEY", "_PAT", "_PASS", "_AUTH", "_DSN"].iter().any(|ending| name.ends_with(ending))
        || name.contains("BEARER_TOKEN")
}
