//! The stores' build script, which sizes their stack.
//!
//! Spin clears all of it after each request, and Rust's default is 1 MiB.

/// A store does not recurse. An overflow traps.
const STACK_BYTES: usize = 32 * 1024;

fn main() {
    println!("cargo::rerun-if-changed=../provider/stack.rs");
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        println!("cargo::rustc-link-arg-cdylib=-zstack-size={STACK_BYTES}");
        // A small request then never grows the memory, which would take two system calls.
        println!("cargo::rustc-link-arg-cdylib=--initial-heap=65536");
    }
}
