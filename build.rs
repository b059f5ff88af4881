//! `include_dir!` cannot tell Cargo which folder it read.

fn main() {
    println!("cargo::rerun-if-changed=cassettes");
    println!("cargo::rerun-if-changed=cases");
}
