//! Tells Cargo what `include_dir!` read, how to link the binaries, and the stamp of this build.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cassettes");
    println!("cargo::rerun-if-changed=cases");
    // The fake starts thousands of times in a test suite. At a fixed address it has nothing to relocate.
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder built in, there is one shared library less to load.
        println!(
            "cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive"
        );
    }
    if target == "x86_64-unknown-linux-musl" {
        // See `src/sys/memcpy.rs`.
        println!("cargo::rustc-link-arg-bins=-Wl,--wrap=memcpy");
    }
    let is_release = std::env::var("PROFILE").is_ok_and(|profile| profile == "release");
    if target.contains("linux") && is_release && has_usual_linker() {
        order_functions()?;
    }
    // A state folder's layout may change with any source file, so the stamp covers them all.
    println!("cargo::rerun-if-changed=src");
    let mut stamp = DefaultHasher::new();
    hash_files(Path::new("src"), &mut stamp)?;
    println!(
        "cargo::rustc-env=CLAUDE_CASSETTE_BUILD={:016x}",
        stamp.finish()
    );
    Ok(())
}

/// Linkers such as mold and gold do not take the script of [`order_functions`].
fn has_usual_linker() -> bool {
    let flags = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    // `mold -run` puts itself in place of the linker, and sets the last of these.
    let variables = ["RUSTC_LINKER", "MOLD_PATH"];
    !flags.contains("link")
        && variables
            .iter()
            .all(|name| std::env::var_os(name).is_none())
}

/// Puts the functions that a call of the fake runs side by side. Its time is mostly page faults,
/// and spread over the whole program they cost one each.
fn order_functions() -> io::Result<()> {
    println!("cargo::rerun-if-changed=link-order.txt");
    let mut script = String::from("SECTIONS { .text.fake : {\n");
    // This is all of musl that a static build uses, which is little.
    script += "*libc.a:*(.text .text.*) *(.text.__wrap_memcpy)\n";
    let list = fs::read_to_string("link-order.txt")?;
    let names = list.lines().skip(1);
    // A name ends in `17h` and a hash, which another version of Rust or of a crate changes.
    let mut without_hashes: Vec<&str> = names
        .clone()
        .filter_map(|name| Some(name.rsplit_once("17h")?.0))
        .collect();
    // A library's generic function has many copies under one name, which would part our own.
    without_hashes.sort_by_key(|name| !name.starts_with("_ZN15claude_cassette"));
    for name in names.chain(without_hashes) {
        script += &format!("*(.text.{name}* .text.unlikely.{name}*)\n");
    }
    script += "} } INSERT BEFORE .text;\n";
    let folder = std::env::var("OUT_DIR").map_err(io::Error::other)?;
    let path = Path::new(&folder).join("link-order.ld");
    fs::write(&path, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    Ok(())
}

fn hash_files(folder: &Path, stamp: &mut DefaultHasher) -> io::Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for path in entries.iter().map(fs::DirEntry::path) {
        if path.is_dir() {
            hash_files(&path, stamp)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            fs::read(&path)?.hash(stamp);
        }
    }
    Ok(())
}
