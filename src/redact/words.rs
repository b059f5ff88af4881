//! Tells words, identifiers and examples from values that could be secret.

use super::windows::is_windows_path;

/// Types, switches and stock passwords. They protect nothing, and answers are full of them.
const COMMON: &str = "admin administrator allow allowed always anonymous any apikey array auto \
    base basic bearer below blank bool boolean buffer bytearray bytes changed changeit changeme char \
    concealed config correct credential credentials default demo denied dev development dict \
    disabled double dummy elastic empty enabled encoded encrypted enter env environment error \
    example expired external failed fake false field float foo foobar forgotten generate generated \
    guest hash hashed hidden incorrect inherit input int integer interactive internal invalid keycloak \
    keyring list local localhost login managed mandatory mariadb masked minio minioadmin missing \
    mock mongo mongodb mysql needed never nil none null number object optional pass passphrase \
    passwd password placeholder plain plaintext postgres postgresql private production prompt \
    protected provided public pwd rabbitmq random read readonly redacted redis removed required \
    reset result root sample secret secrets secure sensitive staging stdin str string symbol test \
    testing text todo token true unchanged undefined unknown unset user username valid value \
    varchar variable write wrong yes argon2 argument bcrypt flag option options parameter scrypt";

/// Words that make a sentence of a value.
const GRAMMAR: &str = "a an and are as at be by can cannot does enter for from has if in is it \
    must no not of on or please should that the this to used was when will with you your";

/// Numbers that are part of ordinary names, such as `sha256` and `base64`.
const TECHNICAL_NUMBERS: &str = "0 1 2 3 4 5 6 7 8 9 10 11 12 16 20 32 64 128 192 256 384 509 512 \
    1024 2048 4096 25519";

/// A longer run of letters is not one word.
const LONGEST_WORD: usize = 15;

/// Whether `word` is in a list whose entries are set apart by spaces, in any case.
pub(super) fn is_listed(list: &str, word: &str) -> bool {
    let mut entries = list.as_bytes().split(|byte| *byte == b' ');
    entries.any(|entry| entry.eq_ignore_ascii_case(word.as_bytes()))
}

/// The words and numbers of `get_HTTPToken2`: `get`, `HTTP`, `Token` and `2`.
pub(super) fn parts(text: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for run in text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|run| !run.is_empty())
    {
        let bytes = run.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            let (last, this) = (bytes[at - 1], bytes[at]);
            let starts_word =
                last.is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if last.is_ascii_digit() != this.is_ascii_digit()
                || (this.is_ascii_uppercase() && starts_word)
            {
                parts.push(&run[start..at]);
                start = at;
            }
        }
        parts.push(&run[start..]);
    }
    parts
}

/// Whether `text` reads as a word or an identifier, such as `created_at` or `us-east-1`.
pub(super) fn is_wordy(text: &str) -> bool {
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-./: ".contains(&byte))
    {
        return false;
    }
    let (numbers, words): (Vec<&str>, Vec<&str>) =
        parts(text).into_iter().partition(|part| is_number(part));
    let letters: usize = words.iter().map(|word| word.len()).sum();
    let separators = text
        .bytes()
        .filter(|byte| !byte.is_ascii_alphanumeric())
        .count();
    // Random text changes its case every second letter or so.
    let has_long_words = letters + separators >= 3 * words.len() || text.len() <= 6;
    let is_fragment = |word: &&&str| {
        let is_acronym = word.len() >= 3 && !word.contains(char::is_lowercase);
        word.len() == 1 || !(word.contains(is_vowel) || is_acronym)
    };
    let has_whole_words = words.len() <= 2 + separators
        || 3 * words.iter().filter(is_fragment).count() <= words.len();
    !words.is_empty()
        && has_whole_words
        && text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .all(|run| !is_jumble(run))
        && has_long_words
        && numbers.len() <= 1 + separators.min(2)
        && numbers
            .iter()
            .all(|number| is_listed(TECHNICAL_NUMBERS, number))
        && words.iter().all(|word| is_pronounceable(word))
}

/// Whether a long run in mixed case has more odd parts than a name in camel case would.
fn is_jumble(run: &str) -> bool {
    if run.len() < 12 || !run.contains(char::is_uppercase) || !run.contains(char::is_lowercase) {
        return false;
    }
    let is_odd = |part: &&&str| match part.len() {
        1 | 2 => !is_listed("as at by db id in is my no of on or pw to up 32 64", part),
        _ if !part.contains(char::is_lowercase) => !is_number(part),
        _ => {
            !part.contains(is_vowel)
                || has_consonant_run(part, 5)
                || part.matches(['j', 'q', 'x', 'z']).count() > 1
        }
    };
    parts(run).iter().filter(is_odd).count() > 1
}

