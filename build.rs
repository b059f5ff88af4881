//! Tells Cargo what `include_dir!` read, how to link the binaries, and the stamp of this build.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cassettes");
    println!("cargo::rerun-if-changed=cases");
    // The fake starts thousands of times in a test suite. At a fixed address it has nothing to relocate.
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder built in, there is one shared library less to load.
        println!(
            "cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive"
        );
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
