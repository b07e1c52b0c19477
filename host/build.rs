//! Builds the handler that the host embeds.

fn main() {
    tailrace_precompile::component(
        "tailrace-handler",
        "handler",
        &["front", "handler/src", "handler/build.rs", "handler/Cargo.toml"],
    );
}
