use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

pub fn summarize(claude: &Path, text: &str) -> io::Result<String> {
    let prompt = format!("Summarize: {text}");
    let output = Command::new(claude)
        .args(["-p", &prompt])
        .stdin(Stdio::null())
        .output()?;
    let said = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if output.status.success() {
        Ok(said)
    } else {
        Err(io::Error::other(said))
    }
}
