//! `s2 bench`, unthrottled: the official CLI's own load of append and read sessions.

pub async fn run(_: crate::Plan, _: &mut crate::report::Report) -> anyhow::Result<()> { Ok(()) }
