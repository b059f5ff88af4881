//! Recognises the tokens of common services by their form.

use std::ops::Range;

use super::value::within_reach;
use super::{Word, is_word_byte, run_length};
use crate::redact::words::{is_number, is_stand_in, is_wordy, looks_random};

/// What follows a token's prefix.
#[derive(Clone, Copy)]
enum Body {
    /// At least this many letters and digits.
    Plain(usize),
    /// At least this many letters, digits, `_` and `-`.
    Dashed(usize),
    /// At least this many of those and `.`.
    Dotted(usize),
    /// At least this many characters of base64.
    Base64(usize),
    /// Exactly this many capitals and digits.
    Capitals(usize),
}

use Body::{Base64, Capitals, Dashed, Dotted, Plain};

/// Prefixes, and the body that they have.
const FORMS: &[(&[&str], Body)] = &[
    // Model providers.
    (&["sk-ant-"], Dashed(8)),
    (&["sk-"], Dashed(20)),
    (&["hf_", "gsk_", "r8_", "xai-", "pplx-"], Plain(30)),
    (&["lsv2_", "pcsk_", "nvapi-", "tvly-"], Dashed(28)),
    // Code hosts and package registries.
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_"], Plain(20)),
    (
        &[
            "github_pat_",
            "dckr_pat_",
            "rubygems_",
            "pypi-Ag",
            "bkua_",
            "CCIPAT_",
        ],
        Dashed(20),
    ),
    (
        &["glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-"],
        Dotted(10),
    ),
    (&["ATATT", "ATCTT", "ATBB", "AKCp", "cmVmdGtu"], Base64(28)),
    (&["oy2"], Plain(43)),
    // Clouds and databases.
    (&["AKIA", "ASIA"], Capitals(16)),
    (&["AIza"], Dashed(30)),
    (
        &[
            "GOCSPX-",
            "tskey-",
            "nfp_",
            "sbp_",
            "sb_secret_",
            "pscale_",
            "AVNS_",
            "HRKU-",
        ],
        Dashed(16),
    ),
    (&["ya29.", "hvs.", "hvb.", "dp.pt.", "dp.st."], Dotted(20)),
    (
        &["dop_v1_", "doo_v1_", "dor_v1_", "dapi", "pul-", "LTAI"],
        Plain(20),
    ),
    (&["fm2_", "ops_eyJ"], Base64(40)),
    // Payments and shops.
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_"], Plain(10)),
    (&["whsec_"], Base64(20)),
    (&["shpat_", "shpss_", "shpca_", "shppa_"], Plain(28)),
    (&["sq0atp-", "sq0csp-"], Dashed(20)),
    // Messaging, mail, monitoring and other tools.
    (
        &[
            "xoxb-", "xoxp-", "xoxa-", "xoxe-", "xoxr-", "xoxs-", "xoxc-", "xapp-",
        ],
        Dotted(10),
    ),
    (&["SG."], Dotted(40)),
    (
        &[
            "key-", "SK", "lin_api_", "ntn_", "secret_", "phx_", "sntryu_",
        ],
        Plain(32),
    ),
    (
        &[
            "xkeysib-", "glsa_", "NRAK-", "PMAK-", "figd_", "sqp_", "squ_",
        ],
        Dashed(24),
    ),
    (&["glc_", "sntrys_"], Base64(30)),
    // Private keys with no header: age, OpenSSH, EC and Ed25519.
    (&["AGE-SECRET-KEY-1"], Plain(40)),
    (
        &[
            "b3BlbnNzaC1rZXktdjE",
            "MHcCAQEE",
            "MIGHAgEAMB",
            "MC4CAQAwBQYDK2V",
        ],
        Base64(30),
    ),
];

/// No token with a form is shorter.
const SHORTEST: usize = 14;

/// The token that starts in `word`.
pub(super) fn secret_at(word: Word<'_>) -> Option<Range<usize>> {
    let token = if word.before().ends_with('$') && word.after().starts_with('$') {
        password_hash(word)?
    } else if word.after().starts_with(":AA") {
        telegram_token(word)?
    } else if word.as_str().len() < 3 {
        return None;
    } else if word.after().starts_with('/')
        && let Some(token) = webhook_token(word)
    {
        token
    } else {
        // A diff's `-` or a full stop may come before a token, and so may an encoded `=` or space.
        let text = word.as_str().trim_start_matches(['-', '.']);
        let is_encoded = word.before().ends_with('%') && text.len() > 2;
        let text = if is_encoded { &text[2..] } else { text };
        if text.len() < SHORTEST && !word.after().starts_with(['+', '/']) {
            return None;
        }
        let rest = &word.text[word.end - text.len()..];
        prefixed_token(rest)
            .or_else(|| jwt(text))
            .or_else(|| encoded_key(rest))?
    };
    Some(word.span_of(token))
}

