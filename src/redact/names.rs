//! What the name of a variable, header, flag or key says about its value.

use super::words::{
    has_digit, is_listed, is_location, is_number, is_sentence, is_stand_in, is_wordy, looks_random,
    parts,
};
use crate::util::uuid::is_uuid;

/// How surely a name marks a secret. The later kinds take more values for secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum NameKind {
    /// `key` or `salt`: only a long random value is secret.
    Perhaps,
    /// `STRIPE_KEY`: words and identifiers are not.
    Key,
    /// `token` or `api_key`, which a machine made.
    Token,
    /// `password` or `secret`, which a person may have chosen.
    Password,
}

const LONGEST_NAME: usize = 80;

/// Every telling name holds one of these, which rules out most names at little cost.
const STEMS: [&str; 18] = [
    "pass", "pw", "secret", "token", "key", "auth", "cred", "cookie", "salt", "sess", "sid", "pat",
    "dsn", "psk", "bearer", "jwt", "pepper", "seed",
];

const PASSWORD_ENDINGS: [&str; 4] = ["password", "passwd", "passphrase", "secret"];
const PASSWORD_WORDS: &str =
    "bindpw rootpw pass pwd pw psk passcode requirepass masterauth sshpass storepass keypass";
const TOKEN_ENDINGS: [&str; 6] = [
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "authkey",
];
const TOKEN_WORDS: &str = "authorization credential credentials creds bearer jwt";
const PERHAPS_WORDS: &str = "salt pepper seed cookie session sessionid jsessionid phpsessid sid dsn \
    keys tokens secrets passwords";

/// Before `key`, these make it a credential.
const SECRET_KEYS: &str = "access account admin api app application auth client consumer \
    decryption deploy encryption hmac jwt licence license master private secret service session \
    shared sign signing subscription webhook write";

/// Before `key` or `token`, these make it an identifier or a public value.
const OTHER_USES: &str = "blob bos bucket cache cancel cancellation column composite continuation cursor \
    dedup dedupe eos file foreign group hash host idempotency idempotence index issue item lock lookup max \
    message next object pad page pagination partition primary progress project pub public \
    publishable query range record routing row shard site sort storage sync translation unique unk gpg model recv redis s";

/// Before `password` or `secret`, these make it a label or a reference.
const LABELS: &str =
    "btn button change confirm enter existing forgot hide invalid label lbl pull show wrong";

/// After a telling word, these make it a name for something about the secret.
const ABOUT: &str = "address alg algorithm arn at attr budget cache chars checksum class code command count \
    created date digest dir domain enabled encoding endpoint env error expiration expires expiry \
    field file filename fingerprint format header help helper hint host id ids in index kind label len length \
    lifetime limit location manager max message method min mode model name names param path pattern \
    policy port prefix prompt provider ref regex region required scheme scope selector sha size source store \
    suffix time timeout ttl type uri url usage used user username uuid var variable version";

/// After a telling word, these change nothing.
const QUALIFIERS: &str = "b base data dev development hex live local new old plain prod production \
    raw staging str string test v value";

/// The private parts of a JSON Web Key, which has a `kty` before them.
pub(super) const JWK_PARTS: &str = "d p q dp dq qi k";

/// Whether a value of this name may be a credential, and how surely.
pub(super) fn name_kind(name: &str) -> Option<NameKind> {
    if name.len() > LONGEST_NAME || !has_stem(name) {
        return None;
    }
    let mut words = parts(name);
    while words
        .pop_if(|word| is_number(word) || is_listed(QUALIFIERS, word))
        .is_some()
    {}
    if let Some(kind) = by_last_words(&words) {
        return Some(kind);
    }
    // As in `DB_PASSWORD_REPLICA`.
    let is_about = words.iter().skip(1).any(|word| is_listed(ABOUT, word));
    let earlier = (1..words.len())
        .filter_map(|end| by_last_words(&words[..end]))
        .max()?;
    (!is_about && earlier >= NameKind::Token).then_some(NameKind::Key)
}

fn has_stem(name: &str) -> bool {
    let lower = name.to_ascii_lowercase().into_bytes();
    let is_stem_at = |start: usize| {
        let rest = &lower[start..];
        STEMS.iter().any(|stem| rest.starts_with(stem.as_bytes()))
    };
    (0..lower.len()).any(is_stem_at)
}

