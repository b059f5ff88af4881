//! The decoder's tables must have every value that the pinned TypeScript SDK names.

use std::fs;

use anyhow::{Context, Result, ensure};
use claude_cassette::decode::sdk_values::{
    ERROR_KINDS, LIMIT_PREFIXES, STARTUP_FAILURES, TERMINAL_REASONS, Table,
};

use super::{Check, check};
use crate::{clients, workspace};

const TYPES: &str = "node_modules/@anthropic-ai/claude-agent-sdk/sdk.d.ts";

/// How each declaration starts, and the table for its values.
const DECLARATIONS: [(&str, Table); 5] = [
    ("type TerminalReason", TERMINAL_REASONS),
    ("type SDKAssistantMessageError", ERROR_KINDS),
    ("type SDKStartupFailureReason", STARTUP_FAILURES),
    ("const USAGE_LIMIT_ERROR_PREFIXES", LIMIT_PREFIXES),
    ("const ORG_POLICY_LIMIT_PREFIXES", LIMIT_PREFIXES),
];

pub fn prepare(_quick: bool) -> Result<()> {
    clients::install_node()
}

pub fn checks(_quick: bool) -> Result<Vec<Check>> {
    let checks = DECLARATIONS.map(|(declaration, table)| {
        check(
            format!("every value of `{declaration}` has an outcome"),
            move || {
                let types = fs::read_to_string(workspace::path(TYPES)).context(TYPES)?;
                let mut values = string_literals(&types, declaration);
                ensure!(
                    !values.is_empty(),
                    "{TYPES} declares no values for `{declaration}`"
                );
                values.retain(|value| table.iter().all(|(known, _)| known != value));
                ensure!(
                    values.is_empty(),
                    "src/decode/sdk_values.rs has no outcome for {values:?}"
                );
                Ok(())
            },
        )
    });
    Ok(checks.into())
}

/// The strings in a declaration, up to its semicolon.
fn string_literals<'a>(types: &'a str, declaration: &str) -> Vec<&'a str> {
    let starts = [" =", ":"].map(|mark| format!("export declare {declaration}{mark}"));
    let Some((_, mut rest)) = starts.iter().find_map(|start| types.split_once(start)) else {
        return Vec::new();
    };
    let mut literals = Vec::new();
    while let Some(at) = rest.find(['\'', '"', ';']) {
        let mark = &rest[at..=at];
        if mark == ";" {
            break;
        }
        let Some((literal, after)) = rest[at + 1..].split_once(mark) else {
            break;
        };
        literals.push(literal);
        rest = after;
    }
    literals
}
