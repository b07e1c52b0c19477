//! Moves the benchmark into a network namespace of its own, since `s2 lite` binds every interface.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

const MARKER: &str = "BENCH_IS_ISOLATED";
/// A thousand followers need more files than many systems allow at first.
const SET_UP: &str = r#"ip link set lo up && ulimit -n "$(ulimit -Hn)""#;

pub fn is_isolated() -> bool {
    env::var_os(MARKER).is_some()
}

/// Runs this program again in a new namespace. It returns only inside one, or if none can be had.
pub fn isolate() {
    if is_isolated() {
        return;
    }
    for flags in [&["--net"][..], &["--net", "--map-current-user", "--keep-caps"]] {
        let probe =
            Command::new("unshare").args(flags).args(["sh", "-c", SET_UP]).stderr(Stdio::null()).status();
        if probe.is_ok_and(|status| status.success()) {
            let script = format!(r#"{SET_UP} && exec "$@""#);
            let mut again = Command::new("unshare");
            _ = again
                .args(flags)
                .args(["sh", "-c", &script, "sh"])
                .args(env::args_os())
                .env(MARKER, "1")
                .exec();
        }
    }
}
