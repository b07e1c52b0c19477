//! Sharing out work by chance, among instances that have no count in common.

/// True once in `times`, on average. With 0, never.
pub fn one_in(times: u32) -> bool {
    times == 1 || (times > 1 && getrandom::u32().is_ok_and(|draw| draw % times == 0))
}
