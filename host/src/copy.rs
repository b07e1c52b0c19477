//! Copies everything from one store to another.

pub async fn run(_from: &str, _to: &str) -> anyhow::Result<()> {
    anyhow::bail!("`tailrace copy` is not supported yet")
}
