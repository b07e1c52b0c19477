//! The handler's view of time.

/// The platform's clocks. Rules take the time from `Env::now_ms`, which adds the test clock's lead.
pub trait Clock {
    /// Milliseconds since the Unix epoch. It may step back.
    fn wall_ms(&self) -> u64;

    /// Milliseconds since some moment, for measuring waits. It never steps back.
    fn monotonic_ms(&self) -> u64;

    fn sleep(&self, duration_ms: u64);
}
