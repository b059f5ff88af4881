//! The systems that get a package.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::workspace;

/// A system and a processor, as Node names them.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Platform {
    LinuxX64,
    LinuxArm64,
    DarwinX64,
    DarwinArm64,
    Win32X64,
}

impl Platform {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no variant is skipped");
        value.get_name().to_owned()
    }

    /// The name by which the action downloads the programs.
    pub fn archive(self) -> String {
        format!("claude-cassette-{}.tar.gz", self.name())
    }

    /// Where Cargo puts a program, in the folder `debug` or `release`.
    pub fn program(self, folder: &str, name: &str) -> Result<PathBuf> {
        let suffix = if self == Self::Win32X64 { ".exe" } else { "" };
        workspace::target(&format!("{}/{folder}/{name}{suffix}", self.triple()))
    }

    /// Rust's name for it. Linux builds are static, so that they need no particular libc.
    pub fn triple(self) -> &'static str {
        match self {
            Self::LinuxX64 => "x86_64-unknown-linux-musl",
            Self::LinuxArm64 => "aarch64-unknown-linux-musl",
            Self::DarwinX64 => "x86_64-apple-darwin",
            Self::DarwinArm64 => "aarch64-apple-darwin",
            Self::Win32X64 => "x86_64-pc-windows-gnu",
        }
    }

    /// Gives Cargo the compiler flags of this platform's packages and `more`, in place of the machine's.
    pub fn set_rustflags(self, cargo: &mut Command, more: &[&str]) {
        let own: &[&str] = match self {
            // The fake starts thousands of times in a test suite. At a fixed address it has nothing to relocate.
            Self::LinuxX64 | Self::LinuxArm64 => &["-Crelocation-model=static"],
            Self::DarwinX64 | Self::DarwinArm64 | Self::Win32X64 => &[],
        };
        cargo.env("CARGO_ENCODED_RUSTFLAGS", [own, more].concat().join("\x1f"));
    }
}
