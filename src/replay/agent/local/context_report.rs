//! `/context`: the figures of `get_context_usage`, as Markdown and as a field of the event.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{LocalTurn, names};
use crate::protocol::slash_command::{SlashCommand, stdout_markup};
use crate::replay::agent::scope::{Scope, merge};
use crate::replay::front::usage::context_usage;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    model: String,
    total_tokens: u64,
    raw_max_tokens: u64,
    percentage: u64,
    categories: Vec<Category>,
    skills: Skills,
}

#[derive(Serialize, Deserialize)]
struct Category {
    id: String,
    name: String,
    tokens: u64,
    kind: String,
}

#[derive(Default, Deserialize)]
struct Skills {
    #[serde(rename = "skillFrontmatter")]
    list: Vec<Skill>,
}

#[derive(Serialize, Deserialize)]
struct Skill {
    name: String,
    source: String,
    tokens: u64,
}

pub(super) fn run(scope: &mut Scope<'_>, command: &SlashCommand) -> LocalTurn {
    let usage = context_usage(scope.context, scope.world.conversation());
    let figures = Figures::deserialize(usage).unwrap_or_default();
    let text = markdown(&figures);
    let mut more = json!({
        "local_command_source": stdout_markup(&format!("{text}\n\n")),
        "context_usage": {
            "model": figures.model,
            "total_tokens": figures.total_tokens,
            "raw_max_tokens": figures.raw_max_tokens,
            "percentage": figures.percentage,
            "categories": figures.categories,
            "mcp_tools": [],
            "memory_files": [],
            "agents": [],
            "skills": figures.skills.list,
        },
    });
    merge(&mut more, names(command));
    let mut turn = LocalTurn::printing(scope, text, more);
    turn.text += "\n\n";
    turn
}

fn markdown(figures: &Figures) -> String {
    let mut text = format!(
        "## Context Usage\n\n\
         **Model:** {}  \n\
         **Tokens:** {} / {} ({}%)\n\n\
         ### Estimated usage by category\n\n\
         | Category | Tokens | Percentage |\n\
         |----------|--------|------------|",
        figures.model,
        rounded(figures.total_tokens),
        rounded(figures.raw_max_tokens),
        figures.percentage,
    );
    let mut categories: Vec<_> = figures.categories.iter().collect();
    categories.sort_by_key(|category| category.kind == "buffer");
    for Category { name, tokens, .. } in categories {
        let share = *tokens as f64 / figures.raw_max_tokens as f64 * 100.0;
        text += &format!("\n| {name} | {} | {share:.1}% |", rounded(*tokens));
    }
    text += "\n\n### Skills\n\n| Skill | Source | Tokens |\n|-------|--------|--------|";
    for Skill { name, tokens, .. } in &figures.skills.list {
        text += &format!("\n| {name} | Built-in | ~{} |", (tokens + 5) / 10 * 10);
    }
    text
}

/// Such as `296`, `2k` or `12.3k`.
fn rounded(tokens: u64) -> String {
    crate::replay::front::usage::shortened(tokens).replace(".0", "")
}
