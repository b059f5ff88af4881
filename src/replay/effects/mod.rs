//! What the fake does outside its own process. Only the live call says what is started or dialled.

pub mod mcp;
#[allow(dead_code)]
pub mod settings;
#[allow(dead_code, unused_imports)]
pub mod tools;
