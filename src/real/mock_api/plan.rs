//! Does for a scripted `ExitPlanMode` what a model does before it: writes the plan to its file.
//!
//! The CLI shows the host that file, and refuses a plan that is only in the call's input. It gives
//! the file a random name, so a script cannot write it.

use std::fs;
use std::io;
use std::path::Path;

use regex_lite::Regex;

use super::Reply;
use super::request::Request;

/// How the CLI's note on plan mode names the file.
const PLAN_FILE: &str =
    r"(?:You should create your plan at|A plan file already exists at) (.+?\.md)\b";

pub(super) fn save_plan(request: &Request<'_>, reply: &Reply) -> io::Result<()> {
    // A reply without a line was made from a cassette, which is data and must write no file.
    if reply.line.is_none() {
        return Ok(());
    }
    let call = reply.tools.iter().find(|tool| tool.name == "ExitPlanMode");
    let Some(plan) = call.and_then(|call| call.input.get("plan")?.as_str()) else {
        return Ok(());
    };
    let Some(path) = plan_file(request) else {
        return Ok(());
    };
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, plan)
}

fn plan_file<'a>(request: &Request<'a>) -> Option<&'a Path> {
    let pattern = Regex::new(PLAN_FILE).expect("it is a constant");
    let mut notes = request
        .all_texts()
        .rev()
        .filter(|text| text.contains("Plan mode is active"));
    let found = notes.find_map(|text| pattern.captures(text)?.get(1))?;
    Some(Path::new(found.as_str()))
}
