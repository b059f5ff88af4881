//! The calls that run no turn: `--help`, `auth` and the other commands.

use std::fs;

use anyhow::anyhow;

use super::{Fake, Flow};
use crate::protocol::Auth;
use crate::protocol::args::Flags;
use crate::protocol::environment::{API_KEYS, BASE_URL};
use crate::sys::Exit;
use crate::util::splice::quote;
use crate::util::text::command_line;

const AUTH_USAGE: &str = "Usage: claude auth [options] [command]\n\nCommands:\n  login [options]\n  logout [options]\n  status [options]\n";

/// Holds the login that `auth login` or `auth logout` left.
const LOGIN_FILE: &str = "login";

/// The flags and commands, without the vendor's descriptions.
pub(super) fn help(flags: &Flags<'_>) -> String {
    let list = |options: bool| -> String {
        let listed = flags
            .all()
            .filter(|flag| flag.shown && flag.spec.starts_with('-') == options);
        listed.map(|flag| format!("  {}\n", flag.spec)).collect()
    };
    format!(
        "Usage: claude [options] [command] [prompt]\n\nOptions:\n{}\nCommands:\n{}",
        list(true),
        list(false)
    )
}

impl Fake<'_> {
    /// As in the real CLI, an API key in the environment outranks a stored login.
    pub(super) fn auth(&self) -> Auth {
        let stored = fs::read(self.deck.file(LOGIN_FILE))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        match (self.variable(API_KEYS[0]), stored, self.plan.play.auth) {
            (Some(_), _, None) => Auth::ApiKey,
            (_, Some(auth), _) | (_, None, Some(auth)) => auth,
            // Bare mode reads no stored login.
            (None, None, None) if self.call.has("--bare") => Auth::SignedOut,
            (None, None, None) => Auth::Subscription,
        }
    }

    pub(super) fn command(&mut self, argv: &[String], words: &[String]) -> Flow<Exit> {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_auth = words[0] == "auth";
        let set_here = is_auth
            && (self.plan.play.auth.is_some()
                || self.deck.file(LOGIN_FILE).exists()
                || words.get(1) != Some(&"status"));
        if !set_here {
            self.play_aside(argv)?;
        }
        match words[1..] {
            _ if !is_auth => Err(anyhow!(
                "no recording holds `claude {}`: {} can make one",
                command_line(argv),
                self.plan.record_command()
            )
            .into()),
            [] => self.refuse(AUTH_USAGE.trim_end()),
            _ if words
                .iter()
                .any(|word| matches!(*word, "help" | "-h" | "--help")) =>
            {
                self.say(AUTH_USAGE, 0)
            }
            ["status", ref options @ ..] => {
                match options
                    .iter()
                    .find(|option| !matches!(**option, "--json" | "--text"))
                {
                    Some(unknown) => self.refuse(&format!("error: unknown option '{unknown}'")),
                    None => self.status(options.contains(&"--text")),
                }
            }
            ["login", ..] => self.sign(Auth::Subscription, "Login successful.\n"),
            ["logout", ..] => self.sign(
                Auth::SignedOut,
                "Successfully logged out from your Anthropic account.\n",
            ),
            [other, ..] => self.refuse(&format!(
                "error: unknown {} '{other}'",
                if other.starts_with('-') {
                    "option"
                } else {
                    "command"
                }
            )),
        }
    }

    fn sign(&mut self, auth: Auth, message: &str) -> Flow<Exit> {
        fs::write(
            self.deck.file(LOGIN_FILE),
            serde_json::to_vec(&auth).map_err(std::io::Error::from)?,
        )?;
        self.say(message, 0)
    }

    fn status(&mut self, as_text: bool) -> Flow<Exit> {
        let auth = self.auth();
        let (method, more, in_words): (_, &[(&str, &str)], _) = match auth {
            Auth::ApiKey => (
                "api_key",
                &[("apiKeySource", API_KEYS[0])],
                "API key: ANTHROPIC_API_KEY\n",
            ),
            Auth::Subscription => (
                "claude.ai",
                &[
                    ("email", "user@example.com"),
                    ("orgId", "00000000-0000-4000-8000-000000000000"),
                    ("orgName", "Example"),
                    ("subscriptionType", "max"),
                ],
                "Login method: Claude Max account\nOrganization: Example\nEmail: user@example.com\n",
            ),
            Auth::SignedOut => ("none", &[], ""),
        };
        let signed_in = auth != Auth::SignedOut;
        if as_text {
            let url = self
                .variable(BASE_URL)
                .map(|url| format!("Anthropic base URL: {url}\n"))
                .unwrap_or_default();
            let advice = if signed_in {
                ""
            } else {
                "Not logged in. Run claude auth login to authenticate.\n"
            };
            return self.say(&format!("{in_words}{url}{advice}"), (!signed_in).into());
        }
        let config = format!("{}/.claude", self.home());
        let fields = [
            ("loggedIn", signed_in.to_string()),
            ("authMethod", quote(method)),
            ("apiProvider", quote("firstParty")),
            ("analyticsDisabled", "true".into()),
            ("projectsDirectory", quote(&format!("{config}/projects"))),
            ("configDirectory", quote(&config)),
            ("loginExpiresAt", "null".into()),
            ("consoleProfileSignInOffered", "true".into()),
        ];
        let fields = fields
            .into_iter()
            .chain(more.iter().map(|(key, value)| (*key, quote(value))));
        let lines: Vec<_> = fields
            .map(|(key, value)| format!("  \"{key}\": {value}"))
            .collect();
        self.say(
            &format!("{{\n{}\n}}\n", lines.join(",\n")),
            (!signed_in).into(),
        )
    }

    pub(super) fn home(&self) -> &str {
        self.variable("HOME")
            .unwrap_or(super::substitutions::DEFAULT_HOME)
    }
}
