//! Builds the components that tests run: the stores for Spin, and a guest that misbehaves.

fn main() {
    let sources = ["host/spin", "host/schema"];
    tailrace_precompile::component("tailrace-spin-sqlite", "store_sqlite", &sources);
    tailrace_precompile::component("tailrace-spin-postgres", "store_postgres", &sources);
    tailrace_precompile::component("tailrace-unruly", "unruly", &["tests/component/unruly"]);
}