fn is_pronounceable(word: &str) -> bool {
    word.len() <= LONGEST_WORD && !has_consonant_run(word, 6)
}

fn has_consonant_run(word: &str, length: usize) -> bool {
    word.split(is_vowel).any(|run| run.len() >= length)
}

fn is_vowel(c: char) -> bool {
    "aeiouyAEIOUY".contains(c)
}

pub(super) fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_base64_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

pub(super) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether `text` has a long run of letters and digits that no person would write.
pub(super) fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| {
        let parts = parts(run);
        if !has_digit(run)
            && parts
                .iter()
                .any(|part| is_listed("key keys token secret password", part))
        {
            return false;
        }
        let is_broken_up = parts.len() >= 4 && run.len() < 4 * parts.len();
        let is_unpronounceable = parts
            .iter()
            .any(|part| part.len() > LONGEST_WORD && has_consonant_run(part, 5));
        run.len() >= 10
            && !is_number(run)
            && !is_wordy(run)
            && (is_broken_up
                || (run.len() >= 16 && is_jumble(run))
                || is_unpronounceable
                || (run.len() >= 20 && has_digit(run)))
    };
    let is_base64 =
        text.len() >= 20 && text.len().is_multiple_of(4) && text.bytes().all(is_base64_byte);
    let is_encoded = is_base64 && parts(text).len() * 3 > text.len();
    let mut runs = text.split(|c: char| !c.is_ascii_alphanumeric());
    !text.contains(char::is_whitespace) && (is_encoded || runs.any(is_random))
}

/// Whether `text` only stands for a value: a variable, a template, a mask, a type or a stock word.
pub(super) fn is_stand_in(text: &str) -> bool {
    const TEMPLATES: [&str; 9] = ["${", "$(", "{{", "#{", "%(", "<%", "{}", "...", "…"];
    const EXAMPLES: &str = "your here placeholder redacted changeme replace insert";
    let is_enclosed = |open: char, close: char| text.starts_with(open) && text.ends_with(close);
    let is_mask = |part: &&str| part.len() >= 3 && part.chars().all(|c| matches!(c, 'x' | 'X'));
    let is_variable = text
        .strip_prefix(['$', '%', '@', ':', '&', '*', '!'])
        .is_some_and(|name| {
            let name = name.trim_end_matches('%');
            let has_inner_digit = has_digit(name.trim_end_matches(char::is_numeric))
                && name.contains(char::is_lowercase);
            name.len() <= 2 || (!has_inner_digit && is_wordy(&name.replace("->", ".")))
        });
    let is_constant = text.strip_prefix("0x").is_some_and(|digits| {
        digits.len() <= 18
            && digits
                .trim_end_matches(['U', 'L'])
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit())
    });
    !text.chars().any(char::is_alphanumeric)
        || is_constant
        || (text.starts_with("--") && !looks_random(text))
        || is_listed(COMMON, text)
        || is_variable
        || text.contains("***")
        || TEMPLATES
            .iter()
            .any(|mark| text.contains(mark) && (text.starts_with(mark) || !looks_random(text)))
        || [('<', '>'), ('{', '}'), ('[', ']'), ('(', ')')]
            .iter()
            .any(|(a, b)| is_enclosed(*a, *b))
        || (is_wordy(text) && parts(text).iter().any(|part| is_listed(EXAMPLES, part)))
        || parts(text).last().is_some_and(is_mask)
}

/// Whether `text` is a path or a URL, which says where a secret is.
pub(super) fn is_location(text: &str) -> bool {
    let starts = ["/", "./", "../", "~/", ".\\", "..\\", "~\\", "arn:"];
    let is_path = starts.iter().any(|start| text.starts_with(start)) || is_windows_path(text);
    let is_base64 = text.bytes().all(is_base64_byte);
    let is_file = text.rsplit_once('.').is_some_and(|(_, ending)| {
        is_listed("json pem key txt yml yaml toml env p12 pfx jks crt gpg py js ts rs go png jpg pdf csv zip", ending)
    });
    let is_opaque = is_base64 && (text.contains(['+', '=']) || looks_random(text));
    text.contains("://") || is_file || (is_path && !is_opaque)
}

pub(super) fn is_sentence(text: &str) -> bool {
    let words: Vec<&str> = text.split_whitespace().collect();
    let is_grammar = |word: &&str| is_listed(GRAMMAR, word);
    let is_capitalised = text.starts_with(char::is_uppercase) && !has_digit(text);
    let is_label = is_capitalised || words.last().is_some_and(|word| is_listed(COMMON, word));
    words.len() > 1
        && (words.iter().any(is_grammar) || is_label || text.ends_with(['.', ':', '?', ' ']))
}
