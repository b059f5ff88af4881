//! The grammar of the CLI's arguments, and its errors word for word.

use std::collections::VecDeque;

use super::{Args, Arity, Flag, Flags};

/// What a command line asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    /// `--version`.
    Version,
    /// `--help`.
    Help,
    /// A command such as `auth`, and the words after it.
    Command(Vec<String>),
    /// Turns.
    Turns(Args),
}

/// A command line that the CLI cannot parse. It prints this and exits with 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UsageError {
    /// No such flag.
    #[error("error: unknown option '{word}'{suggestion}")]
    UnknownFlag {
        /// As it was typed.
        word: String,
        /// A further line, or nothing.
        suggestion: String,
    },
    /// A value is missing or not allowed.
    #[error("error: option '{spec}' argument {complaint}")]
    BadValue {
        /// The flag's [`Flag::spec`].
        spec: String,
        /// The rest of the sentence.
        complaint: String,
    },
}

/// Parses the arguments after the program's name.
pub fn parse(flags: &Flags<'_>, args: &[String]) -> Result<Request, UsageError> {
    let mut words: VecDeque<String> = args.iter().cloned().collect();
    let mut call = Args::default();
    let mut unknown = None;
    let mut open_list = None;
    let mut has_operand = false;
    while let Some(word) = words.pop_front() {
        if word == "--" {
            call.prompt = call.prompt.or(words.pop_front());
            break;
        }
        if !is_flag(&word) {
            if let Some((flag, typed)) = &open_list {
                call.last_listed = Some((String::clone(typed), word.clone()));
                take(&mut call, *flag, Some(word))?;
            } else if !has_operand
                && unknown.is_none()
                && !call.has("--print")
                && flags.find(&word).is_some()
            {
                return Ok(Request::Command([word].into_iter().chain(words).collect()));
            } else if !std::mem::replace(&mut has_operand, true) {
                call.prompt = Some(word);
            }
            continue;
        }
        open_list = None;
        if matches!(&*word, "-v" | "-V" | "--version") {
            return Ok(Request::Version);
        }
        if let Some(flag) = flags.find(&word) {
            let value = match flag.arity() {
                Arity::None => None,
                Arity::Optional => words.pop_front_if(|next| !is_flag(next)),
                Arity::One | Arity::List => Some(
                    words
                        .pop_front()
                        .ok_or_else(|| bad_value(flag, "missing".into()))?,
                ),
            };
            open_list = (flag.arity() == Arity::List).then_some((flag, word));
            take(&mut call, flag, value)?;
            continue;
        }
        let (name, attached) = match word.starts_with("--") {
            true => word.split_once('=').unwrap_or((&word, "")),
            false => word.split_at_checked(2).unwrap_or((&word, "")),
        };
        match flags.find(name).filter(|flag| flag.name() != "--help") {
            Some(flag) if flag.arity() != Arity::None => {
                take(&mut call, flag, Some(attached.into()))?
            }
            Some(_) if !word.starts_with("--") => {
                words.push_front(format!("-{attached}"));
                words.push_front(name.into());
            }
            _ => unknown = unknown.or(Some(word)),
        }
    }
    match unknown {
        _ if call.has("--help") => Ok(Request::Help),
        Some(word) => Err(UsageError::UnknownFlag {
            suggestion: suggestion(flags, &word),
            word,
        }),
        None => Ok(Request::Turns(call)),
    }
}

/// The call, if these arguments run turns on some release.
pub fn turn_call(args: &[String]) -> Option<Args> {
    match parse(&Flags::pinned().and_elsewhere(), args) {
        Ok(Request::Turns(call)) => Some(call),
        _ => None,
    }
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

fn take(call: &mut Args, flag: Flag<'_>, value: Option<String>) -> Result<(), UsageError> {
    if let Some(value) = value.as_ref().filter(|value| !flag.allows(value)) {
        return Err(bad_value(
            flag,
            format!("'{value}' is invalid. {}", flag.rule),
        ));
    }
    call.flags.push((flag.name().into(), value));
    Ok(())
}

fn bad_value(flag: Flag<'_>, complaint: String) -> UsageError {
    UsageError::BadValue {
        spec: flag.spec.into(),
        complaint,
    }
}

/// The listed flags that are nearest to `word`, within three edits and more alike than not.
fn suggestion(flags: &Flags<'_>, word: &str) -> String {
    let Some(typed) = word.strip_prefix("--").filter(|typed| typed.len() < 100) else {
        return String::new();
    };
    let listed = flags
        .all()
        .filter(|flag| flag.shown)
        .filter_map(|flag| flag.name().strip_prefix("--"));
    let mut near: Vec<_> = listed
        .map(|name| (strsim::osa_distance(typed, name), name))
        .collect();
    near.retain(|(edits, name)| *edits <= 3 && edits * 10 < 6 * name.len().max(typed.len()));
    near.sort_unstable();
    let nearest = near.iter().take_while(|(edits, _)| *edits == near[0].0);
    match &*nearest
        .map(|(_, name)| format!("--{name}"))
        .collect::<Vec<_>>()
    {
        [] => String::new(),
        [one] => format!("\n(Did you mean {one}?)"),
        several => format!("\n(Did you mean one of {}?)", several.join(", ")),
    }
}

/// A flag's values by a plain scan, as the CLI finds its settings before it parses anything.
pub fn flag_values(words: &[String], flag: &str) -> Vec<String> {
    let value = |(index, word): (usize, &String)| match word.strip_prefix(flag)? {
        "" => words.get(index + 1).cloned(),
        attached => attached.strip_prefix('=').map(str::to_owned),
    };
    words.iter().enumerate().filter_map(value).collect()
}
