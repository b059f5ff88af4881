//! Tells Cargo what `include_dir!` read, and how to link the binaries.

fn main() {
    println!("cargo::rerun-if-changed=cassettes");
    println!("cargo::rerun-if-changed=cases");
    // The fake starts thousands of times in a test suite. At a fixed address it has nothing to relocate.
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
