//! Recognises a secret by its look, or by the name that it is given.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Each branch has one group: the secret.
static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    let branches = [
        r"(sk-ant-[\w-]{8,})",
        r"\b(sk-[\w-]{32,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,})",
        r"\b(xox[abeprs]-[\w-]{10,}|npm_[[:alnum:]]{36}|hf_[[:alnum:]]{30,}|AIza[\w-]{35}|ya29\.[\w.-]{20,}|A[KS]IA[A-Z0-9]{16}\b)",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r#"(?i:authorization[\\"': =]{1,8}(?:bearer|basic|token)) +([\w.~+/=-]{4,})"#,
        // In prose a plain word follows "bearer". A token is longer, or has more than letters.
        r"\b(?i:bearer) +([[:alpha:]]*[\d_][\w.~+/=-]{5,}|[[:alpha:]]{5,}[\d_][\w.~+/=-]*|[\w.~+/=-]{16,})",
        r"://[\w.%+-]*:([\w.~%!$&*+=^-]+)@",
        r"[?&](?i:[\w-]*(?:token|secret|password|api[_-]?key)|key|sig|signature)=([\w.~%+/=-]{8,})",
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[\w+/=\s]|\\+[nr]){32,})",
    ];
    Regex::new(&format!("(?-u){}", branches.join("|"))).expect("the patterns are valid")
});

/// Where `text` holds something that looks like a credential.
pub(super) fn secrets_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    SECRETS.captures_iter(text).filter_map(|groups| {
        let found = groups.iter().skip(1).flatten().next()?;
        // A full stop after a token ends the sentence.
        Some(found.start()..found.start() + found.as_str().trim_end_matches('.').len())
    })
}

/// Whether a variable, header, flag or key of this name holds a credential.
pub(super) fn names_secret(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "token", "secret", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "privatekey",
        "authorization", "credential", "credentials", "cookie", "customheaders",
    ];
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    ENDINGS.iter().any(|ending| letters.ends_with(ending))
        || ["_KEY", "_PAT", "_PASS", "_AUTH", "_DSN"].iter().any(|ending| name.ends_with(ending))
        || name.contains("BEARER_TOKEN")
}