fn prefixed_token(text: &str) -> Option<&str> {
    let first = *text.as_bytes().first()?;
    for (prefixes, body) in FORMS {
        for prefix in prefixes
            .iter()
            .filter(|prefix| prefix.as_bytes()[0] == first)
        {
            if let Some(body) = text.strip_prefix(prefix).and_then(|rest| body.at(rest)) {
                // `sk-learn-based-text-classifier` is no key, but any word after `sk-ant-` may be.
                let is_word =
                    is_wordy(body) && body.contains(['-', '_', '.']) && *prefix != "sk-ant-";
                let is_slug =
                    matches!(*prefix, "sk-" | "SK" | "key-" | "secret_") && !looks_random(body);
                if !is_word && !is_slug && !is_stand_in(body) {
                    return Some(&text[..prefix.len() + body.len()]);
                }
            }
        }
    }
    None
}

impl Body {
    fn at(self, text: &str) -> Option<&str> {
        let (shortest, marks) = match self {
            Plain(shortest) | Capitals(shortest) => (shortest, ""),
            Dashed(shortest) => (shortest, "_-"),
            Dotted(shortest) => (shortest, "_-."),
            Base64(shortest) => (shortest, "_-+/="),
        };
        let belongs = |byte: u8| byte.is_ascii_alphanumeric() || marks.as_bytes().contains(&byte);
        // A full stop after a token ends the sentence.
        let body = text[..run_length(within_reach(text), belongs)].trim_end_matches('.');
        let fits = match self {
            Capitals(length) => body.len() == length && !body.contains(char::is_lowercase),
            _ => body.len() >= shortest,
        };
        fits.then_some(body)
    }
}

/// A JWT, or a Discord bot's token, which also has three parts.
fn jwt(word: &str) -> Option<&str> {
    let word = word.trim_end_matches('.');
    if !word.starts_with(['e', 'M', 'N', 'O']) {
        return None;
    }
    let lengths: Vec<usize> = word.split('.').take(3).map(str::len).collect();
    let is_jwt = word.starts_with("eyJ") && matches!(lengths[..], [(11..), (8..), ..]);
    let is_discord = matches!(lengths[..], [24..=26, 6, (27..)]) && looks_random(word);
    (is_jwt || is_discord).then_some(word)
}

/// A whole PEM file in base64, or an RSA key with no header. Certificates have other bytes here.
fn encoded_key(text: &str) -> Option<&str> {
    const PRIVATE_KEY: [&str; 3] = ["UFJJVkFURSBLRVk", "BSSVZBVEUgS0VZ", "QUklWQVRFIEtFW"];
    let start = text.get(..48)?;
    let is_pem =
        start.starts_with("LS0tLS1CRUdJTi") && PRIVATE_KEY.iter().any(|mark| start.contains(mark));
    let is_rsa = start.starts_with("MII")
        && ["IBAAK", "IBADANBgkq"]
            .iter()
            .any(|mark| start.find(mark) == Some(6));
    if is_pem || is_rsa {
        Base64(48).at(text)
    } else {
        None
    }
}

/// As in `$2b$12$…`, where `word` is the algorithm.
fn password_hash(word: Word<'_>) -> Option<&str> {
    if !matches!(
        word.as_str(),
        "1" | "2a" | "2b" | "2y" | "5" | "6" | "y" | "apr1" | "argon2id"
    ) {
        return None;
    }
    let rest = within_reach(&word.text[word.start - 1..]);
    let hash = &rest[..run_length(rest, |byte| is_word_byte(byte) || b"$/+=,".contains(&byte))];
    let hash = hash.trim_end_matches(',');
    (hash.len() >= 30 && looks_random(hash)).then_some(hash)
}

/// As in `123456789:AA…`, where `word` ends in the bot's number.
fn telegram_token(word: Word<'_>) -> Option<&str> {
    let number = word.as_str().trim_start_matches("bot");
    let body = Dashed(33).at(&word.after()[1..])?;
    let span = word.end - number.len()..word.end + 1 + body.len();
    (is_number(number) && number.len() >= 8).then(|| &word.text[span])
}

/// The secret part of a webhook's URL, where `word` is the host.
fn webhook_token(word: Word<'_>) -> Option<&str> {
    let start = match word.as_str() {
        "hooks.slack.com" if word.after().starts_with("/workflows/") => "/workflows/",
        "hooks.slack.com" => "/services/",
        "discord.com" | "discordapp.com" => "/api/webhooks/",
        "hooks.zapier.com" => "/hooks/catch/",
        host if host.ends_with(".webhook.office.com") => "/webhookb2/",
        _ => return None,
    };
    let rest = word.after().strip_prefix(start)?;
    let path = &rest[..run_length(rest, |byte| is_word_byte(byte) || b"/@".contains(&byte))];
    let path = path.trim_end_matches('.');
    (path.len() >= 12 && !is_stand_in(path) && !is_wordy(path)).then_some(path)
}