fn by_last_words(words: &[&str]) -> Option<NameKind> {
    let (last, earlier) = words.split_last()?;
    let last = last.to_ascii_lowercase();
    let before = earlier
        .iter()
        .rfind(|word| !is_number(word))
        .copied()
        .unwrap_or_default();
    if matches!(&*last, "key" | "token") && is_listed(OTHER_USES, before) {
        return None;
    }
    if is_listed(LABELS, before) || (last == "secret" && is_listed("tls", before)) {
        return None;
    }
    if PASSWORD_ENDINGS.iter().any(|end| last.ends_with(end)) || is_listed(PASSWORD_WORDS, &last) {
        return Some(NameKind::Password);
    }
    if TOKEN_ENDINGS.iter().any(|end| last.ends_with(end)) || is_listed(TOKEN_WORDS, &last) {
        return Some(NameKind::Token);
    }
    match &*last {
        "key" if is_listed("secret", before) => Some(NameKind::Password),
        "key" if is_listed(SECRET_KEYS, before) => Some(NameKind::Token),
        "key" if before.is_empty() => Some(NameKind::Perhaps),
        "key" | "auth" | "pat" => Some(NameKind::Key),
        _ => is_listed(PERHAPS_WORDS, &last).then_some(NameKind::Perhaps),
    }
}

impl NameKind {
    /// Whether a value that is known to be literal text, and not code, is a secret under this name.
    pub fn admits(self, name: &str, value: &str) -> bool {
        if is_stand_in(value) || is_location(value) || is_sentence(value) {
            return false;
        }
        let is_one_word = !value.contains(char::is_whitespace);
        let is_upper_case = !name.contains(|c: char| c.is_ascii_lowercase());
        match self {
            NameKind::Perhaps if is_upper_case && value.len() >= 20 && !is_plain_token(value) => {
                is_one_word && has_digit(value) && !value.contains(['"', '/'])
            }
            NameKind::Perhaps => {
                value.len() >= 16 && looks_random(value) && !is_uuid(value) && is_plain_token(value)
            }
            NameKind::Key if is_uuid(value) => is_upper_case,
            NameKind::Key if !is_plain_token(value) => is_upper_case && looks_random(value),
            NameKind::Key => {
                let is_made_up =
                    is_upper_case && has_digit(value) && !value.contains('/') && !is_wordy(value);
                value.len() >= 12
                    && value.contains(char::is_alphabetic)
                    && (looks_random(value) || is_made_up)
            }
            NameKind::Token if is_wordy(value) => {
                let is_phrase = value.len() >= 12 && is_one_word && !names_a_field(value);
                let is_dashed = value.contains('-') && parts(name).len() > 1;
                let is_long = value.len() >= 16
                    && value.matches(['_', '-']).count() >= 2
                    && !value.contains('.');
                is_phrase && (is_upper_case || is_dashed || is_long)
            }
            NameKind::Token => {
                let shortest = if is_number(value) { 12 } else { 8 };
                let is_opaque = is_plain_token(value) || looks_random(value) || has_digit(value);
                value.len() >= shortest && is_one_word && value.is_ascii() && is_opaque
            }
            NameKind::Password => {
                let is_label = !is_upper_case
                    && !value.is_ascii()
                    && !has_digit(value)
                    && !value.contains(|c: char| c.is_ascii_punctuation());
                value.len() >= 4 && !names_a_field(value) && !is_label
            }
        }
    }
}

fn is_plain_token(value: &str) -> bool {
    value
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.:%~".contains(&byte))
}

/// Whether these words are how people start a password, as in `MySecret`.
pub(super) fn is_chosen(value: &str) -> bool {
    parts(value)
        .first()
        .is_some_and(|word| is_listed("my super very top", word))
}

/// Whether a value is itself the name of a secret, such as `DB_PASSWORD` or `x-api-key`.
fn names_a_field(value: &str) -> bool {
    let is_variable = value.contains('_') && !value.contains(|c: char| c.is_ascii_lowercase());
    let words = parts(value);
    let is_short_name = (2..=3).contains(&words.len()) && by_last_words(&words).is_some();

    is_wordy(value) && (is_variable || (is_short_name && !is_chosen(value)))
}
