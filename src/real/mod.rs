//! Runs real releases of the CLI, offline.

pub mod download;
pub mod mock_api;
pub mod offline;
pub mod offline_cli;
pub mod scripted_host;
