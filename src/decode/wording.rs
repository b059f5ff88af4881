//! What the CLI's error texts mean. Old releases and the `json` format give little else to go by.

use super::Outcome::{self, *};

/// Lower-case phrases and their outcomes. The first that a text contains counts.
pub(super) type Phrases = &'static [(&'static str, Outcome)];

/// Failures that no retry cures, whichever 4xx status they come with.
pub(super) const PERMANENT: Phrases = &[
    ("credit balance is too low", Billing),
    ("usage credits required", Billing),
    ("usage credits are required", Billing),
    ("requires usage credits", Billing),
    ("extra usage is required", Billing),
    ("not available with the claude pro plan", Billing),
    ("available for this subscription", Billing),
    ("api usage limits", UsageLimit),
    ("spend limit", UsageLimit),
    ("spend_limit", UsageLimit),
    ("spend cap", UsageLimit),
    ("spending cap", UsageLimit),
    ("out of extra usage", UsageLimit),
    ("disabled organization", Auth),
    ("organization has been disabled", Auth),
    ("organization has disabled", Auth),
    ("account has been disabled", Auth),
    ("account is on hold", Auth),
    ("prompt is too long", PromptTooLong),
    ("input is too long", PromptTooLong),
    ("conversation too long", PromptTooLong),
    ("context limit", PromptTooLong),
    ("context window", PromptTooLong),
    ("context length", PromptTooLong),
    ("context_length_exceeded", PromptTooLong),
    ("autocompact is thrashing", PromptTooLong),
    ("appears to violate our usage policy", Refused),
    ("anthropic.com/legal/aup", Refused),
];

/// Failures that come with neither a status nor a telling error kind.
pub(super) const WITHOUT_STATUS: Phrases = &[
    ("no conversation found with session id", SessionNotFound),
    ("--resume requires a valid session", SessionNotFound),
    ("/login", Auth),
    ("invalid api key", Auth),
    ("failed to authenticate", Auth),
    ("oauth token", Auth),
    ("overloaded", Overloaded),
    ("high load", Overloaded),
    ("rate limit", RateLimited),
    ("limiting requests", RateLimited),
    ("limit reached|0", RateLimited),
    ("issue with the selected model", InvalidRequest),
    ("request too large", InvalidRequest),
    ("request was aborted", Interrupted),
];

/// A connection to the API that broke or stalled.
const BROKEN_CONNECTION: &[&str] = &[
    "api error: terminated",
    "connection",
    "unable to connect",
    "socket",
    "fetch failed",
    "timed out",
    "idle timeout",
    "stalled",
    "stopped arriving",
    "no response from",
    "response above may be incomplete",
    "no response was produced",
    "before a response was produced",
    "stream ended without",
    "internal server error",
    r#""type":"api_error""#,
];

/// The outcome of the first phrase that the lower-case `text` contains.
pub(super) fn find(phrases: Phrases, text: &str) -> Option<Outcome> {
    let (_, outcome) = phrases.iter().find(|(phrase, _)| text.contains(phrase))?;
    Some(*outcome)
}

pub(super) fn names_broken_connection(text: &str) -> bool {
    BROKEN_CONNECTION.iter().any(|phrase| text.contains(phrase))
}

/// The API's own 429 text can mention limits too, but the CLI puts `API Error` before that.
pub(super) fn names_usage_limit(text: &str) -> bool {
    if text.starts_with("api error") || text.ends_with("limit reached|0") {
        return false;
    }
    let wordings = ["hit your", "reached your", "limit reached", "usage limit"];
    text.contains("limit") && wordings.iter().any(|wording| text.contains(wording))
}

/// The HTTP status in the lower-case `text`.
pub(super) fn status_in(text: &str) -> Option<u16> {
    let status_after = |lead: &str| {
        let (_, rest) = text.split_once(lead)?;
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        digits
            .parse()
            .ok()
            .filter(|status| (400..600).contains(status))
    };
    [
        "api error: repeated ",
        "api error: request rejected (",
        "api error: ",
    ]
    .into_iter()
    .find_map(status_after)
}

/// Names the refusals that the CLI makes on stderr before any turn.
pub(super) fn refusal_at_start(stderr: &str) -> Option<Outcome> {
    stderr.lines().find_map(|line| {
        if line.contains("No conversation found with session ID")
            || line.contains("--resume requires a valid session")
        {
            Some(SessionNotFound)
        } else if line.contains("Session ID") && line.contains("is already in use") {
            Some(SessionInUse)
        } else {
            let unknown = ["error: unknown option", "error: unknown command"];
            unknown
                .iter()
                .any(|start| line.starts_with(start))
                .then_some(UnsupportedCli)
        }
    })
}

/// The reset time in Unix seconds, in the two wordings that give it exactly.
pub(super) fn reset_time_in(text: &str) -> Option<u64> {
    if let Some((_, seconds)) = text.split_once("limit reached|") {
        return seconds.trim().parse().ok().filter(|seconds| *seconds > 0);
    }
    // "You will regain access on 2031-05-01 at 00:00 UTC."
    let (_, rest) = text.split_once("regain access on ")?;
    let (moment, _) = rest.split_once(" UTC")?;
    let (date, time) = moment.split_once(" at ")?;
    let mut numbers = date.split('-').chain(time.split(':'));
    let mut next = || numbers.next()?.parse::<u16>().ok().map(u64::from);
    let days = days_since_1970(next()?, next()?, next()?)?;
    let hours = days * 24 + next()?;
    let minutes = hours * 60 + next()?;
    Some(minutes * 60)
}

fn days_since_1970(year: u64, month: u64, day: u64) -> Option<u64> {
    const DAYS_BEFORE_MONTH: [u64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let leap_days_through = |year: u64| year / 4 - year / 100 + year / 400;
    let whole_years = year.checked_sub(1970)?;
    let days_before_month = DAYS_BEFORE_MONTH.get(month.checked_sub(1)? as usize)?;
    let last_year_past_february = if month > 2 { year } else { year - 1 };
    let leap_days = leap_days_through(last_year_past_february) - leap_days_through(1969);
    Some(whole_years * 365 + leap_days + days_before_month + day.checked_sub(1)?)
}
